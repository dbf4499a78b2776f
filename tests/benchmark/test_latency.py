from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from soccer_trt import Engine
from soccer_trt.benchmark import latency, race
from soccer_trt.benchmark.latency import Feed, measure_latency
from tiny_model import blotches

FRAMES = [blotches(0)]


class Clock:
    now = 0.0

    def __call__(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture(scope="module")
def timed(tiny_artefact):
    """Measures an engine whose calls take the given milliseconds, on a clock that only it and sleeping move."""
    with Engine(tiny_artefact) as real:
        found = real.detect(FRAMES[0])

    def measure(costs, calls, feed=None, batch=1):
        clock, remaining = Clock(), []

        def detect_batch(frames, conf):
            clock.sleep((remaining.pop(0) if remaining else 999) / 1e3)
            return [found for _ in frames]

        def after_warm_up():
            remaining.extend(costs)
            yield from range(calls)

        manifest = SimpleNamespace(batch=batch, source="", input_size=[])
        engine = SimpleNamespace(detect_batch=detect_batch, manifest=manifest, precision="", device="", runtime="")
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(latency, "perf_counter", clock)
            patch.setattr(latency, "sleep", clock.sleep)
            return measure_latency(engine, FRAMES, 0.25, after_warm_up(), feed)

    return measure


def test_one_outlier_in_a_thousand_reaches_the_maximum_and_the_samples(timed):
    result = timed([5] * 400 + [80, 80] + [5] * 598, 1000)
    assert result["latency_ms"] == pytest.approx({"p50": 5, "p99": 5, "p99_9": 80, "max": 80})
    assert result["samples_ms"][399:403] == pytest.approx([5, 80, 80, 5])


def test_a_batch_waits_for_the_whole_call(timed):
    result = timed([10] * 3, 3, batch=4)
    assert (result["latency_ms"]["p50"], result["fps"], result["frames"]) == pytest.approx((10, 400, 12))


def test_a_stall_makes_the_frames_behind_it_late_too(timed):
    result = timed([5, 65, 5, 5, 5, 5, 5], 7, Feed(50, 1, 22))
    assert result["samples_ms"] == pytest.approx([5, 65, 50, 35, 20, 5, 5])
    assert result["feed"]["missed"] == 3
    assert result["fps"] == pytest.approx(50)


def test_cameras_wait_for_each_other_a_batch_at_a_time(timed):
    result = timed([8] * 6, 2, Feed(25, 5, 20), batch=2)
    assert result["samples_ms"] == pytest.approx([8, 8, 16, 16, 24] * 2)
    assert result["feed"]["missed"] == 2


@given(st.lists(st.floats(0.1, 100), min_size=1, max_size=30), st.floats(1, 240))
def test_a_feed_is_a_queue_that_drops_nothing(timed, costs, fps):
    expected, backlog = [], 0
    for cost in costs:
        expected.append(backlog + cost)
        backlog = max(expected[-1] - 1e3 / fps, 0)
    assert timed(costs, len(costs), Feed(fps, 1, 20))["samples_ms"] == pytest.approx(expected, abs=1e-6)


def test_a_race_alternates_on_the_same_items_and_leaves_out_the_settling_calls(monkeypatch):
    clock, order = Clock(), []
    monkeypatch.setattr(race, "perf_counter", clock)

    def contender(name, factor):
        return lambda item: (order.append(name), clock.sleep(factor * item / 1e3))

    first, second = race.race([contender("a", 1), contender("b", 2)], [1, 2, 3, 4], rounds=2, block=2, settling=1)
    assert "".join(order) == "aaabbbaaabbb"
    np.testing.assert_allclose(first, [[2, 3], [1, 2]])
    np.testing.assert_allclose(second, 2 * first)
