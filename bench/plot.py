"""Draws Midcourse against Codex and the floor, in colours that read on a light page and on a dark one."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from measure import Figures
from targets import COMPARISONS, Comparison, short

GREY = "#7b828c"
RUNTIMES = {"midcourse": ("Midcourse", "#2f81f7"), "codex": ("Codex CLI", "#c9711a")}
BAR = 0.34
STYLE: Any = {
    "font.size": 11,
    "text.color": GREY,
    "ytick.labelcolor": GREY,
    "svg.hashsalt": "midcourse",
}


def draw(path: Path, results: Figures) -> None:
    units = dict.fromkeys(each.unit for each in COMPARISONS)
    panels = [[each for each in COMPARISONS if each.unit == unit] for unit in units]
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(8.6, 4.8), layout="constrained")
        axes = figure.subplots(len(panels), height_ratios=[len(panel) for panel in panels])
        for each, panel in zip(axes, panels, strict=True):
            draw_panel(each, panel, results)
        floor_ms = results["floor_ms"]
        axes[0].axvline(floor_ms, color=GREY, linestyle=(0, (3, 2)), lw=1.2, label=f"Floor, {short(floor_ms)} ms")
        handles, labels = axes[0].get_legend_handles_labels()
        figure.legend(
            handles[1:] + handles[:1], labels[1:] + labels[:1], loc="outside upper center", ncols=3, frameon=False
        )
        figure.savefig(path, transparent=True, metadata={"Date": None, "Creator": None})


def draw_panel(axes: Axes, panel: list[Comparison], results: Figures) -> None:
    """The figures of one unit, on a linear scale from zero."""
    values = {runtime: [each.of(results[runtime]) or 0 for each in panel] for runtime in RUNTIMES}
    for offset, (runtime, (name, colour)) in zip((-BAR / 2, BAR / 2), RUNTIMES.items(), strict=True):
        bars = axes.barh(
            [row + offset for row in range(len(panel))], values[runtime], BAR * 0.9, color=colour, label=name
        )
        labels = [f"{short(value)} {panel[0].unit}" for value in values[runtime]]
        if runtime == "midcourse":
            ratios = (theirs / ours for ours, theirs in zip(*values.values(), strict=True))
            labels = [f"{label}, 1/{ratio:.1f} of Codex's" for label, ratio in zip(labels, ratios, strict=True)]
        axes.bar_label(bars, labels, padding=6, color=colour, fontsize=10)
    axes.set_yticks(range(len(panel)), [each.figure for each in panel])
    axes.set(xticks=[], xlim=(0, 1.15 * max(map(max, values.values()))), ylim=(len(panel) - 0.5, -0.5))
    axes.tick_params(length=0, pad=10)
    axes.spines[:].set_visible(False)
