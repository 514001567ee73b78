"""Each task's time inside and outside the model, for whole commands that build the task and save the report.

Usage: python -m benchmarks.model_share DATA_FOLDER [TASK...]. Protein tasks run ESM-2 8M, and nucleotide tasks a
network with random weights. The cache is empty each time, but the compiled loops and the model's files are on disk.
"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import pair_items
from benchmarks.scale import apart, timed

ESM, RANDOM = "facebook/esm2_t6_8M_UR50D", "nucleotide network"
HEADER = "| Task | Time | Outside the passes | Loading alone | In the passes | With loading |"
ONLY_LOADING = """
import gc, sys
gc.disable()
import transformers
transformers.AutoTokenizer.from_pretrained(sys.argv[1], local_files_only=True)
transformers.AutoModelForMaskedLM.from_pretrained(sys.argv[1], local_files_only=True)
gc.freeze()
"""
TASKS = {
    "amyloid": ESM,
    "motif": ESM,
    "proteingym": ESM,
    "flip2:rhomax/by_wild_type": ESM,
    "operons": ESM,
    "interactions": ESM,
    "pairctrl:ppi_exp": ESM,
    "mfass": RANDOM,
    "ribosome_load:snv": RANDOM,
    "rna_structure": RANDOM,
    "enhancers": RANDOM,
}


def nucleotide_network(folder: Path) -> None:
    """Of UTR-LM's size: 1.2 million weights."""
    import transformers

    tokens = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]", *"ACGTN"]
    sizes = {"hidden_size": 128, "num_hidden_layers": 6, "num_attention_heads": 8, "intermediate_size": 512}
    transformers.set_seed(0)
    config = transformers.BertConfig(vocab_size=len(tokens), pad_token_id=1, **sizes)
    transformers.BertForMaskedLM(config).save_pretrained(folder)
    vocabulary = {token: at for at, token in enumerate(tokens)}
    transformers.BertTokenizer(vocabulary, do_lower_case=False).save_pretrained(folder)


def stand_ins(folder: Path, data: Path) -> None:
    """PairCtrl's tables and genes, and 200 of the CRISPRi pairs moved onto a made-up chromosome."""
    rng = np.random.default_rng(0)
    items = pair_items.interactions(100_000, 2)[0]
    (folder / "ppi_exp").mkdir(parents=True)
    items.to_parquet(folder / "ppi_exp" / "items.parquet")
    genes = pd.DataFrame({"accession": items.accession[0], "gene_index": np.arange(4000)})
    genes["protein"] = ["".join(rng.choice(list("ACDEFGHIKLMNPQRSTVWY"), 100)) for _ in genes.index]
    genes.to_parquet(folder / "genes.parquet")

    [source] = data.rglob("EPCrisprBenchmark*")
    with gzip.open(source) as stream:
        pairs = pd.read_csv(stream, sep="\t", low_memory=False).groupby("Regulated").sample(100, random_state=0)
    shift = np.minimum(pairs.chromStart, pairs.startTSS) - 100_000 * np.arange(len(pairs))
    moved = {column: pairs[column] - shift for column in ("chromStart", "chromEnd", "startTSS")}
    pairs.assign(chrom="chr2", chrTSS="chr2", **moved).to_csv(folder / source.stem, sep="\t", index=False)
    bases = rng.choice(np.frombuffer(b"ACGT", np.uint8), 40_000_000)
    (folder / "hg38.fa").write_bytes(b">chr2\n" + bases.tobytes() + b"\n")


def shares(task: str, model: object, *arguments: object) -> str:
    """The cells of a table's row. Just before the run, a script that only loads the model is timed."""
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", ONLY_LOADING, str(model)], check=True, capture_output=True)
    loading = time.perf_counter() - started
    with tempfile.TemporaryDirectory() as cache:
        os.environ["NULLROW_CACHE"] = cache
        command = ["nullrow", "run", task, "--model", model, *arguments, "--out", f"{cache}/report"]
        seconds, _ = timed(command, Path(os.devnull))
        receipts = json.loads(Path(cache, "report", "report.json").read_text())["receipt"]["models"]
    inside = sum(each["seconds_in_model"] for each in receipts)
    rest = f"{seconds - inside:.1f} s | {loading:.1f} s"
    return f"| {seconds:.0f} s | {rest} | {inside / seconds:.0%} | {(inside + loading) / seconds:.0%} |"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        network, made_up, real = Path(name, "network"), Path(name, "stand_ins"), Path(sys.argv[1])
        apart(nucleotide_network, network)
        stand_ins(made_up, real)
        print(HEADER)
        for task in sys.argv[2:] or TASKS:
            model = network if TASKS[task] == RANDOM else ESM
            sources = made_up if task.startswith(("pairctrl", "enhancers")) else real
            print(f"| `{task}` {shares(task, model, '--from', sources)}", flush=True)
