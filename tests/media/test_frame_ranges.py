import zlib
from dataclasses import replace
from itertools import accumulate

import numpy as np
import pytest

from clips import packet_positions, panning, write_video
from soccer_trt import DataError
from soccer_trt.media import frame_ranges
from soccer_trt.media.frame_ranges import plan_ranges, read_range
from soccer_trt.media.sources import read_frames

COUNT = 70
CLOSED = {"x264-params": "keyint=10:bframes=3:b-adapt=0:scenecut=0"}
OPEN = {"x264-params": "keyint=10:bframes=3:b-adapt=0:scenecut=0:open-gop=1"}
HEVC = {"x265-params": "keyint=10:bframes=3:b-adapt=0:scenecut=0:log-level=none:pools=none", "preset": "ultrafast"}
UNEVEN = list(accumulate(np.random.default_rng(0).integers(10, 90, COUNT).tolist()))
KINDS = {
    "closed.mp4": {"codec": "libx264", "encoder": CLOSED},
    "open.mp4": {"codec": "libx264", "encoder": OPEN},
    "open.mkv": {"codec": "libx264", "encoder": OPEN},
    "open.ts": {"codec": "libx264", "encoder": OPEN},
    "open.flv": {"codec": "libx264", "encoder": OPEN},
    "closed.avi": {"codec": "libx264", "encoder": CLOSED},
    "uneven.mp4": {"codec": "libx264", "encoder": OPEN, "times": UNEVEN},
    "uneven.mkv": {"codec": "libx264", "encoder": OPEN, "times": UNEVEN},
    "edited.mp4": {"codec": "libx264", "encoder": OPEN, "times": list(range(-280, 40 * COUNT - 280, 40))},
    "wrapping.ts": {
        "codec": "libx264",
        "encoder": CLOSED,
        "times": [2**33 // 90 + 40 * (n - 30) for n in range(COUNT)],
    },
    "fragmented.mp4": {"codec": "libx264", "encoder": CLOSED, "options": {"movflags": "frag_keyframe+empty_moov"}},
    "refresh.mp4": {"codec": "libx264", "encoder": {"x264-params": "keyint=10:intra-refresh=1:bframes=0"}},
    "hevc.mp4": {"codec": "libx265", "encoder": HEVC},
    "hevc.ts": {"codec": "libx265", "encoder": HEVC},
    "mpeg2.ts": {"codec": "mpeg2video", "gop_size": 9, "max_b_frames": 2},
    "mpeg2.mxf": {"codec": "mpeg2video", "gop_size": 9, "max_b_frames": 2},
    "mpeg2.mpg": {"codec": "mpeg2video", "gop_size": 9, "max_b_frames": 2},
    "mpeg4.avi": {"codec": "mpeg4", "gop_size": 9, "max_b_frames": 2},
    "vp9.webm": {"codec": "libvpx-vp9", "gop_size": 10, "encoder": {"cpu-used": "8"}},
    "prores.mov": {"codec": "prores", "pix_fmt": "yuv422p10le"},
}


def clip(folder, name, **changes):
    return write_video(folder / name, panning(COUNT), **KINDS[name] | changes)


def outcome(readers):
    """Each frame's number, time and pixels, and then any error."""
    seen = []
    try:
        for frames in readers:
            for frame in frames:
                seen.append((frame.index, frame.time, zlib.crc32(frame.bgr().tobytes())))
    except DataError as error:
        seen.append(str(error))
    return seen


def check_ranges(path, length):
    whole, ranges = outcome([read_frames(path)]), plan_ranges(path, length)
    assert outcome(read_range(path, span) for span in ranges) == whole
    return whole, ranges


@pytest.mark.parametrize("name", KINDS)
def test_ranges_give_what_a_whole_read_gives(tmp_path, name):
    whole, ranges = check_ranges(clip(tmp_path, name), 9)
    times = [time for _, time, _ in whole]
    assert times == sorted(set(times))
    assert len(whole) == (63 if name == "edited.mp4" else COUNT)
    assert [span.start for span in ranges] == list(range(0, len(whole), 9))


@pytest.mark.parametrize("name", [name for name in KINDS if not name.endswith((".avi", ".mpg"))])
def test_neither_planning_nor_a_late_range_decodes_the_whole_file(tmp_path, monkeypatch, name):
    path, from_start, read_video = clip(tmp_path, name), [], frame_ranges.read_video
    monkeypatch.setattr(frame_ranges, "read_video", lambda *a: (from_start.append(1) or p for p in read_video(*a)))
    ranges = plan_ranges(path, 9)
    assert len(from_start) < 30
    from_start.clear()
    assert all(list(read_range(path, span)) for span in ranges[3:])
    assert not from_start


@pytest.mark.parametrize("name", ["open.ts", "hevc.ts", "mpeg2.ts"])
def test_recordings_that_start_anywhere_or_are_joined(tmp_path, name):
    path = clip(tmp_path, name)
    recording = path.read_bytes()
    path.write_bytes(recording[packet_positions(path)[4] :])
    assert 55 < len(check_ranges(path, 11)[0]) < COUNT
    path.write_bytes(recording * 2)
    assert len(check_ranges(path, 31)[0]) == 2 * COUNT


@pytest.mark.parametrize("name", ["open.mp4", "hevc.mp4", "open.mkv", "mpeg2.mxf"])
@pytest.mark.parametrize("packet", range(38, 42))
def test_a_cut_file_gives_its_first_frames_with_no_gap_and_then_an_error(tmp_path, name, packet):
    path = clip(tmp_path, name, options={"movflags": "faststart"} if name.endswith("mp4") else None)
    sound = outcome([read_frames(path)])
    path.write_bytes(path.read_bytes()[: packet_positions(path)[packet] + 9 * (packet % 2)])
    *frames, error = check_ranges(path, 8)[0]
    # An MXF file loses its index, and with it the offset of its times.
    step = 2 if name.endswith("mxf") else 1
    assert [frame[::step] for frame in frames] == [frame[::step] for frame in sound[: len(frames)]]
    assert packet - 3 <= len(frames) <= packet
    assert f"cut off after {len(frames)} frames" in error


def test_a_range_that_is_not_as_planned_is_an_error_and_a_missed_seek_is_not(tmp_path):
    path = clip(tmp_path, "open.mp4")
    span = plan_ranges(path, 20)[2]
    assert outcome([read_range(path, replace(span, entry_position=1))]) == outcome([read_frames(path)])[40:60]
    with pytest.raises(DataError, match="before 60 do not decode"):
        list(read_range(path, replace(span, mark_frame=span.mark_frame - 1)))


def test_real_files(shared):
    assert [span.start for span in plan_ranges(shared / "data/video/broadcast-720p.mp4", 315)] == [0, 315]
    for name in ("cut_off.mp4", "resolution_change.ts", "late_start.ts"):
        assert len(check_ranges(shared / "data/awkward/videos" / name, 7)[0]) in (7, 12)
