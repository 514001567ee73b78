"""A panel holds every estimate for one unit: a part, one of its subgroups, or a mean over parts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.analysis.study import WHOLE, Items, Part, Record, Scorer, Study
from nullrow.stats.bootstrap import Estimate, estimate
from nullrow.stats.metrics import METRICS, Metric
from nullrow.stats.resampling import NO_UNIT, Draws, Units
from nullrow.stats.samples import Ranking, Sample

POPULATIONS = ("own", "common", "full")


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
    def n_items(self) -> int:
        return next(iter(self.coverage.values()))["eligible"]

    def headline_population(self, metric: Metric) -> str:
        return headline_population(metric, self.populations)

    def standing(self, scorer: Scorer, metric: Metric, population: str) -> Estimate | None:
        """What a scorer brings to a comparison: its estimate, or chance for a control that does not vary."""
        entry = self.entries.get(Key(scorer.name, metric.name, population))
        if entry and scorer.role == "control" and metric.is_correlation and not entry.varies:
            return Estimate(0.0, np.zeros(self.n_resamples))
        return entry.estimate if entry else None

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
    complete = all(model.scored[part.items.eligible].all() for part in study.parts for model in part.models)
    return ("full",) if complete else POPULATIONS


def population_mask(part: Part, scorer: Scorer, population: str) -> np.ndarray | None:
    """Which items a scorer is measured on; None where it has no such population."""
    if population == "full":
        return np.ones(len(part.items), bool)
    if population == "own" and scorer.role == "model":
        return scorer.scored
    if population == "own" and sum(model.decides for model in part.models) > 1:
        return None
    # A model that skipped this part altogether is not compared here, so it cannot empty the others' population.
    masks = [mask for mask in (model.scored for model in part.models if model.decides) if mask.any()]
    return np.logical_and.reduce(masks) if masks else np.zeros(len(part.items), bool)


def measure(part: Part, source_row: np.ndarray, study: Study, populations: tuple[str, ...]) -> Panel:
    """Estimate everything for one canonical part and its subgroups, from one set of draws."""
    protocol, items = study.protocol, part.items
    units = Units.of_items(len(items)) if items.groups is None else Units.of_groups(_group_numbers(items.groups))
    requests: list[tuple[Metric, Ranking]] = []
    waiting: list[tuple[Entry, int]] = []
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
                    samples[members] = Sample(
                        units.cell[mask], items.label[mask], positive, protocol.capacity, source_row[mask]
                    )
                if (scorer.name, members) not in done:
                    done[scorer.name, members] = request_entries(scorer, samples[members], mask)
                for metric, entry in done[scorer.name, members].items():
                    panel.entries[Key(scorer.name, metric, population)] = entry
        return panel

    def request_entries(scorer: Scorer, sample: Sample, mask: np.ndarray) -> dict[str, Entry]:
        ranking = Ranking(sample, scorer.scores[mask], lower_is_better=scorer.lower_is_better, fallback=fallback)
        n_positive = None if sample.positive is None else int(sample.positive.sum())
        entries = {}
        for metric in map(METRICS.__getitem__, protocol.metrics):
            if scorer.on_label_scale or not metric.is_error:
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

    draws = Draws(units, n_resamples=protocol.n_resamples, seed=protocol.seed, stream=part.name)
    estimates = estimate(requests, draws)
    for entry, index in waiting:
        entry.estimate = estimates[index]
    return panel


def _group_numbers(groups: pa.ListArray) -> np.ndarray:
    """A row of unit numbers an item. Numbering by first appearance is safe because the items are in canonical order."""
    lengths = pc.list_value_length(groups).to_numpy()
    numbers = np.full((len(groups), lengths.max()), NO_UNIT, np.int32)
    numbers[np.arange(lengths.max()) < lengths[:, None]] = groups.flatten().dictionary_encode().indices.to_numpy()
    return numbers


def _coverage(scorer: Scorer, items: Items, within: np.ndarray) -> Record:
    scored = scorer.scored & within
    counts = pd.Series(scorer.take(np.flatnonzero(within & ~scored)).why_unscored).value_counts()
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
