"""Draws each workload's ratio to its best peer, with a panel for each device."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from report import Row

FASTER = "#2a7ab9"
SLOWER = "#d1603d"
TICKS = [0.25, 0.5, 1, 2, 4, 8, 16, 32, 64]


def draw_panel(axes: Any, device: str, ratios: dict[str, float], places: dict[str, float]) -> None:
    values = list(ratios.values())
    bars = axes.barh(
        [places[name] for name in ratios],
        [ratio - 1 for ratio in values],
        left=1,
        color=[FASTER if ratio >= 1 else SLOWER for ratio in values],
    )
    axes.bar_label(bars, [f"{ratio:.2f}" for ratio in values], padding=2, fontsize=7)
    axes.set_xscale("log")
    axes.set_xticks(TICKS, [f"{tick:g}x" for tick in TICKS])
    axes.minorticks_off()
    axes.set_xlim(min([*values, 1]) / 2, max([*values, 1]) * 2)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_title(f"{device.upper()}: speed over the best peer's")
    axes.spines[["top", "right"]].set_visible(False)


def draw(results: dict[str, list[Row]], path: Path) -> None:
    longest = max(results.values(), key=len)
    groups = {row.name: row.workload.group for rows in (longest, *results.values()) for row in rows}
    group_order = list(dict.fromkeys(groups.values()))
    ranks = {name: group_order.index(group) for name, group in groups.items()}
    names = sorted(ranks, key=lambda name: ranks[name])
    places = {name: -(i + ranks[name] / 2) for i, name in enumerate(names)}
    matplotlib.rcParams.update({"font.size": 8, "svg.fonttype": "none", "svg.hashsalt": ""})
    figure = Figure((1.5 + 3.5 * len(results), 1 + 0.17 * len(places)), layout="constrained")
    (panels,) = figure.subplots(1, len(results), sharey=True, squeeze=False)
    for axes, (device, rows) in zip(panels, results.items(), strict=True):
        draw_panel(axes, device, {row.name: row.ratio for row in rows if row.ratio}, places)
    panels[0].set_yticks(list(places.values()), list(places))
    panels[0].set_ylim(min(places.values()) - 1, 1)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
