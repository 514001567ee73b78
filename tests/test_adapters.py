"""Each adapter through its model class, a user's own adapters, and `check-model`."""

import json
import subprocess
import sys
from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from safetensors.torch import save_file

import nullrow
from nullrow import InputError
from nullrow.models import checkpoint_adapter
from nullrow.models.checkpoint import ModelOptions
from nullrow.models.loading import built_in_adapters, load_backend
from tests import tiny
from tests.conftest import ROOT
from tests.helpers import ESM, one, random_sequence, supervised_table, value

HAIRPINS = ROOT / "examples" / "hairpins.dbn"
PORTS = {
    "ernierna": "ErnieRna",
    "rinalmo": "RiNALMo",
    "rnafm": "RnaFm",
    "splicebert": "SpliceBert",
    "utrlm": "UtrLm",
    "dnabert2": "DnaBert2",
    "hyenadna": "HyenaDna",
}
WILD_TYPE = "ACGTTGCAAGGCTTACGATCAGTC"


def port(name, folder):
    import multimolecule

    reader = {"dnabert2": tiny.byte_pairs, "hyenadna": multimolecule.DnaTokenizer}.get(
        name, multimolecule.RnaTokenizer
    )()
    sizes = {**tiny.SIZE, "vocab_size": len(reader), "pad_token_id": reader.pad_token_id}
    sizes |= {"max_position_embeddings": 130} if name == "hyenadna" else {}
    torch.manual_seed(0)
    head = "ForCausalLM" if name == "hyenadna" else "ForMaskedLM"
    getattr(multimolecule, PORTS[name] + head)(getattr(multimolecule, f"{PORTS[name]}Config")(**sizes)).save_pretrained(
        folder
    )
    reader.save_pretrained(folder)
    return folder


def nucleotide_transformer(folder):
    """In the published layout: the repo's classes in `auto_map`, and feed-forward layers of twice the width."""
    words = ["<unk>", "<pad>", "<mask>", "<cls>", "<eos>", "<bos>", *map("".join, product("ATCG", repeat=6)), *"ATCGN"]
    config = transformers.EsmConfig(
        vocab_size=len(words),
        pad_token_id=1,
        mask_token_id=2,
        position_embedding_type="rotary",
        tie_word_embeddings=False,
        add_bias_fnn=False,
        initializer_range=0.3,
        architectures=["EsmForMaskedLM"],
        auto_map={"AutoConfig": "esm_config.EsmConfig", "AutoModelForMaskedLM": "modeling_esm.EsmForMaskedLM"},
        **tiny.SIZE,
    )
    torch.manual_seed(0)
    weights = {key: each.clone() for key, each in transformers.EsmForMaskedLM(config).state_dict().items()}
    for layer in (f"esm.encoder.layer.{at}" for at in range(2)):
        weights[f"{layer}.intermediate.dense.weight"] = torch.randn(48, 16) * 0.3
        del weights[f"{layer}.intermediate.dense.bias"], weights[f"{layer}.output.dense.bias"]
    config.save_pretrained(folder)
    save_file(weights, folder / "model.safetensors")
    (folder / "vocab.txt").write_text("\n".join(words))
    return weights


@pytest.fixture(scope="module")
def nucleotide_tasks(tmp_path_factory):
    """A probe's task, and a zero-shot one of variants."""
    from nullrow.api.build import build

    folder, rng = tmp_path_factory.mktemp("tasks"), np.random.default_rng(0)
    supervised_table(n=60).to_csv(folder / "probe.csv")
    names = [f"{old}{at}{new}" for at, old in enumerate(WILD_TYPE, 1) for new in "ACGT" if new != old]
    pd.DataFrame({"mutant": names, "y": rng.normal(size=len(names))}).to_csv(folder / "scan.csv")
    build(str(folder / "probe.csv"), out=folder / "probe", label="y", id="id", sequence="seq", split="split")
    build(str(folder / "scan.csv"), out=folder / "scan", label="y", mutant="mutant", wild_type=WILD_TYPE)
    return folder / "probe", folder / "scan"


def test_every_adapter_is_tested_and_in_the_manual():
    assert set(built_in_adapters()) == {*PORTS, "nucleotide_transformer", "caduceus", "evo", "viennarna"}
    manual = (ROOT / "docs/adapters.md").read_text("utf-8")
    assert [name for name in built_in_adapters() if f"| `{name}` |" not in manual] == []


