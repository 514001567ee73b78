"""A panel holds every estimate for one unit: a part, one of its subgroups, or a mean over parts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.analysis.study import WHOLE, Items, Part, Record, Scorer, Study
from nullrow.stats.bootstrap import Estimate, derive, estimate
from nullrow.stats.jackknife import draws_for
from nullrow.stats.metrics import METRICS, Metric
from nullrow.stats.resampling import NO_UNIT, Units
from nullrow.stats.samples import Ranking, Sample

POPULATIONS = ("own", "common", "full")
FEWEST_UNITS = 5


class Key(NamedTuple):
    scorer: str
    metric: str
    population: str


@dataclass
class Entry:
    estimate: Estimate
    n: int
    n_positive: int | None
    varies: bool
    or_chance: Estimate | None = None
    """For a control that is constant in too many resamples: the estimate with chance in their place."""


@dataclass
class Panel:
    unit: str
    populations: tuple[str, ...]
    n_resamples: int
    coverage: dict[str, Record]
    entries: dict[Key, Entry] = field(default_factory=dict)
    subgroups: dict[str, "Panel"] = field(default_factory=dict)
    """By `column=value`."""
    units: Units | None = None

    @property
    def has_too_few_units(self) -> bool:
        """Even if all of four units agree, a sign test gives one chance in eight."""
        units = self.units
        return units is not None and min(units.n_used, self.n_items if units.is_jackknifed else np.inf) < FEWEST_UNITS

    @property
    def n_items(self) -> int:
        return next(iter(self.coverage.values()))["eligible"]

    def headline_population(self, metric: Metric) -> str:
        return headline_population(metric, self.populations)

    def standing(self, scorer: Scorer, metric: Metric, population: str) -> Estimate | None:
        """What a scorer brings to a comparison: its estimate, or chance for a control that does not vary."""
        entry = self.entries.get(Key(scorer.name, metric.name, population))
        if entry and scorer.role == "control" and metric.is_correlation and not entry.varies:
            return Estimate(0.0, np.zeros(self.n_resamples))
        return entry.or_chance or entry.estimate if entry else None

    def lead(self, first: Scorer, second: Scorer, metric: Metric, population: str) -> Estimate | None:
        """The paired difference, turned so that a positive one favours `first`."""
        ours, theirs = self.standing(first, metric, population), self.standing(second, metric, population)
        if ours is None or theirs is None:
            return None
        return theirs - ours if metric.is_error else ours - theirs

    def with_subgroups(self) -> Iterator["Panel"]:
        yield self
        yield from self.subgroups.values()


def headline_population(metric: Metric, populations: Sequence[str]) -> str:
    """`full` can reward abstaining, except where a fixed number of items must be chosen."""
    return "common" if "common" in populations and not metric.has_capacity else "full"


def canonical(part: Part) -> tuple[Part, np.ndarray]:
    """The eligible items in an order that the file's order cannot change, and the rows that they came from."""
    rows = np.flatnonzero(part.items.eligible)
    rows = rows[np.argsort(part.items.keys[rows])]
    return part.take(rows), rows


def populations_of(study: Study) -> tuple[str, ...]:
    complete = all(scorer.scored[part.items.eligible].all() for part in study.parts for scorer in part.scorers)
    return ("full",) if complete or study.protocol.primary.is_count else POPULATIONS


def population_mask(part: Part, scorer: Scorer, population: str) -> np.ndarray | None:
    """Which items a scorer is measured on; None where it has no such population."""
    contenders = [model for model in part.models if model.decides]
    if population == "full":
        return np.ones(len(part.items), bool)
    if population == "own":
        return scorer.scored if scorer.role == "model" else contenders[0].scored if len(contenders) == 1 else None
    # Controls count too: ranking a baseline's gaps last would hand the model a lead that it has not earned.
    # A scorer that skipped this part altogether is not compared here, so it cannot empty the others' population.
    return np.logical_and.reduce([mask for each in part.scorers if each.decides and (mask := each.scored).any()])


