"""What the page's plots share."""

import io
import warnings
from typing import NamedTuple

from matplotlib.figure import Figure

from nullrow.errors import printable

MODEL_COLOURS = ("#1f5fbf", "#c2541a", "#1b8a5a", "#8a3fb0")
CONTROL_COLOUR = "#7a828c"


class Plot(NamedTuple):
    caption: str
    svg: bytes


def finish(figure: Figure, caption: str) -> Plot:
    svg = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The browser draws the text, with its own fonts.
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return Plot(caption, svg.getvalue())


def label(name: str) -> str:
    name = printable(name)
    return name if len(name) <= 44 else f"{name[:20]}…{name[-23:]}"
