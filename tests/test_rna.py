"""The rungs against brute force and the peer, their size under the null, and the readers of structures."""

import json
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from scipy.spatial.distance import cosine
from scipy.stats import binom

import nullrow
from nullrow import InputError
from nullrow.kinds.rna_structure.formats import read_structures
from nullrow.kinds.rna_structure.grades import chance_bound
from nullrow.kinds.rna_structure.rungs import run_rungs
from nullrow.kinds.rna_structure.scoring import distance_function
from nullrow.kinds.rna_structure.structures import RnaFamily, dot_bracket, impossible_pairs, partners_of
from nullrow.kinds.rna_structure.studies import families_of, structure_controls
from nullrow.models.letter_states import cosine_distances
from nullrow.tasks.opening import open_task
from tests.conftest import ROOT
from tests.helpers import one

HAIRPINS = ROOT / "examples" / "hairpins.dbn"
TWO_STEMS = RnaFamily.of("GCAUGCAAAAGCAUGCAAGGCACAAAGUGCCA", "((((((....))))))..(((((...))))).")


def count(report, scorer, rung, view="calibrated", unit="all"):
    return one(report["rows"], scorer=scorer, metric=f"rung{rung}_families", view=view, unit=unit)


@pytest.fixture(scope="module")
def panel():
    return open_task("rna_structure").load("panel").to_pandas()


@pytest.fixture(scope="module")
def short_panel(panel, tmp_path_factory):
    """The 30 families of up to 121 nt: a tenth of the whole panel's work."""
    path = tmp_path_factory.mktemp("panel") / "short.csv"
    panel[panel.sequence.str.len() <= 121].to_csv(path, index=False)
    return path


def own(path, model, **options):
    return nullrow.run("rna_structure:own", model, sources=path, **options)


def test_the_panel_and_the_withdrawn_five(panel, cli):
    assert (len(panel), panel.sequence.str.len().sum()) == (47, 6364)
    report = cli("run", "rna_structure:with_withdrawn", "--json").json
    assert sum("was withdrawn: " in note for note in report["task"]["notes"]) == 5
    sizes = {unit["unit"]: unit["n"] for unit in report["units"]}
    assert sizes == {"all": 52, "pilot=no": 50, "pilot=yes": 2, "withdrawn=no": 47, "withdrawn=yes": 5}
    skipped = one(report["families"], family="RNaseP_specificity")["skipped"]
    assert skipped == "the sequence and the structure differ in length"


def test_tiny_distances_keep_their_precision():
    angle = np.sqrt(2e-8)
    wild, mutant = np.array([[3.0, 0]], "f4"), np.array([[[np.cos(angle), np.sin(angle)]]], "f4")
    assert cosine_distances(wild, mutant, np.zeros((1, 1), int))[0, 0] == pytest.approx(1e-8, rel=1e-5)
    assert cosine_distances(wild, wild[None], np.zeros((1, 1), int))[0, 0] == 0


@pytest.mark.parametrize("seed", range(3))
def test_the_statistics_and_nulls_match_brute_force(seed):
    family, n = TWO_STEMS, 32
    moved = np.random.default_rng(seed).random((n, n, 3))
    moved[family.paired, family.partners[family.paired]] += 0.25
    got = run_rungs(family, moved, (1, 2, 3), seed=seed)["calibrated"].numbers

    def ratio(labels):
        return max(
            np.diag(moved[:, :, at])[labels].mean() / np.diag(moved[:, :, at])[~labels].mean() for at in range(3)
        )

    assert got["rung1_statistic"] == pytest.approx(ratio(family.paired))
    turned = [ratio(np.roll(family.paired, step)) >= ratio(family.paired) for step in range(n)]
    assert got["rung1_rotation_p"] == pytest.approx(np.mean(turned))

    def specificity(pairs):
        return np.mean([moved[i, j] - np.maximum(moved[i, j - 1], moved[i, j + 1]) for i, j in pairs], axis=0).max()

    firsts, seconds = [1, 2, 3, 4, 19, 20, 21], ([14, 13, 12, 11], [29, 28, 27])
    every = [specificity(zip(firsts, a + b, strict=True)) for a, b in product(*map(permutations, seconds))]
    assert got["rung3_statistic"] == pytest.approx(every[0])
    exact = np.mean(np.array(every) >= every[0] - 1e-12)
    assert got["rung3_p"] == pytest.approx(exact, abs=0.002 + 4 * np.sqrt(exact * (1 - exact) / 1000))


