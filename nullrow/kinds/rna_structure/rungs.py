"""This module tests whether a model's embeddings know one RNA family's structure, in three "rungs" (Tower 2026).

`distances[i, k, layer]` is how far swapping base i for its complement moves the embedding of nucleotide k.

- Rung 1 asks whether a swap moves its own position more in stems than in loops, beyond what the base explains.
- Rung 2 asks the same of the families that pass rung 1, beyond what the base and the one before it explain.
- Rung 3 asks whether a swap moves the base's partner more than it moves the partner's neighbours.

Each statistic is compared with nulls, which are its values when the structure is shuffled. Every rung is decided in
two views: as published, and calibrated so that luck passes a family at most 5% of the time.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from nullrow.kinds.rna_structure.structures import RnaFamily, dot_bracket
from nullrow.stats.hashing import seed_sequence

CALIBRATED, PUBLISHED = VIEWS = ("calibrated", "published")
RUNGS = (1, 2, 3)
LEVEL = 0.05
"""This is the significance level at which a family passes a rung."""
N_NULLS = 1000
_FEWEST_PAIRS = 3
"""A stem needs this many inner pairs for its partners to be shuffled."""
_TIE = 1e-9
"""Numbers within this relative distance count as equal, because equal sums taken in another order round otherwise."""


@dataclass
class Outcome:
    """An outcome holds one family's results in one view."""

    numbers: dict[str, float] = field(default_factory=dict)
    """The results have names such as `rung1_statistic` and `rung3_passed`."""
    skipped: str | None = None
    """This says why the highest of the chosen rungs could not test the family, if it could not."""

    def add(self, rung: int, **numbers: float) -> None:
        """Record results of a rung, each under its name with the rung's prefix."""
        self.numbers |= {f"rung{rung}_{name}": float(value) for name, value in numbers.items()}


def run_rungs(family: RnaFamily, distances: np.ndarray, rungs: Collection[int], *, seed: int) -> dict[str, Outcome]:
    """Run the chosen rungs on one family, and return its outcome in each view. Rung 2 brings rung 1 with it.

    The shuffles depend on the seed and on the family's sequence and structure, so every scorer meets the same ones.
    """
    if not distances.any():
        return {view: Outcome(skipped="no swap moves any embedding") for view in VIEWS}
    outcomes = {view: Outcome() for view in VIEWS}
    streams = seed_sequence(seed, f"nulls {family.sequence} {dot_bracket(family.partners)}").spawn(len(RUNGS))
    rng_by_rung = {rung: np.random.default_rng(stream) for rung, stream in zip(RUNGS, streams, strict=True)}
    if 1 in rungs or 2 in rungs:
        lower_rungs = (1, 2) if 2 in rungs else (1,)
        _test_stems_against_loops(family, distances, {rung: rng_by_rung[rung] for rung in lower_rungs}, outcomes)
    if 3 in rungs:
        _set_skipped(outcomes, None)  # Only the highest rung's reason is kept.
        _test_partners(family, distances, rng_by_rung[3], outcomes)
    return outcomes


def _set_skipped(outcomes: dict[str, Outcome], reason: str | None) -> None:
    for outcome in outcomes.values():
        outcome.skipped = reason


def _p_value(nulls: np.ndarray, observed: float) -> float:
    """Return the share of values that reach the observed one, among the nulls and the observed value itself."""
    return (1 + int((nulls >= observed - _TIE * abs(observed)).sum())) / (1 + len(nulls))


def _percentile_test(nulls: np.ndarray, observed: float) -> tuple[float, bool]:
    """Return the nulls' 95th percentile, and whether the observed value is above it."""
    percentile = float(np.percentile(nulls, 100 * (1 - LEVEL)))
    return percentile, observed > percentile + _TIE * abs(percentile)


