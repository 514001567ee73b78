"""Masked motif recovery, and the designs."""

import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import torch
import transformers
from Bio import AlignIO, SeqIO
from rapidfuzz.distance import Levenshtein

import nullrow
from nullrow import InputError
from nullrow.io.alignments import read_alignments
from nullrow.tasks.opening import open_task
from tests.helpers import AMINO_ACIDS, ESM, mutated, one, random_sequence, value


def rows_of(task, *sources):
    opened = open_task(task, sources)
    return opened.load(*opened.spec.configs).to_pandas()


def designed(report, scorer):
    return [value(report, scorer, metric) for metric in ("novelty", "motif_retention", "nearest_identity")]


def test_the_profile_recovers_the_held_out_share_of_planted_letters(cli, tmp_path):
    report, table = cli("run", "motif", "--model", "profile", "--json", "--out", tmp_path).json, rows_of("motif")
    assert table.groupby(["family", "split"]).size().tolist() == [40, 120] * 5 and set(table.aligned.str.len()) == {24}
    held_out = table[table.split == "test"]
    kept = [
        a == b
        for row, motif in zip(held_out.aligned, held_out.planted, strict=True)
        for a, b in zip(row, motif, strict=True)
        if b != "-"
    ]
    recovery = value(report, "profile", "motif_recovery")
    assert len(kept) == 1000 and recovery == pytest.approx(np.mean(kept)) == pytest.approx(0.92, abs=0.026)
    gain = one(report["differences"], minuend="profile", subtrahend="random", metric="motif_recovery", unit="all")
    assert gain["low"] < gain["value"] == pytest.approx(recovery - value(report, "random", "motif_recovery"))
    assert report["verdicts"][0]["verdict"] == "above_controls" and nullrow.verify(tmp_path)

    written = list(SeqIO.parse(tmp_path / "designs.fasta", "fasta"))
    assert len(written) == 100 and all(
        "toy sequence, not a candidate for the lab" in each.description for each in written
    )
    assert "no candidates for the lab" in (tmp_path / "report.html").read_text()
    measured = []
    for design in written:
        family, text = (
            table[(table.family == design.id.split("|")[1].split("/")[0]) & (table.split == "train")],
            str(design.seq),
        )
        retention = np.mean([a == b for a, b in zip(text, family.planted.iloc[0], strict=True) if b != "-"])
        nearest = max(1 - Levenshtein.distance(text, other) / 24 for other in family.aligned)
        measured.append([text not in set(family.aligned), retention, nearest])
    assert (
        designed(report, "profile") == pytest.approx(np.mean(measured, axis=0)) and designed(report, "profile")[0] == 1
    )
    assert designed(report, "copy")[::2] == [0, 1]
    assert designed(report, "noise")[:2] == pytest.approx([1, 0.05], abs=0.03)

    assert cli("run", "motif", "--out", tmp_path).status == 0
    assert not (tmp_path / "designs.fasta").exists()


@pytest.mark.parametrize("seeds", [range(20), range(100, 115)])
def test_random_guesses_one_in_twenty(seeds):
    values = [
        value(nullrow.run("motif", seed=seed, views="all", resamples=0), "random", "motif_recovery") for seed in seeds
    ]
    assert len(set(values)) > 8
    assert np.mean(values) == pytest.approx(0.05, abs=3 * np.sqrt(0.05 * 0.95 / (1000 * len(values))))


def test_the_default_needs_no_torch_and_no_download(fresh_cache):
    code = "import sys, nullrow; nullrow.run('motif', 'profile'); print('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
    assert not (fresh_cache / "downloads").exists()


