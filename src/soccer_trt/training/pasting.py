"""Pastes labelled balls onto other grass, since a frame has only one."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

# In grey levels.
_PLAINEST_SURROUND = 9
_FARTHEST_FROM_GROUND = 30


def paste_ball(
    tile: Image.Image,
    ground: NDArray[np.float64],
    source: Image.Image,
    ball: NDArray[np.float64],
    scale: float,
    random: np.random.Generator,
) -> NDArray[np.float64] | None:
    """`ball` is a box in `source`, to be resized by `scale`. Returns its new box, unless either place is cluttered."""
    size = (ball[2:] - ball[:2]) * scale
    side = int(size.max() * 1.3) + 5
    corner = (ball[:2] + ball[2:] - side / scale) / 2 + random.uniform(-0.5, 0.5, 2) / scale
    region = np.concatenate([corner, corner + side / scale])
    if side >= min(tile.size) or corner.min() < 0 or (region[2:] > source.size).any():
        return None
    patch = np.asarray(source.resize((side, side), Image.Resampling.LANCZOS, tuple(region)), np.float32)
    rim = np.concatenate([patch[0], patch[-1], patch[:, 0], patch[:, -1]])
    left, top = (int(random.integers(length - side)) for length in tile.size)
    under = np.asarray(tile.crop((left, top, left + side, top + side)), np.float32)
    middle = under[side // 4 : -(side // 4), side // 4 : -(side // 4)]
    if rim.std(0).max() > _PLAINEST_SURROUND or np.abs(middle.mean((0, 1)) - ground).max() > _FARTHEST_FROM_GROUND:
        return None
    # Only what the ball adds to its own grass is carried over, so that no seam gives it away.
    offsets = np.arange(side) - (side - 1) / 2
    fade = np.clip(side / 2 - 0.5 - np.hypot(offsets, offsets[:, None]), 0, 1)[..., None]
    pasted = under + fade * (patch - rim.mean(0)) * random.uniform(0.7, 1.15)
    tile.paste(Image.fromarray(pasted.clip(0, 255).round().astype(np.uint8)), (left, top))
    box: NDArray[np.float64] = (ball - np.tile(corner, 2)) * scale + (left, top, left, top)
    return box
