"""The peer: Ultralytics on its fastest back end, with the same weights, input size and precision as an Engine."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from soccer_trt import Detections, Engine, SoccerTrtError
from soccer_trt.calib.frames import read_user_frames
from soccer_trt.engine.detections import StageTimes
from soccer_trt.engine.openvino_network import fastest_float
from soccer_trt.engine.runtimes import TENSORRT, import_openvino, is_installed
from soccer_trt.engine.thresholds import DEFAULT_CONFIDENCE
from soccer_trt.kernels import native

PEER_CALIBRATION_FRAMES = 100


@dataclass(frozen=True)
class Peer:
    """`yolo.predict(source, **settings)` reaches whatever `detect` does not, and `path` serves its command line."""

    name: str
    path: Path
    yolo: Any
    settings: dict[str, Any]

    def detect(self, frame: NDArray[np.uint8], conf: float = DEFAULT_CONFIDENCE) -> Detections:
        result = self.yolo.predict(frame, conf=conf, **self.settings)[0]
        rows = result.boxes.data.cpu().numpy()
        stages = StageTimes(*(result.speed[stage] / 1e3 for stage in ("preprocess", "inference", "postprocess")))
        return Detections(rows[:, :4], rows[:, 4], rows[:, 5].astype(np.int32), stages)


def open_peer(
    model: Path, engine: Engine, folder: Path, calib: Path | None = None, checkpoint: Path | None = None
) -> Peer:
    """`model` is the ONNX file that `engine` was built from. INT8 needs `calib`, and a GPU needs `checkpoint`."""
    keep_peer_offline(folder)
    from ultralytics import YOLO

    size, batch, precision = engine.manifest.input_size, engine.manifest.batch, engine.manifest.requested_precision
    settings: dict[str, Any] = {"imgsz": size, "verbose": False}
    if engine.manifest.is_cpu:
        if precision == "fp32" and fastest_float() != "fp32":
            raise SoccerTrtError("The peer cannot be held to FP32 on a CPU with a 16-bit type. Use --precision fp16.")
        path, back_end = peer_for_cpu(model, size, folder, calib if precision == "int8" else None, batch), "OpenVINO"
        settings["device"] = "cpu"
    elif checkpoint is None or precision != "fp16":
        raise SoccerTrtError("On a GPU the peer runs in FP16 from its own checkpoint. Give --checkpoint MODEL.pt.")
    else:
        path, back_end = folder / "peer.pt", "PyTorch"
        path.write_bytes(checkpoint.read_bytes())
        settings |= {"device": 0, "quantize": 16}
        if is_installed(TENSORRT):
            path, back_end = Path(YOLO(path).export(format="engine", batch=batch, **settings)), "TensorRT"
    return Peer(
        f"Ultralytics {metadata.version('ultralytics')} + {back_end}", path, YOLO(path, task="detect"), settings
    )


def keep_peer_offline(folder: Path) -> None:
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=str(folder), YOLO_VERBOSE="false")
    import_openvino()
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # NNCF reports through it too.


def peer_for_cpu(path: Path, size: Sequence[int], folder: Path, calib: Path | None = None, batch: int = 1) -> Path:
    """The same ONNX in the folder layout of the peer's OpenVINO back end. With `calib`, in INT8."""
    import onnx.inliner
    import yaml

    openvino = import_openvino()
    source = onnx.load(path)
    model = openvino.Core().read_model(onnx.inliner.inline_local_functions(source).SerializeToString())
    model.reshape([batch, 3, *size])
    if calib is not None:
        model = quantise_for_peer(model, calib, size)
    exported = folder / f"{path.stem}-{size[0]}x{size[1]}-{batch}_openvino_model"
    openvino.save_model(model, exported / "peer.xml", compress_to_fp16=False)
    described = {entry.key: entry.value for entry in source.metadata_props}
    settings = {
        key: yaml.safe_load(described[key]) for key in ("task", "names", "stride", "end2end") if key in described
    }
    (exported / "metadata.yaml").write_text(yaml.safe_dump({**settings, "batch": batch, "imgsz": list(size)}))
    return exported


def quantise_for_peer(model: Any, calib: Path, size: Sequence[int]) -> Any:
    """NNCF on everything but the box decoding, which it would ruin."""
    import nncf

    def as_input(frame: NDArray[np.uint8]) -> NDArray[np.float32]:
        pixels = np.empty((size[0], size[1], 3), np.uint8)
        native.letterbox(frame, pixels)
        return np.asarray(pixels[None, ..., ::-1].transpose(0, 3, 1, 2) / 255, np.float32)

    decoding = [model.output(0).get_node().input_value(0).get_node()]
    for node in decoding:
        if node.get_type_name() != "Concat" or any(
            x.get_node().get_type_name() != "Reshape" for x in node.input_values()
        ):
            decoding += [x.get_node() for x in node.input_values() if x.get_node().get_type_name() != "Constant"]
    ignored = nncf.IgnoredScope(names=list({node.get_friendly_name() for node in decoding}), validate=False)
    frames = nncf.Dataset(list(read_user_frames(calib, PEER_CALIBRATION_FRAMES)[0]), as_input)
    preset = nncf.QuantizationPreset.MIXED
    return nncf.quantize(model, frames, preset=preset, subset_size=PEER_CALIBRATION_FRAMES, ignored_scope=ignored)
