"""The report's charts, as SVG. No text from mail is ever drawn."""

import io
from collections.abc import Mapping, Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter, NullLocator
from numpy.typing import NDArray
from sklearn.metrics import roc_curve

from hamsift.evaluate.figures import Calibration

RED, GREEN, BLUE, GREY = "#c8452f", "#23805a", "#2b63a8", "#6b7280"
_PERCENT = FuncFormatter(lambda share, _: f"{100 * share:.4g}%")
_SHARES = (1e-5, 1e-4, 0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999, 0.9999)


def roc(
    spam: NDArray[np.bool_],
    scores: NDArray[np.float64],
    now: tuple[float, float],
    across: str,
    up: str,
) -> str:
    """On logit axes, where the corner that matters fills the picture."""
    axes = _axes(across, up)
    edges = 0.5 / (~spam).sum(), 0.5 / spam.sum()  # 0 and 1 lie at infinity
    junked, caught, _ = roc_curve(spam, scores)
    for axis, scale, edge in zip((axes.xaxis, axes.yaxis), "xy", edges, strict=True):
        axes.set(**{f"{scale}scale": "logit"})
        axis.set_ticks([share for share in _SHARES if edge <= share <= 1 - edge])
        axis.set_major_formatter(_PERCENT)
        axis.set_minor_locator(NullLocator())

    def inside(x: object, y: object) -> list[NDArray[np.float64]]:
        return [np.clip(np.asarray(v), e, 1 - e) for v, e in zip((x, y), edges, strict=True)]

    axes.plot(*inside(junked, caught), color=BLUE, label="Every possible cut")
    axes.plot(*inside(*now), "o", color=RED, label="The answers given")
    axes.set_xlim(edges[0] / 1.5, 0.6)
    axes.set_ylim(min(0.5, max(now[1], edges[1]) * 0.8), 1 - edges[1] / 1.5)
    axes.legend(frameon=False, loc="lower right")
    return _svg(axes)


def histogram(
    hills: Sequence[tuple[str, NDArray[np.float64]]], cuts: tuple[float, float] | None, across: str
) -> str:
    """Two named sets of scores: the one that should be low, and the one that should be high."""
    axes = _axes(across, "How many")
    every = np.concatenate([cuts or (), *(scores for _, scores in hills)])
    bins = np.linspace(every.min() - 1, every.max() + 1, 60).tolist()
    for (name, scores), colour in zip(hills, (GREEN, RED) if cuts else (GREY, BLUE), strict=True):
        axes.hist(scores, bins, color=colour, alpha=0.65, label=name, log=True)
    if cuts:
        axes.axvspan(*cuts, color="#eab308", alpha=0.18, label="Unsure", zorder=0)
        axes.axvline(cuts[1], color="black", linestyle="--", linewidth=1, label="Junked from here")
    axes.yaxis.set_major_formatter(FuncFormatter(lambda count, _: f"{count:,.0f}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.legend(frameon=False, ncols=4, loc="lower center", bbox_to_anchor=(0.5, 1), fontsize=9)
    return _svg(axes)


def curves(sizes: Sequence[int], lines: Mapping[str, Sequence[float]], across: str, up: str) -> str:
    """Shares against a number that grows by doubling."""
    axes = _axes(across, up)
    for (name, shares), colour in zip(lines.items(), (RED, GREEN, BLUE), strict=False):
        axes.plot(sizes, shares, "o-", color=colour, label=name, clip_on=False)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda size, _: f"{size:,.0f}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter(_PERCENT)
    axes.legend(frameon=False)
    return _svg(axes)


def reliability(calibration: Calibration, across: str, up: str) -> str:
    axes = _axes(across, up)
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1, label="Exactly as claimed")
    rates = [one.observed for one in calibration.bins]
    axes.errorbar(
        [one.predicted for one in calibration.bins],
        [rate.rate for rate in rates],
        [[rate.rate - rate.low for rate in rates], [rate.high - rate.rate for rate in rates]],
        fmt="o",
        color=BLUE,
        label="Observed, with its 95% interval",
    )
    axes.xaxis.set_major_formatter(_PERCENT)
    axes.yaxis.set_major_formatter(_PERCENT)
    axes.legend(frameon=False, loc="lower right")
    return _svg(axes)


def _axes(across: str, up: str) -> Axes:
    axes = Figure(figsize=(5.4, 3.6), layout="constrained").subplots()
    axes.set(xlabel=across, ylabel=up, axisbelow=True)
    axes.grid(color="#e5e7eb")
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _svg(axes: Axes) -> str:
    target = io.StringIO()
    figure = axes.get_figure(root=True)
    assert figure is not None
    unsigned = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "hamsift"}):
        figure.savefig(target, format="svg", metadata=unsigned)
    return target.getvalue()[target.getvalue().index("<svg") :]