def measure(part: Part, source_row: np.ndarray, study: Study, populations: tuple[str, ...], *, threads: int) -> Panel:
    """Estimate everything for one canonical part and its subgroups, from one set of draws."""
    protocol, items = study.protocol, part.items
    units = _units(part, jackknife=protocol.edition > 1)
    row_zero = next((scorer for scorer in part.scorers if scorer.is_row_zero), None)
    metrics = [metric for name in protocol.metrics if not (metric := METRICS[name]).inputs]
    requests: list[tuple[Metric, Ranking]] = []
    waiting: list[tuple[Entry, int]] = []
    rankings: dict[tuple[str, int, int], Ranking] = {}
    fallback = next(scorer.scores[0] for scorer in part.scorers if scorer.is_chance)

    def request_panel(unit: str, within: np.ndarray) -> Panel:
        coverage = {scorer.name: _coverage(scorer, items, within) for scorer in part.scorers}
        panel = Panel(unit, populations, protocol.n_resamples, coverage)
        samples: dict[bytes, Sample] = {}
        done: dict[tuple[str, bytes], dict[str, Entry]] = {}
        for scorer in part.scorers:
            for population in populations:
                mask = population_mask(part, scorer, population)
                if mask is None:
                    continue
                mask = mask & within
                members = np.packbits(mask).tobytes()
                if members not in samples:
                    positive = None if items.binary_label is None else items.binary_label[mask]
                    strata = None if items.stratum is None else items.stratum[mask].astype(np.int32)
                    samples[members] = Sample(
                        units.cell[mask], items.label[mask], positive, protocol.capacity, source_row[mask], strata
                    )
                if (scorer.name, members) not in done:
                    done[scorer.name, members] = request_entries(scorer, samples[members], mask)
                for metric, entry in done[scorer.name, members].items():
                    panel.entries[Key(scorer.name, metric, population)] = entry
        return panel

    def rank(
        owner: Scorer, scores: np.ndarray, sample: Sample, mask: np.ndarray, *, lower_is_better: bool = False
    ) -> Ranking:
        """Row zero serves every gain, so each ranking is made once."""
        key = owner.name, id(scores), id(sample)
        if key not in rankings:
            folds = None if owner.fold is None else owner.fold[mask].astype(np.int32)
            rankings[key] = Ranking(
                sample, scores[mask], lower_is_better=lower_is_better, fallback=fallback, blocks=folds
            )
        return rankings[key]

    def request_entries(scorer: Scorer, sample: Sample, mask: np.ndarray) -> dict[str, Entry]:
        ranking = rank(scorer, scorer.scores, sample, mask, lower_is_better=scorer.lower_is_better)
        if row_zero and (scorer.with_position is not None or scorer.is_row_zero or scorer.is_chance):
            alone = rank(
                row_zero, row_zero.scores if scorer.position_alone is None else scorer.position_alone, sample, mask
            )
            both = alone if scorer.with_position is None else rank(row_zero, scorer.with_position, sample, mask)
            ranking.beside_position = both, alone
        ranking.outcomes = {name: values[mask] for name, values in scorer.outcomes.items()}
        n_positive = None if sample.positive is None else int(sample.positive.sum())
        entries = {}
        for metric in metrics:
            if _applies(metric, scorer, ranking):
                entries[metric.name] = Entry(Estimate(), len(sample), n_positive, ranking.varies)
                waiting.append((entries[metric.name], len(requests)))
                requests.append((metric, ranking))
        return entries

    unit = study.unit_of(part)
    panel = request_panel(unit, np.ones(len(items), bool))
    panel.units = units
    for column, levels in items.breakdowns.items():
        present = np.unique(levels.codes)
        for code in present if len(present) > 1 else ():
            name = f"{column}={levels.categories[code]}"
            panel.subgroups[name] = request_panel(name if unit == WHOLE else f"{unit}/{name}", levels.codes == code)

    draws = draws_for(
        units, n_resamples=protocol.n_resamples, seed=protocol.seed, stream=(part.draws or part).name, threads=threads
    )
    estimates = estimate(requests, draws, widened=protocol.is_calibrated)
    for entry, index in waiting:
        entry.estimate = estimates[index]
    for each in panel.with_subgroups():
        add_derived(each, study)
        if protocol.edition > 1:
            _add_chance(each, part)
    # Rankings and samples refer to each other, so they would hold their memory until the collector came by.
    for ranking in rankings.values():
        vars(ranking.sample).clear()
        vars(ranking).clear()
    return panel


