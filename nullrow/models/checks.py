"""Quick trials of a model on made-up sequences, for faults that would give wrong numbers and no error."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

import numpy as np

from nullrow.bio.letters import Molecule, alphabet
from nullrow.errors import InputError, Unscorable, first_line, listing
from nullrow.models.backend import NO_LIMIT, Backend, as_numpy
from nullrow.models.letter_states import distances_from, letter_rows, letter_states
from nullrow.models.tokens import SequenceTokenizer

_LENGTH, _PLACES = 47, (5, 12, 18, 23, 31, 40)
_LONGEST_TRIAL = 2048
_TOLERANCE = {"float32": 1e-3, "float64": 1e-3, "bfloat16": 0.1, "float16": 0.02}
"""Of the largest activation."""


class Check(NamedTuple):
    name: str
    outcome: Literal["ok", "failed", "skipped"]
    detail: str


def _sequence(molecule: Molecule, length: int, seed: int = 0) -> str:
    return "".join(np.random.default_rng(seed).choice(list(alphabet(molecule)), length))


@dataclass
class Trials:
    """Each returns what it saw, or raises `InputError`."""

    backend: Backend
    reader: SequenceTokenizer
    molecule: Molecule
    strategy: str = "probe"

    def _outputs(self, rows: list[np.ndarray], row: int = 0) -> np.ndarray:
        """Everything that scoring would read of one row."""
        tokens = np.stack(rows)
        if self.strategy == "probe":
            values = np.concatenate([as_numpy(state)[row].ravel() for state in self.backend.hidden_states(tokens)])
        else:
            values = self.backend.log_likelihoods(tokens, [(1, tokens.shape[1])] * len(rows))[row, None]
        return self.backend.require_finite(values)

    def _tokens(self, length: int = _LENGTH) -> np.ndarray:
        length = min(length, self.backend.window(self.strategy) - len(self.reader.prefix) - len(self.reader.suffix))
        return self.reader.wrapped(self.reader.read(_sequence(self.molecule, length)))

    def _agree(self, first: np.ndarray, second: np.ndarray, problem: str) -> str:
        gap = float(np.abs(first - second).max() / (np.abs(first).max() or 1))
        if gap > _TOLERANCE[self.backend.options.dtype]:
            raise InputError(f"{self.backend.name} {problem.format(f'{gap:.1%} of its largest output')}")
        return f"within {gap:.0e} of the largest output" if gap else "exactly"

    def determinism(self) -> str:
        problem = "gives two answers for one sequence, {} apart. Turn off dropout, as with `model.eval()`."
        first, second = (self._outputs([self._tokens()]) for _ in range(2))
        return f"two passes agree {self._agree(first, second, problem)}"

    def padding(self) -> str:
        tokens = self._tokens()
        other, inside = tokens.copy(), slice(len(self.reader.prefix), len(tokens) - len(self.reader.suffix))
        other[inside] = tokens[inside][::-1]
        problem = "answers differently beside another sequence, by {}. Keep a batch's order, or pass --batch-size 1."
        if self.backend.options.batch_size == 1:
            return "none is used, as a batch has one sequence"
        beside = np.stack([self._outputs([tokens, other]), self._outputs([other, tokens], 1)])
        agreement = self._agree(self._outputs([tokens]), beside, problem)
        return f"none is used, as a batch has one length; alone and in a batch agree {agreement}"

    def alignment(self) -> str:
        """A substitution must move its own letter's row. Counting rows would miss a shift."""
        window = self.backend.window("probe") - len(self.reader.prefix) - len(self.reader.suffix)
        sequence, letters = _sequence(self.molecule, min(_LENGTH, window)), alphabet(self.molecule)
        tokens, shifts, unmoved = self.reader.read(sequence), Counter[int](), 0
        wild, places = letter_states(self.backend, self.reader, tokens), [at for at in _PLACES if at < len(sequence)]
        for at in places:
            mutant = self.reader.read(sequence[:at] + letters[letters.index(sequence[at]) - 1] + sequence[at + 1 :])
            states = self.backend.hidden_states(self.reader.wrapped(mutant)[None])
            moved = distances_from(wild, states, letter_rows(self.reader, mutant)[None])[0]
            if moved.any():
                unmoved += not (moved[at] > 0.05 * moved.max(axis=0)).any()
                first = moved[:, moved.any(axis=0).argmax()]
                shifts[int(first.argmax()) - at if first[at] < first.max() / 2 else 0] += 1
        if not shifts:
            raise InputError(f"{self.backend.name} gives the same embedding after a substitution. Check its input.")
        # Tokens of several letters move together, and their spans come from the tokenizer.
        shift, count = shifts.most_common(1)[0]
        if shift and count >= len(places) - 1 > 0 and len(tokens.ids) == len(sequence):
            raise InputError(
                f"The rows of {self.backend.name} are shifted: a substitution at letter i moves row i{shift:+d}. "
                "Drop the rows of special tokens, and no others."
            )
        if 2 * unmoved > len(places) and len(tokens.ids) == len(sequence):
            raise InputError(
                f"The rows of {self.backend.name} are out of order: in no layer does a substitution move its own row. "
                "Give the rows in the letters' order."
            )
        size = len(sequence) / len(tokens.ids)
        unit = "one row a letter" if size == 1 else f"{size:.1f} letters a token, mapped by each sequence's spans"
        return f"{unit}; {len(wild)} layer{'s' * (len(wild) > 1)}; a substitution moves its own row"

    def length_limit(self) -> str:
        window = self.backend.window(self.strategy)
        if window >= NO_LIMIT:
            self._outputs([self._tokens(400)])
            return "none is declared; 400 letters ran"
        tokens, size = self._tokens(), min(window, _LONGEST_TRIAL)
        inside = tokens[len(self.reader.prefix) : len(tokens) - len(self.reader.suffix)]
        filled = np.r_[self.reader.prefix, np.resize(inside, size - len(tokens) + len(inside)), self.reader.suffix]
        self._outputs([filled])
        return f"a window of {self.backend.size_in_words(window)}; {self.backend.size_in_words(size)} ran"


