"""Which items a model actually selects: equal hit counts do not prove equal members."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from nullrow.analysis.populations import population_mask
from nullrow.core.scores import Scores
from nullrow.core.study import Part, Record, Study
from nullrow.stats.hashing import uniform


def best_rows(
    scorer: Scores, keys: np.ndarray, count: int, *, seed: int, among: np.ndarray | None = None
) -> np.ndarray:
    """The rows of the best `count` scored items, best first. Ties fall by a seeded hash of the item id."""
    rows = np.flatnonzero(scorer.scored if among is None else scorer.scored & among)
    badness = scorer.scores[rows] * (1 if scorer.lower_is_better else -1)
    if len(rows) > count:
        near = badness <= np.partition(badness, count - 1)[count - 1]
        rows, badness = rows[near], badness[near]
    return rows[np.lexsort([uniform(keys[rows], seed=seed, purpose="tie-break"), badness])[:count]]


def audit_membership(part: Part, study: Study, populations: tuple[str, ...]) -> dict[str, list[Record]]:
    """Each model's picks under each population, what changed between them, and how the hits fall into groups."""
    items, capacity, unit = part.items, study.settings.capacity, study.unit_of(part)
    assert items.binary_label is not None
    models = [model for model in part.models_and_combinations if model.decides]
    # Nobody would send an unscored item to the bench, whatever it counts as in `filled`.
    populations = tuple(population for population in populations if population != "filled")
    picks: dict[tuple[str, str], np.ndarray] = {}
    selections = []
    for model in models:
        for population in populations:
            among = population_mask(part, model, population)
            rows = best_rows(model, items.keys, capacity + 1, seed=study.settings.seed, among=among)
            chosen = picks[model.name, population] = rows[:capacity]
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

    # A model selects the same items under `own` and `full`, so `common` is the only other list.
    pairs = [((model.name, "own"), (model.name, "common")) for model in models if "common" in populations]
    shared = [population for population in populations if population != "own"]
    if not study.has_many_models:
        pairs += [((a.name, where), (b.name, where)) for a, b in combinations(models, 2) for where in shared]
    changes = [{"unit": unit, **_change(part, picks, before, after)} for before, after in pairs]
    concentration = [{"unit": unit, **record} for record in _concentration(part, models, picks)]
    return {"selections": selections, "selection_changes": changes, "concentration": concentration}


def _change(
    part: Part, picks: dict[tuple[str, str], np.ndarray], before: tuple[str, str], after: tuple[str, str]
) -> Record:
    assert part.items.binary_label is not None
    old, new = picks[before], picks[after]
    left, entered = old[~np.isin(old, new)], new[~np.isin(new, old)]
    return {
        "from_scorer": before[0],
        "from_population": before[1],
        "to_scorer": after[0],
        "to_population": after[1],
        "kept": len(old) - len(left),
        "left": part.items.ids.take(left).to_pylist(),
        "entered": part.items.ids.take(entered).to_pylist(),
        "hits_left": int(part.items.binary_label[left].sum()),
        "hits_entered": int(part.items.binary_label[entered].sum()),
    }


def _concentration(part: Part, models: list[Scores], picks: dict[tuple[str, str], np.ndarray]) -> Iterator[Record]:
    groups, positive = part.items.groups, part.items.binary_label
    if groups is None or positive is None:
        return
    for model in models:
        chosen = picks[model.name, "full"]
        hits = chosen[positive[chosen] == 1]
        counts = Counter(groups.take(hits).flatten().to_pylist())
        largest = sorted(counts.items(), key=lambda group: (-group[1], group[0]))[:5]
        yield {
            "scorer": model.name,
            "hits": len(hits),
            "groups": len(counts),
            "largest": [{"group": name, "hits": count, "share": count / len(hits)} for name, count in largest],
        }
