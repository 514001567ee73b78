"""Renders sections as HTML that loads nothing from elsewhere."""

import base64
from collections.abc import Sequence
from typing import Any

from nullrow.errors import printable
from nullrow.report.blocks import Section
from nullrow.report.figures import drawn


def render(sections: Sequence[Section], *, page_title: str | None = None, is_wide: bool = False) -> str:
    """Return a whole page if it has a title, and otherwise a piece for a notebook or the Space."""
    return template("sections.html").render(
        sections=[section for section in sections if section.blocks],
        whole_page=page_title is not None,
        name=page_title,
        is_wide=is_wide,
    )


def template(name: str) -> Any:
    """Return one of the templates. It escapes every text that it is given."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("nullrow.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        finalize=_shown,
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.filters["type_name"] = lambda block: type(block).__name__
    environment.filters["drawn"] = drawn
    return environment.get_template(name)


def _shown(value: Any) -> Any:
    """Every text on a page passes through here, so no control character in a user's name reaches the file."""
    return "\n".join(map(printable, value.split("\n"))) if type(value) is str else value
