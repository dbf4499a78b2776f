"""Whole commands, ours and the peer's: their time from start to exit, and their peak memory."""

import subprocess
import sys
from typing import NamedTuple

from soccer_trt import SoccerTrtError

# A child's peak starts at its parent's size, so a small process stands between.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("", os.waitstatus_to_exitcode(status), time.perf_counter() - start, usage.ru_maxrss / 1024)
"""
_NO_TELEMETRY = "import sys; sys.modules['openvino_telemetry'] = None; "


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def python(code: str, *arguments: object) -> Cost:
    command = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    status, seconds, megabytes = done.stdout.split()[-3:]
    if status != "0":
        raise SoccerTrtError(f"`{code} {' '.join(map(str, arguments))}` failed:\n{done.stderr[-2000:]}")
    return Cost(float(seconds), float(megabytes))


def soccer_trt(*arguments: object) -> Cost:
    return python("from soccer_trt.cli.main import main; main()", *arguments)


def peer_python(code: str, *arguments: object) -> Cost:
    """Call `keep_peer_offline` first."""
    return python(_NO_TELEMETRY + code, *arguments)


def yolo(mode: str, **settings: object) -> Cost:
    arguments = [f"{key}={value}".replace(", ", ",") for key, value in settings.items()]
    return peer_python("from ultralytics.cfg import entrypoint; entrypoint()", "detect", mode, *arguments)
