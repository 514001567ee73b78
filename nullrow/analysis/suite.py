"""The headline over several parts."""

from dataclasses import replace

import numpy as np

from nullrow.analysis.panels import Entry, Key, Panel, add_derived, total_coverage
from nullrow.analysis.study import WHOLE, Scorer, Study, Suite
from nullrow.errors import listing
from nullrow.stats.bootstrap import Estimate
from nullrow.stats.metrics import METRICS
from nullrow.stats.resampling import Spread

SUBSET = "subset"


def suite_panels(study: Study, panels: list[Panel]) -> list[Panel]:
    """The mean over the parts, first. Where some are missing it is named `subset`, and `all` follows, undefined."""
    suite = study.suite
    assert suite is not None
    inside = [(part, panel) for part, panel in zip(study.parts, panels, strict=True) if part.name in suite.strata]
    complete = len(inside) == len(suite.strata)
    mean = _mean_panel(WHOLE if complete else SUBSET, {panel.unit: panel for _, panel in inside}, study, suite)

    members: dict[str, dict[str, Panel]] = {}
    for column in study.parts[0].items.breakdowns:
        by_level: dict[str, dict[str, Panel]] = {}
        for part, panel in inside:
            for level in part.items.breakdowns[column][part.items.eligible].unique().sort_values():
                name = f"{column}={level}"
                by_level.setdefault(name, {})[panel.unit] = panel.subgroups.get(name, panel)
        members |= by_level if len(by_level) > 1 else {}
    for name, group in members.items():
        mean.subgroups[name] = _mean_panel(name if complete else f"{SUBSET}/{name}", group, study, suite)
    if complete:
        return [mean]
    absent = Estimate(undefined=f"only {len(panels)} of the suite's {len(suite.strata)} parts were run")
    entries = {key: replace(entry, estimate=absent, varies=True) for key, entry in mean.entries.items()}
    return [mean, replace(mean, unit=WHOLE, entries=entries, subgroups={})]


def further_means(study: Study, panels: list[Panel]) -> list[Panel]:
    by_unit = {panel.unit: panel for panel in panels}
    return [
        _mean_panel(name, {part: by_unit[part] for part in rule.strata}, study, rule)
        for name, rule in study.means.items()
    ]


def _mean_panel(unit: str, panels: dict[str, Panel], study: Study, suite: Suite) -> Panel:
    first = next(iter(panels.values()))
    mean = Panel(unit, first.populations, first.n_resamples, total_coverage(list(panels.values())))
    scorers = {scorer.name: scorer for scorer in study.scorers}
    for key in (key for key in first.entries if not METRICS[key.metric].inputs):
        entries = [panel.entries[key] for panel in panels.values()]
        mean.entries[key] = Entry(
            _mean_estimate(key, scorers[key.scorer], panels, suite),
            sum(entry.n for entry in entries),
            None if entries[0].n_positive is None else sum(entry.n_positive or 0 for entry in entries),
            any(entry.varies for entry in entries),
        )
    add_derived(mean, study)
    return mean


def _mean_estimate(key: Key, scorer: Scorer, panels: dict[str, Panel], suite: Suite) -> Estimate:
    metric = METRICS[key.metric]
    entries = [panel.entries[key] for panel in panels.values()]
    if len(reasons := {entry.estimate.undefined for entry in entries}) == 1 and None not in reasons:
        return Estimate(undefined=reasons.pop())
    estimates = {name: panel.standing(scorer, metric, key.population) or Estimate() for name, panel in panels.items()}
    if lacking := [name for name, estimate in estimates.items() if estimate.undefined]:
        defined = len(panels) - len(lacking)
        return Estimate(undefined=f"has a value on {defined} of {len(panels)} parts; not on {listing(lacking, 3)}")
    details = {"rule": suite.rule, "parts": len(panels)}
    if at_chance := sum(bool(entry.estimate.undefined) for entry in entries):
        details["parts_counted_as_chance"] = at_chance
    spreads = {name: estimate.spread for name, estimate in estimates.items()}
    replicates = {name: spread.replicates for name, spread in spreads.items()}
    if scorer.role == "control" and metric.is_correlation:
        # A control can be constant in one part's resample. Leaving those out would void any mean of many parts.
        replicates = {
            name: np.nan_to_num(values) if np.isfinite(values).any() else values for name, values in replicates.items()
        }
    mean = Spread(
        suite.mean(replicates, rounded=False),
        suite.mean({name: spread.surplus for name, spread in spreads.items()}, rounded=False),
        min(spread.freedom for spread in spreads.values()),
    )
    value = suite.mean({name: estimate.value for name, estimate in estimates.items()})
    return Estimate.of(value, mean, details, metric.bounds)
