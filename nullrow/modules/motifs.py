"""This module measures how many masked residues a model recovers, from its guesses, by the same path as `run`."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.analysis.results import analyse
from nullrow.bio.letters import AMINO_ACIDS, letter_counts
from nullrow.core.items import text_array
from nullrow.core.settings import AnalysisSettings
from nullrow.core.study import WHOLE, Part, Record, Study
from nullrow.errors import InputError
from nullrow.kinds.motifs import controls
from nullrow.kinds.motifs.studies import guessing, guessing_controls
from nullrow.modules.itemwise import ItemwiseModule, items_of, text_column
from nullrow.modules.measure import MODEL, module_result

_INPUTS = """
Args:
    predictions: for each masked position, the guessed letter. Several letters are a tie; None is unscored.
    references: the true letter of each position.
    groups: optional, such as each position's sequence. Intervals resample whole groups.
    alphabet: the possible letters; by default the 20 amino acids.
    training_sequences: optional; they give the control `background`.
    seed, resamples: fix the random control and the intervals (0 and 1,000).
Returns:
    motif_recovery, with population, rows, controls, coverage, findings, differences, verdict, known_misses,
    resampling_unit and version.
"""


class MotifModule(ItemwiseModule):
    """This is the base of the metric module `motif_recovery`: the share of masked residues that a model guesses right.

    Each item is one masked position. A tie between several letters earns an equal share for each of them.

    Make one with `evaluate.load`. A subclass's docstring becomes its module's description.

    Parameters
    ----------
    config_name : {"default", "groups"}, optional
        With "groups", every batch must have `groups`, and `evaluate.combine` passes them on.
    **settings
        The other arguments of `evaluate.Metric`, such as `num_process` and `process_id`.

    Attributes
    ----------
    declared : tuple of str
        The columns that every batch has: predictions and references.
    defaults : dict
        The options of `compute` with their defaults, apart from `seed` and `resamples`.
    inputs : str
        The text that `evaluate` shows as `inputs_description`.

    Examples
    --------
    Two of these four guesses are right, and the tie between S and T counts as half right.

    >>> import evaluate, nullrow
    >>> metric = evaluate.load(nullrow.metric_path("motif_recovery"))
    >>> result = metric.compute(predictions=["G", "K", "ST", "A"], references=["G", "K", "T", "G"])
    >>> result["motif_recovery"]
    0.625
    """

    defaults: ClassVar[dict[str, Any]] = {"alphabet": AMINO_ACIDS, "training_sequences": None}
    inputs = _INPUTS

    def add_batch(self, *, groups: Any = None, **given: Any) -> None:
        """Add masked positions for a later `compute`. A batch that is refused changes nothing.

        Parameters
        ----------
        predictions : list of str or None
            The guessed letter at each position, in either case. Several letters are a tie, and None is no guess.
        references : list of str
            The true letter at each position.
        groups : array-like, optional
            Each position's group, such as the name of its sequence. Give it in every batch or in none.

        Returns
        -------
        None

        Raises
        ------
        InputError
            If a column is missing, or holds anything but letters.
        """
        super().add_batch(groups=groups, **given)

    def add(self, **item: Any) -> None:
        """Add one masked position for a later `compute`. The keywords may also be plural, as in `add_batch`.

        Parameters
        ----------
        prediction : str or None
            The guessed letter. Several letters are a tie, and None is no guess.
        reference : str
            The true letter.
        group : str or int, optional
            The position's group, such as the name of its sequence.

        Returns
        -------
        None
        """
        super().add(**item)

    def compute(self, **keywords: Any) -> Record | None:
        """Measure the recovery of the given positions and of those added before, for the model and its controls.

        Parameters
        ----------
        predictions : list of str or None, optional
            The guessed letter at each further position, as in `add_batch`.
        references : list of str, optional
            The true letter at each further position.
        groups : array-like, optional
            Each further position's group, such as the name of its sequence. The intervals then resample whole groups.
        alphabet : str, optional
            The possible letters, such as "ACGT". By default they are the 20 amino acids. Any other guess is wrong.
        training_sequences : list of str, optional
            The sequences that the model was trained on. They add the control `background`, which guesses their most
            common letter.
        seed : int, default=0
            The seed of the random control and of the intervals.
        resamples : int, default=1000
            The number of bootstrap resamples. With 0 there are no intervals.

        Returns
        -------
        result : dict or None
            `motif_recovery`, from 0 to 1, and the keys that `Module.compute` gives, such as `summary`, `verdict` and
            `controls`. In a distributed run, processes other than the first get None.

        Raises
        ------
        InputError
            If there are no positions, a true letter is not in the alphabet, or an option cannot be used.
        """
        return super().compute(**keywords)

    def _columns(self, given: Mapping[str, Any]) -> dict[str, Any]:
        return {name: _letter_column(given[name], name, is_guess=name != "references") for name in self.declared}

    def _checked_options(self, options: Record) -> Record:
        alphabet = options["alphabet"]
        is_letters = isinstance(alphabet, str) and alphabet.isalpha() and len(alphabet) > 1
        if not is_letters or len(set(alphabet.upper())) != len(alphabet):
            raise InputError(f"The alphabet {alphabet!r} must be text with each of its letters once, like 'ACGT'.")
        training = options["training_sequences"]
        if training is not None:
            training = text_column(training, "training_sequences")
        return options | {"alphabet": alphabet.upper(), "training_sequences": training}

    def _measure(self, table: pa.Table, options: Record) -> Record:
        return module_result(analyse([_study(table, **options)]))


def _letter_column(values: Any, name: str, *, is_guess: bool) -> pa.Array:
    """Return letters in upper case. Each cell holds one letter, but a guess may also be several letters or None."""
    column = pc.ascii_upper(text_column(values, name, allow_none=is_guess))
    is_valid = pc.match_substring_regex(column, "^[A-Z]+$" if is_guess else "^[A-Z]$")
    row = pc.index(is_valid, False).as_py()
    if row >= 0:
        raise InputError(f"{name}[{row}] is {column[row].as_py()[:40]!r}. Give one letter for each masked position.")
    return column


def _true_letters(table: pa.Table, alphabet: str) -> np.ndarray:
    """Return the index of each position's true letter in the alphabet."""
    counts = letter_counts(text_array(table["references"]).fill_null(""), alphabet)
    outside_alphabet = counts[:, -1]
    if outside_alphabet.any():
        row = int(outside_alphabet.argmax())
        raise InputError(
            f"references[{row}] is {table['references'][row]}, which is not among the letters {alphabet}. Pass "
            "alphabet with all possible letters."
        )
    return counts.argmax(axis=1)


