"""Draws placebos, by taking a model's ranks apart into effects and putting the effects together again at random.

The ranks are fitted as a sum of terms, such as the position and the mutant letter, plus a remainder. A term has an
effect for each of its levels, such as each position. A placebo scrambles the effects within each term and shuffles the
remainder. Only the effect of the number of mutations stays with its item.

Only basic arithmetic and our own hashes are used, so every processor and numpy release draws the same placebos.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nullrow.stats.compiling import compiled
from nullrow.stats.hashing import GOLDEN_GAMMA, mix, seed_sequence

_N_LETTERS = 128
"""Letters are ASCII codes."""
_PENALTY = 0.1
"""A light ridge penalty, which settles effects that the items cannot tell apart."""
_MOST_STEPS = 200
"""The most iterations that fitting the effects may take."""
_MOST_BUCKETS = 2**13
"""The most buckets that a placebo is sorted into. More would not fit in the processor's cache."""
_PERMUTED, _ROTATED, _RELABELLED = range(3)
"""The methods that scramble the levels of a term."""


class Membership(NamedTuple):
    """Says that item `item[k]` belongs to level `level[k]`. An item may belong to several levels, or to none."""

    item: np.ndarray
    level: np.ndarray


@dataclass(frozen=True)
class Mutations:
    """Lists every mutation of every variant. The first four arrays have one entry for each mutation."""

    item: np.ndarray
    site: np.ndarray
    """The mutated position. These are numbered from 0 along the sequence, one reference after another."""
    old: np.ndarray
    """The wild-type letter, as an ASCII code."""
    new: np.ndarray
    """The mutant letter, as an ASCII code."""
    reference_of_site: np.ndarray
    """For each mutated position, the number of its reference sequence."""


class _Term(NamedTuple):
    """Holds one term of the fit: which items belong to its levels, the levels' effects, and how to scramble them."""

    members: Membership
    effects: np.ndarray
    method: int
    state: np.uint64
    """The random state that seeds the scrambling."""


class _Packed(NamedTuple):
    """Holds all terms as flat arrays, for the compiled loop.

    Term t owns the levels from `starts[t]` up to `starts[t + 1]`. `is_present` marks the levels that have an item.
    """

    item: np.ndarray
    level: np.ndarray
    effects: np.ndarray
    is_present: np.ndarray
    starts: np.ndarray
    methods: np.ndarray
    states: np.ndarray

    @classmethod
    def of(cls, terms: Sequence[_Term]) -> "_Packed":
        """Pack the terms, numbering their levels one term after another."""
        starts = np.cumsum([0, *(len(term.effects) for term in terms)])
        item, level = _join_memberships([term.members for term in terms], starts)
        effects = np.concatenate([np.zeros(0), *(term.effects for term in terms)]).astype(np.float32)
        is_present = np.bincount(level, minlength=len(effects)) > 0
        return cls(
            item=item.astype(np.uint32),
            level=level.astype(np.uint32),
            effects=effects,
            is_present=is_present,
            starts=starts,
            methods=np.array([term.method for term in terms], int),
            states=np.array([term.state for term in terms], np.uint64),
        )


def _join_memberships(memberships: Sequence[Membership], starts: np.ndarray) -> Membership:
    """Join several memberships into one, numbering the levels of each from its entry in `starts`."""
    empty = np.zeros(0, np.int64)
    items = [members.item for members in memberships]
    levels = [members.level + start for members, start in zip(memberships, starts[:-1], strict=True)]
    return Membership(np.concatenate([empty, *items]), np.concatenate([empty, *levels]))


