"""Finds which items a model selects, since two selections with equally many hits can hold different items."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from nullrow.analysis.populations import population_mask
from nullrow.core.scores import Scores
from nullrow.core.study import Part, Record, Study
from nullrow.stats.hashing import uniform


class _SelectionKey(NamedTuple):
    """Names the model that selects, and the population that it selects from."""

    scorer: str
    population: str


def best_rows(
    scorer: Scores, keys: np.ndarray, count: int, *, seed: int, among: np.ndarray | None = None
) -> np.ndarray:
    """Return the rows of the best `count` scored items, best first. A seeded hash of the item's id breaks ties."""
    rows = np.flatnonzero(scorer.scored if among is None else scorer.scored & among)
    sort_key = -scorer.oriented[rows]
    if len(rows) > count:
        reaches_cutoff = sort_key <= np.partition(sort_key, count - 1)[count - 1]
        rows, sort_key = rows[reaches_cutoff], sort_key[reaches_cutoff]
    tie_break = uniform(keys[rows], seed=seed, purpose="tie-break")
    return rows[np.lexsort([tie_break, sort_key])[:count]]


def selection_records(part: Part, study: Study, populations: tuple[str, ...]) -> dict[str, list[Record]]:
    """Return each model's picks from each population, how those lists differ, and how the hits fall into groups."""
    items, capacity, unit = part.items, study.settings.capacity, study.unit_of(part)
    assert items.binary_label is not None
    models = part.models
    # Nobody would send an unscored item to the bench, whatever it counts as in `filled`.
    populations = tuple(population for population in populations if population != "filled")
    picks: dict[_SelectionKey, np.ndarray] = {}
    selections = []
    for model in models:
        for population in populations:
            among = population_mask(part, model, population)
            # One further row gives the best score that was left out.
            rows = best_rows(model, items.keys, capacity + 1, seed=study.settings.seed, among=among)
            chosen = rows[:capacity]
            picks[_SelectionKey(model.name, population)] = chosen
            selections.append(
                {
                    "scorer": model.name,
                    "unit": unit,
                    "population": population,
                    "ids": items.ids.take(chosen).to_pylist(),
                    "hits": int(items.binary_label[chosen].sum()),
                    "cutoff_score": float(model.scores[chosen[-1]]) if len(chosen) else None,
                    "next_score": float(model.scores[rows[-1]]) if len(rows) > capacity else None,
                }
            )

    compared = _compared_selections(models, populations, between_models=not study.has_many_models)
    changes = [{"unit": unit, **_change(part, picks, before, after)} for before, after in compared]
    concentration = [{"unit": unit, **record} for record in _concentration(part, models, picks)]
    return {"selections": selections, "selection_changes": changes, "concentration": concentration}


def _compared_selections(
    models: list[Scores], populations: tuple[str, ...], *, between_models: bool
) -> Iterator[tuple[_SelectionKey, _SelectionKey]]:
    """Yield the selections to compare: one model's from two populations, and two models' from the same one."""
    # A model selects the same items under `own` and `full`, so `common` is the only other list.
    if "common" in populations:
        for model in models:
            yield _SelectionKey(model.name, "own"), _SelectionKey(model.name, "common")
    if between_models:
        for first, second in combinations(models, 2):
            for population in populations:
                if population != "own":
                    yield _SelectionKey(first.name, population), _SelectionKey(second.name, population)


def _change(part: Part, picks: dict[_SelectionKey, np.ndarray], before: _SelectionKey, after: _SelectionKey) -> Record:
    """Return which items leave and enter between two selections, and how many of them are hits."""
    assert part.items.binary_label is not None
    old, new = picks[before], picks[after]
    left, entered = old[~np.isin(old, new)], new[~np.isin(new, old)]
    return {
        "from_scorer": before.scorer,
        "from_population": before.population,
        "to_scorer": after.scorer,
        "to_population": after.population,
        "kept": len(old) - len(left),
        "left": part.items.ids.take(left).to_pylist(),
        "entered": part.items.ids.take(entered).to_pylist(),
        "hits_left": int(part.items.binary_label[left].sum()),
        "hits_entered": int(part.items.binary_label[entered].sum()),
    }


def _concentration(part: Part, models: list[Scores], picks: dict[_SelectionKey, np.ndarray]) -> Iterator[Record]:
    """Yield, for each model, how many groups its hits come from, and the five groups that supply the most."""
    groups, positive = part.items.groups, part.items.binary_label
    if groups is None or positive is None:
        return
    for model in models:
        chosen = picks[_SelectionKey(model.name, "full")]
        hits = chosen[positive[chosen] == 1]
        counts = Counter(groups.take(hits).flatten().to_pylist())
        largest = sorted(counts.items(), key=lambda group: (-group[1], group[0]))[:5]
        yield {
            "scorer": model.name,
            "hits": len(hits),
            "groups": len(counts),
            "largest": [{"group": name, "hits": count, "share": count / len(hits)} for name, count in largest],
        }
