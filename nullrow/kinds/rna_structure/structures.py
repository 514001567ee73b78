"""This module represents an RNA secondary structure as an array of partners.

`partners[i]` is the position that pairs with position i, counted from 0, or `UNPAIRED` if there is none.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from string import ascii_lowercase, ascii_uppercase
from typing import Self

import numpy as np

from nullrow.errors import Unscorable

UNPAIRED = -1
BASES = "ACGU"
COMPLEMENT = dict(zip(BASES, "UGCA", strict=True))
_OPENING, _CLOSING = "([{<" + ascii_uppercase, ")]}>" + ascii_lowercase
_UNPAIRED_MARKS = ".,:_-~"
_VALID_PAIRS = ({"A", "U"}, {"C", "G"}, {"G", "U"})
_SHORTEST = 20
_FEWEST_OF_EACH = 5
"""A family needs this many paired positions, and this many unpaired ones."""


def as_rna(sequence: str) -> str:
    """Return the sequence in upper case, with U in place of T."""
    return sequence.upper().replace("T", "U")


def partners_of(structure: str) -> np.ndarray:
    """Return the partners of a structure in dot-bracket notation, or in WUSS, the notation of Stockholm files.

    Each kind of bracket pairs with its own kind, and a capital letter pairs with the same letter in lower case.

    >>> partners_of("(A.)a").tolist()
    [3, 4, -1, 0, 1]
    """
    partners = np.full(len(structure), UNPAIRED)
    open_by_kind = defaultdict(list)
    for position, mark in enumerate(structure):
        if mark in _OPENING:
            open_by_kind[_OPENING.index(mark)].append(position)
        elif mark in _CLOSING:
            still_open = open_by_kind[_CLOSING.index(mark)]
            if not still_open:
                raise Unscorable("the structure's brackets are not balanced")
            partner = still_open.pop()
            partners[position] = partner
            partners[partner] = position
        elif mark not in _UNPAIRED_MARKS:
            raise Unscorable(f"the structure holds {mark!r}, which marks neither a pair nor an unpaired base")
    if any(open_by_kind.values()):
        raise Unscorable("the structure's brackets are not balanced")
    return partners


def dot_bracket(partners: np.ndarray) -> str:
    """Return a structure in dot-bracket notation. Pairs that cross others (pseudoknots) get further kinds of bracket.

    >>> dot_bracket(partners_of("<A_>a"))
    '([.)]'
    """
    marks: list[str] = ["."] * len(partners)
    # For each kind of bracket, this lists where its open pairs will close, with the innermost last.
    ends_by_kind: list[list[int]] = [[] for _ in _OPENING]
    for first in np.flatnonzero(partners > np.arange(len(partners))):
        second = partners[first]
        for kind, open_ends in enumerate(ends_by_kind):
            while open_ends and open_ends[-1] < first:
                open_ends.pop()
            if not open_ends or second < open_ends[-1]:
                open_ends.append(second)
                marks[first] = _OPENING[kind]
                marks[second] = _CLOSING[kind]
                break
        else:
            raise Unscorable(f"more than {len(_OPENING)} stems cross each other")
    return "".join(marks)


def impossible_pairs(sequence: str, partners: np.ndarray) -> list[tuple[int, int]]:
    """Return the pairs of positions whose bases are known, but form neither a Watson-Crick nor a G-U pair."""
    pairs = []
    for first, second in enumerate(partners.tolist()):
        if first < second:
            bases = {sequence[first], sequence[second]}
            if bases <= set(BASES) and bases not in _VALID_PAIRS:
                pairs.append((first, second))
    return pairs


@dataclass(frozen=True)
class RnaFamily:
    """One sequence and its structure stand for an RNA family in the three tests of `rungs.py`."""

    sequence: str
    partners: np.ndarray

    @classmethod
    def of(cls, sequence: str, structure: str) -> Self:
        """Return the family of a sequence and its structure, or raise `Unscorable` with why it cannot be tested."""
        sequence = as_rna(sequence)
        if len(sequence) != len(structure):
            raise Unscorable("the sequence and the structure differ in length")
        family = cls(sequence, partners_of(structure))
        if set(sequence) - set(BASES):
            raise Unscorable("holds letters other than A, C, G and U")
        if len(sequence) < _SHORTEST:
            raise Unscorable(f"shorter than {_SHORTEST} nt")
        if min(family.paired.sum(), (~family.paired).sum()) < _FEWEST_OF_EACH:
            raise Unscorable(f"fewer than {_FEWEST_OF_EACH} paired or {_FEWEST_OF_EACH} unpaired positions")
        return family

    @property
    def paired(self) -> np.ndarray:
        """Return whether each position has a partner."""
        return self.partners != UNPAIRED

    @cached_property
    def bases(self) -> np.ndarray:
        """Return each position's base as its index in `BASES`."""
        return np.array([BASES.index(base) for base in self.sequence])

    @cached_property
    def stem_interiors(self) -> list[np.ndarray]:
        """Return the 5' positions of the inner pairs of each stem that has any.

        A stem is a run of stacked Watson-Crick pairs, and its inner pairs are all but its first and last.

        >>> [each.tolist() for each in RnaFamily.of("GGGGGAAAAACCCCCAAAAA", "(((((.....))))).....").stem_interiors]
        [[1, 2, 3]]
        """
        stems: list[list[int]] = []
        for first, second in enumerate(self.partners.tolist()):
            if first < second and COMPLEMENT[self.sequence[first]] == self.sequence[second]:
                extends_stem = stems and stems[-1][-1] == first - 1 and self.partners[first - 1] == second + 1
                if not extends_stem:
                    stems.append([])
                stems[-1].append(first)
        return [np.array(stem[1:-1]) for stem in stems if len(stem) > 2]


def mutants(sequence: str) -> Iterator[str]:
    """Yield the sequence with each base in turn swapped for its complement.

    The sequence must have T in place of U, because those are the letters that models get.
    """
    swap = str.maketrans("ACGT", "TGCA")
    return (sequence[:at] + base.translate(swap) + sequence[at + 1 :] for at, base in enumerate(sequence))
