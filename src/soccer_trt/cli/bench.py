"""soccer-trt bench"""

from pathlib import Path
from typing import Annotated

import typer

from soccer_trt.bundled import DEFAULT_MODEL
from soccer_trt.cli.options import ConfOption, JsonOption, ModelArgument, PluginsOption, RuntimeOption, TargetOption
from soccer_trt.engine.thresholds import DEFAULT_CONFIDENCE
from soccer_trt.errors import SoccerTrtError

CALLS, PACED_CALLS, MOST_FRAMES, MOST_CAMERAS = 300, 1000, 1_000_000, 64
_PAPER_TAKES = ("paper", "weights", "source", "data", "calib", "target", "as_json", "output", "chart")


def bench(
    context: typer.Context,
    model: ModelArgument = DEFAULT_MODEL,
    source: Annotated[Path | None, typer.Option(help="An image, a folder or a video; else drawn frames.")] = None,
    calls: Annotated[
        int | None, typer.Option(min=1, help=f"Timed calls: {CALLS}, or with --fps {PACED_CALLS} frames a camera.")
    ] = None,
    conf: ConfOption = str(DEFAULT_CONFIDENCE),
    size: Annotated[str | None, typer.Option(help="Input sizes to build and compare: 384x640,736x1280")] = None,
    precision: Annotated[str | None, typer.Option(help="Precisions to build and compare: fp32,fp16,int8")] = None,
    batch: Annotated[str | None, typer.Option(help="Batches to build and compare: 1,4")] = None,
    data: Annotated[Path | None, typer.Option(help="A dataset on which to score whatever is timed.")] = None,
    calib: Annotated[Path | None, typer.Option(help="Frames for INT8, if not the train split of --data.")] = None,
    fps: Annotated[float | None, typer.Option(help="Pace the frames as a live feed of this rate.")] = None,
    cameras: Annotated[int | None, typer.Option(min=1, max=MOST_CAMERAS, help="With --fps: how many feeds.")] = None,
    deadline_ms: Annotated[float | None, typer.Option(help="With --fps: else the time between frames.")] = None,
    paper: Annotated[bool, typer.Option("--paper", help="Measure the papers' tables on this machine.")] = False,
    weights: Annotated[list[Path] | None, typer.Option(help="With --paper: your checkpoint of a row. Repeats.")] = None,
    as_json: JsonOption = False,
    output: Annotated[Path | None, typer.Option("-o", "--output", help="Write JSON with every sample.")] = None,
    chart: Annotated[Path | None, typer.Option(help="Write a chart: .png, .svg or .pdf.")] = None,
    target: TargetOption = "auto",
    runtime: RuntimeOption = None,
    plugins: PluginsOption = None,
) -> None:
    """Measure ImgLatency: a frame in host memory to boxes in its pixels."""
    from soccer_trt.cli import bench_steps as steps

    if paper:
        _refuse_all_but(context, _PAPER_TAKES)
    elif weights:
        raise SoccerTrtError("--weights is for --paper. To time a checkpoint, export it and give the ONNX file.")
    feed, calls = steps.parse_feed(fps, cameras, deadline_ms), calls or (CALLS if fps is None else PACED_CALLS)
    if calls * (cameras or 1) > MOST_FRAMES:
        raise SoccerTrtError(f"--calls {calls}: a run is limited to {MOST_FRAMES:,} frames. Ask for fewer.")
    builds = steps.parse_sweep(size, precision, batch, calib or data, plugins)
    if calib and not paper and not any(options.calib for options in builds):
        raise SoccerTrtError("--calib is for INT8. Add --precision int8, or leave it out.")
    if calib and not calib.exists():
        raise SoccerTrtError(f"--calib {calib}: no such file or folder. Check the path.")
    inputs = [path for path in (model, source, data, calib, plugins, *(weights or ())) if path]
    outputs = steps.Outputs.checked(as_json, output, chart, inputs)
    if paper:
        steps.run_paper(target, source, weights or [], data, calib or data, outputs)
    else:
        steps.run_model(model, builds, steps.Trial(source, data, conf, calls, feed, target, runtime, plugins), outputs)


def _refuse_all_but(context: typer.Context, allowed: tuple[str, ...]) -> None:
    for parameter in context.command.params:
        origin = context.get_parameter_source(parameter.name or "")
        if parameter.name not in allowed and origin is not None and origin.name == "COMMANDLINE":
            raise SoccerTrtError(
                f"--paper has its own models and settings, so leave out {parameter.opts[-1]}. "
                "For your own checkpoints, add --weights."
            )
