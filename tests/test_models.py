"""Scores against plain, unbatched `transformers` calls; the cache; and what is refused."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

import nullrow
from nullrow import InputError
from nullrow.api.build import build
from nullrow.models.transformers_backend import TransformersBackend
from tests import tiny
from tests.helpers import AMINO_ACIDS, random_sequence, scan_table, supervised_table

WILD = "MKTAYIAKQRQISFVKSHFS"


@pytest.fixture
def scan(write, tmp_path, fresh_cache):
    def make(wild=WILD, table=None, name="task", **options):
        table = scan_table(wild) if table is None else table
        build(str(write("scan.csv", table)), out=tmp_path / name, label="y", mutant="mutant", wild_type=wild, **options)
        return tmp_path / name

    return make


def run(task, model, **options):
    report = nullrow.run(task, model, resamples=0, **options)
    return report.to_frame("items").set_index("item_id")[f"score:{model}"], report


def passes(task, model, **options):
    return run(task, model, **options)[1]["receipt"]["models"][0]["forward_passes"]


def mutants(*names):
    return pd.DataFrame({"mutant": names, "y": np.arange(len(names)) + 0.5})


@torch.no_grad()
def masked_ratio(folder, text, place, new_token, cut=slice(None)):
    reader, model = (
        transformers.AutoTokenizer.from_pretrained(folder),
        transformers.AutoModelForMaskedLM.from_pretrained(folder),
    )
    ids = reader(text)["input_ids"]
    old, ids[place] = ids[place], reader.mask_token_id
    log_p = model(torch.tensor([ids[cut]])).logits[0, place - (cut.start or 0)].log_softmax(-1)
    return float(log_p[reader.convert_tokens_to_ids(new_token)] - log_p[old])


def test_masked_marginals_take_one_pass_a_position(scan, checkpoints):
    model = checkpoints.masked
    scores, report = run(scan(table=mutants("K2A", "K2C", "K2A:S20W", "M1M:T3C", "WT")), model)
    k2a, s20w, t3c = (masked_ratio(model, WILD, at, new) for at, new in ((2, "A"), (20, "W"), (3, "C")))
    assert scores[["K2A", "K2A:S20W", "M1M:T3C", "WT"]].tolist() == pytest.approx([k2a, k2a + s20w, t3c, 0], abs=1e-5)
    assert report["receipt"]["models"][0]["forward_passes"] == 3


@torch.no_grad()
def test_causal_scores_are_log_likelihood_ratios(scan, checkpoints):
    table, folder = scan_table(WILD, n=12), checkpoints.causal
    reader, model = (
        transformers.AutoTokenizer.from_pretrained(folder),
        transformers.AutoModelForCausalLM.from_pretrained(folder),
    )

    def log_p(text):
        ids = reader(text, return_tensors="pt")["input_ids"]
        return -float(model(ids, labels=ids).loss) * (ids.shape[1] - 1)

    scores, report = run(scan(table=table), folder)
    assert scores[table.mutant].tolist() == pytest.approx([log_p(text) - log_p(WILD) for text in table.seq], abs=1e-4)
    assert report["receipt"]["models"][0]["strategy"] == "causal"


def test_a_long_sequence_gets_a_declared_window(scan, checkpoints):
    wild = random_sequence(np.random.default_rng(0), 1500, AMINO_ACIDS[1:])
    windows = {5: slice(0, 64), 1400: slice(1368, 1432), 1499: slice(1438, 1502)}
    task = scan(wild, mutants(*(f"{wild[at - 1]}{at}A" for at in windows)))
    scores, report = run(task, checkpoints.masked)
    assert scores.tolist() == pytest.approx(
        [masked_ratio(checkpoints.masked, wild, at, "A", cut) for at, cut in windows.items()], abs=1e-5
    )
    assert report["receipt"]["models"][0]["window"] == 64
    assert (run(task, checkpoints.causal)[0].abs() > 1e-4).all()


def test_damage_turns_the_ratio_around(scan, checkpoints):
    plain, damage = (run(scan(name=str(flag), higher_is_damage=flag), checkpoints.masked)[0] for flag in (False, True))
    assert damage.tolist() == (-plain).tolist()


def test_u_t_and_case_are_one_spelling(scan, checkpoints, write):
    first = run(scan("ACGUACGU", mutants("U4A", "A5U"), "u"), checkpoints.rna)[0]
    second = run(scan(str(write("wt.fa", ">x\nacgtacgt\n")), mutants("t4a", "a5t"), "t"), checkpoints.rna)[0]
    assert first.tolist() == second.tolist()
    assert first.iloc[1] == pytest.approx(masked_ratio(checkpoints.rna, "ACGUACGU", 5, "U"), abs=1e-5)


def test_unknown_letters_are_unscored_with_the_reason(scan, checkpoints):
    for model in (checkpoints.masked, checkpoints.causal):
        [coverage] = run(scan(table=mutants("K2A", "K2*", "K2J:T3C"), name=Path(model).name), model)[1]["coverage"]
        assert coverage["unscored"] == {"holds a stop (*)": 1, "holds 'J', which the model does not know": 1}


def test_a_six_mer_token_is_found_in_its_own_sequence(scan, checkpoints):
    wild = "ACGTAC" + "N" + "GGATCC" + "TTAACG"
    scores = run(scan(wild, mutants("G8T", "G8T:C13A", "T14C")), checkpoints.sixmer)[0]
    expected = [
        masked_ratio(checkpoints.sixmer, wild, at, token) for at, token in ((3, "TGATCC"), (3, "TGATCA"), (4, "CTAACG"))
    ]
    assert scores.tolist() == pytest.approx(expected, abs=1e-5)


def test_a_score_does_not_depend_on_its_batch(write, tmp_path, checkpoints, monkeypatch):
    table = supervised_table(n=30, letters=AMINO_ACIDS)
    build(str(write("t.csv", table)), out=tmp_path / "task", label="y", sequence="seq", test_share=1)
    scores = []
    for size in (1, 30):
        monkeypatch.setenv("NULLROW_CACHE", str(tmp_path / f"cache{size}"))
        scores.append(run(tmp_path / "task", checkpoints.causal, batch_size=size)[0].tolist())
    assert scores[0] == pytest.approx(scores[1], abs=1e-4)


def test_bfloat16_logits_are_upcast_before_any_arithmetic(scan, checkpoints, monkeypatch):
    def forward(self, strategy, tokens):
        logits = torch.zeros(*tokens.shape, 25, dtype=torch.bfloat16)
        logits[..., 5:9] = torch.tensor([8, 9, 0.01, 0.02])
        logits[..., -1] = 30
        return transformers.modeling_outputs.MaskedLMOutput(logits=logits)

    monkeypatch.setattr(TransformersBackend, "forward", forward)
    scores = run(scan(table=mutants("K2A", "K2C", "K2D", "K2E")), checkpoints.masked, dtype="bfloat16")[0]
    assert scores.tolist() == pytest.approx([8, 9, 0.01, 0.02], rel=0.005)


def test_a_repeat_runs_no_model_and_any_change_is_a_miss(scan, checkpoints, tmp_path, monkeypatch):
    task, model = scan(), str(shutil.copytree(checkpoints.masked, tmp_path / "model"))
    first = run(task, model)[0]
    with monkeypatch.context() as patch:
        patch.setattr(TransformersBackend, "module", None)
        assert run(task, model)[0].equals(first)
    assert passes(task, model, dtype="bfloat16") == passes(task, model, window=8) == 20
    assert passes(scan(WILD[:-1] + "A", name="other"), model) >= 19
    shutil.copy(
        Path(checkpoints.save("retrained", "masked", tiny.tokenizer(AMINO_ACIDS), seed=1), "model.safetensors"), model
    )
    assert passes(task, model) == 20


def test_strategies_do_not_share_a_cache(scan, checkpoints):
    task = scan(test_share=0.3)
    assert passes(task, checkpoints.masked, strategy="masked") > 0
    assert passes(task, checkpoints.masked, strategy="probe") > 50


def test_an_interrupted_run_resumes(scan, checkpoints, monkeypatch):
    task, forward, calls = scan(), TransformersBackend.forward, []

    def dying(self, *arguments):
        calls.append(1)
        if len(calls) > 3:
            raise KeyboardInterrupt
        return forward(self, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(TransformersBackend, "forward", dying)
        run(task, checkpoints.masked, batch_size=4)
    assert passes(task, checkpoints.masked) == 20 - 12


def test_a_damaged_cache_file_is_computed_again(scan, checkpoints, fresh_cache):
    task = scan()
    first = run(task, checkpoints.masked)[0]
    [path] = fresh_cache.glob("outputs/*/*.npz")
    content = bytearray(path.read_bytes())
    content[-400] ^= 1
    path.write_bytes(content)
    again, report = run(task, checkpoints.masked)
    assert again.equals(first) and report["receipt"]["models"][0]["forward_passes"] == 20


def test_batches_shrink_when_memory_runs_out(scan, checkpoints, monkeypatch):
    task, forward, room = scan(), TransformersBackend.forward, [3]

    def cramped(self, strategy, tokens):
        if len(tokens) > room[0]:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return forward(self, strategy, tokens)

    monkeypatch.setattr(TransformersBackend, "forward", cramped)
    assert passes(task, checkpoints.masked) == 20
    room[0] = 0
    with pytest.raises(InputError, match="out of memory on one sequence"):
        run(task, checkpoints.masked, dtype="float64")


def test_untrained_is_a_seeded_control(scan, checkpoints):
    task = scan()
    first, again, other = (
        run(task, checkpoints.masked, untrained=True, seed=seed)[1].to_frame("items") for seed in (1, 1, 2)
    )
    assert first["score:untrained"].equals(again["score:untrained"])
    assert not first["score:untrained"].equals(other["score:untrained"])
    assert not first["score:untrained"].equals(first[f"score:{checkpoints.masked}"])


def test_remote_code_runs_only_on_request(cli, scan, checkpoints, tmp_path):
    folder, mark = shutil.copytree(checkpoints.masked, tmp_path / "remote"), tmp_path / "ran"
    (folder / "own.py").write_text(
        f"import pathlib\nimport transformers\npathlib.Path({str(mark)!r}).touch()\nprint('hello')\n"
        "class Config(transformers.BertConfig):\n    model_type = 'own'\n"
        "class Model(transformers.BertForMaskedLM):\n    config_class = Config\n"
    )
    config = json.loads((folder / "config.json").read_text())
    config |= {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModelForMaskedLM": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(config))
    task = scan()
    cli("run", task, "--model", folder).refused("--trust-remote-code")
    assert not mark.exists()
    assert cli("run", task, "--model", folder, "--trust-remote-code", "--json").json["coverage"][0]["unscored"] == {}
    assert mark.exists()


def test_what_is_refused(cli, scan, checkpoints, tmp_path):
    task = scan()
    cli("run", task, "--model", checkpoints.headless).refused("lacks weights", "cls.predictions")
    cli("run", task, "--model", checkpoints.masked, "--strategy", "causal").refused("sees later tokens")
    cli("run", task, "--model", checkpoints.masked, "--strategy", "probe").refused("training rows")
    cli("run", task, "--model", checkpoints.rna).refused("does not know the protein letters")
    cli("run", scan("ACGTACGT", mutants("A1C", "C2G"), "dna"), "--model", checkpoints.masked).refused("protein model")
    cli("run", task, "--model", checkpoints.masked, "--device", "abacus").refused("'abacus'", "--device cpu")
    cli("run", task, "--model", checkpoints.masked, "--dtype", "int8").refused("bfloat16")
    cli("run", task, "--model", checkpoints.masked, "--window", 100).refused("at most 64")
    cli("run", task, "--model", "./absent").refused("no model folder")
    cli("run", task, "--model", tmp_path).refused("no config.json")
    cut = shutil.copytree(checkpoints.masked, tmp_path / "cut")
    (cut / "model.safetensors").write_bytes((cut / "model.safetensors").read_bytes()[:3000])
    cli("run", task, "--model", cut).refused("Cannot load the weights")


def test_a_callers_reduced_precision_does_not_reach_the_scores(scan, checkpoints, monkeypatch, tmp_path):
    task = scan()
    plain = run(task, checkpoints.masked)[0]
    monkeypatch.setenv("NULLROW_CACHE", str(tmp_path / "other"))
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast("cuda" if torch.cuda.is_available() else "cpu", torch.bfloat16):
            assert run(task, checkpoints.masked)[0].equals(plain)
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")
