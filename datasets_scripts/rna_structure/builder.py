"""This builder makes a task of a panel of RNA families, each with one sequence and its secondary structure.

The panel is either Tower's choice of Rfam families, which ships in the `rna-structure-audit` wheel, or the user's own.
"""

import json
import zipfile

from nullrow.builders import (
    SUFFIXES,
    BuiltConfig,
    Recipe,
    Source,
    SourceFile,
    SourceFinder,
    StructureRecord,
    UserFiles,
    own_panel,
    panel,
)

WHEEL = Source(
    "rna_structure_audit-0.2.1-py3-none-any.whl",
    "05a1aa82a72e396490f27b2b7a3363ae29cbbf5e803deda73753f9f208f1f11b",
    requirement="rna-structure-audit==0.2.1",
)
# The method was piloted on these families.
PILOT = ("tRNA_Ala_human", "tRNA_Phe_yeast")
ROLES = ("structures",)


def recipe(finder: SourceFinder) -> Recipe:
    """Return the configs: Tower's panel without and with the families that were withdrawn, and the user's own."""
    return Recipe({"panel": [WHEEL], "with_withdrawn": [WHEEL]}, own={"own": SUFFIXES})


def build(config: str, files: dict[str, SourceFile]) -> BuiltConfig:
    """Read Tower's families from the wheel or, for the config `own`, the structures that `--from` names."""
    if config == "own":
        return own_panel(list(files.values()))
    with zipfile.ZipFile(files[WHEEL.name].path) as wheel:
        members = sorted(name for name in wheel.namelist() if "/data/" in name and name.endswith(".json"))
        records = [json.loads(wheel.read(name)) for name in members]
    if config != "with_withdrawn":
        records = [record for record in records if "excluded" not in record]
    reasons = [record.get("excluded", {}).get("reason") for record in records]
    columns = {"rfam_id": [record["rfam_id"] for record in records]}
    columns["pilot"] = ["yes" if record["name"] in PILOT else "no" for record in records]
    if any(reasons):
        columns |= {"withdrawn": ["yes" if reason else "no" for reason in reasons], "withdrawn_because": reasons}
    families = [StructureRecord(record["name"], record["sequence"], record["dot_bracket"]) for record in records]
    notes = [
        f"{record['name']} was withdrawn: {reason}." for record, reason in zip(records, reasons, strict=True) if reason
    ]
    return panel(families, notes, **columns)


def build_own(given: UserFiles) -> BuiltConfig:
    """Build a panel from the files that `--with structures=FILE` names."""
    return own_panel(given.files("structures", required=True, suffixes=SUFFIXES))
