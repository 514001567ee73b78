"""Substitutions in reference sequences, for millions of items at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.errors import InputError
from nullrow.io.cells import flags
from nullrow.stats.compiling import compiled
from nullrow.stats.hashing import text_bytes

Where = Callable[[int], str]
"""Names an item's place in its file."""

WILD_TYPE = "WT"
BY_POSITION, BY_SUBSTITUTION = "mutated position", "substitution"
_FIXED_SHARE = 0.8
_MOST_FIXED_SITES = 4
_TEXT = pa.large_string()
_LETTERS = pa.array([chr(code) for code in range(128)], _TEXT)


@dataclass(frozen=True)
class Substitutions:
    """Item i owns entries `offsets[i]:offsets[i + 1]`, in order of position. Synonymous changes are left out."""

    references: list[str]
    reference: np.ndarray
    """Each item's index in `references`."""
    offsets: np.ndarray
    positions: np.ndarray
    """From 0."""
    old: np.ndarray
    new: np.ndarray
    """Letters as bytes."""

    def __len__(self) -> int:
        return len(self.reference)

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.offsets)

    @cached_property
    def item(self) -> np.ndarray:
        """The item of each entry."""
        return np.repeat(np.arange(len(self)), self.counts)

    def sum(self, values: np.ndarray) -> np.ndarray:
        """For each item, the sum of one value an entry."""
        return np.bincount(self.item, values, len(self)).astype(np.float64)

    @classmethod
    def parse(
        cls, mutants: pa.Array, references: pa.Array | str | None, where: Where, *, nucleic: bool = False
    ) -> Self:
        """From names like `K2A:T3C`. Without references, the names must agree with each other about the wild type.

        >>> Substitutions.parse(pa.array(["M1M:K2A", "WT"]), "MKT", str).sequences().to_pylist()
        ['MAT', 'MKT']
        """

        def refuse(entry: int, problem: str) -> NoReturn:
            raise InputError(f"{where(int(item[entry]))}: {steps[entry].as_py()[:60]!r} {problem}.")

        text = pc.utf8_trim(pc.ascii_upper(mutants.cast(_TEXT).fill_null("")), " ")
        text = pc.if_else(
            pc.is_in(text, pa.array(["", WILD_TYPE, "WILDTYPE", "WILD TYPE", "WILD_TYPE"], _TEXT)), None, text
        )
        split = pc.split_pattern_regex(pc.replace_substring(text, "U", "T") if nucleic else text, r"[:,;+/ ]+")
        steps, item = split.flatten(), pc.list_parent_indices(split).to_numpy()
        if (wrong := ~flags(pc.match_substring_regex(steps, r"^[A-Z*]\d{1,7}[A-Z*]$"))).any():
            refuse(int(wrong.argmax()), "is not a substitution. Write K2A or K2A:T3C, counting from 1, or WT")
        data, bounds = text_bytes(steps)
        old, new = data[bounds[:-1]], data[bounds[1:] - 1]
        positions = pc.utf8_slice_codeunits(steps, 1, -1).cast(pa.int64()).to_numpy() - 1

        if references is None:
            stated = np.full(max(positions.max(initial=0), 0) + 1, ord("X"), np.uint8)
            stated[positions[::-1]] = old[::-1]
            references = stated.tobytes().decode()
        distinct, reference = _encode(references, len(mutants))
        if (wrong := _letters_at(distinct, reference[item], positions) != old).any():
            entry = int(wrong.argmax())
            same = reference[item] == reference[item[entry]]
            refuse(
                entry,
                _contradiction(
                    distinct[reference[item[entry]]], positions[same], old[same], positions[entry], old[entry]
                ),
            )

        order = np.lexsort([positions, item])
        if (twice := (np.diff(item[order]) == 0) & (np.diff(positions[order]) == 0)).any():
            refuse(
                int(order[twice.argmax() + 1]), "changes a position that this variant has already changed. Name it once"
            )
        order = order[old[order] != new[order]]
        offsets = np.r_[0, np.cumsum(np.bincount(item[order], minlength=len(mutants)))]
        return cls(distinct, reference, offsets, positions[order], old[order], new[order])

    @classmethod
    def between(cls, sequences: pa.Array, references: pa.Array | str, where: Where) -> Self:
        distinct, reference = _encode(references, len(sequences))
        data, bounds = text_bytes(sequences)
        wild, starts = text_bytes(distinct)
        if (wrong := np.diff(bounds) != np.diff(starts)[reference]).any():
            row = int(wrong.argmax())
            raise InputError(
                f"{where(row)}: the sequence has {np.diff(bounds)[row]} letters and the wild type "
                f"{len(distinct[reference[row]])}. Variants may hold substitutions only."
            )
        offsets, positions = _differences(data, bounds, wild, starts[reference])
        item = np.repeat(np.arange(len(reference)), np.diff(offsets))
        return cls(
            distinct,
            reference,
            offsets,
            positions,
            wild[starts[reference[item]] + positions],
            data[bounds[item] + positions],
        )

    def take(self, rows: np.ndarray) -> "Substitutions":
        counts = self.counts[rows]
        offsets = np.r_[0, np.cumsum(counts)]
        entries = np.repeat(self.offsets[rows] - offsets[:-1], counts) + np.arange(offsets[-1])
        return Substitutions(
            self.references,
            self.reference[rows],
            offsets,
            self.positions[entries],
            self.old[entries],
            self.new[entries],
        )

    def sequences(self) -> pa.Array:
        data, bounds = text_bytes(self.reference_sequences())
        data = data.copy()
        data[bounds[self.item] + self.positions] = self.new
        return pa.LargeStringArray.from_buffers(len(self), pa.py_buffer(bounds), pa.py_buffer(data))

    def reference_sequences(self) -> pa.Array:
        return pa.array(self.references, _TEXT).take(self.reference)

    def names(self) -> pa.Array:
        steps = _joined(_LETTERS.take(self.old), self.positions + 1, _LETTERS.take(self.new))
        names = pc.binary_join(pa.LargeListArray.from_arrays(self.offsets, steps), pa.scalar(":", _TEXT))
        return pc.if_else(self.counts == 0, pa.scalar(WILD_TYPE, _TEXT), names)

    def units(self, *, by_letter: bool = False) -> tuple[pa.ListArray, str]:
        """Each item's resampling units, and what they are: its mutated positions, or its substitutions.

        A position that most items mutate is no sample, so its substitutions stand for it. A substitution that most
        items hold is their background. An item without any other is a unit like the wild type's.

        >>> Substitutions.parse(pa.array(["M1A:K2C", "M1A:K2D:T3A", "M1A:K2E"]), "MKT", str).units()[0].to_pylist()
        [['K2C'], ['K2D', 'T3'], ['K2E']]
        """
        lettered, kept = self._is_common(self._site) | by_letter, ~self._is_background
        names = pa.concat_arrays([self._entry_names(lettered).filter(kept), pa.array([WILD_TYPE], _TEXT)])
        counts = np.bincount(self.item[kept], minlength=len(self))
        entries = np.insert(np.arange(kept.sum()), (np.cumsum(counts) - counts)[counts == 0], kept.sum())
        offsets = np.r_[0, np.cumsum(np.maximum(counts, 1))].astype(np.int32)
        kinds = [name for name, uses in ((BY_POSITION, ~lettered), (BY_SUBSTITUTION, lettered)) if (kept & uses).any()]
        return pa.ListArray.from_arrays(offsets, names.take(entries)), " or ".join(kinds) or BY_POSITION

    @property
    def _site(self) -> np.ndarray:
        """One number for each entry's reference and position."""
        return (self.reference[self.item] << 32) + self.positions

    def sites(self) -> np.ndarray:
        """A number for each distinct mutated position."""
        return np.unique(self._site)

    def _is_common(self, keys: np.ndarray) -> np.ndarray:
        _, key, counts = np.unique(keys, return_inverse=True, return_counts=True)
        return counts[key] > _FIXED_SHARE * len(self)

    @property
    def _is_background(self) -> np.ndarray:
        return self._is_common((self._site << 8) + self.new)

    def _entry_names(self, lettered: np.ndarray) -> pa.Array:
        pieces = [_LETTERS.take(self.old), self.positions + 1, pc.if_else(lettered, _LETTERS.take(self.new), "")]
        if len(self.references) > 1:
            pieces += ["@", np.argsort(np.argsort(self.references))[self.reference[self.item]] + 1]
        return _joined(*pieces)

    def mutations(self) -> pa.ListArray:
        """Each item's substitutions by name, which `split_mutations` reads back."""
        names = self._entry_names(np.ones(len(self.positions), bool))
        return pa.ListArray.from_arrays(self.offsets.astype(np.int32), names)

    def few_sites(self) -> list[str]:
        """The mutated positions, if they are too few to resample; else none. A shared background does not count.

        >>> Substitutions.parse(pa.array(["M1A:K2C", "M1A:K2D:T3A", "M1A:K2E"]), "MKT", str).few_sites()
        ['K2', 'T3']
        """
        varying = np.flatnonzero(~self._is_background)
        first = np.unique(self._site[varying], return_index=True)[1]
        if len(first) > _MOST_FIXED_SITES:
            return []
        return self._entry_names(np.zeros(len(self.positions), bool)).take(varying[first]).to_pylist()

    def columns(self) -> dict[str, pa.Array]:
        """The columns that every task of variants has."""
        return {"reference": self.reference_sequences(), "mutant": self.names(), "sequence": self.sequences()}

    def check_sequences(self, sequences: pa.Array, where: Where) -> None:
        if (wrong := flags(pc.not_equal(self.sequences(), sequences.cast(_TEXT)))).any():
            row = int(wrong.argmax())
            raise InputError(
                f"{where(row)}: the sequence is not the wild type with {self.names()[row].as_py()} applied. "
                "Correct the sequence or the mutant's name."
            )


