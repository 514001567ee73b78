"""Defines the base class of adapters for checkpoints that the generic loader cannot handle by itself."""

import importlib
import importlib.util
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from nullrow.errors import InputError, first_line
from nullrow.models.checkpoint import ModelOptions

_INSTALL_COMMANDS = {
    "multimolecule": "pip install multimolecule",
    "mamba_ssm": "pip install --no-build-isolation mamba-ssm causal-conv1d",
    "flash_attn": "pip install --no-build-isolation flash-attn",
}


class CheckpointAdapter:
    """Describes how to load `transformers` checkpoints that need special handling.

    A checkpoint is a saved model: a folder or a Hugging Face Hub repository with its config, tokenizer and weights.
    Most need no adapter. For one that does, write a subclass, set `checkpoint`, and override only what is special;
    everything else is loaded in the usual way. Then give the subclass, an instance of it, or its file as the model.

    Attributes
    ----------
    name : str, default=""
        The model's name in reports. If empty, the name of the adapter's class or file is used.
    checkpoint : str, default=""
        The Hub id or folder that is loaded when the adapter itself is given as the model.
    revision : str or None, default=None
        The Hub branch, tag or commit to download, if the main branch is not the one to use. `--revision` overrides it.
    ids : tuple of str, default=()
        Shell-style patterns for the Hub ids that the adapter handles, such as `"my-lab/my-model-*"`. They let a
        missing requirement be reported before anything is downloaded. See `claims`.
    model_types : tuple of str, default=()
        The values of `model_type` in `config.json` that the adapter handles. See `claims`.
    packages : tuple of str, default=()
        The Python modules that must be installed. They are imported before the checkpoint is loaded.
    needs_cuda : bool, default=False
        Whether the model runs only on an NVIDIA GPU.
    needs_remote_code : bool, default=False
        Whether the model's class is defined in its repository, so that the user must pass `--trust-remote-code`.
    dtypes : tuple of str, default=()
        The only values of `--dtype` that the model runs in. If empty, all are allowed.
    unused_weights : tuple of str, default=()
        The names of weights that a checkpoint may lack, because the forward pass never reads them.
    advice : str, default="Check the checkpoint's files."
        The sentence that ends the error message when the checkpoint does not load.

    Examples
    --------
    >>> from nullrow import CheckpointAdapter
    >>> class MyModel(CheckpointAdapter):
    ...     name = "my-model"
    ...     checkpoint = "my-lab/my-model-small"
    ...     ids = ("my-lab/my-model-*",)
    ...     model_types = ("my_model",)
    ...
    ...     def blocks(self, module):
    ...         return list(module.backbone.layers)
    >>> adapter = MyModel()
    >>> adapter.claims("my-lab/my-model-large", config=None)
    True
    >>> adapter.claims("runs/fine-tuned", config={"model_type": "bert"})
    False
    """

    name = ""
    checkpoint = ""
    revision: str | None = None
    ids: tuple[str, ...] = ()
    model_types: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    needs_cuda = False
    needs_remote_code = False
    dtypes: tuple[str, ...] = ()
    unused_weights: tuple[str, ...] = ()
    advice = "Check the checkpoint's files."

    def claims(self, name: str, config: dict[str, Any] | None) -> bool:
        """Return whether this adapter handles a checkpoint.

        nullrow asks this of its built-in adapters when the model is given as a Hub id or a folder. By default, the
        name is matched against `ids` before the download, ignoring case, and the config against `model_types` after it.

        Parameters
        ----------
        name : str
            The checkpoint's Hub id or folder.
        config : dict or None
            The contents of the checkpoint's `config.json`, or None before the download.

        Returns
        -------
        bool
            True if the checkpoint should be loaded with this adapter.
        """
        if config is None:
            return any(fnmatch(name.lower(), pattern.lower()) for pattern in self.ids)
        return config.get("model_type") in self.model_types

    def variant(self, name: str, config: dict[str, Any] | None) -> "CheckpointAdapter":
        """Return the adapter to use for one particular checkpoint.

        Override this if some of the adapter's checkpoints are loaded in another way. To refuse a checkpoint, raise
        `nullrow.InputError`.

        Parameters
        ----------
        name : str
            The checkpoint's Hub id or folder.
        config : dict or None
            The contents of the checkpoint's `config.json`, or None before the download.

        Returns
        -------
        CheckpointAdapter
            The adapter that loads this checkpoint. By default it is this adapter itself.
        """
        return self

    def load_config(self, folder: Path, **trust: bool) -> Any:
        """Load the checkpoint's configuration.

        Parameters
        ----------
        folder : pathlib.Path
            The local folder that holds the checkpoint's files.
        **trust : bool
            The keyword `trust_remote_code`, as the user set it. Pass it on to `from_pretrained`.

        Returns
        -------
        transformers.PretrainedConfig
            The configuration. By default it is loaded by `transformers.AutoConfig`.
        """
        from transformers import AutoConfig

        return AutoConfig.from_pretrained(folder, **trust)

    def load_tokenizer(self, folder: Path, **trust: bool) -> Any:
        """Load the checkpoint's tokenizer.

        Parameters
        ----------
        folder : pathlib.Path
            The local folder that holds the checkpoint's files.
        **trust : bool
            The keyword `trust_remote_code`, as the user set it. Pass it on to `from_pretrained`.

        Returns
        -------
        transformers.PreTrainedTokenizerBase
            The tokenizer. By default it is loaded by `transformers.AutoTokenizer`.
        """
        from transformers import AutoTokenizer

        return AutoTokenizer.from_pretrained(folder, **trust)

    def model_class(self, strategy: str) -> Any:
        """Return the class that the weights are loaded into.

        Parameters
        ----------
        strategy : {"masked", "causal", "probe"}
            How the model will be used: to predict masked tokens, to predict each next token, or to give embeddings.

        Returns
        -------
        type or None
            A `transformers` model class. None, the default, leaves the choice to the Auto classes of `transformers`.
        """
        return None

    def loading_dtype(self, dtype: str) -> str:
        """Return the floating-point type in which the weights are loaded.

        Override this if some weights must keep a higher precision, and convert the others in `finish`.

        Parameters
        ----------
        dtype : {"float32", "bfloat16", "float16", "float64"}
            The type that the user chose with `--dtype`.

        Returns
        -------
        str
            The name of a torch dtype. By default it is `dtype` itself.
        """
        return dtype

    def finish(self, module: Any) -> Any:
        """Make any last changes to the loaded model, before it is moved to its device.

        Parameters
        ----------
        module : torch.nn.Module
            The model, with its trained weights, or with random ones for the untrained control.

        Returns
        -------
        torch.nn.Module
            The model to run. By default it is `module`, unchanged.
        """
        return module

    def blocks(self, module: Any) -> Sequence[Any]:
        """Return the layers whose outputs serve as the hidden states, for a model that returns none itself.

        Parameters
        ----------
        module : torch.nn.Module
            The loaded model.

        Returns
        -------
        sequence of torch.nn.Module
            The layers. Each must output a tensor of shape (sequence, token, dimension), or a tuple that starts with
            one. By default there are none, and the model is called with `output_hidden_states=True`.
        """
        return ()


