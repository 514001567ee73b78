"""The examples and links of the README and the manual."""

import re
import shlex
import shutil

import pytest

from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"```(bash|python)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page, cli, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for language, block in examples(page):
        if language == "python":
            exec(block, {})
        for line in block.replace("\\\n", "").splitlines() if language == "bash" else ():
            program, *arguments = shlex.split(line, comments=True)
            if program != "scripts/test":
                result = cli(*arguments)
                assert result.status == 0 and result.out, line + result.err


def test_the_readme_shows_a_real_report(cli):
    [shown] = re.findall(r"```text\n(.*?)```", PAGES[0].read_text("utf-8"), re.DOTALL)
    assert cli("run", "amyloid", "--model", "facebook/esm2_t6_8M_UR50D").out.startswith(shown)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", page.read_text("utf-8")):
        assert (page.parent / target).is_file()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in (page.parent / target).read_text("utf-8").lower()
