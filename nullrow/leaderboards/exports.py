"""Leaderboards as files: JSON, CSV, a page, and the Hub's `.eval_results`."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import yaml

from nullrow.core.study import Record
from nullrow.errors import InputError
from nullrow.io.hub import is_repo_id
from nullrow.io.reading import read_text
from nullrow.io.writing import atomic_files
from nullrow.leaderboards import tables
from nullrow.report import html
from nullrow.report.blocks import Paragraph, Section
from nullrow.report.picks import spreadsheet_safe
from nullrow.report.tables import cell
from nullrow.version import __version__

NON_COMMERCIAL = "non_commercial"
TERMS = "These scores are for non-commercial use: each row is under the licence of its model, which it names."


def as_json(found: Sequence[Record], left_out: Sequence[str]) -> str:
    content = {"format": tables.FORMAT, "nullrow": __version__, "rule": tables.RULE, "tables": list(found)}
    return json.dumps(content | {"left_out": list(left_out)}, indent=1, allow_nan=False)


def flat_rows(found: Sequence[Record]) -> list[Record]:
    """Return the rows of all tables, each with its table's facts."""
    return [{key: table[key] for key in table if key != "rows"} | row for table in found for row in table["rows"]]


def as_csv(found: Sequence[Record]) -> str:
    """Return all tables as one CSV file."""

    def flat(value: object) -> object:
        value = " ".join(map(str, value)) if isinstance(value, list) else value
        return spreadsheet_safe(value) if isinstance(value, str) else value

    frame = pd.DataFrame([{key: flat(value) for key, value in row.items()} for row in flat_rows(found)], dtype=object)
    return frame.to_csv(index=False, lineterminator="\n")


def leaderboard_sections(found: Sequence[Record], left_out: Sequence[str]) -> list[Section]:
    """Return each table under its title, and then the rules of ranking."""
    sections = [Section("", [Paragraph(tables.title(table), "heading"), tables.text_table(table)]) for table in found]
    notes = [tables.RULE if found else "No results yet."]
    if any(table["non_commercial"] for table in found):
        notes.append(TERMS)
    notes += [f"Left out: {why}" for why in left_out]
    return [*sections, Section("", [Paragraph(note, "small") for note in notes])]


def comparison_sections(records: list[Record]) -> list[Section]:
    """Return the table of two models' paired difference."""
    return [Section("", [Paragraph("Paired comparison", "heading"), tables.comparison_table(records)])]


def comparison_html(records: list[Record]) -> str:
    """Return two models' paired difference as a piece of a page."""
    return html.render(comparison_sections(records), is_wide=True)


def as_html(found: Sequence[Record], left_out: Sequence[str], *, whole_page: bool) -> str:
    """Return the tables as a page, or as a piece of one."""
    sections = leaderboard_sections(found, left_out)
    if not whole_page:
        return html.render(sections, is_wide=True)
    return html.render(
        [Section("", [Paragraph("Leaderboards", "title")]), *sections], page_title="Leaderboards", is_wide=True
    )


def eval_results(found: Sequence[Record], dataset_of: dict[str, str]) -> dict[str, str]:
    """By path: a folder for each model of the Hub, to be copied into its repo. That form has room for one value."""
    from huggingface_hub import EvalResultEntry, eval_result_entries_to_yaml

    entries: dict[str, dict[str, EvalResultEntry]] = defaultdict(dict)
    for table in found:
        shown = [
            f"{row['scorer']} {cell(row | {'metric': table['metric']}, interval=False)}"
            for row in table["rows"]
            if row["role"] == "control" and not row["control_type"]
        ]
        for row in table["rows"]:
            from_hub = row["role"] == "model" and is_repo_id(row["model"]) and len(row["revision"] or "") == 40
            if from_hub and row["value"] is not None:
                part = table["unit"] if table["unit"] != "all" else "+".join(table["configs"])
                part = part if len(table["configs"]) == 1 or table["unit"] in table["configs"] else table["unit"]
                part = ", ".join([part, *table["where"]])
                notes = (
                    f"{table['metric']} {cell(row | {'metric': table['metric']})} on all {row['eligible']:,} items, of "
                    f"which it scored {row['scored']:,}; {row['verdict']}; controls: {', '.join(shown)}; "
                    f"{row['setting']}; model revision {row['revision']}; task version {table['version']}"
                )
                path = f"eval_results/{row['model']}/.eval_results/nullrow_{table['task']}.yaml"
                entry = EvalResultEntry(dataset_of[table["task"]], part.replace("/", "__"), row["value"], notes=notes)
                if entries[path].setdefault(entry.task_id, entry) is not entry:
                    raise InputError(
                        f"{row['model']} has several results on {table['task']}:{part}, and that form takes one. Name "
                        "only the report folder to export."
                    )
    return {
        path: yaml.safe_dump(eval_result_entries_to_yaml(list(own.values())), sort_keys=False, width=1000)
        for path, own in entries.items()
    }


def _is_of_leaderboard(path: Path) -> bool:
    """Whether the file is what an earlier `save` made of the `leaderboard.json` in its folder."""
    if path.parent.name == ".eval_results":
        return path.name.startswith("nullrow_")
    try:
        earlier, text = json.loads(read_text(path.with_name("leaderboard.json"))), read_text(path)
        if path.name == "leaderboard.csv":
            return text.splitlines() == as_csv(earlier["tables"]).splitlines()
        if path.name == "index.html":
            return "<title>Leaderboards" in text and "nullrow" in earlier
        return text.strip() == TERMS if path.name == "LICENSE" else {"nullrow", "tables"} <= earlier.keys()
    except (ValueError, RecursionError, KeyError, TypeError, AttributeError):
        return False


def save(found: Sequence[Record], left_out: Sequence[str], folder: Path, further: dict[str, str]) -> None:
    texts = dict(further)
    for place, apart in (("", False), (f"{NON_COMMERCIAL}/", True)):
        own = [table for table in found if table["non_commercial"] == apart]
        if own or not apart or (folder / NON_COMMERCIAL / "leaderboard.json").is_file():
            texts |= {f"{place}leaderboard.json": as_json(own, left_out) + "\n", f"{place}leaderboard.csv": as_csv(own)}
            texts |= {
                f"{place}index.html": as_html(own, (), whole_page=True),
                **({f"{place}LICENSE": TERMS + "\n"} if apart else {}),
            }
    with atomic_files(folder, _is_of_leaderboard) as scratch:
        for name, text in texts.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_text(text, "utf-8")