def is_unit_of_mutations(resampling_unit: str) -> bool:
    return set(resampling_unit.split(" or ")) <= {BY_POSITION, BY_SUBSTITUTION}


def split_mutations(names: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The old letter, the position, the new letter and the reference's number of names like `K2A` or `K2A@3`."""
    fields = pc.extract_regex(names, r"^(?P<old>.)(?P<position>\d+)(?P<new>.)@?(?P<reference>\d*)$")
    old, position, new, reference = (fields.field(at).cast(_TEXT) for at in range(4))
    return (
        letter_matrix(old)[:, 0].astype(np.int64),
        position.cast(pa.int64()).to_numpy(),
        letter_matrix(new)[:, 0].astype(np.int64),
        pc.utf8_lpad(reference, 1, "0").cast(pa.int64()).to_numpy(),
    )


def every_single(reference: str, letters: str) -> Substitutions:
    names = [f"{old}{at}{new}" for at, old in enumerate(reference, 1) for new in letters if new != old]
    return Substitutions.parse(pa.array(names), reference, str)


def consensus(sequences: pa.Array) -> pa.Array:
    """For each sequence, the commonest letters among the sequences of its length."""
    sizes = pc.binary_length(sequences).to_numpy()
    distinct, index = np.unique(sizes, return_inverse=True)
    parents = []
    for size in distinct:
        letters = letter_matrix(sequences.filter(sizes == size))
        parents.append(bytes(int(np.bincount(column).argmax()) for column in letters.T).decode())
    return pa.array(parents, _TEXT).take(index)


def letter_matrix(sequences: pa.Array) -> np.ndarray:
    """A row of bytes a sequence; all have one length."""
    data, bounds = text_bytes(sequences)
    return data[bounds[0] : bounds[-1]].reshape(len(sequences), bounds[1] - bounds[0])


def _joined(*pieces: object) -> pa.Array:
    texts = [pa.scalar(piece, _TEXT) if isinstance(piece, str) else pa.array(piece).cast(_TEXT) for piece in pieces]
    return pc.binary_join_element_wise(*texts, pa.scalar("", _TEXT))


def _encode(references: pa.Array | str, n_items: int) -> tuple[list[str], np.ndarray]:
    if isinstance(references, str):
        return [references], np.zeros(n_items, np.int64)
    encoded = references.dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.int64)


