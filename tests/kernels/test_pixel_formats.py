import ctypes
import mmap
import pickle

import av
import cv2
import numpy as np
import pytest

from packed_frames import FORMATS, decoded_by_ffmpeg, encode, pack, packed_frame, random_codes
from soccer_trt import Engine, Frame
from soccer_trt.engine.pixel_formats import PIXEL_FORMATS
from soccer_trt.kernels import native

each_format = pytest.mark.parametrize("name", FORMATS)


def bars(height, width):
    """The eight colours at 100% over the same at 75%."""
    colours = np.array([[index >> bit & 1 for bit in range(3)] for index in range(8)])
    return np.uint8([255 * colours, 191 * colours]).repeat(height // 2, 0).repeat(width // 8, 1)


def as_bgr(frame, size=None):
    pixels = np.empty((*(size or (frame.height, frame.width)), 3), np.uint8)
    frame.letterbox(pixels)
    return pixels.astype(int)


@each_format
@pytest.mark.parametrize("matrix", ["bt601", "bt709"])
@pytest.mark.parametrize("full_range", [False, True])
def test_colour_bars_are_within_two_levels_of_ffmpegs(name, matrix, full_range):
    drawn = bars(32, 1280)  # v210's rows are padded at this width
    buffer, _ = pack(name, encode(name, drawn, matrix, full_range))
    frame = getattr(Frame, name)(buffer, width=1280, height=32, matrix=matrix, full_range=full_range)
    theirs = decoded_by_ffmpeg(name, buffer, 32, 1280, matrix, full_range)
    assert np.abs(as_bgr(frame) - theirs).max() <= 2
    assert np.abs(as_bgr(frame) - drawn).max() <= 2
    assert np.abs(as_bgr(frame, (16, 640)) - cv2.resize(theirs, (640, 16))).max() <= 2


@pytest.mark.parametrize(("height", "matrix"), [(576, "bt601"), (718, "bt601"), (720, "bt709")])
def test_the_matrix_follows_the_height(height, matrix):
    drawn = bars(height, 16)
    assert np.abs(as_bgr(packed_frame("uyvy", encode("uyvy", drawn, matrix, False))) - drawn).max() <= 2


@pytest.mark.parametrize("name", sorted(PIXEL_FORMATS.keys() - {"v210"}))
def test_a_decoders_planes_are_read_in_place(name):
    drawn = bars(36, 208)
    decoded = av.VideoFrame.from_ndarray(drawn, "bgr24").reformat(format=name, interpolation="POINT")
    frame = Frame.from_planes(name, decoded.planes, 208, 36, strides=[plane.line_size for plane in decoded.planes])
    assert [plane.ctypes.data for plane in frame.planes] == [plane.buffer_ptr for plane in decoded.planes]
    del decoded
    assert np.abs(as_bgr(frame) - drawn).max() <= 3  # swscale's own rounding, on the way in


@each_format
@pytest.mark.parametrize(("field", "colour"), [("top", (0, 0, 255)), ("bottom", (255, 0, 0))])
def test_a_field_takes_nothing_from_the_other(name, field, colour):
    top, bottom = (encode(name, np.full((12, 48, 3), each), "bt601", False) for each in ((0, 0, 255), (255, 0, 0)))
    woven = [np.stack(pair, 1).reshape(-1, pair[0].shape[1]) for pair in zip(top, bottom, strict=True)]
    frame = packed_frame(name, woven, field=field)
    assert (frame.width, frame.height) == (48, 24) and np.abs(as_bgr(frame) - colour).max() <= 2


def mapped(rows):
    memory = mmap.mmap(-1, rows.size)
    memory.write(rows.tobytes())
    return memory


HOLDERS = {
    "bytes": lambda rows: rows.tobytes(),
    "bytearray": lambda rows: bytearray(rows.tobytes()),
    "memoryview": lambda rows: memoryview(rows.tobytes()),
    "ctypes": lambda rows: (ctypes.c_char * rows.size).from_buffer_copy(rows),
    "mmap": mapped,
    "a page too long": lambda rows: rows.tobytes() + bytes(4096),
    "rows": lambda rows: rows,
    "one row": lambda rows: rows.reshape(1, -1),
    "one column": lambda rows: rows.reshape(-1, 1),
    "a crop": lambda rows: np.pad(rows, [(1, 1), (3, 5)])[1:-1, 3:-5],
    "stored bottom up": lambda rows: rows[::-1].copy()[::-1],
    "stored by columns": np.asfortranarray,
}


@each_format
@pytest.mark.parametrize("holder", HOLDERS)
def test_any_holder_of_the_bytes_gives_the_same_picture(name, holder):
    channels = random_codes(name, 12, 20)
    buffer, stride = pack(name, channels)
    frame = getattr(Frame, name)(HOLDERS[holder](buffer.reshape(-1, stride)), width=20, height=12)
    assert np.array_equal(as_bgr(frame), as_bgr(packed_frame(name, channels)))


def test_an_array_tells_its_own_stride_and_size():
    bgr = np.random.default_rng(0).integers(0, 256, (12, 20, 3), np.uint8)
    for frame in Frame.rgb(bgr[..., ::-1]), Frame.bgra(cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA)):
        assert np.array_equal(as_bgr(frame), bgr)
    channels = random_codes("p010", 12, 20)
    padded = pack("p010", channels, 24)[0].view("<u2").reshape(18, 32)
    assert np.array_equal(as_bgr(Frame.p010(padded, 20, 12)), as_bgr(packed_frame("p010", channels)))