@pytest.mark.parametrize("kind", ["sixmers", "byte_pairs"])
def test_each_nucleotide_is_read_from_its_own_token(checkpoints, kind):
    from nullrow.models.checkpoint import ModelOptions
    from nullrow.models.language_model import LanguageModel
    from nullrow.models.loading import load_backend
    from nullrow.progress import share_bar

    folder, sequence = checkpoints.for_long_rna(kind), TWO_STEMS.sequence.replace("U", "T")
    reader, network = (auto.from_pretrained(folder) for auto in (transformers.AutoTokenizer, transformers.AutoModel))

    def by_offsets(text):
        encoded = reader(text, return_tensors="pt")
        states = network(encoded["input_ids"]).last_hidden_state[0].detach().double().numpy()
        return [states[encoded.char_to_token(at)] for at in range(len(text))]

    got = distance_function(LanguageModel(load_backend(folder, ModelOptions())))(sequence, share_bar(""), 1)
    for at in (0, 7, 20, 31):
        mutant = sequence[:at] + dict(zip("ACGT", "TGCA", strict=True))[sequence[at]] + sequence[at + 1 :]
        expected = list(map(cosine, by_offsets(sequence), by_offsets(mutant)))
        assert got[at, :, -1] == pytest.approx(expected, rel=1e-3, abs=1e-9)


class PeerStyle:
    name = "peer-style"

    def __init__(self, folder):
        self.folder = folder

    def load(self):
        self.model = transformers.AutoModel.from_pretrained(self.folder).eval()

    def tokenize(self, sequence):
        return torch.tensor([[0, *(5 + "ACGU".index(base) for base in sequence), 2]])

    @torch.no_grad()
    def get_all_layer_embeddings(self, tokens):
        return [state[0, 1:-1] for state in self.model(tokens, output_hidden_states=True).hidden_states]


def test_the_statistics_match_the_peer(checkpoints):
    from rna_structure_audit.evaluate import evaluate

    folder = checkpoints.for_long_rna("letters")
    theirs = evaluate(PeerStyle(folder), n_permutations=2, n_derangements=2, rungs=(1, 3))
    ours = nullrow.run("rna_structure", folder, untrained=False, views="published")
    compared = 0
    for record in (each for each in ours["families"] if each["scorer"] == folder):
        first, third = (theirs[rung]["per_family"].get(record["family"], {}) for rung in ("rung1", "rung3"))
        assert record["rung1_statistic"] == pytest.approx(first["best_ratio"], rel=1e-5)
        assert ("rung3_statistic" in record) == ("best_ps" in third)
        if "best_ps" in third:
            # Its one minus a float32 cosine is good to a few units of 6e-8.
            assert record["rung3_statistic"] == pytest.approx(third["best_ps"], abs=3e-7)
            assert record["rung3_pairs"] == third["n_eligible_pairs"]
            compared += 1
    assert compared == 46


def test_a_class_written_for_the_peer_gives_the_checkpoints_numbers(checkpoints):
    folder = checkpoints.for_long_rna("letters")
    report = own(HAIRPINS, [folder, PeerStyle(folder)])
    table = report.to_frame("families").set_index(["scorer", "family"])[["rung1_statistic", "rung3_statistic"]]
    assert table.loc["peer-style"].to_numpy() == pytest.approx(table.loc[folder].to_numpy(), rel=1e-3, abs=1e-9)
    assert [each["name"] for each in report["not_run"]] == ["untrained(peer-style)"]


def within_size(passed, tested):
    return passed <= binom.ppf(0.99, tested, 0.05)


def test_the_composition_control_holds_its_size(panel):
    families = families_of(panel.sequence, panel.structure)
    runs = [structure_controls(families, (1, 2, 3), seed)["calibrated"][-1].outcomes for seed in range(6)]
    for rung, tested in ((1, 47), (2, 47), (3, 44)):
        assert within_size(sum(run[f"rung{rung}_passed"].sum() for run in runs), 6 * tested)


@pytest.mark.parametrize("kind", ["letters", "sixmers", "byte_pairs"])
def test_untrained_networks_hold_their_size(checkpoints, short_panel, kind):
    reports = [own(short_panel, checkpoints.for_long_rna(kind, seed), seed=seed, resamples=0) for seed in (1, 2)]
    for rung in (1, 2, 3):
        rows = [
            count(report, name, rung) for report in reports for name in (report["verdicts"][0]["scorer"], "untrained")
        ]
        assert within_size(sum(row["value"] for row in rows), 4 * (27 if rung == 3 else 30))
    assert [report["verdicts"][0]["grade"] for report in reports] == ["D", "D"]


