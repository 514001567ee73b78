"""Turns sequences into a model's tokens, and keeps track of which letters each token stands for.

A *token* is what a model reads at one position: one letter or several. *Special tokens*, such as those that mark the
start and the end of a sequence, stand for no letter.
"""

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
"""Matches the prefixes with which tokenizers mark a token that starts or continues a word."""
_ONLY_AMINO_ACIDS = "EFLPQ"
"""No nucleotide code uses these letters."""


class Tokens(NamedTuple):
    """Holds the tokens of one sequence, without special tokens."""

    ids: np.ndarray
    """Each token's id in the model's vocabulary."""
    ends: np.ndarray
    """For each token, the position in the sequence just after its last letter, counting from 0."""


@dataclass(frozen=True)
class Spelling:
    """Describes how a model wants sequences written. nullrow itself writes them in upper case, with T for U."""

    lower: bool
    """Whether the letters are in lower case."""
    uracil: bool
    """Whether U is written in place of T."""
    spaced: bool
    """Whether the tokenizer needs a space between letters."""

    def letters(self, sequence: str) -> str:
        """Return the sequence in this spelling's letters, without adding spaces."""
        text = sequence.replace("T", "U") if self.uracil else sequence
        return text.lower() if self.lower else text


def _without_word_marks(tokens: Iterable[str]) -> set[str]:
    return {_WORD_MARK.sub("", token) for token in tokens}


def _is_for_any_text(vocabulary: set[str]) -> bool:
    """Return whether a vocabulary has brackets as well as the amino acids, as one of all characters or bytes does."""
    return set(_ONLY_AMINO_ACIDS) <= vocabulary and set("[]{}") <= vocabulary


def _is_for_proteins(vocabulary: set[str]) -> bool:
    return set(_ONLY_AMINO_ACIDS) <= vocabulary and not _is_for_any_text(vocabulary)


def molecule_of(tokenizer: Any, name: str) -> Molecule:
    """Return which form of a gene a tokenizer is made for, for tasks that have both its protein and its DNA."""
    vocabulary = _without_word_marks(tokenizer.get_vocab())
    if _is_for_any_text(vocabulary):
        raise InputError(f"The tokenizer of {name} can read any text. Pass --molecule protein or --molecule dna.")
    return "protein" if _is_for_proteins(vocabulary) else "dna"


def _candidate_spellings(vocabulary: set[str], molecule: Molecule, name: str) -> list[Spelling]:
    """Return the spellings under which a tokenizer might know a molecule, in the order in which to try them."""
    lower_choices = [False, True]
    if molecule == "protein":
        uracil_choices = [False]
    elif _is_for_any_text(vocabulary):
        # Such a vocabulary has both T and U, and its nucleotide models are trained on T.
        uracil_choices = [False]
    else:
        uracil_choices = [True, False] if molecule == "rna" else [False, True]
        if _is_for_proteins(vocabulary):
            # A, C, G and T are amino acids too, so a protein model would read DNA without complaint. It knows
            # nucleotides only if it has them as separate, lower-case tokens.
            if not set("acg") <= vocabulary:
                raise InputError(
                    f"{name} is a protein model, and this task's sequences are {molecule.upper()}. Choose a "
                    "nucleotide model."
                )
            lower_choices = [True]
    return [
        Spelling(lower=lower, uracil=uracil, spaced=spaced)
        for spaced, lower, uracil in product([False, True], lower_choices, uracil_choices)
    ]


