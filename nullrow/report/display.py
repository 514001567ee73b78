"""Lets every result print in a terminal and show itself in a notebook."""

from abc import ABC, abstractmethod
from typing import Any

from nullrow.report import html, screen, terminal
from nullrow.report.blocks import Medium, Section


class Displayable(ABC):
    """A result that can list its sections. All its forms are rendered from those."""

    @abstractmethod
    def _sections(self, medium: Medium) -> list[Section]: ...

    def __rich__(self) -> Any:
        return terminal.render(self._sections("terminal"))

    def __repr__(self) -> str:
        return screen.as_text(self.__rich__())

    def _repr_html_(self) -> str:
        return html.render(self._sections("page"))
