"""This module turns columns, as people type them, into text or float64. It refuses a number that is ambiguous."""

import unicodedata
from collections.abc import Callable
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Refuse = Callable[[int, str], NoReturn]
"""A function that takes a row and a description of a problem, and raises an error about that row's cell."""

_MISSING = ["", "na", "n/a", "n.a.", "nan", "-nan", "null", "none", "nd", "n.d.", ".", "-", "–", "—", "#n/a", "<na>"]
_MISSING += ["#nv", "#n/d"]  # Excel translates #N/A.
_ALSO_NAMES = ["na", "nd", "none", "null"]
"""Marks for a missing value that can also be real names. NA, for example, is influenza's neuraminidase."""
_TRUE = ["true", "t", "yes", "y", "wahr", "vrai", "verdadero"]
_FALSE = ["false", "f", "no", "n", "falsch", "faux", "falso"]
_PLAIN_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_SPACES = " \t\r\n\u00a0\u202f\u200b\ufeff"


def as_text(column: pa.Array) -> pa.Array:
    """Return a column as trimmed text, with null for an empty cell. The number 7.0 becomes "7"."""
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column.cast(pa.float64()))
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**53))
        integers = pc.if_else(whole, column, 0.0).cast(pa.int64())
        column = pc.if_else(whole, integers.cast(pa.large_string()), column.cast(pa.large_string()))
    text = pc.utf8_trim(column.cast(pa.large_string()), _SPACES)
    return pc.if_else(pc.equal(text, ""), None, text)


def as_names(column: pa.Array) -> pa.Array:
    """Return a column as the names of groups or subgroups, with null where a name is missing.

    In a column of numbers, every mark for a missing value counts as missing. Among words, marks such as NA are kept as
    names, and so is "-" if the column also holds "+", as a column of strands does.

    >>> [as_names(pa.array(cells)).to_pylist() for cells in (["HA", "NA", "#N/A"], ["1", "NA"], ["+", "-"])]
    [['HA', 'NA', None], ['1', None], ['+', '-']]
    """
    encoded = column.dictionary_encode()
    names = normalise_unicode(as_text(encoded.dictionary))
    missing = is_missing(names)
    lower_case = pc.utf8_lower(names)
    are_numbers = _matches(lower_case, _PLAIN_NUMBER)[~missing].all()
    if not are_numbers:
        are_strands = as_mask(pc.equal(names, "+")).any()
        real_names = [*_ALSO_NAMES, "-"] if are_strands else _ALSO_NAMES
        missing &= ~as_mask(pc.is_in(lower_case, pa.array(real_names, names.type)))
    return pc.if_else(missing, None, names).take(encoded.indices)


def normalise_unicode(text: pa.Array) -> pa.Array:
    """Return text in Unicode's composed form (NFC), so that names that look the same are equal.

    Unicode can write é as one character or as two, and macOS prefers two. Both become the single character.
    """
    is_ascii = pc.string_is_ascii(text).fill_null(True)
    if pc.all(is_ascii, min_count=0).as_py():
        return text
    others = text.filter(pc.invert(is_ascii)).dictionary_encode()
    composed = pa.array([unicodedata.normalize("NFC", each) for each in others.dictionary.to_pylist()], text.type)
    return pc.replace_with_mask(text, pc.invert(is_ascii), composed.take(others.indices))


def is_missing(text: pa.Array) -> np.ndarray:
    """Return, for each cell, whether it is empty or holds a mark for a missing value, such as NA."""
    return as_mask(pc.is_in(pc.utf8_lower(text.fill_null("")), pa.array(_MISSING, text.type)))


def as_mask(condition: pa.Array) -> np.ndarray:
    """Convert an Arrow array of booleans to a NumPy array, with False for null."""
    return condition.fill_null(False).to_numpy(zero_copy_only=False)


def as_numbers(column: pa.Array, refuse: Refuse, *, decimal: str | None = None, semicolons: bool = False) -> np.ndarray:
    """Return a column as float64, with NaN where a value is missing. Refuse infinity and cells that are not numbers.

    `decimal` is the decimal mark, which is otherwise found from the values. `semicolons` says that the file separates
    its cells with semicolons, as is usual in countries where 1.234 may mean 1234.
    """
    values = None
    is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
    point_may_mark_thousands = is_text and (semicolons or decimal == ",")
    if not point_may_mark_thousands:
        try:
            values = column.cast(pa.float64())
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            if pa.types.is_integer(column.type):
                largest_row = int(np.abs(column.fill_null(0).to_numpy()).argmax())
                refuse(largest_row, "is too large for float64. Rescale it")
    if values is None:
        values = _parse_numbers(as_text(column), refuse, decimal=decimal, semicolons=semicolons)
    numbers = np.array(values.to_numpy(zero_copy_only=False), np.float64)
    _refuse_any(np.isinf(numbers), refuse, "is infinite. Give a finite number, or leave the cell empty")
    return numbers


