"""This module writes leaderboards as JSON, as CSV, as a page, and in the Hub's `.eval_results` format.

Throughout, `tables` are the records that `board_tables` makes, and `left_out` says why some results are on no board.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import yaml

from nullrow.core.study import WHOLE, Record
from nullrow.errors import InputError, counted
from nullrow.io.hub import is_repo_id
from nullrow.io.reading import read_text
from nullrow.io.writing import atomic_files
from nullrow.leaderboards.tables import FORMAT, RULE, comparison_table, text_table, title
from nullrow.report import html
from nullrow.report.blocks import Paragraph, Section
from nullrow.report.picks import spreadsheet_safe
from nullrow.report.tables import cell, value_cell
from nullrow.version import __version__

NON_COMMERCIAL = "non_commercial"
"""The boards of non-commercial models are saved in this subfolder."""
TERMS = "These scores are for non-commercial use: each row is under the licence of its model, which it names."


def as_json(tables: Sequence[Record], left_out: Sequence[str]) -> str:
    """Return the tables, the rules of ranking and the reasons for leaving results out, as JSON."""
    content = {
        "format": FORMAT,
        "nullrow": __version__,
        "rule": RULE,
        "tables": list(tables),
        "left_out": list(left_out),
    }
    return json.dumps(content, indent=1, allow_nan=False)


def flat_rows(tables: Sequence[Record]) -> list[Record]:
    """Return the rows of all tables, each with its table's facts."""
    rows = []
    for table in tables:
        facts = {key: value for key, value in table.items() if key != "rows"}
        rows += [facts | row for row in table["rows"]]
    return rows


def as_csv(tables: Sequence[Record]) -> str:
    """Return all tables as one CSV file."""
    rows = [{key: _csv_cell(value) for key, value in row.items()} for row in flat_rows(tables)]
    return pd.DataFrame(rows, dtype=object).to_csv(index=False, lineterminator="\n")


def _csv_cell(value: object) -> object:
    if isinstance(value, list):
        value = " ".join(map(str, value))
    return spreadsheet_safe(value) if isinstance(value, str) else value


def leaderboard_sections(tables: Sequence[Record], left_out: Sequence[str]) -> list[Section]:
    """Return each table under its title, and then the rules of ranking."""
    sections = [Section("", [Paragraph(title(table), "heading"), text_table(table)]) for table in tables]
    notes = [RULE if tables else "No results yet."]
    if any(table["non_commercial"] for table in tables):
        notes.append(TERMS)
    notes += [f"Left out: {reason}" for reason in left_out]
    return [*sections, Section("", [Paragraph(note, "small") for note in notes])]


def comparison_sections(records: list[Record]) -> list[Section]:
    """Return the table of two models' paired difference."""
    return [Section("", [Paragraph("Paired comparison", "heading"), comparison_table(records)])]


def comparison_html(records: list[Record]) -> str:
    """Return two models' paired difference as a piece of a page."""
    return html.render(comparison_sections(records), is_wide=True)


def as_html(tables: Sequence[Record], left_out: Sequence[str], *, whole_page: bool) -> str:
    """Return the tables as a page, or as a piece of one."""
    sections = leaderboard_sections(tables, left_out)
    if not whole_page:
        return html.render(sections, is_wide=True)
    return html.render(
        [Section("", [Paragraph("Leaderboards", "title")]), *sections], page_title="Leaderboards", is_wide=True
    )


