"""This module reads splicing scores from the VCF files of SpliceAI and Pangolin, and from Pangolin's CSV files."""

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
    """Where the allele is in its file, such as "line 7"."""
    id: str
    """The record's id, or "." if it has none or has several alleles."""
    locus: str
    """The variant as the function `locus` writes it."""
    score: float
    """The score, or NaN if there is none."""
    reason: str | None
    """Why there is no score, or None if there is one."""


class VcfRecord(NamedTuple):
    """One line of a VCF file. `alleles` holds its alternative alleles, and `info` the entries of its INFO field."""

    place: str
    id: str
    chromosome: str
    position: str
    reference: str
    alleles: list[str]
    info: dict[str, str]


def locus(chromosome: str, position: object, reference: str, alternative: str) -> str:
    """Name a variant as CHROM:POS:REF:ALT, in upper case and without a leading "chr".

    >>> locus("chrX", 7, "c", "T")
    'X:7:C:T'
    """
    return f"{chromosome.upper().removeprefix('CHR')}:{position}:{reference.upper()}:{alternative.upper()}"


def _spliceai_values(annotation: str, alleles: list[str], index: int) -> list[float] | str:
    """Return an allele's delta scores in all genes. A gene's entry starts ALLELE|SYMBOL|DS_AG|DS_AL|DS_DG|DS_DL."""
    delta_scores: list[float] = []
    for gene in annotation.split(","):
        fields = gene.split("|")
        if len(fields) < 6:
            raise ValueError
        if fields[0] == alleles[index]:
            delta_scores += [float(value) for value in fields[2:6] if value != "."]
    return delta_scores or "SpliceAI gave no value"


def _pangolin_values(annotation: str, alleles: list[str], index: int) -> list[float] | str:
    """Return the sizes of an allele's gains and losses in all genes. Each is written as |POSITION:CHANGE."""
    # Some versions put nothing between two genes.
    changes = re.findall(rf"\|-?\d+:({_NUMBER})(?=[|,A-Z]|$)", annotation)
    n_positions = len(re.findall(r"\|-?\d+:", annotation))
    looks_like_pangolin = "|" in annotation or annotation.startswith("ENS")
    if len(changes) < n_positions or not looks_like_pangolin:
        raise ValueError
    if index > 0:  # Pangolin scores a record's first allele only.
        return "Pangolin gave no value"
    # Without a cutoff, Pangolin gives each gene its largest gain and its largest loss.
    return [abs(float(change)) for change in changes] or "below the cutoff that Pangolin was run with (-s)"


class _Tool(NamedTuple):
    """How to read one tool's annotations."""

    values: Callable[[str, list[str], int], list[float] | str]
    """Takes an annotation, the record's alleles and the index of one. It returns that allele's values, or the reason
    why there are none, and raises `ValueError` if the annotation is malformed."""
    rule: str
    """How those values become one score, in words for the report."""


_TOOLS = {
    "SpliceAI": _Tool(_spliceai_values, "the largest of SpliceAI's four delta scores, over all genes"),
    "Pangolin": _Tool(_pangolin_values, "the largest absolute gain or loss in Pangolin's output, over all genes"),
}


def is_vcf(text: str) -> bool:
    """Return whether the text starts like a VCF file."""
    return bool(_VCF_START.match(text))


def vcf_records(text: str, name: str) -> Iterator[VcfRecord]:
    """Yield the records in the text of a VCF file. `name` names the file in messages."""
    for number, fields in tabbed_lines(text):
        if fields[0].lstrip('"').startswith("#"):
            continue
        if len(fields) < 8 or not fields[1].isdecimal() or fields[0].startswith('"') or fields[7].startswith('"'):
            fix = quoting_hint(fields) or " Use the file as the tool wrote it, or save it as tab-delimited text."
            raise InputError(
                f"{name}, line {number}: this line does not have the 8 tab-separated fields of VCF, with a whole "
                f"number as the position.{fix}"
            )
        chromosome, position, record_id, reference, alternatives = fields[:5]
        info = {}
        for entry in fields[7].split(";"):
            key, _, value = entry.strip().partition("=")
            info[key] = value
        yield VcfRecord(
            place=f"line {number}",
            id=record_id,
            chromosome=chromosome,
            position=str(int(position)),
            reference=reference,
            alleles=[allele.strip() for allele in alternatives.split(",")],
            info=info,
        )


def is_annotation(table: Table, column: str) -> bool:
    """Return whether a column is named after SpliceAI or Pangolin and holds annotations instead of plain scores."""
    if not any(table.find(tool) == table.require(column) for tool in _TOOLS):
        return False
    return bool(pc.any(pc.match_substring(table.text(column), "|")).as_py())


def is_annotated_table(table: Table) -> bool:
    """Return whether a table has a column of annotations, as Pangolin writes when its input is a CSV file."""
    return any(is_annotation(table, tool) for tool in _TOOLS if table.find(tool))


def table_records(table: Table, id_column: str | None) -> Iterator[VcfRecord]:
    """Yield each row of an annotated table as a VCF record."""
    loci = zip(*(table.text(header, required=True).to_pylist() for header in LOCUS_HEADERS), strict=True)
    ids = table.text(id_column).fill_null(".").to_pylist() if id_column else ["."] * len(table)
    tools = [tool for tool in _TOOLS if table.find(tool) and is_annotation(table, tool)]
    annotations = {tool: table.text(tool).to_pylist() for tool in tools}
    for row, (chromosome, position, reference, alternative) in enumerate(loci):
        info = {tool: cells[row] for tool, cells in annotations.items() if cells[row]}
        yield VcfRecord(
            place=f"row {row + 1}",
            id=ids[row],
            chromosome=chromosome,
            position=position,
            reference=reference,
            alleles=[alternative],
            info=info,
        )


def read_calls(records: Iterable[VcfRecord], name: str) -> dict[str, tuple[str, list[Call]]]:
    """Return, for each tool that annotated the records, its rule for making one score and a call for each variant."""
    records = list(records)
    tools = [tool for tool in _TOOLS if any(tool in record.info for record in records)]
    if not tools:
        raise InputError(f"{name} has no SpliceAI= or Pangolin= annotation. Give the tool's output, not its input.")
    return {tool: (_TOOLS[tool].rule, _one_for_each_variant(_calls(records, tool, name))) for tool in tools}


def _calls(records: list[VcfRecord], tool: str, name: str) -> Iterator[Call]:
    """Yield one tool's call for each allele of each record."""
    for record in records:
        call_id = record.id if len(record.alleles) == 1 else "."
        for index, allele in enumerate(record.alleles):
            values = _values_or_reason(record, index, tool=tool, name=name)
            variant = locus(record.chromosome, record.position, record.reference, allele)
            if isinstance(values, str):
                yield Call(place=record.place, id=call_id, locus=variant, score=np.nan, reason=values)
            else:
                yield Call(place=record.place, id=call_id, locus=variant, score=max(values), reason=None)


def _values_or_reason(record: VcfRecord, index: int, *, tool: str, name: str) -> list[float] | str:
    """Return a tool's values for one allele, or the reason why it has none. Refuse a malformed annotation."""
    if tool not in record.info:
        return f"no {tool} annotation"
    annotation = record.info[tool]
    if annotation == ".":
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
    """Keep each variant's largest score. SpliceAI's precomputed files give it a line for each gene that it lies in."""
    best: dict[tuple[str, str], Call] = {}
    for call in calls:
        known = best.setdefault((call.id, call.locus), call)
        if call.reason is None and (known.reason is not None or call.score > known.score):
            best[call.id, call.locus] = call
    return list(best.values())
