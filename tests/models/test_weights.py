import copy
import functools
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import safetensors.torch
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from models.torch_blocks import noise
from soccer_trt.errors import ModelError
from soccer_trt.models import ARCHITECTURES, Detector, WTConv, load_weights, save_weights, torch_archive
from soccer_trt.models.head import Detect

NAMES = ("ball", "gardien d'équipe")


@pytest.fixture
def model():
    torch.manual_seed(0)
    return Detector("wcc-yolo", NAMES).eval()


def checkpoint(folder, model, **entries):
    """Save as Ultralytics does: the whole module in FP16, with each layer's sources in `f`."""
    saved = copy.deepcopy(model).half()
    saved.names = dict(enumerate(model.names))
    for layer, sources in zip(saved.model, model.sources, strict=True):
        layer.f = sources[0] if len(sources) == 1 else sources
    torch.save({"model": saved, "ema": None, **entries}, folder / "best.pt")
    return folder / "best.pt"


def assert_same(loaded, model):
    assert loaded.names == model.names
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)
    x = noise(2, 3, 64, 96)
    with torch.no_grad():  # Batch statistics keep an untrained network's signal alive to its last layer.
        assert torch.equal(loaded.train()(x), model.train()(x))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_safetensors_round_trip(architecture, tmp_path):
    model = Detector(architecture, NAMES).to(memory_format=torch.channels_last)
    save_weights(model, tmp_path / "w.safetensors")
    loaded = load_weights(tmp_path / "w.safetensors")
    assert loaded.architecture == architecture
    assert_same(loaded, model.to(memory_format=torch.contiguous_format))


def wavelets_in_both_steps(model):
    for unit, width in (model.model[2].m[0], 16), (model.model[6].m[0].m[1], 32):
        unit.cv1, unit.cv2 = WTConv(width), WTConv(width)


def bare_wavelet(model):
    model.model[13].m[0] = WTConv(64)


def three_levels_of_kernel_three(model):
    model.model[8].m[0].m[0].cv2 = WTConv(64, 3, 3)


def older_and_wider_class_branch(model):
    model.model[-1] = Detect(model.head.widths, model.head.strides, len(NAMES), hidden=80, separable=False)


def unactivated_pooling(model):
    model.model[9].cv1.act = nn.Identity()


@pytest.mark.parametrize(
    "vary",
    [
        wavelets_in_both_steps,
        bare_wavelet,
        three_levels_of_kernel_three,
        older_and_wider_class_branch,
        unactivated_pooling,
    ],
)
def test_community_variants_are_imported_and_saved(vary, model, tmp_path):
    vary(model)
    imported = load_weights(checkpoint(tmp_path, model))
    save_weights(imported, tmp_path / "w.safetensors", torch.float16)
    for loaded in imported, load_weights(tmp_path / "w.safetensors"):
        assert_same(loaded, copy.deepcopy(model).half().float())


def test_averaged_weights_are_preferred(model, tmp_path):
    averaged = Detector("yolo11n", NAMES)
    assert load_weights(checkpoint(tmp_path, model, ema=averaged)).architecture == "yolo11n"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda m: m.model[2].m[0].add_module("wtconv", WTConv(16)), r"unknown keys: model\.2\.m\.0\.wtconv\."),
        (lambda m: delattr(m.model[20].ca, "fc2"), r"missing keys: model\.20\.ca\.fc2\.weight"),
        (lambda m: setattr(m.model[0], "conv", nn.Conv2d(3, 32, 3, bias=False)), r"model\.0\.conv\.weight \[32, 3,"),
        (lambda m: m.model[6].m[0].m[0].cv2.iwt_filter.neg_(), r"Haar.*model\.6\.m\.0\.m\.0\.cv2\.iwt_filter"),
        (lambda m: m.head.dfl.conv.weight.add_(1), r"model\.30\.dfl\.conv\.weight"),
        (lambda m: m.model[3].bn.running_var.fill_(1e6), r"infinite.*model\.3\.bn\.running_var"),
        (lambda m: setattr(m.model[1], "act", nn.ReLU()), r"model\.1\.act is ReLU, not SiLU"),
        (lambda m: setattr(m.model[1].conv, "stride", (1, 1)), r"model\.1\.conv\.stride is \(1, 1\)"),
        (lambda m: setattr(m.model[13].m[0], "add", False), r"model\.13\.m\.0\.add is False"),
        (lambda m: setattr(m.model[11], "mode", "bilinear"), r"model\.11\.mode is bilinear"),
        (lambda m: m.sources[30].__setitem__(0, 19), r"model\.30 reads layers \[19, 23"),
        (lambda m: setattr(m, "names", ("ball",)), r"wrong shapes: model\.30\.cv3\.0\.2\.weight"),
        (lambda m: setattr(m, "names", ()), "names 0 classes"),
    ],
)
def test_what_cannot_be_mapped_is_refused_by_name(spoil, message, model, tmp_path):
    spoil(model)
    with pytest.raises(ModelError, match=rf"best\.pt: .*{message}"):
        load_weights(checkpoint(tmp_path, model))


class TouchesAFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_loading_calls_nothing_that_the_pickle_names(model, tmp_path):
    marker = tmp_path / "marker"
    model.model[6].transform = functools.partial(print, TouchesAFile(marker))
    path = checkpoint(tmp_path, model, extra=TouchesAFile(marker))
    marker.unlink(missing_ok=True)
    assert load_weights(path).architecture == "wcc-yolo"
    assert not marker.exists()
    torch.load(path, weights_only=False)
    assert marker.exists(), "an ordinary load must set the marker off"


def test_real_checkpoints_load_without_ultralytics(shared):
    script = (
        "import sys; sys.modules['ultralytics'] = None; from soccer_trt.models import load_weights;"
        "print([(m.architecture, m.names[0]) for m in map(load_weights, sys.argv[1:])])"
    )
    paths = [shared / "models" / name for name in ("yolo11n.pt", "wcc-yolo.pt")]
    output = subprocess.check_output([sys.executable, "-c", script, *paths], text=True)
    assert output.strip() == "[('yolo11n', 'ball'), ('wcc-yolo', 'ball')]"


def test_loading_leaves_the_random_state_alone(model, tmp_path):
    path, before = checkpoint(tmp_path, model), torch.get_rng_state()
    load_weights(path)
    assert torch.equal(torch.get_rng_state(), before)


def test_other_files_are_refused_with_the_cause(model, tmp_path):
    save_weights(model, tmp_path / "whole.safetensors")
    (tmp_path / "cut.safetensors").write_bytes((tmp_path / "whole.safetensors").read_bytes()[:-9])
    (tmp_path / "cut.pt").write_bytes(checkpoint(tmp_path, model).read_bytes()[:100_000])
    (tmp_path / "empty.pt").touch()
    torch.save(model.state_dict(), tmp_path / "state.pt")
    safetensors.torch.save_file({"x": torch.zeros(1)}, tmp_path / "foreign.safetensors")
    safetensors.torch.save_file({}, tmp_path / "newer.safetensors", {"soccer_trt": json.dumps({"format_version": 2})})
    looped = nn.Module()
    looped.itself = looped
    torch.save({"model": looped}, tmp_path / "looped.pt")
    with (tmp_path / "huge.pt").open("wb") as file:
        file.truncate(torch_archive.LARGEST_CONTENT_BYTES + 1)
    causes = {
        "absent.pt": "no such file",
        "empty.pt": "is neither",
        "cut.pt": "cannot be read as a PyTorch checkpoint",
        "state.pt": "holds no model",
        "looped.pt": "nests them",
        "huge.pt": "is over 1024 MiB",
        "cut.safetensors": "is a damaged",
        "foreign.safetensors": "was not saved by soccer-trt",
        "newer.safetensors": "has weights format 2",
    }
    for name, cause in causes.items():
        with pytest.raises(ModelError, match=f"{name}: .*{cause}"):
            load_weights(tmp_path / name)


def test_a_tensor_too_large_for_fp16_is_kept_whole(model, tmp_path):
    model.model[3].bn.running_var.fill_(1e6)
    save_weights(model, tmp_path / "w.safetensors", torch.float16)
    assert (load_weights(tmp_path / "w.safetensors").model[3].bn.running_var == 1e6).all()


def test_diverged_weights_are_not_saved(model, tmp_path):
    model.model[3].bn.running_var.fill_(torch.nan)
    with pytest.raises(ModelError, match=r"model\.3\.bn\.running_var"):
        save_weights(model, tmp_path / "w.safetensors", torch.float16)
    assert not any(tmp_path.iterdir())


def test_views_and_types_are_read_as_torch_reads_them(tmp_path):
    whole = noise(4, 6)
    saved = {"view": whole[1:, ::2].T, "bf16": whole.bfloat16(), "count": torch.tensor(7), "none": torch.zeros(0)}
    torch.save(saved, tmp_path / "t.pt")
    torch.testing.assert_close(torch_archive.read_torch_archive(tmp_path / "t.pt"), saved, rtol=0, atol=0)


def rewrite(path, ending, change):
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in entries.items():
            archive.writestr(name, change(data) if name.endswith(ending) else data)


def test_a_tensor_larger_than_its_storage_is_refused(tmp_path):
    torch.save({"x": torch.zeros(100)}, tmp_path / "t.pt")
    rewrite(tmp_path / "t.pt", "/data/0", lambda data: data[:40])
    with pytest.raises(ModelError, match="out of bounds"):
        torch_archive.read_torch_archive(tmp_path / "t.pt")


@settings(max_examples=25)
@given(place=st.floats(0, 1, exclude_max=True), byte=st.integers(0, 255))
def test_a_damaged_pickle_only_ever_raises_our_error(place, byte, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "damaged.pt"
    block = nn.Conv2d(1, 1, 1)
    block.names = {0: "ball"}
    torch.save({"model": block}, path)
    rewrite(path, "data.pkl", lambda d: d[: int(place * len(d))] + bytes([byte]) + d[int(place * len(d)) + 1 :])
    with pytest.raises(ModelError, match=r"damaged\.pt"):
        load_weights(path)
