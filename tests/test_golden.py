"""No number and no stored key changes unnoticed. The wording may, and keys may be added."""

import json

import pytest

from tests import golden

WORDING = {
    *("message", "reason", "summary", "scope", "undefined", "unranked", "ungraded", "gain", "description", "title"),
    *("notes", "rule", "method", "detail", "skipped", "search", "checked", "not_checked"),
}
# These follow the machine, the cache or the source code. Hashes of outputs follow the processor's last digits.
NOT_RESULTS = {
    *("versions", "nullrow", "wall_seconds", "seconds_in_model", "forward_passes", "report_sha256", "sha256"),
    *("task_files", "result", "revision", "adapter"),
}
BY_REASON = ("unscored", "unrankable")


def changes(stored, found, place, tolerance):
    """Each place at which the stored result is not part of the found one."""
    key = place.rpartition(".")[2]
    if key in NOT_RESULTS:
        return
    if key in WORDING:
        if (stored is None) != (found is None):
            yield f"{place}: {stored!r} became {found!r}"
    elif key in BY_REASON and isinstance(stored, dict):
        if sorted(stored.values()) != sorted(found.values()):
            yield f"{place}: {stored} became {found}"
    elif place.endswith((".outputs.columns", ".outputs.files")):
        if stored.keys() != found.keys():
            yield f"{place}: {list(stored)} became {list(found)}"
    elif key == "tasks":  # What a model can run. Tasks may be added.
        known = {each["task"] for each in stored}
        yield from changes(stored, [each for each in found if each["task"] in known], f"{place}.known", tolerance)
    elif place.endswith(".maps.levels"):
        return  # A compressed picture of the distances, whose ends are compared.
    elif isinstance(stored, dict) and isinstance(found, dict):
        for name in stored:
            if name in found:
                yield from changes(stored[name], found[name], f"{place}.{name}", tolerance)
            else:
                yield f"{place}.{name} is gone"
    elif isinstance(stored, list) and isinstance(found, list) and len(stored) == len(found):
        for first, second in zip(stored, found, strict=True):
            yield from changes(first, second, place, tolerance)
    elif isinstance(stored, float) and isinstance(found, float):
        if found != pytest.approx(stored, rel=tolerance, abs=tolerance):
            yield f"{place}: {stored} became {found}"
    elif stored != found:
        yield f"{place}: {str(stored)[:200]} became {str(found)[:200]}"


def test_every_command_gives_its_stored_result(tmp_path):
    golden.unpack(tmp_path)
    found, names = [], set()
    for name, data, text in golden.results(tmp_path):
        stored = json.loads((tmp_path / "expected" / f"{name}.json").read_text("utf-8"))
        # Networks compute in float32, whose last digits depend on the processor.
        tolerance = 1e-4 if name.startswith(("run_", "pick_model", "leaderboard")) else 1e-9
        found += list(changes(stored, data, name, tolerance))[:5]
        names.add(name)
        assert text
    assert found == []
    assert names == {path.stem for path in (tmp_path / "expected").iterdir()}


def test_a_changed_number_or_a_lost_key_is_noticed():
    stored = {"rows": [{"value": 0.5, "n": 3, "message": "Old words."}]}
    reworded = {"rows": [{"value": 0.5, "n": 3, "message": "New words.", "added": 1}]}
    assert list(changes(stored, reworded, "report", 1e-9)) == []
    assert list(changes(stored, {"rows": [{"value": 0.500001, "message": ""}]}, "report", 1e-9)) == [
        "report.rows.value: 0.5 became 0.500001",
        "report.rows.n is gone",
    ]
