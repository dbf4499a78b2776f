"""NVML is a double here: the real module's names, constants and errors, with scripted answers."""

import inspect
import threading

import pytest

from soccer_trt.benchmark import gpu_clocks
from soccer_trt.benchmark.gpu_clocks import record_clocks
from soccer_trt.benchmark.tables import describe_clocks
from soccer_trt.engine.hardware import Gpu, nvidia_gpus

nvml = pytest.importorskip("cuda.bindings.nvml")
driver = pytest.importorskip("cuda.bindings.driver")

GPU, BUS, HANDLE = Gpu(1, "A card", "sm86"), "0000:65:00.0", 77


@pytest.fixture
def answer(monkeypatch):
    def replace(module, name, function):
        expected = inspect.signature(getattr(module, name))
        monkeypatch.setattr(module, name, lambda *arguments: function(*expected.bind(*arguments).args))

    success = driver.CUresult.CUDA_SUCCESS
    replace(driver, "cuDeviceGet", lambda index: (success, 10 + index))
    replace(
        driver, "cuDeviceGetPCIBusId", lambda size, device: (success, {11: f"{BUS}\0".encode().ljust(size)}[device])
    )
    replace(nvml, "init_v2", lambda: None)
    replace(nvml, "shutdown", lambda: None)
    replace(nvml, "device_get_handle_by_pci_bus_id_v2", {BUS: HANDLE}.__getitem__)
    monkeypatch.setattr(gpu_clocks, "PERIOD_SECONDS", 0.001)
    return lambda name, function: replace(nvml, name, function)


def unsupported(*arguments):
    raise Exception.__new__(nvml.NotSupportedError)  # Its constructor asks the real library for a message.


def test_clocks_and_throttling_are_recorded_through_the_run(answer):
    reasons, slowed = nvml.ClocksEventReasons, threading.Event()
    script = [
        reasons.EVENT_REASON_GPU_IDLE,
        reasons.EVENT_REASON_SW_POWER_CAP | reasons.EVENT_REASON_SW_THERMAL_SLOWDOWN,
    ]

    def next_reasons(device):
        if len(script) == 1:
            slowed.set()
        return script[0] if slowed.is_set() else script.pop(0)

    def clock(device, kind):
        return {nvml.ClockType.SM: 1400 if slowed.is_set() else 1900, nvml.ClockType.MEM: 9500}[kind]

    answer("device_get_current_clocks_event_reasons", next_reasons)
    answer("device_get_clock_info", clock)
    answer("device_get_power_usage", {HANDLE: 250_000}.__getitem__)
    answer("device_get_temperature_v", unsupported)
    with record_clocks(GPU) as record:
        assert slowed.wait(10)
    share = 1 - 1 / len(record["samples"])
    assert record["throttled"] == pytest.approx({"power cap": share, "heat (driver)": share})
    assert describe_clocks(record).startswith("1400 to 1900 MHz, 9500 to 9500 MHz memory, 250 to 250 W, throttled by")
    assert "gpu-clocks" not in [thread.name for thread in threading.enumerate()]


def test_a_card_that_reports_nothing_is_not_called_unthrottled(answer):
    for name in ("current_clocks_event_reasons", "clock_info", "power_usage", "temperature_v"):
        answer(f"device_get_{name}", unsupported)
    with record_clocks(GPU) as record:
        pass
    assert describe_clocks(record) == "throttling not reported"


@pytest.mark.skipif(bool(nvidia_gpus()), reason="NVML works here")
def test_timing_goes_on_without_nvml():
    with record_clocks(GPU) as record:
        pass
    assert describe_clocks(record).startswith("not recorded")
