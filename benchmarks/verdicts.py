"""False wins and power of the whole verdict, on real labels. Each table gives release 0.3's rule beside today's.

Usage: python -m benchmarks.verdicts FOLDER_WITH_THE_SHARED_DATA [TABLE...]
The tables are false_wins, rare_cases, many_models and power; by default all are made, in about an hour on two cores.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.real_labels import ASSAYS, UNINFORMED, Assay, assay, at_random_sites, own_assay
from benchmarks.untrained import untrained_scores
from nullrow.core.study import ABOVE, Record

RUNS, NETWORKS, POWER_RUNS = 200, 40, 100
NOISE = (0.1, 0.3, 0.6, 1.2, 2.4)
FEW_SITES = (2, 3, 4)
_SCORERS_A_SEED = 5
"""They share the controls' resamples, which saves time. No verdict depends on the other scorers."""
_FIRST_SEED = 1000
"""The method was tried out on the seeds below this."""


def generator(*purpose: object) -> np.random.Generator:
    return np.random.default_rng([_FIRST_SEED, *repr(purpose).encode()])


def judged(found: Assay, scores: Sequence[np.ndarray]) -> list[Record]:
    # Under the old rule, one scorer's gaps changed the others' verdicts.
    size = 1 if np.isnan(scores[0]).any() else _SCORERS_A_SEED
    batches = (scores[at : at + size] for at in range(0, len(scores), size))
    return [verdict for seed, batch in enumerate(batches, _FIRST_SEED) for verdict in found.judge(batch, seed)]


def wins(verdicts: Sequence[Record], key: str = "verdict") -> float:
    """As a percentage."""
    return 100 * float(np.mean([each[key] == ABOVE for each in verdicts]))


def cell(verdicts: Sequence[Record]) -> str:
    return f"{wins(verdicts):.3g} ({wins(verdicts, 'before'):.3g})"


def uninformed_verdicts(found: Assay, name: str, kind: str, runs: int) -> list[Record]:
    """Empty where this kind of scorer does not apply."""
    rng = generator(name, kind)
    scores = [each for _ in range(runs) if (each := UNINFORMED[kind](found, rng)) is not None]
    return judged(found, scores) if scores else []


def false_win_cells(by_kind: Sequence[Sequence[Record]]) -> list[str]:
    """A strong control can hide a faulty placebo test, so the last cell gives that test alone, over the whole row."""
    alone = 100 * np.mean([each["beats_placebos"] for verdicts in by_kind for each in verdicts])
    return [*(cell(verdicts) if verdicts else "" for verdicts in by_kind), f"{alone:.1f}"]


def false_wins_row(shared: Path, name: str) -> list[str]:
    found = assay(name, shared)
    by_kind = [uninformed_verdicts(found, name, kind, RUNS) for kind in UNINFORMED]
    with tempfile.TemporaryDirectory() as folder:
        by_kind.append(judged(found, list(untrained_scores(found, NETWORKS, Path(folder)))))
    return [name, *false_win_cells(by_kind)]


def rare_case_verdicts(shared: Path, case: str, runs: int) -> list[Record]:
    """On BRCA1's labels, without its positions: most positives removed, or a score that flags five variants."""
    labels, rng, verdicts = assay("BRCA1", shared).labels, generator(case), []
    for seed in range(_FIRST_SEED, _FIRST_SEED + runs):
        if case == "two positives":
            kept = np.r_[rng.choice(np.flatnonzero(labels), 2, replace=False), np.flatnonzero(labels == 0)[:198]]
            scores = rng.normal(size=len(kept))
        else:
            kept = rng.choice(len(labels), 200, replace=False)
            scores = (np.arange(len(kept)) < 5).astype(float)
        found = own_assay(pd.DataFrame({"label": labels[kept]}))
        # The old rule erred on flags where most labels are positive, so half of those runs swap the classes.
        if case == "five flags" and seed % 2:
            found = own_assay(pd.DataFrame({"label": 1 - labels[kept]}))
        verdicts += found.judge([scores], seed)
    return verdicts


