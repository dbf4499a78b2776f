"""The device that a run uses, and the settings of its process."""

import ctypes
import platform
import re

import torch

from soccer_trt.errors import TargetError

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # From glibc's malloc.h.


def choose_device(target: str) -> str:
    if target == "cpu" or (target == "auto" and not torch.cuda.is_available()):
        return "cpu"
    if not (found := re.fullmatch(r"auto|gpu(?::(\d{1,4}))?", target)):
        raise TargetError(f"--target {target}: expected auto, cpu, gpu or gpu:N.")
    if (index := int(found[1] or 0)) >= (gpus := torch.cuda.device_count()):
        raise TargetError(f"--target {target}: PyTorch sees {gpus} GPUs. Check its install, or use --target cpu.")
    return f"cuda:{index}"


def has_bf16(device: str) -> bool:
    return device != "cpu" and torch.cuda.get_device_capability(device)[0] >= 8


def tune_process() -> None:
    """For a process that does nothing but train."""
    torch.set_flush_denormal(True)
    torch.backends.cudnn.benchmark = True
    if platform.libc_ver()[0] == "glibc":  # It would hand each large map back, and fault it in again next step.
        ctypes.CDLL(None).mallopt(_M_MMAP_MAX, 0)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
