"""Bare distances or residues, measured for a metric module by the same path as `run`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.analysis.results import analyse
from nullrow.bio.letters import letter_counts
from nullrow.core.items import Items, content_keys, single_groups, text_array
from nullrow.core.settings import AnalysisSettings
from nullrow.core.study import WHOLE, Part, Record, Study
from nullrow.errors import InputError, Unscorable
from nullrow.kinds.motifs import controls
from nullrow.kinds.motifs.studies import guessing, guessing_controls
from nullrow.kinds.rna_structure.building import UNRELATED, pairing_warning
from nullrow.kinds.rna_structure.formats import StructureRecord
from nullrow.kinds.rna_structure.rungs import CALIBRATED, VIEWS
from nullrow.kinds.rna_structure.structures import RnaFamily, as_rna
from nullrow.kinds.rna_structure.studies import (
    families_of,
    metrics_of,
    require_testable,
    scores_by_view,
    structure_controls,
)
from nullrow.models.backend import as_numpy
from nullrow.modules.measure import MODEL, module_result
from nullrow.stats.hashing import text_keys


def texts(values: Any, name: str, *, optional: bool = False) -> pa.Array:
    if isinstance(values, str) or not hasattr(values, "__iter__"):
        raise InputError(f"{name} must be a list, with one text for each item.")
    values = values.to_pylist() if hasattr(values, "to_pylist") else list(values)
    for row, value in enumerate(values):
        if not (isinstance(value, str) or (optional and value is None)):
            raise InputError(f"{name}[{row}] is {str(value)[:40]!r}, not text. Give one text for each item.")
    return pa.array(values, pa.large_string())


def flat_distances(predictions: Any, sequences: pa.Array) -> pa.Array:
    if not hasattr(predictions, "__len__") or len(predictions) != len(sequences):
        raise InputError(f"There are {len(sequences):,} sequences. Give a list with an array of distances for each.")
    flat = []
    for row, (given, sequence) in enumerate(zip(predictions, sequences.to_pylist(), strict=True)):
        try:
            values, n = None if given is None else as_numpy(given), len(sequence)
        except (TypeError, ValueError) as error:
            raise InputError(f"predictions[{row}] is not an array of numbers. Give the distances.") from error
        if values is not None and (values.ndim not in (2, 3) or values.shape[:2] != (n, n) or not values.size):
            raise InputError(
                f"predictions[{row}] has the shape {values.shape}, and its sequence {n:,} nt. Give ({n}, {n}, layers), "
                "with a token's distance repeated for each of its nucleotides."
            )
        # Float32 cosines can fall a hair outside their range.
        if values is not None and not ((values > -1e-5) & (values < 2 + 1e-5)).all():
            raise InputError(f"predictions[{row}] holds values that are not from 0 to 2. Give cosine distances.")
        flat.append(None if values is None else values.clip(0).astype(np.float64).tobytes())
    return pa.array(flat, pa.large_binary())


def _items(table: pa.Table, *content: str) -> tuple[Items, str]:
    """Named by their places, and keyed by what they hold, so that their order changes no number."""
    grouped = "groups" in table.column_names
    keys = content_keys(
        [text_keys(text_array(table[name]).fill_null("")) for name in (*content, *["groups"] * grouped)]
    )
    groups = single_groups(table["groups"]) if grouped else None
    return Items(
        text_array(np.arange(len(table))), keys, np.ones(len(table)), groups=groups
    ), "group" if grouped else ""


def _oddities(table: pa.Table) -> Iterator[str]:
    if repeats := len(table) - len({as_rna(each) for each in table["sequences"].to_pylist()}):
        yield f"Warning: {repeats:,} of the families repeat another's sequence, and each is counted. Give it once."
    medians = [np.median(np.frombuffer(each.as_buffer())) for each in table["predictions"] if each.is_valid]
    if medians and np.median(medians) > 0.9:
        yield "Warning: most values are near 1, as similarities would be. Give distances: one minus the cosine."


def structures(table: pa.Table, *, rungs: list[int], seed: int, resamples: int) -> Record:
    sequences, annotations = table["sequences"].to_pylist(), table["references"].to_pylist()
    panel, metrics = families_of(sequences, annotations), metrics_of(rungs)

    def distances(row: int, family: RnaFamily) -> np.ndarray:
        if not table["predictions"][row].is_valid:
            raise Unscorable("no distances were given")
        return np.frombuffer(table["predictions"][row].as_buffer()).reshape(
            len(family.sequence), len(family.sequence), -1
        )

    controls = structure_controls(panel, rungs, seed)
    require_testable(controls[CALIBRATED][-1], rungs, "rungs=[1, 2]")
    model, (items, unit) = (
        scores_by_view(MODEL, panel, distances, rungs, seed),
        _items(table, "sequences", "references"),
    )
    shared: Record = {"seed": seed, "n_resamples": resamples, "resampling_unit": unit or "family"}
    results = analyse(
        [
            Study(
                [Part(WHOLE, items, [model[view], *controls[view]])],
                AnalysisSettings(metrics, metrics[0], is_graded=view == CALIBRATED, **shared),
                view=view,
                kind="structures",
            )
            for view in VIEWS
        ]
    )
    families = [each | {"family": int(each["family"])} for each in results["families"] if each["scorer"] == MODEL]
    named = [StructureRecord(f"family {at}", as_rna(each), annotations[at]) for at, each in enumerate(sequences)]
    return module_result(results, None) | {
        "grade": results["verdicts"][0]["grade"],
        "families": sorted(families, key=lambda each: each["family"]),
        "notes": [*_oddities(table), *pairing_warning(named), UNRELATED],
    }


def letters(values: Any, name: str, *, single: bool) -> pa.Array:
    column = pc.ascii_upper(texts(values, name, optional=not single))
    wrong = pc.invert(pc.match_substring_regex(column, "^[A-Z]$" if single else "^[A-Z]+$"))
    if (row := pc.index(wrong, True).as_py()) >= 0:
        raise InputError(f"{name}[{row}] is {column[row].as_py()[:40]!r}. Give one letter for each masked position.")
    return column


def motifs(table: pa.Table, *, alphabet: str, training_sequences: pa.Array | None, seed: int, resamples: int) -> Record:
    guessed, true = (letter_counts(text_array(table[name]).fill_null(""), alphabet) for name in table.column_names[:2])
    if (row := int(true[:, -1].argmax())) or true[0, -1]:
        raise InputError(f"references[{row}] is {table['references'][row]}, which {alphabet} lacks. Pass alphabet.")
    if (whole := (guessed[:, :-1] > 1).any(axis=1)).any():
        raise InputError(
            f"predictions[{int(whole.argmax())}] repeats a letter. Give one item for each masked position."
        )
    # A guess from outside the alphabet is a wrong one, so it keeps its column.
    preferences = np.where(guessed.any(axis=1, keepdims=True), guessed > 0, np.nan)
    (items, unit), truth, others = _items(table, "predictions", "references"), true.argmax(axis=1), {}
    if training_sequences is not None:
        counts = letter_counts(pc.ascii_upper(training_sequences), alphabet)[:, :-1]
        others["background"] = controls.background(counts, len(truth))
    scorers = [
        guessing(MODEL, preferences, truth),
        *guessing_controls(items.keys, truth, len(alphabet), seed, **others),
    ]
    settings = AnalysisSettings(
        ["motif_recovery"], "motif_recovery", seed=seed, n_resamples=resamples, resampling_unit=unit or "item"
    )
    return module_result(analyse([Study([Part(WHOLE, items, scorers)], settings, kind="families")]), None)