def _add_chance(panel: Panel, part: Part) -> None:
    """One wild-type row makes `mutation_count` vary, in only two of three resamples. That must not void a verdict."""
    controls = {scorer.name for scorer in part.scorers if scorer.role == "control"}
    for key, entry in panel.entries.items():
        seen, metric = entry.estimate, METRICS[key.metric]
        is_concerned = key.scorer in controls and metric.is_correlation
        if is_concerned and np.isfinite(seen.replicates).any() and not seen.interval:
            filled = seen.spread._replace(replicates=np.nan_to_num(seen.spread.replicates))
            entry.or_chance = Estimate.of(seen.value, filled, {}, metric.bounds)


def _applies(metric: Metric, scorer: Scorer, ranking: Ranking) -> bool:
    if metric.is_error:
        return scorer.on_label_scale
    if metric.is_over_position:
        return ranking.beside_position is not None
    if metric.outcome:
        return metric.outcome in scorer.outcomes
    return metric.is_for_draws or not scorer.is_draw


def add_derived(panel: Panel, study: Study) -> None:
    for metric in (metric for name in study.protocol.metrics if (metric := METRICS[name]).inputs):
        for key, entry in list(panel.entries.items()):
            if key.metric == metric.inputs[-1]:
                inputs = [panel.entries[key._replace(metric=name)].estimate for name in metric.inputs]
                panel.entries[key._replace(metric=metric.name)] = replace(entry, estimate=derive(metric, inputs))


def _units(part: Part, *, jackknife: bool) -> Units:
    groups = part.items.groups
    if groups is None:
        return Units.of_items(len(part.items))
    names, lengths = groups.flatten(), pc.list_value_length(groups).to_numpy()
    # Numbering by first appearance is safe because the items are in canonical order.
    known = pa.array(part.draws.units, names.type) if part.draws else pc.unique(names)
    numbers = np.full((len(groups), lengths.max()), NO_UNIT, np.int32)
    numbers[np.arange(lengths.max()) < lengths[:, None]] = pc.index_in(names, known).to_numpy()
    return Units.of_groups(numbers, len(known), jackknife=jackknife)


def _coverage(scorer: Scorer, items: Items, within: np.ndarray) -> Record:
    scored = scorer.scored & within
    lost = np.flatnonzero(within & ~scored)
    counts = pd.Series(scorer.take(lost).why_unscored).value_counts() if len(lost) else {}
    reasons = {str(why): int(count) for why, count in counts.items() if count}
    positive = items.binary_label
    return {
        "scorer": scorer.name,
        "eligible": int(within.sum()),
        "scored": int(scored.sum()),
        "positives_eligible": None if positive is None else int(positive[within].sum()),
        "positives_scored": None if positive is None else int(positive[scored].sum()),
        "unscored": dict(sorted(reasons.items(), key=lambda reason: (-reason[1], reason[0]))),
    }


def total_coverage(panels: list[Panel]) -> dict[str, Record]:
    totals = {}
    for name, first in panels[0].coverage.items():
        records = [panel.coverage[name] for panel in panels]
        counts = {key: sum(record[key] for record in records) for key, value in first.items() if isinstance(value, int)}
        reasons: Counter[str] = sum((Counter(record["unscored"]) for record in records), Counter())
        totals[name] = {**first, **counts, "unscored": dict(reasons.most_common())}
    return totals