def refuse_unsound(backend: Backend, reader: SequenceTokenizer, molecule: Molecule, *, by_position: bool) -> None:
    """Noise, a shuffled batch or shifted rows would give numbers and no error."""
    trials = Trials(backend, reader, molecule)
    backend.module("probe")
    for trial in (trials.determinism, trials.padding, *[trials.alignment] * by_position):
        if (check := _tried("", trial)).outcome == "failed":
            raise InputError(check.detail)


def _tried(name: str, trial: Callable[[], str]) -> Check:
    try:
        return Check(name, "ok", trial())
    except (InputError, Unscorable) as error:
        return Check(name, "failed", str(error))
    except Exception as error:  # noqa: BLE001 - A model's own code can raise anything.
        return Check(name, "failed", f"The model failed: {first_line(error)}. Check --window, --dtype and --device.")


@dataclass
class Abilities:
    """By molecule and by strategy: None where it works, else why not."""

    molecules: dict[str, str | None] = field(default_factory=dict)
    strategies: dict[str, str | None] = field(default_factory=dict)
    zero_shot: str = ""

    def serves(self, strategy: str) -> bool:
        """Return whether the model's weights could be loaded for this strategy."""
        return strategy in self.strategies and self.strategies[strategy] is None


def examine(backend: Backend) -> tuple[list[Check], Abilities]:
    abilities = Abilities(zero_shot=backend.zero_shot_strategy)
    for molecule in get_args(Molecule):
        check = _tried("", lambda: str(backend.reader(molecule)))  # noqa: B023
        abilities.molecules[molecule] = None if check.outcome == "ok" else check.detail
    for strategy in (abilities.zero_shot, "probe"):
        check = _tried("", lambda: str(type(backend.module(strategy))))  # noqa: B023
        abilities.strategies[strategy] = None if check.outcome == "ok" else check.detail
    return list(_checks(backend, abilities)), abilities


def _checks(backend: Backend, abilities: Abilities) -> Iterator[Check]:
    served = [name for name, why in abilities.strategies.items() if why is None]
    molecules = [name for name in get_args(Molecule) if abilities.molecules[name] is None]
    redrawing = _tried("weights", lambda: str(backend.untrained(0)))
    words = {"probe": "embeddings", "masked": "masked scores", "causal": "whole-sequence scores"}
    if redrawing.outcome == "failed":
        yield redrawing
    elif served:
        yield Check("weights", "ok", f"loaded for {' and '.join(words[name] for name in served)}")
    else:
        yield Check("weights", "failed", str(abilities.strategies["probe"]))
    if molecules:
        reader = backend.reader(molecules[-1])
        spelled = (f"{each} as {backend.reader(each).spelling.letters(alphabet(each))}" for each in molecules)
        yield Check("alphabet", "ok", listing(spelled))
    else:
        yield Check("alphabet", "failed", str(abilities.molecules["dna"]))
    trials = Trials(backend, reader, molecules[-1], served[-1]) if served and molecules else None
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
            yield _tried(name, method.__get__(trials))
