"""This module labels operon pairs from a user's own copy of RegulonDB (Salgado et al. 2024).

RegulonDB may not be redistributed. Its transcription units are runs of genes that are transcribed into one RNA.
"""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from nullrow.errors import InputError
from nullrow.io.reading import read_text
from nullrow.io.tabbed import tabbed_lines
from nullrow.io.tables import Table
from nullrow.kinds.pairs.building.operons import LEAST_READS


def _read_columns(path: Path, *names: str) -> list[list[str]]:
    """Return each row's cells in the named columns. RegulonDB numbers its headers, as `1)tuId`, and quotes nothing."""
    lines = [cells for _, cells in tabbed_lines(read_text(path)) if not cells[0].startswith("#")]
    header = [re.sub(r"^\d+\)", "", cell.strip()).strip().lower() for cell in lines[0]] if lines else []
    if lacking := [name for name in names if name.lower() not in header]:
        raise InputError(
            f"{path} has no header with {lacking[0]!r}. The old layout without a header cannot be read: "
            "download the file from RegulonDB 12 or later."
        )
    places = [header.index(name.lower()) for name in names]
    return [[cells[at].strip() if at < len(cells) else "" for at in places] for cells in lines[1:]]


def _locus_tags_by_name(products_file: Path) -> defaultdict[str, set[str]]:
    locus_tags = defaultdict(set)
    for name, tag in _read_columns(products_file, "geneName", "bnumber"):
        if tag:
            locus_tags[name].add(tag)
    return locus_tags


def _label_pairs(shared_units: list[set[int]], trusted_units: set[int]) -> np.ndarray:
    """Return 1 for a pair that shares a trusted unit, 0 for one that shares no unit, and NaN for the others."""
    label = np.full(len(shared_units), np.nan)
    for row, units in enumerate(shared_units):
        if not units:
            label[row] = 0
        elif units & trusted_units:
            label[row] = 1
    return label


def labels(units_file: Path, products_file: Path, items: Table) -> dict[str, np.ndarray]:
    """Return four columns of labels for the pairs of genes in `items`.

    A pair gets 1 if it shares a transcription unit with the evidence that the column asks for, 0 if it shares no unit,
    and NaN otherwise. `label` asks for experimental evidence, `label_strong` for a confirmed or strong unit, and
    `label_any` for nothing. `label_exprneg` is `label`, but keeps a 0 only where both genes are expressed.
    """
    locus_tags = _locus_tags_by_name(products_file)
    unit_rows = _read_columns(units_file, "tuGenes", "tuEvidence", "confidenceLevel")
    units_by_tag: dict[str, set[int]] = defaultdict(set)
    experimental_units = set()
    strong_units = set()
    for unit, (genes, evidence, confidence) in enumerate(unit_rows):
        for gene in genes.split(";"):
            for tag in locus_tags[gene.strip()]:
                units_by_tag[tag].add(unit)
        if any(code.strip().startswith("EXP") for code in re.split(r"[;\[\]]", evidence)):
            experimental_units.add(unit)
        if confidence.startswith(("C", "S")):  # These stand for confirmed and strong.
            strong_units.add(unit)
    if not experimental_units:
        raise InputError(f"{units_file} has no evidence code that starts with EXP. Use RegulonDB's full TUSet file.")

    pairs = zip(items.text("locus_a").to_pylist(), items.text("locus_b").to_pylist(), strict=True)
    shared_units = [units_by_tag[first] & units_by_tag[second] for first, second in pairs]
    if not any(shared_units):
        raise InputError(
            f"No pair of {items.name} shares a transcription unit of {units_file}. Check that the locus tags are "
            "b-numbers, such as b0001."
        )

    both_expressed = np.minimum(items.numbers("reads_expr_a"), items.numbers("reads_expr_b")) >= LEAST_READS
    primary = _label_pairs(shared_units, experimental_units)
    return {
        "label": primary,
        "label_strong": _label_pairs(shared_units, strong_units),
        "label_exprneg": np.where((primary == 0) & ~both_expressed, np.nan, primary),
        "label_any": _label_pairs(shared_units, set(range(len(unit_rows)))),
    }