@pytest.mark.parametrize("name", [*PORTS, "nucleotide_transformer"])
def test_a_family_runs_on_every_kind_of_nucleotide_task(name, tmp_path, cli, nucleotide_tasks):
    port(name, tmp_path) if name in PORTS else nucleotide_transformer(tmp_path)
    assert load_backend(tmp_path, ModelOptions()).adapter.name == name
    checked = cli("check-model", tmp_path, "--json").json
    runs = {each["task"] for each in checked["tasks"] if each["runs"]}
    assert runs >= {"mfass", "ribosome_load", "rna_structure", "operons", "enhancers"} and "amyloid" not in runs
    rungs = nullrow.run("rna_structure:own", tmp_path, sources=HAIRPINS, resamples=0)
    assert [each["scored"] for each in rungs["coverage"]] == [12] and "untrained" in str(rungs)
    probed, scanned = (nullrow.run(task, tmp_path, resamples=0)["coverage"][0] for task in nucleotide_tasks)
    assert probed["scored"] == 20
    assert scanned["scored"] == 72 or (name == "dnabert2" and "vocabulary" in str(scanned["unscored"]))


def test_a_port_loads_in_a_fresh_process_and_says_when_its_package_is_absent(tmp_path, monkeypatch):
    command = [sys.executable, "-m", "nullrow", "check-model", str(port("utrlm", tmp_path))]
    assert subprocess.run(command, capture_output=True).returncode == 0
    monkeypatch.setattr(checkpoint_adapter, "_has", lambda module: False)
    for model in (tmp_path, "utrlm", "multimolecule/rinalmo-mega"):
        with pytest.raises(InputError, match="pip install multimolecule"):
            load_backend(model, ModelOptions())


def test_nucleotide_transformer_against_the_architecture_in_numpy(tmp_path):
    weights = {
        key.removeprefix("esm."): each.double().numpy() for key, each in nucleotide_transformer(tmp_path).items()
    }
    backend = load_backend(tmp_path, ModelOptions())
    reader = backend.reader("dna")
    tokens = reader.read("ACGTACNGGTTAACCA")
    assert tokens.ends.tolist() == [6, 7, 13, 14, 15, 16]
    ids = reader.wrapped(tokens)
    assert (ids[0], len(ids)) == (3, 7)

    def norm(x, name):
        centred = x - x.mean(-1, keepdims=True)
        return centred / np.sqrt(x.var(-1, keepdims=True) + 1e-12) * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def dense(x, name):
        return x @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0)

    def rotated(x):
        turned = (x[..., :4] + 1j * x[..., 4:]) * np.exp(1j * np.arange(7)[:, None] / 10000 ** (np.arange(4) / 4))
        return np.concatenate([turned.real, turned.imag], -1)

    x = weights["embeddings.word_embeddings.weight"][ids]
    for layer in (f"encoder.layer.{at}" for at in range(2)):
        inner = norm(x, f"{layer}.attention.LayerNorm")
        q, k, v = (
            dense(inner, f"{layer}.attention.self.{kind}").reshape(7, 2, 8).swapaxes(0, 1)
            for kind in ("query", "key", "value")
        )
        attention = np.exp(rotated(q) @ rotated(k).swapaxes(1, 2) / np.sqrt(8))
        mixed = (attention / attention.sum(-1, keepdims=True) @ v).swapaxes(0, 1).reshape(7, 16)
        x = x + dense(mixed, f"{layer}.attention.output.dense")
        gate, linear = np.split(dense(norm(x, f"{layer}.LayerNorm"), f"{layer}.intermediate.dense"), 2, -1)
        x = x + dense(gate / (1 + np.exp(-gate)) * linear, f"{layer}.output.dense")
    expected = norm(x, "encoder.emb_layer_norm_after")
    assert backend.hidden_states(ids[None])[-1][0].cpu().numpy() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("caduceus", ["mamba-ssm", "CUDA", "--trust-remote-code"]),
        ("kuleshov-group/caduceus-ps_seqlen-1k_d_model-118_n_layer-4_lr-8e-3", ["mamba-ssm", "CUDA"]),
        ("togethercomputer/evo-1-131k-base", ["flash-attn", "CUDA", "--dtype bfloat16"]),
        ("zhihan1996/DNABERT-2-117M", ["transformers 4", "--model dnabert2"]),
        ("LongSafari/hyenadna-tiny-1k-seqlen-hf", ["--trust-remote-code"]),
    ],
)
def test_a_family_that_cannot_run_says_what_it_needs_before_a_download(cli, model, words):
    cli("check-model", model, "--device", "cpu").refused(*words)


