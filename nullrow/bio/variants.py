"""Parses, names and applies substitutions in reference sequences, for millions of variants at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.errors import InputError, counted
from nullrow.io.cells import as_mask
from nullrow.stats.compiling import compiled
from nullrow.stats.hashing import text_bytes

Where = Callable[[int], str]
"""A function that takes an item's index and names its place in its file, for an error message."""

WILD_TYPE = "WT"
BY_POSITION, BY_SUBSTITUTION = "mutated position", "substitution"
_COMMON_SHARE = 0.8
"""A mutated position or a substitution is common if more than this share of the items have it."""
_FEW_SITES = 4
"""Up to this many mutated positions are too few to resample."""
_TEXT = pa.large_string()
_LETTERS = pa.array([chr(code) for code in range(128)], _TEXT)


@dataclass(frozen=True)
class Substitutions:
    """Holds the substitutions of many variants (items) in flat arrays, with one entry for each substitution.

    Item i owns the entries `offsets[i]:offsets[i + 1]`, in order of position. Synonymous changes are left out.
    """

    references: list[str]
    """The distinct reference (wild-type) sequences."""
    reference: np.ndarray
    """Each item's index in `references`."""
    offsets: np.ndarray
    positions: np.ndarray
    """Each entry's position, counted from 0."""
    old: np.ndarray
    """Each entry's wild-type letter, as a byte."""
    new: np.ndarray
    """Each entry's mutant letter, as a byte."""

    def __len__(self) -> int:
        return len(self.reference)

    @property
    def counts(self) -> np.ndarray:
        """Return the number of substitutions in each item."""
        return np.diff(self.offsets)

    @cached_property
    def item(self) -> np.ndarray:
        """Return the item that each entry belongs to."""
        return np.repeat(np.arange(len(self)), self.counts)

    def sum(self, values: np.ndarray) -> np.ndarray:
        """Take one value for each entry, and return their sum for each item."""
        return np.bincount(self.item, values, len(self)).astype(np.float64)

    @classmethod
    def parse(
        cls, mutants: pa.Array, references: pa.Array | str | None, where: Where, *, nucleic: bool = False
    ) -> Self:
        """Read variants from names like `K2A:T3C`, and check them against their references.

        Without references, the names must agree with each other about the wild type. With `nucleic`, U is read as T.

        >>> Substitutions.parse(pa.array(["M1M:K2A", "WT"]), "MKT", str).sequences().to_pylist()
        ['MAT', 'MKT']
        """

        names, item = _split_names(mutants, nucleic=nucleic)

        def refuse(entry: int, problem: str) -> NoReturn:
            raise InputError(f"{where(int(item[entry]))}: {names[entry].as_py()[:60]!r} {problem}.")

        malformed = ~as_mask(pc.match_substring_regex(names, r"^[A-Z*]\d{1,7}[A-Z*]$"))
        if malformed.any():
            refuse(int(malformed.argmax()), "is not a substitution. Write K2A or K2A:T3C, counting from 1, or WT")
        data, bounds = text_bytes(names)
        old, new = data[bounds[:-1]], data[bounds[1:] - 1]
        positions = pc.utf8_slice_codeunits(names, 1, -1).cast(pa.int64()).to_numpy() - 1

        if references is None:
            references = _implied_reference(positions, old)
        distinct, reference = _encode_references(references, len(mutants))
        contradicts = _letters_at(distinct, reference[item], positions) != old
        if contradicts.any():
            entry = int(contradicts.argmax())
            number = reference[item[entry]]
            same = reference[item] == number
            mismatch = _describe_mismatch(distinct[number], positions[entry], old[entry])
            refuse(entry, f"{mismatch}. {_numbering_advice(distinct[number], positions[same], old[same])}")

        order = np.lexsort([positions, item])
        repeated = (np.diff(item[order]) == 0) & (np.diff(positions[order]) == 0)
        if repeated.any():
            entry = int(order[repeated.argmax() + 1])
            refuse(entry, "changes a position that this variant has already changed. Name it once")
        order = order[old[order] != new[order]]
        offsets = np.r_[0, np.cumsum(np.bincount(item[order], minlength=len(mutants)))]
        return cls(distinct, reference, offsets, positions=positions[order], old=old[order], new=new[order])

    @classmethod
    def between(cls, sequences: pa.Array, references: pa.Array | str, where: Where) -> Self:
        """Find the substitutions by comparing each sequence with its reference, which must have the same length."""
        distinct, reference = _encode_references(references, len(sequences))
        data, bounds = text_bytes(sequences)
        wild, starts = text_bytes(distinct)
        wrong_length = np.diff(bounds) != np.diff(starts)[reference]
        if wrong_length.any():
            row = int(wrong_length.argmax())
            raise InputError(
                f"{where(row)}: the sequence has {counted(np.diff(bounds)[row], 'letter')}, but the wild type has "
                f"{len(distinct[reference[row]])}. Variants may hold substitutions only."
            )
        offsets, positions = _differing_positions(data, bounds, wild, starts[reference])
        item = np.repeat(np.arange(len(reference)), np.diff(offsets))
        old = wild[starts[reference[item]] + positions]
        new = data[bounds[item] + positions]
        return cls(distinct, reference, offsets, positions=positions, old=old, new=new)

    def take(self, rows: np.ndarray) -> "Substitutions":
        """Return the substitutions of the items at the given indices."""
        counts = self.counts[rows]
        offsets = np.r_[0, np.cumsum(counts)]
        entries = np.repeat(self.offsets[rows] - offsets[:-1], counts) + np.arange(offsets[-1])
        return Substitutions(
            references=self.references,
            reference=self.reference[rows],
            offsets=offsets,
            positions=self.positions[entries],
            old=self.old[entries],
            new=self.new[entries],
        )

    def sequences(self) -> pa.Array:
        """Return each item's mutant sequence."""
        data, bounds = text_bytes(self.reference_sequences())
        data = data.copy()
        data[bounds[self.item] + self.positions] = self.new
        return pa.LargeStringArray.from_buffers(len(self), pa.py_buffer(bounds), pa.py_buffer(data))

    def reference_sequences(self) -> pa.Array:
        """Return each item's reference sequence."""
        return pa.array(self.references, _TEXT).take(self.reference)

    def names(self) -> pa.Array:
        """Return each item's name, such as `K2A:T3C`, or `WT` if it has no substitution."""
        entry_names = _join_texts(_LETTERS.take(self.old), self.positions + 1, _LETTERS.take(self.new))
        names = pc.binary_join(pa.LargeListArray.from_arrays(self.offsets, entry_names), pa.scalar(":", _TEXT))
        return pc.if_else(self.counts == 0, pa.scalar(WILD_TYPE, _TEXT), names)

    def units(self, *, by_letter: bool = False) -> tuple[pa.ListArray, str]:
        """Return each item's resampling units (what the bootstrap draws), and the name of their kind.

        We normally resample mutated positions. If over 80% of the items mutate one position, we resample its
        substitutions instead, as `by_letter` does for all positions. A substitution that over 80% of the items hold is
        their shared background, and is left out. An item with no other substitution belongs to the unit `WT`.

        >>> Substitutions.parse(pa.array(["M1A:K2C", "M1A:K2D:T3A", "M1A:K2E"]), "MKT", str).units()[0].to_pylist()
        [['K2C'], ['K2D', 'T3'], ['K2E']]
        """
        by_substitution = self._is_common(self._site) | by_letter
        kept = ~self._is_background
        names = pa.concat_arrays([self._entry_names(by_substitution).filter(kept), pa.array([WILD_TYPE], _TEXT)])
        counts = np.bincount(self.item[kept], minlength=len(self))
        # An item without a kept entry gets the last name, which is the wild type's.
        n_kept = kept.sum()
        starts = np.cumsum(counts) - counts
        entries = np.insert(np.arange(n_kept), starts[counts == 0], n_kept)
        offsets = np.r_[0, np.cumsum(np.maximum(counts, 1))].astype(np.int32)
        kinds = []
        if (kept & ~by_substitution).any():
            kinds.append(BY_POSITION)
        if (kept & by_substitution).any():
            kinds.append(BY_SUBSTITUTION)
        return pa.ListArray.from_arrays(offsets, names.take(entries)), " or ".join(kinds) or BY_POSITION

    @property
    def _site(self) -> np.ndarray:
        """Return a number for each entry that identifies its reference and its position."""
        return (self.reference[self.item] << 32) + self.positions

    def sites(self) -> np.ndarray:
        """Return one identifying number for each distinct mutated position."""
        return np.unique(self._site)

    def _is_common(self, keys: np.ndarray) -> np.ndarray:
        """Return, for each entry, whether over 80% of the items have an entry with its key."""
        _, key, counts = np.unique(keys, return_inverse=True, return_counts=True)
        return counts[key] > _COMMON_SHARE * len(self)

    @property
    def _is_background(self) -> np.ndarray:
        """Return, for each entry, whether over 80% of the items hold that same substitution."""
        return self._is_common((self._site << 8) + self.new)

    def _entry_names(self, with_new_letter: np.ndarray) -> pa.Array:
        """Name each entry like `K2A`, or like `K2` without its new letter.

        If there are several references, the name ends in its reference's number in sorted order, as in `K2A@3`.
        """
        pieces = [_LETTERS.take(self.old), self.positions + 1, pc.if_else(with_new_letter, _LETTERS.take(self.new), "")]
        if len(self.references) > 1:
            pieces += ["@", np.argsort(np.argsort(self.references))[self.reference[self.item]] + 1]
        return _join_texts(*pieces)

    def mutations(self) -> pa.ListArray:
        """Return a list of the names of each item's substitutions, which `split_mutations` can read back."""
        names = self._entry_names(np.ones(len(self.positions), bool))
        return pa.ListArray.from_arrays(self.offsets.astype(np.int32), names)

    def few_sites(self) -> list[str]:
        """Return the names of the mutated positions if they are too few to resample, and otherwise an empty list.

        Substitutions of a shared background do not count.

        >>> Substitutions.parse(pa.array(["M1A:K2C", "M1A:K2D:T3A", "M1A:K2E"]), "MKT", str).few_sites()
        ['K2', 'T3']
        """
        varying = np.flatnonzero(~self._is_background)
        first = np.unique(self._site[varying], return_index=True)[1]
        if len(first) > _FEW_SITES:
            return []
        return self._entry_names(np.zeros(len(self.positions), bool)).take(varying[first]).to_pylist()

    def columns(self) -> dict[str, pa.Array]:
        """Return the columns that every task of variants has."""
        return {"reference": self.reference_sequences(), "mutant": self.names(), "sequence": self.sequences()}

    def check_sequences(self, sequences: pa.Array, where: Where) -> None:
        """Raise an InputError unless each sequence is its reference with its substitutions applied."""
        wrong = as_mask(pc.not_equal(self.sequences(), sequences.cast(_TEXT)))
        if wrong.any():
            row = int(wrong.argmax())
            raise InputError(
                f"{where(row)}: the sequence is not the wild type with {self.names()[row].as_py()} applied. "
                "Correct the sequence or the mutant's name."
            )


