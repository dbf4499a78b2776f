import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from models.conftest import one_torch_thread  # noqa: F401


@pytest.fixture(autouse=True)
def exact_denormals():
    yield
    torch.set_flush_denormal(False)


@pytest.fixture
def drawn_dataset(tmp_path):
    """Frames of 64x96 on grass, each with a white ball and a dark player, who is labelled only if named."""

    def draw(name="data", frames=4, classes=("ball", "player")):
        folder, random = tmp_path / name, np.random.default_rng(0)
        for kind in "images", "labels":
            (folder / kind).mkdir(parents=True)
        for number in range(frames):
            image, lines = Image.new("RGB", (96, 64), (60, 130, 50)), []
            for kind, left, (w, h), colour in ("ball", 8, (8, 8), "white"), ("player", 52, (12, 24), "black"):
                x, y = left + random.integers(26), 6 + random.integers(28)
                ImageDraw.Draw(image).rectangle((x, y, x + w - 1, y + h - 1), colour)
                if kind in classes:
                    lines.append(f"{classes.index(kind)} {(x + w / 2) / 96} {(y + h / 2) / 64} {w / 96} {h / 64}\n")
            image.save(folder / f"images/m{number}.png")
            (folder / f"labels/m{number}.txt").write_text("".join(lines))
        (folder / "data.yaml").write_text(f"train: images\nval: images\nnames: [{', '.join(classes)}]\n")
        return folder

    return draw
