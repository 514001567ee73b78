"""Interaction screens as pairs of genes, and the two kinds of negatives."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nullrow.bio.genomes.annotation import Genome
from nullrow.errors import InputError, listing
from nullrow.io.cells import as_text
from nullrow.io.reading import read_content
from nullrow.io.tabbed import tabbed_lines
from nullrow.io.tables import ROW_NAMES, Table, parse_table

Pair = tuple[int, int]
EVIDENCE_HEADERS = (("neighborhood", "neighbourhood"), ("fusion",), ("cooccurence", "cooccurrence"))
GENETIC, NOT_PHYSICAL, NEGATIVE = "genetic", "not physical", "negative"
_GENETIC_TYPE = re.compile(r"genetic|MI:(0208|2402|236[89]|237[0-8])", re.IGNORECASE)
"""MI:2368 to MI:2378 are BioGRID's kinds of genetic interaction, such as synthetic lethality."""
_GENETIC_METHOD = re.compile(r"genetic interference|MI:0254", re.IGNORECASE)
_COLOCALISATION = re.compile(r"colocalization|MI:0403", re.IGNORECASE)
_MITAB_HEADER = re.compile(r"#?\s*ID(\(s\))? interactor", re.IGNORECASE)
_MITAB_FIELDS = 15
_BIOGRID_NAMES = ("Systematic Name", "SWISS-PROT Accessions", "Official Symbol")
_SWAPS_AN_EDGE = 30


class Row(NamedTuple):
    first: list[str]
    second: list[str]
    """Each interactor's names, the most reliable first."""
    taxa: tuple[str, str] | None = None
    why_no_positive: str | None = None
    """For a genetic interaction, or a tested pair that did not interact."""


def _mitab(lines: list[list[str]]) -> list[Row]:
    def names(cells: list[str], side: int) -> list[str]:
        ids = [
            entry.partition(":")[2].partition("(")[0].strip('"')
            for at in (side, 2 + side)
            for entry in cells[at].split("|")
        ]
        kinds = ("locus name", "orf name", "gene name")
        return ids + [name for kind in kinds for name in re.findall(rf':"?([^|:"(]+)"?\({kind}\)', cells[4 + side])]

    def taxon(cell: str) -> str:
        return cell.partition(":")[2].partition("(")[0].partition("|")[0]

    def why_no_positive(cells: list[str]) -> str | None:
        if _GENETIC_TYPE.search(cells[11]) or _GENETIC_METHOD.search(cells[6]):
            return GENETIC
        if _COLOCALISATION.search(cells[11]):
            return NOT_PHYSICAL
        return NEGATIVE if "".join(cells[35:36]).lower() == "true" else None

    return [
        Row(names(cells, 0), names(cells, 1), (taxon(cells[9]), taxon(cells[10])), why_no_positive(cells))
        for cells in lines
        if not (cells[0].startswith("#") or _MITAB_HEADER.match(cells[0]))
    ]


def _biogrid(lines: list[list[str]], path: Path) -> list[Row]:
    rows = []
    for cells in (cells for cells in lines if cells != lines[0]):
        named = dict(zip(lines[0], cells, strict=False))
        try:
            first, second = (
                [name for kind in _BIOGRID_NAMES for name in named[f"{kind} Interactor {side}"].split("|")]
                for side in "AB"
            )
            taxa = named["Organism ID Interactor A"], named["Organism ID Interactor B"]
            rows.append(Row(first, second, taxa, None if named["Experimental System Type"] == "physical" else GENETIC))
        except KeyError as error:
            raise InputError(f"{path} lacks the column {error}. Download BioGRID's TAB 3.0 format.") from error
    return rows


