"""This module reads protein interaction screens as pairs of genes, and draws two kinds of negative pairs for them.

A screen is a file in PSI-MITAB or BioGRID TAB 3.0 format, or a table whose first two columns name genes. Each of the
two proteins in a row is called an interactor.
"""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nullrow.bio.genomes.annotation import Genome
from nullrow.errors import InputError, counted, listing
from nullrow.io.cells import as_text
from nullrow.io.reading import read_content
from nullrow.io.tabbed import tabbed_lines
from nullrow.io.tables import ROW_NAMES, Table, parse_table

Pair = tuple[int, int]
"""A pair is the numbers of two genes in their genome, the smaller first."""
EVIDENCE_HEADERS = (("neighborhood", "neighbourhood"), ("fusion",), ("cooccurence", "cooccurrence"))
GENETIC, NOT_PHYSICAL, NEGATIVE = "genetic", "not physical", "negative"
"""These are the reasons why a row of a screen may not count as a positive."""
_GENETIC_TYPE = re.compile(r"genetic|MI:(0208|2402|236[89]|237[0-8])", re.IGNORECASE)
"""MI:2368 to MI:2378 are BioGRID's kinds of genetic interaction, such as synthetic lethality."""
_GENETIC_METHOD = re.compile(r"genetic interference|MI:0254", re.IGNORECASE)
_COLOCALISATION = re.compile(r"colocalization|MI:0403", re.IGNORECASE)
_MITAB_HEADER = re.compile(r"#?\s*ID(\(s\))? interactor", re.IGNORECASE)
_MITAB_FIELDS = 15
_MITAB_ALIAS_KINDS = ("locus name", "orf name", "gene name")
# These columns of MITAB, counted from 0, describe the first interactor. The one after each describes the second.
_ID, _OTHER_IDS, _ALIASES, _TAXON = 0, 2, 4, 9
# These columns describe the interaction.
_DETECTION_METHOD, _INTERACTION_TYPE, _IS_NEGATIVE = 6, 11, 35
_BIOGRID_NAME_KINDS = ("Systematic Name", "SWISS-PROT Accessions", "Official Symbol")
_UNMAPPED, _SELF_PAIR, _REPEAT = "with an unmapped id", "self pair", "repeat"
_SWAPS_PER_EDGE = 30


class Row(NamedTuple):
    """A row of a screen names two interactors."""

    first: list[str]
    second: list[str]
    """Each interactor has a list of names, with the most reliable first."""
    taxa: tuple[str, str] | None = None
    """These are the interactors' taxonomy ids, if the format has them."""
    why_not_positive: str | None = None
    """This is set for a genetic interaction, a colocalisation, or a tested pair that did not interact."""


def _mitab_names(cells: list[str], side: int) -> list[str]:
    """Return the ids and then the aliases of the first (`side` 0) or the second (`side` 1) interactor."""
    entries = cells[_ID + side].split("|") + cells[_OTHER_IDS + side].split("|")
    names = [entry.partition(":")[2].partition("(")[0].strip('"') for entry in entries]
    for kind in _MITAB_ALIAS_KINDS:
        names += re.findall(rf':"?([^|:"(]+)"?\({kind}\)', cells[_ALIASES + side])
    return names


def _mitab_taxon(cell: str) -> str:
    """Return the first id in a cell such as `taxid:83333(ecoli)`."""
    return cell.partition(":")[2].partition("(")[0].partition("|")[0]


def _why_not_positive(cells: list[str]) -> str | None:
    """Return why a MITAB row reports no physical interaction, or None if it reports one."""
    if _GENETIC_TYPE.search(cells[_INTERACTION_TYPE]) or _GENETIC_METHOD.search(cells[_DETECTION_METHOD]):
        return GENETIC
    if _COLOCALISATION.search(cells[_INTERACTION_TYPE]):
        return NOT_PHYSICAL
    if len(cells) > _IS_NEGATIVE and cells[_IS_NEGATIVE].lower() == "true":
        return NEGATIVE
    return None


