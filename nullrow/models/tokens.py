"""Turns sequences into a model's tokens, knowing which letters each token stands for."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from string import ascii_uppercase
from typing import Any, NamedTuple

import numpy as np

from nullrow.bio.letters import Molecule, alphabet
from nullrow.errors import InputError, Unscorable

_WORD_MARK = re.compile("^(##|▁|Ġ)")
_ONLY_AMINO_ACIDS = "EFLPQ"
"""No nucleotide code uses these letters."""


class Tokens(NamedTuple):
    ids: np.ndarray
    """Without special tokens."""
    ends: np.ndarray
    """Where each token's letters end in the sequence."""


@dataclass(frozen=True)
class Spelling:
    lower: bool
    uracil: bool
    spaced: bool

    def letters(self, sequence: str) -> str:
        text = sequence.replace("T", "U") if self.uracil else sequence
        return text.lower() if self.lower else text


def _pieces(tokens: Iterable[str]) -> set[str]:
    return {_WORD_MARK.sub("", token) for token in tokens}


def _for_proteins(pieces: set[str]) -> bool:
    return set(_ONLY_AMINO_ACIDS) <= pieces and not set("[]{}") <= pieces


def molecule_of(tokenizer: Any, name: str) -> Molecule:
    """For tasks that have both a gene's protein and its DNA."""
    pieces = _pieces(tokenizer.get_vocab())
    if set(_ONLY_AMINO_ACIDS) <= pieces and not _for_proteins(pieces):
        raise InputError(f"The tokenizer of {name} can read any text. Pass --molecule protein or --molecule dna.")
    return "protein" if _for_proteins(pieces) else "dna"


class Reader:
    """A tokenizer, with the spelling under which it knows this kind of molecule."""

    def __init__(self, tokenizer: Any, molecule: Molecule, name: str) -> None:
        self.tokenizer = tokenizer
        special = set(tokenizer.all_special_ids)
        self._ids = {token: number for token, number in tokenizer.get_vocab().items() if number not in special}
        self._tokens = {number: token for token, number in self._ids.items()}
        self.spelling = self._choose_spelling(molecule, name)
        sample = alphabet(molecule)
        bare, wrapped = (self._call(sample, special_tokens=flag) for flag in (False, True))
        start = next(at for at in range(len(wrapped)) if wrapped[at : at + len(bare)] == bare)
        self.prefix, self.suffix = (np.array(ids, np.int32) for ids in (wrapped[:start], wrapped[start + len(bare) :]))
        self._lookup = self._letter_lookup(sample, bare)

    def _choose_spelling(self, molecule: Molecule, name: str) -> Spelling:
        letters = _pieces(self._ids)
        nucleic = molecule != "protein"
        # A, C, G and T are amino acids too, so a protein model would read DNA without complaint.
        for_proteins = _for_proteins(letters)
        if nucleic and for_proteins and not set("acg") <= letters:
            raise InputError(
                f"{name} is a protein model, and this task's sequences are {molecule.upper()}. Choose a "
                "nucleotide model."
            )
        cases = (True,) if nucleic and for_proteins else (False, True)
        bases = (molecule == "rna", molecule != "rna") if nucleic else (False,)
        # A vocabulary that also serves other text has both T and U, and its nucleotide models are trained on T.
        bases = (False,) if nucleic and set(_ONLY_AMINO_ACIDS) <= letters and not for_proteins else bases
        for spaced, lower, uracil in product((False, True), cases, bases):
            self.spelling = Spelling(lower, uracil, spaced)
            try:
                self._by_tokenizer(alphabet(molecule) * 3)
            except Unscorable:
                continue
            return self.spelling
        raise InputError(
            f"The tokenizer of {name} does not know the {molecule} letters {alphabet(molecule)}. Choose a "
            f"{molecule} model."
        )

    def _call(self, sequence: str, *, special_tokens: bool = False) -> list[int]:
        text = self.spelling.letters(sequence)
        text = " ".join(text) if self.spelling.spaced else text
        return list(
            self.tokenizer(text, add_special_tokens=special_tokens, truncation=False, verbose=False)["input_ids"]
        )

    def _letter_lookup(self, sample: str, sample_ids: list[int]) -> np.ndarray | None:
        """Each letter's token, where no token could join two letters. It spares a slow tokenizer."""
        spelled = set(self.spelling.letters(ascii_uppercase))
        if any(len(text := _WORD_MARK.sub("", token)) > 1 and set(text) <= spelled for token in self._ids):
            return None
        lookup = np.full(256, -1, np.int32)
        lookup[list(ascii_uppercase.encode())] = [self._ids.get(self.spelling.letters(c), -1) for c in ascii_uppercase]
        return lookup if lookup[list(sample.encode())].tolist() == sample_ids else None

    def _by_tokenizer(self, sequence: str) -> Tokens:
        ids = self._call(sequence)
        pieces = [_WORD_MARK.sub("", self._tokens.get(number, "\0")) for number in ids]
        if "".join(pieces) != self.spelling.letters(sequence):
            raise Unscorable("holds letters that the model's tokenizer does not know")
        return Tokens(np.array(ids, np.int32), np.cumsum([len(piece) for piece in pieces]))

    def read(self, sequence: str) -> Tokens:
        if not sequence:
            raise Unscorable("the sequence is empty")
        if not (sequence.isascii() and sequence.isalpha()):
            raise unknown_letter(next(letter for letter in sequence if letter not in ascii_uppercase))
        if self._lookup is None:
            return self._by_tokenizer(sequence)
        ids = self._lookup[np.frombuffer(sequence.encode(), np.uint8)]
        if ids.min() < 0:
            raise unknown_letter(sequence[int(ids.argmin())])
        return Tokens(ids, np.arange(1, len(ids) + 1))

    def wrapped(self, tokens: Tokens) -> np.ndarray:
        return np.concatenate([self.prefix, tokens.ids, self.suffix])

    def respell(self, token: int, changes: dict[int, str]) -> int:
        """The token with some letters changed. Their places count back from its end, where −1 is the last."""
        letters = list(self._tokens[token])
        for place, letter in changes.items():
            if letter not in ascii_uppercase:
                raise unknown_letter(letter)
            letters[place] = self.spelling.letters(letter)
        if (number := self._ids.get("".join(letters))) is not None:
            return number
        if len(letters) == 1:
            raise unknown_letter(next(iter(changes.values())))
        raise Unscorable("the changed token is not in the model's vocabulary")


class LetterReader(Reader):
    """For a model that takes text: a letter's token is its byte, after one start token."""

    def __init__(self, molecule: Molecule, letters: str | None) -> None:
        self.tokenizer = None
        self.spelling = Spelling(lower=False, uracil=molecule == "rna", spaced=False)
        self.prefix, self.suffix = np.zeros(1, np.int32), np.zeros(0, np.int32)
        known, self._lookup = self.spelling.letters((letters or alphabet(molecule)).upper()), np.full(256, -1, np.int32)
        for letter in ascii_uppercase:
            if (spelled := self.spelling.letters(letter)) in known:
                self._lookup[ord(letter)] = ord(spelled)

    @staticmethod
    def texts(tokens: np.ndarray) -> list[str]:
        return [row[1:].astype(np.uint8).tobytes().decode() for row in tokens]


def unknown_letter(letter: str) -> Unscorable:
    return Unscorable("holds a stop (*)" if letter == "*" else f"holds {letter!r}, which the model does not know")
