"""Plots of the RNA rungs: each family against its null, and one family's mutation map."""

from functools import partial

import numpy as np

from nullrow.analysis.lookup import Results
from nullrow.core.study import Record
from nullrow.kinds.rna_structure.maps import unpack_map
from nullrow.kinds.rna_structure.structures import partners_of
from nullrow.report.blocks import Figure, Plot
from nullrow.report.figures import CONTROL_COLOUR, MODEL_COLOURS, finish, label, new_figure

_TITLES = {1: "Stems over loops, nucleotide null", 2: "The same, dinucleotide null", 3: "Partner specificity"}


def rung_figures(results: Results, rungs: list[int]) -> list[Figure]:
    """Return two figures for each of the first models. Without a model, the controls are shown alone."""
    if not results.models:
        return [Figure(partial(_against_nulls, results, rungs, None))]
    figures = []
    for model in results.models[: len(MODEL_COLOURS)]:
        figures.append(Figure(partial(_against_nulls, results, rungs, model)))
        figures += [Figure(partial(_map, each)) for each in results.data.get("maps", []) if each["scorer"] == model]
    return figures


def _against_nulls(results: Results, rungs: list[int], model: str | None) -> Plot:
    scorers = results.scorers
    controls = [
        name
        for name, each in scorers.items()
        if each["role"] == "control" and not each["is_chance"] and each["control_for"] in (None, model)
    ]
    styles = [(name, CONTROL_COLOUR, marker) for name, marker in zip(controls, "s^", strict=False)]
    styles += [(model, MODEL_COLOURS[0], "o")] if model else []
    figure = new_figure(9, 3.6)
    for axes, rung in zip(figure.subplots(1, len(rungs), squeeze=False)[0], rungs, strict=True):
        for name, colour, marker in styles:
            records = [
                each for each in results.data["families"] if each["scorer"] == name and f"rung{rung}_null" in each
            ]
            null, seen = ([each[f"rung{rung}_{key}"] for each in records] for key in ("null", "statistic"))
            fills = [colour if each[f"rung{rung}_passed"] else "none" for each in records]
            axes.scatter(null, seen, 18, marker=marker, facecolors=fills or "none", edgecolors=colour, linewidths=0.8)
        ends = (*axes.get_xlim(), *axes.get_ylim())
        span = min(ends), max(ends)
        axes.plot(span, span, color="black", linewidth=0.8)
        axes.set(xlim=span, ylim=span, xlabel="The null's 95th percentile", ylabel="Observed")
        axes.set_title(f"Rung {rung}: {_TITLES[rung].lower()}", fontsize=9)
    handles = [axes.plot([], [], marker, color=colour)[0] for _, colour, marker in styles]
    figure.legend(handles, [label(name) for name, *_ in styles], loc="outside upper center", ncols=3)
    return finish(
        figure,
        f"Each family against its own null, in the view {results.view}. Filled marks pass; a hollow one above the line "
        "failed against the rotations of its labels.",
    )


def _map(record: Record) -> Plot:
    from matplotlib.colors import LogNorm

    distances, partners = unpack_map(record), partners_of(record["structure"])
    figure = new_figure(6.4, 5.4)
    axes, side, paired = figure.subplots(), len(partners) + 0.5, np.flatnonzero(partners >= 0)
    scale = LogNorm(record["low"], record["high"])
    image = axes.imshow(distances, "Blues", scale, interpolation="none", extent=(0.5, side, side, 0.5))
    size = min(60, (330 / len(partners)) ** 2 * 2)
    axes.scatter(partners[paired] + 1, paired + 1, size, facecolors="none", edgecolors=MODEL_COLOURS[1], linewidths=0.7)
    axes.set(xlabel="Nucleotide whose embedding moves", ylabel="Swapped base", title=label(record["family"]))
    figure.colorbar(image, label="Cosine distance", shrink=0.8, format="%.0e")
    return finish(
        figure,
        f"The mutation map of {record['scorer']} at layer {record['layer']}, with the true pairs ringed. It is the "
        "model's best case: the family of up to 200 nt, and the layer, where partners stand out most.",
    )
