"""Times the CPU's preprocessing of each pixel format, beside OpenCV's convert-then-resize."""

import argparse
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from benchmarks.race import race, speed_up
from soccer_trt import Frame
from soccer_trt.engine.hardware import cpu_name
from soccer_trt.media.pitch_scene import draw_pitch
from soccer_trt.sizes import parse_size

Array = NDArray[Any]

# A captured frame arrives cold. So each side has its own, and more of them than a CPU's cache holds.
FRAMES = 16


def _nv12(bgr: Array) -> Array:
    i420 = cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420)
    return np.vstack([i420[: len(bgr)], i420[len(bgr) :].reshape(2, -1).T.reshape(-1, bgr.shape[1])])


def _uyvy(bgr: Array) -> Array:
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_UYVY)


def _v210(bgr: Array) -> Array:
    samples = np.pad(_uyvy(bgr).reshape(len(bgr), -1), [(0, 0), (0, -2 * bgr.shape[1] % 96)]).astype("<u4")
    return np.asarray(samples[:, 0::3] << 2 | samples[:, 1::3] << 12 | samples[:, 2::3] << 22)


# How to make each format, and OpenCV's code for reading it.
FORMATS: dict[str, tuple[Callable[[Array], Array], int | None]] = {
    "nv12": (_nv12, cv2.COLOR_YUV2BGR_NV12),
    "i420": (lambda bgr: cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420), cv2.COLOR_YUV2BGR_I420),
    "uyvy": (_uyvy, cv2.COLOR_YUV2BGR_UYVY),
    "bgra": (lambda bgr: cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA), cv2.COLOR_BGRA2BGR),
    "rgb": (lambda bgr: cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), cv2.COLOR_RGB2BGR),
    "p010": (lambda bgr: _nv12(bgr).astype("<u2") << 8, None),
    "v210": (_v210, None),
}


def measure(name: str, bgr: Array, input_size: tuple[int, int], rounds: int) -> str:
    (encode, code), (height, width, _), wrap = FORMATS[name], bgr.shape, getattr(Frame, name)
    encoded = encode(bgr)
    pairs, pixels = [(encoded.copy(), encoded.copy()) for _ in range(FRAMES)], np.empty((*input_size, 3), np.uint8)

    def ours(pair: tuple[Array, Array]) -> Any:
        return wrap(pair[0], width, height, matrix="bt601").letterbox(pixels)  # OpenCV has no other matrix.

    left, top, placed_width, placed_height = ours(pairs[0])
    if code is None:
        return f"| {name} | {np.median(race([ours], pairs, rounds)[0]):.3f} | | | |"
    converted, resized = np.empty_like(bgr), np.empty((placed_height, placed_width, 3), np.uint8)

    def opencv(pair: tuple[Array, Array]) -> None:
        """At its fastest: it allocates nothing, and does not pad."""
        cv2.resize(cv2.cvtColor(pair[1], code, converted), (placed_width, placed_height), resized)

    our_times, their_times = race([ours, opencv], pairs, rounds)
    difference = np.abs(pixels[top : top + placed_height, left : left + placed_width] - resized.astype(int)).max()
    times = f"{np.median(our_times):.3f} | {np.median(their_times):.3f}"
    return f"| {name} | {times} | {speed_up(our_times, their_times)} | {difference} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, choices=(720, 1080, 2160), default=1080, help="of the 16:9 frame")
    parser.add_argument("--size", type=parse_size, default=(384, 640), metavar="HxW", help="the network's input")
    parser.add_argument("--threads", type=int, default=cv2.getNumThreads(), help="OpenCV's; by default, every core")
    parser.add_argument("--rounds", type=int, default=12)
    arguments = parser.parse_args()
    cv2.setNumThreads(arguments.threads)
    bgr = draw_pitch(arguments.lines, arguments.lines * 16 // 9)
    print(f"{cpu_name()}; soccer-trt on 1 thread, OpenCV {cv2.__version__} on {cv2.getNumThreads()}\n")
    print("| Format | Ours, ms | OpenCV, ms | Speed-up (quartiles) | Largest difference, grey levels |")
    print("|---|---|---|---|---|")
    for name in FORMATS:
        print(measure(name, bgr, arguments.size, arguments.rounds), flush=True)
