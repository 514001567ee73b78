"""Parsers follow nested lists by calling themselves, so the depth of JSON is checked before they see it."""

import numpy as np

from nullrow import limits
from nullrow.errors import InputError

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


def too_deep(name: str) -> InputError:
    return InputError(f"{name} nests lists or objects over {limits.MOST_NESTING} deep, which is the limit. Flatten it.")


def check_json_depth(data: bytes, name: str) -> None:
    marks = np.frombuffer(data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_STRUCTURE), np.uint8)
    is_quote = marks == ord('"')
    brackets = marks[~(is_quote | np.logical_xor.accumulate(is_quote))]
    steps = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1))
    if np.cumsum(steps, dtype=np.int32).max(initial=0) > limits.MOST_NESTING:
        raise too_deep(name)
