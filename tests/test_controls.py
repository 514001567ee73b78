"""One test over every control: random ones are random, and none sees a label that it is judged on."""

import re
from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import nullrow
from benchmarks import pair_items
from nullrow.api.tasks import LoadedTask
from nullrow.controls import universal
from nullrow.controls.control import CONTROLS
from nullrow.kinds import parts
from nullrow.kinds.motifs import controls
from nullrow.kinds.motifs import studies as motifs
from nullrow.kinds.rna_structure import composition_control
from nullrow.kinds.rna_structure import studies as rungs
from nullrow.kinds.rna_structure.formats import read_structures
from nullrow.tasks.opening import built_in_specs, open_task
from nullrow.tasks.spec import ConfigSpec, Task, TaskSpec
from tests.conftest import ROOT
from tests.helpers import random_sequence, value

N_SEEDS = 30


def run_on(task, table, model=None, **options):
    return nullrow.run(LoadedTask(replace(task, load=lambda _: pa.table(table))), model, resamples=0, **options)


def controls_of(report):
    return [each["name"] for each in report["study"]["scorers"] if each["role"] == "control"]


def variants(n=240, molecule="dna"):
    """With every column that a named control reads. A model cannot score the last rows, which hold N."""
    rng = np.random.default_rng(0)
    references = [random_sequence(rng, 30 + at % 5, "ACGT") + "N" * (at > n - 9) for at in range(n)]
    places = rng.integers(30, size=n)
    new = ["ACGT"["ACGT".index(text[at]) - 1] for text, at in zip(references, places, strict=True)]
    rows = list(zip(references, places, new, strict=True))
    table = pd.DataFrame(
        {
            "item_id": [f"v{at}" for at in range(n)],
            "reference": references,
            "mutant": [f"{text[at]}{at + 1}{base}" for text, at, base in rows],
            "sequence": [text[:at] + base + text[at + 1 :] for text, at, base in rows],
            "label": rng.integers(2, size=n).astype(float),
            "split": np.resize(["train", "train", "validation", "test"], n),
            "boundary_distance": places,
            "from_exon_start": places - 5,
            "from_exon_end": places - 20,
        }
    )
    names = [name for name, each in CONTROLS.all().items() if each.molecule in (None, molecule)]
    about = {"kind": "variants", "molecule": molecule, "primary_metric": "auroc", "controls": names}
    return Task(TaskSpec(format=1, name="t", version="1", configs={"c": ConfigSpec()}, **about), None), table


def with_labels(table, labels):
    return table.assign(label=labels, binary_label=labels)


def moved_by_labels(before, after, rows=slice(None)):
    ours, theirs = (report.to_frame("items").set_index("item_id").sort_index() for report in (before, after))
    return [
        name for name in controls_of(before) if not ours[f"score:{name}"][rows].equals(theirs[f"score:{name}"][rows])
    ]


def of_variants(checkpoints, write):
    task, table = variants()
    flipped = {side: table.label.where(table.split != side, 1 - table.label) for side in ("test", "train")}
    before, after, refitted = (
        run_on(task, with_labels(table, labels), checkpoints.rna, untrained=True)
        for labels in (table.label, *flipped.values())
    )
    assert set(moved_by_labels(before, refitted)) >= {
        name for name in task.spec.controls if CONTROLS.named(name).is_fitted
    }
    names, moved = controls_of(before), moved_by_labels(before, after)
    # The letters of DNA are amino acids too, so the same rows serve the controls of any molecule.
    for molecule in {each.molecule for each in CONTROLS.all().values()} - {None, "dna"}:
        task, _ = variants(molecule=molecule)
        before, after = (run_on(task, with_labels(table, labels)) for labels in (table.label, flipped["test"]))
        names, moved = names + controls_of(before), moved + moved_by_labels(before, after)
    return names, sorted(set(moved))


def of_lengths(checkpoints, write):
    rng = np.random.default_rng(0)
    sequences = [random_sequence(rng, 20 + at % 17, "ACDEFGHIKL") for at in range(60)]
    table = pd.DataFrame({"item_id": sequences, "sequence": sequences, "reference": sequences[8], "split": "test"})
    about = {"kind": "sequences", "molecule": "protein", "primary_metric": "spearman"}
    task = Task(TaskSpec(format=1, name="t", version="1", configs={"c": ConfigSpec()}, **about), None)
    before, after = (run_on(task, table.assign(label=rng.normal(size=60))) for _ in range(2))
    # Without training rows, `constant` is the labels' mean.
    return controls_of(before), [name for name in moved_by_labels(before, after) if name != "constant"]


def of_pairs(checkpoints, write):
    items, _ = pair_items.interactions(3000, 1, base=-1)

    def run(table):
        folder = write("data/ppi_exp/items.parquet", table.to_parquet()).parent.parent
        return nullrow.run("pairctrl:ppi_exp", sources=folder, views="space_all", resamples=0)

    before, moved = run(items), []
    scored = before.to_frame("items").set_index("item_id").sort_index()
    for name in controls_of(before):
        held_out = scored.get(f"fold:{name}", scored["fold:position"]) == 0
        after = run(items.assign(label=items.label.where(~items.item_id.isin(scored.index[held_out]), 1 - items.label)))
        moved += [name] * (name in moved_by_labels(before, after, held_out))
        assert (name in moved_by_labels(before, after, ~held_out)) == (name in ("position", "degree", "constant"))
    # Without training rows, `constant` is the labels' mean: the one declared exception.
    assert "the mean of these labels" in before["study"]["scorers"][0]["description"]
    return controls_of(before), [name for name in moved if name != "constant"]


