import json
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from clips import packet_positions, panning, write_video
from soccer_trt import Detections
from soccer_trt.engine.detections import StageTimes
from soccer_trt.media.drawing import annotate
from soccer_trt.media.render_paths import render_paths
from soccer_trt.media.sources import SourceFrame, read_frames
from tiny_model import blotches


@pytest.fixture
def render(cli, tiny_artefact, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments, to: cli("detect", *arguments, "--model", tiny_artefact, "--render", to)


def beep(codec, layout="stereo", rate=48_000, start=0):
    """Adds a second of sound, silent for its first half."""

    def prepare(container, _):
        stream = container.add_stream(codec, rate, layout=layout)
        wave = np.sin(np.arange(rate) / 10) * (np.arange(rate) >= rate // 2) / 2
        sound = av.AudioFrame.from_ndarray(wave[None].astype(np.float32), "flt", "mono")
        sound.sample_rate, sound.pts, sound.time_base = rate, start * rate, Fraction(1, rate)
        container.mux([*stream.encode(sound), *stream.encode(None)])

    return prepare


def beep_after_first_frame(path):
    with av.open(path) as container:
        loud = [sound for sound in container.decode(audio=0) if sound.to_ndarray().any()]
        peak = max(np.abs(sound.to_ndarray()).max() for sound in loud)
        sound = next(sound for sound in loud if np.abs(sound.to_ndarray()).max() > peak / 2)
    return sound.time - next(read_frames(Path(path))).time


def times(path):
    seconds = np.array([frame.time for frame in read_frames(Path(path))])
    return seconds - seconds[0]


@pytest.mark.parametrize(
    ("name", "sound", "start", "target"),
    [
        ("a.mp4", beep("aac"), 0, "out.mp4"),
        ("a.mov", beep("pcm_s24le", "5.1", 44_100), 0, "out.mkv"),
        ("a.ts", beep("mp2", start=3600), 3600, "out.mp4"),
        ("a.ts", beep("aac", start=3600), 3600, "out.mov"),
        ("a.mkv", beep("pcm_s16le"), 0, "out.mp4"),
        ("a.mkv", beep("libopus", "mono"), 0, "out.mp4"),
    ],
)
def test_a_video_keeps_its_timing_and_its_sound(render, name, sound, start, target):
    uneven = [1000 * start + time for time in (0, 40, 70, 200, 233, 500, 540, 900)]
    write_video(name, panning(8), "libx264", times=uneven, prepare=sound)
    assert render(name, to=target)[0] == 0
    assert times(target) == pytest.approx(times(name), abs=1e-3)
    assert beep_after_first_frame(target) == pytest.approx(0.5, abs=0.06)
    with av.open(target) as container:
        assert [stream.codec_context.name for stream in container.streams] == ["h264", "aac"]
        assert container.duration / av.time_base == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("size", [(45, 31), (64, 48)])
def test_a_video_keeps_its_colours_at_any_size(render, size):
    flat = av.VideoFrame.from_ndarray(np.full((*size[::-1], 3), (30, 60, 220), np.uint8), "bgr24")
    render(write_video("flat.mkv", [flat], "ffv1", pix_fmt="bgr0"), "--conf", "1", to="out.mp4")
    (frame,) = read_frames(Path("out.mp4"))
    assert (frame.width, frame.height) == tuple(side + side % 2 for side in size)
    assert np.abs(frame.bgr()[9, 9].astype(int) - (30, 60, 220)).max() <= 4


def test_joined_recordings_run_on_at_the_first_size(render):
    parts = [Path(write_video("part.ts", panning(5, width), "libx264")).read_bytes() for width in (64, 96)]
    Path("joined.ts").write_bytes(b"".join(parts))
    assert render("joined.ts", to="out")[0] == 0
    assert times("out/joined.mp4") == pytest.approx(np.arange(10) / 25)
    assert {frame.width for frame in read_frames(Path("out/joined.mp4"))} == {64}


def test_a_cut_video_is_rendered_up_to_the_cut(render):
    path = write_video(Path("cut.mp4"), panning(30), options={"movflags": "faststart"})
    path.write_bytes(path.read_bytes()[: packet_positions(path)[20] + 5])
    status, out, _ = render(path, to="out.mp4")
    assert (status, len(out.splitlines()), len(times("out.mp4"))) == (1, 20, 20)


def test_stills_of_one_name_do_not_collide_and_are_never_overwritten(render):
    names = ["in/x/a.png", "in/y/a.png", "in/y/a.bmp", "in/y/a.jpg"]
    for seed, name in enumerate(names):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(blotches(seed)[..., ::-1]).save(name)
    status, out, _ = render("in", to="out")
    assert (status, all(json.loads(line)["detections"] for line in out.splitlines())) == (0, True)
    written = sorted(str(path) for path in Path("out").rglob("*.*"))
    assert written == ["out/x/a.png", "out/y/a.bmp.jpg", "out/y/a.jpg", "out/y/a.png"]
    assert Path("out/x/a.png").read_bytes() != Path("in/x/a.png").read_bytes()

    before = [Path(name).read_bytes() for name in names]
    Path("link").symlink_to("in")
    for source, target, message in [
        ("in", "in", "also an input"),
        ("in", "link", "also an input"),
        (names[0], names[0], "also an input"),
        ("in", "one.jpg", "Name a folder"),
        (names[0], "one.mp4", ".jpg"),
    ]:
        status, out, err = render(source, to=target)
        assert (status, out, message in err) == (1, "", True)
    assert [Path(name).read_bytes() for name in names] == before


@given(st.lists(st.from_regex(r"([xX]/)?[aA](\.(bmp|jpg|JPG|mkv|mp4)){1,3}", fullmatch=True), min_size=1, unique=True))
def test_every_source_gets_a_path_of_its_own(tmp_path_factory, names):
    folder = tmp_path_factory.getbasetemp() / "renderings"
    targets = render_paths([Path(name) for name in names], folder).values()
    assert len({str(target).casefold() for target in targets}) == len(names)
    assert all(target.is_relative_to(folder) for target in targets)


def test_a_tiny_ball_gets_a_large_marker_and_stays_visible():
    frame = SourceFrame("a.png", 0, None, 1280, 720, np.full((720, 1280, 3), 60, np.uint8))
    box = np.array([[600, 400, 604, 404]], np.float32)
    found = Detections(box, np.array([0.5]), np.array([0]), StageTimes(0, 0, 0), classes=("Ball",))
    drawn = np.asarray(annotate(frame, found))
    assert (drawn == (255, 238, 0)).all(axis=2).sum() > 150
    assert (drawn[398:407, 598:607] == 60).all()
