"""Plots of the RNA rungs: each family against its null, and one family's mutation map."""

from collections.abc import Iterator

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from nullrow.analysis.lookup import Results
from nullrow.core.study import Record
from nullrow.kinds.rna_structure.maps import map_of
from nullrow.kinds.rna_structure.sections import rungs_of
from nullrow.kinds.rna_structure.structures import partners_of
from nullrow.report.figures import CONTROL_COLOUR, MODEL_COLOURS, Plot, finish, label

_TITLES = {1: "Stems over loops, nucleotide null", 2: "The same, dinucleotide null", 3: "Partner specificity"}


def draw(results: Results) -> Iterator[Plot]:
    if rungs_of(results):
        for model in results.models[: len(MODEL_COLOURS)] or [None]:  # type: ignore[list-item]
            yield _against_nulls(results, model)
            yield from (_map(record) for record in results.data.get("maps", []) if record["scorer"] == model)


def _against_nulls(results: Results, model: str | None) -> Plot:
    rungs, scorers = rungs_of(results), results.scorers
    controls = [
        name
        for name, each in scorers.items()
        if each["role"] == "control" and not each["is_chance"] and each["control_for"] in (None, model)
    ]
    styles = [(name, CONTROL_COLOUR, marker) for name, marker in zip(controls, "s^", strict=False)]
    styles += [(model, MODEL_COLOURS[0], "o")] if model else []
    figure = Figure((9, 3.6), layout="constrained")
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
    distances, partners = map_of(record), partners_of(record["structure"])
    figure = Figure((6.4, 5.4), layout="constrained")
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
