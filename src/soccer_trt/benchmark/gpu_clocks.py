"""A GPU's clocks, heat and throttling during a run, from NVML."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from statistics import median
from time import perf_counter
from typing import Any

from soccer_trt.engine.hardware import Gpu
from soccer_trt.engine.runtimes import import_extra
from soccer_trt.errors import TargetError

PERIOD_SECONDS = 0.2
# The bits of nvmlClocksEventReasons that slow a busy GPU. Idling between frames is not among them.
THROTTLES = {
    0x4: "power cap",
    0x8: "hardware slowdown",
    0x10: "sync boost",
    0x20: "heat (driver)",
    0x40: "heat (hardware)",
    0x80: "power brake",
    0x200: "board limit",
    0x400: "reliability",
}
_PCI_ID_BYTES = 32


@contextmanager
def record_clocks(gpu: Gpu | None) -> Iterator[dict[str, Any] | None]:
    """Yields a record that is filled in when the block ends. If NVML does not work, it says why."""
    if gpu is None:
        yield None
        return
    record: dict[str, Any] = {}
    with ExitStack() as stack:
        try:
            nvml = import_extra("cuda.bindings.nvml")
        except TargetError as error:
            record["unavailable"] = str(error)
        else:
            try:
                nvml.init_v2()
                stack.callback(nvml.shutdown)
                # NVML numbers GPUs in its own order, and ignores CUDA_VISIBLE_DEVICES.
                device = nvml.device_get_handle_by_pci_bus_id_v2(pci_bus_id(gpu))
                stack.enter_context(_sampling(nvml, device, record))
            except (nvml.NvmlError, RuntimeError, TargetError) as error:
                record["unavailable"] = str(error)
        yield record


def pci_bus_id(gpu: Gpu) -> str:
    from soccer_trt.engine.cuda.driver import call, cuda

    padded: bytes = call(cuda.cuDeviceGetPCIBusId, _PCI_ID_BYTES, call(cuda.cuDeviceGet, gpu.index))
    return padded.partition(b"\0")[0].decode()


@contextmanager
def _sampling(nvml: Any, device: int, record: dict[str, Any]) -> Iterator[None]:
    def ask(query: Any, *arguments: Any) -> Any:
        try:
            return query(device, *arguments)
        except nvml.NvmlError:  # Each card supports its own subset.
            return None

    def sample() -> None:
        while True:
            milliwatts, reasons = ask(nvml.device_get_power_usage), ask(nvml.device_get_current_clocks_event_reasons)
            samples.append(
                {
                    "seconds": perf_counter() - start,
                    "sm_mhz": ask(nvml.device_get_clock_info, nvml.ClockType.SM),
                    "memory_mhz": ask(nvml.device_get_clock_info, nvml.ClockType.MEM),
                    "celsius": ask(nvml.device_get_temperature_v, nvml.TemperatureSensors.GPU),
                    "watts": None if milliwatts is None else milliwatts / 1e3,
                    "throttled": None if reasons is None else [why for bit, why in THROTTLES.items() if reasons & bit],
                }
            )
            if finished.wait(PERIOD_SECONDS):
                return

    samples: list[dict[str, Any]] = []
    start, finished, thread = perf_counter(), threading.Event(), threading.Thread(target=sample, name="gpu-clocks")
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
    record.update(_summarise(samples), samples=samples)


def _summarise(samples: list[dict[str, Any]]) -> dict[str, Any]:
    summary: dict[str, Any] = {}
    for key in ("sm_mhz", "memory_mhz", "celsius", "watts"):
        if values := [sample[key] for sample in samples if sample[key] is not None]:
            summary[key] = {"min": min(values), "median": median(values), "max": max(values)}
    if known := [sample["throttled"] for sample in samples if sample["throttled"] is not None]:
        counts = Counter(why for reasons in known for why in reasons)
        summary["throttled"] = {why: count / len(known) for why, count in counts.items()}
    return summary
