"""Results as a picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from soccer_trt.benchmark.tables import Result, ball_scores, run_label
from soccer_trt.files import atomic_path

_COLOURS, _DASHES = 10, ("-", "--", ":", "-.")


def chart_runs(runs: Sequence[Result], path: Path) -> None:
    """Every frame's latency in time and as a tail; then, for a sweep, what each build gives for it."""
    panels = [_in_time, _tail, *([_trade_off] if len(runs) > 1 else [])]
    figure = Figure((5 * len(panels), 4.4 + 0.2 * (len(runs) // 4)), layout="constrained")
    for draw, axes in zip(panels, figure.subplots(1, len(panels)), strict=True):
        draw(axes, runs)
        axes.grid(alpha=0.3)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    _save(figure, "{model} on {device}, {runtime}".format(**runs[0]), path)


def chart_paper(result: Result, path: Path) -> None:
    """Only the measured times: the published ones are another machine's."""
    networks, figure = result["networks"], Figure((9, 6), layout="constrained")
    axes, back_ends = figure.subplots(), list(next(iter(networks.values()))["runs"])
    thickness = 0.8 / len(back_ends)
    for index, name in enumerate(back_ends):
        times = [network["runs"][name]["latency_ms"]["p50"] for network in networks.values()]
        bars = axes.barh(np.arange(len(times)) + index * thickness, times, thickness, label=name)
        axes.bar_label(bars, fmt="%.3g", padding=2, fontsize="small")
    labels = [f"{name}\n({network['weights']})" for name, network in networks.items()]
    axes.set_yticks(np.arange(len(labels)) + 0.4 - thickness / 2, labels, parse_math=False)
    axes.invert_yaxis()
    axes.set_xlabel("median ImgLatency, ms")
    figure.legend(loc="outside lower center", ncols=len(back_ends), frameon=False)
    _save(figure, "Measured at {input_size[0]}x{input_size[1]} on {device}".format(**result), path)


def _in_time(axes: Axes, runs: Sequence[Result]) -> None:
    for index, run in enumerate(runs):
        axes.plot(run["samples_ms"], linewidth=0.9, label=run_label(run), **_style(index))
    axes.set(xlabel="frame", title="Every frame")
    _latency_axis(axes, runs)


def _tail(axes: Axes, runs: Sequence[Result]) -> None:
    for index, run in enumerate(runs):
        ordered = np.sort(run["samples_ms"])
        axes.plot(len(ordered) / np.arange(len(ordered), 0, -1), ordered, **_style(index))
    axes.set_xscale("log")
    longest = max(run["frames"] for run in runs)
    one_in = [count for count in (2, 10, 100, 1000, 10_000, 100_000) if count <= longest]
    axes.set_xticks(one_in, [f"p{100 - 100 / count:g}" for count in one_in])
    axes.set_xticks([], minor=True)
    axes.set(xlabel="percentile", title="The tail")
    _latency_axis(axes, runs)


def _trade_off(axes: Axes, runs: Sequence[Result]) -> None:
    for index, run in enumerate(runs):
        if ball := ball_scores(run):
            label, value = "ball AP50", ball["ap50"]
        else:
            label, value = ("mAP50", run["accuracy"]["map50"]) if "accuracy" in run else ("FPS", run["fps"])
        times = [run["latency_ms"][key] for key in ("p50", "p99")]
        axes.plot(times, [value] * 2, marker="o", markevery=[0], **_style(index))
        axes.set(xlabel="ImgLatency, ms: p50 (dot) to p99", ylabel=label, title=f"{label} against latency")
    if feed := runs[0].get("feed"):
        axes.axvline(feed["deadline_ms"], color="black", linewidth=1)
    if _spans_a_decade(runs):
        axes.set_xscale("log")
        axes.xaxis.set(major_formatter="{x:g}", minor_formatter=LogFormatter())
    else:
        axes.set_xlim(left=0)


def _latency_axis(axes: Axes, runs: Sequence[Result]) -> None:
    if feed := runs[0].get("feed"):
        axes.axhline(feed["deadline_ms"], color="black", linewidth=1, label="deadline")
    if _spans_a_decade(runs):
        axes.set_yscale("log")
        axes.yaxis.set(major_formatter="{x:g}", minor_formatter=LogFormatter())
    else:
        axes.set_ylim(bottom=0)
    axes.set_ylabel("ImgLatency, ms")


def _spans_a_decade(runs: Sequence[Result]) -> bool:
    return bool(max(run["latency_ms"]["max"] for run in runs) > 10 * min(min(run["samples_ms"]) for run in runs))


def _style(index: int) -> Result:
    return {"color": f"C{index % _COLOURS}", "linestyle": _DASHES[index // _COLOURS % len(_DASHES)]}


def _save(figure: Figure, title: str, path: Path) -> None:
    figure.suptitle(title, parse_math=False)  # A file's name may hold dollar signs.
    with atomic_path(path) as temporary:
        figure.savefig(temporary, format=path.suffix.lower()[1:], dpi=120)
