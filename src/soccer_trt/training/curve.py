"""The picture of a run."""

from pathlib import Path

from matplotlib.figure import Figure

from soccer_trt.files import atomic_path

Curves = dict[str, dict[str, list[tuple[int, float]]]]  # A panel's title, a line's name, then steps and values.


def plot_curves(path: Path, curves: Curves) -> None:
    figure = Figure((6 * len(curves), 4), layout="constrained")
    for (title, lines), axes in zip(curves.items(), figure.subplots(1, len(curves), squeeze=False)[0], strict=True):
        for name, points in lines.items():
            axes.plot(*zip(*points, strict=True), marker=".", label=name)
        axes.set(title=title, xlabel="step", ylim=(0, None))
        axes.grid(alpha=0.3)
        for text in axes.legend().get_texts():
            text.set_parse_math(False)  # A class name may hold a dollar sign.
    with atomic_path(path) as temporary:
        figure.savefig(temporary, format="png")
