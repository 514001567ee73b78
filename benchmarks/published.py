"""Compares ESM-2 8M with ProteinGym's published figures on the long proteins, which takes minutes on a CPU.

The tests do the same on five short ones. The exit status is 1 if a figure differs by more than its last digit.
Usage: python -m benchmarks.published FOLDER_WITH_PROTEINGYM_FILES
"""

import sys
from pathlib import Path

import pandas as pd

import nullrow

ESM = "facebook/esm2_t6_8M_UR50D"
LONG_ASSAYS = ["VKOR1_HUMAN_Chiasson_2020_abundance", "BLAT_ECOLX_Stiffler_2015", "DLG4_RAT_McLaughlin_2012"]
PROTEINGYM_NAMES = {
    "spearman": "Spearman",
    "auroc": "AUC",
    "mcc": "MCC",
    "ndcg_top_proteingym": "NDCG",
    "top_recall": "Top_recall",
}
LAST_DIGIT = 0.001


def published(data: Path, metric: str) -> pd.Series:
    """ProteinGym's value of a metric for ESM-2 8M, by assay."""
    path = data / f"proteingym/published/DMS_substitutions_{PROTEINGYM_NAMES[metric]}_DMS_level.csv"
    return pd.read_csv(path, index_col=0)["ESM2 (8M)"]


def differences(data: Path, assay: str) -> dict[str, float]:
    """Our value minus the published one, by metric."""
    report = nullrow.run(f"proteingym:{assay}", ESM, sources=data, resamples=0)
    rows = [row for row in report["rows"] if (row["scorer"], row["population"], row["unit"]) == (ESM, "full", "all")]
    ours = {row["metric"]: row["value"] for row in rows}
    return {metric: ours[metric] - published(data, metric)[assay] for metric in PROTEINGYM_NAMES}


if __name__ == "__main__":
    table = pd.DataFrame({assay: differences(Path(sys.argv[1]), assay) for assay in LONG_ASSAYS}).T
    print(table.round(4).to_string())
    sys.exit(0 if (table.abs() <= LAST_DIGIT).all(axis=None) else 1)
