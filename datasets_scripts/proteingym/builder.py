"""This builder makes a config of each of ProteinGym's substitution assays."""

from functools import cache

from nullrow.builders import BuiltConfig, Recipe, Source, SourceFile, SourceFinder, Substitutions, SuiteSpec

COMMIT = "bb685245f8f4bb95a5b54b470396c23826cd6284"
REFERENCE = Source(
    "reference_files/DMS_substitutions.csv",
    "a8f498011532a74aa9fe556a50555a75e928c5837d19c06a87592ae04049b308",
    (f"https://raw.githubusercontent.com/OATML-Markslab/ProteinGym/{COMMIT}/reference_files/DMS_substitutions.csv",),
)
ARCHIVE = Source(
    "DMS_ProteinGym_substitutions.zip",
    "3a83766254ac9ac9984ec25cb73c6e010ea4418f5e35f143933e6b6e6473b921",
    (
        "https://marks.hms.harvard.edu/proteingym/ProteinGym_v1.3/DMS_ProteinGym_substitutions.zip",
        "https://zenodo.org/records/15293562/files/DMS_ProteinGym_substitutions.zip",
    ),
)
# The archive's hash covers all its members. An unpacked file counts as official only if its own hash is listed here.
PINS = {"AMFR_HUMAN_Tsuboyama_2023_4G3O": "dd911d925eca79329a496eb6cb7b181ab448e15db244daf1c1f9c01e8a704c2a"}
RULE = (
    "each assay rounded to three decimals, then the mean within protein and selection type, within type, and over types"
)


def assay(name: str) -> Source:
    """Return the source file of one assay, which lies in ProteinGym's archive."""
    member = f"DMS_ProteinGym_substitutions/{name}.csv"
    return Source(member, PINS.get(name), archive=ARCHIVE, member=member)


def recipe(finder: SourceFinder) -> Recipe:
    """Return a config for each assay in ProteinGym's reference file, and ProteinGym's rule for averaging them."""
    headers = ("DMS_id", "coarse_selection_type", "UniProt_ID")
    table = finder.get(REFERENCE).table(*headers)
    rows = zip(*(table.text(header, required=True).to_pylist() for header in headers), strict=True)
    strata = {name: [selection, protein] for name, selection, protein in rows}
    configs = {name: [REFERENCE, assay(name)] for name in strata}
    return Recipe(configs, suite=SuiteSpec(rule=RULE, decimals=3, strata=strata))


@cache
def _wild_types(reference: SourceFile) -> dict[str, str]:
    """Return the wild type's sequence for each assay."""
    table = reference.table("DMS_id", "target_seq")
    return dict(zip(table.text("DMS_id").to_pylist(), table.text("target_seq").to_pylist(), strict=True))


def build(config: str, files: dict[str, SourceFile]) -> BuiltConfig:
    """Read one assay, and check its variants against the wild type."""
    table = files[assay(config).name].table("mutant", "DMS_score", "DMS_score_bin")
    ids = table.text("mutant", required=True)
    table.distinct_rows(ids)  # This refuses a repeated id.
    variants = Substitutions.parse(ids, _wild_types(files[REFERENCE.name])[config], table.where)
    if table.find("mutated_sequence"):
        variants.check_sequences(table.text("mutated_sequence", required=True), table.where)
    labels = {"label": table.numbers("DMS_score"), "binary_label": table.numbers("DMS_score_bin")}
    units, unit_name = variants.units()
    return BuiltConfig({"item_id": ids, **variants.columns(), **labels, "units": units}, resampling_unit=unit_name)