def test_a_frame_borrows_its_buffer_and_a_copy_does_not():
    buffer, stride = pack("nv12", random_codes("nv12", 12, 20), 12)
    frame = Frame.nv12(buffer, 20, 12, stride=stride, field="bottom", timestamp=7)
    before, copies = as_bgr(frame), [frame.copy(), pickle.loads(pickle.dumps(frame))]
    buffer[:] = 0
    assert not np.array_equal(as_bgr(frame), before)
    assert all(np.array_equal(as_bgr(copy), before) and copy.timestamp == 7 for copy in copies)


NV12 = np.zeros((1620, 1920), np.uint8)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Frame.nv12(NV12[:1080], 1920, 1080), ValueError, "too short.*3110400 bytes, and it has 2073600"),
        (lambda: Frame.nv12(NV12[:-1, :1280], 1280, 1080), ValueError, "too short"),
        (lambda: Frame.nv12(bytes(2048 * 1620), 1920, 1080), ValueError, "too long.*give the stride"),
        (lambda: Frame.nv12(bytes(1920 * 1632), 1920, 1080, stride=1920), ValueError, "gap between its planes"),
        (lambda: Frame.p010(NV12, 1920, 1080), ValueError, "takes 3840 bytes, but the stride is 1920"),
        (lambda: Frame.nv12(NV12, 1920, 1080, stride=-1920), ValueError, "stride"),
        (lambda: Frame.nv12(NV12, 1920, 1080, stride=2**70), ValueError, "too short"),
        (lambda: Frame.nv12(NV12[:, :1280], 1280, 1080, stride=1280), ValueError, "Leave stride out"),
        (lambda: Frame.nv12(np.uint16(NV12), 1920, 1080), TypeError, "uint16"),
        (lambda: Frame.p010(NV12.astype(">u2"), 1920, 1080), TypeError, ">u2"),
        (lambda: Frame.bgra(np.zeros((4, 4, 4), np.float32)), TypeError, "float32"),
        (lambda: Frame.rgb(np.zeros((4, 4, 4), np.uint8)), ValueError, "shape"),
        (lambda: Frame.uyvy(np.zeros((4, 4, 3), np.uint8), 4, 4), ValueError, "shape"),
        (lambda: Frame.rgb(bytes(48)), TypeError, "width and height"),
        (lambda: Frame.nv12("frame.yuv", 4, 4), TypeError, "not str"),
        (lambda: Frame.nv12(NV12, 0, 1080), ValueError, "sides"),
        (lambda: Frame.nv12(NV12, 1920.0, 1080), TypeError, "integers"),
        (lambda: Frame.nv12(NV12, 1920, 1080, matrix="srgb"), ValueError, "bt709"),
        (lambda: Frame.nv12(NV12, 1920, 1080, full_range="limited"), ValueError, "True or False"),
        (lambda: Frame.nv12(NV12, 1920, 1080, field="odd"), ValueError, "'top'"),
        (lambda: Frame.nv12(bytes(12), 4, 2, field="bottom"), ValueError, "lines"),
        (lambda: Frame.from_planes("pal8", [NV12], 4, 4), ValueError, "yuv420p"),
        (lambda: Frame.from_planes("nv12", [NV12], 4, 4), ValueError, "2 planes"),
        (lambda: Frame.from_planes("rgb24", [NV12], 4, 4, rotation=45), ValueError, "multiple of 90"),
        (lambda: Frame.from_planes("rgb24", [NV12], 4, 4, rotation=90, field="top"), ValueError, "rotated"),
    ],
)
def test_a_wrong_description_is_refused(make, error, message):
    with pytest.raises(error, match=message):
        make()


def test_the_kernel_checks_the_planes_itself():
    frame = packed_frame("nv12", random_codes("nv12", 12, 20))
    luma, chroma = frame.planes
    for planes in (luma[1:], chroma), (luma, chroma[:, 1:]):
        with pytest.raises(ValueError, match="outside its plane"):
            as_bgr(Frame(frame.layout, planes))
    with pytest.raises(ValueError, match="outside the plane"):
        native.copy_rows(luma, np.int32([12]), np.empty((1, 20), np.uint8))


def test_a_bare_buffer_is_never_taken_for_a_picture(tiny_artefact):
    with Engine(tiny_artefact) as engine:
        for bare in NV12, NV12[..., None], NV12.ravel(), NV12.tobytes(), NV12.view("<u2"), NV12.reshape(1620, -1, 2):
            with pytest.raises((TypeError, ValueError), match=r"Frame\.nv12"):
                engine.detect(bare)


def unmatched(found, among, confident=0.4, slack=2.5):
    """The confident boxes that have no box of their class within `slack` pixels on each side."""
    near = np.abs(found.xyxy[:, None] - among.xyxy).max(2) <= slack
    return int((~(near & (found.class_id[:, None] == among.class_id)).any(1) & (found.confidence > confident)).sum())


def test_real_frames_give_the_bgr_frames_detections(shared, shared_artefact):
    bgr = cv2.imread(str(min((shared / "data/players-1080p").rglob("*.jpg"))))
    with Engine(shared_artefact("wcc-yolo-384x640")) as engine:
        expected = engine.detect(bgr)
        assert len(expected.xyxy) > 15
        for name in FORMATS:
            channels = encode(name, bgr, "bt709", False)
            found = engine.detect(packed_frame(name, channels))
            assert (unmatched(found, expected), unmatched(expected, found)) == (0, 0), name
        # A field has half the rows, so its boxes are less exact, but they are in the frame's pixels.
        found = engine.detect(packed_frame("uyvy", encode("uyvy", bgr, "bt709", False), field="bottom"))
        assert unmatched(expected, found, confident=0.6, slack=5) == 0