def _mitab_rows(lines: list[list[str]]) -> list[Row]:
    return [
        Row(
            first=_mitab_names(cells, side=0),
            second=_mitab_names(cells, side=1),
            taxa=(_mitab_taxon(cells[_TAXON]), _mitab_taxon(cells[_TAXON + 1])),
            why_not_positive=_why_not_positive(cells),
        )
        for cells in lines
        if not (cells[0].startswith("#") or _MITAB_HEADER.match(cells[0]))
    ]


def _biogrid_names(by_header: dict[str, str], side: str) -> list[str]:
    return [name for kind in _BIOGRID_NAME_KINDS for name in by_header[f"{kind} Interactor {side}"].split("|")]


def _biogrid_rows(lines: list[list[str]], path: Path) -> list[Row]:
    rows = []
    for cells in lines:
        if cells == lines[0]:  # This is the header, or a repeat of it.
            continue
        by_header = dict(zip(lines[0], cells, strict=False))
        try:
            row = Row(
                first=_biogrid_names(by_header, "A"),
                second=_biogrid_names(by_header, "B"),
                taxa=(by_header["Organism ID Interactor A"], by_header["Organism ID Interactor B"]),
                why_not_positive=None if by_header["Experimental System Type"] == "physical" else GENETIC,
            )
        except KeyError as error:
            raise InputError(f"{path} lacks the column {error}. Download BioGRID's TAB 3.0 format.") from error
        rows.append(row)
    return rows


def _which_rows_interact(table: Table, further_columns: list[str]) -> np.ndarray:
    """Return whether each row is a positive, which every row is unless the table has a column `label`.

    Without that column, another one of 0 and 1 is refused, because it may be the label under another name.
    """
    possible_labels = []
    for column in further_columns:
        with suppress(InputError):  # The column does not hold numbers.
            values = table.numbers(column)
            if np.isin(values, (0, 1)).all() and not values.all():
                possible_labels.append(column)
    if table.find("label"):
        return table.numbers("label") == 1
    if possible_labels:
        raise InputError(
            f"{table.name} has a column of 0 and 1 ({possible_labels[0]!r}), but every row would count as a positive. "
            "Name it 'label', or remove it."
        )
    return np.ones(len(table), bool)


def _table_rows(table: Table, genome: Genome) -> list[Row]:
    """Return the rows of a table whose first two named columns hold genes."""
    places = [at for at, header in enumerate(table.columns) if header not in ("", ROW_NAMES)][:2]
    if len(places) < 2:
        raise InputError(f"{table.name} has only one column. Give two genes in each row.")
    headers = [table.columns[at] for at in places]
    columns = [as_text(table.grid.data.column(at).combine_chunks()).fill_null("").to_pylist() for at in places]
    further_columns = [header for header in table.columns[places[1] + 1 :] if header]
    interacts = _which_rows_interact(table, further_columns)
    rows = [
        Row([first], [second], why_not_positive=None if is_positive else NEGATIVE)
        for first, second, is_positive in zip(*columns, interacts.tolist(), strict=True)
    ]
    if genome.find(headers) is not None:  # The table has no header line, so its first line is a pair too.
        rows.insert(0, Row([headers[0]], [headers[1]]))
    return rows


def read_rows(path: Path, genome: Genome) -> list[Row]:
    """Return the rows of a screen, whose format is recognised by its content."""
    content = read_content(path)
    first_lines = [cells for _, cells in tabbed_lines(content[:100_000])] if isinstance(content, str) else []
    first_wide_line = next((cells for cells in first_lines if len(cells) >= _MITAB_FIELDS), [""])
    is_biogrid = "BioGRID Interaction ID" in first_wide_line[0]
    is_mitab = _MITAB_HEADER.match(first_wide_line[0]) or any("taxid:" in cell for cell in first_wide_line)
    if isinstance(content, bytes) or not (is_biogrid or is_mitab):
        return _table_rows(parse_table(content, str(path), ()), genome)
    lines = []
    for _, cells in tabbed_lines(content):
        if len(cells) >= _MITAB_FIELDS:
            lines.append(cells)
        elif not cells[0].startswith("#"):
            raise InputError(
                f"{path}: the row that starts with {cells[0][:40]!r} has {counted(len(cells), 'field')}, but needs "
                f"at least {_MITAB_FIELDS}. Get a fresh copy of the file."
            )
    return _biogrid_rows(lines, path) if is_biogrid else _mitab_rows(lines)


