"""A YOLO dataset whose labels are the tiny model's own detections."""

import numpy as np
from PIL import Image

from soccer_trt import Engine
from tiny_model import blotches


def write_dataset(folder, artefact, images=10):
    with Engine(artefact) as engine:
        for first_seed, split in ((0, "train"), (images, "val")):
            for kind in ("images", "labels"):
                (folder / kind / split).mkdir(parents=True)
            for seed in range(first_seed, first_seed + images):
                frame = blotches(seed)
                Image.fromarray(frame[..., ::-1]).save(folder / f"images/{split}/{seed}.png")
                found = engine.detect(frame)
                start, end = np.split(found.xyxy / np.tile(frame.shape[1::-1], 2), 2, axis=1)
                rows = np.column_stack([found.class_id, (start + end) / 2, end - start])[(end > start).all(1)]
                np.savetxt(folder / f"labels/{split}/{seed}.txt", rows, "%g")
        (folder / "data.yaml").write_text(f"train: images/train\nval: images/val\nnames: {list(engine.classes)}\n")
    return folder / "data.yaml"
