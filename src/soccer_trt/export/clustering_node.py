"""soccer::DCConv: its inputs, and its body in standard ops."""

import numpy as np
import onnx
from torch import Tensor

from soccer_trt.custom_ops import CHANNEL_INTERVAL, MOST_CLUSTERED_CELLS
from soccer_trt.errors import ModelError
from soccer_trt.export.custom_node import CustomNode
from soccer_trt.export.function_body import FunctionBody
from soccer_trt.models.clustering import DCConv

_ROW_BLOCKS = 16


def clustering_node(block: DCConv) -> CustomNode:
    attributes = {"neighbours": len(block.weight), "interval": CHANNEL_INTERVAL}
    node = CustomNode("DCConv", len(block.bias), {"weight": block.weight, "bias": block.bias}, attributes)
    node.register_forward_hook(lambda _node, _inputs, output: _check_cells(output))
    return node


def _check_cells(x: Tensor) -> None:
    if x.shape[2] * x.shape[3] > MOST_CLUSTERED_CELLS:
        raise ModelError(
            f"The clustering convolution compares every pair of cells, and its {x.shape[2]}x{x.shape[3]} map is over "
            f"the limit of {MOST_CLUSTERED_CELLS}. Choose a smaller size; Football-YOLO takes up to 2048x2048."
        )


def clustering_function() -> onnx.FunctionProto:
    op = FunctionBody("DCConv")
    flat = op("Reshape", "x", [0, 0, -1])
    y = op("Reshape", _weighted_sum(op, flat, _nearest_cells(op, flat)), op("Shape", "x"))
    return op.finish(["x", "weight", "bias"], y, ["neighbours", "interval"])


def _count_to(op: FunctionBody, end: str) -> str:
    return op("Range", op.constant(0, np.int64), op("Squeeze", end, [0]), op.constant(1, np.int64))


def _nearest_cells(op: FunctionBody, flat: str) -> str:
    """[batch, cells, K], found a block of rows at a time so that the whole distance matrix never exists."""
    batch, channels, cells = (op("Shape", flat, start=axis, end=axis + 1) for axis in range(3))
    count = op("Min", op("Shape", "weight", end=1), cells)
    rows = op("Div", op("Add", cells, [_ROW_BLOCKS - 1]), [_ROW_BLOCKS])
    # Repeating the last cell fills every block, however small the map.
    padded = op("Min", _count_to(op, op("Mul", rows, [_ROW_BLOCKS])), op("Sub", cells, [1]))
    blocks = op.cut(padded, _ROW_BLOCKS)
    per_row = op("Concat", batch, rows, [1], axis=0)
    own_cells = [op("Expand", op("Reshape", block, [1, -1, 1]), per_row) for block in blocks]
    sampled = op("Slice", flat, [0], channels, [1], [CHANNEL_INTERVAL])
    candidates, queries = op("Unsqueeze", sampled, [2]), op("Unsqueeze", sampled, [3])

    op.keep_fp32 = True
    below_any_distance = op("Expand", op.constant(-1, np.float32), per_row)
    found = []
    for block, own_cell in zip(blocks, own_cells, strict=True):
        offsets = op("Sub", op("Gather", queries, block, axis=2), candidates)
        distances = op("ReduceSum", op("Mul", offsets, offsets), [1], keepdims=0)
        distances = op("ScatterElements", distances, own_cell, below_any_distance, axis=2)
        found.append(op.several("TopK", 2, distances, count, axis=2, largest=0)[1])
    op.keep_fp32 = False
    return op("Slice", op("Concat", *found, axis=1), [0], cells, [1], name="nearest_cells")


def _weighted_sum(op: FunctionBody, flat: str, neighbours: str) -> str:
    batch, cells = op("Shape", flat, end=1), op("Shape", flat, start=2)
    first_cell = op("Reshape", op("Mul", _count_to(op, batch), cells), [-1, 1, 1])
    table = op("Flatten", op("Transpose", flat, perm=[0, 2, 1]), axis=2)
    taps = op("Gather", table, op("Add", neighbours, first_cell), axis=0)
    weight = op("Slice", "weight", [0], cells, [0])
    total = op("ReduceSum", op("Mul", taps, weight), [2], keepdims=0)
    return op("Transpose", op("Add", total, "bias"), perm=[0, 2, 1])
