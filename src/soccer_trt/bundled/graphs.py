"""Takes the weights out of an exported graph and puts them back without torch, so that they ship only once."""

from collections.abc import Mapping

import numpy as np
import onnx
import safetensors.numpy
from numpy.typing import NDArray
from onnx import numpy_helper

from soccer_trt.custom_ops import BATCH_NORM_EPSILON, wavelet_inputs

_PREFIX = "detector."


def without_weights(model: onnx.ModelProto, weights: bytes) -> bytes:
    """`model` is the export of `weights`. Its tensors that `with_weights` can restore are emptied."""
    tensors = _as_exported(weights)
    for tensor in model.graph.initializer:
        if (restored := tensors.get(tensor.name.removeprefix(_PREFIX))) is not None:
            np.testing.assert_allclose(restored, numpy_helper.to_array(tensor), 1e-5, 1e-5, err_msg=tensor.name)
            tensor.ClearField("raw_data")
    return bytes(model.SerializeToString())


def with_weights(graph: bytes, weights: bytes) -> bytes:
    model, tensors = onnx.load_from_string(graph), _as_exported(weights)
    for tensor in model.graph.initializer:
        if (restored := tensors.get(tensor.name.removeprefix(_PREFIX))) is not None:
            tensor.raw_data = restored.astype("<f4").tobytes()
    return bytes(model.SerializeToString())


def _as_exported(weights: bytes) -> dict[str, NDArray[np.float32]]:
    state = {key: value.astype(np.float32) for key, value in safetensors.numpy.load(weights).items()}
    for block in _blocks_with("bn.running_var", state):
        scale = state[f"{block}bn.weight"] / np.sqrt(state[f"{block}bn.running_var"] + BATCH_NORM_EPSILON)
        state[f"{block}conv.weight"] *= scale[:, None, None, None]
        state[f"{block}conv.bias"] = state[f"{block}bn.bias"] - state[f"{block}bn.running_mean"] * scale
    for block in _blocks_with("base_conv.weight", state):
        own = {key.removeprefix(block): value for key, value in state.items() if key.startswith(block)}
        state |= {block + name: value for name, value in wavelet_inputs(own, levels=1).items()}
    return state


def _blocks_with(name: str, state: Mapping[str, object]) -> list[str]:
    return [key.removesuffix(name) for key in state if key.endswith(f".{name}")]