STAND_IN = """
import torch, transformers

class Config(transformers.PretrainedConfig):
    model_type = "stripedhyena"

class Block(torch.nn.Linear):
    def forward(self, x):
        return x + super().forward(x.cumsum(1)).tanh(), None

class Backbone(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.blocks = torch.nn.Embedding(512, 8), torch.nn.ModuleList([Block(8, 8), Block(8, 8)])

    def to_bfloat16_except_poles_residues(self):
        self.to(torch.bfloat16)

class Model(transformers.PreTrainedModel):
    config_class = Config

    def __init__(self, config):
        super().__init__(config)
        self.backbone = Backbone()
        self.post_init()

    def forward(self, input_ids):
        x = self.backbone.embed(input_ids)
        for block in self.backbone.blocks:
            x, _ = block(x)
        return transformers.modeling_outputs.CausalLMOutput(logits=x @ self.backbone.embed.weight.T)
"""


def test_evos_bytes_and_hooks_on_a_stand_in(write, tmp_path, monkeypatch, nucleotide_tasks):
    classes = {"AutoConfig": "stand_in.Config", "AutoModelForCausalLM": "stand_in.Model"}
    write("evo/config.json", json.dumps({"model_type": "stripedhyena", "auto_map": classes, "max_seqlen": 100}))
    write("evo/stand_in.py", STAND_IN)
    shapes = {"embed.weight": (512, 8)} | {
        f"blocks.{at}.{kind}": (8, 8)[: 2 - (kind == "bias")] for at in (0, 1) for kind in ("weight", "bias")
    }
    save_file(
        {f"backbone.{key}": torch.randn(shape) / 9 for key, shape in shapes.items()}, tmp_path / "evo/model.safetensors"
    )
    for need, nothing in (("packages", ()), ("needs_cuda", False)):
        monkeypatch.setattr(built_in_adapters()["evo"], need, nothing)
    options = {"trust_remote_code": True, "dtype": "bfloat16"}
    backend = load_backend(tmp_path / "evo", ModelOptions(**options))
    tokens = backend.reader("rna").read("ACGT").ids
    assert bytes(tokens.tolist()) == b"ACGT"
    assert [tuple(state.shape) for state in backend.hidden_states(tokens[None])] == [(1, 4, 8)] * 2
    assert nullrow.run(nucleotide_tasks[1], tmp_path / "evo", **options)["coverage"][0]["scored"] == 72


ADAPTER = """
import numpy as np

class Mine:
    molecule = "rna"
    {more}

    def embed(self, sequence):
        rows = np.eye(5)[[4, *map("ACGU".index, sequence), 4]]
        return {rows}
"""


def adapter(write, rows="rows[1:-1]", more="", name="mine.py"):
    return write(name, ADAPTER.format(rows=rows, more=more))


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("rows", ["(49, 5)", "47 letters", "special tokens"]),
        ("[rows[1:-1], rows[1:-1:6]]", ["layer 1", "several letters"]),
        ("rows[:-2]", ["shifted", "i+1"]),
        ("rows[-2:0:-1]", ["out of order"]),
        ("rows[1:-1] + np.random.random(5)", ["two answers", "eval()"]),
        ("np.ones((len(sequence), 3))", ["same embedding"]),
        ("rows[1:-1] * np.nan", ["not finite"]),
        ("{}['x']", ["KeyError", "mine.py, line 10"]),
        ("None", ["NoneType"]),
    ],
)
def test_a_faulty_adapter_is_refused_and_fails_its_check(cli, write, rows, words):
    path = adapter(write, rows)
    cli("run", "rna_structure:own", "--from", HAIRPINS, "--model", path).refused(*words)
    checked = cli("check-model", path)
    assert checked.status == 1 and "NOT READY" in checked.out


