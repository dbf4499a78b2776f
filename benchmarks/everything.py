"""Each verb and the Python interface on the CPU, beside Ultralytics on OpenVINO where it has the feature.

Commands are timed once, from start to exit. Calls take turns in blocks. The worst ratio is printed first.
The first run makes its models and files, and --work keeps them. `bench.py training` times train.
"""

import argparse
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from benchmarks.peer import keep_peer_offline
from benchmarks.processes import Cost, peer_python, python, soccer_trt, yolo
from benchmarks.race import race, speed_up
from benchmarks.workloads import SIZE, SMALL, SQUARE, Model, Workloads, resized
from soccer_trt import Engine, SoccerTrtError
from soccer_trt.benchmark.latency import describe_host
from soccer_trt.benchmark.paper.untrained import match_frame_confidence
from soccer_trt.benchmark.tables import describe_host_line, figure
from soccer_trt.bundled import DEFAULT_MODEL
from soccer_trt.cli.terminal import print_table, say
from soccer_trt.engine.thresholds import DEFAULT_CONFIDENCE
from soccer_trt.evaluation.evaluate import AP_CONFIDENCE

Frames: TypeAlias = Sequence[NDArray[np.uint8]]

ROUNDS = 4
FRAME_SIZES = {"480p": (854, 480), "720p": (1280, 720), "1080p": (1920, 1080), "4K": (3840, 2160)}
STOCK_MODELS = ("yolo11n", "yolov8n", "yolo26n")
IMAGES, LONG_VIDEO_FRAMES = 10_000, 5000
_BLACK = "import sys, numpy; frame = numpy.zeros((1080, 1920, 3), 'uint8'); "


class Outcome(NamedTuple):
    ours: float
    peers: float | None = None
    ratio: float | None = None
    our_megabytes: float | None = None
    peer_megabytes: float | None = None


Case: TypeAlias = tuple[str, Callable[[], Outcome]]


def commands(ours: Callable[[], Cost], peers: Callable[[], Cost] | None = None) -> Outcome:
    mine, theirs = ours(), peers() if peers else None
    if theirs is None:
        return Outcome(mine.seconds, our_megabytes=mine.megabytes)
    return Outcome(mine.seconds, theirs.seconds, theirs.seconds / mine.seconds, mine.megabytes, theirs.megabytes)


def calls(model: Model, frames: Frames, conf: float | None = DEFAULT_CONFIDENCE, submitted: int = 0) -> Outcome:
    """With no `conf`, the one at which as many boxes reach NMS as in a match frame."""
    from ultralytics import YOLO

    peer = YOLO(model.peers, task="detect")
    with Engine(model.ours) as engine:
        batch = engine.manifest.batch
        conf = conf or match_frame_confidence(engine, frames[0])
        count = submitted or batch
        groups = [[frames[(start + index) % len(frames)] for index in range(count)] for start in range(len(frames))]

        def ours(group: Frames) -> Any:
            if submitted:
                return [future.result() for future in [engine.submit(frame, conf) for frame in group]]
            return engine.detect_batch(group, conf)

        def peers(group: Frames) -> Any:
            settings = {"conf": conf, "imgsz": model.size, "verbose": False, "device": "cpu"}
            return [peer.predict(group[start : start + batch], **settings) for start in range(0, count, batch)]

        race([ours, peers], groups, 1, block=1, settling=0)
        mine, theirs = race([ours, peers], groups, *((ROUNDS, 3, 1) if count == 1 else (3, 1, 0)))
    return Outcome(float(np.median(mine)) / 1e3, float(np.median(theirs)) / 1e3, speed_up(mine, theirs).median)


def call_cases(work: Workloads) -> Iterator[Case]:
    model, frames = work.model(), work.frames
    for name, size in FRAME_SIZES.items():
        yield f"Engine.detect, {name}", partial(calls, model, [resized(frame, *size) for frame in frames[:4]])
    yield "Engine.detect, portrait", partial(calls, model, [np.rot90(frame).copy() for frame in frames])
    yield "Engine.detect, empty", partial(calls, model, [np.full_like(frames[0], 60)])
    crowds = [np.tile(frame[::2, ::2], (2, 2, 1)) for frame in frames]
    yield f"Engine.detect, crowded, conf {AP_CONFIDENCE}", partial(calls, model, crowds, AP_CONFIDENCE)
    for name in STOCK_MODELS:
        yield f"Engine.detect, {name}, 80 classes", partial(calls, work.stock_model(name), frames[:1], None)
    for batch in (4, 16):
        yield f"Engine.detect_batch, {batch}", partial(calls, work.model(batch=batch), frames)
    yield "Engine.submit, 12 frames", partial(calls, model, frames, submitted=12)


