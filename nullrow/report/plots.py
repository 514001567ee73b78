"""The page's plots, as SVG."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nullrow.analysis.lookup import Results
from nullrow.core.scores import Scores
from nullrow.core.study import Record, Study
from nullrow.report.blocks import Plot
from nullrow.report.figures import CONTROL_COLOUR, MODEL_COLOURS, finish, label, new_figure
from nullrow.report.sentences import has_own_items
from nullrow.report.tables import metric_title, strongest_control
from nullrow.stats.metrics import METRICS

_MOST_UNITS = 60


def _point(axes: Any, record: Record | None, height: float, colour: str) -> None:
    """Draw a value with its interval."""
    if record and record["value"] is not None:
        if record["low"] is not None:
            axes.plot([record["low"], record["high"]], [height, height], color=colour, linewidth=1.8)
        axes.plot(record["value"], height, "o", color=colour, markersize=5)


def _rows_axes(figure: Any, names: Sequence[str], n_panels: int = 1) -> list[Any]:
    """Return axes side by side that share one row for each name."""
    panels = list(figure.subplots(1, n_panels, sharey=True, squeeze=False)[0])
    panels[0].set_yticks(range(len(names)), map(label, names))
    panels[0].set_ylim(len(names) - 0.4, -0.6)
    for axes in panels:
        axes.grid(axis="x", color="#e6e8eb")
        axes.set_axisbelow(True)
        axes.tick_params(axis="y", length=0)
    return panels


def score_plot(results: Results, unit: str) -> Plot:
    """Plot each scorer's primary metric, and the first model's difference from each."""
    metric, models, title = results.primary, results.models, metric_title(results, results.primary)
    names = [name for name in dict.fromkeys([*models, *results.scorers]) if results.row(name, metric, unit)]
    figure = new_figure(9, 0.9 + 0.27 * len(names))
    placebos = {name: found for name in models if (found := results.placebos(name, unit)) and found["metric"] == metric}
    if has_own_items(results):  # The placebos are then on other items than the dots.
        placebos = {}
    panels = _rows_axes(figure, names, 2 if models else 1)
    for height, name in enumerate(names):
        colour = CONTROL_COLOUR if results.scorers[name]["role"] == "control" else MODEL_COLOURS[0]
        record = results.row(name, metric, unit)
        _point(panels[0], record, height, colour)
        if name in placebos:
            panels[0].plot(placebos[name]["threshold"], height, "|", color="black", markersize=11, markeredgewidth=1.5)
        if record and record["value"] is None:
            place = panels[0].get_yaxis_transform()
            panels[0].text(0.02, height, "undefined", transform=place, va="center", color=colour, style="italic")
        if models:
            _point(panels[1], results.difference(models[0], name, metric, unit), height, colour)
    panels[0].set_xlabel(title + (" (lower is better)" if METRICS[metric].is_error else ""))
    caption = f"{title} with 95% intervals; controls are grey."
    if placebos:
        caption += " A black tick marks what a model's placebos reach by luck, which its dot must pass."
    if models:
        panels[1].axvline(0, color="black", linewidth=0.8)
        panels[1].set_xlabel(f"{label(models[0])} minus the row")
        caption += " On the right, paired differences: an interval that crosses zero separates nothing."
    return finish(figure, caption)


def unit_plot(results: Results, units: Sequence[str]) -> Plot:
    """Plot the models and the strongest control in each of these parts or subgroups."""
    shown, models = units[:_MOST_UNITS], results.models[: len(MODEL_COLOURS)]
    figure = new_figure(9, 1.2 + (0.16 + 0.11 * (len(models) + 1)) * len(shown))
    [axes] = _rows_axes(figure, shown)
    offsets = np.linspace(-0.4, 0.4, len(models) + 3)[1:-1]
    for height, unit in enumerate(shown):
        for model, colour, offset in zip(models, MODEL_COLOURS, offsets, strict=False):
            _point(axes, results.row(model, results.primary, unit), height + offset, colour)
        _point(axes, strongest_control(results, unit)[1], height + offsets[-1], CONTROL_COLOUR)
    colours = [*MODEL_COLOURS[: len(models)], CONTROL_COLOUR]
    handles = [axes.plot([], [], "o-", color=colour)[0] for colour in colours]
    figure.legend(handles, [*map(label, models), "strongest control"], loc="outside upper center", ncols=3)
    axes.set_xlabel(metric_title(results, results.primary))
    return finish(figure, f"The first {len(shown)} of {len(units)}." if len(units) > len(shown) else "")


def item_plot(results: Results, study: Study) -> Plot:
    """Plot the single items of a study of one part: precision for classes, and otherwise the labels by rank."""
    [part] = study.parts
    scorers, items = {scorer.name: scorer for scorer in part.scorers}, part.items
    models = [scorers[name] for name in results.models[: len(MODEL_COLOURS)]]
    if METRICS[results.primary].labels == "binary" and items.binary_label is not None:
        control = scorers[strongest_control(results, results.headline_units[0])[0]]
        return _precision(models, control, items.binary_label, items.eligible, study.settings.capacity)
    return _labels_by_rank(models[:3], items.label, items.eligible)


def _goodness(scorer: Scores, rows: np.ndarray) -> np.ndarray:
    """Return the scores of these rows, turned so that higher is better."""
    return scorer.scores[rows] * (-1 if scorer.lower_is_better else 1)


def _precision(
    models: list[Scores], control: Scores, positive: np.ndarray, eligible: np.ndarray, capacity: int
) -> Plot:
    figure = new_figure(9, 3.2)
    axes = figure.subplots()
    handles, lines = [], [*zip(models, MODEL_COLOURS, strict=False), (control, CONTROL_COLOUR)]
    for scorer, colour in lines:
        rows = eligible & scorer.scored
        _, run, sizes = np.unique(-_goodness(scorer, rows), return_inverse=True, return_counts=True)
        places = np.unique(np.geomspace(1, rows.sum(), 300).round())
        found = np.interp(places, np.r_[0, sizes.cumsum()], np.r_[0, np.bincount(run, positive[rows]).cumsum()])
        handles += axes.plot(places, found / places, color=colour)
    axes.axvline(min(capacity, eligible.sum()), color="black", linewidth=0.8, linestyle=":")
    axes.set(xscale="log", xlabel="Items selected", ylabel="Precision", ylim=(0, 1.02))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_minor_formatter("")
    axes.legend(handles, [label(scorer.name) for scorer, _ in lines])
    return finish(
        figure, "Precision for every number of picks, expected over tie-breaks. The dotted line is the capacity."
    )


def _labels_by_rank(models: list[Scores], labels: np.ndarray, eligible: np.ndarray) -> Plot:
    figure = new_figure(9, 3)
    panels = figure.subplots(1, len(models), sharey=True, squeeze=False)[0]
    for axes, scorer, colour in zip(panels, models, MODEL_COLOURS, strict=False):
        rows = eligible & scorer.scored
        place, value = (pd.Series(_goodness(scorer, rows)).rank().to_numpy() - 0.5) / rows.sum(), labels[rows]
        shown = np.random.default_rng(0).permutation(len(value))[:4000]
        axes.scatter(place[shown], value[shown], s=5, alpha=0.3, linewidths=0, color=colour, rasterized=True)
        tenths = [chosen for tenth in range(10) if (chosen := (10 * place).astype(int) == tenth).any()]
        middles = [(place[chosen].mean(), np.median(value[chosen])) for chosen in tenths]
        axes.plot(*zip(*middles, strict=True), "o-", color="black", markersize=3, linewidth=1.2)
        axes.set(xlabel=f"Percentile by {label(scorer.name)}", xlim=(0, 1))
        axes.xaxis.set_major_formatter("{x:.0%}")
    panels[0].set_ylabel("Label")
    return finish(
        figure,
        "Labels against the model's order, for up to 4,000 items. The line joins the medians of each tenth of all.",
    )
