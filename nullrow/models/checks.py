"""This module tries a model on made-up sequences, to find faults that would give wrong numbers and no error."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NamedTuple, get_args

import numpy as np

from nullrow.bio.letters import Molecule, alphabet
from nullrow.errors import InputError, Unscorable, counted, first_line, listing
from nullrow.models.backend import NO_LIMIT, Backend, as_numpy
from nullrow.models.letter_states import distances_from, letter_rows, letter_states
from nullrow.models.tokens import SequenceTokenizer

_TRIAL_LENGTH = 47
_MUTATED_POSITIONS = (5, 12, 18, 23, 31, 40)
_LONGEST_TRIAL = 2048
_TOLERANCE = {"float32": 1e-3, "float64": 1e-3, "bfloat16": 0.1, "float16": 0.02}
"""How far two outputs may differ and still agree, as a share of the largest output."""
_STRATEGY_IN_WORDS = {"probe": "embeddings", "masked": "masked scores", "causal": "whole-sequence scores"}


class Check(NamedTuple):
    """Holds the result of one check of a model."""

    name: str
    outcome: Literal["ok", "failed", "skipped"]
    detail: str
    """What the check saw, or why it failed or was skipped."""


def _random_sequence(molecule: Molecule, length: int, seed: int = 0) -> str:
    return "".join(np.random.default_rng(seed).choice(list(alphabet(molecule)), length))


@dataclass
class Trials:
    """Runs the trials of one model. Each public method returns what it saw in words, or raises `InputError`."""

    backend: Backend
    reader: SequenceTokenizer
    molecule: Molecule
    strategy: str = "probe"
    """The way of scoring whose outputs are tried: embeddings for "probe", and otherwise log-likelihoods."""

    def _outputs(self, batch: list[np.ndarray], row: int = 0) -> np.ndarray:
        """Run a batch of sequences, and return every number that scoring would read for one of them."""
        tokens = np.stack(batch)
        if self.strategy == "probe":
            values = np.concatenate([as_numpy(state)[row].ravel() for state in self.backend.hidden_states(tokens)])
        else:
            values = self.backend.log_likelihoods(tokens, [(1, tokens.shape[1])] * len(batch))[row, None]
        return self.backend.require_finite(values)

    def _longest_sequence(self, strategy: str) -> int:
        """Return the room that the model's window leaves beside its special tokens."""
        return self.backend.window(strategy) - len(self.reader.prefix) - len(self.reader.suffix)

    def _tokens(self, length: int = _TRIAL_LENGTH) -> np.ndarray:
        """Return the tokens of a made-up sequence that fits the model's window, with the special tokens around it."""
        length = min(length, self._longest_sequence(self.strategy))
        return self.reader.wrapped(self.reader.read(_random_sequence(self.molecule, length)))

    def _between_special_tokens(self, tokens: np.ndarray) -> slice:
        return slice(len(self.reader.prefix), len(tokens) - len(self.reader.suffix))

    def _require_agreement(self, first: np.ndarray, second: np.ndarray, problem: str) -> str:
        """Say how closely two outputs agree. If they do not, raise `problem` with their difference in place of `{}`."""
        difference = float(np.abs(first - second).max() / (np.abs(first).max() or 1))
        if difference > _TOLERANCE[self.backend.options.dtype]:
            amount = f"{difference:.1%} of its largest output"
            raise InputError(f"{self.backend.name} {problem.format(amount)}")
        return f"within {difference:.0e} of the largest output" if difference else "exactly"

    def determinism(self) -> str:
        """Check that the model gives the same output twice for one sequence."""
        problem = "gives two answers for one sequence, {} apart. Turn off dropout, as with `model.eval()`."
        first = self._outputs([self._tokens()])
        second = self._outputs([self._tokens()])
        return f"two passes agree {self._require_agreement(first, second, problem)}"

    def padding(self) -> str:
        """Check that a sequence gets the same output alone as it does at either place in a batch of two."""
        tokens = self._tokens()
        if self.backend.options.batch_size == 1:
            return "none is used, as a batch has one sequence"
        inside = self._between_special_tokens(tokens)
        backwards = tokens.copy()
        backwards[inside] = tokens[inside][::-1]
        in_batch = np.stack([self._outputs([tokens, backwards], row=0), self._outputs([backwards, tokens], row=1)])
        alone = self._outputs([tokens])
        problem = "answers differently beside another sequence, by {}. Keep a batch's order, or pass --batch-size 1."
        agreement = self._require_agreement(alone, in_batch, problem)
        return f"none is used, as a batch has one length; alone and in a batch agree {agreement}"

    def alignment(self) -> str:
        """Check that a substitution moves its own letter's row of the embeddings. Counting rows would miss a shift."""
        sequence = _random_sequence(self.molecule, min(_TRIAL_LENGTH, self._longest_sequence("probe")))
        tokens = self.reader.read(sequence)
        wild_type_states = letter_states(self.backend, self.reader, tokens)
        positions = [position for position in _MUTATED_POSITIONS if position < len(sequence)]
        shifts: Counter[int] = Counter()
        n_unmoved = 0
        for position in positions:
            distances = self._distances_after_substitution(sequence, position, wild_type_states)
            if not distances.any():
                continue
            if not (distances[position] > 0.05 * distances.max(axis=0)).any():
                n_unmoved += 1
            shifts[_apparent_shift(distances, position)] += 1
        if not shifts:
            raise InputError(f"{self.backend.name} gives the same embedding after a substitution. Check its input.")

        # Tokens of several letters move together, and their spans come from the tokenizer, so they are not judged.
        has_token_per_letter = len(tokens.ids) == len(sequence)
        shift, count = shifts.most_common(1)[0]
        is_consistent = len(positions) > 1 and count >= len(positions) - 1
        if has_token_per_letter and shift and is_consistent:
            raise InputError(
                f"The rows of {self.backend.name} are shifted: a substitution at letter i moves row i{shift:+d}. "
                "Drop the rows of special tokens, and no others."
            )
        if has_token_per_letter and 2 * n_unmoved > len(positions):
            raise InputError(
                f"The rows of {self.backend.name} are out of order: in no layer does a substitution move its own row. "
                "Give the rows in the letters' order."
            )
        if has_token_per_letter:
            rows = "one row for each letter"
        else:
            rows = f"{len(sequence) / len(tokens.ids):.1f} letters per token, mapped by each sequence's spans"
        return f"{rows}; {counted(len(wild_type_states), 'layer')}; a substitution moves its own row"

    def _distances_after_substitution(
        self, sequence: str, position: int, wild_type_states: list[np.ndarray]
    ) -> np.ndarray:
        """Change one letter, and return how far each letter's embedding moves, as a matrix of letters by layers."""
        letters = alphabet(self.molecule)
        new_letter = letters[letters.index(sequence[position]) - 1]
        mutant = self.reader.read(sequence[:position] + new_letter + sequence[position + 1 :])
        states = self.backend.hidden_states(self.reader.wrapped(mutant)[None])
        return distances_from(wild_type_states, states, letter_rows(self.reader, mutant)[None])[0]

    def length_limit(self) -> str:
        """Check that the model can run a sequence that fills its window, up to a limit of 2,048 tokens."""
        window = self.backend.window(self.strategy)
        if window >= NO_LIMIT:
            self._outputs([self._tokens(400)])
            return "none is declared; 400 letters ran"
        size = min(window, _LONGEST_TRIAL)
        tokens = self._tokens()
        inside = tokens[self._between_special_tokens(tokens)]
        n_special_tokens = len(tokens) - len(inside)
        filled = np.r_[self.reader.prefix, np.resize(inside, size - n_special_tokens), self.reader.suffix]
        self._outputs([filled])
        return f"a window of {self.backend.size_in_words(window)}; {self.backend.size_in_words(size)} ran"