def check_requirements(adapter: CheckpointAdapter, name: str, options: ModelOptions) -> None:
    """Raise one `InputError` that lists everything the adapter needs and the machine or the options do not provide."""
    missing = [
        f"the package {module} (`{_install_command(module)}`)" for module in adapter.packages if not _has(module)
    ]
    if adapter.needs_cuda and not _uses_cuda(options.device):
        missing.append("an NVIDIA GPU with CUDA, as its kernels have no CPU version")
    if adapter.needs_remote_code and not options.trust_remote_code:
        missing.append("--trust-remote-code, as its model class is in its repo")
    if adapter.dtypes and options.dtype not in adapter.dtypes:
        missing.append(f"--dtype {' or '.join(adapter.dtypes)}")
    if missing:
        raise InputError(f"{name} needs {'; and '.join(missing)}.")


def import_packages(adapter: CheckpointAdapter) -> None:
    """Import the adapter's packages, and raise `InputError` if one fails to import."""
    for module in adapter.packages:
        try:
            importlib.import_module(module)
        except Exception as error:  # A package built for other versions can raise anything.
            fix = f"Try `{_install_command(module)}`."
            raise InputError(f"{module} cannot be imported ({first_line(error)}). {fix}") from error


def _install_command(module: str) -> str:
    return _INSTALL_COMMANDS.get(module, f"pip install {module}")


def _has(module: str) -> bool:
    """Return whether a module is installed, without importing it."""
    return importlib.util.find_spec(module) is not None


def _uses_cuda(device: str) -> bool:
    """Return whether this value of `--device` would put the model on a CUDA GPU."""
    if not device.startswith(("auto", "cuda")) or not _has("torch"):
        return False
    return importlib.import_module("torch").cuda.is_available()
