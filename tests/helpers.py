import threading
from contextlib import contextmanager
from http.server import ThreadingHTTPServer

import numpy as np
import pandas as pd

ESM = "facebook/esm2_t6_8M_UR50D"
AMFR = "AMFR_HUMAN_Tsuboyama_2023_4G3O"
AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"


def one(records, **fields):
    [record] = [record for record in records if all(record[key] == value for key, value in fields.items())]
    return record


def row(report, scorer, metric, population="full", unit="all"):
    return one(report["rows"], scorer=scorer, metric=metric, population=population, unit=unit)


def value(report, *place, **more):
    return row(report, *place, **more)["value"]


def codes(report):
    return {finding["code"] for finding in report["findings"]}


def mean_rank_spearman(y, s):
    """Spearman on the population `filled`."""
    ranks = pd.Series(s).rank()
    return np.corrcoef(pd.Series(y).rank(), ranks.fillna(ranks.mean()))[0, 1]


def random_sequence(rng, length, letters=AMINO_ACIDS):
    return "".join(rng.choice(list(letters), length))


def mutated(rng, sequence, count, letters=AMINO_ACIDS):
    changed = list(sequence)
    for at in rng.choice(len(sequence), count, replace=False):
        changed[at] = rng.choice([letter for letter in letters if letter != sequence[at]])
    return "".join(changed)


def supervised_table(seed=0, n=240, letters="ACGT", length=40):
    """Unrelated sequences, whose label is their share of the second letter, a hidden term and noise."""
    rng = np.random.default_rng(seed)
    sequences = [random_sequence(rng, length + rng.integers(5), letters) for _ in range(n)]
    hidden = rng.normal(size=n)
    label = np.array([10 * text.count(letters[1]) / len(text) for text in sequences]) + hidden
    split = np.resize(["train", "train", "train", "validation", "test", "test"], n)
    columns = {"id": [f"s{at}" for at in range(n)], "seq": sequences, "y": label + 0.1 * rng.normal(size=n)}
    return pd.DataFrame({**columns, "split": split, "hidden": hidden, "noise": rng.normal(size=n)})


def scan_table(wild_type, seed=0, n=80):
    """Single and double substitutions with random labels."""
    rng = np.random.default_rng(seed)
    sequences = sorted({mutated(rng, wild_type, 1 + at % 2) for at in range(n)})
    names = [
        ":".join(f"{old}{at}{new}" for at, (old, new) in enumerate(zip(wild_type, text, strict=True), 1) if old != new)
        for text in sequences
    ]
    return pd.DataFrame({"mutant": names, "seq": sequences, "y": rng.normal(size=len(names))})


@contextmanager
def loopback(handler):
    quiet = type("Quiet", (handler,), {"log_message": lambda *_: None})
    with ThreadingHTTPServer(("127.0.0.1", 0), quiet) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def notes(report):
    return " ".join(report["task"]["notes"])
