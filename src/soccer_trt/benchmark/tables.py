"""Results as rows of text."""

from collections.abc import Sequence
from typing import Any, TypeAlias

Result: TypeAlias = dict[str, Any]
Rows: TypeAlias = list[list[str]]

FEWEST_FRAMES_FOR_TAIL = 1000


def percentile_label(key: str) -> str:
    return key.replace("_", ".")


def figure(value: float | None, digits: int) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def run_label(run: Result) -> str:
    return "{input_size[0]}x{input_size[1]} {precision} batch {batch}".format(**run)


def ball_scores(run: Result) -> Result | None:
    """Of the class called ball, football, soccer-ball or the like."""
    classes: dict[str, Result] = run.get("accuracy", {}).get("classes", {})
    return next((scores for name, scores in classes.items() if name.strip().casefold().endswith("ball")), None)


def run_lines(run: Result) -> dict[str, str]:
    """One run, in full."""
    lines = {
        "ImgLatency": ", ".join(f"{percentile_label(key)} {ms:.2f} ms" for key, ms in run["latency_ms"].items()),
        "FPS": f"{run['fps']:.1f}, over {run['frames']} frames",
        "Stages": ", ".join(f"{name} {ms:.3f} ms" for name, ms in run["stages_ms"].items()),
    }
    if feed := run.get("feed"):
        lines["Missed"] = f"{feed['missed']} of {run['frames']} deadlines ({feed['missed'] / run['frames']:.1%})"
    if accuracy := _accuracy(run):
        lines["Accuracy"] = ", ".join(f"{name} {value}" for name, value in accuracy.items())
    if clocks := run["gpu_clocks"]:
        lines["GPU clocks"] = describe_clocks(clocks)
    lines["Model"] = "{model}, input {input_size[0]}x{input_size[1]}, batch {batch}, {precision}".format(**run)
    lines["Boxes"] = f"{run['boxes_per_frame']:.1f} a frame"
    return lines | setting_lines([run])


def sweep_rows(runs: Sequence[Result]) -> Rows:
    cells = [
        {
            "": run_label(run),
            **{f"{percentile_label(key)} ms": f"{ms:.2f}" for key, ms in run["latency_ms"].items()},
            "FPS": f"{run['fps']:.1f}",
            **({"missed": f"{run['feed']['missed']}/{run['frames']}"} if "feed" in run else {}),
            **_accuracy(run),
        }
        for run in runs
    ]
    return [list(cells[0]), *(list(row.values()) for row in cells)]


def setting_lines(runs: Sequence[Result]) -> dict[str, str]:
    """What the runs of a sweep have in common."""
    run, lines = runs[0], {}
    if feed := run.get("feed"):
        lines["Feed"] = "{cameras} x {fps:g} fps, deadline {deadline_ms:.4g} ms".format(**feed)
    lines["Frames"] = f"{', '.join(run['frame_sizes'])}, {run['source']}"
    lines["Device"] = f"{run['device']}, {run['runtime']}"
    lines["Host"] = describe_host_line(run)
    if feed and (behind := [each for each in runs if each["fps"] < 0.98 * feed["fps"] * feed["cameras"]]):
        lines["Too slow"] = f"{', '.join(map(run_label, behind))}: frames queue, so latency grows as the run goes on"
    if feed and min(each["frames"] for each in runs) < FEWEST_FRAMES_FOR_TAIL:
        lines["Note"] = f"under {FEWEST_FRAMES_FOR_TAIL} frames, p99.9 says no more than the maximum; raise --calls"
    return lines


def describe_host_line(result: Result) -> str:
    return ", ".join([result["host"], *(f"{name} {version}" for name, version in result["versions"].items())])


def describe_clocks(clocks: Result) -> str:
    if "unavailable" in clocks:
        return f"not recorded: {clocks['unavailable']}"
    units = {"sm_mhz": "MHz", "memory_mhz": "MHz memory", "celsius": "C", "watts": "W"}
    parts = ["{min:.0f} to {max:.0f} ".format(**clocks[key]) + unit for key, unit in units.items() if key in clocks]
    if "throttled" not in clocks:
        return ", ".join([*parts, "throttling not reported"])
    causes = [f"throttled by {why} in {share:.0%} of samples" for why, share in clocks["throttled"].items()]
    return ", ".join([*parts, *(causes or ["not throttled"])])


def _accuracy(run: Result) -> dict[str, str]:
    if "accuracy" not in run:
        return {}
    scores = {"mAP50": run["accuracy"]["map50"], "mAP50-95": run["accuracy"]["map50_95"]}
    if ball := ball_scores(run):
        scores |= {"ball AP50": ball["ap50"], "ball recall": ball["recall"]}
    return {name: f"{value:.3f}" for name, value in scores.items()}