def test_viennarna_earns_an_a_and_its_report_verifies(cli, panel, write, tmp_path):
    """On the 17 shortest families; the whole panel takes ten minutes."""
    short_panel = write("panel/short.csv", panel[panel.sequence.str.len() <= 88])
    report = cli("run", "rna_structure:own", "--from", short_panel, "--model", "viennarna", "--out", tmp_path, "--json")
    assert [(each["grade"], each["verdict"]) for each in report.json["verdicts"]] == [("A", "above_controls")]
    assert {row["population"] for row in report.json["rows"]} == {"full"}
    assert nullrow.verify(tmp_path).failures == []
    page = nullrow.Report.load(tmp_path).to_html()
    assert "mutation map of viennarna" in page and "against its own null" in page
    stored = json.loads((tmp_path / "report.json").read_text())
    stored["families"][0]["rung3_passed"] ^= True
    (tmp_path / "report.json").write_text(json.dumps(stored))
    assert any("rung3_passed" in failure for failure in nullrow.verify(tmp_path).failures)


def planted(family, *, partners=0.0, stems=0.0, seed=0):
    n = len(family.sequence)
    moved = 0.01 * np.random.default_rng(seed).random((n, n, 2))
    moved[np.arange(n), np.arange(n)] += 0.3 + stems * family.paired[:, None]
    moved[family.paired, family.partners[family.paired]] += partners
    return moved


@pytest.fixture(scope="module")
def audit_of():
    import evaluate

    module, records = evaluate.load(nullrow.metric_path("structure_audit")), read_structures(HAIRPINS)
    columns = {"sequences": [each.sequence for each in records], "references": [each.structure for each in records]}

    def audit(signal, **options):
        moved = [planted(RnaFamily.of(*each[1:3]), seed=at, **signal) for at, each in enumerate(records)]
        return module.compute(**{"predictions": moved, **columns, **options})

    return audit


def test_the_grades(audit_of):
    assert [chance_bound(n) for n in (12, 47, 470)] == [binom.ppf(0.95, n, 0.05) for n in (12, 47, 470)]
    assert audit_of({"partners": 0.2})["grade"] == "A"
    assert audit_of({"partners": 0.03, "stems": 0.2})["grade"] == "B"
    assert audit_of({})["grade"] == "D"
    assert audit_of({"stems": 0.2}, rungs=[2])["grade"] is None
    only_third = audit_of({"partners": 0.2}, rungs=3)
    assert (only_third["grade"], only_third["rung3_families"], "rung1_families" in only_third) == ("A", 12, False)
    assert (only_third["partner_precision"], only_third["partner_preference"]) == (1, 1)
    assert only_third["chance_precision"] < 0.3


def test_the_module_refuses_what_it_would_misread(audit_of):
    with pytest.raises(InputError, match=r"predictions\[0\] has the shape \(2, 9, 9\)"):
        audit_of({}, predictions=[np.zeros((2, 9, 9))] * 12)
    with pytest.raises(InputError, match="not from 0 to 2"):
        audit_of({"stems": np.nan})
    skipped = audit_of({}, predictions=[None] * 12)
    assert (
        skipped["grade"] is None
        and "similarities"
        in audit_of({}, predictions=[np.ones((len(each.sequence),) * 2) for each in read_structures(HAIRPINS)])[
            "notes"
        ][0]
    )
    assert (skipped["rung3_families"], skipped["coverage"]["unscored"]) == (0, {"no distances were given": 12})


def test_rungs_choose_the_primary_metric_and_skipped_families_have_reasons(cli, write, checkpoints):
    odd = ">short\nGGGAAACCC\n(((...)))\n>open\n" + "GA" * 12 + "\n" + "(" * 8 + "." * 16 + "\n"
    odd += ">long\n" + "GC" * 20 + "A" * 8 + "GC" * 20 + "\n" + "(" * 40 + "." * 8 + ")" * 40 + "\n"
    path = write("odd.dbn", odd + HAIRPINS.read_text())
    report = cli("run", "rna_structure:own", "--from", path, "--model", checkpoints.rna, "--rungs", "2", "--json").json
    assert report["task"]["primary_metric"] == "rung2_families" and report["verdicts"][0]["grade"] is None
    assert set(report["coverage"][0]["unscored"]) == {
        "shorter than 20 nt",
        "the structure's brackets are not balanced",
        "longer than the model's window of 64 tokens",
    }
    cli("run", "rna_structure", "--from", path).refused("rna_structure:own")
    assert "Not run: rna_structure:own" in cli("run", "rna_structure", "--from", path.parent).out
    cli("run", "rna_structure", "--rungs", "4").refused("no rung '4'")
    cli("run", "amyloid", "--rungs", "1").refused("--rungs has no meaning")
    cli("run", "rna_structure:own").refused("--from", ".bpseq")
    cli("run", "rna_structure", "--primary", "auroc").refused("rung3_families")
    cli("score", "rna_structure", path).refused("structure_audit")


