"""Columns as people type them, turned into text and float64 without guessing."""

import unicodedata
from collections.abc import Callable
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Refuse = Callable[[int, str], NoReturn]
"""Raises an error about the cell in the given row."""

_MISSING = ["", "na", "n/a", "n.a.", "nan", "-nan", "null", "none", "nd", "n.d.", ".", "-", "–", "—", "#n/a", "<na>"]
_MISSING += ["#nv", "#n/d"]  # Excel translates #N/A.
_ALSO_NAMES = ["na", "nd", "none", "null"]
"""Marks for a missing value that are names as well, as NA is influenza's neuraminidase."""
_TRUE = ["true", "t", "yes", "y", "wahr", "vrai", "verdadero"]
_FALSE = ["false", "f", "no", "n", "falsch", "faux", "falso"]
_PLAIN = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_SPACES = " \t\r\n\u00a0\u202f\u200b\ufeff"


def as_text(column: pa.Array) -> pa.Array:
    """Trimmed text, null where the cell is empty. The number 7.0 reads as 7."""
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column.cast(pa.float64()))
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**53))
        integers = pc.if_else(whole, column, 0.0).cast(pa.int64())
        column = pc.if_else(whole, integers.cast(pa.large_string()), column.cast(pa.large_string()))
    text = pc.utf8_trim(column.cast(pa.large_string()), _SPACES)
    return pc.if_else(pc.equal(text, ""), None, text)


def as_names(column: pa.Array) -> pa.Array:
    """The names of groups or subgroups, null where one is missing. Among numbers, every mark for that counts.

    >>> [as_names(pa.array(cells)).to_pylist() for cells in (["HA", "NA", "#N/A"], ["1", "NA"], ["+", "-"])]
    [['HA', 'NA', None], ['1', None], ['+', '-']]
    """
    encoded = column.dictionary_encode()
    names = in_one_form(as_text(encoded.dictionary))
    missing, lower = is_missing(names), pc.utf8_lower(names)
    if not _matches(lower, _PLAIN)[~missing].all():
        is_strand = flags(pc.equal(names, "+")).any()
        missing &= ~flags(pc.is_in(lower, pa.array([*_ALSO_NAMES, "-"] if is_strand else _ALSO_NAMES, names.type)))
    return pc.if_else(missing, None, names).take(encoded.indices)


def in_one_form(text: pa.Array) -> pa.Array:
    """Unicode can write é as one letter or as two, and macOS prefers two. Both become the first."""
    is_plain = pc.string_is_ascii(text).fill_null(True)
    if pc.all(is_plain, min_count=0).as_py():
        return text
    others = text.filter(pc.invert(is_plain)).dictionary_encode()
    composed = pa.array([unicodedata.normalize("NFC", each) for each in others.dictionary.to_pylist()], text.type)
    return pc.replace_with_mask(text, pc.invert(is_plain), composed.take(others.indices))


def is_missing(text: pa.Array) -> np.ndarray:
    return flags(pc.is_in(pc.utf8_lower(text.fill_null("")), pa.array(_MISSING, text.type)))


def flags(condition: pa.Array) -> np.ndarray:
    return condition.fill_null(False).to_numpy(zero_copy_only=False)


def as_numbers(column: pa.Array, refuse: Refuse, *, decimal: str | None = None, semicolons: bool = False) -> np.ndarray:
    """Finite float64, NaN where missing. `semicolons` marks a file from a place where 1.234 may mean 1234."""
    values = None
    is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
    if not is_text or not (semicolons or decimal == ","):
        try:
            values = column.cast(pa.float64())
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            if pa.types.is_integer(column.type):
                refuse(int(np.abs(column.fill_null(0).to_numpy()).argmax()), "is too large for float64. Rescale it")
    if values is None:
        values = _parse(as_text(column), refuse, decimal, semicolons)
    numbers = np.array(values.to_numpy(zero_copy_only=False), np.float64)
    _refuse_any(np.isinf(numbers), refuse, "is infinite. Give a finite number, or leave the cell empty")
    return numbers


def _refuse_any(wrong: np.ndarray, refuse: Refuse, problem: str) -> None:
    if wrong.any():
        refuse(int(wrong.argmax()), problem)


def _matches(text: pa.Array, pattern: str) -> np.ndarray:
    return flags(pc.match_substring_regex(text, pattern))


def _parse(text: pa.Array, refuse: Refuse, decimal: str | None, semicolons: bool) -> pa.Array:
    present = ~is_missing(text)
    text = pc.replace_substring_regex(pc.if_else(present, pc.utf8_lower(text), None), "^[−–]", "-")
    for words, digit in ((_TRUE, "1"), (_FALSE, "0")):
        text = pc.if_else(pc.is_in(text, pa.array(words, text.type)), pa.scalar(digit, text.type), text)

    percent = _matches(text, "%$")
    if percent.any():
        _refuse_any(present & ~percent, refuse, "has no % sign, though others in its column do. Write them alike")
        text = pc.replace_substring_regex(text, f"[{_SPACES}]*%$", "")
    spaced = _matches(text, "^[+-]?\\d{1,3}([ '\u2019\u00a0\u202f]\\d{3})+([.,]\\d+)?$")
    if spaced.any():
        text = pc.if_else(spaced, pc.replace_substring_regex(text, "[ '\u2019\u00a0\u202f]", ""), text)

    decimal = decimal or _decimal_mark(text, present, refuse, semicolons)
    thousands = "," if decimal == "." else "."
    _refuse_any(
        _matches(text, rf"^[+-]?[\d.,]*[{thousands}]") & ~_matches(text, _grouped(thousands, decimal)),
        refuse,
        f"does not use its column's decimal mark ({decimal!r}). Write all numbers alike",
    )
    plain = pc.replace_substring(pc.replace_substring(text, thousands, ""), decimal, ".")
    problem = "is not a number. Correct it, or leave the cell empty if the value is missing"
    _refuse_any(present & ~_matches(plain, _PLAIN), refuse, problem)
    numbers = pc.utf8_ltrim(plain, "+").cast(pa.float64())
    return pc.divide(numbers, 100.0) if percent.any() else numbers


def _grouped(thousands: str, decimal: str) -> str:
    return rf"^[+-]?[1-9]\d{{0,2}}([{thousands}]\d{{3}})+([{decimal}]\d*)?$"


def _decimal_mark(text: pa.Array, present: np.ndarray, refuse: Refuse, semicolons: bool) -> str:
    """The mark that some value of the column proves. A value like 1,234 proves nothing."""
    unclear = _matches(text, r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$")
    votes = {
        mark: (~unclear & _matches(text, rf"^[+-]?\d*[{mark}]\d*(e[+-]?\d+)?$|{_grouped(other, mark)}")).sum()
        for mark, other in (".,", ",.")
    }
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    suspects = unclear if semicolons and (present & ~unclear).any() else unclear & _matches(text, ",")
    _refuse_any(suspects, refuse, "could hold a decimal mark or a thousands separator. Pass --decimal . or --decimal ,")
    return "."
