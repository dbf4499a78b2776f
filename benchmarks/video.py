"""Video file to JSONL, beside Ultralytics; and with --memory, the command's peak on a clip ten times as long.

Each contender reads the clip once, and they take turns in blocks. Ours is drained at the end of each block, so that
none of its work falls in the peer's time. Loading the models is not timed.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stdout
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np

from benchmarks.peer import Peer, open_peer
from benchmarks.race import race, speed_up
from soccer_trt import Engine
from soccer_trt.cli.terminal import print_table
from soccer_trt.engine.thresholds import DEFAULT_CONFIDENCE
from soccer_trt.media.detecting import detect_frames
from soccer_trt.media.frame_ranges import plan_ranges
from soccer_trt.media.results import Record, frame_record, open_results
from soccer_trt.media.sources import read_frames

WARM_UP_FRAMES, PEER_WARM_UP_FRAMES = 60, 5
SAME_BOX = 0.8  # IoU
CLEAR_CONFIDENCE = DEFAULT_CONFIDENCE + 0.1  # a box nearer to the threshold may fall on either side of it
# The kernel's figure for a child starts at its parent's size, so the child reads its own.
REPORT_PEAK = """
import atexit, pathlib, re
from soccer_trt.cli.main import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]))
main()
"""


def peer_records(peer: Peer, clip: Path) -> Iterator[Record]:
    """Written from its arrays, which is faster than its own `to_json`."""
    for index, result in enumerate(peer.yolo.predict(str(clip), stream=True, **peer.settings)):
        boxes = [
            {"class_id": int(class_id), "confidence": round(score, 5), "xyxy": [round(side, 2) for side in box]}
            for *box, score, class_id in result.boxes.data.tolist()
        ]
        yield {"source": str(clip), "frame": index, "detections": boxes}


def overlap(a: list[float], b: list[float]) -> float:
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared or 1)


def found_by_other(results: Path, other: Path) -> str:
    """How many of the clear boxes in `results` are also in `other`."""
    matches: list[bool] = []
    for line, other_line in zip(results.read_text().splitlines(), other.read_text().splitlines(), strict=True):
        others = json.loads(other_line)["detections"]
        matches += [
            any(box["class_id"] == b["class_id"] and overlap(box["xyxy"], b["xyxy"]) >= SAME_BOX for b in others)
            for box in json.loads(line)["detections"]
            if box["confidence"] >= CLEAR_CONFIDENCE
        ]
    return f"{sum(matches)} of {len(matches)}"


def compare(options: argparse.Namespace, folder: Path) -> None:
    rounds = len(plan_ranges(options.clip, options.block))
    rounds = min(rounds, options.rounds or rounds)
    our_file, their_file = folder / "ours.jsonl", folder / "peer.jsonl"
    with (
        redirect_stdout(sys.stderr),
        Engine(options.model, target=options.target) as engine,
        open_results(our_file) as write_ours,
        open_results(their_file) as write_theirs,
    ):
        peer = open_peer(options.model, engine, folder, checkpoint=options.checkpoint)
        for frame, _ in detect_frames(engine, islice(read_frames(options.clip), WARM_UP_FRAMES), DEFAULT_CONFIDENCE):
            if frame.index < PEER_WARM_UP_FRAMES:
                peer.detect(frame.bgr())
        frames, records = read_frames(options.clip), peer_records(peer, options.clip)

        def ours(block: int) -> None:
            for frame, found in detect_frames(engine, islice(frames, block), DEFAULT_CONFIDENCE):
                write_ours(frame_record(frame, found))

        def theirs(block: int) -> None:
            for record in islice(records, block):
                write_theirs(record)

        our_ms, their_ms = race([ours, theirs], [options.block], rounds, block=1, settling=0)
    count = len(our_file.read_text().splitlines())
    print(f"{options.clip.name}, {count} frames; {options.model.name}, {engine.precision}, {engine.device}")
    print_table(
        [
            ["", "frames/s", "its boxes that the other has"],
            ["soccer-trt", f"{1e3 * count / np.sum(our_ms):.1f}", found_by_other(our_file, their_file)],
            [peer.name, f"{1e3 * count / np.sum(their_ms):.1f}", found_by_other(their_file, our_file)],
        ]
    )
    print(f"Speed-up: {np.sum(their_ms) / np.sum(our_ms):.2f} in all; by block, {speed_up(our_ms, their_ms)}")


def repeated(clip: Path, times: int, path: Path) -> Path:
    """The clip's packets, end to end."""
    with av.open(path, "w") as output, av.open(clip) as first:
        stream, end = output.add_stream_from_template(first.streams.video[0]), 0
        for _ in range(times):
            with av.open(clip) as source:
                packets: list[Any] = [packet for packet in source.demux(video=0) if packet.size]
                shift = end - packets[0].dts
                for packet in packets:
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                    end = max(end, packet.pts + packet.duration)
                    output.mux(packet)
    return path


def compare_memory(options: argparse.Namespace, folder: Path) -> None:
    Engine(options.model, target=options.target).close()  # The build's own peak must not count.
    rows, results = [["frames", "peak MB"]], folder / "out.jsonl"
    for times in (1, 10):
        arguments = [repeated(options.clip, times, folder / "clip.mp4"), "--model", options.model, "-o", results]
        command: list[Any] = [sys.executable, "-c", REPORT_PEAK, "detect", *arguments, "--target", options.target]
        kilobytes = int(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        rows.append([str(results.read_bytes().count(b"\n")), f"{kilobytes / 1024:.1f}"])
    print_table(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path, help="a detection model as ONNX")
    parser.add_argument("clip", type=Path)
    parser.add_argument("--block", type=int, default=126, help="frames in one turn")
    parser.add_argument("--rounds", type=int, help="stop after this many turns each")
    parser.add_argument("--target", choices=("auto", "cpu", "gpu"), default="auto")
    parser.add_argument("--checkpoint", type=Path, help="the same weights as .pt, for the peer on a GPU")
    parser.add_argument("--memory", action="store_true", help="measure memory instead, on Linux")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        (compare_memory if options.memory else compare)(options, Path(folder))
