"""Network input sizes, as users write them."""

import re

from soccer_trt.errors import SoccerTrtError

LARGEST_INPUT_SIDE = 4096


def parse_size(text: str, option: str = "--size") -> tuple[int, int]:
    """Turn `384x640` into (height, width). One number means a square."""
    match = re.fullmatch(r"(\d+)(?:[xX](\d+))?", text.strip())
    if match is None:
        raise SoccerTrtError(f"{option} {text}: expected HEIGHTxWIDTH, such as 384x640.")
    height, width = int(match[1]), int(match[2] or match[1])
    if not all(32 <= side <= LARGEST_INPUT_SIDE and side % 32 == 0 for side in (height, width)):
        raise SoccerTrtError(
            f"{option} {text}: each side must be a multiple of 32, up to {LARGEST_INPUT_SIDE}. "
            "For 16:9 video, use 384x640 or 736x1280."
        )
    return height, width