def _apparent_shift(distances: np.ndarray, position: int) -> int:
    """Return the offset from the mutated letter to the row that moved most, in the first layer that moved at all.

    The offset is 0 if the letter's own row moved at least half as far.
    """
    first_layer = distances[:, distances.any(axis=0).argmax()]
    if first_layer[position] < first_layer.max() / 2:
        return int(first_layer.argmax()) - position
    return 0


def refuse_unsound(backend: Backend, reader: SequenceTokenizer, molecule: Molecule, *, by_position: bool) -> None:
    """Refuse a model whose embeddings are noisy or depend on the batch, as it would give numbers and no error.

    With `by_position`, each letter's embedding will be read, so shifted rows are refused too.
    """
    trials = Trials(backend, reader, molecule)
    backend.module("probe")  # The weights are loaded first, so that a failure to load them keeps its own message.
    needed = [trials.determinism, trials.padding]
    if by_position:
        needed.append(trials.alignment)
    for trial in needed:
        problem = _why_it_fails(trial)
        if problem is not None:
            raise InputError(problem)


def _run_trial(name: str, trial: Callable[[], str]) -> Check:
    """Run a trial, and turn what it returns or raises into a `Check`."""
    try:
        return Check(name, "ok", trial())
    except Exception as error:  # noqa: BLE001 - A model's own code can raise anything.
        return Check(name, "failed", _failure_message(error))