def _letters_at(references: list[str], reference: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """0 outside the sequence."""
    data, starts = text_bytes(references)
    inside = (positions >= 0) & (positions < np.diff(starts)[reference])
    return np.where(inside, data[np.where(inside, starts[reference] + positions, 0)], 0)


def _contradiction(reference: str, positions: np.ndarray, old: np.ndarray, position: int, letter: int) -> str:
    found = f"has {reference[position]} there" if 0 <= position < len(reference) else f"has {len(reference)} letters"
    problem = f"expects {chr(letter)} at position {position + 1}, but the wild type {found}"
    stated = set(zip(positions.tolist(), map(chr, old), strict=True))
    shifts = range(-int(positions.min()), len(reference) - int(positions.max()))
    fitting = [shift for shift in shifts if all(reference[at + shift] == was for at, was in stated)]
    if fitting:
        return f"{problem}. An offset of {min(fitting, key=abs):+d} fits every variant: if that is right, renumber them"
    return f"{problem}. Check the wild type, and that positions count from 1"


@compiled()
def _differences(
    data: np.ndarray, bounds: np.ndarray, wild: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    offsets = np.zeros(len(starts) + 1, np.int64)
    positions = []
    for item in range(len(starts)):
        for at in range(bounds[item + 1] - bounds[item]):
            if data[bounds[item] + at] != wild[starts[item] + at]:
                positions.append(at)
        offsets[item + 1] = len(positions)
    return offsets, np.array(positions, np.int64)
