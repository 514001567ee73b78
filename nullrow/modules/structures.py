"""This module tests what a model knows of RNA structure from its embedding distances, by the same path as `run`."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import datasets
import numpy as np
import pyarrow as pa

from nullrow.analysis.results import analyse
from nullrow.core.settings import AnalysisSettings
from nullrow.core.study import WHOLE, Part, Record, Study
from nullrow.errors import InputError, Unscorable, counted
from nullrow.kinds.rna_structure.building import UNRELATED, pairing_warning
from nullrow.kinds.rna_structure.formats import StructureRecord
from nullrow.kinds.rna_structure.rungs import CALIBRATED, VIEWS
from nullrow.kinds.rna_structure.structures import RnaFamily, as_rna
from nullrow.kinds.rna_structure.studies import (
    chosen_rungs,
    families_of,
    metrics_of,
    require_testable,
    scores_by_view,
    structure_controls,
)
from nullrow.models.backend import as_numpy
from nullrow.modules.itemwise import ItemwiseModule, items_of, text_column
from nullrow.modules.measure import MODEL, module_result

_INPUTS = """
Args:
    predictions: for each family, an array whose [i, k, layer] is the cosine distance between the wild type's embedding
        of nucleotide k and that of the mutant with base i swapped for its complement. None is a skipped family.
    references: each family's structure, in dot-bracket or WUSS.
    sequences: each family's sequence.
    groups: optional, for families that are relatives. Intervals resample whole groups.
    rungs: which to run, such as [1, 2]; by default all three.
    seed, resamples: fix the nulls and the intervals (0 and 1,000).
Returns:
    The calibrated view's numbers under their metrics' names, with grade, families, population, rows and controls (of
    both views), coverage, findings, differences, verdict, known_misses, notes and version. A family is named by its
    index, from 0.
"""


class StructureModule(ItemwiseModule):
    """This is the base of the metric module `structure_audit`, which tests whether embeddings know RNA structure.

    Each base of an RNA is swapped for its complement, and you give how far each nucleotide's embedding moves. Three
    tests, called rungs, ask whether a swap moves stems more than loops (1), whether that holds beyond dinucleotides
    (2), and whether it moves the base's own partner (3). A rung's score is the number of RNA families that pass it.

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
        The columns that every batch has: predictions, references and sequences.
    defaults : dict
        The options of `compute` with their defaults, apart from `seed` and `resamples`.
    inputs : str
        The text that `evaluate` shows as `inputs_description`.

    Examples
    --------
    In this hairpin, a swap moves only the base itself and its partner, so the family passes rung 3.

    >>> import evaluate, nullrow, numpy as np
    >>> sequence, structure = "GCAUGCGUAAAAAAACGCAUGC", "((((((((......))))))))"
    >>> distances = 0.5 * np.eye(22)
    >>> for i in range(8):
    ...     distances[i, 21 - i] = distances[21 - i, i] = 0.2
    >>> metric = evaluate.load(nullrow.metric_path("structure_audit"))
    >>> result = metric.compute(predictions=[distances], references=[structure], sequences=[sequence])
    >>> result["rung1_families"], result["rung3_families"]
    (0.0, 1.0)
    """

    declared = ("predictions", "references", "sequences")
    defaults: ClassVar[dict[str, Any]] = {"rungs": ()}
    inputs = _INPUTS

    def add_batch(self, *, groups: Any = None, **given: Any) -> None:
        """Add RNA families for a later `compute`. A batch that is refused changes nothing.

        Parameters
        ----------
        predictions : list of array-like or None
            For each family of n nucleotides, an array of the shape (n, n, layers), or (n, n) for one layer. Its
            [i, k, layer] is the cosine distance by which swapping base i for its complement moves the embedding of
            nucleotide k. None marks a family that the model skipped.
        references : list of str
            Each family's structure, in dot-bracket or WUSS notation.
        sequences : list of str
            Each family's sequence.
        groups : array-like, optional
            A name for each family, which its relatives share. Give it in every batch or in none.

        Returns
        -------
        None

        Raises
        ------
        InputError
            If a column is missing, an array has the wrong shape, or a value is not a cosine distance.
        """
        super().add_batch(groups=groups, **given)

    def add(self, **item: Any) -> None:
        """Add one RNA family for a later `compute`. The keywords may also be plural, as in `add_batch`.

        Parameters
        ----------
        prediction : array-like or None
            The family's distances, as in `add_batch`, or None if the model skipped it.
        reference : str
            Its structure, in dot-bracket or WUSS notation.
        sequence : str
            Its sequence.
        group : str or int, optional
            A name that its relatives share.

        Returns
        -------
        None
        """
        super().add(**item)

    def compute(self, **keywords: Any) -> Record | None:
        """Run the rungs on the given families and on those added before, for the model and its controls.

        Parameters
        ----------
        predictions : list of array-like or None, optional
            Each further family's distances, as in `add_batch`.
        references : list of str, optional
            Each further family's structure.
        sequences : list of str, optional
            Each further family's sequence.
        groups : array-like, optional
            A name for each further family, which its relatives share. The intervals then resample whole groups.
        rungs : int or list of int, optional
            The rungs to run, such as [1, 2]. By default all three are run.
        seed : int, default=0
            The seed of the shuffled structures and of the intervals.
        resamples : int, default=1000
            The number of bootstrap resamples. With 0 there are no intervals.

        Returns
        -------
        result : dict or None
            Each metric of the calibrated view under its name, such as `rung3_families`, and these keys:

            - `grade`: a letter from A to D, or None if too few families or rungs were tested.
            - `families`: each family's statistics and outcomes. A family is named by its index, from 0.
            - `notes`: warnings about the input, and what the grade assumes.
            - The keys that `Module.compute` gives, such as `summary` and `verdict`. `rows` and `controls` cover both
              the calibrated and the published view.

            In a distributed run, processes other than the first get None.

        Raises
        ------
        InputError
            If there are no families, or an option or a column cannot be used.
        """
        return super().compute(**keywords)

    def _feature(self, name: str) -> Any:
        # `evaluate` hands over Arrow tables only where no column is a list, so the distances are stored as bytes.
        return datasets.Value("large_binary") if name == "predictions" else super()._feature(name)

    def _columns(self, given: Mapping[str, Any]) -> dict[str, Any]:
        sequences = text_column(given["sequences"], "sequences")
        return {
            "predictions": _distance_column(given["predictions"], sequences),
            "references": text_column(given["references"], "references"),
            "sequences": sequences,
        }

    def _checked_options(self, options: Record) -> Record:
        return options | {"rungs": chosen_rungs(options["rungs"])}

    def _measure(self, table: pa.Table, options: Record) -> Record:
        results = analyse(_studies(table, **options))
        families = [
            record | {"family": int(record["family"])} for record in results["families"] if record["scorer"] == MODEL
        ]
        return module_result(results) | {
            "grade": results["verdicts"][0]["grade"],
            "families": sorted(families, key=lambda record: record["family"]),
            "notes": [*_input_warnings(table), UNRELATED],
        }


def _distance_column(predictions: Any, sequences: pa.Array) -> pa.Array:
    """Check each family's distances, and return them as the bytes of float64 arrays. A skipped family is null."""
    if not hasattr(predictions, "__len__") or len(predictions) != len(sequences):
        raise InputError(
            f"The batch has {counted(len(sequences), 'sequence')}. Give predictions as a list with one array of "
            "distances for each."
        )
    cells: list[bytes | None] = []
    for row, (given, sequence) in enumerate(zip(predictions, sequences.to_pylist(), strict=True)):
        if given is None:
            cells.append(None)
        else:
            distances = _checked_distances(given, f"predictions[{row}]", length=len(sequence))
            cells.append(distances.clip(0).astype(np.float64).tobytes())
    return pa.array(cells, pa.large_binary())