def _two_columns(table: Table, genome: Genome) -> list[Row]:
    places = [at for at, header in enumerate(table.columns) if header not in ("", ROW_NAMES)][:2]
    if len(places) < 2:
        raise InputError(f"{table.name} has one column. Give two genes a row.")
    header = [table.columns[at] for at in places]
    columns = [as_text(table.grid.data.column(at).combine_chunks()).fill_null("").to_pylist() for at in places]
    interacts, unclear = np.ones(len(table), bool), []
    for column in filter(None, table.columns[places[1] + 1 :]):
        with suppress(InputError):
            values = table.numbers(column)
            if np.isin(values, (0, 1)).all() and not values.all():
                unclear.append(column)
    if table.find("label"):
        interacts = table.numbers("label") == 1
    elif unclear:
        raise InputError(
            f"{table.name} has a column of 0 and 1 ({unclear[0]!r}), and every row would count as a positive. "
            "Name it 'label', or remove it."
        )
    rows = [
        Row([first], [second], why_no_positive=None if kept else NEGATIVE)
        for first, second, kept in zip(*columns, interacts.tolist(), strict=True)
    ]
    return [Row(header[:1], header[1:])] * (genome.find(header) is not None) + rows


def read_rows(path: Path, genome: Genome) -> list[Row]:
    content = read_content(path)
    head = [cells for _, cells in tabbed_lines(content[:100_000])] if isinstance(content, str) else []
    first = next((cells for cells in head if len(cells) >= _MITAB_FIELDS), [""])
    is_biogrid = "BioGRID Interaction ID" in first[0]
    is_mitab = _MITAB_HEADER.match(first[0]) or any("taxid:" in cell for cell in first)
    if isinstance(content, bytes) or not (is_biogrid or is_mitab):
        return _two_columns(parse_table(content, str(path), ()), genome)
    lines = [cells for _, cells in tabbed_lines(content) if len(cells) >= _MITAB_FIELDS or not cells[0].startswith("#")]
    if short := next((cells for cells in lines if len(cells) < _MITAB_FIELDS), None):
        raise InputError(
            f"{path}: the row of {short[0][:40]!r} has {len(short)} fields, and needs at least {_MITAB_FIELDS}. Get a "
            "fresh copy."
        )
    return _biogrid(lines, path) if is_biogrid else _mitab(lines)


@dataclass
class Screen:
    name: str
    pairs: list[Pair]
    note: str
    conflict: str | None = None
    """A sentence on the pairs that are listed both as interacting and as not."""


def read_screen(path: Path, name: str, genome: Genome, taxa: list[str]) -> Screen:
    """Without `taxa`, a file of several species gives the one whose rows map best."""
    rows = read_rows(path, genome)
    genes = [(genome.find(row.first), genome.find(row.second)) for row in rows]
    mapped = Counter(
        row.taxa[0]
        for row, pair in zip(rows, genes, strict=True)
        if row.taxa and not row.why_no_positive and None not in pair
    )
    taxa = taxa or [taxon for taxon, _ in mapped.most_common(1)]
    pairs: set[Pair] = set()
    negatives: set[Pair] = set()
    dropped: Counter[str] = Counter()
    unmapped = set()
    for row, (a, b) in zip(rows, genes, strict=True):
        if row.why_no_positive:
            dropped[row.why_no_positive] += 1
            if row.why_no_positive == NEGATIVE and a is not None and b is not None:
                negatives.add((min(a, b), max(a, b)))
        elif row.taxa and not set(row.taxa) <= set(taxa):
            dropped["of another taxon"] += 1
        elif a is None or b is None:
            dropped["with an unmapped id"] += 1
            unmapped |= {names[0] for names, gene in ((row.first, a), (row.second, b)) if gene is None}
        elif a == b or genome.contig[a] != genome.contig[b]:
            dropped["self pairs" if a == b else "across contigs"] += 1
        elif (min(a, b), max(a, b)) in pairs:
            dropped["repeats"] += 1
        else:
            pairs.add((min(a, b), max(a, b)))
    left_out = ", ".join(f"{count:,} {why}" for why, count in dropped.most_common()) or "none"
    left_out += f"; {len(unmapped):,} unmapped ids, such as {listing(sorted(unmapped)[:3])}" if unmapped else ""
    if len(pairs) <= dropped["with an unmapped id"]:
        raise InputError(
            f"{path} gives {len(pairs):,} pairs of {genome.name} (left out: {left_out}). Check the species, "
            "and name genes by locus tag or name."
        )
    species = f" of taxon {listing(taxa)}" if rows[0].taxa else ""
    note = f"{name}: {len(pairs):,} pairs{species} from {len(rows):,} rows. Left out: {left_out}."
    both = [" and ".join(genome.genes[gene].names[0] for gene in pair) for pair in sorted(pairs & negatives)]
    conflict = (
        f"{name} lists {len(both):,} pairs both as interacting and as not, in either order: {listing(both, 3)}. They "
        "count as interacting."
    )
    return Screen(name, sorted(pairs), note, conflict if both else None)


