"""This module checks how deeply JSON is nested before it is parsed, since deep nesting can crash a recursive parser."""

import numpy as np

from nullrow import limits
from nullrow.errors import InputError

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


def too_deep(name: str) -> InputError:
    """Return the error for a file whose lists or objects are nested too deeply."""
    return InputError(f"{name} nests lists or objects over {limits.MOST_NESTING} deep, which is the limit. Flatten it.")


def check_json_depth(data: bytes, name: str) -> None:
    """Refuse JSON that is nested deeper than the limit. Brackets inside strings do not count."""
    without_escapes = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    quotes_and_brackets = np.frombuffer(without_escapes.translate(None, _NOT_STRUCTURE), np.uint8)
    is_quote = quotes_and_brackets == ord('"')
    in_string = np.logical_xor.accumulate(is_quote)
    brackets = quotes_and_brackets[~(is_quote | in_string)]
    depth_changes = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1))
    if np.cumsum(depth_changes, dtype=np.int32).max(initial=0) > limits.MOST_NESTING:
        raise too_deep(name)
