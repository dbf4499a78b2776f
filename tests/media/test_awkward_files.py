import json
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from clips import packet_positions, panning, write_video
from soccer_trt import DataError
from soccer_trt.engine.frame import Frame
from soccer_trt.engine.frames import letterbox
from soccer_trt.media.images import read_image
from soccer_trt.media.sources import find_media, read_all
from soccer_trt.media.video import read_video


def cases(shared, kind):
    folder = shared / "data/awkward"
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    return [(folder / name, case) for name, case in expected.items() if name.startswith(kind)]


def test_every_awkward_image_and_video_reads_as_displayed(shared, subtests):
    first = {"images": read_image(shared / "data/awkward/images/reference.jpg")}
    first["videos"] = next(read_video(shared / "data/awkward/videos/h264_bt709_limited.mp4")).bgr()
    for path, case in cases(shared, ("images", "videos")):
        with subtests.test(path.name):
            items = read(path)
            if case["outcome"] == "error":
                assert all(word in str(items[-1]) for word in case["mentions"])
                assert isinstance(items.pop(), DataError)
            assert len(items) == case.get("frames", int(case["outcome"] != "error"))
            sizes = case.get("sizes") or [[case.get("width"), case.get("height")]] * len(items)
            assert [[item.width, item.height] for item in items] == sizes
            if "pts" in case:
                assert [item.time for item in items] == pytest.approx([float(Fraction(time)) for time in case["pts"]])
            if items and ("pts" in case or case["outcome"] == "same as reference"):
                # Every other row, since an interlaced frame's second field is later.
                difference = (as_the_network_sees(items[0]) - first[path.parent.name])[::2]
                assert np.abs(difference).mean() < 4
                assert np.abs(difference.mean((0, 1))).max() < 2


def read(path):
    """The frames, and then any error."""
    errors = []
    return [*read_all([path], errors.append), *errors]


def as_the_network_sees(frame):
    pixels = np.empty((frame.height, frame.width, 3), np.uint8)
    letterbox(frame.pixels, pixels)
    return pixels.astype(int)