@dataclass
class Screen:
    """A screen holds the pairs of genes whose proteins one study found to interact."""

    name: str
    pairs: list[Pair]
    note: str
    """This says how many rows were read, and which were left out."""
    conflict: str | None = None
    """This sentence names the pairs that are listed both as interacting and as not, if there are any."""


def read_screen(path: Path, name: str, genome: Genome, taxa: list[str]) -> Screen:
    """Read a screen, and keep its physical interactions between two different genes of one contig.

    Only rows of the given `taxa` are kept. Without `taxa`, a file of several species gives the one whose rows most
    often name genes of this genome.
    """
    rows = read_rows(path, genome)
    genes = [(genome.find(row.first), genome.find(row.second)) for row in rows]
    taxa = taxa or _best_matching_taxa(rows, genes)
    positives: set[Pair] = set()
    negatives: set[Pair] = set()
    dropped: Counter[str] = Counter()
    unmapped_ids = set()
    for row, (a, b) in zip(rows, genes, strict=True):
        if row.why_not_positive:
            dropped[row.why_not_positive] += 1
            if row.why_not_positive == NEGATIVE and a is not None and b is not None:
                negatives.add(_pair(a, b))
        elif row.taxa and not set(row.taxa) <= set(taxa):
            dropped["of another taxon"] += 1
        elif a is None or b is None:
            dropped[_UNMAPPED] += 1
            unmapped_ids |= {names[0] for names, gene in ((row.first, a), (row.second, b)) if gene is None}
        elif a == b:
            dropped[_SELF_PAIR] += 1
        elif genome.contig[a] != genome.contig[b]:
            dropped["across contigs"] += 1
        elif _pair(a, b) in positives:
            dropped[_REPEAT] += 1
        else:
            positives.add(_pair(a, b))
    left_out = _describe_left_out(dropped, unmapped_ids)
    n_pairs = counted(len(positives), "pair")
    if len(positives) <= dropped[_UNMAPPED]:
        raise InputError(
            f"{path} gives only {n_pairs} of genes in {genome.name} (left out: {left_out}). Check the species, "
            "and name the genes by locus tag or by name."
        )
    species = f" of taxon {listing(taxa)}" if rows[0].taxa else ""
    note = f"{name} gives {n_pairs}{species} from {counted(len(rows), 'row')}. Left out: {left_out}."
    return Screen(name, sorted(positives), note, conflict=_describe_conflict(name, positives & negatives, genome))


def _pair(a: int, b: int) -> Pair:
    return (a, b) if a < b else (b, a)


def _best_matching_taxa(rows: list[Row], genes: list[tuple[int | None, int | None]]) -> list[str]:
    """Return a list of the one taxon with the most positives whose genes were both found. It is empty if none has."""
    matches = Counter(
        row.taxa[0]
        for row, pair in zip(rows, genes, strict=True)
        if row.taxa and not row.why_not_positive and None not in pair
    )
    return [taxon for taxon, _ in matches.most_common(1)]


def _describe_left_out(dropped: Counter[str], unmapped_ids: set[str]) -> str:
    """List how many rows were left out for each reason, with examples of the ids that name no gene."""
    counts = [
        counted(count, reason) if reason in (_SELF_PAIR, _REPEAT) else f"{count:,} {reason}"
        for reason, count in dropped.most_common()
    ]
    text = ", ".join(counts) or "none"
    if unmapped_ids:
        text += f"; {counted(len(unmapped_ids), 'unmapped id')}, such as {listing(sorted(unmapped_ids)[:3])}"
    return text


