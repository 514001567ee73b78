"""Operon labels from a user's own copy of RegulonDB (Salgado et al. 2024), which may not be redistributed."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from nullrow.errors import InputError
from nullrow.io.reading import read_text
from nullrow.io.tabbed import tabbed_lines
from nullrow.io.tables import Table
from nullrow.kinds.pairs.building.operons import LEAST_READS


def _read(path: Path, *names: str) -> list[list[str]]:
    """The named columns. RegulonDB numbers its headers, like `1)tuId`, and quotes nothing."""
    lines = [cells for _, cells in tabbed_lines(read_text(path)) if not cells[0].startswith("#")]
    header = [re.sub(r"^\d+\)", "", cell.strip()).strip().lower() for cell in lines[0]] if lines else []
    if lacking := [name for name in names if name.lower() not in header]:
        raise InputError(
            f"{path} has no header with {lacking[0]!r}. The old layout without a header cannot be read: "
            "download the file from RegulonDB 12 or later."
        )
    places = [header.index(name.lower()) for name in names]
    return [[cells[at].strip() if at < len(cells) else "" for at in places] for cells in lines[1:]]


def labels(units_file: Path, products_file: Path, items: Table) -> dict[str, np.ndarray]:
    """1 for a shared unit with the evidence that a column asks for, 0 for no shared unit, and NaN between."""
    locus_tags: dict[str, set[str]] = defaultdict(set)
    for name, tag in _read(products_file, "geneName", "bnumber"):
        locus_tags[name] |= {tag} - {""}
    units_of: dict[str, set[int]] = defaultdict(set)
    experimental, strong = set(), set()
    for unit, (genes, evidence, confidence) in enumerate(_read(units_file, "tuGenes", "tuEvidence", "confidenceLevel")):
        for tag in (tag for gene in genes.split(";") for tag in locus_tags[gene.strip()]):
            units_of[tag].add(unit)
        if any(code.strip().startswith("EXP") for code in re.split(r"[;\[\]]", evidence)):
            experimental.add(unit)
        if confidence[:1] in ("C", "S"):
            strong.add(unit)
    if not experimental:
        raise InputError(f"{units_file} has no evidence code that starts with EXP. Use RegulonDB's full TUSet file.")

    ends = zip(*(items.text(column).to_pylist() for column in ("locus_a", "locus_b")), strict=True)
    shared = [units_of[first] & units_of[second] for first, second in ends]
    if not any(shared):
        raise InputError(
            f"No pair of {items.name} shares a unit of {units_file}. Check that the locus tags are b-numbers."
        )

    def label(counted: set[int] | None) -> np.ndarray:
        return np.array(
            [0 if not units else 1 if counted is None or units & counted else np.nan for units in shared], float
        )

    expressed = np.minimum(items.numbers("reads_expr_a"), items.numbers("reads_expr_b")) >= LEAST_READS
    primary = label(experimental)
    return {
        "label": primary,
        "label_strong": label(strong),
        "label_exprneg": np.where((primary == 0) & ~expressed, np.nan, primary),
        "label_any": label(None),
    }