def is_unit_of_mutations(resampling_unit: str) -> bool:
    """Return whether this kind of resampling unit is mutated positions, substitutions or a mix of the two."""
    return set(resampling_unit.split(" or ")) <= {BY_POSITION, BY_SUBSTITUTION}


def split_mutations(names: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Split names like `K2A` or `K2A@3` into the old letter, the position, the new letter and the reference's number.

    Letters are returned as ASCII codes. A name without `@` has the reference number 0.
    """
    fields = pc.extract_regex(names, r"^(?P<old>.)(?P<position>\d+)(?P<new>.)@?(?P<reference>\d*)$")
    old, position, new, reference = (fields.field(at).cast(_TEXT) for at in range(4))
    return (
        letter_matrix(old)[:, 0].astype(np.int64),
        position.cast(pa.int64()).to_numpy(),
        letter_matrix(new)[:, 0].astype(np.int64),
        pc.utf8_lpad(reference, 1, "0").cast(pa.int64()).to_numpy(),
    )


def all_single_mutants(reference: str, letters: str) -> Substitutions:
    """Return every single substitution of the reference by one of the given letters."""
    names = [f"{old}{position}{new}" for position, old in enumerate(reference, 1) for new in letters if new != old]
    return Substitutions.parse(pa.array(names), reference, str)


def consensus(sequences: pa.Array) -> pa.Array:
    """Return, for each sequence, the consensus (commonest letter at each position) of the sequences of its length."""
    sizes = pc.binary_length(sequences).to_numpy()
    distinct, index = np.unique(sizes, return_inverse=True)
    parents = []
    for size in distinct:
        letters = letter_matrix(sequences.filter(sizes == size))
        parents.append(bytes(int(np.bincount(column).argmax()) for column in letters.T).decode())
    return pa.array(parents, _TEXT).take(index)


def letter_matrix(sequences: pa.Array) -> np.ndarray:
    """Return a matrix with a row of bytes for each sequence. All sequences must have the same length."""
    data, bounds = text_bytes(sequences)
    return data[bounds[0] : bounds[-1]].reshape(len(sequences), bounds[1] - bounds[0])


def _join_texts(*pieces: object) -> pa.Array:
    """Concatenate columns and fixed strings, row by row, into one column of text."""
    texts = [pa.scalar(piece, _TEXT) if isinstance(piece, str) else pa.array(piece).cast(_TEXT) for piece in pieces]
    return pc.binary_join_element_wise(*texts, pa.scalar("", _TEXT))


def _split_names(mutants: pa.Array, *, nucleic: bool) -> tuple[pa.Array, np.ndarray]:
    """Split the variants' names into single substitutions. Return these, and the item that each belongs to."""
    text = pc.utf8_trim(pc.ascii_upper(mutants.cast(_TEXT).fill_null("")), " ")
    is_wild_type = pc.is_in(text, pa.array(["", WILD_TYPE, "WILDTYPE", "WILD TYPE", "WILD_TYPE"], _TEXT))
    text = pc.if_else(is_wild_type, None, text)
    if nucleic:
        text = pc.replace_substring(text, "U", "T")
    split = pc.split_pattern_regex(text, r"[:,;+/ ]+")
    return split.flatten(), pc.list_parent_indices(split).to_numpy()


def _implied_reference(positions: np.ndarray, old: np.ndarray) -> str:
    """Return the wild type that the names imply: the first letter stated for each position, and X elsewhere."""
    letters = np.full(max(positions.max(initial=0), 0) + 1, ord("X"), np.uint8)
    letters[positions[::-1]] = old[::-1]
    return letters.tobytes().decode()


def _encode_references(references: pa.Array | str, n_items: int) -> tuple[list[str], np.ndarray]:
    """Return the distinct references, and each item's index among them."""
    if isinstance(references, str):
        return [references], np.zeros(n_items, np.int64)
    encoded = references.dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.int64)


