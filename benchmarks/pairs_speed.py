"""`nullrow score` against `python -m pairctrl.evaluate`, on the same simulated files of the published size.

1.78 million pairs, 14 data sets, four views, 1,000 resamples, gains included. nullrow starts with an empty task
cache and compiled sweeps. It runs twice before and twice after the peer, which takes minutes, as a machine's speed
drifts. Usage: python -m benchmarks.pairs_speed
"""

import json
import os
import shutil
import statistics
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.scale import apart, pairs, timed

COLUMNS = {
    "auroc": "auroc",
    "auroc_within": "within",
    "auroc_percentile": "auroc_eq",
    "average_precision": "auprc",
    "position_share_low": "share",
    "position_share_high": "share_upper",
    "gain": "gain",
}
SCORERS = {"submission": "submission", "position model (row zero)": "position", "distance rule": "distance_rule"}


def side_by_side(rows: list[dict], peer_file: Path) -> pd.DataFrame:
    """Our rows with the peer's `theirs`, `theirs_low` and `theirs_high`, for every row that it gives."""
    peer = pd.DataFrame(json.loads(peer_file.read_text())["rows"]).assign(scorer=lambda rows: rows.scorer.map(SCORERS))
    pieces = []
    for metric, column in COLUMNS.items():
        numbers = peer.reindex(columns=[column, f"{column}_lo", f"{column}_hi"]).astype(float)
        numbers.columns = ["theirs", "theirs_low", "theirs_high"]
        pieces.append(pd.concat([peer[["scorer", "view", "unit"]].assign(metric=metric), numbers], axis=1))
    theirs = pd.concat(pieces).query("metric != 'gain' or scorer == 'submission'")
    ours = pd.DataFrame(rows)
    ours = ours[ours.population == ("own" if "own" in set(ours.population) else "full")]
    return theirs.merge(ours, how="left", on=["scorer", "view", "unit", "metric"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder, os.environ["NULLROW_CACHE"] = Path(name, "data", "ppi_exp"), f"{name}/cache"
        scores, ours, theirs = folder / "submission.parquet", Path(name, "ours.json"), Path(name, "theirs.json")

        def run_ours() -> tuple[float, float]:
            shutil.rmtree(Path(name, "cache"), ignore_errors=True)
            return timed(["nullrow", "score", "pairctrl:ppi_exp", scores, "--from", folder, "--json"], ours)

        apart(pairs, Path(name), 1_780_000)
        run_ours()  # It may have to compile.
        options = [
            "--task",
            "ppi_exp",
            "--data",
            folder.parent,
            "--submission",
            scores,
            "--n-boot",
            "1000",
            "--out",
            theirs,
        ]
        runs = [run_ours(), run_ours()]
        peer_seconds, peer_peak = timed(["pairctrl.evaluate", *options], Path(os.devnull))
        runs += [run_ours(), run_ours()]
        times, peaks = zip(*runs, strict=True)
        print(f"nullrow: {', '.join(f'{each:.1f}' for each in times)} s, peak {max(peaks):.2f} GB (target: under 2)")
        print(f"pairctrl: {peer_seconds:.0f} s, peak {peer_peak:.2f} GB")
        print(f"ratio to our mean: {peer_seconds / statistics.mean(times):.1f} (target: at least 20)")
        both = side_by_side(json.loads(ours.read_text())["rows"], theirs).assign(
            off=lambda rows: (rows.value - rows.theirs).abs()
        )
        print("Largest differences, over all rows and over the overall means:")
        print(
            pd.concat(
                [rows.groupby(["scorer", "metric"]).off.max() for rows in (both, both[both.unit == "all"])], axis=1
            )
        )