def _refuse_any(wrong: np.ndarray, refuse: Refuse, problem: str) -> None:
    """Refuse the first row that is marked as wrong, if there is one."""
    if wrong.any():
        refuse(int(wrong.argmax()), problem)


def _matches(text: pa.Array, pattern: str) -> np.ndarray:
    return as_mask(pc.match_substring_regex(text, pattern))


def _parse_numbers(text: pa.Array, refuse: Refuse, *, decimal: str | None, semicolons: bool) -> pa.Array:
    """Read numbers that may be written with a decimal comma, thousands separators or a % sign, or as yes and no."""
    present = ~is_missing(text)
    text = pc.if_else(present, pc.utf8_lower(text), None)
    text = pc.replace_substring_regex(text, "^[−–]", "-")
    for words, digit in ((_TRUE, "1"), (_FALSE, "0")):
        text = pc.if_else(pc.is_in(text, pa.array(words, text.type)), pa.scalar(digit, text.type), text)

    is_percent = _matches(text, "%$")
    if is_percent.any():
        _refuse_any(present & ~is_percent, refuse, "has no % sign, though others in its column do. Write them alike")
        text = pc.replace_substring_regex(text, f"[{_SPACES}]*%$", "")
    text = _without_thousands_spaces(text)

    decimal = decimal or _decimal_mark(text, present, refuse, semicolons=semicolons)
    thousands = "," if decimal == "." else "."
    has_other_mark = _matches(text, rf"^[+-]?[\d.,]*[{thousands}]")
    _refuse_any(
        has_other_mark & ~_matches(text, _pattern_with_thousands(thousands, decimal)),
        refuse,
        f"does not use its column's decimal mark ({decimal!r}). Write all numbers alike",
    )
    plain = pc.replace_substring(pc.replace_substring(text, thousands, ""), decimal, ".")
    problem = "is not a number. Correct it, or leave the cell empty if the value is missing"
    _refuse_any(present & ~_matches(plain, _PLAIN_NUMBER), refuse, problem)
    numbers = pc.utf8_ltrim(plain, "+").cast(pa.float64())
    return pc.divide(numbers, 100.0) if is_percent.any() else numbers


def _without_thousands_spaces(text: pa.Array) -> pa.Array:
    """Remove the spaces and apostrophes that separate thousands, as in 1 234 and 1'234."""
    separator = "[ '\u2019\u00a0\u202f]"
    has_separators = _matches(text, rf"^[+-]?\d{{1,3}}({separator}\d{{3}})+([.,]\d+)?$")
    if not has_separators.any():
        return text
    return pc.if_else(has_separators, pc.replace_substring_regex(text, separator, ""), text)


def _pattern_with_thousands(thousands: str, decimal: str) -> str:
    """Return a regular expression for numbers with thousands separators, such as 1,234,567.8."""
    return rf"^[+-]?[1-9]\d{{0,2}}([{thousands}]\d{{3}})+([{decimal}]\d*)?$"


def _decimal_mark(text: pa.Array, present: np.ndarray, refuse: Refuse, *, semicolons: bool) -> str:
    """Return the decimal mark that most values of the column show. An ambiguous value, like 1,234, shows none."""
    ambiguous = _matches(text, r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$")
    votes = {}
    for decimal, thousands in ((".", ","), (",", ".")):
        pattern = rf"^[+-]?\d*[{decimal}]\d*(e[+-]?\d+)?$|{_pattern_with_thousands(thousands, decimal)}"
        votes[decimal] = (~ambiguous & _matches(text, pattern)).sum()
    if any(votes.values()):
        return max(votes, key=lambda mark: votes[mark])

    # 1,234 is always in doubt. 1.234 is in doubt only in a file with semicolons, and beside values of another form.
    point_is_in_doubt = semicolons and (present & ~ambiguous).any()
    in_doubt = ambiguous if point_is_in_doubt else ambiguous & _matches(text, ",")
    _refuse_any(in_doubt, refuse, "could hold a decimal mark or a thousands separator. Pass --decimal . or --decimal ,")
    return "."
