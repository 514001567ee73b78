"""The base of adapters for checkpoints that the generic loader cannot handle by itself."""

import importlib
import importlib.util
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from nullrow.errors import InputError, first_line
from nullrow.models.checkpoint import ModelOptions

_INSTALLING = {
    "multimolecule": "pip install multimolecule",
    "mamba_ssm": "pip install --no-build-isolation mamba-ssm causal-conv1d",
    "flash_attn": "pip install --no-build-isolation flash-attn",
}


class CheckpointAdapter:
    """Says what is special about one family of `transformers` checkpoints. Whatever it leaves alone is generic."""

    name = ""
    checkpoint = ""
    """The Hub id or folder that the adapter's name stands for."""
    revision: str | None = None
    """For that checkpoint, where its main branch is not the one to use."""
    ids: tuple[str, ...] = ()
    """Patterns for the family's Hub ids, so that a lack is reported before a download."""
    model_types: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    """Modules to import first."""
    needs_cuda = False
    needs_remote_code = False
    dtypes: tuple[str, ...] = ()
    """The only ones that it runs in, if it is particular."""
    unused_weights: tuple[str, ...] = ()
    """Those that a checkpoint may lack, as the forward pass never reads them."""
    advice = "Check the checkpoint's files."
    """For when it does not load."""

    def claims(self, name: str, config: dict[str, Any] | None) -> bool:
        """By its id before a download, and by its config after one."""
        if config is None:
            return any(fnmatch(name.lower(), pattern.lower()) for pattern in self.ids)
        return config.get("model_type") in self.model_types

    def variant(self, name: str, config: dict[str, Any] | None) -> "CheckpointAdapter":
        """Where some of the family's checkpoints are loaded in another way, or must be refused."""
        return self

    def load_config(self, folder: Path, **trust: bool) -> Any:
        from transformers import AutoConfig

        return AutoConfig.from_pretrained(folder, **trust)

    def load_tokenizer(self, folder: Path, **trust: bool) -> Any:
        from transformers import AutoTokenizer

        return AutoTokenizer.from_pretrained(folder, **trust)

    def model_class(self, strategy: str) -> Any:
        """For `masked`, `causal` or `probe`. None leaves the choice to the Auto classes."""
        return None

    def loading_dtype(self, dtype: str) -> str:
        return dtype

    def finish(self, module: Any) -> Any:
        """Takes the loaded module, before it moves to its device."""
        return module

    def blocks(self, module: Any) -> Sequence[Any]:
        """The modules whose outputs are the hidden states, where the model returns none."""
        return ()


def require(family: CheckpointAdapter, name: str, options: ModelOptions) -> None:
    """Names at once everything that this machine and these options do not give it."""
    lacking = [f"the package {module} (`{_installing(module)}`)" for module in family.packages if not _has(module)]
    if family.needs_cuda and not _uses_cuda(options.device):
        lacking.append("an NVIDIA GPU with CUDA, as its kernels have no CPU version")
    if family.needs_remote_code and not options.trust_remote_code:
        lacking.append("--trust-remote-code, as its model class is in its repo")
    if family.dtypes and options.dtype not in family.dtypes:
        lacking.append(f"--dtype {' or '.join(family.dtypes)}")
    if lacking:
        raise InputError(f"{name} needs {'; and '.join(lacking)}.")


def import_packages(family: CheckpointAdapter) -> None:
    for module in family.packages:
        try:
            importlib.import_module(module)
        except Exception as error:  # A package built for other versions can raise anything.
            fix = f"Try `{_installing(module)}`."
            raise InputError(f"{module} cannot be imported ({first_line(error)}). {fix}") from error


def _installing(module: str) -> str:
    return _INSTALLING.get(module, f"pip install {module}")


def _has(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def _uses_cuda(device: str) -> bool:
    return (
        device.startswith(("auto", "cuda")) and _has("torch") and importlib.import_module("torch").cuda.is_available()
    )