def _why_it_fails(step: Callable[[], object]) -> str | None:
    """Call a function, and return a message about its error, or None if it works."""
    try:
        step()
    except Exception as error:  # noqa: BLE001 - A model's own code can raise anything.
        return _failure_message(error)
    return None


def _failure_message(error: Exception) -> str:
    if isinstance(error, InputError | Unscorable):
        return str(error)
    return f"The model failed: {first_line(error)}. Check --window, --dtype and --device."


@dataclass
class Abilities:
    """Says which molecules a model can read, and by which strategies (ways of scoring) it can be run."""

    molecules: dict[str, str | None] = field(default_factory=dict)
    """For each molecule, why the model cannot read it, or None if it can."""
    strategies: dict[str, str | None] = field(default_factory=dict)
    """For each strategy that was tried, why the weights could not be loaded for it, or None if they could."""
    zero_shot: str = ""
    """The strategy by which the model scores without training."""

    def serves(self, strategy: str) -> bool:
        """Return whether the model's weights could be loaded for this strategy."""
        return strategy in self.strategies and self.strategies[strategy] is None


def examine(backend: Backend) -> tuple[list[Check], Abilities]:
    """Run every check on a model, and return the results together with what the model can do."""
    abilities = Abilities(zero_shot=backend.zero_shot_strategy)
    for molecule in get_args(Molecule):
        abilities.molecules[molecule] = _why_it_fails(partial(backend.reader, molecule))
    for strategy in (abilities.zero_shot, "probe"):
        abilities.strategies[strategy] = _why_it_fails(partial(backend.module, strategy))
    return list(_all_checks(backend, abilities)), abilities


def _all_checks(backend: Backend, abilities: Abilities) -> Iterator[Check]:
    strategies = [name for name in abilities.strategies if abilities.serves(name)]
    molecules = [name for name in get_args(Molecule) if abilities.molecules[name] is None]
    yield _weights_check(backend, abilities, strategies)
    if molecules:
        spellings = [f"{name} as {backend.reader(name).spelling.letters(alphabet(name))}" for name in molecules]
        yield Check("alphabet", "ok", listing(spellings))
    else:
        yield Check("alphabet", "failed", str(abilities.molecules["dna"]))
    trials = None
    if strategies and molecules:
        trials = Trials(backend, backend.reader(molecules[-1]), molecule=molecules[-1], strategy=strategies[-1])
    for name, method in (
        ("token alignment", Trials.alignment),
        ("padding", Trials.padding),
        ("determinism", Trials.determinism),
        ("length limit", Trials.length_limit),
    ):
        if trials is None:
            yield Check(name, "skipped", "it needs the weights and an alphabet")
        elif trials.strategy == "masked" or (method is Trials.alignment and trials.strategy != "probe"):
            yield Check(name, "skipped", "it needs embeddings")
        else:
            yield _run_trial(name, partial(method, trials))


def _weights_check(backend: Backend, abilities: Abilities, strategies: list[str]) -> Check:
    """Check that an untrained copy of the model can be asked for, and that its weights loaded for some strategy."""
    problem = _why_it_fails(partial(backend.untrained, 0))
    if problem is not None:
        return Check("weights", "failed", problem)
    if not strategies:
        return Check("weights", "failed", str(abilities.strategies["probe"]))
    return Check("weights", "ok", f"loaded for {' and '.join(_STRATEGY_IN_WORDS[name] for name in strategies)}")
