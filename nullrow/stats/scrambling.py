"""Takes a model's ranks apart into effects, and puts them together again at random. Each result is one placebo.

Only additions, multiplications and our own hashes are used, so every processor and numpy draws the same placebos.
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
_MOST_BUCKETS = 2**13
"""More would no longer fit in the processor's cache while a placebo is sorted."""
_PERMUTED, _ROTATED, _RELABELLED = range(3)
"""The ways to scramble the levels of a term."""


class Membership(NamedTuple):
    """Item `item[k]` belongs to level `level[k]`. An item may belong to several levels, or to none."""

    item: np.ndarray
    level: np.ndarray


@dataclass(frozen=True)
class Mutations:
    """Every mutation of every variant. The first four arrays have one entry for each."""

    item: np.ndarray
    site: np.ndarray
    """The mutated positions are numbered from 0 along the sequence, one reference after another."""
    old: np.ndarray
    new: np.ndarray
    reference_of_site: np.ndarray


class _Term(NamedTuple):
    members: Membership
    effects: np.ndarray
    way: int
    state: np.uint64
    """Seeds the scrambling."""


class _Packed(NamedTuple):
    """All terms as flat arrays, for the compiled loop. Term t owns the levels from `starts[t]` to `starts[t + 1]`."""

    item: np.ndarray
    level: np.ndarray
    effects: np.ndarray
    is_present: np.ndarray
    starts: np.ndarray
    ways: np.ndarray
    states: np.ndarray

    @classmethod
    def of(cls, terms: Sequence[_Term]) -> "_Packed":
        starts = np.cumsum([0, *(len(term.effects) for term in terms)])
        item, level = _joined([term.members for term in terms], starts)
        effects = np.concatenate([np.zeros(0), *(term.effects for term in terms)]).astype(np.float32)
        is_present = np.bincount(level, minlength=len(effects)) > 0
        ways, states = np.array([term.way for term in terms], int), np.array([term.state for term in terms], np.uint64)
        return cls(item.astype(np.uint32), level.astype(np.uint32), effects, is_present, starts, ways, states)


def _joined(memberships: Sequence[Membership], starts: np.ndarray) -> Membership:
    """One membership, in which the levels of each of the given ones are numbered from its start."""
    nothing = np.zeros(0, np.int64)
    levels = (members.level + start for members, start in zip(memberships, starts[:-1], strict=True))
    return Membership(
        np.concatenate([nothing, *(each.item for each in memberships)]), np.concatenate([nothing, *levels])
    )


class Scrambler:
    """Draws the placebos of one model on one set of items.

    Parameters
    ----------
    ranks : the model's rank of each item, less their mean; a higher one is better.
    mutations : where the items are variants.
    groups : where the items have groups other than their mutations.
    seed, stream : fix the draws. Letters are relabelled alike in every stream, since a model that prefers some amino
        acids prefers them in every assay.
    """

    def __init__(
        self, ranks: np.ndarray, mutations: Mutations | None, groups: Membership | None, *, seed: int, stream: str
    ) -> None:
        self._seed, self._stream = seed, stream
        self._terms: list[_Term] = []
        self._kept = np.zeros(len(ranks))
        self._remainder = ranks / len(ranks)
        if mutations is not None and len(mutations.item):
            self._take_out_mutations(mutations)
        if groups is not None:
            self._take_out_levels(groups, "groups")
        self._packed, self._item_state = _Packed.of(self._terms), self._state("items")
        self._kept, self._remainder = self._kept.astype(np.float32), self._remainder.astype(np.float32)

    def orders(self, first: int, count: int) -> np.ndarray:
        """A row for each of `count` placebos from number `first` on: the items, from its best to its worst."""
        return _orders(self._kept, self._remainder, self._packed, self._item_state, first, count)

    def _state(self, purpose: str, *, in_every_stream: bool = False) -> np.uint64:
        name = f"placebo {purpose}" if in_every_stream else f"placebo {purpose} {self._stream}"
        return seed_sequence(self._seed, name).generate_state(1, np.uint64)[0]

    def _take_out(self, memberships: Sequence[Membership]) -> list[np.ndarray]:
        effects, fitted = _fit_effects(self._remainder, memberships)
        self._remainder = self._remainder - fitted
        return effects

    def _add_permuted(self, members: Membership, effects: np.ndarray, purpose: str) -> None:
        self._terms.append(_Term(members, effects, _PERMUTED, self._state(purpose)))

    def _take_out_levels(self, members: Membership, purpose: str) -> None:
        members = Membership(members.item, np.unique(members.level, return_inverse=True)[1])
        [effects] = self._take_out([members])
        self._add_permuted(members, effects, purpose)

    def _take_out_mutations(self, mutations: Mutations) -> None:
        item, site, n_items = mutations.item, mutations.site, len(self._kept)
        counts = np.bincount(item, minlength=n_items)
        by_site, by_letter = Membership(item, site), Membership(item, mutations.new)
        of_count, of_site, of_letter = self._take_out([Membership(np.arange(n_items), counts), by_site, by_letter])
        self._kept = of_count[counts]

        if mutations.reference_of_site[-1] > 0:
            reference = mutations.reference_of_site
            of_reference = np.bincount(reference, of_site) / np.bincount(reference)
            self._add_permuted(Membership(item, reference[site]), of_reference, "references")
            of_site = of_site - of_reference[reference]
        old_of_site = np.zeros(len(of_site), np.int64)
        old_of_site[site] = mutations.old
        of_old_letter = _shrunken_means(of_site, old_of_site)
        of_site = of_site - of_old_letter[old_of_site]

        state = self._state("letters", in_every_stream=True)
        for members, effects in ((by_letter, of_letter), (Membership(item, mutations.old), of_old_letter)):
            self._terms.append(_Term(members, np.pad(effects, (0, _N_LETTERS - len(effects))), _RELABELLED, state))
        self._terms.append(_Term(by_site, of_site, _ROTATED, self._state("positions")))
        if counts.max() > 1:
            # Variants that share a substitution also share whatever the model thinks of it in particular.
            self._take_out_levels(Membership(item, site * _N_LETTERS + mutations.new), "substitutions")


