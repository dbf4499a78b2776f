"""From a user's ONNX file to an FP32 graph of the cell-logits contract."""

import math
from dataclasses import dataclass
from pathlib import Path

import onnx_ir as ir

from soccer_trt.builder.head_check import check_head
from soccer_trt.custom_ops import DOMAIN, MOST_CLUSTERED_CELLS
from soccer_trt.errors import ModelError
from soccer_trt.graph.editing import shape_of, tidy
from soccer_trt.graph.head import cut_at_maps, find_head, join_levels
from soccer_trt.graph.pixel_input import take_pixels
from soccer_trt.graph.reading import class_names, read_model
from soccer_trt.graph.retarget import FixedSizeError, retarget
from soccer_trt.graph.static_shapes import fix_input_shape, inline_functions
from soccer_trt.sizes import LARGEST_INPUT_SIDE, parse_size


@dataclass(frozen=True)
class DetectorGraph:
    model: ir.Model
    classes: list[str]
    size: tuple[int, int]
    strides: list[int]
    bins: int
    nms_free: bool


def load_detector(data: bytes, path: Path, size: tuple[int, int] | None = None, batch: int = 1) -> DetectorGraph:
    """Our custom nodes stay as they are, for a rewrite or a plugin to take."""
    model = read_model(data, path)
    head = find_head(model.graph, path)
    classes = class_names(model, head.classes, path)
    exported = _exported_shape(model, size)
    if max(exported[2:]) > LARGEST_INPUT_SIDE:
        raise ModelError(
            f"{path}: its input {list(exported)} is over the limit of {LARGEST_INPUT_SIDE} a side. Export it smaller."
        )
    size = size or (exported[2], exported[3])

    strides = check_head(model, head, exported, path)
    if any(side % stride for side in size for stride in strides):
        raise ModelError(f"{path}: needs sides that are multiples of {max(strides)}. Choose another --size.")

    cut_at_maps(model.graph, head)
    model.graph.inputs[0].shape = ir.Shape(exported)
    try:
        if exported != (batch, 3, *size):
            retarget(model, batch, size)
        inline_functions(model, keep_custom_nodes=True)
        fix_input_shape(model, (batch, 3, *size))
        expected = [(batch, size[0] // stride, size[1] // stride) for stride in strides] * 2
        if [shape[:1] + shape[2:] for shape in map(shape_of, model.graph.outputs)] != expected:
            raise FixedSizeError("its head's maps do not follow the input")
    except FixedSizeError as error:
        raise ModelError(
            f"{path}: cannot be built for {size[0]}x{size[1]} at batch {batch} ({error}). "
            "Export it at that size, or with dynamic=True."
        ) from error
    _check_clustering_size(model.graph, size, path)
    join_levels(model.graph)
    take_pixels(model.graph)
    tidy(model)
    # Exporters record dataset paths and the like; the manifest has what an artefact needs.
    for key in set(model.metadata_props) - {"license"}:
        del model.metadata_props[key]
    return DetectorGraph(model, classes, size, strides, head.bins, head.nms_free)


def _exported_shape(model: ir.Model, size: tuple[int, int] | None) -> tuple[int, ...]:
    """The input's shape. Dynamic sides take the size asked for, else the size that the export recorded."""
    batch, _, height, width = (side if isinstance(side, int) else None for side in model.graph.inputs[0].shape or ())
    if height is not None and width is not None:
        return batch or 1, 3, height, width
    recorded = "x".join(model.metadata_props.get("imgsz", "640").strip("[]() ").replace(" ", "").split(","))
    size = size or parse_size(recorded)
    return batch or 1, 3, height or size[0], width or size[1]


def _check_clustering_size(graph: ir.Graph, size: tuple[int, int], path: Path) -> None:
    for node in graph:
        if (node.domain, node.op_type) == (DOMAIN, "DCConv") and (
            cells := math.prod(shape_of(node.inputs[0])[2:])
        ) > MOST_CLUSTERED_CELLS:
            raise ModelError(
                f"{path}: at {size[0]}x{size[1]} its clustering convolution would compare {cells} cells, over the "
                f"limit of {MOST_CLUSTERED_CELLS}. Choose a smaller --size."
            )
