"""The three tests of one family (Tower 2026), each as published and with a null that holds its size.

`distances[i, k, layer]` is how far swapping base i for its complement moves the embedding of nucleotide k.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from nullrow.kinds.rna_structure.structures import RnaFamily, dot_bracket
from nullrow.stats.hashing import seed_sequence

CALIBRATED, PUBLISHED = VIEWS = ("calibrated", "published")
RUNGS = (1, 2, 3)
LEVEL = 0.05
N_NULLS = 1000
_FEWEST_PAIRS = 3
_TIE = 1e-9
"""Equal sums taken in another order must count as equal."""


@dataclass
class Outcome:
    """One family's numbers in one view, by name."""

    numbers: dict[str, float] = field(default_factory=dict)
    skipped: str | None = None
    """Why the highest of the chosen rungs could not test it."""

    def add(self, rung: int, **numbers: float) -> None:
        self.numbers |= {f"rung{rung}_{name}": float(value) for name, value in numbers.items()}


def climb(family: RnaFamily, distances: np.ndarray, rungs: Collection[int], *, seed: int) -> dict[str, Outcome]:
    """By view. The draws depend on the family's content, so that every scorer meets the same nulls."""
    outcomes = {view: Outcome() for view in VIEWS}
    if not distances.any():
        return {view: Outcome(skipped="no swap moves any embedding") for view in VIEWS}
    streams = seed_sequence(seed, f"nulls {family.sequence} {dot_bracket(family.partners)}").spawn(len(RUNGS))
    draws = dict(zip(RUNGS, map(np.random.default_rng, streams), strict=True))
    if {1, 2} & set(rungs):
        own = np.einsum("iil->il", distances).astype(np.float64)
        _stems_against_loops(
            family, own, {rung: draws[rung] for rung in (1, 2) if rung <= max({1, 2} & {*rungs})}, outcomes
        )
    if 3 in rungs:
        for outcome in outcomes.values():
            outcome.skipped = None
        _partners(family, distances, draws[3], outcomes)
    return outcomes


def _p_value(nulls: np.ndarray, observed: float) -> float:
    return (1 + int((nulls >= observed - _TIE * abs(observed)).sum())) / (1 + len(nulls))


def _against(nulls: np.ndarray, observed: float) -> tuple[float, bool]:
    """The nulls' 95th percentile, and whether the observed value is above it."""
    bound = float(np.percentile(nulls, 100 * (1 - LEVEL)))
    return bound, observed > bound + _TIE * abs(bound)