def _permutations_within(groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `N_NULLS` permutations of the indices of `groups`, in which every index stays within its group."""
    permutations = np.empty((N_NULLS, len(groups)), np.int64)
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        permutations[:, members] = rng.permuted(np.tile(members, (N_NULLS, 1)), axis=1)
    return permutations


def _derangements(size: int, rng: np.random.Generator) -> np.ndarray:
    """Return `N_NULLS` permutations of `size` indices, in which no index stays in its place."""
    permutations = np.tile(np.arange(size), (N_NULLS, 1))
    needs_redraw = np.ones(N_NULLS, bool)
    while needs_redraw.any():
        permutations[needs_redraw] = rng.permuted(permutations[needs_redraw], axis=1)
        needs_redraw = (permutations == np.arange(size)).any(axis=1)
    return permutations


def _stem_loop_ratios(in_stem: np.ndarray, own_distances: np.ndarray) -> np.ndarray:
    """Return the mean distance in stems over that in loops, for each row of `in_stem` and each layer.

    Each row of `in_stem` is one way to label the positions, and all rows have the same number of stem positions.
    """
    n_in_stems = in_stem[0].sum()
    stem_means = in_stem @ own_distances / n_in_stems
    loop_means = ~in_stem @ own_distances / (in_stem.shape[1] - n_in_stems)
    # A layer that does not move in the loops would otherwise give an infinite ratio.
    return stem_means / np.maximum(loop_means, _TIE * own_distances.mean(axis=0))


def _test_stems_against_loops(
    family: RnaFamily, distances: np.ndarray, rng_by_rung: dict[int, np.random.Generator], outcomes: dict[str, Outcome]
) -> None:
    """Add the results of rung 1, and of rung 2 if it is in `rng_by_rung`, to the outcomes."""
    own_distances = np.einsum("iil->il", distances).astype(np.float64)  # How far each swap moves its own position.
    moving_layers = np.flatnonzero(own_distances.any(axis=0))
    if not len(moving_layers):
        _set_skipped(outcomes, "no substitution moves its own position's embedding")
        return
    own_distances = own_distances[:, moving_layers]
    paired = family.paired
    ratio_by_layer = _stem_loop_ratios(paired[None], own_distances)[0]
    observed = ratio_by_layer.max()
    best_layer = moving_layers[ratio_by_layer.argmax()]

    # The calibrated view also has to beat the circular rotations of the labels, which keep the stems' lengths.
    length = len(own_distances)
    rotations = (np.arange(1, length)[:, None] + np.arange(length)) % length
    rotation_p = _p_value(_stem_loop_ratios(paired[rotations], own_distances).max(axis=1), observed)

    # Rung 1 shuffles the labels among equal bases, and rung 2 among equal dinucleotides.
    previous_bases = np.r_[4, family.bases[:-1]]  # The code 4 says that no base comes before the first.
    groups_by_rung = {1: family.bases, 2: family.bases + 4 * previous_bases}
    passed = dict.fromkeys(VIEWS, True)
    for rung, rng in rng_by_rung.items():
        if any(passed.values()):
            shuffled = paired[_permutations_within(groups_by_rung[rung], rng)]
            nulls = _stem_loop_ratios(shuffled, own_distances).max(axis=1)
            percentile, is_above = _percentile_test(nulls, observed)
            p = _p_value(nulls, observed)
        for view, outcome in outcomes.items():
            if passed[view]:  # A family that failed rung 1 in this view fails rung 2 without a test.
                outcome.add(rung, statistic=observed, layer=best_layer, null=percentile)
                if view == CALIBRATED:
                    outcome.add(rung, p=p, rotation_p=rotation_p)
                    passed[view] = max(p, rotation_p) <= LEVEL
                else:
                    passed[view] = is_above
            outcome.add(rung, passed=passed[view])


def _specificities(family: RnaFamily, distances: np.ndarray, stem: np.ndarray) -> np.ndarray:
    """Return `specificities[a, b, layer]` for one stem, which is given as the 5' positions of its inner pairs.

    Each value is how much more a swap at the 5' base of pair a moves the 3' base of pair b than it moves either of
    that base's neighbours. The true partners are on the diagonal.
    """

    def moved(offset: int) -> np.ndarray:
        return distances[np.ix_(stem, family.partners[stem] + offset)].astype(np.float64)

    return moved(0) - np.maximum(moved(-1), moved(1))


def _test_partners(
    family: RnaFamily, distances: np.ndarray, rng: np.random.Generator, outcomes: dict[str, Outcome]
) -> None:
    """Add the results of rung 3 to the outcomes. The calibrated view uses only stems long enough to shuffle."""
    all_stems = family.stem_interiors
    if sum(len(stem) for stem in all_stems) < _FEWEST_PAIRS:
        _set_skipped(outcomes, f"fewer than {_FEWEST_PAIRS} pairs lie inside stems")
        return
    all_tables = [_specificities(family, distances, stem) for stem in all_stems]
    long_stems = [at for at, stem in enumerate(all_stems) if len(stem) >= _FEWEST_PAIRS]
    if not long_stems:
        _set_skipped(outcomes, f"no stem has {_FEWEST_PAIRS} inner pairs, which a null needs")
    for view, outcome in outcomes.items():
        used = long_stems if view == CALIBRATED else list(range(len(all_stems)))
        if not used:
            continue
        tables = [all_tables[at] for at in used]
        swapped = np.concatenate([all_stems[at] for at in used])
        of_true_partners = np.concatenate([np.einsum("aal->al", table) for table in tables])
        layer = int(of_true_partners.mean(axis=0).argmax())
        observed = of_true_partners[:, layer].mean()
        n_pairs = len(of_true_partners)
        n_positive = (of_true_partners[:, layer] > 0).sum()
        outcome.add(3, statistic=observed, layer=layer, pairs=n_pairs, positive_pairs=n_positive)
        outcome.add(3, **_wrong_partner_counts([table[:, :, layer] for table in tables]))
        outcome.add(3, **_same_base_counts(family, distances[:, :, layer], swapped))
        if not long_stems:
            continue
        sums = _shuffled_sums(tables, view, rng)
        if view == CALIBRATED:
            nulls = sums.max(axis=1) / n_pairs  # Each null gets its own best layer, as the observed value did.
            percentile, _ = _percentile_test(nulls, observed)
            p = _p_value(nulls, observed)
            outcome.add(3, null=percentile, p=p, passed=p <= LEVEL)
        else:
            percentile, is_above = _percentile_test(sums[:, layer] / n_pairs, observed)
            outcome.add(3, null=percentile, passed=is_above)


def _shuffled_sums(tables: list[np.ndarray], view: str, rng: np.random.Generator) -> np.ndarray:
    """Return the sum of the specificities for each null and layer, with the partners reassigned within each stem."""
    n_layers = tables[0].shape[2]
    sums = np.zeros((N_NULLS, n_layers))
    for table in tables:
        pairs = np.arange(len(table))
        if view == CALIBRATED:
            reassigned = _permutations_within(np.zeros_like(pairs), rng)
        elif len(pairs) >= _FEWEST_PAIRS:
            reassigned = _derangements(len(pairs), rng)
        else:
            reassigned = pairs[None]  # A short stem keeps its true partners.
        sums += table[pairs, reassigned].sum(axis=1)
    return sums


def _wrong_partner_counts(tables: list[np.ndarray]) -> dict[str, float]:
    """Return the counts behind `chance_precision`, from each stem's specificities in one layer.

    They are the number of pairs that have a wrong partner in their stem, and how many of those would be expected to
    have a positive specificity with one.
    """
    off_diagonals = [
        table[~np.eye(len(table), dtype=bool)].reshape(len(table), -1) for table in tables if len(table) > 1
    ]
    return {
        "deranged_pairs": sum(len(wrong) for wrong in off_diagonals),
        "deranged_positive": sum(float((wrong > 0).mean(axis=1).sum()) for wrong in off_diagonals),
    }


def _same_base_counts(family: RnaFamily, layer_distances: np.ndarray, swapped: np.ndarray) -> dict[str, float]:
    """Return the counts behind `partner_preference`, from the distances in one layer.

    Each swapped base's partner is compared with every other partner that has the same letter. It wins a comparison if
    it moves more, and half of one if they tie.
    """
    partners = family.partners[swapped]
    is_compared = (family.bases[partners, None] == family.bases[partners]) & ~np.eye(len(swapped), dtype=bool)
    lead = layer_distances[swapped, partners][:, None] - layer_distances[np.ix_(swapped, partners)]
    return {"comparisons": is_compared.sum(), "comparisons_won": ((np.sign(lead[is_compared]) + 1) / 2).sum()}
