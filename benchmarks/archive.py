"""Times the whole `batch` command beside `detect`, in turns, and checks that their records are the same."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from soccer_trt import SoccerTrtError


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("sources", nargs="+")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--also", action="append", default=[], help="options for one more batch, as one string")
    options = parser.parse_args()

    verbs = ["detect", "batch", *(f"batch {more}" for more in options.also)]
    seconds: dict[str, list[float]] = {verb: [] for verb in verbs}
    expected: list[str] = []
    for _ in range(options.rounds):
        for verb in verbs:
            elapsed, records = _timed([*verb.split(), *options.sources, "--model", options.model])
            if records != (expected := expected or records):
                raise SoccerTrtError(f"{verb} gave other records than the first detect.")
            seconds[verb].append(elapsed)
    print(f"{len(expected)} frames, with the same records from every run. Start-up is included.")
    for verb, times in seconds.items():
        print(f"{len(expected) / median(times):7.1f} frames/s ({min(times):.2f} to {max(times):.2f} s)  {verb}")


def _timed(arguments: list[str]) -> tuple[float, list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "out.jsonl" if arguments[0] == "detect" else "out")
        start = time.perf_counter()
        command = [str(Path(sys.executable).with_name("soccer-trt")), *arguments, "-o", str(output)]
        ended = subprocess.run(command, capture_output=True, text=True)
        elapsed = time.perf_counter() - start
        if ended.returncode:
            raise SoccerTrtError(ended.stderr)
        return elapsed, sorted(line for file in Path(folder).rglob("*.jsonl") for line in file.read_text().splitlines())