class SequenceTokenizer:
    """Tokenizes sequences of one kind of molecule, in the spelling under which the tokenizer knows its letters.

    `prefix` and `suffix` are the ids of the special tokens that the tokenizer puts before and after a sequence.
    """

    def __init__(self, tokenizer: Any, molecule: Molecule, name: str) -> None:
        self.tokenizer = tokenizer
        special_ids = set(tokenizer.all_special_ids)
        self._id_of_token = {
            token: token_id for token, token_id in tokenizer.get_vocab().items() if token_id not in special_ids
        }
        self._token_of_id = {token_id: token for token, token_id in self._id_of_token.items()}
        self.spelling = self._choose_spelling(molecule, name)

        # Tokenizing a sample with and without special tokens shows which ones come before it and which after.
        sample = alphabet(molecule)
        bare = self._call_tokenizer(sample)
        wrapped = self._call_tokenizer(sample, special_tokens=True)
        start = next(index for index in range(len(wrapped)) if wrapped[index : index + len(bare)] == bare)
        self.prefix = np.array(wrapped[:start], np.int32)
        self.suffix = np.array(wrapped[start + len(bare) :], np.int32)
        self._lookup = self._letter_lookup(sample, bare)

    def _choose_spelling(self, molecule: Molecule, name: str) -> Spelling:
        """Return the first spelling under which the tokenizer knows the molecule's whole alphabet."""
        for spelling in _candidate_spellings(_without_word_marks(self._id_of_token), molecule, name):
            self.spelling = spelling
            try:
                self._read_with_tokenizer(alphabet(molecule) * 3)
            except Unscorable:
                continue
            return spelling
        raise InputError(
            f"The tokenizer of {name} does not know the {molecule} letters {alphabet(molecule)}. Choose a "
            f"{molecule} model."
        )

    def _call_tokenizer(self, sequence: str, *, special_tokens: bool = False) -> list[int]:
        text = self.spelling.letters(sequence)
        if self.spelling.spaced:
            text = " ".join(text)
        encoded = self.tokenizer(text, add_special_tokens=special_tokens, truncation=False, verbose=False)
        return list(encoded["input_ids"])

    def _letter_lookup(self, sample: str, sample_ids: list[int]) -> np.ndarray | None:
        """Return a table from a letter's byte to its token id, or to −1, which saves calling a slow tokenizer.

        Return None if a token could join two letters, or if the table disagrees with the tokenizer on the sample.
        """
        letters = set(self.spelling.letters(ascii_uppercase))
        if any(len(token) > 1 and set(token) <= letters for token in _without_word_marks(self._id_of_token)):
            return None
        lookup = np.full(256, -1, np.int32)
        for letter in ascii_uppercase:
            lookup[ord(letter)] = self._id_of_token.get(self.spelling.letters(letter), -1)
        return lookup if lookup[list(sample.encode())].tolist() == sample_ids else None

    def _read_with_tokenizer(self, sequence: str) -> Tokens:
        """Tokenize a sequence, and check that its tokens spell it out again."""
        ids = self._call_tokenizer(sequence)
        # The token for an unknown letter is a special one. It becomes "\0", which matches no letter.
        pieces = [_WORD_MARK.sub("", self._token_of_id.get(token_id, "\0")) for token_id in ids]
        if "".join(pieces) != self.spelling.letters(sequence):
            raise Unscorable("holds letters that the model's tokenizer does not know")
        return Tokens(np.array(ids, np.int32), np.cumsum([len(piece) for piece in pieces]))

    def read(self, sequence: str) -> Tokens:
        """Return a sequence's tokens. Raise `Unscorable` if it is empty, or has a letter that the model lacks."""
        if not sequence:
            raise Unscorable("the sequence is empty")
        if not (sequence.isascii() and sequence.isalpha()):
            raise _unknown_letter(next(letter for letter in sequence if letter not in ascii_uppercase))
        if self._lookup is None:
            return self._read_with_tokenizer(sequence)
        ids = self._lookup[np.frombuffer(sequence.encode(), np.uint8)]
        if ids.min() < 0:
            raise _unknown_letter(sequence[int(ids.argmin())])
        return Tokens(ids, np.arange(1, len(ids) + 1))

    def wrapped(self, tokens: Tokens) -> np.ndarray:
        """Return the token ids as the model takes them, with the special tokens before and after."""
        return np.concatenate([self.prefix, tokens.ids, self.suffix])

    def mutated_token(self, token_id: int, changes: dict[int, str]) -> int:
        """Return the id of the token that results from changing some letters, or raise `Unscorable` if there is none.

        `changes` gives the new letters by their position from the token's end, where −1 is its last letter.
        """
        letters = list(self._token_of_id[token_id])
        for position, letter in changes.items():
            if letter not in ascii_uppercase:
                raise _unknown_letter(letter)
            letters[position] = self.spelling.letters(letter)
        mutated_id = self._id_of_token.get("".join(letters))
        if mutated_id is not None:
            return mutated_id
        if len(letters) == 1:
            raise _unknown_letter(next(iter(changes.values())))
        raise Unscorable("the changed token is not in the model's vocabulary")


class LetterTokenizer(SequenceTokenizer):
    """Reads sequences for a model that takes text. Each letter's token is its byte, after one start token."""

    def __init__(self, molecule: Molecule, letters: str | None) -> None:
        """Accept the given `letters`, or by default the molecule's usual alphabet."""
        self.tokenizer = None
        self.spelling = Spelling(lower=False, uracil=molecule == "rna", spaced=False)
        self.prefix = np.zeros(1, np.int32)
        self.suffix = np.zeros(0, np.int32)
        known_letters = self.spelling.letters((letters or alphabet(molecule)).upper())
        self._lookup = np.full(256, -1, np.int32)
        for letter in ascii_uppercase:
            spelled = self.spelling.letters(letter)
            if spelled in known_letters:
                self._lookup[ord(letter)] = ord(spelled)

    @staticmethod
    def texts(tokens: np.ndarray) -> list[str]:
        """Turn each row of a batch back into text, without its start token."""
        return [row[1:].astype(np.uint8).tobytes().decode() for row in tokens]


def _unknown_letter(letter: str) -> Unscorable:
    """Return the error that leaves a sequence unscored because it holds this letter."""
    return Unscorable("holds a stop (*)" if letter == "*" else f"holds {letter!r}, which the model does not know")