def read_evidence(table: Table, genome: Genome) -> set[Pair]:
    """The pairs with neighbourhood, fusion or co-occurrence evidence, from a table like STRING's detailed links."""
    channels = [header for headers in EVIDENCE_HEADERS if (header := table.find(*headers))]
    if not channels:
        table.require(*(headers[0] for headers in EVIDENCE_HEADERS))
    rows = np.flatnonzero(np.any([table.numbers(header) > 0 for header in channels], axis=0))
    ends = [table.text(header, required=True).take(rows).to_pylist() for header in table.columns[:2]]
    # STRING writes the taxon before each name.
    genes = [[genome.find([name, name.partition(".")[2]]) for name in names] for names in ends]
    pairs = {(min(a, b), max(a, b)) for a, b in zip(*genes, strict=True) if a is not None and b is not None}
    if len(rows) and not pairs:
        raise InputError(
            f"{table.name} names no two genes of {genome.name}, only the like of {ends[0][0]!r}. Use its locus tags."
        )
    return pairs


def from_space(
    pairs: list[Pair], known: set[Pair], contig: np.ndarray, count: int, rng: np.random.Generator
) -> list[Pair]:
    """Drawn evenly from the pairs of the genes that the screen holds; all of them where there are too few."""
    genes, found = np.unique(pairs), set()
    total = len(genes) * (len(genes) - 1) // 2
    for numbers in np.array_split(rng.choice(total, min(total, 20 * (count + len(known))), replace=False), 20):
        later = ((1 + np.sqrt(1 + 8 * numbers)) // 2).astype(np.int64)
        for a, b in zip(genes[numbers - later * (later - 1) // 2].tolist(), genes[later].tolist(), strict=True):
            if contig[a] == contig[b] and (a, b) not in known:
                found.add((a, b))
                if len(found) == count:
                    return sorted(found)
    return sorted(found)


def rewired(pairs: list[Pair], known: set[Pair], contig: np.ndarray, rng: np.random.Generator) -> list[Pair]:
    """Swaps the ends of two edges at a time (Maslov and Sneppen 2002), so that every gene keeps its degree.

    An edge that finds no swap away from the known pairs is left out.
    """
    found = []
    for edges in ([pair for pair in pairs if contig[pair[0]] == code] for code in np.unique(contig)):
        present = set(edges)
        swaps = rng.integers([len(edges) or 1] * 2 + [2], size=(_SWAPS_AN_EDGE * len(edges), 3))
        for first, second, turn in zip(*swaps.T.tolist(), strict=True):
            (a, b), (c, d) = edges[first], edges[second]
            c, d = (d, c) if turn else (c, d)
            one, other = (a, d) if a < d else (d, a), (c, b) if c < b else (b, c)
            # Edges that share a gene would give a self pair, or themselves again.
            if a == d or c == b or one in present or other in present or one in known or other in known:
                continue
            present.difference_update((edges[first], edges[second]))
            present.update((one, other))
            edges[first], edges[second] = one, other
        found += [pair for pair in edges if pair not in known]
    return sorted(found)
