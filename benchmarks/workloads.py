"""The models and files that `everything` times. Each is made once, and kept in a folder."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from benchmarks.peer import keep_peer_offline, peer_for_cpu
from benchmarks.video import repeated
from soccer_trt.benchmark.latency import load_frames
from soccer_trt.benchmark.paper.untrained import fit_batch_norms
from soccer_trt.builder.build import build
from soccer_trt.builder.options import BuildOptions
from soccer_trt.builder.targets import resolve_target
from soccer_trt.cli.terminal import say
from soccer_trt.export import export_onnx
from soccer_trt.models import load_weights

SIZE, SQUARE, SMALL = (384, 640), (640, 640), (64, 96)
CLIP_FRAMES, DATASET_IMAGES = 50, 48


class Model(NamedTuple):
    source: Path
    ours: Path
    peers: Path
    size: tuple[int, int]


def resized(frame: NDArray[np.uint8], width: int, height: int) -> NDArray[np.uint8]:
    return np.array(Image.fromarray(frame).resize((width, height), Image.Resampling.BILINEAR))


@dataclass(frozen=True)
class Workloads:
    folder: Path
    weights: Path
    source: Path | None

    @cached_property
    def frames(self) -> list[NDArray[np.uint8]]:
        return [resized(frame, 1920, 1080) for frame in load_frames(self.source)[:8]]

    def model(self, size: tuple[int, int] = SIZE, batch: int = 1) -> Model:
        def export(path: Path) -> None:
            export_onnx(load_weights(self.weights), path, size, batch)

        return self._built(self._kept(f"model-{size[0]}x{size[1]}-{batch}.onnx", export), size, batch)

    def stock_checkpoint(self, name: str) -> Path:
        """One of the peer's 80-class networks, untrained."""

        def save(path: Path) -> None:
            torch.manual_seed(0)
            yolo = self._yolo(f"{name}.yaml")
            fit_batch_norms(yolo.model, self.frames[:2], SIZE)
            torch.save({"model": yolo.model, "train_args": {}}, path)

        return self._kept(f"{name}.pt", save)

    def stock_model(self, name: str) -> Model:
        def export(path: Path) -> None:
            Path(self._yolo(self.stock_checkpoint(name)).export(format="onnx", imgsz=SIZE)).replace(path)

        return self._built(self._kept(f"stock-{name}.onnx", export), SIZE, 1)

    def image(self) -> Path:
        return self._kept("frame.jpg", Image.fromarray(self.frames[0][..., ::-1]).save)

    def images(self, count: int) -> Path:
        def fill(folder: Path) -> None:
            folder.mkdir()
            for index, frame in enumerate(self.frames):
                Image.fromarray(resized(frame, 160, 90)[..., ::-1]).save(folder / f"{index}.jpg")
            for index in range(len(self.frames), count):
                os.link(folder / f"{index % len(self.frames)}.jpg", folder / f"{index}.jpg")

        return self._kept(f"images-{count}", fill)

    def video(self, height: int, frames: int) -> Path:
        def pan(path: Path) -> None:
            width = height * 16 // 9
            scene = resized(self.frames[0], width + 2 * CLIP_FRAMES, height)
            with av.open(path, "w") as container:
                stream = container.add_stream("h264", 25, width=width, height=height)
                for left in range(0, 2 * CLIP_FRAMES, 2):
                    picture = av.VideoFrame.from_ndarray(scene[:, left : left + width].copy(), "bgr24")
                    container.mux(stream.encode(picture))
                container.mux(stream.encode(None))

        clip = self._kept(f"pan-{height}.mp4", pan)
        return self._kept(f"video-{height}-{frames}.mp4", partial(repeated, clip, frames // CLIP_FRAMES))

    def dataset(self, classes: list[str]) -> Path:
        """Its labels are as many as a match frame's, and mean nothing: it is only timed."""

        def fill(folder: Path) -> None:
            labels = "".join(f"{n % len(classes)} {(n + 1) / 24:.4f} 0.5 0.01 0.04\n" for n in range(23))
            for kind in ("images", "labels"):
                (folder / kind).mkdir(parents=True)
            for index in range(DATASET_IMAGES):
                Image.fromarray(self.frames[index % len(self.frames)][..., ::-1]).save(folder / f"images/{index}.jpg")
                (folder / f"labels/{index}.txt").write_text(labels)
            (folder / "data.yaml").write_text(f"train: images\nval: images\nnames: {classes}\n")

        return self._kept("dataset", fill) / "data.yaml"

    def _yolo(self, model: Path | str) -> Any:
        keep_peer_offline(self.folder)
        from ultralytics import YOLO

        return YOLO(model)

    def _built(self, source: Path, size: tuple[int, int], batch: int) -> Model:
        ours = partial(build, source, target=resolve_target("cpu"), options=BuildOptions(batch=batch))

        def peers(path: Path) -> None:
            peer_for_cpu(source, size, self.folder, batch=batch).replace(path)

        stem = source.stem
        return Model(source, self._kept(f"{stem}.built", ours), self._kept(f"{stem}_openvino_model", peers), size)

    def _kept(self, name: str, make: Callable[[Path], object]) -> Path:
        if not (path := self.folder / name).exists():
            say(f"Making {name}")
            unfinished = path.with_name(f"{os.getpid()}-{name}")
            make(unfinished)
            unfinished.replace(path)
        return path