def _letters_at(references: list[str], reference: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return the byte at each position of its reference, or 0 if the position lies outside it."""
    data, starts = text_bytes(references)
    inside = (positions >= 0) & (positions < np.diff(starts)[reference])
    return np.where(inside, data[np.where(inside, starts[reference] + positions, 0)], 0)


def _describe_mismatch(reference: str, position: int, letter: int) -> str:
    """Say how a substitution's wild-type letter disagrees with the reference."""
    if 0 <= position < len(reference):
        found = f"has {reference[position]} there"
    else:
        found = f"has {counted(len(reference), 'letter')}"
    return f"expects {chr(letter)} at position {position + 1}, but the wild type {found}"


def _numbering_advice(reference: str, positions: np.ndarray, old: np.ndarray) -> str:
    """Advise on names that disagree with the reference, giving the smallest offset that fits them all, if any does."""
    stated = set(zip(positions.tolist(), map(chr, old), strict=True))
    shifts = range(-int(positions.min()), len(reference) - int(positions.max()))
    fitting = [shift for shift in shifts if all(reference[position + shift] == letter for position, letter in stated)]
    if fitting:
        return f"An offset of {min(fitting, key=abs):+d} fits every variant: if that is right, renumber them"
    return "Check the wild type, and that positions count from 1"


@compiled()
def _differing_positions(
    data: np.ndarray, bounds: np.ndarray, wild: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `offsets` and `positions` of the letters in which the sequences differ from their references."""
    offsets = np.zeros(len(starts) + 1, np.int64)
    positions = []
    for item in range(len(starts)):
        for at in range(bounds[item + 1] - bounds[item]):
            if data[bounds[item] + at] != wild[starts[item] + at]:
                positions.append(at)
        offsets[item + 1] = len(positions)
    return offsets, np.array(positions, np.int64)