def test_a_model_at_chance_is_not_below_it():
    report = own(HAIRPINS, ROOT / "examples/my_model.py")
    assert (count(report, "neighbours", 3)["value"], report["verdicts"][0]["verdict"]) == (0, "not_separated")
    assert "has no width" in report.methods()


def test_every_format_gives_the_same_structure(write):
    sequence, knot = "GGGAACCAACCCAAGGAAAA", "(((..[[..)))..]]...."
    partners = partners_of(knot) + 1
    files = {
        "a.dbn": f">a\r\n{sequence[:9].lower()}\r\n{sequence[9:]}\r\n{knot} ( -3.20)\r\n",
        "a.sto": f"# STOCKHOLM 1.0\nx {sequence[:3]}-{sequence[3:]}.\n#=GC SS_cons <<<(__AA__>>>,,aa::::)\n//\n",
        "a.bpseq": "Organism: none\n" + "".join(f"{at + 1} {sequence[at]} {partners[at]}\n" for at in range(20)),
        "a.ct": "20 dG = 1\n"
        + "".join(f"{at + 1} {sequence[at]} {at} {at + 2} {partners[at]} 1\n" for at in range(20)),
        "a.csv": f"name,sequence,dot_bracket\na,{sequence},<<<..{{{{..>>>..}}}}....\n",
    }
    for name, text in files.items():
        [found] = read_structures(write(name, text))
        assert (found.name, found.sequence, dot_bracket(partners_of(found.structure))) == ("a", sequence, knot), name


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.bpseq", "1 G 3\n2 A 0\n3 C 2\n", "line 1: position 1 names 3"),
        ("a.bpseq", "1 G 0\n3 A 0\n", "line 2: position 3 follows 1"),
        ("a.ct", "1 G 0 2 0 1\n2 A 1 3\n", "line 2"),
        ("a.dbn", ">a\nACGU\n>b\nACGU\n....\n", "a has no structure"),
        ("a.sto", "# STOCKHOLM 1.0\nx ACGU\n//\n", "SS_cons"),
        ("a.sto", "# STOCKHOLM 1.0\nx ACGU\n", "cut short"),
        ("a.dbn", "", "holds no structure"),
    ],
)
def test_a_faulty_file_is_refused(write, name, text, words):
    with pytest.raises(InputError, match=words):
        read_structures(write(name, text))


def test_real_files(data, cli, tmp_path):
    [bpseq], [ct] = (read_structures(data / f"rna/formats/example_large.{kind}") for kind in ("bpseq", "ct"))
    assert bpseq == ct and len(ct.sequence) == 1504 and "[" in ct.structure
    listed = pd.read_csv(data / "rna/ArchiveII.csv.gz").iloc[::20]
    for structure, pairs in zip(listed.structure, listed.base_pairs, strict=True):
        found = {(at + 1, partner + 1) for at, partner in enumerate(partners_of(structure)) if at < partner}
        assert found == set(map(tuple, json.loads(pairs)))
    [knot] = read_structures(data / "rna/stockholm/PK-HAV.sto")
    assert (knot.structure.count("["), impossible_pairs(knot.sequence, partners_of(knot.structure))) == (7, [])
    built = cli("build", "rna_structure", "--with", f"structures={data / 'rna/stockholm'}", "--out", tmp_path / "own")
    assert built.status == 0, built.err
    assert cli("run", tmp_path / "own", "--json").json["units"][0]["n"] == 12


def test_impossible_pairs_and_relatives_are_warned_of(write):
    structure = "((((((((.....))))))))"
    path = write("a.dbn", f">a\nGCAUGCGUAAAAAACGCAUGA\n{structure}\n>b\nCCAUGCGUAAAAAACGCAUGG\n{structure}\n")
    notes = " ".join(own(path, None)["task"]["notes"])
    assert "a (1, such as G1-A21)" in notes and "form 1 group of" in notes
