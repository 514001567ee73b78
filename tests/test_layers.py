import ast
import re

import nullrow
from tests.conftest import ROOT

LAYERS = (
    "version errors progress plugins hub stats files sequences rna motifs analysis tasks controls genomes models plans "
    "report verbs boards service publishing modules cli"
)


def test_imports_run_one_way():
    order, upward = LAYERS.split(), []
    for path in (ROOT / "nullrow").rglob("*.py"):
        layer = path.relative_to(ROOT / "nullrow").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))) if layer in order else ():
            if isinstance(node, ast.ImportFrom) and node.module.startswith("nullrow"):
                imported = [*node.module.split("."), node.names[0].name][1]
                if order.index(imported) > order.index(layer) or (layer == "stats" != imported):
                    upward.append(f"{path.name} imports {node.module}")
    assert upward == []


def test_every_package_has_its_layer_and_its_line_in_the_manual():
    found = {path.stem for path in (ROOT / "nullrow").iterdir() if not path.name.startswith(("_", "."))}
    manual = (ROOT / "docs/architecture.md").read_text("utf-8")
    assert found == set(LAYERS.split())
    assert re.findall(r"^\| `(\w+)` \|", manual, re.M) == [
        name for name in LAYERS.split() if (ROOT / "nullrow" / name).is_dir()
    ]


def test_the_public_names():
    assert (
        " ".join(nullrow.__all__)
        == "CheckpointAdapter InputError Report __version__ audit metric_path pick run score verify"
    )
    assert all(hasattr(nullrow, name) for name in nullrow.__all__)
