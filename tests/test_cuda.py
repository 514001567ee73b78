"""Every way to run a model, on a GPU against the CPU. Where there is a GPU, all other tests of models use it too."""

import numpy as np
import pytest
import torch

import nullrow
from nullrow.kinds.rna_structure.scoring import distance_function
from nullrow.models.checkpoint import ModelOptions
from nullrow.models.language_model import LanguageModel
from nullrow.models.loading import load_backend
from nullrow.progress import share_bar
from tests.helpers import AMFR, ESM, random_sequence, value
from tests.test_adapters import HAIRPINS, PORTS, nucleotide_transformer, port

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def on_both(task, model, **options):
    reports = [nullrow.run(task, model, device=device, resamples=0, **options) for device in ("cuda", "cpu")]
    assert [each["receipt"]["models"][0]["device"] for each in reports] == ["cuda", "cpu"]
    return reports


@pytest.mark.parametrize("task", [f"proteingym:{AMFR}", "flip2:rhomax/by_wild_type", "motif"])
def test_esm2_gives_the_same_scores(data, task):
    sources = () if task == "motif" else data
    gpu, cpu = (each.to_frame("items")[f"score:{ESM}"].to_numpy() for each in on_both(task, ESM, sources=sources))
    assert np.abs(gpu - cpu).max() < 1e-3 * cpu.std()


@pytest.mark.parametrize("name", [*PORTS, "nucleotide_transformer"])
def test_a_family_gives_the_same_scores_and_distances(name, tmp_path):
    port(name, tmp_path) if name in PORTS else nucleotide_transformer(tmp_path)
    sequence, found = random_sequence(np.random.default_rng(0), 60, "ACGT"), []
    for device in ("cuda", "cpu"):
        backend = load_backend(tmp_path, ModelOptions(device=device))
        reader = backend.reader("rna")
        tokens = reader.wrapped(reader.read(sequence))[None]
        is_causal = backend.zero_shot_strategy == "causal"
        scores = backend.log_likelihoods(tokens, [(1, 60)]) if is_causal else backend.masked_logits(tokens, [0], [3])
        found.append((scores, distance_function(LanguageModel(backend))(sequence, share_bar(""), 1)))
    assert found[0][0] == pytest.approx(found[1][0], abs=1e-4)
    assert found[0][1] == pytest.approx(found[1][1], rel=1e-2, abs=1e-10)


def test_the_same_families_pass_the_rungs(checkpoints):
    gpu, cpu = on_both("rna_structure:own", checkpoints.for_long_rna("letters"), sources=HAIRPINS)
    assert gpu["families"] == [pytest.approx(each, rel=1e-3) for each in cpu["families"]]


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float64"])
def test_other_dtypes_stay_near_the_published_figure(data, dtype):
    report = nullrow.run(f"proteingym:{AMFR}", ESM, sources=data, dtype=dtype, resamples=0)
    assert value(report, ESM, "spearman") == pytest.approx(-0.209, abs=0.01)


def test_a_batch_that_does_not_fit_is_halved(data, fresh_cache, capsys):
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(3e8 / torch.cuda.mem_get_info()[1])
    try:
        report = nullrow.run("proteingym:BLAT_ECOLX_Stiffler_2015", ESM, sources=data, resamples=0)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert "Out of memory" in capsys.readouterr().err
    assert report["receipt"]["models"][0]["forward_passes"] == 263 == report["units"][0]["resampling_units"]
