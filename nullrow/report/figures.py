"""What the page's plots share. matplotlib is slow to import, so that happens only when one is drawn."""

import io
import warnings
from typing import Any

from nullrow.errors import printable
from nullrow.report.blocks import Figure, Plot

MODEL_COLOURS = ("#1f5fbf", "#c2541a", "#1b8a5a", "#8a3fb0")
CONTROL_COLOUR = "#7a828c"
_STYLE: Any = {
    "font.size": 9.5,
    "svg.fonttype": "none",
    "svg.hashsalt": "nullrow",
    "text.parse_math": False,
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def drawn(figure: Figure) -> Plot:
    """Draw a figure in nullrow's style, and leave the user's own matplotlib settings as they were."""
    import matplotlib

    with matplotlib.rc_context(_STYLE):
        return figure.draw()


def new_figure(width: float, height: float) -> Any:
    """Return an empty matplotlib figure of this size in inches."""
    import matplotlib.figure

    return matplotlib.figure.Figure((width, height), layout="constrained")


def finish(figure: Any, caption: str) -> Plot:
    """Return a matplotlib figure as SVG, with its caption."""
    svg = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The browser draws the text, with its own fonts.
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return Plot(caption, svg.getvalue())


def label(name: str) -> str:
    """Return a scorer's name, shortened to fit beside an axis."""
    name = printable(name)
    return name if len(name) <= 44 else f"{name[:20]}…{name[-23:]}"