class Scrambler:
    """Draws the placebos of one model on one set of items.

    Parameters
    ----------
    ranks : the model's rank of each item, minus the mean rank. A higher rank is better.
    mutations : the items' mutations, or None if the items are not variants.
    groups : the items' groups, or None if they have none other than their mutations.
    seed, stream : fix the random draws. Letters are relabelled alike in every stream, since a model that prefers some
        amino acids prefers them in every assay.
    """

    def __init__(
        self, ranks: np.ndarray, mutations: Mutations | None, groups: Membership | None, *, seed: int, stream: str
    ) -> None:
        self._seed, self._stream = seed, stream
        self._terms: list[_Term] = []
        self._count_effects = np.zeros(len(ranks))
        self._remainder = ranks / len(ranks)
        if mutations is not None and len(mutations.item):
            self._take_out_mutations(mutations)
        if groups is not None:
            self._take_out_levels(groups, "groups")
        self._packed = _Packed.of(self._terms)
        self._item_state = self._state("items")
        self._count_effects = self._count_effects.astype(np.float32)
        self._remainder = self._remainder.astype(np.float32)

    def orders(self, first: int, count: int) -> np.ndarray:
        """Return `count` placebos from number `first` on, each as a row of the items from its best to its worst."""
        return _orders(self._count_effects, self._remainder, self._packed, self._item_state, first, count)

    def _state(self, purpose: str, *, in_every_stream: bool = False) -> np.uint64:
        """Return the random state for one purpose."""
        name = f"placebo {purpose}" if in_every_stream else f"placebo {purpose} {self._stream}"
        return seed_sequence(self._seed, name).generate_state(1, np.uint64)[0]

    def _take_out(self, memberships: Sequence[Membership]) -> list[np.ndarray]:
        """Fit these terms together, subtract the fit from the remainder, and return each term's effects."""
        effects, fitted = _fit_effects(self._remainder, memberships)
        self._remainder = self._remainder - fitted
        return effects

    def _add_permuted(self, members: Membership, effects: np.ndarray, purpose: str) -> None:
        self._terms.append(_Term(members, effects, _PERMUTED, self._state(purpose)))

    def _take_out_levels(self, members: Membership, purpose: str) -> None:
        """Fit one term, whose effects a placebo shuffles among its levels."""
        members = Membership(members.item, np.unique(members.level, return_inverse=True)[1])
        [effects] = self._take_out([members])
        self._add_permuted(members, effects, purpose)

    def _take_out_mutations(self, mutations: Mutations) -> None:
        """Fit the terms of variants: the number of mutations, references, letters, positions and substitutions."""
        item, site = mutations.item, mutations.site
        n_items = len(self._remainder)
        n_mutations = np.bincount(item, minlength=n_items)
        by_count = Membership(np.arange(n_items), n_mutations)
        by_site = Membership(item, site)
        by_new_letter = Membership(item, mutations.new)
        by_old_letter = Membership(item, mutations.old)
        count_effects, site_effects, new_letter_effects = self._take_out([by_count, by_site, by_new_letter])
        self._count_effects = count_effects[n_mutations]

        # Split off the parts of the positions' effects that their reference and their wild-type letter explain.
        if mutations.reference_of_site[-1] > 0:
            reference = mutations.reference_of_site
            reference_effects = np.bincount(reference, site_effects) / np.bincount(reference)
            self._add_permuted(Membership(item, reference[site]), reference_effects, "references")
            site_effects = site_effects - reference_effects[reference]
        old_of_site = np.zeros(len(site_effects), np.int64)
        old_of_site[site] = mutations.old
        old_letter_effects = _shrunken_means(site_effects, old_of_site)
        site_effects = site_effects - old_letter_effects[old_of_site]

        state = self._state("letters", in_every_stream=True)
        for members, effects in ((by_new_letter, new_letter_effects), (by_old_letter, old_letter_effects)):
            padded = np.pad(effects, (0, _N_LETTERS - len(effects)))
            self._terms.append(_Term(members, padded, _RELABELLED, state))
        self._terms.append(_Term(by_site, site_effects, _ROTATED, self._state("positions")))
        if n_mutations.max() > 1:
            # Variants that share a substitution also share whatever the model thinks of it in particular.
            self._take_out_levels(Membership(item, site * _N_LETTERS + mutations.new), "substitutions")


def _fit_effects(values: np.ndarray, memberships: Sequence[Membership]) -> tuple[list[np.ndarray], np.ndarray]:
    """Fit all terms together by ridge regression. Return each term's effects, and the sum of each item's effects.

    The method is conjugate gradients. A library's solver would leave last bits that differ between processors.
    """
    starts = np.cumsum([0, *(int(members.level.max()) + 1 for members in memberships)])
    item, level = _join_memberships(memberships, starts)

    def sum_by_item(effects: np.ndarray) -> np.ndarray:
        return np.bincount(item, effects.take(level), len(values))

    def sum_by_level(item_values: np.ndarray) -> np.ndarray:
        return np.bincount(level, item_values.take(item), starts[-1])

    sizes = np.bincount(level) + _PENALTY
    effects = np.zeros(starts[-1])
    residual = sum_by_level(values)
    direction = residual / sizes
    misfit = first_misfit = math.fsum(residual * direction)
    for _ in range(_MOST_STEPS):
        if misfit <= 1e-8 * first_misfit:
            break
        response = sum_by_level(sum_by_item(direction)) + _PENALTY * direction
        step = misfit / math.fsum(direction * response)
        effects = effects + step * direction
        residual = residual - step * response
        previous_misfit = misfit
        misfit = math.fsum(residual * residual / sizes)
        direction = residual / sizes + misfit / previous_misfit * direction
    return np.split(effects, starts[1:-1]), sum_by_item(effects)


