"""This module reads a model's embedding of each letter of a sequence, and measures how far a substitution moves it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nullrow.models.backend import Backend, as_numpy
from nullrow.models.tokens import SequenceTokenizer, Tokens
from nullrow.stats.compiling import compiled

_ROUNDING = 1e-15
"""A smaller distance than this is rounding error, and counts as 0."""


@compiled(fastmath={"reassoc", "contract"})
def cosine_distances(wild: np.ndarray, mutants: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the cosine distance between each mutant's and the wild type's vector for each nucleotide.

    `wild` has a vector for each nucleotide, and `mutants[m, rows[m, k]]` is mutant m's for nucleotide k.
    The sums are float64: in float32, one minus a cosine cannot be told from zero below 1e-7.
    """
    distances = np.zeros(rows.shape)
    for mutant in range(rows.shape[0]):
        for position in range(rows.shape[1]):
            first, second = wild[position], mutants[mutant, rows[mutant, position]]
            product = first_square = second_square = 0.0
            for dimension in range(len(first)):
                a, b = np.float64(first[dimension]), np.float64(second[dimension])
                product += a * b
                first_square += a * a
                second_square += b * b
            if first_square == 0 or second_square == 0:
                distance = 0.0 if first_square == second_square else 1.0
            else:
                distance = 1 - product / np.sqrt(first_square * second_square)
            distances[mutant, position] = 0.0 if distance < _ROUNDING else distance
    return distances


def letter_rows(reader: SequenceTokenizer, tokens: Tokens) -> np.ndarray:
    """Return the row of the hidden states that holds each letter's token."""
    return len(reader.prefix) + np.repeat(np.arange(len(tokens.ids)), np.diff(tokens.ends, prepend=0))


def letter_states(backend: Backend, reader: SequenceTokenizer, tokens: Tokens) -> list[np.ndarray]:
    """Return, for each layer, the embedding of each letter of one sequence."""
    rows = letter_rows(reader, tokens)
    return [as_numpy(state)[0, rows] for state in backend.hidden_states(reader.wrapped(tokens)[None])]


def distances_from(wild: list[np.ndarray], states: Sequence[Any], rows: np.ndarray) -> np.ndarray:
    """Return the cosine distances from the wild type's embeddings, with the shape (mutant, letter, layer).

    `wild` comes from `letter_states`. `states` holds each layer's hidden states for a batch of mutants, and `rows`
    holds each mutant's `letter_rows`.
    """
    by_layer = [
        cosine_distances(wild_layer, np.ascontiguousarray(as_numpy(mutant_layer)), rows)
        for wild_layer, mutant_layer in zip(wild, states, strict=True)
    ]
    return np.stack(by_layer, axis=-1)
