"""This module draws the plots of the HTML report, as SVG."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nullrow.analysis.lookup import Results
from nullrow.core.scores import Scores
from nullrow.core.study import Record, Study
from nullrow.report.blocks import Plot
from nullrow.report.figures import CONTROL_COLOUR, MODEL_COLOURS, finish, label, new_figure
from nullrow.report.sentences import verdicts_use_other_items
from nullrow.report.tables import metric_title, strongest_control
from nullrow.stats.metrics import METRICS

_MOST_UNITS = 60
_MOST_DOTS = 4000


def _draw_estimate(axes: Any, record: Record | None, height: float, colour: str) -> None:
    """Draw a value as a dot, and its interval as a line through it."""
    if record and record["value"] is not None:
        if record["low"] is not None:
            axes.plot([record["low"], record["high"]], [height, height], color=colour, linewidth=1.8)
        axes.plot(record["value"], height, "o", color=colour, markersize=5)


def _panels_with_rows(figure: Any, names: Sequence[str], n_panels: int = 1) -> list[Any]:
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
    """Plot the primary metric of each model and control, and the first model's difference from each."""
    metric = results.primary
    models = results.models
    title = metric_title(results, metric)
    names = [name for name in dict.fromkeys([*models, *results.scorers]) if results.row(name, metric, unit)]
    thresholds = _placebo_thresholds(results, unit)
    figure = new_figure(9, 0.9 + 0.27 * len(names))
    panels = _panels_with_rows(figure, names, n_panels=2 if models else 1)
    for height, name in enumerate(names):
        colour = CONTROL_COLOUR if results.scorers[name]["role"] == "control" else MODEL_COLOURS[0]
        record = results.row(name, metric, unit)
        _draw_estimate(panels[0], record, height, colour)
        if name in thresholds:
            panels[0].plot(thresholds[name], height, "|", color="black", markersize=11, markeredgewidth=1.5)
        if record and record["value"] is None:
            transform = panels[0].get_yaxis_transform()
            panels[0].text(0.02, height, "undefined", transform=transform, va="center", color=colour, style="italic")
        if models:
            _draw_estimate(panels[1], results.difference(models[0], name, metric, unit), height, colour)
    panels[0].set_xlabel(f"{title} (lower is better)" if METRICS[metric].is_error else title)
    caption = f"{title} with 95% intervals. Controls are grey."
    if thresholds:
        caption += " A black tick marks what a model's placebos reach by luck. The model's dot must lie beyond it."
    if models:
        panels[1].axvline(0, color="black", linewidth=0.8)
        panels[1].set_xlabel(f"{label(models[0])} minus the row")
        caption += (
            " On the right are paired differences. Where an interval crosses zero, neither is shown to be better."
        )
    return finish(figure, caption)


def _placebo_thresholds(results: Results, unit: str) -> dict[str, float]:
    """Return the value that each model's placebos reach, if it is for the same metric and items as its dot."""
    if verdicts_use_other_items(results):
        return {}
    thresholds = {}
    for model in results.models:
        placebos = results.placebos(model, unit)
        if placebos and placebos["metric"] == results.primary:
            thresholds[model] = placebos["threshold"]
    return thresholds


def unit_plot(results: Results, units: Sequence[str]) -> Plot:
    """Plot the models and the strongest control in each of these parts or subgroups."""
    shown = units[:_MOST_UNITS]
    models = results.models[: len(MODEL_COLOURS)]
    figure = new_figure(9, 1.2 + (0.16 + 0.11 * (len(models) + 1)) * len(shown))
    [axes] = _panels_with_rows(figure, shown)
    offsets = np.linspace(-0.4, 0.4, len(models) + 3)[1:-1]
    for height, unit in enumerate(shown):
        for model, colour, offset in zip(models, MODEL_COLOURS, offsets, strict=False):
            _draw_estimate(axes, results.row(model, results.primary, unit), height + offset, colour)
        _, control_record = strongest_control(results, unit)
        _draw_estimate(axes, control_record, height + offsets[-1], CONTROL_COLOUR)
    colours = [*MODEL_COLOURS[: len(models)], CONTROL_COLOUR]
    handles = [axes.plot([], [], "o-", color=colour)[0] for colour in colours]
    figure.legend(handles, [*map(label, models), "strongest control"], loc="outside upper center", ncols=3)
    axes.set_xlabel(metric_title(results, results.primary))
    caption = f"Only the first {len(shown)} of {len(units)} are shown." if len(units) > len(shown) else ""
    return finish(figure, caption)


