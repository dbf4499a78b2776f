"""What the exporter, the rewrites and the runtimes agree on about the custom ops. docs/models.md has the contracts."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

DOMAIN = "soccer"

BATCH_NORM_EPSILON = 1e-3

# A node with this in its name stays in FP32 on every target.
KEEP_FP32 = "keep_fp32"

# Row i makes band i from a 2x2 cell, read row by row. The matrix is its own inverse.
HAAR = (
    (0.5, 0.5, 0.5, 0.5),
    (0.5, 0.5, -0.5, -0.5),
    (0.5, -0.5, 0.5, -0.5),
    (0.5, -0.5, -0.5, 0.5),
)

# The neighbour search compares every eighth channel.
CHANNEL_INTERVAL = 8
MOST_CLUSTERED_CELLS = 16_384


def wavelet_inputs(state: Mapping[str, NDArray[np.float32]], levels: int) -> dict[str, NDArray[np.float32]]:
    """A WTConv node's weights, from its block's state dict. Levels that the block lacks get zero filters."""
    channels, _, kernel, _ = state["base_conv.weight"].shape
    bands = np.zeros((levels, 4, channels, kernel, kernel), np.float32)
    for level in range(levels):
        if (filters := state.get(f"wavelet_convs.{level}.weight")) is not None:
            scaled = filters * state[f"wavelet_scale.{level}.weight"].reshape(-1, 1, 1, 1)
            bands[level] = scaled.reshape(channels, 4, kernel, kernel).swapaxes(0, 1)
    scale = state["base_scale.weight"].ravel()
    return {
        "base_weight": state["base_conv.weight"] * scale.reshape(-1, 1, 1, 1),
        "base_bias": state["base_conv.bias"] * scale,
        "band_weight": bands.reshape(-1, 1, kernel, kernel),
    }