def _checked_distances(given: Any, name: str, *, length: int) -> np.ndarray:
    try:
        distances = as_numpy(given)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of numbers. Give the distances.") from error
    if distances.ndim not in (2, 3) or distances.shape[:2] != (length, length) or not distances.size:
        raise InputError(
            f"{name} has the shape {distances.shape}, but its sequence has {length:,} nt. Give the shape ({length}, "
            f"{length}, layers), with a token's distance repeated for each of its nucleotides."
        )
    # Cosines in float32 can fall slightly outside their range.
    if not ((distances > -1e-5) & (distances < 2 + 1e-5)).all():
        raise InputError(f"{name} holds values that are not from 0 to 2. Give cosine distances.")
    return distances


def _studies(table: pa.Table, *, rungs: list[int], seed: int, resamples: int) -> list[Study]:
    """Run the rungs for the model and its controls, and return a study for each view."""
    families = families_of(table["sequences"].to_pylist(), table["references"].to_pylist())
    metrics = metrics_of(rungs)

    def distances_of(row: int, family: RnaFamily) -> np.ndarray:
        cell = table["predictions"][row]
        if not cell.is_valid:
            raise Unscorable("no distances were given")
        length = len(family.sequence)
        return np.frombuffer(cell.as_buffer()).reshape(length, length, -1)

    controls = structure_controls(families, rungs, seed)
    require_testable(controls[CALIBRATED][-1], rungs, "rungs=[1, 2]")
    model = scores_by_view(MODEL, families, distances_of, rungs, seed)
    items = items_of(table, key_columns=("sequences", "references"))
    studies = []
    for view in VIEWS:
        settings = AnalysisSettings(
            metrics,
            primary_metric=metrics[0],
            seed=seed,
            n_resamples=resamples,
            resampling_unit="family" if items.groups is None else "group",
            is_graded=view == CALIBRATED,
        )
        part = Part(WHOLE, items, [model[view], *controls[view]])
        studies.append(Study([part], settings, view=view, kind="structures"))
    return studies


def _input_warnings(table: pa.Table) -> Iterator[str]:
    """Yield warnings about repeated sequences, similarities in place of distances, and pairs that cannot form."""
    sequences = [as_rna(sequence) for sequence in table["sequences"].to_pylist()]
    n_repeats = len(sequences) - len(set(sequences))
    if n_repeats:
        yield (
            f"Warning: {counted(n_repeats, 'family repeats', 'families repeat')} the sequence of another, and every "
            "copy is counted. Give each sequence once."
        )
    medians = [np.median(np.frombuffer(cell.as_buffer())) for cell in table["predictions"] if cell.is_valid]
    if medians and np.median(medians) > 0.9:
        yield "Warning: most values are near 1, as similarities would be. Give distances: one minus the cosine."
    structures = table["references"].to_pylist()
    yield from pairing_warning(
        [StructureRecord(f"family {row}", sequence, structures[row]) for row, sequence in enumerate(sequences)]
    )
