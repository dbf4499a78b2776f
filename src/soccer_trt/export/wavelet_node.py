"""soccer::WTConv: its inputs, and its body in standard ops."""

import numpy as np
import onnx
import torch

from soccer_trt.custom_ops import HAAR, wavelet_inputs
from soccer_trt.export.custom_node import CustomNode
from soccer_trt.export.function_body import FunctionBody
from soccer_trt.models.wavelet import WTConv


def wavelet_node(block: WTConv, levels: int) -> CustomNode:
    """A file has one body for all its nodes, so a block with fewer `levels` gets zero filters for the rest."""
    channels, state = block.channels, {key: tensor.numpy() for key, tensor in block.state_dict().items()}
    weights = {name: torch.from_numpy(value) for name, value in wavelet_inputs(state, levels).items()}
    attributes = {"channels": channels, "band_channels": 4 * channels, "levels": levels}
    return CustomNode("WTConv", channels, weights, attributes)


def wavelet_function(levels: int) -> onnx.FunctionProto:
    op = FunctionBody("WTConv")
    filters = op.cut("band_weight", levels) if levels > 1 else ["band_weight"]
    base = op("Conv", "x", "base_weight", "base_bias", group="@channels", auto_pad="SAME_UPPER")
    y = op("Add", base, _wavelet_branch(op, "x", filters))
    return op.finish(["x", "base_weight", "base_bias", "band_weight"], y, ["channels", "band_channels", "levels"])


def _wavelet_branch(op: FunctionBody, x: str, filters: list[str]) -> str:
    size = op("Shape", x, start=2)
    padding = op("Sub", size, op("Mul", op("Div", size, [2]), [2]))
    even = op("Pad", x, op("Concat", [0] * 6, padding, axis=0))
    bands = _haar(op, op("SpaceToDepth", even, blocksize=2))
    filtered = op("Conv", bands, filters[0], group="@band_channels", auto_pad="SAME_UPPER")
    if filters[1:]:
        low, *_ = op.several("Split", 4, bands, axis=1, num_outputs=4)
        filtered_low, *details = op.several("Split", 4, filtered, axis=1, num_outputs=4)
        filtered = op("Concat", op("Add", filtered_low, _wavelet_branch(op, low, filters[1:])), *details, axis=1)
    restored = op("DepthToSpace", _haar(op, filtered), blocksize=2, mode="DCR")
    return op("Slice", restored, [0, 0], size, [2, 3])


def _haar(op: FunctionBody, quarters: str) -> str:
    """Mix the four quarters of the channels: cell corners to bands, or back."""
    mixed = op("MatMul", op.constant(HAAR, np.float32), op("Reshape", quarters, [0, 4, -1]))
    return op("Reshape", mixed, op("Shape", quarters))
