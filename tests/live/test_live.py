import math
import runpy
import threading
import time
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from soccer_trt import Engine, Frame, Live, LiveEvent, LiveResult
from tiny_model import blotches


@pytest.fixture(scope="module")
def engine(tiny_artefact):
    with Engine(tiny_artefact) as engine:
        yield engine


def test_the_oldest_frames_are_dropped_and_the_buffer_can_be_reused(engine):
    buffer = np.empty_like(blotches(0))
    with Live(engine, conf=0.1) as live:
        feed = live.feed("left", depth=3)
        for seed in range(10):
            buffer[:] = blotches(seed)
            feed.put(Frame.rgb(buffer, timestamp=seed))
    feed.put(buffer)
    results = list(live)
    assert [(item.index, item.dropped, item.detections.timestamp) for item in results] == [
        (7, 7, 7),
        (8, 0, 8),
        (9, 0, 9),
    ]
    assert (feed.received, feed.dropped) == (10, 7)
    for item in results:
        assert np.array_equal(item.detections.xyxy, engine.detect(Frame.rgb(blotches(item.index)), 0.1).xyxy)


def test_a_file_waits_for_a_slow_reader_and_that_is_no_loss_of_signal(engine):
    live = Live(engine)
    feed, frame = live.feed("file", depth=1, timeout=0.5), blotches(0)

    def play():
        for _ in range(20):
            feed.put(frame, wait=math.inf)
        feed.end()

    threading.Thread(target=play).start()
    first = next(live)
    time.sleep(0.6)
    assert feed.received <= engine.max_in_flight + 2
    assert [(type(item), item.index) for item in (first, *live)] == [(LiveResult, index) for index in range(20)]


def test_silence_is_one_event_and_leaves_the_other_camera_running(engine):
    with Live(engine) as live:
        left, right = live.feed("left", timeout=0.05), live.feed("right", timeout=math.inf)
        lost = next(live)
        assert (lost.feed, lost.kind) == ("left", "signal_lost")
        right.put(blotches(0))
        assert next(live).feed == "right"
        left.put(blotches(0))
        restored, result = islice(live, 2)
    assert restored.kind == "signal_restored"
    assert result.gap >= 0.05


def test_a_busy_camera_cannot_starve_another(engine):
    with Live(engine) as live:
        for feed in live.feed("left", depth=9), live.feed("right", depth=9):
            for _ in range(9):
                feed.put(blotches(0))
    assert [item.feed for item in live] == ["left", "right"] * 9


@given(st.lists(st.sampled_from(["small", "large", "skip", "lose", "read"]), max_size=30), st.integers(1, 3))
def test_every_frame_and_event_is_accounted_for_in_order(engine, steps, depth):
    live, items, events, sizes, lost = Live(engine), [], [], [], False
    feed = live.feed("camera", depth=depth, timeout=math.inf)
    for step in [*steps, "small"]:
        if step == "skip":
            feed.skip()
        elif step == "lose":
            feed.signal_lost()
            events += [] if lost else [("signal_lost", feed.received)]
            lost = True
        elif step == "read":
            if feed.received - feed.dropped > sum(isinstance(item, LiveResult) for item in items):
                items.append(next(live))
        else:
            events += [("signal_restored", feed.received)] * lost
            events += [("size_changed", feed.received)] * (sizes[-1:] not in ([], [step]))
            feed.put(np.zeros((8, 8 if step == "small" else 16, 3), np.uint8))
            sizes, lost = [step], False
    live.close()
    items += live
    results = [item for item in items if isinstance(item, LiveResult)]
    assert [(item.kind, item.index) for item in items if isinstance(item, LiveEvent)] == events
    assert sorted(items, key=lambda item: (item.index, isinstance(item, LiveResult))) == items
    assert [item.index + 1 for item in results] == np.cumsum([item.dropped + 1 for item in results]).tolist()
    assert len(results) + feed.dropped == feed.received == results[-1].index + 1


def test_mistakes_are_refused_where_they_are_made(engine):
    with pytest.raises(ValueError, match="conf"):
        Live(engine, conf={"bal": 0.1})
    with Live(engine) as live:
        with pytest.raises(ValueError, match="frame"):
            live.feed("left").put(np.zeros(9, np.uint8))
        with pytest.raises(ValueError, match="already"):
            live.feed("left")
        with pytest.raises(ValueError, match="depth"):
            live.feed("right", depth=0)
    with pytest.raises(ValueError, match="closed"):
        live.feed("right")


def test_the_example_of_two_cameras(engine, tiny_artefact, tmp_path, monkeypatch, capsys):
    cameras, expected = [tmp_path / "left.uyvy", tmp_path / "right.uyvy"], []
    for seed, path in enumerate(cameras):
        path.write_bytes((frames := blotches(seed, 3 * 48, 128)[..., 0].reshape(3, -1)).tobytes())
        found = engine.detect(Frame.uyvy(frames[-1], width=64, height=48), conf={"ball": 0.1})
        expected += [f"{path.stem} 0.08 s: {len(found)} boxes", f"{path.stem}: 3 frames"]
    monkeypatch.setattr(
        "sys.argv", ["example", *map(str, cameras), "--size", "64", "48", "--model", str(tiny_artefact)]
    )
    runpy.run_path(Path(__file__).parents[2] / "examples/two_cameras.py", run_name="__main__")
    out = capsys.readouterr().out
    assert all(line in out for line in expected)
