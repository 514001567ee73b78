"""This builder makes a config of each of FLIP2's splits of protein fitness data, exactly as it was published."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.builders import (
    LEAK_IDENTITY,
    BuiltConfig,
    InputError,
    Recipe,
    SequenceIndex,
    Source,
    SourceFile,
    SourceFinder,
    Substitutions,
    as_mask,
    consensus,
    letters,
    row_ids,
    splits,
)

# The SHA-256 of each config's official file.
PINS = {
    "amylase/one_to_many": "6a7bcdd9cf7cc52b01cd4f364e568f333c1ba2809fac49d17d4933db29aa5c7b",
    "amylase/close_to_far": "d04c2fcb7421ffb6ac8b776ed938f7a97c81f8de57f71257d34d9d3722435297",
    "amylase/far_to_close": "de03ddc2fbee9ce293d92ea81bfbd47bdc2b9a037e84649b02c768d34a5f8715",
    "amylase/by_mutation": "1bbbbdeea914ae21684be3d6a4c59d1dee68ad9d17a2894d56563b606092e0cc",
    "ired/two_to_many": "55425e46a5be5b50fb79dbf8be677422355969da065241e11325a61348e19fae",
    "nucb/two_to_many": "7e507fe0025a776163df0f870b02d5a22c81b1e4ec1d2412b74bff5b21621d40",
    "trpb/one_to_many": "9b554e05fd1ac4baa2ea4fea88d5a33a16c56487ead358fbde0d9bad59def7a1",
    "trpb/two_to_many": "99bc898dcc5101c8b5f215b2499ce538def90fe6e0d969e6275486fffd6db8fd",
    "trpb/by_position": "299c0bab703781152273d38370a8dbee7e07ef128527753b96b90012ac1e4a45",
    "hydro/three_to_many": "24f704e5c0068bc59a068f6798d0368989e919d55ac002fefb5ab43e7b3717a6",
    "hydro/low_to_high": "7086f5ad7313c3e572b335d18c378c5bc38fa5ab737820ebed3144749ede4415",
    "hydro/to_P06241": "e614ce2cc445732aceca75b9f7db44f6cb2fadd445184ff6748325adb1dd32ec",
    "hydro/to_P0A9X9": "dcf8cf46833731f1917a9e86ceab5218c555a615a1e5fd76911fd5944b438e25",
    "hydro/to_P01053": "371d24f309f0c9e2087e874125b89a76b7ee8281a6860edb3c418d3edbdbd401",
    "rhomax/by_wild_type": "8e78f6a16cd5298131dca83130d4b94cc0ab4ae9c699460880441c19a65f656f",
    "pdz3/single_to_double": "e06fafc6a2b88e835cf9d64952751952150908edeafb205e2f53f0bba54afbd8",
}
WILD_TYPES = Source(
    "opsigen_data.xlsx", "40f85bdd01b8f8fcbd2056dc7eddb7ad1fc4453b8f9e9406c5e18ea7965a27a3", optional=True
)
# These libraries vary a few fixed sites, so we resample their substitutions, and not their positions.
COMBINATORIAL = ("trpb", "hydro")


def split_file(config: str) -> Source:
    """Return the source file of one config."""
    urls = (
        f"https://zenodo.org/api/records/18433203/files/{config}.csv.gz/content",
        f"https://flip.protein.properties/assets/splits/{config}.csv.gz",
    )
    return Source(f"{config}.csv", PINS[config], urls)


def recipe(finder: SourceFinder) -> Recipe:
    """Return each config's file. Rhomax can also use a table that names the wild type of each sequence."""
    configs = {}
    for name in PINS:
        configs[name] = [split_file(name)]
        if name.startswith("rhomax/"):
            configs[name].append(WILD_TYPES)
    return Recipe(configs)


def build(config: str, files: dict[str, SourceFile]) -> BuiltConfig:
    """Read one split. Rhomax is resampled by wild type, and the other data sets by mutation."""
    table = files[split_file(config).name].table("sequence", "target", "set", "validation")
    sequences = letters.tidy(table.text("sequence", required=True))
    split = table.text("set", required=True)
    is_valid = as_mask(pc.is_in(split, pa.array(splits.SPLITS, split.type)))
    if not is_valid.all():
        table.refuse("set", int(is_valid.argmin()), "is not train or test. Use FLIP2's file")
    for_validation = as_mask(pc.equal(split, splits.TRAIN)) & (table.numbers("validation") == 1)
    columns: dict[str, Any] = {
        "item_id": row_ids(len(table)),
        "sequence": sequences,
        "label": table.numbers("target"),
        "split": np.where(for_validation, splits.VALIDATION, split.to_numpy(zero_copy_only=False)),
    }
    data_set = config.partition("/")[0]
    if WILD_TYPES.name in files:
        columns["group"] = _wild_types(files[WILD_TYPES.name], sequences)
        return BuiltConfig(columns, resampling_unit="wild type")
    if data_set == "rhomax":
        clusters = SequenceIndex(sequences).clusters(LEAK_IDENTITY)
        columns["group"] = splits.named_components([clusters], pa.array(columns["item_id"]))
        note = (
            f"{WILD_TYPES.name} was not supplied, so clusters of sequences at least 90% identical stand for wild types."
        )
        return BuiltConfig(columns, resampling_unit="sequence cluster", notes=[note])
    variants = Substitutions.between(sequences, consensus(sequences), table.where)
    columns["units"], unit_name = variants.units(by_letter=data_set in COMBINATORIAL)
    note = "Mutations are counted from the consensus of the sequences of each length."
    return BuiltConfig(columns, resampling_unit=unit_name, notes=[note])


def _wild_types(file: SourceFile, sequences: pa.Array) -> pa.Array:
    """Return the name of each sequence's wild type, from OpsiGen's table."""
    table = file.table("Wildtype", "Sequence")
    listed = letters.tidy(table.text("Sequence", required=True))
    names = table.text("Wildtype", required=True)
    if listed.equals(sequences):
        return names
    rows = pc.index_in(sequences, listed)
    if rows.null_count:
        raise InputError(f"{table.name} lacks {rows.null_count:,} of Rhomax's sequences. Leave it out of --from.")
    return names.take(rows)