def family(seed=0, n=16):
    """Pairs of near copies, with gaps, and W and C conserved in columns 3 and 20."""
    rng, rows = np.random.default_rng(seed), []
    for _ in range(n // 2):
        parent = random_sequence(rng, 40)
        rows += [f"{text[:3]}W{text[4:9]}--{text[11:20]}C{text[21:]}" for text in (parent, mutated(rng, parent, 2))]
    return rows


def fasta(rows):
    return "".join(f">s{at:02}\n{row}\n" for at, row in enumerate(rows))


def test_relatives_share_a_side_and_columns_come_from_training_only(write):
    rows = family()
    table = rows_of("motif:alignment", write("f.fasta", fasta(rows))).sort_values("item_id")
    assert table.split.tolist()[::2] == table.split.tolist()[1::2] and set(table.split) == {"train", "test"}
    assert (
        rows_of("motif:alignment", write("other.fa", fasta(rows))).sort_values("item_id").split.tolist()
        == table.split.tolist()
    )
    changed = [row[:3] + "A" + row[4:] if side == "test" else row for row, side in zip(rows, table.split, strict=True)]
    report = nullrow.run("motif:alignment", "profile", sources=write("f.fasta", fasta(changed)))
    items = report.to_frame("items").query("view == 'all'")
    assert dict(zip(items.item_id.str.split(":").str[1], items["score:profile"], strict=True)) == {"4": 0, "21": 1}


def test_a_masked_model_against_transformers(write, checkpoints):
    path = write("f.fasta", fasta(family(n=80)))
    report = nullrow.run("motif:alignment", [checkpoints.masked, "profile"], sources=path, untrained=True)
    roles = {each["name"]: each["role"] for each in report["study"]["scorers"]}
    assert (roles["profile"], roles["untrained"], report["verdicts"][0]["verdict"]) == (
        "control",
        "control",
        "below_controls",
    )
    assert len(report["designs"]) == 20 and set("".join(each["sequence"] for each in report["designs"])) <= set(
        AMINO_ACIDS
    )
    assert designed(report, checkpoints.masked)[1] < 0.5 < designed(report, "profile")[1]

    reader, network = (
        transformers.AutoTokenizer.from_pretrained(ESM),
        transformers.AutoModelForMaskedLM.from_pretrained(ESM),
    )
    rng = np.random.default_rng(0)
    ubiquitin = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"
    rows = ["--" + mutated(rng, ubiquitin, 22) for _ in range(24)]
    table = rows_of("motif:alignment", path := write("u.fasta", fasta(rows))).query("split == 'test'")
    expected = {}
    for name, row, columns in zip(table.item_id, table.aligned, table.conserved, strict=True):
        ids = torch.tensor([reader(row[2:])["input_ids"]])
        ids[0, columns - 1] = reader.mask_token_id
        best = network(ids).logits[0, columns - 1][:, reader.convert_tokens_to_ids(list(AMINO_ACIDS))].argmax(1)
        expected |= {f"{name}:{at + 1}": AMINO_ACIDS[guess] == row[at] for at, guess in zip(columns, best, strict=True)}
    items = nullrow.run("motif:alignment", ESM, sources=path, views="all").to_frame("items")
    assert dict(zip(items.item_id, items[f"score:{ESM}"], strict=True)) == expected and any(expected.values())


def test_what_cannot_run_is_refused_or_named(cli, write, checkpoints):
    cli("run", "motif:alignment").refused("--from")
    cli("run", "motif:alignment", "--from", write("a.fasta", ">a\nMKT\n>b\nMK\n>c\nMKT\n")).refused("b has 2 columns")
    cli("run", "motif:alignment", "--from", write("b.fasta", fasta(["ACGTACGT"] * 9))).refused("nucleotides")
    cli("run", "motif:alignment", "--from", write("c.fasta", fasta(family()[:2] * 9))).refused("too few")
    cli("run", "motif", "--model", checkpoints.causal).refused("masked")
    cli("run", "amyloid", "--model", "profile").refused("run motif")
    long = write("long.fasta", fasta([row * 2 for row in family()]))
    cli("run", "motif:alignment", "--from", long, "--model", checkpoints.masked).refused("window of 64")


def test_the_pfam_families_read_as_biopython_reads_them(data):
    table = rows_of("motif:alignment", data / "families")
    assert sorted(set(table.family)) == ["Pkinase", "RRM_1", "SecY", "fn3"]
    for path in (data / "families").iterdir():
        [ours] = read_alignments(path.read_text(), "", "")
        assert ours.rows == [str(each.seq).upper() for each in AlignIO.read(path, "stockholm")]
        own = table[(table.family == ours.name) & (table.split == "train")]
        top = [
            Counter(column.replace("-", "") or "-").most_common(1)[0][1]
            for column in map("".join, zip(*own.aligned, strict=True))
        ]
        assert own.conserved.iloc[0].tolist() == [at for at, count in enumerate(top) if 10 * count >= 7 * len(own)]
    assert table.groupby("group").split.nunique().max() == 1


def test_the_module():
    import evaluate

    module = evaluate.load(nullrow.metric_path("motif_recovery"))
    module.add_batch(predictions=["a", None, "X"], references=["A", "C", "G"], groups=[1, 1, 2])
    module.add(prediction="ACGT", reference="T", group=3)
    with pytest.raises(InputError, match="one letter for each"):
        module.add_batch(predictions=["A"], references=["MKT"], groups=[4])
    result = module.compute(alphabet="ACGT")
    assert (result["motif_recovery"], result["population"]) == (pytest.approx(1.25 / 3), "common")
    assert value({"rows": result["controls"]}, "constant", "motif_recovery") == 0.25
    with pytest.raises(InputError, match="Pass alphabet"):
        module.compute(predictions=["A", "A"], references=["A", "Z"])
