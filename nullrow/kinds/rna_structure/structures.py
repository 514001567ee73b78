"""A secondary structure as each position's partner."""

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
_SHORTEST, _FEWEST_OF_A_KIND = 20, 5


def as_rna(sequence: str) -> str:
    return sequence.upper().replace("T", "U")


def partners_of(structure: str) -> np.ndarray:
    """Reads dot-bracket and WUSS alike: each kind of bracket or letter pairs with its own kind.

    >>> partners_of("(A.)a").tolist()
    [3, 4, -1, 0, 1]
    """
    partners, open_at = np.full(len(structure), UNPAIRED), defaultdict(list)
    for at, mark in enumerate(structure):
        if mark in _OPENING:
            open_at[_OPENING.index(mark)].append(at)
        elif mark in _CLOSING and (waiting := open_at[_CLOSING.index(mark)]):
            partners[at] = waiting.pop()
            partners[partners[at]] = at
        elif mark in _CLOSING:
            raise Unscorable("the structure's brackets are not balanced")
        elif mark not in _UNPAIRED_MARKS:
            raise Unscorable(f"the structure holds {mark!r}, which marks neither a pair nor an unpaired base")
    if any(open_at.values()):
        raise Unscorable("the structure's brackets are not balanced")
    return partners


def dot_bracket(partners: np.ndarray) -> str:
    """Crossing pairs take further kinds of bracket.

    >>> dot_bracket(partners_of("<A_>a"))
    '([.)]'
    """
    marks: list[str] = ["."] * len(partners)
    ends: list[list[int]] = [[] for _ in _OPENING]
    for first in np.flatnonzero(partners > np.arange(len(partners))):
        for kind, open_ends in enumerate(ends):
            while open_ends and open_ends[-1] < first:
                open_ends.pop()
            if not open_ends or partners[first] < open_ends[-1]:
                open_ends.append(partners[first])
                marks[first], marks[partners[first]] = _OPENING[kind], _CLOSING[kind]
                break
        else:
            raise Unscorable(f"more than {len(_OPENING)} stems cross each other")
    return "".join(marks)


def impossible_pairs(sequence: str, partners: np.ndarray) -> list[tuple[int, int]]:
    """Pairs of known bases that are neither Watson-Crick nor G-U."""
    return [
        (first, second)
        for first, second in enumerate(partners.tolist())
        if first < second
        and (both := {sequence[first], sequence[second]}) <= set(BASES)
        and both not in ({"A", "U"}, {"C", "G"}, {"G", "U"})
    ]


@dataclass(frozen=True)
class RnaFamily:
    """A sequence and its structure, which the rungs can test."""

    sequence: str
    partners: np.ndarray

    @classmethod
    def of(cls, sequence: str, structure: str) -> Self:
        sequence = as_rna(sequence)
        if len(sequence) != len(structure):
            raise Unscorable("the sequence and the structure differ in length")
        family = cls(sequence, partners_of(structure))
        if set(sequence) - set(BASES):
            raise Unscorable("holds letters other than A, C, G and U")
        if len(sequence) < _SHORTEST:
            raise Unscorable(f"shorter than {_SHORTEST} nt")
        if min(family.paired.sum(), (~family.paired).sum()) < _FEWEST_OF_A_KIND:
            raise Unscorable(f"fewer than {_FEWEST_OF_A_KIND} paired or {_FEWEST_OF_A_KIND} unpaired positions")
        return family

    @property
    def paired(self) -> np.ndarray:
        return self.partners != UNPAIRED

    @cached_property
    def bases(self) -> np.ndarray:
        return np.array([BASES.index(base) for base in self.sequence])

    @cached_property
    def stem_interiors(self) -> list[np.ndarray]:
        """For each run of stacked Watson-Crick pairs, the 5' positions of all but its first and last pair.

        >>> [each.tolist() for each in RnaFamily.of("GGGGGAAAAACCCCCAAAAA", "(((((.....))))).....").stem_interiors]
        [[1, 2, 3]]
        """
        stems: list[list[int]] = []
        for first, second in enumerate(self.partners.tolist()):
            if first < second and COMPLEMENT[self.sequence[first]] == self.sequence[second]:
                if not (stems and stems[-1][-1] == first - 1 and self.partners[first - 1] == second + 1):
                    stems.append([])
                stems[-1].append(first)
        return [np.array(stem[1:-1]) for stem in stems if len(stem) > 2]


def mutants(sequence: str) -> Iterator[str]:
    """Each position in turn, swapped for its complement. The letters are those that models get: T for U."""
    swap = str.maketrans("ACGT", "TGCA")
    return (sequence[:at] + base.translate(swap) + sequence[at + 1 :] for at, base in enumerate(sequence))
