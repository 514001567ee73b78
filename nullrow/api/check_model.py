"""`check-model`: whether a model is sound, and which tasks it can run."""

from typing import Any

from nullrow.core.study import Record
from nullrow.models.checkpoint import ModelOptions
from nullrow.models.checks import Abilities, examine
from nullrow.models.loading import load_backend
from nullrow.tasks.opening import built_in_specs
from nullrow.tasks.spec import TaskSpec


def check_model(model: str, **options: Any) -> Record:
    backend = load_backend(model, ModelOptions(**options))
    checks, abilities = examine(backend)
    failed = [check.name for check in checks if check.outcome == "failed"]
    tasks = [
        (spec.name, *((False, f"{failed[0]} failed") if failed else _fit(spec, abilities))) for spec in built_in_specs()
    ]
    return {
        "model": backend.name,
        "ready": not failed,
        "checks": [check._asdict() for check in checks],
        "tasks": [{"task": name, "runs": runs, "detail": detail} for name, runs, detail in tasks],
    }


def _fit(spec: TaskSpec, abilities: Abilities) -> tuple[bool, str]:
    """Whether it runs, and how or why not."""
    if spec.molecule and abilities.molecules[spec.molecule]:
        return False, f"it does not read {spec.molecule}"
    served = {name for name, why in abilities.strategies.items() if why is None}
    fitted = "composition" in spec.controls
    if spec.kind == "families":
        return ("masked" in served), "by filling masks" if "masked" in served else "it is no masked language model"
    if fitted and spec.kind == "variants" and abilities.zero_shot in served:
        return True, f"zero-shot, {abilities.zero_shot}" + "; or by a probe" * ("probe" in served)
    if spec.kind in ("pairs", "structures") or fitted:
        how = "by its embeddings" if spec.kind in ("pairs", "structures") else "by a probe"
        return ("probe" in served), how if "probe" in served else "it gives no embeddings"
    runs = abilities.zero_shot in served
    return runs, f"zero-shot, {abilities.zero_shot}" if runs else "it gives no zero-shot scores"