def few_sites_verdicts(shared: Path, n_sites: int, kind: str | float, runs: int) -> list[Record]:
    """On random sites of BLAT, for a kind of uninformed scorer, or a skilled one with this much noise."""
    rng, verdicts = generator(n_sites, kind), []
    for seed in range(_FIRST_SEED, _FIRST_SEED + runs):
        found = at_random_sites(assay("BLAT", shared), n_sites, rng)
        scores = UNINFORMED[kind](found, rng) if isinstance(kind, str) else found.skilled(rng, kind)
        verdicts += [] if scores is None else found.judge([scores], seed)
    return verdicts


def few_sites_row(shared: Path, n_sites: int) -> list[str]:
    by_kind = [few_sites_verdicts(shared, n_sites, kind, RUNS) for kind in UNINFORMED]
    return [f"BLAT, {n_sites} random sites", *false_win_cells([*by_kind, []])]


def rare_case_row(shared: Path, case: str) -> list[str]:
    return [case, cell(rare_case_verdicts(shared, case, 5 * RUNS))]


def any_of_many(found: Assay, kind: str, runs: int, n_scorers: int = 34) -> Iterator[list[Record]]:
    rng = generator("many", kind)
    for seed in range(_FIRST_SEED, _FIRST_SEED + runs):
        scores = [each for _ in range(n_scorers) if (each := UNINFORMED[kind](found, rng)) is not None]
        yield found.judge(scores, seed)


def many_models_row(shared: Path, kind: str) -> list[str]:
    runs = list(any_of_many(assay("SYUA", shared), kind, RUNS))
    rates = (100 * np.mean([wins(verdicts, key) > 0 for verdicts in runs]) for key in ("before", "verdict", "adjusted"))
    return [kind, *(f"{rate:.3g}" for rate in rates)]


def few_sites_power_row(shared: Path, n_sites: int) -> list[str]:
    cells = [cell(few_sites_verdicts(shared, n_sites, noise, POWER_RUNS)) for noise in NOISE]
    return [f"BLAT, {n_sites} random sites", *cells]


def power_row(shared: Path, name: str) -> list[str]:
    found, rng = assay(name, shared), generator(name)
    return [name, *(cell(judged(found, [found.skilled(rng, noise) for _ in range(POWER_RUNS)])) for noise in NOISE)]


def _call(work: Callable[[], list[str]]) -> list[str]:
    return work()


def tables(shared: Path) -> dict[str, tuple[list[str], list[Callable[[], list[str]]]]]:
    """Each table's headers, and the work for each of its rows."""
    return {
        "false_wins": (
            ["Labels", *UNINFORMED, "Untrained network", "Placebos alone"],
            [
                *(partial(false_wins_row, shared, name) for name in ASSAYS),
                *(partial(few_sites_row, shared, n_sites) for n_sites in FEW_SITES),
            ],
        ),
        "rare_cases": (
            ["Case", "False wins"],
            [partial(rare_case_row, shared, case) for case in ("two positives", "five flags")],
        ),
        "many_models": (
            ["34 scorers of", "Release 0.3", "Each by itself", "Adjusted"],
            [partial(many_models_row, shared, kind) for kind in ("Noise", "Mutant letter", "Smooth position")],
        ),
        "power": (
            ["Labels", *(f"Noise {noise}" for noise in NOISE)],
            [
                *(partial(power_row, shared, name) for name in ASSAYS),
                *(partial(few_sites_power_row, shared, n_sites) for n_sites in FEW_SITES),
            ],
        ),
    }


if __name__ == "__main__":
    with get_context("spawn").Pool() as pool:
        for title, (headers, rows) in tables(Path(sys.argv[1])).items():
            if title in (sys.argv[2:] or [title]):
                print(f"\n| {' | '.join(headers)} |\n|---|{'--:|' * (len(headers) - 1)}")
                for cells in pool.imap(_call, rows):
                    print(f"| {' | '.join(cells)} |", flush=True)
