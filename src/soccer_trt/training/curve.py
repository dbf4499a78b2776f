"""The picture of a run."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from soccer_trt.files import atomic_path


def plot_curves(path: Path, history: Sequence[Mapping[str, Mapping[str, float]]], steps: Sequence[int]) -> None:
    """Each entry of `history` maps a panel's title to the value of each of its lines."""
    titles = list(history[-1])
    figure = Figure((6 * len(titles), 4), layout="constrained")
    for title, axes in zip(titles, figure.subplots(1, len(titles), squeeze=False)[0], strict=True):
        for name in history[-1][title]:
            axes.plot(steps, [entry[title][name] for entry in history], marker=".", label=name)
        axes.set(title=title, xlabel="step", ylim=(0, None))
        axes.grid(alpha=0.3)
        for text in axes.legend().get_texts():
            text.set_parse_math(False)  # A class name may hold a dollar sign.
    with atomic_path(path) as temporary:
        figure.savefig(temporary, format="png")
