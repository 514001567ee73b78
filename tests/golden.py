"""Commands of every kind on every kind of task. `tests/stored/golden.tar.xz` holds their inputs and their results.

To read the printed output of each, run `python -m tests.golden FOLDER`.
"""

import io
import json
import shlex
import sys
import tarfile
from contextlib import chdir, redirect_stdout, suppress
from pathlib import Path

import pandas as pd
import yaml

from nullrow.cli import main

STORED = Path(__file__).parent / "stored"
GENOMES = " ".join(
    f"--with genes=inputs/{name}.gff --with fasta=inputs/{name}.fna --with units=inputs/{name}_units.csv "
    f"--with expression=inputs/{name}_reads.csv"
    for name in "abc"
)
MASKED, CAUSAL, RNA = (f"--model models/{name}" for name in ("masked", "causal", "rna"))
SCAN = "tasks/scan inputs/scan.csv --id mutant"

# Each of these writes a task folder under its name.
BUILDS = {
    "table": "inputs/groups.csv --label y --group g --by lab --hold lab",
    "sequences": "inputs/supervised.csv --label y --sequence seq --group fam --test-share 0.3",
    "lengths": "inputs/supervised.csv --label y --sequence seq --test-share 1 --molecule protein",
    "variants": "inputs/scan.csv --label y --mutant mutant --wild-type inputs/wild_type.fasta --test-share 0.3",
    "operons": f"operons {GENOMES}",
    "hairpins": "rna_structure --with structures=inputs/hairpins.dbn",
}

# Each of these writes a report under its name.
REPORTS = {
    "audit_groups": "audit inputs/groups.csv --label y --score a b --group g --by lab",
    "audit_hold": "audit inputs/groups.csv --label y --score a --control b --hold lab --lower-is-better b",
    "audit_capacity": "audit inputs/groups.csv --label y --positive >=0.5 --score a b --capacity 20 --group g",
    "audit_no_ids": "audit inputs/ap.csv --label y --score s --primary average_precision",
    "audit_split": "audit inputs/supervised.csv --label y --score score noise --sequence seq --split split --group fam",
    "audit_mutants": "audit inputs/many.csv --label y --score s --mutant mutant",
    "audit_many": "audit inputs/models.csv --label y --score m*",
    "score_table": "score built/table inputs/groups.csv --score a --score b",
    "score_plan": f"score {SCAN} --plan inputs/plan.yaml",
    "score_skips": f"score {SCAN} --score score --score skips",
    "score_where": f"score {SCAN} --score skips --where mutations=1 --seed 3",
    "score_sites": "score tasks/sites inputs/sites.csv --id mutant",
    "score_suite": "score tasks/suite inputs/suite.csv",
    "score_supervised": "score tasks/supervised inputs/supervised.csv --primary mse",
    "score_pairs": "score pairctrl:operon_expr inputs/pairs.csv --from inputs/pairs --oof",
    "score_published": "score pairctrl:operon_expr inputs/pairs.csv --from inputs/pairs --published all",
    "score_embeddings": "score built/operons inputs/embeddings.npz --standardise",
    "run_controls": "run built/sequences",
    "run_zero_shot": f"run tasks/scan {MASKED} {CAUSAL} --untrained",
    "run_probe": f"run built/variants {MASKED}",
    "run_lengths": f"run built/lengths {CAUSAL}",
    "run_own_model": "run built/sequences --model inputs/my_model.py",
    "run_cosine": f"run built/operons {MASKED}",
    "run_pair_probe": f"run built/operons {RNA} --strategy probe --primary gain",
    "run_rungs": "run built/hairpins --model inputs/my_model.py",
    "run_two_rungs": "run built/hairpins --model inputs/my_model.py --rungs 1,2 --views calibrated --no-untrained",
    "run_profile": "run motif --model profile",
    "run_motif": f"run motif {MASKED} --views all",
}

# These print JSON.
OTHERS = {
    "pick_table": "pick inputs/groups.csv --score a --label y -k 10",
    "pick_task": "pick inputs/scan.csv --id mutant --score skips --task tasks/scan -k 12",
    "pick_model": f"pick --wild-type inputs/wild_type.fasta {MASKED} -k 8",
    "leaderboard": "leaderboard reports/score_plan reports/score_skips reports/run_zero_shot reports/score_suite "
    "reports/score_published reports/run_rungs reports/run_profile reports/run_probe",
    "leaderboard_pair": "leaderboard reports/score_skips --compare scan:score skips",
    "check_masked": "check-model models/masked",
    "check_own_model": "check-model inputs/my_model.py",
    "verify": "verify reports/score_plan",
}


def unpack(folder):
    """The files of release 0.3 are inputs too."""
    for name in ("release_0_3.tar.xz", "golden.tar.xz"):
        with tarfile.open(STORED / name) as archive:
            wanted = [each for each in archive if each.name.startswith(("inputs", "tasks", "models", "expected"))]
            archive.extractall(folder, wanted, filter="data")


def printed(command):
    with redirect_stdout(io.StringIO()) as output, suppress(SystemExit):
        main(shlex.split(command))
    return output.getvalue()


def results(folder):
    """Run every command in an unpacked folder. Yields its name, its result as data, and its printed text."""
    with chdir(folder):
        for name, options in BUILDS.items():
            text = printed(f"build {options} --out built/{name}")
            spec = yaml.safe_load(Path(f"built/{name}/task.yaml").read_text("utf-8"))
            files = sorted(Path(f"built/{name}").rglob("*.parquet"))
            rows = {path.stem: json.loads(pd.read_parquet(path).to_json(orient="split")) for path in files}
            yield f"build_{name}", {"spec": spec, "rows": rows}, text
        for name, command in REPORTS.items():
            text = printed(f"{command} --resamples 100 --out reports/{name}")
            yield name, json.loads(Path(f"reports/{name}/report.json").read_text("utf-8")), text
        for name, command in OTHERS.items():
            yield name, json.loads(printed(f"{command} --json")), printed(command)


if __name__ == "__main__":
    place = Path(sys.argv[1]).resolve()
    unpack(place)
    (place / "found").mkdir()
    for name, data, text in results(place):
        (place / "found" / f"{name}.json").write_text(json.dumps(data), "utf-8")
        (place / "found" / f"{name}.txt").write_text(text, "utf-8")