def _describe_conflict(screen_name: str, conflicting: set[Pair], genome: Genome) -> str | None:
    if not conflicting:
        return None
    names = [f"{genome.genes[a].names[0]} and {genome.genes[b].names[0]}" for a, b in sorted(conflicting)]
    return (
        f"{screen_name} lists {counted(len(names), 'pair')} both as interacting and as not, in either order: "
        f"{listing(names, 3)}. Such a pair counts as interacting."
    )


def read_evidence(table: Table, genome: Genome) -> set[Pair]:
    """Return the pairs that have evidence of neighbourhood, fusion or co-occurrence.

    The table is laid out like STRING's file of detailed links.
    """
    evidence_columns = [header for spellings in EVIDENCE_HEADERS if (header := table.find(*spellings))]
    if not evidence_columns:
        table.require(*(spellings[0] for spellings in EVIDENCE_HEADERS))  # This raises, and names the columns.
    rows = np.flatnonzero(np.any([table.numbers(header) > 0 for header in evidence_columns], axis=0))
    name_columns = [table.text(header, required=True).take(rows).to_pylist() for header in table.columns[:2]]
    # STRING writes the taxon and a dot before each name.
    genes = [[genome.find([name, name.partition(".")[2]]) for name in names] for names in name_columns]
    pairs = {_pair(a, b) for a, b in zip(*genes, strict=True) if a is not None and b is not None}
    if len(rows) and not pairs:
        raise InputError(
            f"No row with evidence in {table.name} names two genes of {genome.name}; its names look like "
            f"{name_columns[0][0]!r}. Use the genome's locus tags."
        )
    return pairs


def random_negatives(
    pairs: list[Pair], known: set[Pair], contig: np.ndarray, count: int, rng: np.random.Generator
) -> list[Pair]:
    """Draw `count` negatives evenly from the screen's space, which is every pair of the genes in `pairs`.

    A negative is not among the `known` interactions, and its genes share a contig. If there are too few such pairs,
    all of them are returned.
    """
    genes = np.unique(pairs)
    n_possible = len(genes) * (len(genes) - 1) // 2
    pair_numbers = rng.choice(n_possible, min(n_possible, 20 * (count + len(known))), replace=False)
    negatives = set()
    for batch in np.array_split(pair_numbers, 20):
        # The pair of the genes at places i < j has the number j * (j - 1) / 2 + i. This recovers j and i.
        later = ((1 + np.sqrt(1 + 8 * batch)) // 2).astype(np.int64)
        earlier = batch - later * (later - 1) // 2
        for a, b in zip(genes[earlier].tolist(), genes[later].tolist(), strict=True):
            if contig[a] == contig[b] and (a, b) not in known:
                negatives.add((a, b))
                if len(negatives) == count:
                    return sorted(negatives)
    return sorted(negatives)


def rewired_negatives(pairs: list[Pair], known: set[Pair], contig: np.ndarray, rng: np.random.Generator) -> list[Pair]:
    """Return negatives in which every gene has as many partners as it has in `pairs`.

    The pairs are the edges of a network. Within each contig, two edges at a time swap their ends (Maslov and Sneppen
    2002). An edge that finds no swap away from the `known` interactions is left out.
    """
    negatives = []
    for contig_code in np.unique(contig):
        edges = [pair for pair in pairs if contig[pair[0]] == contig_code]
        present = set(edges)
        # Each swap draws two edges, and whether to reverse the second.
        n_choices = max(len(edges), 1)
        swaps = rng.integers([n_choices, n_choices, 2], size=(_SWAPS_PER_EDGE * len(edges), 3))
        for first, second, reverse in zip(*swaps.T.tolist(), strict=True):
            a, b = edges[first]
            c, d = edges[second]
            if reverse:
                c, d = d, c
            new_first = (a, d) if a < d else (d, a)
            new_second = (c, b) if c < b else (b, c)
            # Edges that share a gene would give a self pair, or themselves again.
            if a == d or c == b or new_first in present or new_second in present:
                continue
            if new_first in known or new_second in known:
                continue
            present.difference_update((edges[first], edges[second]))
            present.update((new_first, new_second))
            edges[first] = new_first
            edges[second] = new_second
        negatives += [pair for pair in edges if pair not in known]
    return sorted(negatives)
