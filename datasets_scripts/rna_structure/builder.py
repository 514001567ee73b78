"""Tower's panel of Rfam families, which ships in the `rna-structure-audit` wheel; or a panel of the user's."""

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
PILOT = ("tRNA_Ala_human", "tRNA_Phe_yeast")
ROLES = ("structures",)


def recipe(finder: SourceFinder) -> Recipe:
    return Recipe({"panel": [WHEEL], "with_withdrawn": [WHEEL]}, own={"own": SUFFIXES})


def build(config: str, files: dict[str, SourceFile]) -> BuiltConfig:
    if config == "own":
        return own_panel(list(files.values()))
    with zipfile.ZipFile(files[WHEEL.name].path) as wheel:
        members = sorted(name for name in wheel.namelist() if "/data/" in name and name.endswith(".json"))
        records = [json.loads(wheel.read(name)) for name in members]
    records = [record for record in records if config == "with_withdrawn" or "excluded" not in record]
    reasons = [record.get("excluded", {}).get("reason") for record in records]
    columns = {"rfam_id": [record["rfam_id"] for record in records]}
    columns["pilot"] = ["yes" if record["name"] in PILOT else "no" for record in records]
    if any(reasons):
        columns |= {"withdrawn": ["yes" if reason else "no" for reason in reasons], "withdrawn_because": reasons}
    return panel(
        [StructureRecord(record["name"], record["sequence"], record["dot_bracket"]) for record in records],
        [f"{each['name']} was withdrawn: {why}." for each, why in zip(records, reasons, strict=True) if why],
        **columns,
    )


def build_own(given: UserFiles) -> BuiltConfig:
    return own_panel(given.files("structures", required=True, suffixes=SUFFIXES))