def _shrunken_means(values: np.ndarray, letters: np.ndarray) -> np.ndarray:
    """Return how far each letter's mean lies above the overall mean, shrunk to the share that is more than noise."""
    values = values - math.fsum(values) / len(values)
    sizes = np.bincount(letters)
    means = np.bincount(letters, values) / np.maximum(sizes, 1)
    n_values, n_letters = len(values), np.count_nonzero(sizes)
    if not 1 < n_letters < n_values:
        return np.zeros(len(sizes))
    # The variance components of a one-way analysis of variance.
    noise = math.fsum((values - means[letters]) ** 2) / (n_values - n_letters)
    surplus = math.fsum(sizes * means**2) - (n_letters - 1) * noise
    signal = surplus / (n_values - math.fsum(sizes**2) / n_values)
    if signal <= 0:
        return np.zeros(len(sizes))
    return means * signal / (signal + noise / np.maximum(sizes, 1))


@compiled()
def _random_below(limit: int, state: np.uint64) -> np.uint64:
    """Return a random whole number from 0 up to, but not including, the limit."""
    return ((mix(state) >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32)


@compiled()
def _permutation(size: int, state: np.uint64) -> np.ndarray:
    """Return the numbers below `size` in random order, by the shuffle of Fisher and Yates."""
    shuffled = np.zeros(size, np.uint32)
    for at in range(size):
        state += GOLDEN_GAMMA
        other = _random_below(at + 1, state)
        shuffled[at] = shuffled[other]
        shuffled[other] = at
    return shuffled


@compiled()
def _rotation(size: int, state: np.uint64) -> np.ndarray:
    """Return the positions rotated as a ring, and half of the time reflected, so that neighbours stay neighbours."""
    choice = np.int64(_random_below(2 * size, state))
    levels = np.arange(size).astype(np.uint32)
    return np.roll(levels if choice < size else levels[::-1].copy(), choice % size)


@compiled()
def _relabelling(is_present: np.ndarray, state: np.uint64) -> np.ndarray:
    """Return a random new label for each letter, such that the present letters swap only among themselves.

    One permutation of all letters is followed from each present letter until it reaches a present one. That permutes
    any set of letters evenly, and treats two sets alike as far as they overlap.
    """
    permutation = _permutation(len(is_present), state)
    relabelled = permutation.copy()
    for letter in np.flatnonzero(is_present):
        while not is_present[relabelled[letter]]:
            relabelled[letter] = permutation[relabelled[letter]]
    return relabelled


@compiled()
def _scrambled_effects(terms: _Packed, step: np.uint64) -> np.ndarray:
    """Return the effects of one placebo, with each term scrambled by its own method."""
    effects = np.empty_like(terms.effects)
    for term in range(len(terms.methods)):
        start, end = terms.starts[term], terms.starts[term + 1]
        state = mix(terms.states[term] + step)
        if terms.methods[term] == _PERMUTED:
            source = _permutation(end - start, state)
        elif terms.methods[term] == _ROTATED:
            source = _rotation(end - start, state)
        else:
            source = _relabelling(terms.is_present[start:end], state)
        for level in range(end - start):
            effects[start + level] = terms.effects[start + source[level]]
    return effects


@compiled()
def _orders(
    count_effects: np.ndarray, remainder: np.ndarray, terms: _Packed, state: np.uint64, first: int, count: int
) -> np.ndarray:
    """Return the orders of `count` placebos. Without any terms, a placebo is a plain shuffle."""
    orders = np.empty((count, len(count_effects)), np.uint32)
    item, level = terms.item, terms.level
    for row in range(count):
        step = np.uint64(first + row) * GOLDEN_GAMMA
        shuffled = _permutation(len(count_effects), mix(state + step))
        if len(item):
            effects = _scrambled_effects(terms, step)
            values = count_effects.copy()
            for entry in range(len(item)):
                values[item[entry]] += effects[level[entry]]
            _sort_into_order(values, remainder, shuffled, orders[row])
        else:
            orders[row] = shuffled
    return orders


@compiled()
def _sort_into_order(values: np.ndarray, remainder: np.ndarray, shuffled: np.ndarray, order: np.ndarray) -> None:
    """Add remainder `k` to the value of item `shuffled[k]`, and write the items into `order`, highest total first.

    This is a counting sort into narrow buckets. Within one bucket the order is random.
    """
    totals = np.empty(len(values), np.float32)
    for at in range(len(totals)):
        totals[at] = values[shuffled[at]] + remainder[at]
    lowest, highest = totals.min(), totals.max()
    n_buckets = min(len(totals) + 1024, _MOST_BUCKETS)
    scale = np.float32((n_buckets - 1) / np.maximum(highest - lowest, 1e-12))
    bucket = np.empty(len(totals), np.uint16)
    ends = np.zeros(n_buckets, np.uint32)
    for at in range(len(totals)):
        bucket[at] = np.uint16((highest - totals[at]) * scale)
    for at in range(len(totals)):
        ends[bucket[at]] += np.uint32(1)
    seen = np.uint32(0)
    for at in range(n_buckets):
        seen = ends[at] = np.uint32(seen + ends[at])
    for at in range(len(totals)):
        place = ends[bucket[at]] = np.uint32(ends[bucket[at]] - np.uint32(1))
        order[place] = shuffled[at]
