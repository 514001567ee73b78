"""No test or example touches the user's own cache or files."""

from collections.abc import Iterator

import pytest


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NULLROW_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _examples_run_in_an_empty_folder(request: pytest.FixtureRequest) -> None:
    """The examples in docstrings write files. Those for users must also import all that they use."""
    if isinstance(request.node, pytest.DoctestItem):
        example = request.node.dtest
        if "Examples\n" in (example.docstring or ""):
            example.globs = {"__name__": "__main__"}
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
