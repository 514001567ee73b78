"""This module writes the documents of a task's dataset repo from the task's spec.

`withheld` maps the name of each config that may not be redistributed to the reason. A user rebuilds such a config from
their own copy of the source files, which is called the join.
"""

from nullrow.errors import counted
from nullrow.tasks.folders import USAGE
from nullrow.tasks.spec import Credit, TaskSpec

JOIN = '''"""Rebuilds this task from your own copy of what may not be redistributed. It needs nullrow.

    python join.py --from FOLDER --out NEW_FOLDER [--config NAME]

`datasets.load_dataset(NEW_FOLDER)` and `nullrow run NEW_FOLDER` then read the whole task. Keep that folder to yourself.
"""

import argparse
from pathlib import Path

import nullrow.cli

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--from", dest="sources", action="append", default=[], help="holds the files that NOTICE names")
parser.add_argument("--out", required=True, help="a new folder")
parser.add_argument("--config", help="by default the task's usual one")
options = parser.parse_args()
task = str(Path(__file__).absolute().parent) + (f":{options.config}" if options.config else "")
nullrow.cli.main(["build", task, "--out", options.out, *(f"--from={place}" for place in options.sources)])
'''


def usage(spec: TaskSpec, repo_id: str, withheld: dict[str, str]) -> str:
    """Return the section of the dataset's card that says how to load the task and score a model on it."""
    shared = [name for name in spec.configs if name not in withheld]
    example_config = shared[0].replace("/", "__") if shared else "index"
    from_flag = " --from FOLDER" if withheld else ""
    paragraphs = [
        USAGE,
        f'```python\nfrom datasets import load_dataset\n\ndata = load_dataset("{repo_id}", "{example_config}")\n```',
        f"`nullrow run {repo_id} --model MODEL{from_flag}` scores a model beside the controls, and runs none of this "
        "repo's code.",
    ]
    if shared:
        paragraphs.append("`controls/` holds the controls' scores for each item, at seed 0.")
    if any(config.join for config in spec.configs.values()):
        paragraphs += _join_paragraphs(spec, repo_id, withheld)
    return "\n\n".join(paragraphs)


def _join_paragraphs(spec: TaskSpec, repo_id: str, withheld: dict[str, str]) -> list[str]:
    """Say what the repo lacks, and how a user rebuilds it."""
    if withheld:
        index_content = "ids and splits" if spec.ids_may_be_shared else "sizes"
        names = ", ".join(f"`{name}`" for name in withheld)
        what_is_lacking = f"This repo has only the {index_content} of {names}"
    else:
        what_is_lacking = "This repo lacks the sequences that a model needs"
    return [
        "### The join",
        f"{what_is_lacking}, since the rest may not be redistributed. `join.py` is the task's loading script, and "
        "rebuilds it from your own copy of the files that NOTICE names. You run it yourself, because current versions "
        "of `datasets` run no script from a repo.",
        f"```bash\nhf download {repo_id} --repo-type dataset --local-dir task\n"
        "python task/join.py --from FOLDER --out joined\n```",
        '`load_dataset("joined")` then reads the whole task.',
    ]


def notice(spec: TaskSpec) -> str:
    """Return the text of NOTICE, which gives the licence, the citation and the hash of every source file."""
    uncredited = {source.name: source for config in spec.configs.values() for source in config.sources}
    # A file goes to the first credit that covers it. The task's own licence and citation cover those that are left.
    fallback = Credit(what="the data", licence=spec.licence, citation=spec.citation or "none was given", files=["*"])
    blocks = [
        f"{spec.title or spec.name}\n\nThe data belong to their authors: cite them. nullrow arranged them as a task."
    ]
    for credit in (*spec.credits, fallback):
        file_lines = []
        for name in [name for name in uncredited if credit.covers(name)]:
            source = uncredited.pop(name)
            archive = f", in {source.archive}" if source.archive else ""
            file_lines.append(f"File: {name}{archive}, SHA-256 {source.sha256}")
        is_only_credit = credit is fallback and not spec.credits
        if file_lines or credit.withhold or is_only_credit:
            blocks.append(_credit_block(credit, file_lines))
    return "\n\n".join(blocks) + "\n"


def _credit_block(credit: Credit, file_lines: list[str]) -> str:
    """Return one credit's paragraph of NOTICE. Withheld files that were not read are named by their patterns."""
    heading = credit.what[0].upper() + credit.what[1:]
    if credit.withhold:
        heading += " (not in this repo)"
    lines = [heading, f"Licence: {credit.licence}", f"Cite: {credit.citation}", *file_lines]
    if credit.withhold and not file_lines:
        lines.append(f"Files: {', '.join(credit.files)}")
    return "\n  ".join(lines)


def datasheet(spec: TaskSpec, withheld: dict[str, str]) -> str:
    """Return the text of DATASHEET.md, whose headings are those of Gebru et al. (2021)."""
    configs = spec.configs.values()
    n_rows = sum(sum(config.rows.values()) for config in configs)
    resampling_units = " or ".join(dict.fromkeys(config.resampling_unit for config in configs))
    notes = " ".join(dict.fromkeys(note for config in configs for note in config.notes))
    controls = ", ".join(spec.controls) or "constant and random"
    exclusions = " ".join(f"`{name}` is not included, as {reason}." for name, reason in withheld.items())
    if all(config.official for config in configs):
        hash_check = "Every source file matched its pinned hash."
    else:
        hash_check = "Not every source file was checked against a pinned hash."
    sections = {
        "Motivation": (
            f"{spec.title or spec.name}. It is a benchmark, on which a model's `{spec.primary_metric}` is compared "
            "with that of controls, which lack the model's information."
        ),
        "Composition": (
            f"The task has {counted(n_rows, 'row')} in {counted(len(configs), 'config')}, and is of the kind "
            f"`{spec.kind}`. The label is: {spec.label or 'as the card says'}. Items are not independent: the "
            f"resampling unit is the {resampling_units}."
        ),
        "Collection": f"Source: {spec.citation or 'not stated.'} NOTICE names each file. {hash_check}",
        "Preprocessing": notes or "The rows are the source's, in nullrow's columns. The card says what was left out.",
        "Uses": (
            f"The task is for comparing models, beside the controls ({controls}). The test labels are public, so a "
            "model may have been trained on them, and no score shows that it was not. A score here is no evidence for "
            "a clinical or laboratory decision."
        ),
        "Distribution": f"Licence: {spec.licence}. {exclusions}",
        "Maintenance": (
            f"This is version {spec.version} of the task, and results of different versions are never ranked together. "
            "The owner of this repo maintains it. SHA256SUMS has every file's hash."
        ),
    }
    body = "".join(f"\n## {title}\n\n{text.strip()}\n" for title, text in sections.items())
    return f"# Datasheet: {spec.name}\n{body}"