def _preferences(table: pa.Table, alphabet: str) -> np.ndarray:
    """Return a row for each position with 1 for each guessed letter and 0 for the others, or NaN without a guess.

    The last column stands for any letter outside the alphabet, so that such a guess counts as wrong.
    """
    counts = letter_counts(text_array(table["predictions"]).fill_null(""), alphabet)
    repeats_a_letter = (counts[:, :-1] > 1).any(axis=1)
    if repeats_a_letter.any():
        row = int(repeats_a_letter.argmax())
        raise InputError(f"predictions[{row}] repeats a letter. Give one item for each masked position.")
    return np.where(counts.any(axis=1, keepdims=True), counts > 0, np.nan)


def _study(table: pa.Table, *, alphabet: str, training_sequences: pa.Array | None, seed: int, resamples: int) -> Study:
    """Return the study of the model's guesses and those of its controls."""
    truth = _true_letters(table, alphabet)
    preferences = _preferences(table, alphabet)
    items = items_of(table, key_columns=("predictions", "references"))
    further_controls = {}
    if training_sequences is not None:
        counts = letter_counts(pc.ascii_upper(training_sequences), alphabet)[:, :-1]
        further_controls["background"] = controls.background(counts, len(truth))
    scorers = [
        guessing(MODEL, preferences, truth),
        *guessing_controls(items.keys, truth, len(alphabet), seed, **further_controls),
    ]
    settings = AnalysisSettings(
        ["motif_recovery"],
        primary_metric="motif_recovery",
        seed=seed,
        n_resamples=resamples,
        resampling_unit="item" if items.groups is None else "group",
    )
    return Study([Part(WHOLE, items, scorers)], settings, kind="families")
