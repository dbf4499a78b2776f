"""The kernels' structs, field for field. A test has the C++ compiler confirm every offset."""

from ctypes import Structure, c_float, c_int, c_longlong, c_ulonglong, c_void_p
from typing import Any

WORD_BYTES = 16
MOST_LEVELS = 8
SELECT_THREADS = 1024
WAVELET_TILE = 16
CLUSTERING_CELLS_PER_BLOCK = 4
WARP = 32
BOTH_FIELDS, TOP_FIELD, BOTTOM_FIELD = range(3)
BYTES, LOW_BITS, HIGH_BITS, V210 = range(4)


def _struct(name: str, *groups: tuple[Any, str]) -> Any:
    fields = [(field, c_type) for c_type, names in groups for field in names.split()]
    # Without slots, a misspelt field would quietly become a Python attribute.
    return type(name, (Structure,), {"_fields_": fields, "__slots__": ()})


Placement = _struct("Placement", (c_int, "frame_width frame_height left top width height"))
Tap = _struct("Tap", (c_int, "first weight"))
Box = _struct("Box", (c_float, "x1 y1 x2 y2"))
Level = _struct("Level", (c_int, "stride width height first_cell"))
Conversion = _struct("Conversion", (c_int, "black luma blue_cb green_cb green_cr red_cr"))
Channel = _struct("Channel", (c_longlong, "data row_stride step"), (c_int, "first rows shift_x shift_y"))
Source = _struct(
    "Source",
    (Channel * 3, "channels"),
    (c_int, "width height shown_width shown_height field packing depth"),
    (Conversion, "conversion"),
)

Call = _struct("Call", (c_void_p, "staged uploaded"), (c_longlong, "words"), (c_float, "iou"), (c_int, "frames"))
Slot = _struct("Slot", (Source, "source"), (Placement, "at"), (c_int, "rows_per_line candidates"))
Stamps = _struct("Stamps", (c_ulonglong, "upload network selection"))
Kept = _struct("Kept", (Box, "box"), (c_int, "class_id"))
Outcome = _struct("Outcome", (c_ulonglong, "finished"), (c_int, "count"))

UploadArguments = _struct("UploadArguments", (c_void_p, "host_block block stamps"), (c_int, "block_words"))
PlaceArguments = _struct(
    "PlaceArguments", (c_void_p, "at lines"), (c_int, "frame_width frame_height input_width input_height rows field")
)
LetterboxArguments = _struct("LetterboxArguments", (c_void_p, "call slots pixels stamps"), (c_int, "width height"))
SelectArguments = _struct(
    "SelectArguments",
    (c_void_p, "call slots thresholds logits raw_boxes keys decoded kept stamps outcomes xyxy confidence class_id"),
    (Level * MOST_LEVELS, "levels"),
    (c_int, "level_count cells classes bins nms_free most_candidates max_detections"),
)

FeatureMap = _struct("FeatureMap", (c_int, "batch channels height width channel_stride cell_stride"))
WaveletArguments = _struct(
    "WaveletArguments",
    (c_void_p, "x base_weight base_bias band_weight y"),
    (FeatureMap, "map"),
    (c_int, "kernel levels"),
)
ClusteringArguments = _struct(
    "ClusteringArguments", (c_void_p, "x weight bias y"), (FeatureMap, "map"), (c_int, "neighbours interval")
)
