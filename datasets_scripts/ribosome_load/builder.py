"""This builder makes a task of the ribosome load of 5' UTRs.

Its configs are mRNABench's designed library, and that library's single-nucleotide variants (SNVs).
"""

import os

import numpy as np

from nullrow.builders import (
    LEAK_IDENTITY,
    BuiltConfig,
    Recipe,
    SequenceIndex,
    Source,
    SourceFile,
    SourceFinder,
    letters,
    row_ids,
    splits,
)

HUB = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
DESIGNED = Source(
    "mrl-sample-designed.parquet",
    "8b8c57581d472e89a21f8b468b3b0599f6c235c01423264561e6c302d78927d4",
    (
        f"{HUB}/datasets/morrislab/mrl-sample/resolve/ef67f7cf8a999bb1c412ad6551aa7d9f901cbb95/mrl-sample-designed.parquet",
    ),
)
REPOSITORY = "https://raw.githubusercontent.com/pjsample/human_5utr_modeling/d53df410c7fb3fcd4bc4541bd7e8c6dc52b66fbe"
SNV = Source(
    "human_5utrs/data/snv_phenotype_log_diff.csv",
    "9e61df9e4d47cde80c028c618f9f96ab0890033b5ad3be2fdb06efe042d61cbb",
    (f"{REPOSITORY}/human_5utrs/data/snv_phenotype_log_diff.csv",),
)
MRNABENCH_SEED = 2541
SNV_SEED = 0


def recipe(finder: SourceFinder) -> Recipe:
    """Return the two configs, each of which needs one file."""
    return Recipe({"designed": [DESIGNED], "snv": [SNV]})


def build(config: str, files: dict[str, SourceFile]) -> BuiltConfig:
    """Build the config `designed` or `snv`."""
    return _designed(files[DESIGNED.name]) if config == "designed" else _snv(files[SNV.name])


def _designed(file: SourceFile) -> BuiltConfig:
    """Read the designed library, and draw the same split of its rows as mRNABench does."""
    from sklearn.model_selection import train_test_split

    table = file.table("sequence", "target_mrl_designed")
    _, held_out = train_test_split(np.arange(len(table)), test_size=0.3, random_state=MRNABENCH_SEED)
    validation, test = train_test_split(held_out, test_size=0.5, random_state=MRNABENCH_SEED)
    split = np.full(len(table), splits.TRAIN, object)
    split[validation] = splits.VALIDATION
    split[test] = splits.TEST
    columns = {
        "item_id": row_ids(len(table)),
        "sequence": letters.tidy(table.text("sequence", required=True)),
        "label": table.numbers("target_mrl_designed"),
        "split": split,
    }
    note = "The split is mRNABench's: it is drawn by row, and does not keep relatives together."
    return BuiltConfig(columns, resampling_unit="item", notes=[note])


def _snv(file: SourceFile) -> BuiltConfig:
    """Read the variants, and split them by mother, which is the sequence that a variant was made from."""
    table = file.table("utr", "hrl", "mother")
    sequences = letters.tidy(table.text("utr", required=True))
    mothers = table.text("mother", required=True)
    # Two mothers can be near copies of each other, so similar sequences also share a group.
    clusters = SequenceIndex(sequences).clusters(LEAK_IDENTITY)
    groups = splits.named_components([splits.codes(mothers), clusters], mothers)
    columns = {
        "item_id": row_ids(len(table)),
        "sequence": sequences,
        "label": table.numbers("hrl"),
        "group": groups,
        "split": splits.assign(groups, {splits.TEST: 0.2, splits.VALIDATION: 0.1}, seed=SNV_SEED),
    }
    note = "This seeded split is nullrow's own, and keeps the variants of one mother together."
    return BuiltConfig(columns, resampling_unit="mother sequence", notes=[note])
