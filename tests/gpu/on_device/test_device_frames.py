import ctypes
from types import SimpleNamespace

import numpy as np
import pytest

from gpu.oracles import cpu_letterbox, noise
from gpu.stand_in.control import only_on_real_gpu, only_on_stand_in
from packed_frames import FORMATS, pack, random_codes
from soccer_trt import Frame
from soccer_trt.doctor.kernel_runs import bare_worker, head_manifest
from soccer_trt.engine.hardware import nvidia_gpus

pytestmark = pytest.mark.gpu

SIZE, NOTHING_PASSES = (24, 40), np.array([np.inf], np.float32)


@pytest.fixture
def worker(gpu):
    with bare_worker(gpu, head_manifest(SIZE, [8], 1, batch=2), 1) as worker:
        yield worker


@pytest.fixture
def driver(gpu):
    from soccer_trt.engine.cuda import driver

    return driver


@pytest.fixture
def own(gpu, driver):
    with driver.scratch(gpu) as resources:
        yield resources


def cuda_array(address, shape, typestr="|u1", **rest):
    interface = {"data": (address, False), "shape": shape, "typestr": typestr, "version": 3, **rest}
    return SimpleNamespace(__cuda_array_interface__=interface)


def dlpack_array(address, view, offset, wait_for):
    """NumPy writes the capsule, for an address that it never reads."""
    memory = (ctypes.c_uint8 * view.base.size).from_address(address)
    alias = np.ndarray(view.shape, np.uint8, memory, offset, view.strides)

    def export(*, stream):
        wait_for(stream)
        return alias.__dlpack__()

    return SimpleNamespace(__dlpack_device__=lambda: (2, 0), __dlpack__=export)


@pytest.mark.parametrize("protocol", ["dlpack", "array interface", "array interface on the default stream"])
@pytest.mark.parametrize("cut", [np.s_[:], np.s_[..., ::-1], np.s_[3:-2, 5:-7], np.s_[::-2, ::-1]], ids=str)
def test_frame_is_read_in_place_after_its_streams_work(worker, own, driver, protocol, cut):
    whole, cuda = noise(61, 97).copy(), driver.cuda
    view, on_host = whole[cut], noise(50, 30)
    offset = view.ctypes.data - whole.ctypes.data
    address, pinned, event = own.device_memory(whole.size), own.pinned(whole.shape), own.event()
    stream = 1 if protocol.endswith("default stream") else own.stream()
    worker.run([view], NOTHING_PASSES, 0.7)
    pinned[:] = whole
    driver.call(cuda.cuMemcpyHtoDAsync, address, pinned.ctypes.data, whole.size, stream)  # Nothing waits for this.

    def wait_for(consumer):
        driver.call(cuda.cuEventRecord, event, stream)
        driver.call(cuda.cuStreamWaitEvent, consumer, event, 0)

    if protocol == "dlpack":
        frame = dlpack_array(address, view, offset, wait_for)
    else:
        strides = None if view.flags.c_contiguous else view.strides
        frame = cuda_array(address + offset, view.shape, strides=strides, stream=None if stream == 1 else stream)
    worker.run([frame, on_host], NOTHING_PASSES, 0.7)
    np.testing.assert_array_equal(worker.read("pixels"), [cpu_letterbox(view, SIZE), cpu_letterbox(on_host, SIZE)])
    worker.run([frame], NOTHING_PASSES, 0.7)
    assert worker.launches.call.words == 0


@pytest.mark.parametrize(
    ("description", "error", "message"),
    [
        ({"shape": (10, 10, 3), "typestr": "<f4"}, TypeError, "uint8, not float32"),
        ({"shape": (3, 10, 10)}, ValueError, "height x width x 3"),
        ({"shape": (0, 10, 3)}, ValueError, "sides"),
        ({"shape": (10, 10, 3), "mask": 1}, ValueError, "mask"),
        ({"shape": (4000, 4000, 3)}, ValueError, "reach outside"),
        ({"shape": (10, 10, 3), "strides": (-(2**22), 3, 1)}, ValueError, "reach outside"),
    ],
)
def test_wrong_description_is_refused_before_it_is_read(worker, own, description, error, message):
    with pytest.raises(error, match=message):
        worker.run([cuda_array(own.device_memory(1200), **description)], NOTHING_PASSES, 0.7)


@pytest.mark.parametrize("name", FORMATS)
def test_a_described_buffer_is_read_in_place(worker, own, driver, name):
    (buffer, stride), wrap = pack(name, random_codes(name, 36, 60), 8), getattr(Frame, name)
    address, options = own.device_memory(len(buffer)), {"width": 60, "height": 36, "field": "bottom"}
    driver.copy_to_device(address, buffer, worker.stream)
    flat = wrap(cuda_array(address, buffer.shape), stride=stride, **options)
    # I420's chroma rows are half as long, so its padding cannot be sliced off.
    shape = len(buffer) // stride, stride if name == "i420" else stride - 8
    worker.run([flat, wrap(cuda_array(address, shape, strides=(stride, 1)), **options)], NOTHING_PASSES, 0.7)
    expected = cpu_letterbox(wrap(buffer, stride=stride, **options), SIZE)
    np.testing.assert_array_equal(worker.read("pixels"), [expected] * 2)
    assert worker.launches.call.words == 0


@pytest.mark.parametrize(
    ("description", "message"),
    [
        ({"shape": (1199,)}, "too short"),
        ({"shape": (30, 40), "strides": (2**20, 1)}, "reach outside"),
        ({"shape": (30, 40), "strides": (1, 30)}, "contiguous"),
    ],
)
def test_a_wrongly_described_buffer_is_refused(worker, own, description, message):
    with pytest.raises(ValueError, match=message):
        worker.run([Frame.nv12(cuda_array(own.device_memory(1200), **description), 40, 20)], NOTHING_PASSES, 0.7)


def test_host_address_is_refused(worker):
    frame = noise(10, 10)
    with pytest.raises(ValueError, match="reach outside"):
        worker.run([cuda_array(frame.ctypes.data, frame.shape)], NOTHING_PASSES, 0.7)


@only_on_stand_in
def test_frame_on_another_gpu_is_refused(worker, driver):
    with driver.scratch(nvidia_gpus()[1]) as other:
        by_dlpack = SimpleNamespace(__dlpack_device__=lambda: (2, 1))
        for frame in cuda_array(other.device_memory(300), (10, 10, 3)), by_dlpack:
            with pytest.raises(ValueError, match='target="gpu:1"'):
                worker.run([frame], NOTHING_PASSES, 0.7)


@only_on_real_gpu
@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_real_arrays_on_a_side_stream(worker, library):
    module, frame = pytest.importorskip(library), noise(1080, 1920)
    with module.cuda.stream(module.cuda.Stream()) if library == "torch" else module.cuda.Stream(non_blocking=True):
        array = module.asarray(frame, device="cuda") if library == "torch" else module.asarray(frame)
        for _ in range(256):  # work that is still queued when the frame is handed over, and that wraps round
            array += 1
        worker.run([array[10:, 20:]], NOTHING_PASSES, 0.7)
    np.testing.assert_array_equal(worker.read("pixels")[0], cpu_letterbox(frame[10:, 20:], SIZE))
