"""The shape of the source: which way imports run, who may know a kind of task, and that all of it is used."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter

from nullrow.core.registry import KINDS
from tests.conftest import ROOT

LAYERS = (
    "version errors limits progress paths plugins stats io bio core analysis earlier_releases tasks scores controls "
    "models report kinds builders leaderboards api hub modules cli"
)
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(path.read_text("utf-8"))
    for folder in ("nullrow", "adapters", "datasets_scripts", "metrics", "space")
    for path in (ROOT / folder).rglob("*.py")
}


def imports(module):
    """Wherever in the file they stand."""
    for node in ast.walk(MODULES[module]):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{each.name}" for each in node.names)
            yield from (name if name in MODULES else node.module for name in names)


def layer(module):
    return module.split(".")[1] if module.startswith("nullrow.") and not module.endswith("__main__") else None


def importers(prefix):
    return {module for module in MODULES for other in imports(module) if f"{other}.".startswith(f"{prefix}.")}


def test_imports_run_one_way():
    order = LAYERS.split()
    edges = {(module, other) for module in MODULES for other in imports(module) if layer(module) and layer(other)}
    assert len(edges) > 500
    assert [edge for edge in edges if order.index(layer(edge[1])) > order.index(layer(edge[0]))] == []
    assert {layer(other) for module, other in edges if layer(module) == "stats"} == {"stats", "paths"}
    inside = {module: [other for first, other in edges if first == module] for module in MODULES}
    TopologicalSorter(inside).prepare()  # It raises at a cycle inside a package.


def test_only_models_imports_torch_and_only_modules_evaluate():
    for library, owner in (("torch", "models"), ("transformers", "models"), ("evaluate", "modules")):
        assert {layer(module) for module in MODULES if layer(module) and library in imports(module)} == {owner}


def test_adapters_use_only_public_names_and_builders_one_module():
    for folder, allowed in (("adapters.", "nullrow"), ("datasets_scripts.", "nullrow.builders")):
        used = {name for module in MODULES if module.startswith(folder) for name in imports(module)}
        assert {name for name in used if name.startswith("nullrow")} == {allowed}


def test_only_verify_reaches_the_rules_of_earlier_releases():
    assert importers("nullrow.earlier_releases.rules") == {"nullrow.api.verify"}


def test_a_kinds_folder_is_imported_only_for_its_builders_and_its_metric_module():
    for folder in ("pairs", "rna_structure", "motifs"):
        prefix = f"nullrow.kinds.{folder}"
        outside = {layer(module) for module in importers(prefix) if not module.startswith(prefix)}
        assert outside == {"builders", "modules"}


def asks_for_a_kind(tree):
    """Each comparison of something called `kind` with the name of a kind of task."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare | ast.Match):
            inside = list(ast.walk(node))
            has_kind = any("kind" in (getattr(each, "attr", ""), getattr(each, "id", "")) for each in inside)
            if has_kind and any(isinstance(each, ast.Constant) and each.value in KINDS.all() for each in inside):
                yield ast.unparse(node)


def test_nothing_asks_which_kind_a_task_has():
    assert list(asks_for_a_kind(ast.parse('spec.kind in ("pairs", "other")')))
    assert [(module, found) for module, tree in MODULES.items() for found in asks_for_a_kind(tree)] == []


def test_nothing_is_defined_and_never_used():
    """By name, so it finds what only tests call. A decorator, or a library's convention, can be the only caller."""
    uses, defined = Counter(), set()
    for module, tree in MODULES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
                uses[getattr(node, "id", None) or node.attr] += 1
            elif isinstance(node, ast.FunctionDef | ast.ClassDef) and layer(module):
                marks = " ".join(map(ast.unparse, node.decorator_list))
                is_called_by_library = re.search(r"app\.|command\(|validator", marks) or node.name.endswith("_")
                defined |= set() if is_called_by_library else {node.name}
        constants = (each for node in tree.body if isinstance(node, ast.Assign) for each in node.targets)
        defined |= {each.id for each in constants if isinstance(each, ast.Name) and layer(module)}
    public = set((ROOT / "tests/stored/surface.txt").read_text("utf-8").split())
    assert {name for name in defined if not uses[name]} - public <= {"__all__", "_info", "_compute"}


def test_every_package_has_its_layer_and_its_line_in_the_manual():
    found = {path.stem for path in (ROOT / "nullrow").iterdir() if not path.name.startswith(("_", "."))}
    manual = (ROOT / "docs/architecture.md").read_text("utf-8")
    assert found == set(LAYERS.split())
    assert re.findall(r"^\| `(\w+)` \|", manual, re.M) == [
        name for name in LAYERS.split() if (ROOT / "nullrow" / name).is_dir()
    ]


def test_the_manual_names_only_files_that_exist():
    for page in ("architecture.md", "contributing.md"):
        paths = re.findall(r"`(?:nullrow/)?([a-z_]+/[a-z_/]+\.py)`", (ROOT / "docs" / page).read_text("utf-8"))
        assert paths
        assert [path for path in paths if not ((ROOT / path).is_file() or (ROOT / "nullrow" / path).is_file())] == []
