"""soccer-trt batch"""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from soccer_trt.archive.formats import Format
from soccer_trt.bundled import DEFAULT_MODEL
from soccer_trt.cli.options import (
    MODEL_HELP,
    ConfOption,
    PluginsOption,
    RuntimeOption,
    TargetOption,
    check_runtime,
    parse_conf,
)
from soccer_trt.cli.terminal import say, with_progress
from soccer_trt.engine.thresholds import DEFAULT_CONFIDENCE, per_class

LONGEST_SEGMENT, MOST_WORKERS = 100_000, 1024


def batch(
    sources: Annotated[list[str], typer.Argument(help="Videos, images, folders or glob patterns.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The result folder. Give it again to resume.")],
    model: Annotated[Path, typer.Option(help=MODEL_HELP)] = DEFAULT_MODEL,
    conf: ConfOption = str(DEFAULT_CONFIDENCE),
    file_format: Annotated[Format, typer.Option("--format", help="What each segment is written as.")] = "jsonl",
    segment_frames: Annotated[int, typer.Option(min=1, max=LONGEST_SEGMENT, help="Frames in each file.")] = 1000,
    workers: Annotated[
        int | None, typer.Option(min=1, max=MOST_WORKERS, help="Processes in all. The default suits the hardware.")
    ] = None,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Ray cluster: auto or HOST:PORT.")] = None,
    target: TargetOption = "auto",
    runtime: RuntimeOption = None,
    plugins: PluginsOption = None,
) -> None:
    """Detect on an archive, in segments. Run again, it does only what is missing."""
    from soccer_trt.archive.folder import ResultFolder, locked
    from soccer_trt.archive.local_workers import LocalWorkers
    from soccer_trt.archive.model import Model
    from soccer_trt.archive.pool import Pool, Workers
    from soccer_trt.archive.ray_workers import ray_workers
    from soccer_trt.archive.run import Run
    from soccer_trt.archive.settings import Settings
    from soccer_trt.media.sources import find_media

    check_runtime(runtime)
    files, chosen, target = find_media(sources), Model.of(model, runtime, plugins), target.lower().replace(" ", "")
    with ExitStack() as stack:
        stack.enter_context(locked(output))
        place: Workers
        if ray is None:
            place = LocalWorkers(chosen, target, workers)
        else:
            place = stack.enter_context(ray_workers(ray, chosen, target, workers, say))
        pool = stack.enter_context(Pool(place))
        loaded = pool.load()
        thresholds = dict(zip(loaded.classes, per_class(parse_conf(conf, loaded), loaded.classes), strict=True))
        folder = ResultFolder(output, Settings(chosen.sha256, loaded.arithmetic, thresholds, file_format))
        say(f"Running {model.name} on {loaded.device}: {loaded.runtime}, {loaded.precision}. Workers: {pool.size}")
        run = Run(folder, pool, segment_frames, say)
        for _ in with_progress(run.complete(files), "Segments"):
            pass
    say(
        f"New frames: {run.frames}. Files done before: {run.files_done_before}. "
        f"Files that failed: {run.failures}. Results: {output}"
    )
    if run.failures:
        raise typer.Exit(1)