def eval_results(tables: Sequence[Record], dataset_of: dict[str, str]) -> dict[str, str]:
    """Return the text of each `.eval_results` file by its path. `dataset_of` gives each task's dataset on the Hub.

    Each model from the Hub gets a folder, to be copied into its repo. The format has room for only one value for each
    model and part of a task, so the interval, the verdict and the controls go into its notes.
    """
    from huggingface_hub import EvalResultEntry, eval_result_entries_to_yaml

    entries_by_path: dict[str, dict[str, EvalResultEntry]] = defaultdict(dict)
    for table in tables:
        for row in table["rows"]:
            if not _is_hub_model(row) or row["value"] is None:
                continue
            part = _part_name(table)
            task_id = part.replace("/", "__")
            entries = entries_by_path[f"eval_results/{row['model']}/.eval_results/nullrow_{table['task']}.yaml"]
            if task_id in entries:
                raise InputError(
                    f"{row['model']} has several results on {table['task']}:{part}, but .eval_results can hold only "
                    "one. Name only the report folder to export."
                )
            notes = _eval_result_notes(table, row)
            entries[task_id] = EvalResultEntry(dataset_of[table["task"]], task_id, row["value"], notes=notes)
    return {
        path: yaml.safe_dump(eval_result_entries_to_yaml(list(entries.values())), sort_keys=False, width=1000)
        for path, entries in entries_by_path.items()
    }


def _is_hub_model(row: Record) -> bool:
    """Return whether a row is a model from the Hub, whose revision is then a commit's hash."""
    return row["role"] == "model" and is_repo_id(row["model"]) and len(row["revision"] or "") == 40


def _part_name(table: Record) -> str:
    """Return which part of its task a table is about, followed by the conditions of `--where`."""
    name = table["unit"]
    if name == WHOLE and (len(table["configs"]) == 1 or name in table["configs"]):
        name = "+".join(table["configs"])
    return ", ".join([name, *table["where"]])


def _eval_result_notes(table: Record, model: Record) -> str:
    metric = table["metric"]
    controls = [
        f"{row['scorer']} {value_cell(metric, row['value'])}"
        for row in table["rows"]
        if row["role"] == "control" and not row["control_type"]
    ]
    return (
        f"{metric} {cell(model | {'metric': metric})} on all {counted(model['eligible'], 'item')}, of which it scored "
        f"{model['scored']:,}; {model['verdict']}; controls: {', '.join(controls)}; {model['setting']}; "
        f"model revision {model['revision']}; task version {table['version']}"
    )


def _is_saved_leaderboard(path: Path) -> bool:
    """Return whether an earlier `save` wrote a file, judging by the `leaderboard.json` in its folder."""
    if path.parent.name == ".eval_results":
        return path.name.startswith("nullrow_")
    try:
        earlier = json.loads(read_text(path.with_name("leaderboard.json")))
        text = read_text(path)
        if path.name == "leaderboard.csv":
            return text.splitlines() == as_csv(earlier["tables"]).splitlines()
        if path.name == "index.html":
            return "<title>Leaderboards" in text and "nullrow" in earlier
        if path.name == "LICENSE":
            return text.strip() == TERMS
        return {"nullrow", "tables"} <= earlier.keys()
    except (ValueError, RecursionError, KeyError, TypeError, AttributeError):
        return False


def save(tables: Sequence[Record], left_out: Sequence[str], folder: Path, further_files: dict[str, str]) -> None:
    """Write the leaderboards into a folder as JSON, CSV and a page, together with `further_files` (texts by path).

    Non-commercial models go into a subfolder with its own licence. Only files that `save` wrote are replaced.
    """
    texts = further_files | _files([table for table in tables if not table["non_commercial"]], left_out)
    non_commercial = [table for table in tables if table["non_commercial"]]
    # A subfolder from an earlier call is rewritten even if it is now empty, so that it shows no stale results.
    if non_commercial or (folder / NON_COMMERCIAL / "leaderboard.json").is_file():
        files = _files(non_commercial, left_out) | {"LICENSE": TERMS + "\n"}
        texts |= {f"{NON_COMMERCIAL}/{name}": text for name, text in files.items()}
    with atomic_files(folder, _is_saved_leaderboard) as scratch:
        for name, text in texts.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_text(text, "utf-8")


def _files(tables: Sequence[Record], left_out: Sequence[str]) -> dict[str, str]:
    return {
        "leaderboard.json": as_json(tables, left_out) + "\n",
        "leaderboard.csv": as_csv(tables),
        "index.html": as_html(tables, left_out=(), whole_page=True),
    }