def item_plot(results: Results, study: Study) -> Plot:
    """Plot the single items of a study of one part: precision for two classes, and otherwise the labels by rank."""
    [part] = study.parts
    items = part.items
    scorers = {scorer.name: scorer for scorer in part.scorers}
    models = [scorers[name] for name in results.models[: len(MODEL_COLOURS)]]
    if METRICS[results.primary].labels == "binary" and items.binary_label is not None:
        control, _ = strongest_control(results, results.headline_units[0])
        return _precision_plot(
            models,
            scorers[control],
            positive=items.binary_label,
            eligible=items.eligible,
            capacity=study.settings.capacity,
        )
    return _labels_by_rank_plot(models[:3], labels=items.label, eligible=items.eligible)


def _precision_plot(
    models: list[Scores], control: Scores, *, positive: np.ndarray, eligible: np.ndarray, capacity: int
) -> Plot:
    figure = new_figure(9, 3.2)
    axes = figure.subplots()
    lines = [*zip(models, MODEL_COLOURS, strict=False), (control, CONTROL_COLOUR)]
    handles = []
    for scorer, colour in lines:
        rows = eligible & scorer.scored
        _, tie_of_item, tie_sizes = np.unique(-scorer.oriented[rows], return_inverse=True, return_counts=True)
        hits_in_tie = np.bincount(tie_of_item, positive[rows])
        n_picks = np.unique(np.geomspace(1, rows.sum(), 300).round())
        # Inside a run of tied scores, the expected number of hits grows in a straight line.
        n_hits = np.interp(n_picks, np.r_[0, tie_sizes.cumsum()], np.r_[0, hits_in_tie.cumsum()])
        handles += axes.plot(n_picks, n_hits / n_picks, color=colour)
    axes.axvline(min(capacity, eligible.sum()), color="black", linewidth=0.8, linestyle=":")
    axes.set(xscale="log", xlabel="Items selected", ylabel="Precision", ylim=(0, 1.02))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_minor_formatter("")
    axes.legend(handles, [label(scorer.name) for scorer, _ in lines])
    return finish(
        figure,
        "The share of hits among the top picks, for every number of picks, averaged over the ways to break ties. The "
        "dotted line is the capacity.",
    )


def _labels_by_rank_plot(models: list[Scores], *, labels: np.ndarray, eligible: np.ndarray) -> Plot:
    figure = new_figure(9, 3)
    panels = figure.subplots(1, len(models), sharey=True, squeeze=False)[0]
    for axes, scorer, colour in zip(panels, models, MODEL_COLOURS, strict=False):
        rows = eligible & scorer.scored
        percentiles = (pd.Series(scorer.oriented[rows]).rank().to_numpy() - 0.5) / rows.sum()
        values = labels[rows]
        shown = np.random.default_rng(0).permutation(len(values))[:_MOST_DOTS]
        axes.scatter(percentiles[shown], values[shown], s=5, alpha=0.3, linewidths=0, color=colour, rasterized=True)
        tenth_of_item = (10 * percentiles).astype(int)
        tenths = [tenth_of_item == tenth for tenth in np.unique(tenth_of_item)]
        centres = [percentiles[in_tenth].mean() for in_tenth in tenths]
        medians = [np.median(values[in_tenth]) for in_tenth in tenths]
        axes.plot(centres, medians, "o-", color="black", markersize=3, linewidth=1.2)
        axes.set(xlabel=f"Percentile by {label(scorer.name)}", xlim=(0, 1))
        axes.xaxis.set_major_formatter("{x:.0%}")
    panels[0].set_ylabel("Label")
    return finish(
        figure,
        f"Each dot is an item's label against its rank by the model, for up to {_MOST_DOTS:,} items. The line joins "
        "the median label in each tenth of the ranking, over all scored items.",
    )
