import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait

import numpy as np
import pytest

from soccer_trt import Engine, Frame
from soccer_trt.engine import engine as engine_module
from soccer_trt.engine.cpu_pipeline import CpuWorker
from tiny_model import CLASSES, blotches


def assert_equal(found, expected):
    assert len(expected) > 0
    for name in ("xyxy", "confidence", "class_id"):
        assert np.array_equal(getattr(found, name), getattr(expected, name))


@pytest.fixture
def engine(tiny_artefact, monkeypatch):
    monkeypatch.setattr(engine_module, "cpu_count", lambda: 2)
    with Engine(tiny_artefact) as engine:
        yield engine


@pytest.fixture
def gate(engine, monkeypatch):
    """Holds every frame ahead of the network until it is set."""
    gate, finish = threading.Event(), CpuWorker.finish
    monkeypatch.setattr(CpuWorker, "finish", lambda *given: gate.wait(30) and finish(*given))
    yield gate
    gate.set()


@pytest.mark.parametrize("runtime", ["openvino", "onnxruntime"])
def test_threads_that_submit_get_the_serial_results(tiny_artefact, runtime):
    jobs = [(blotches(seed, 60 + seed, 200 - seed), 0.05 + seed / 200) for seed in range(30)]
    with Engine(tiny_artefact, runtime=runtime) as engine, ThreadPoolExecutor(4) as pool:
        serial = [engine.detect(*job) for job in jobs]
        for future, expected in zip(pool.map(lambda job: engine.submit(*job), jobs * 10), serial * 10, strict=True):
            assert_equal(future.result(), expected)


def test_lanes_take_only_a_backlog_and_give_the_same_results(engine, gate):
    futures = [engine.submit(blotches(0)) for _ in range(2)]
    assert engine._overlap._lanes is None
    futures.append(engine.submit(blotches(0)))
    lanes = engine._overlap._lanes.result()
    futures.append(engine.submit(blotches(0)))
    assert lanes._busy == 1
    gate.set()
    for future in futures:
        assert_equal(future.result(), engine.detect(blotches(0)))


def test_frames_go_on_if_the_lanes_cannot_load(tiny_artefact, monkeypatch):
    monkeypatch.setattr(engine_module, "cpu_count", lambda: 2)
    monkeypatch.setattr(engine_module, "OpenVinoNetwork", None)
    with Engine(tiny_artefact) as engine:
        while engine._overlap._lanes is None:
            engine.submit(blotches(0))
        assert engine._overlap._lanes.exception()
        for future in [engine.submit(blotches(0)) for _ in range(20)]:
            assert_equal(future.result(), engine.detect(blotches(0)))


def test_the_buffer_is_free_when_submit_returns(engine, gate):
    buffer, futures = np.empty_like(blotches(0)), []
    for seed in range(engine.max_in_flight):
        buffer[:] = blotches(seed)
        futures.append(engine.submit(Frame.rgb(buffer, timestamp=("camera", seed))))
    buffer[:] = 0
    assert not any(future.done() or future.cancel() for future in futures)
    gate.set()
    for seed, future in enumerate(futures):
        assert_equal(future.result(), engine.detect(Frame.rgb(blotches(seed))))
        assert future.result().timestamp == ("camera", seed)


def test_a_full_queue_waits_and_close_drains_it(engine, gate):
    futures = [engine.submit(blotches(0)) for _ in range(engine.max_in_flight)]
    with ThreadPoolExecutor(2) as pool:
        one_more = pool.submit(engine.submit, blotches(0))
        assert not wait([one_more], 0.1).done
        closing = pool.submit(engine.close)
        assert "closed" in str(one_more.exception())
        assert not closing.done()
        gate.set()
        closing.result()
    assert all(future.done() and len(future.result()) for future in futures)


def test_failures_leave_room_for_later_frames(engine, monkeypatch):
    with pytest.raises(ValueError, match="conf"):
        engine.submit(blotches(0), conf=2)
    with pytest.raises(TypeError, match="frame"):
        engine.submit(b"raw")
    for step in ("stage", "finish"):
        with monkeypatch.context() as patch:
            patch.setattr(CpuWorker, step, lambda *_: 1 / 0)
            for _ in range(2 * engine.max_in_flight):
                with pytest.raises(ZeroDivisionError):
                    engine.submit(blotches(0)).result()
    assert len(engine.submit(blotches(0)).result())


def test_callbacks_may_submit_to_a_full_queue(engine, gate):
    finished = [Future() for _ in range(engine.max_in_flight)]
    for last in finished:

        def submit_more(_, last=last):
            last.set_result([engine.submit(blotches(1)) for _ in range(engine.max_in_flight + 1)])

        engine.submit(blotches(0)).add_done_callback(submit_more)
    gate.set()
    assert all(len(future.result(30)) for last in finished for future in last.result(30))


def test_a_camera_thread_may_outlive_the_main_thread(tiny_artefact):
    code = f"""
import numpy, soccer_trt, threading
engine = soccer_trt.Engine({str(tiny_artefact)!r})
def camera():
    threading.main_thread().join()
    print(engine.submit(soccer_trt.Frame.rgb(numpy.zeros((9, 9, 3), "uint8"), timestamp=7)).result().timestamp)
threading.Thread(target=camera).start()
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert (result.stdout, result.stderr) == ("7\n", "")


def test_detect_passes_timestamps_through(engine):
    frames = [Frame.rgb(blotches(0), timestamp=0), blotches(0), Frame.rgb(blotches(0), timestamp="10:00:00:04")]
    assert [found.timestamp for found in engine.detect_batch(frames)] == [0, None, "10:00:00:04"]


def test_to_supervision(engine, monkeypatch):
    supervision = pytest.importorskip("supervision")
    found = engine.detect(blotches(0))
    converted = found.to_supervision()
    assert_equal(converted, found)
    assert converted["class_name"].tolist() == [CLASSES[index] for index in found.class_id]
    assert not np.shares_memory(converted.xyxy, found.xyxy)
    assert len(supervision.Detections.merge([converted, engine.detect(blotches(0), 1).to_supervision()])) == len(found)
    monkeypatch.setitem(sys.modules, "supervision", None)
    with pytest.raises(ImportError, match="pip install supervision"):
        found.to_supervision()