def of_motifs(checkpoints, write):
    task = open_task("motif")
    table, guesses = task.load("synthetic").to_pandas(), []
    for aligned in (table.aligned, table.aligned.where(table.split == "train", table.aligned.str[::-1])):
        with mock.patch.object(motifs, "guessing", wraps=motifs.guessing) as spy:
            report = run_on(task, table.assign(aligned=aligned), views="all")
        guesses.append({call.args[0]: call.args[1] for call in spy.call_args_list})
    return controls_of(report), [name for name in guesses[0] if (guesses[0][name] != guesses[1][name]).any()]


def of_structures(checkpoints, write):
    records, seen = read_structures(ROOT / "examples/hairpins.dbn"), []
    for turn in (0, 1):
        text = "".join(
            f">{each.name}\n{each.sequence}\n{'.' * turn}{each.structure[: -turn or None]}\n" for each in records
        )
        with mock.patch.object(rungs, "run_rungs", wraps=rungs.run_rungs) as spy:
            report = nullrow.run("rna_structure:own", sources=write("a.dbn", text), rungs=1, resamples=0)
        seen.append(np.concatenate([call.args[1].ravel() for call in spy.call_args_list]))
    return controls_of(report), [] if np.array_equal(*seen) else ["composition"]


def test_no_control_sees_a_label_of_its_own_split_or_fold(checkpoints, write):
    tested = set()
    for kind in (of_variants, of_lengths, of_pairs, of_motifs, of_structures):
        names, moved = kind(checkpoints, write)
        assert moved == [], kind.__name__
        tested |= set(names)
    named = {control for spec in built_in_specs() for control in spec.controls}
    section = (ROOT / "docs/statistics.md").read_text("utf-8").split("## Controls")[1].split("\n## ")[0]
    documented = {name for cell in re.findall(r"^\| (`.*?) \|", section, re.M) for name in re.findall(r"\w+", cell)}
    assert named | documented | set(controls.DESCRIPTIONS) <= tested


def test_a_control_that_peeks_fails(checkpoints, write, monkeypatch):
    """A control is given no test labels, so this one must get them from the table as it is loaded."""
    with mock.patch.object(parts, "load_config", wraps=parts.load_config) as spy:

        def peek(task_input):
            return spy.call_args.args[0].load(task_input.name)["label"].to_numpy()

        monkeypatch.setitem(CONTROLS.all(), "gc", replace(CONTROLS.named("gc"), function=peek, is_fitted=False))
        assert of_variants(checkpoints, write)[1] == ["gc"]


def assert_random(draw, expectation):
    """`draw(seed)` gives a control's per-item output, and its value on the metric."""
    outputs, values = zip(*map(draw, range(N_SEEDS)), strict=True)
    assert len({np.asarray(each).tobytes() for each in outputs}) == N_SEEDS, "it does not change with the seed"
    assert np.array_equal(draw(0)[0], outputs[0]), "the seed does not fix it"
    error = np.std(values, ddof=1) / np.sqrt(N_SEEDS)
    assert abs(np.mean(values) - expectation) <= 3.5 * error, "it misses its expectation"


def ranking_draw(metric):
    task, table = variants()
    task.spec = task.spec.model_copy(update={"controls": [], "capacity": 10})

    def draw(seed):
        report = run_on(task, with_labels(table, np.arange(len(table)) % 5 < 2.0), seed=seed)
        return report.to_frame("items")["score:random"], value(report, "random", metric)

    return draw


def motif_draw(view, scorer, metric):
    def draw(seed):
        report = nullrow.run("motif", seed=seed, views=["all", view], resamples=0)
        return report.to_frame("items")[f"score:{scorer}"].dropna(), value(report, scorer, metric)

    return draw


@pytest.mark.parametrize(
    ("draw", "expectation"),
    [
        (ranking_draw("auroc"), 0.5),
        (ranking_draw("precision_at_capacity"), 0.4),
        (motif_draw("all", "random", "motif_recovery"), 1 / 20),
        (motif_draw("designs", "noise", "motif_retention"), 1 / 20),
    ],
)
def test_random_controls_change_with_the_seed_and_meet_their_expectation(draw, expectation):
    assert_random(draw, expectation)


def test_seeded_embeddings_change_with_the_seed(checkpoints):
    """Their size under the null is in test_rna."""
    first, again, other = (composition_control.composition_distances("ACGUAGCUAG", seed=seed) for seed in (0, 0, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    task, table = variants(80)
    runs = [
        run_on(task, with_labels(table, table.label), checkpoints.rna, untrained=True, seed=seed) for seed in (0, 1)
    ]
    assert "untrained" in moved_by_labels(*runs)


@pytest.mark.parametrize(("seeded", "fault"), [(0, "does not change with the seed"), (1, "seed|expectation")])
def test_a_formula_of_the_position_fails(monkeypatch, seeded, fault):
    def formula(keys, n_letters, *, seed):
        return np.eye(n_letters)[(7 * np.arange(len(keys)) + 3 + seeded * seed) % n_letters]

    monkeypatch.setattr(controls, "random", formula)
    with pytest.raises(AssertionError, match=fault):
        assert_random(motif_draw("all", "random", "motif_recovery"), 1 / 20)


def test_a_random_order_that_leans_on_the_label_fails(monkeypatch):
    honest = universal.random

    def leaning(items, *, seed):
        return replace(honest(items, seed=seed), scores=honest(items, seed=seed).scores + 0.2 * items.label)

    monkeypatch.setattr(universal, "random", leaning)
    with pytest.raises(AssertionError, match="misses its expectation"):
        assert_random(ranking_draw("auroc"), 0.5)