def test_an_adapter_is_cached_only_with_a_revision_and_by_its_code(write, fresh_cache):
    def passes(path):
        return nullrow.run("rna_structure:own", path, sources=HAIRPINS)["receipt"]["models"][0]["forward_passes"]

    plain, named = adapter(write), adapter(write, more="revision = 'v1'", name="named.py")
    whole = passes(plain)
    assert whole > 600 and [passes(plain), passes(named), passes(named)] == [whole, whole, 0]
    assert passes(adapter(write, "2 * rows[1:-1]", "revision = 'v1'", "named.py")) == whole


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("def untrained(self, seed): return self", "new adapter"),
        ("def embed_many(self, texts): return map(self.embed, sorted(texts))", "batch's order"),
        ("max_length = '512'", "whole number"),
    ],
)
def test_further_faults_of_an_adapter(cli, write, more, words):
    cli("run", "rna_structure:own", "--from", HAIRPINS, "--model", adapter(write, more=more)).refused(words)
    assert cli("check-model", adapter(write, more=more)).status != 0


def test_new_weights_under_an_old_revision_miss_the_cache():
    from examples.my_model import Neighbours

    named = type("Named", (Neighbours,), {"revision": "1", "name": "chance"})
    first, second = (nullrow.run("rna_structure:own", named(seed), sources=HAIRPINS) for seed in (5, 6))
    assert first["families"] != second["families"] and first["verdicts"][0]["scorer"] == "chance (given)"


def test_an_adapter_probes_and_scores_other_tasks(nucleotide_tasks, cli, write):
    class Counting:
        def embed(self, sequence):
            return np.eye(4)[list(map("ACGT".index, sequence))]

        def score(self, sequence):
            return sequence.count("G")

    probed, scanned = (nullrow.run(task, Counting) for task in nucleotide_tasks)
    assert value(probed, "Counting", "spearman") > 0.2
    items = scanned.to_frame("items")
    assert items["score:Counting"].tolist() == [(name[-1] == "G") - (name[0] == "G") for name in items.item_id]
    assert "revision not stated" in scanned.methods()
    cli("run", nucleotide_tasks[1], "--model", adapter(write)).refused("no method `score`")
    cli("run", "amyloid", "--model", adapter(write)).refused("reads rna")


def test_a_file_must_hold_one_adapter(cli, write):
    two = write("two.py", ADAPTER.format(rows="rows[1:-1]", more="") + "class Other:\n    def score(self, s): ...\n")
    cli("check-model", two).refused("Mine, Other", "two.py:Mine")
    assert cli("check-model", f"{two}:Mine").status == 0
    cli("check-model", write("none.py", "x = 1")).refused("defines no class")
    cli("check-model", write("broken.py", "\nimport absent_package")).refused("broken.py, line 2", "absent_package")


def test_check_model_on_checkpoints(cli, checkpoints, tmp_path):
    def runs(model):
        return {each["task"] for each in cli("check-model", model, "--json").json["tasks"] if each["runs"]}

    assert runs(ESM) >= {"amyloid", "flip2", "operons"} and not runs(ESM) & {"mfass", "enhancers", "rna_structure"}
    assert "flip2" in runs(checkpoints.headless) and "amyloid" not in runs(checkpoints.headless)
    folder = tiny.Checkpoints(tmp_path).masked
    save_file({"other": torch.zeros(1)}, f"{folder}/model.safetensors")
    result = cli("check-model", folder, "--json")
    assert result.status == 1 and "lacks weights" in one(json.loads(result.out)["checks"], name="weights")["detail"]


def test_viennarna_needs_no_torch():
    code = (
        "import sys, nullrow; r = nullrow.run('rna_structure:own', 'viennarna', sources=sys.argv[1]);"
        "print(r['verdicts'][0]['grade'], 'torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, HAIRPINS], capture_output=True, text=True).stdout == "A False\n"


def test_a_long_gc_rich_fold_does_not_overflow():
    half = random_sequence(np.random.default_rng(0), 215, "GC")
    [vectors] = built_in_adapters()["viennarna"].embed_many([half + "AAAA" + half[::-1].translate({71: 67, 67: 71})])
    assert np.isfinite(vectors).all() and vectors[5:200, -1].max() < 0.1
