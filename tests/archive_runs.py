"""Starting, killing and reading the results of `soccer-trt batch`."""

import json
import sys
import time
from contextlib import suppress
from pathlib import Path

COMMAND = [Path(sys.executable).with_name("soccer-trt"), "batch"]


def segments(folder):
    return sorted(file for file in Path(folder).rglob("*") if file.suffix in (".jsonl", ".parquet"))


def in_order(lines):
    return sorted(map(json.loads, lines), key=lambda record: (record["source"], record["frame"]))


def published(folder):
    return in_order(line for file in segments(folder) for line in file.read_text().splitlines())


def identities(folder):
    """These change if a file is written again."""
    return {file: (file.stat().st_ino, file.stat().st_mtime_ns) for file in segments(folder)}


def wait_until(condition, seconds=90, during=None):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        assert during is None or during.poll() is None, "the command has ended"
        time.sleep(0.005)
    return result


def descendants(pid, named=""):
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            for child in map(int, listing.read_text().split()):
                found += descendants(child, named)
                if named in Path(f"/proc/{child}/cmdline").read_text():
                    found.append(child)
    return found


def is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False