def command_cases(work: Workloads, out: Path) -> Iterator[Case]:
    model, small, square = work.model(), work.model(SMALL), work.model(SQUARE)

    def detect(source: Path, model: Model, beside_peer: bool = True) -> Outcome:
        # The peer is spared writing results, since it can only write a file for each frame.
        peers = partial(yolo, "predict", model=model.peers, source=source, imgsz=model.size, save=False, project=out)
        ours = partial(soccer_trt, "detect", source, "--model", model.ours, "-o", out / "out.jsonl")
        return commands(ours, peers if beside_peer else None)

    load = _BLACK + "from soccer_trt import Engine; Engine(sys.argv[1]).detect(frame)"
    peer_load = _BLACK + f"from ultralytics import YOLO; YOLO(sys.argv[1], 'detect').predict(frame, imgsz={SIZE})"
    starts = partial(python, load, model.ours), partial(peer_python, peer_load, model.peers)
    yield "Python: import, load, one frame", partial(commands, *starts)
    yield "detect, 1 image", partial(detect, work.image(), model)
    yield f"detect, {IMAGES:,} small images", partial(detect, work.images(IMAGES), small)
    yield f"detect, {IMAGES // 10:,} small images", partial(detect, work.images(IMAGES // 10), small, False)
    yield "detect, 720p video, 100 frames", partial(detect, work.video(720, 100), model)
    for count in (LONG_VIDEO_FRAMES, LONG_VIDEO_FRAMES // 10):
        video = work.video(360, count)
        yield f"detect, small video, {count:,} frames", partial(detect, video, small, count == LONG_VIDEO_FRAMES)

    with Engine(square.ours) as engine:
        data = work.dataset(list(engine.classes))
    validate = partial(yolo, "val", model=square.peers, data=data, imgsz=SQUARE[0], plots=False, project=out)
    yield "eval, 48 images", partial(commands, partial(soccer_trt, "eval", square.ours, "--data", data), validate)

    checkpoint = Path(shutil.copy(work.stock_checkpoint(STOCK_MODELS[0]), out))
    export = partial(soccer_trt, "export", checkpoint, "-o", out / "ours.onnx")
    yield "export", partial(commands, export, partial(yolo, "export", model=checkpoint, imgsz=SIZE, format="onnx"))

    alone = {
        "build": ("build", model.source, "--target", "cpu", "-o", out / "built"),
        "batch, 720p video, 100 frames": ("batch", work.video(720, 100), "--model", model.ours, "-o", out / "batch"),
        "bench, 30 calls": ("bench", model.ours, "--calls", 30),
        "doctor": ("doctor",),
        "--help": ("--help",),
    }
    for name, arguments in alone.items():
        yield name, partial(commands, partial(soccer_trt, *arguments))


def print_outcomes(outcomes: dict[str, Outcome]) -> None:
    def duration(seconds: float | None) -> str:
        return "-" if seconds is None else f"{seconds:.1f} s" if seconds >= 1 else f"{1e3 * seconds:.0f} ms"

    rows = [["", "speed-up", "ours", "peer", "our MB", "peer MB"]]
    for name, (ours, peers, ratio, *memory) in sorted(outcomes.items(), key=lambda item: item[1].ratio or np.inf):
        rows.append([name, figure(ratio, 2), duration(ours), duration(peers), *(figure(size, 0) for size in memory)])
    print_table(rows)
    print(f"The input is {SIZE[0]}x{SIZE[1]}; for small files {SMALL[0]}x{SMALL[1]}, and for eval {SQUARE[0]} square.")
    print(describe_host_line(describe_host()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("weights", type=Path, nargs="?", default=DEFAULT_MODEL, help="a checkpoint; else the bundled")
    parser.add_argument("--source", type=Path, help="frames to time on; else drawn ones")
    parser.add_argument("--work", type=Path, help="a folder to keep for these weights and frames")
    parser.add_argument("--only", type=re.compile, default="", help="a regular expression that picks cases by name")
    options = parser.parse_args()
    outcomes, failures = {}, []
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        work = Workloads((options.work or Path(scratch, "work")).resolve(), options.weights, options.source)
        work.folder.mkdir(parents=True, exist_ok=True)
        keep_peer_offline(work.folder)
        for name, measure in [*command_cases(work, Path(scratch)), *call_cases(work)]:
            if options.only.search(name):
                say(f"Timing {name}")
                try:
                    outcomes[name] = measure()
                except SoccerTrtError as error:
                    failures.append(f"{name}: {error}")
    print_outcomes(outcomes)
    if failures:
        raise SoccerTrtError("\n".join(failures))
