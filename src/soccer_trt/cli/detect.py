"""soccer-trt detect"""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from soccer_trt.bundled import DEFAULT_MODEL
from soccer_trt.cli.live import GiveUpOption, detect_live
from soccer_trt.cli.options import (
    MODEL_HELP,
    ConfOption,
    PluginsOption,
    RuntimeOption,
    TargetOption,
    open_engine,
    parse_conf,
)
from soccer_trt.cli.terminal import say, with_progress
from soccer_trt.engine.engine import Engine
from soccer_trt.engine.thresholds import DEFAULT_CONFIDENCE
from soccer_trt.errors import DataError, SoccerTrtError
from soccer_trt.files import refuse_overwriting
from soccer_trt.media.urls import is_url


def detect(
    sources: Annotated[list[str], typer.Argument(help="Images, videos, folders, glob patterns or stream URLs.")],
    model: Annotated[Path, typer.Option(help=MODEL_HELP)] = DEFAULT_MODEL,
    conf: ConfOption = str(DEFAULT_CONFIDENCE),
    output: Annotated[Path | None, typer.Option("-o", "--output", help="A .jsonl or .csv file, else stdout.")] = None,
    render: Annotated[Path | None, typer.Option(help="Draw the boxes into this folder, image or video.")] = None,
    give_up: GiveUpOption = None,
    target: TargetOption = "auto",
    runtime: RuntimeOption = None,
    plugins: PluginsOption = None,
) -> None:
    """Detect on images, video and streams."""
    load = partial(open_engine, model, target, runtime, plugins)
    if not any(map(is_url, sources)):
        detect_files(sources, output, render, model, load, conf)
    elif render is None:
        detect_live(sources, output, model, load, conf, give_up)
    else:
        raise SoccerTrtError("--render takes files, not streams. Record the stream first, or leave --render out.")


def detect_files(
    sources: list[str], output: Path | None, render: Path | None, model: Path, load: Callable[[], Engine], conf: str
) -> None:
    from soccer_trt.media.detecting import Detected, detect_frames
    from soccer_trt.media.render_paths import render_paths
    from soccer_trt.media.rendering import render_all
    from soccer_trt.media.results import frame_record, open_results
    from soccer_trt.media.sources import count_frames, find_media, read_all

    files = find_media(sources)
    if output is not None:
        refuse_overwriting(output, [model, *files])
    renderings = None if render is None else render_paths(files, render, [model])
    frames, failures = 0, []

    def report(error: DataError) -> None:
        say(f"Error: {error}")
        failures.append(str(error))

    def written(results: Iterator[Detected]) -> Iterator[Detected]:
        nonlocal frames
        for frame, found in results:
            write(frame_record(frame, found))
            frames += 1
            yield frame, found

    with open_results(output) as write, load() as engine:
        results = written(detect_frames(engine, read_all(files, report), parse_conf(conf, engine)))
        # Results that scroll past on a terminal are their own progress bar.
        if sys.stderr.isatty() and (output or not sys.stdout.isatty()):
            results = with_progress(results, "Detecting", count_frames(files))
        if renderings is None:
            deque(results, maxlen=0)
        else:
            render_all(results, renderings, report)
        if not frames:
            raise typer.Exit(1)  # Leaves any earlier output as it was.
    places = (f" Results: {output}" if output else "") + (f" Rendered: {render}" if render else "")
    say(f"Frames: {frames}. Files that failed: {len(failures)}.{places}")
    if failures:
        raise typer.Exit(1)
