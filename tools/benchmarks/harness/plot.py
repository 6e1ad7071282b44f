"""The report as a picture: a panel for each size, a row for each workload."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.harness.records import AGREEING, Measurement
from benchmarks.harness.summary import mean_speedup, split

STYLES = {
    "guardjit": {"color": "#d55e00", "marker": "o", "zorder": 3},
    "numba": {"color": "#0072b2", "marker": "s"},
    "numexpr": {"color": "#009e73", "marker": "^"},
    "jax": {"color": "#cc79a7", "marker": "D"},
    "torch": {"color": "#555555", "marker": "v"},
}


def save(measurements: list[Measurement], path: Path) -> None:
    by_size = split(measurements, "size")
    names = list(split(measurements, "workload"))
    figure = Figure((2 + 4.5 * len(by_size), 2.2 + 0.2 * len(names)), layout="constrained")
    (panels,) = figure.subplots(1, len(by_size), sharex=True, sharey=True, squeeze=False)
    for panel, (size, rows) in zip(panels, by_size.items(), strict=True):
        _draw(panel, rows, names)
        panel.set_xlabel(f"speed-up over NumPy, {size} size")
    panels[0].set_yticks(range(len(names)), names)
    panels[0].set_ylim(len(names), -1)
    figure.supxlabel("hollow: no usable result, counted as NumPy's time", fontsize="small")
    figure.savefig(path, dpi=120)


def _draw(panel: Axes, rows: list[Measurement], names: list[str]) -> None:
    panel.set_xscale("log")
    panel.grid(alpha=0.25)
    panel.axvline(1, color="black", linewidth=0.8, label="numpy")
    for contender, own in split(rows, "contender").items():
        if style := STYLES.get(contender):
            label = f"{contender} {mean_speedup(own):.2f}x"
            panel.plot([], [], linestyle="", label=label, **style)
            for found in own:
                fill = "full" if found.outcome in AGREEING else "none"
                position = names.index(found.trial.workload)
                panel.plot(found.speedup, position, fillstyle=fill, markersize=5, **style)
    panel.legend(
        title="geometric mean", loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, fontsize=8
    )