def _fit_effects(values: np.ndarray, memberships: Sequence[Membership]) -> tuple[list[np.ndarray], np.ndarray]:
    """The effects of all levels, fitted together by ridge regression, and the sum of each item's effects.

    The method is conjugate gradients. A library's solver would leave last bits that differ between processors.
    """
    starts = np.cumsum([0, *(int(members.level.max()) + 1 for members in memberships)])
    item, level = _joined(memberships, starts)

    def by_item(effects: np.ndarray) -> np.ndarray:
        return np.bincount(item, effects.take(level), len(values))

    def by_level(of_items: np.ndarray) -> np.ndarray:
        return np.bincount(level, of_items.take(item), starts[-1])

    sizes = np.bincount(level) + _PENALTY
    effects, gradient = np.zeros(starts[-1]), by_level(values)
    direction = gradient / sizes
    misfit = first_misfit = math.fsum(gradient * direction)
    for _ in range(_MOST_STEPS):
        if misfit <= 1e-8 * first_misfit:
            break
        response = by_level(by_item(direction)) + _PENALTY * direction
        step = misfit / math.fsum(direction * response)
        effects, gradient = effects + step * direction, gradient - step * response
        misfit, previous = math.fsum(gradient * gradient / sizes), misfit
        direction = gradient / sizes + misfit / previous * direction
    return np.split(effects, starts[1:-1]), by_item(effects)


def _shrunken_means(values: np.ndarray, letters: np.ndarray) -> np.ndarray:
    """Each letter's mean above the overall mean, times the share of it that is more than noise."""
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
def _below(limit: int, state: np.uint64) -> np.uint64:
    """A whole number from 0 up to, but not including, the limit."""
    return ((mix(state) >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32)


@compiled()
def _permutation(size: int, state: np.uint64) -> np.ndarray:
    """The shuffle of Fisher and Yates."""
    shuffled = np.zeros(size, np.uint32)
    for at in range(size):
        state += GOLDEN_GAMMA
        other = _below(at + 1, state)
        shuffled[at] = shuffled[other]
        shuffled[other] = at
    return shuffled


@compiled()
def _rotation(size: int, state: np.uint64) -> np.ndarray:
    """The positions are turned as a ring, and half of the time reflected, so neighbours stay neighbours."""
    choice, levels = np.int64(_below(2 * size, state)), np.arange(size).astype(np.uint32)
    return np.roll(levels if choice < size else levels[::-1].copy(), choice % size)


@compiled()
def _relabelling(is_present: np.ndarray, state: np.uint64) -> np.ndarray:
    """One permutation of all letters, followed from each present letter until it reaches a present one.

    That permutes any set of letters evenly, and treats two sets alike as far as they overlap.
    """
    everything = _permutation(len(is_present), state)
    relabelled = everything.copy()
    for letter in np.flatnonzero(is_present):
        while not is_present[relabelled[letter]]:
            relabelled[letter] = everything[relabelled[letter]]
    return relabelled


@compiled()
def _scrambled_effects(terms: _Packed, step: np.uint64) -> np.ndarray:
    effects = np.empty_like(terms.effects)
    for term in range(len(terms.ways)):
        start, end, state = terms.starts[term], terms.starts[term + 1], mix(terms.states[term] + step)
        if terms.ways[term] == _PERMUTED:
            source = _permutation(end - start, state)
        elif terms.ways[term] == _ROTATED:
            source = _rotation(end - start, state)
        else:
            source = _relabelling(terms.is_present[start:end], state)
        for level in range(end - start):
            effects[start + level] = terms.effects[start + source[level]]
    return effects


@compiled()
def _orders(
    kept: np.ndarray, remainder: np.ndarray, terms: _Packed, state: np.uint64, first: int, count: int
) -> np.ndarray:
    orders, item, level = np.empty((count, len(kept)), np.uint32), terms.item, terms.level
    for row in range(count):
        step = np.uint64(first + row) * GOLDEN_GAMMA
        shuffled = _permutation(len(kept), mix(state + step))
        if len(item):
            effects, values = _scrambled_effects(terms, step), kept.copy()
            for entry in range(len(item)):
                values[item[entry]] += effects[level[entry]]
            _sort(values, remainder, shuffled, orders[row])
        else:
            orders[row] = shuffled
    return orders


@compiled()
def _sort(values: np.ndarray, remainder: np.ndarray, shuffled: np.ndarray, order: np.ndarray) -> None:
    """Gives item `shuffled[k]` remainder `k`, and sorts by counting. Within one fine bucket the order is random."""
    totals = np.empty(len(values), np.float32)
    for at in range(len(totals)):
        totals[at] = values[shuffled[at]] + remainder[at]
    lowest, highest = totals.min(), totals.max()
    n_buckets = min(len(totals) + 1024, _MOST_BUCKETS)
    scale = np.float32((n_buckets - 1) / np.maximum(highest - lowest, 1e-12))
    bucket, ends = np.empty(len(totals), np.uint16), np.zeros(n_buckets, np.uint32)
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