def _shuffles(groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows of places, each permuted within its group."""
    places = np.empty((N_NULLS, len(groups)), np.int64)
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        places[:, members] = rng.permuted(np.tile(members, (N_NULLS, 1)), axis=1)
    return places


def _ratios(labels: np.ndarray, own: np.ndarray) -> np.ndarray:
    """For each row of labels and each layer: the mean distance in stems over that in loops."""
    in_stems = labels[0].sum()
    stems, loops = labels @ own / in_stems, ~labels @ own / (labels.shape[1] - in_stems)
    # A layer that does not move in the loops would otherwise give an infinite ratio.
    return stems / np.maximum(loops, _TIE * own.mean(axis=0))


def _stems_against_loops(
    family: RnaFamily, own: np.ndarray, draws: dict[int, np.random.Generator], outcomes: dict[str, Outcome]
) -> None:
    layers, paired, n = np.flatnonzero(own.any(axis=0)), family.paired, len(own)
    if not len(layers):
        for outcome in outcomes.values():
            outcome.skipped = "no substitution moves its own position's embedding"
        return
    own = own[:, layers]
    by_layer = _ratios(paired[None], own)[0]
    observed = by_layer.max()
    rotated = _ratios(paired[(np.arange(1, n)[:, None] + np.arange(n)) % n], own).max(axis=1)
    rotation_p = _p_value(rotated, observed)
    groups = {1: family.bases, 2: family.bases + 4 * np.r_[4, family.bases[:-1]]}
    still_in = dict.fromkeys(VIEWS, True)
    for rung, rng in draws.items():
        if any(still_in.values()):
            nulls = _ratios(paired[_shuffles(groups[rung], rng)], own).max(axis=1)
            (bound, above), p = _against(nulls, observed), _p_value(nulls, observed)
        for view, outcome in outcomes.items():
            if still_in[view]:
                outcome.add(rung, statistic=observed, layer=layers[by_layer.argmax()], null=bound)
                if view == CALIBRATED:
                    outcome.add(rung, p=p, rotation_p=rotation_p)
                still_in[view] = max(p, rotation_p) <= LEVEL if view == CALIBRATED else above
            outcome.add(rung, passed=still_in[view])


def _derangements(size: int, rng: np.random.Generator) -> np.ndarray:
    places, unmoved = np.tile(np.arange(size), (N_NULLS, 1)), np.ones(N_NULLS, bool)
    while unmoved.any():
        places[unmoved] = rng.permuted(places[unmoved], axis=1)
        unmoved = (places == np.arange(size)).any(axis=1)
    return places


def _partners(family: RnaFamily, distances: np.ndarray, rng: np.random.Generator, outcomes: dict[str, Outcome]) -> None:
    def specificities(firsts: np.ndarray) -> np.ndarray:
        """[a, b, layer]: for a swap at the stem's pair a, how much more pair b's partner moves than its neighbours."""
        at = [distances[np.ix_(firsts, family.partners[firsts] + step)].astype(np.float64) for step in (0, -1, 1)]
        return at[0] - np.maximum(at[1], at[2])

    stems = family.stem_interiors
    if sum(map(len, stems)) < _FEWEST_PAIRS:
        for outcome in outcomes.values():
            outcome.skipped = f"fewer than {_FEWEST_PAIRS} pairs lie inside stems"
        return
    tables = [specificities(stem) for stem in stems]
    with_null = [at for at, stem in enumerate(stems) if len(stem) >= _FEWEST_PAIRS]
    for view, outcome in outcomes.items():
        used = with_null if view == CALIBRATED else list(range(len(stems)))
        if not with_null:
            outcome.skipped = f"no stem has {_FEWEST_PAIRS} inner pairs, which a null needs"
        if not used:
            continue
        true = np.concatenate([np.einsum("aal->al", tables[at]) for at in used])
        layer = int(true.mean(axis=0).argmax())
        observed = true[:, layer].mean()
        outcome.add(3, statistic=observed, layer=layer, pairs=len(true), positive_pairs=(true[:, layer] > 0).sum())
        firsts = np.concatenate([stems[at] for at in used])
        outcome.add(
            3, **_beside_others(family, distances[:, :, layer], firsts, [tables[at][:, :, layer] for at in used])
        )
        if not with_null:
            continue
        sums = np.zeros((N_NULLS, true.shape[1]))
        for at in used:
            own = np.arange(len(stems[at]))
            if view == CALIBRATED:
                sums += tables[at][own, _shuffles(0 * own, rng)].sum(axis=1)
            else:
                sums += tables[at][own, _derangements(len(own), rng) if at in with_null else own[None]].sum(axis=1)
        nulls = (sums.max(axis=1) if view == CALIBRATED else sums[:, layer]) / len(true)
        (bound, above), p = _against(nulls, observed), _p_value(nulls, observed)
        outcome.add(3, null=bound, **({"p": p, "passed": p <= LEVEL} if view == CALIBRATED else {"passed": above}))


def _beside_others(
    family: RnaFamily, moved: np.ndarray, firsts: np.ndarray, tables: list[np.ndarray]
) -> dict[str, float]:
    """The counts behind the chance precision, and behind the preference for the partner among its like."""
    wrong = [table[~np.eye(len(table), dtype=bool)].reshape(len(table), -1) for table in tables if len(table) > 1]
    seconds = family.partners[firsts]
    others = (family.bases[seconds, None] == family.bases[seconds]) & ~np.eye(len(firsts), dtype=bool)
    lead = moved[firsts, seconds][:, None] - moved[np.ix_(firsts, seconds)]
    return {
        "deranged_pairs": sum(map(len, wrong)),
        "deranged_positive": sum(float((each > 0).mean(axis=1).sum()) for each in wrong),
        "comparisons": others.sum(),
        "comparisons_won": ((np.sign(lead[others]) + 1) / 2).sum(),
    }
