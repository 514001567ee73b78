"""This module plots the RNA rungs: each family against its null, and one family's mutation map.

A *rung* is one of three tests of whether a model knows a family's structure, and its *null* is its statistic when the
structure is shuffled. A *mutation map* shows how far swapping each base moves the embedding of each nucleotide.
"""

from functools import partial
from typing import Any

import numpy as np

from nullrow.analysis.lookup import Results
from nullrow.core.study import Record
from nullrow.kinds.rna_structure.maps import unpack_map
from nullrow.kinds.rna_structure.structures import partners_of
from nullrow.report.blocks import Figure, Plot
from nullrow.report.figures import CONTROL_COLOUR, MODEL_COLOURS, finish, label, new_figure

_TITLES = {1: "stems over loops, nucleotide null", 2: "the same, dinucleotide null", 3: "partner specificity"}
_CONTROL_MARKERS = ("s", "^")


def rung_figures(results: Results, rungs: list[int]) -> list[Figure]:
    """Return two figures for each of the first models. Without a model, the controls are shown alone."""
    if not results.models:
        return [Figure(partial(_null_plot, results, rungs, None))]
    figures = []
    for model in results.models[: len(MODEL_COLOURS)]:
        figures.append(Figure(partial(_null_plot, results, rungs, model)))
        for record in results.data.get("maps", []):
            if record["scorer"] == model:
                figures.append(Figure(partial(_mutation_map_plot, record)))
    return figures


def _null_plot(results: Results, rungs: list[int], model: str | None) -> Plot:
    """Plot each family's statistic against its null, for a model and its controls, with one panel for each rung."""
    controls = [
        name
        for name, scorer in results.scorers.items()
        if scorer["role"] == "control" and not scorer["is_chance"] and scorer["control_for"] in (None, model)
    ]
    styles = [(name, CONTROL_COLOUR, marker) for name, marker in zip(controls, _CONTROL_MARKERS, strict=False)]
    if model:
        styles.append((model, MODEL_COLOURS[0], "o"))
    figure = new_figure(9, 3.6)
    panels = figure.subplots(1, len(rungs), squeeze=False)[0]
    for axes, rung in zip(panels, rungs, strict=True):
        for name, colour, marker in styles:
            families = [record for record in results.data["families"] if record["scorer"] == name]
            _draw_families(axes, families, rung, colour=colour, marker=marker)
        limits = (*axes.get_xlim(), *axes.get_ylim())
        span = (min(limits), max(limits))
        axes.plot(span, span, color="black", linewidth=0.8)
        axes.set(xlim=span, ylim=span, xlabel="The null's 95th percentile", ylabel="Observed")
        axes.set_title(f"Rung {rung}: {_TITLES[rung]}", fontsize=9)
    handles = [panels[-1].plot([], [], marker, color=colour)[0] for _, colour, marker in styles]
    figure.legend(handles, [label(name) for name, *_ in styles], loc="outside upper center", ncols=3)
    return finish(
        figure,
        f"Each mark is a family against its own null, in the {results.view} view. Filled marks pass. A hollow mark "
        "above the line failed against the rotations of its stem and loop labels.",
    )


def _draw_families(axes: Any, families: list[Record], rung: int, *, colour: str, marker: str) -> None:
    """Draw a mark for each family that the rung tested, and fill those that pass."""
    tested = [record for record in families if f"rung{rung}_null" in record]
    nulls = [record[f"rung{rung}_null"] for record in tested]
    observed = [record[f"rung{rung}_statistic"] for record in tested]
    fills = [colour if record[f"rung{rung}_passed"] else "none" for record in tested]
    axes.scatter(nulls, observed, s=18, marker=marker, facecolors=fills or "none", edgecolors=colour, linewidths=0.8)


def _mutation_map_plot(record: Record) -> Plot:
    from matplotlib.colors import LogNorm

    partners = partners_of(record["structure"])
    paired = np.flatnonzero(partners >= 0)
    figure = new_figure(6.4, 5.4)
    axes = figure.subplots()
    far_edge = len(partners) + 0.5  # The nucleotides are numbered from 1.
    image = axes.imshow(
        unpack_map(record),
        cmap="Blues",
        norm=LogNorm(record["low"], record["high"]),
        interpolation="none",
        extent=(0.5, far_edge, far_edge, 0.5),
    )
    ring_area = min(60, (330 / len(partners)) ** 2 * 2)
    axes.scatter(
        partners[paired] + 1, paired + 1, s=ring_area, facecolors="none", edgecolors=MODEL_COLOURS[1], linewidths=0.7
    )
    axes.set(xlabel="Nucleotide whose embedding moves", ylabel="Swapped base", title=label(record["family"]))
    figure.colorbar(image, label="Cosine distance", shrink=0.8, format="%.0e")
    return finish(
        figure,
        f"The mutation map of {record['scorer']} at layer {record['layer']}, with the true pairs ringed. This is the "
        "model's best case: of all layers, and all families of up to 200 nt, the partners stand out most here.",
    )