@pytest.mark.parametrize(
    ("height", "tags", "yuv"),
    [
        (720, {}, (63, 102, 240)),
        (480, {}, (81, 90, 240)),
        (480, {"colorspace": 1}, (63, 102, 240)),
        (720, {"colorspace": 6, "color_range": 2}, (76, 85, 255)),
    ],
)
def test_pure_red_in_each_matrix_and_range(tmp_path, height, tags, yuv):
    planes = np.concatenate(
        [np.full(height * 64 // part, level, np.uint8) for part, level in zip((1, 4, 4), yuv, strict=True)]
    )
    frame = av.VideoFrame.from_ndarray(planes.reshape(-1, 64), "yuv420p")
    (red,) = read(write_video(tmp_path / "red.mkv", [frame], "ffv1", **tags))
    assert isinstance(red.pixels, Frame)
    for pixels in (as_the_network_sees(red), red.bgr().astype(int)):
        assert np.abs(pixels[9, 9] - (0, 0, 255)).max() <= 3


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv", "clip.avi"])
@pytest.mark.parametrize("inside_packet", [0, 50])
def test_a_cut_file_is_an_error_after_its_frames(tmp_path, name, inside_packet):
    noise = np.random.default_rng(0).integers(0, 256, (100, 32, 32, 3), np.uint8)
    options = {"movflags": "faststart"} if name.endswith("mp4") else None
    path = write_video(tmp_path / name, [av.VideoFrame.from_ndarray(frame) for frame in noise], options=options)
    assert len(list(read_video(path))) == 100
    path.write_bytes(path.read_bytes()[: packet_positions(path)[40] + inside_packet])
    *frames, error = read(path)
    assert (len(frames), type(error)) == (40, DataError)


def test_sixteen_bit_grey_is_scaled(tmp_path):
    Image.fromarray(np.full((4, 4), 0x8000, np.uint16)).save(tmp_path / "grey.png")
    assert read_image(tmp_path / "grey.png").tolist() == [[[128] * 3] * 4] * 4


def test_folders_and_patterns(tmp_path):
    for name in ("a[1].jpg", "B.PNG", "._a.jpg", "notes.txt", "half/c.mp4", ".thumbs/d.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "half/loop").symlink_to(tmp_path)

    def names(*sources):
        return [path.name for path in find_media([str(tmp_path / source) for source in sources])]

    assert names(".") == ["B.PNG", "a[1].jpg", "c.mp4"]
    assert names("*/*.mp4", "a[1].jpg", "*.jpg") == ["c.mp4", "a[1].jpg"]
    for source in ("missing.jpg", "*.txt"):
        with pytest.raises(DataError, match=r"missing\.jpg: no such|txt: holds no images"):
            names(source)


def grain(count, width):
    return [
        av.VideoFrame.from_ndarray(frame)
        for frame in np.random.default_rng(0).integers(0, 256, (count, 48, width, 3), np.uint8)
    ]


@pytest.mark.parametrize("codec", ["mpeg2video", "libx264"])
def test_a_broadcast_recording_may_start_between_keyframes(tmp_path, codec):
    path = write_video(tmp_path / "air.ts", grain(1, 64) * 60, codec, gop_size=15, max_b_frames=0)
    whole = [frame.time for frame in read(path)]
    path.write_bytes(path.read_bytes()[packet_positions(path)[5] :])
    assert [frame.time for frame in read(path)] == whole[15:]


def test_the_pixel_shape_may_change_on_the_way(tmp_path):
    parts = [
        write_video(tmp_path / "part.ts", grain(9, width), "libx264", sample_aspect_ratio=aspect).read_bytes()
        for width, aspect in ((48, Fraction(4, 3)), (96, Fraction(1)))
    ]
    (tmp_path / "air.ts").write_bytes(b"".join(parts))
    assert [frame.width for frame in read(tmp_path / "air.ts")] == [64] * 9 + [96] * 9


@pytest.mark.parametrize("codec", ["mpeg2video", "libx264"])
def test_a_frame_cut_short_in_a_broadcast_is_an_error(tmp_path, codec):
    path = write_video(tmp_path / "air.ts", grain(20, 320), codec, max_b_frames=0)
    path.write_bytes(path.read_bytes()[: packet_positions(path)[10] + 2 * 188])
    *frames, error = read(path)
    assert (len(frames) in (9, 10), type(error)) == (True, DataError)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_turned_and_mirrored_video_with_wide_pixels(tmp_path, degrees, mirrored):
    def displayed(name, prepare=None):
        aspect = Fraction(3, 2)
        return read(write_video(tmp_path / name, panning(1), prepare=prepare, sample_aspect_ratio=aspect))[0]

    frame = displayed("turned.mp4", lambda _, stream: stream.set_display_rotation(degrees, hflip=mirrored))
    expected = np.rot90(displayed("plain.mp4").bgr(), degrees // 90)[:, :: -1 if mirrored else 1]
    assert sorted(expected.shape) == [3, 48, 96]
    assert np.array_equal(frame.bgr(), expected)
    assert np.median(np.abs(as_the_network_sees(frame) - expected)) <= 2  # The two blend chroma differently.


@pytest.mark.parametrize(
    "pix_fmt", ["gray", "yuv411p", "yuv444p", "yuv422p10le", "yuva420p", "bgr0", "bgra", "gbrp10le"]
)
def test_any_decoded_pixel_format(tmp_path, pix_fmt):
    colour = (90, 90, 90) if pix_fmt == "gray" else (200, 90, 30)
    flat = av.VideoFrame.from_ndarray(np.full((30, 44, 3), colour, np.uint8), "bgr24")
    (frame,) = read(write_video(tmp_path / "flat.mkv", [flat], "ffv1", pix_fmt=pix_fmt))
    assert np.abs(as_the_network_sees(frame) - colour).max() <= 3


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
@pytest.mark.parametrize("packet", [4, 5, 6])
def test_no_frame_predicted_from_a_damaged_one_is_given(tmp_path, codec, packet):
    encoder = {"x264-params": "b-adapt=0:scenecut=0"} if codec == "libx264" else None
    path = write_video(tmp_path / "clip.ts", grain(12, 320), codec, encoder=encoder, max_b_frames=2)
    sound, data, positions = read(path), path.read_bytes(), packet_positions(path)
    path.write_bytes(data[: positions[packet] + 2 * 188] + data[positions[packet + 1] :])
    *frames, error = read(path)
    assert (4 <= len(frames) <= packet, type(error)) == (True, DataError)
    for threads in 1, 3:  # As batch's workers decode.
        with pytest.raises(DataError, match=f"after {len(frames)} frames"):
            list(read_video(path, threads))
    assert all(np.array_equal(frame.bgr(), right.bgr()) for frame, right in zip(frames, sound, strict=False))


@pytest.mark.parametrize(("order", "level"), [("tff", 40), ("bff", 200)])
def test_an_interlaced_frame_is_its_earlier_field(tmp_path, order, level):
    woven = np.full((48, 64, 3), 40, np.uint8)
    woven[1::2] = 200
    encoder = {"x264-params": f"{order}=1"}
    (frame,) = read(write_video(tmp_path / "i.ts", [av.VideoFrame.from_ndarray(woven)], "libx264", encoder=encoder))
    for pixels in (as_the_network_sees(frame), frame.bgr().astype(int)):
        assert pixels.shape == woven.shape
        assert np.abs(pixels - level).max() <= 4
