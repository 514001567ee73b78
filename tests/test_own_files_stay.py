"""No command replaces or deletes a file that it did not write, and no name can harm the files that it does write."""

import pandas as pd
import pytest

import nullrow
from tests.helpers import supervised_table

TABLE = supervised_table(n=60)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    from nullrow.api.build import build

    folder = tmp_path_factory.mktemp("results")
    TABLE.to_csv(folder / "table.csv")
    build(str(folder / "table.csv"), out=folder / "task", label="y", licence="CC0")
    nullrow.score(folder / "task", TABLE, score="hidden", resamples=20, out=folder / "runs/a")
    return folder


@pytest.fixture
def commands(results):
    return {
        "audit": ["audit", results / "table.csv", "--label", "y", "--score", "hidden", "--resamples", 0],
        "pick": ["pick", results / "table.csv", "--score", "hidden", "-k", 3],
        "leaderboard": ["leaderboard", results / "runs"],
    }


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *(("audit", name) for name in ("methods.txt", "table.tex", "report.json", "items.parquet")),
        *(("pick", name) for name in ("picks.csv", "picks.json")),
        *(("leaderboard", name) for name in ("index.html", "leaderboard.csv", "leaderboard.json")),
    ],
)
def test_a_users_own_file_is_never_replaced(cli, commands, write, tmp_path, command, name):
    write(name, "rank,my own\n1,work\n")
    before = contents(tmp_path)
    cli(*commands[command], "--out", tmp_path).refused(name, "not written by nullrow")
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("command", "name"), [("audit", "methods.txt"), ("pick", "picks.csv"), ("leaderboard", "leaderboard.csv")]
)
def test_our_files_are_replaced_until_someone_adds_to_them(cli, commands, write, tmp_path, command, name):
    kept = [write(name, "mine") for name in ("notes.txt", "designs.fasta", ".ready/table.md")]
    for _ in range(2):
        assert cli(*commands[command], "--out", tmp_path).status == 0
    assert [path.read_text() for path in kept] == ["mine"] * 3
    write(name, (tmp_path / name).read_text().replace("\n", ",my remark\n", 1))
    before = contents(tmp_path)
    cli(*commands[command], "--out", tmp_path).refused(name, "changed since")
    assert contents(tmp_path) == before


def test_picks_to_which_a_row_was_added_stay(cli, commands, tmp_path, fresh_cache):
    path = tmp_path / "order.csv"
    for _ in range(2):
        assert cli(*commands["pick"], "--out", path).status == 0
    path.write_text(edited := path.read_text() + "4,my own,1,False\n")
    cli(*commands["pick"], "--out", path).refused("changed since")
    assert path.read_text() == edited


def test_picks_with_a_note_stay_where_the_cache_does_not_know_them(cli, commands, tmp_path, fresh_cache):
    cli(*commands["pick"], "--out", tmp_path / "first.csv")
    picks = (tmp_path / "first.csv").read_text()
    (tmp_path / "copy.csv").write_text(picks)
    assert cli(*commands["pick"], "--out", tmp_path / "copy.csv").status == 0
    (tmp_path / "noted.csv").write_text(picks + "ordered on Monday\n")
    cli(*commands["pick"], "--out", tmp_path / "noted.csv").refused("changed since")


def test_python_is_refused_alike(write, tmp_path):
    path = write("table.md", "mine")
    with pytest.raises(nullrow.InputError, match="not written by nullrow"):
        nullrow.audit(TABLE, label="y", score="hidden", resamples=0).save(tmp_path)
    with pytest.raises(nullrow.InputError, match="not written by nullrow"):
        nullrow.pick(TABLE, score="hidden", capacity=1).save(write("order.csv", "well,variant\n"))
    assert sorted(each.name for each in tmp_path.iterdir()) == ["order.csv", path.name]


def test_a_folder_in_a_files_place_stops_the_run_before_anything_moves(cli, commands, tmp_path):
    (tmp_path / "table.md").mkdir()
    cli(*commands["audit"], "--out", tmp_path).refused("table.md", "a folder")
    assert contents(tmp_path) == {tmp_path / "table.md": False}


def test_publishing_keeps_what_someone_added_to_the_repo(cli, hub, results):
    publish = ["publish", "task", results / "task", "--namespace", "lab", "--json"]
    repo = hub.repos["dataset", cli(*publish).json[0]["repo"]]
    repo.files["protocol.md"] = b"mine"
    assert cli(*publish).json[0]["outcome"] == "unchanged" and repo.files["protocol.md"] == b"mine"


def test_an_escape_character_reaches_no_file(cli, write, results, tmp_path):
    name = "a\x1b[2Jb"
    table = TABLE.assign(id=TABLE.id + name, kind=[name, "c"] * 30, hit=TABLE.y > 2).rename(columns={"hidden": name})
    path = write("in/t\x1b.csv", table)
    outcomes = [
        cli(
            "audit",
            path,
            "--label",
            "hit",
            "--score",
            name,
            "noise",
            "--by",
            "kind",
            "--group",
            "id",
            "-k",
            5,
            "--out",
            tmp_path / "out/a",
        ),
        cli("pick", path, "--score", name, "-k", 3, "--out", tmp_path / "out/p"),
        cli(
            "score",
            results / "task",
            write("in/s.csv", pd.DataFrame({"id": TABLE.id, name: TABLE.y})),
            "--score",
            name,
            "--out",
            tmp_path / "out/s",
        ),
        cli("leaderboard", tmp_path / "out/s", "--out", tmp_path / "out/l"),
    ]
    assert [(each.status, "\x1b" in each.out + each.err) for each in outcomes] == [(0, False)] * 4
    texts = {
        path: content for path, content in contents(tmp_path / "out").items() if content and path.suffix != ".parquet"
    }
    assert len(texts) == 15 and [path for path, content in texts.items() if b"\x1b" in content] == []
