"""This module splits tab-separated formats without quoting, such as VCF and GFF, even if a spreadsheet saved them."""

import io
import re
from collections.abc import Iterator

_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')


def tabbed_lines(text: str) -> Iterator[tuple[int, list[str]]]:
    r"""Yield the line number and the fields of each line that is not blank.

    A spreadsheet puts quotation marks around a field, or a whole line, that holds a comma or a quotation mark. They are
    removed.

    >>> list(tabbed_lines('"##note=""a,b"";"\t\t\r\n\t\t\r\n7\t"C,T"\t.\r\n'))
    [(1, ['##note="a,b";']), (3, ['7', 'C,T', '.'])]
    """
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        line = line.rstrip("\n")
        fields = _unquoted_line(line).split("\t")
        if line.strip():
            yield number, [_unquoted(field).strip() for field in fields]


def _unquoted_line(line: str) -> str:
    return _unquoted(line.rstrip()) if _QUOTED.fullmatch(line.rstrip()) else line


def _unquoted(field: str) -> str:
    quoted = field.startswith('"') and _QUOTED.fullmatch(field)
    return quoted[1].replace('""', '"') if quoted else field


def quoting_hint(fields: list[str]) -> str:
    """Return a sentence for the error about an unreadable line if quotation marks may be the cause, or else ""."""
    if any(field.startswith('"') for field in fields):
        return " It holds quotation marks that a spreadsheet may have added: use the file as the tool wrote it."
    return ""
