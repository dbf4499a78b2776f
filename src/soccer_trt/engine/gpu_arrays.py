"""Tells arrays on a GPU from other objects, with no GPU library."""

from typing import Any, Protocol

_DLPACK_CUDA, _DLPACK_CUDA_MANAGED = 2, 13


class DlpackArray(Protocol):
    def __dlpack_device__(self) -> tuple[Any, int]: ...


class CudaArray(Protocol):
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...


def is_on_gpu(array: Any) -> bool:
    return dlpack_gpu(array) is not None or hasattr(array, "__cuda_array_interface__")


def dlpack_gpu(array: Any) -> int | None:
    """The index of the GPU that a DLPack array lies on. None for anything else."""
    kind, index = array.__dlpack_device__() if hasattr(array, "__dlpack_device__") else (None, 0)
    return int(index) if kind in (_DLPACK_CUDA, _DLPACK_CUDA_MANAGED) else None
