"""Scores from the VCF files that SpliceAI and Pangolin write, and from Pangolin's CSV files."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from nullrow.errors import InputError
from nullrow.io.tabbed import quoting_hint, tabbed_lines
from nullrow.io.tables import Table

_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]\d+)?"
_VCF_START = re.compile(r'\s*"?(##fileformat=VCF|#CHROM"?\t"?POS)')
LOCUS_HEADERS = ("CHROM", "POS", "REF", "ALT")


@dataclass
class Call:
    """One tool's score for one alternative allele."""

    place: str
    """Where it stands in its file."""
    id: str
    locus: str
    score: float
    reason: str | None


class VcfRecord(NamedTuple):
    """One line of a VCF file."""

    place: str
    id: str
    chromosome: str
    position: str
    reference: str
    alleles: list[str]
    info: dict[str, str]


def locus(chromosome: str, position: object, reference: str, alternative: str) -> str:
    """
    >>> locus("chrX", 7, "c", "T")
    'X:7:C:T'
    """
    return f"{chromosome.upper().removeprefix('CHR')}:{position}:{reference.upper()}:{alternative.upper()}"


def _spliceai(annotation: str, alleles: list[str], index: int) -> list[float] | str:
    genes = [gene.split("|") for gene in annotation.split(",")]
    if any(len(fields) < 6 for fields in genes):
        raise ValueError
    values = [value for fields in genes if fields[0] == alleles[index] for value in fields[2:6] if value != "."]
    return list(map(float, values)) or "SpliceAI gave no value"


def _pangolin(annotation: str, alleles: list[str], index: int) -> list[float] | str:
    # Some versions put nothing between two genes.
    changes = re.findall(rf"\|-?\d+:({_NUMBER})(?=[|,A-Z]|$)", annotation)
    if len(changes) < len(re.findall(r"\|-?\d+:", annotation)) or not (
        "|" in annotation or annotation.startswith("ENS")
    ):
        raise ValueError
    if index:  # Pangolin scores a record's first allele only.
        return "Pangolin gave no value"
    # Without a cutoff, Pangolin gives each gene its largest gain and its largest loss.
    return [abs(float(change)) for change in changes] or "below the cutoff that Pangolin was run with (-s)"


class _Tool(NamedTuple):
    values: Callable[[str, list[str], int], list[float] | str]
    """Reads an annotation for one of the alleles. It returns the values, or why there are none."""
    rule: str


_TOOLS = {
    "SpliceAI": _Tool(_spliceai, "the largest of SpliceAI's four delta scores, over all genes"),
    "Pangolin": _Tool(_pangolin, "the largest absolute gain or loss in Pangolin's output, over all genes"),
}


def is_vcf(text: str) -> bool:
    return bool(_VCF_START.match(text))


def vcf_records(text: str, name: str) -> Iterator[VcfRecord]:
    for number, fields in tabbed_lines(text):
        if fields[0].lstrip('"').startswith("#"):
            continue
        if len(fields) < 8 or not fields[1].isdecimal() or fields[0].startswith('"') or fields[7].startswith('"'):
            raise InputError(
                f"{name}, line {number}: not the 8 tab-separated fields of VCF, with a whole number as the position."
                f"{quoting_hint(fields) or ' Use the file as the tool wrote it, or save it as tab-delimited text.'}"
            )
        info = dict(entry.strip().partition("=")[::2] for entry in fields[7].split(";"))
        alleles = [allele.strip() for allele in fields[4].split(",")]
        yield VcfRecord(f"line {number}", fields[2], fields[0], str(int(fields[1])), fields[3], alleles, info)


def is_annotation(table: Table, column: str) -> bool:
    """Whether a column holds a tool's annotations, and no plain scores."""
    if not any(table.find(tool) == table.require(column) for tool in _TOOLS):
        return False
    return bool(pc.any(pc.match_substring(table.text(column), "|")).as_py())


def is_annotated_table(table: Table) -> bool:
    """Pangolin writes a table where it was given one, with its annotation in a column of its name."""
    return any(is_annotation(table, tool) for tool in _TOOLS if table.find(tool))


def table_records(table: Table, id_column: str | None) -> Iterator[VcfRecord]:
    loci = zip(*(table.text(header, required=True).to_pylist() for header in LOCUS_HEADERS), strict=True)
    ids = table.text(id_column).fill_null(".").to_pylist() if id_column else ["."] * len(table)
    tools = [tool for tool in _TOOLS if table.find(tool) and is_annotation(table, tool)]
    annotations = {tool: table.text(tool).to_pylist() for tool in tools}
    for row, (chromosome, position, reference, alternative) in enumerate(loci):
        info = {tool: cells[row] for tool, cells in annotations.items() if cells[row]}
        yield VcfRecord(f"row {row + 1}", ids[row], chromosome, position, reference, [alternative], info)


def read_calls(records: Iterable[VcfRecord], name: str) -> dict[str, tuple[str, list[Call]]]:
    """For each tool that annotated the file: the rule that makes one score, and its calls."""
    records = list(records)
    tools = [tool for tool in _TOOLS if any(tool in record.info for record in records)]
    if not tools:
        raise InputError(f"{name} has no SpliceAI= or Pangolin= annotation. Give the tool's output, not its input.")
    return {tool: (_TOOLS[tool].rule, _one_for_each_variant(_calls(records, tool, name))) for tool in tools}


def _calls(records: list[VcfRecord], tool: str, name: str) -> Iterator[Call]:
    for record in records:
        for index, allele in enumerate(record.alleles):
            values = _values(record, index, tool, name)
            identifier = record.id if len(record.alleles) == 1 else "."
            place = locus(record.chromosome, record.position, record.reference, allele)
            if isinstance(values, str):
                yield Call(record.place, identifier, place, np.nan, values)
            else:
                yield Call(record.place, identifier, place, max(values), None)


def _values(record: VcfRecord, index: int, tool: str, name: str) -> list[float] | str:
    if tool not in record.info:
        return f"no {tool} annotation"
    if (annotation := record.info[tool]) == ".":
        return f"{tool} gave no value"
    try:
        values = _TOOLS[tool].values(annotation, record.alleles, index)
        if isinstance(values, str) or np.isfinite(values).all():
            return values
    except ValueError:
        pass
    raise InputError(
        f"{name}, {record.place}: {annotation[:80]!r} is not a {tool} annotation. Use the tool's output unchanged."
    )


def _one_for_each_variant(calls: Iterable[Call]) -> list[Call]:
    """SpliceAI's precomputed files give a variant one line for each gene that it lies in. The largest score counts."""
    best: dict[tuple[str, str], Call] = {}
    for call in calls:
        known = best.setdefault((call.id, call.locus), call)
        if call.reason is None and not call.score <= known.score:
            best[call.id, call.locus] = call
    return list(best.values())
