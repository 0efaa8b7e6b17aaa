"""The charts of an evaluation report."""

import math
from collections.abc import Collection

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from rffi.dsp.arrays import Floats
from rffi.evaluation.curves import Confusion, Curves, Roc
from rffi_cli.pictures.drawing import GREY, colours, short

_MAX_TICKS = 40
_MAX_NUMBERED = 20
_MAX_LEGEND = 18


def confusion_chart(confusion: Confusion) -> Figure:
    counts = confusion.counts
    side = min(3.6 + 0.22 * max(counts.shape), 8.5)
    figure = Figure((side + 1, side))
    axes = figure.subplots()
    shares = counts / counts.sum(axis=1, keepdims=True)
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    figure.colorbar(image, format=PercentFormatter(1), label="of the row's bursts", shrink=0.7)
    rows = [short(label) + ("" if label in confusion.columns else " (stranger)") for label in confusion.rows]
    for axis, names in ((axes.yaxis, rows), (axes.xaxis, list(map(short, confusion.columns)))):
        step = math.ceil(len(names) / _MAX_TICKS)
        axis.set_ticks(range(0, len(names), step), names[::step])
    axes.tick_params("x", rotation=90)
    axes.set(xlabel="nearest label", ylabel="true label")
    if max(counts.shape) <= _MAX_NUMBERED:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour, size=8)
    return figure


def accuracy_chart(curves: Curves, x_label: str, logarithmic: bool = False) -> Figure:
    figure, axes = _shares(x_label, "nearest right")
    for (name, line), form in zip(curves.lines.items(), ("o-", "s--", "^:"), strict=False):
        axes.plot(curves.x, line, form, label=name, markersize=4)
    if logarithmic:
        axes.set_xscale("log")
        axes.set_xticks(curves.x, [f"{x:g}" for x in curves.x])
        axes.minorticks_off()
    axes.legend()
    return figure


def roc_chart(roc: Roc) -> Figure:
    figure, axes = _shares("strangers' bursts accepted", "known bursts accepted")
    axes.plot(roc.strangers_accepted, roc.known_accepted, label=f"area {roc.area:.3f}")
    axes.plot(*roc.operating_point, "o", label="the threshold in use")
    axes.plot([0, 1], [0, 1], ":", color=GREY, label="chance")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="lower right")
    return figure


def tsne_chart(places: Floats, labels: np.ndarray, known: Collection[str]) -> Figure:
    """`places` is [count, 2], with one of `labels` each. Those that are not `known` are drawn as grey crosses."""
    figure = Figure((6.4, 4.6))
    axes = figure.subplots()
    palette = colours(sorted(set(labels) & set(known)))
    x, y = places.T
    marks = [axes.scatter(x[labels == label], y[labels == label], 9, color=palette[label]) for label in palette]
    names = list(map(short, palette))
    if len(marks) > _MAX_LEGEND:
        marks, names = marks[:1], [f"{len(palette)} labels; colours repeat"]
    strangers = np.array([label not in palette for label in labels])
    if strangers.any():
        marks.append(axes.scatter(x[strangers], y[strangers], 12, color=GREY, marker="x", linewidths=0.8))
        names.append("strangers")
    figure.legend(marks, names, loc="outside right upper", markerscale=1.6)
    axes.set_axis_off()
    return figure


def _shares(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure((5, 3.4))
    axes = figure.subplots()
    axes.set(xlabel=x_label, ylabel=y_label, ylim=(-0.02, 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    return figure, axes
