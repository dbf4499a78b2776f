"""The call into torch's exporter."""

from collections.abc import Iterator
from contextlib import contextmanager

import onnx_ir as ir
import torch
import torch.fx.config
from torch import Tensor, nn

from soccer_trt.collector import collector_paused
from soccer_trt.errors import ModelError
from soccer_trt.export.function_body import OPSET


def trace(network: nn.Module, example: Tensor) -> ir.Model:
    try:
        with _less_bookkeeping():
            program = torch.onnx.export(
                network,
                (example,),
                input_names=["images"],
                output_names=["output0"],
                opset_version=OPSET,
                dynamo=True,
                optimize=False,  # It would bake the map size into every Reshape.
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = error.__cause__ or error
        if isinstance(cause, ModelError):
            raise cause from None
        raise ModelError(f"The module cannot be exported for the input {list(example.shape)}: {cause}") from error
    assert program is not None
    return program.model


@contextmanager
def _less_bookkeeping() -> Iterator[None]:
    """Garbage collection and stack traces, which we would drop, take about a third of the time."""
    untraced = torch.fx.config.do_not_emit_stack_traces
    torch.fx.config.do_not_emit_stack_traces = True
    try:
        with collector_paused():
            yield
    finally:
        torch.fx.config.do_not_emit_stack_traces = untraced
