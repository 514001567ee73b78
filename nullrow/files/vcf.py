"""Scores from the VCF files that SpliceAI and Pangolin write."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nullrow.errors import InputError

_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"


@dataclass
class Call:
    """One alternative allele of one record."""

    line: int
    id: str
    locus: str
    score: float
    reason: str | None


def locus(chromosome: str, position: object, reference: str, alternative: str) -> str:
    """
    >>> locus("chrX", 7, "c", "T")
    'X:7:C:T'
    """
    return f"{chromosome.upper().removeprefix('CHR')}:{position}:{reference.upper()}:{alternative.upper()}"


def _spliceai(annotation: str, alleles: list[str], index: int) -> list[float]:
    genes = [gene.split("|") for gene in annotation.split(",")]
    if any(len(fields) < 6 for fields in genes):
        raise ValueError
    return [float(value) for fields in genes if fields[0] == alleles[index] for value in fields[2:6] if value != "."]


def _pangolin(annotation: str, alleles: list[str], index: int) -> list[float]:
    # Pangolin scores a record's first allele only. Some versions put nothing between two genes.
    changes = re.findall(rf"\|-?\d+:({_NUMBER})(?=\|)", annotation)
    if not changes and "|" not in annotation and annotation != ".":
        raise ValueError
    return [] if index else [abs(float(change)) for change in changes]


_TOOLS: dict[str, tuple[Callable[[str, list[str], int], list[float]], str]] = {
    "SpliceAI": (_spliceai, "the largest of SpliceAI's four delta scores, over all genes"),
    "Pangolin": (_pangolin, "the largest absolute gain or loss in Pangolin's output, over all genes"),
}


def is_vcf(data: bytes) -> bool:
    return data[:64].lstrip(b"\xef\xbb\xbf \r\n").startswith((b"##fileformat=VCF", b"#CHROM\tPOS"))


def read_calls(text: str, name: str) -> dict[str, tuple[str, list[Call]]]:
    """For each tool that annotated the file: the rule that makes one score, and its calls."""
    tools = [tool for tool in _TOOLS if re.search(rf"[\t;]{tool}=", text)]
    if not tools:
        raise InputError(f"{name} has no SpliceAI= or Pangolin= annotation. Give the tool's output, not its input.")
    calls: dict[str, list[Call]] = {tool: [] for tool in tools}
    for number, line in enumerate(text.splitlines(), 1):
        if line.startswith("#") or not line.strip():
            continue
        fields = line.split("\t")
        if len(fields) < 8:
            raise InputError(
                f"{name}, line {number}: {len(fields)} tab-separated fields, where VCF has 8. Write it again."
            )
        info = dict(entry.partition("=")[::2] for entry in fields[7].strip().split(";"))
        alleles = fields[4].split(",")
        for tool in tools:
            for index, allele in enumerate(alleles):
                try:
                    values = _TOOLS[tool][0](info[tool], alleles, index) if info.get(tool, ".") != "." else []
                    if not np.isfinite(values).all():
                        raise ValueError
                except ValueError:
                    problem = f"{info[tool][:80]!r} is not a {tool} annotation"
                    raise InputError(f"{name}, line {number}: {problem}. Use the tool's output unchanged.") from None
                reason = None if values else f"{tool} gave no value" if tool in info else f"no {tool} annotation"
                identifier = fields[2] if len(alleles) == 1 else "."
                place = locus(fields[0], fields[1], fields[3], allele)
                calls[tool].append(Call(number, identifier, place, max(values, default=np.nan), reason))
    return {tool: (_TOOLS[tool][1], calls[tool]) for tool in tools}
