"""What `soccer-trt bench` does with its options. It stands apart so that other verbs do not pay for its imports."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from soccer_trt.benchmark.gpu_clocks import record_clocks
from soccer_trt.benchmark.latency import Feed, load_frames, measure_latency
from soccer_trt.benchmark.sweep import sweep, sweep_builds
from soccer_trt.benchmark.tables import Result, describe_clocks, run_label, run_lines, setting_lines, sweep_rows
from soccer_trt.builder.options import LARGEST_BATCH, PRECISIONS, BuildOptions
from soccer_trt.builder.targets import Target, resolve_target
from soccer_trt.bundled import resolve_model
from soccer_trt.cli.extras import require_torch
from soccer_trt.cli.options import check_runtime, open_engine, parse_conf
from soccer_trt.cli.terminal import print_table, say, with_progress
from soccer_trt.engine.hardware import chosen_gpu
from soccer_trt.errors import SoccerTrtError, TargetError
from soccer_trt.files import check_writable, refuse_overwriting, write_atomically
from soccer_trt.sizes import parse_size

if TYPE_CHECKING:
    from soccer_trt.evaluation.labels import Dataset

FORMAT_VERSION = 1
CHART_FORMATS = (".png", ".svg", ".pdf")
SLOWEST_FPS, FASTEST_FPS = 0.1, 10_000
DRAWN_FRAMES = "a drawn pitch scene; pass --source for real frames"


def parse_feed(fps: float | None, cameras: int | None, deadline_ms: float | None) -> Feed | None:
    if fps is None:
        if cameras is not None or deadline_ms is not None:
            raise SoccerTrtError("--cameras and --deadline-ms describe a live feed. Add its rate, as in --fps 50.")
        return None
    if not SLOWEST_FPS <= fps <= FASTEST_FPS:
        raise SoccerTrtError(f"--fps {fps:g}: expected a rate from {SLOWEST_FPS} to {FASTEST_FPS}, such as 50.")
    if deadline_ms is not None and not 0 < deadline_ms < np.inf:
        raise SoccerTrtError(f"--deadline-ms {deadline_ms:g}: expected a time above 0, such as 20.")
    return Feed(fps, cameras or 1, deadline_ms or 1e3 / fps)


def parse_sweep(
    size: str | None, precision: str | None, batch: str | None, calib: Path | None, plugins: Path | None
) -> list[BuildOptions]:
    """Empty if the model is to be timed as it is."""
    sizes, precisions, batches = (
        [] if text is None else [part.strip().lower() for part in text.split(",")] for text in (size, precision, batch)
    )
    if not set(precisions) <= set(PRECISIONS):
        raise SoccerTrtError(f"--precision {precision}: expected some of {','.join(PRECISIONS)}.")
    if not set(batches) <= set(map(str, range(1, LARGEST_BATCH + 1))):
        raise SoccerTrtError(f"--batch {batch}: expected numbers from 1 to {LARGEST_BATCH}, such as 1,4.")
    if not (sizes or precisions or batches):
        return []
    return sweep_builds(list(map(parse_size, sizes)), precisions, list(map(int, batches)), calib, plugins)


@dataclass(frozen=True)
class Outputs:
    as_json: bool
    samples: Path | None
    chart: Path | None

    @classmethod
    def checked(cls, as_json: bool, samples: Path | None, chart: Path | None, inputs: Sequence[Path]) -> Self:
        if chart and chart.suffix.lower() not in CHART_FORMATS:
            raise SoccerTrtError(f"--chart {chart}: its name must end in {', '.join(CHART_FORMATS)}.")
        if samples and samples.suffix.lower() != ".json":
            raise SoccerTrtError(f"-o {samples}: its name must end in .json. For a picture, use --chart.")
        for path in filter(None, (samples, chart)):
            refuse_overwriting(path, inputs)
            check_writable(path)
        return cls(as_json, samples, chart)

    def write(self, whole: Result, printed: Result, print_text: Callable[[], None]) -> None:
        if self.samples:
            write_atomically(self.samples, json.dumps({"format_version": FORMAT_VERSION, **whole}).encode() + b"\n")
        if self.as_json:
            print(json.dumps(_without_samples(printed), indent=1))
        else:
            print_text()


@dataclass(frozen=True)
class Trial:
    """What each artefact is put through."""

    source: Path | None
    data: Path | None
    conf: str
    calls: int
    feed: Feed | None
    target: str
    runtime: str | None
    plugins: Path | None

    @cached_property
    def inputs(self) -> tuple[list[NDArray[np.uint8]], "Dataset | None"]:
        return load_frames(self.source), _read_dataset(self.data)

    def __call__(self, model: Path) -> Result:
        frames, dataset = self.inputs
        with open_engine(model, self.target, self.runtime, self.plugins) as engine:
            conf, result = parse_conf(self.conf, engine), dict[str, Any]()
            if dataset is not None:
                from soccer_trt.evaluation.evaluate import evaluate

                result["accuracy"] = evaluate(engine.detect, engine.classes, dataset, conf)
            gpu = chosen_gpu(self.target)
            with record_clocks(gpu if gpu and gpu.name == engine.device else None) as clocks:
                timing = measure_latency(engine, frames, conf, with_progress(range(self.calls), "Timing"), self.feed)
        return timing | result | {"gpu_clocks": clocks, "source": str(self.source or DRAWN_FRAMES)}


def run_model(model: Path, builds: Sequence[BuildOptions], trial: Trial, outputs: Outputs) -> None:
    if builds:
        check_runtime(trial.runtime)
        target = _runnable_target("cpu" if trial.runtime else trial.target)
        _ = trial.inputs  # A bad path fails before the first build.
        results = sweep(resolve_model(model), target, builds, trial, say)
    else:
        results = [trial(model)]
    if runs := [result for result in results if "error" not in result]:
        whole = {"runs": results}
        outputs.write(whole, whole if len(builds) > 1 else runs[0], lambda: _print_runs(runs))
        if outputs.chart:
            from soccer_trt.benchmark.chart import chart_runs

            chart_runs(runs, outputs.chart)
    if failed := [result for result in results if "error" in result]:
        raise SoccerTrtError("\n".join(f"{' '.join(each['build_arguments'])}: {each['error']}" for each in failed))


def run_paper(
    target: str, source: Path | None, weights: Sequence[Path], data: Path | None, calib: Path | None, outputs: Outputs
) -> None:
    require_torch("bench --paper")
    resolved, frames, dataset = _runnable_target(target), load_frames(source), _read_dataset(data)
    say(f"Target: {resolved}")

    from soccer_trt.benchmark.paper.measure import FRAMES, PaperRun
    from soccer_trt.media.sampling import spread

    result = PaperRun(resolved, spread(frames, FRAMES), weights, dataset, calib, say).measure()
    result |= {"source": str(source or DRAWN_FRAMES), "data": data and str(data), "calib": calib and str(calib)}
    outputs.write(result, result, lambda: _print_paper(result))
    if outputs.chart:
        from soccer_trt.benchmark.chart import chart_paper

        chart_paper(result, outputs.chart)


def _runnable_target(name: str) -> Target:
    target = resolve_target(name)
    if not target.is_cpu and target.gpu is None:
        raise TargetError(f"--target {name}: this machine has no such GPU to time. Use --target auto.")
    return target


def _read_dataset(data: Path | None) -> "Dataset | None":
    if data is None:
        return None
    from soccer_trt.evaluation.datasets import read_dataset

    return read_dataset(data)


def _without_samples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_samples(item) for key, item in value.items() if not key.startswith("samples")}
    return list(map(_without_samples, value)) if isinstance(value, list) else value


def _print_runs(runs: Sequence[Result]) -> None:
    if len(runs) == 1:
        lines = list(run_lines(runs[0]).items())
    else:
        print_table(sweep_rows(runs))
        print()
        clocks = [f"{run_label(run)}: {describe_clocks(run['gpu_clocks'])}" for run in runs if run["gpu_clocks"]]
        lines = [("Model", runs[0]["model"]), *(("GPU clocks", text) for text in clocks), *setting_lines(runs).items()]
    for label, text in lines:
        print(f"{label:<12}{text}")


def _print_paper(result: Result) -> None:
    from soccer_trt.benchmark.paper.tables import paper_notes, paper_tables

    for heading, rows in paper_tables(result):
        print(heading)
        print_table(rows)
        print()
    print(*paper_notes(result), sep="\n")
