"""The documents of a task's repo, written from its spec."""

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
    first = next((name.replace("/", "__") for name in spec.configs if name not in withheld), "index")
    extra = " --from FOLDER" * bool(withheld)
    parts = [
        USAGE,
        f'```python\nfrom datasets import load_dataset\n\ndata = load_dataset("{repo_id}", "{first}")\n```',
        f"`nullrow run {repo_id} --model MODEL{extra}` scores a model beside the controls, and runs none of this "
        "repo's code.",
    ]
    if len(withheld) < len(spec.configs):
        parts.append("`controls/` holds the controls' scores for each item, at seed 0.")
    if any(config.join for config in spec.configs.values()):
        index = "ids and splits" if spec.ids_may_be_shared else "sizes"
        lacking = f"This repo has only the {index} of " + ", ".join(f"`{name}`" for name in withheld)
        parts += [
            "### The join",
            f"{lacking if withheld else 'This repo lacks the sequences that a model needs'}, since the rest may not be "
            "redistributed. `join.py` is the task's loading script, and rebuilds it from your own copy of the "
            "files that "
            "NOTICE names. You run it yourself, because current versions of `datasets` run no script from a repo.",
            f"```bash\nhf download {repo_id} --repo-type dataset --local-dir task\n"
            "python task/join.py --from FOLDER --out joined\n```",
            '`load_dataset("joined")` then reads the whole task.',
        ]
    return "\n\n".join(parts)


def notice(spec: TaskSpec) -> str:
    sources = {source.name: source for config in spec.configs.values() for source in config.sources}
    own = Credit(what="the data", licence=spec.licence, citation=spec.citation or "none was given", files=["*"])
    blocks = [
        f"{spec.title or spec.name}\n\nThe data belong to their authors: cite them. nullrow arranged them as a task."
    ]
    for credit in (*spec.credits, own):
        files = {name: sources.pop(name) for name in list(sources) if credit.covers(name)}
        if files or credit.withhold or (credit is own and not spec.credits):
            heading = credit.what[0].upper() + credit.what[1:] + " (not in this repo)" * bool(credit.withhold)
            lines = [f"Licence: {credit.licence}", f"Cite: {credit.citation}"]
            lines += [
                f"File: {name}{f', in {each.archive}' * bool(each.archive)}, SHA-256 {each.sha256}"
                for name, each in files.items()
            ] or [f"Files: {', '.join(credit.files)}"] * bool(credit.withhold)
            blocks.append("\n  ".join([heading, *lines]))
    return "\n\n".join(blocks) + "\n"


def datasheet(spec: TaskSpec, withheld: dict[str, str]) -> str:
    """The headings are those of Gebru et al. (2021)."""
    configs = spec.configs.values()
    rows = sum(sum(config.rows.values()) for config in configs)
    units = " or ".join(dict.fromkeys(config.resampling_unit for config in configs))
    notes = list(dict.fromkeys(note for config in configs for note in config.notes))
    pinned = (
        "Every source file matched its pinned hash."
        if all(config.official for config in configs)
        else "Not every source file was checked against a pinned hash."
    )
    sections = {
        "Motivation": f"{spec.title or spec.name}. It is a benchmark, on which a model's "
        f"`{spec.primary_metric}` is compared with what scorers without its information get.",
        "Composition": f"{rows:,} rows in {len(configs)} config{'s' * (len(configs) > 1)}, of the kind "
        f"`{spec.kind}`. The label is: {spec.label or 'as the card says'}. Items are not independent: the "
        f"resampling unit is the {units}.",
        "Collection": f"Source: {spec.citation or 'not stated'} NOTICE names each file. {pinned}",
        "Preprocessing": " ".join(notes)
        or "The rows are the source's, in nullrow's columns. The card says what was left out.",
        "Uses": f"For comparing models, beside the controls "
        f"({', '.join(spec.controls) or 'constant and random'}). The test labels are public, so a model may have been "
        "trained on them, and no score shows that it was not. A score here is no evidence for a clinical or "
        "laboratory decision.",
        "Distribution": f"Licence: {spec.licence}. "
        + " ".join(f"`{name}` is not included, as {why}." for name, why in withheld.items()),
        "Maintenance": f"This is version {spec.version} of the task, and results of different versions are "
        f"never ranked together. The owner of this repo maintains it. SHA256SUMS has every file's hash.",
    }
    return f"# Datasheet: {spec.name}\n" + "".join(
        f"\n## {title}\n\n{text.strip()}\n" for title, text in sections.items()
    )
