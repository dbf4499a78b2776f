import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gpu.oracles import cpu_letterbox, noise
from soccer_trt.doctor.kernel_runs import bare_worker, head_manifest, noise_frame
from soccer_trt.engine.pixel_formats import PIXEL_FORMATS

pytestmark = pytest.mark.gpu

NOTHING_PASSES = np.array([np.inf], np.float32)
VIEWS = {
    "packed": lambda frame: frame,
    "from RGB": lambda frame: frame[..., ::-1],
    "from BGRA": lambda frame: np.concatenate([frame, frame[..., :1]], axis=2)[..., :3],
    "cropped": lambda frame: np.pad(frame, [(1, 1), (2, 3), (0, 0)])[1:-1, 2:-3],
    "upside down": lambda frame: frame[::-1],
    "planar": lambda frame: np.ascontiguousarray(frame.transpose(2, 0, 1)).transpose(1, 2, 0),
    "one colour": lambda frame: np.broadcast_to(frame[0, 0], frame.shape),
}
frames = st.tuples(st.integers(1, 200), st.integers(1, 200), st.sampled_from(["packed"] * 4 + sorted(VIEWS)))


@given(
    st.sampled_from([(8, 8), (24, 40), (40, 16)]),
    st.lists(st.lists(frames, min_size=1, max_size=2), min_size=1, max_size=3),
)
@example((24, 40), [[(72, 120, "packed"), (96, 160, "from RGB")], [(1, 1, "packed")]])  # one row to a line, and two
@example((8, 8), [[(1, 16384, "packed"), (16384, 1, "packed")]])
def test_every_call_gives_the_cpu_kernels_bytes(gpu, size, calls):
    with bare_worker(gpu, head_manifest(size, [8], 1, batch=2), 1) as worker:
        for described in calls:
            batch = [VIEWS[view](noise(height, width, height)) for height, width, view in described]
            worker.run(batch, NOTHING_PASSES, 0.7)
            expected = [cpu_letterbox(frame, size) for frame in batch] + [np.full((*size, 3), 114)]
            np.testing.assert_array_equal(worker.read("pixels"), expected[:2])


@pytest.mark.parametrize(("height", "width", "rows"), [(1080, 1920, 360), (720, 1280, 720), (2160, 3840, 720)])
def test_broadcast_sizes_upload_only_the_rows_that_are_read(gpu, height, width, rows):
    frame = noise(height, width)
    with bare_worker(gpu, head_manifest((384, 640), [32], 1), 1) as worker:
        worker.run([frame], NOTHING_PASSES, 0.7)
        assert 16 * worker.launches.call.words == rows * width * 3
        np.testing.assert_array_equal(worker.read("pixels")[0], cpu_letterbox(frame, (384, 640)))


@st.composite
def described_frames(draw):
    name, height, width = (
        draw(st.sampled_from(sorted(PIXEL_FORMATS))),
        draw(st.integers(4, 200)),
        draw(st.integers(1, 200)),
    )
    turns = [] if name == "v210" else [{"rotation": 90}, {"rotation": 180}]
    options = draw(st.sampled_from([{}, {"field": "top"}, {"field": "bottom"}, {"display_size": (160, 90)}, *turns]))
    return noise_frame(name, height, width, full_range=draw(st.booleans()), **options)


@given(st.sampled_from([(8, 8), (24, 40)]), st.lists(described_frames(), min_size=2, max_size=2))
@example((8, 8), [noise_frame("nv12", 70, 9, field="bottom"), noise_frame("v210", 24, 24)])
@example((24, 40), [noise_frame("yuv420p", 6, 9, field="bottom"), noise_frame("p010le", 96, 160)])
def test_every_pixel_format_gives_the_cpu_kernels_bytes(gpu, size, batch):
    with bare_worker(gpu, head_manifest(size, [8], 1, batch=2), 1) as worker:
        worker.run(batch, NOTHING_PASSES, 0.7)
        np.testing.assert_array_equal(worker.read("pixels"), [cpu_letterbox(frame, size) for frame in batch])


@pytest.mark.parametrize(("name", "bytes_per_line"), [("nv12", 3840), ("v210", 5120)])
def test_broadcast_formats_are_uploaded_unconverted(gpu, name, bytes_per_line):
    frame = noise_frame(name, 1080, 1920)
    with bare_worker(gpu, head_manifest((384, 640), [32], 1), 1) as worker:
        worker.run([frame], NOTHING_PASSES, 0.7)
        assert 16 * worker.launches.call.words == 360 * bytes_per_line
        np.testing.assert_array_equal(worker.read("pixels")[0], cpu_letterbox(frame, (384, 640)))
