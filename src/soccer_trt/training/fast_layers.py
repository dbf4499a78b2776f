"""Stand-ins for batch norm with SiLU, and for depthwise convolution, that train faster in FP32 on a CPU."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from soccer_trt.kernels import native_training as kernels
from soccer_trt.models import Conv


def use_fast_layers(model: nn.Module) -> None:
    """The model keeps its results and its state dict, but can then only be trained, on the CPU."""
    for block in list(model.modules()):
        if isinstance(block, Conv):
            silu = isinstance(block.act, nn.SiLU)
            block.bn.__class__ = _NormSilu if silu else _Norm
            block.act = nn.Identity() if silu else block.act
        elif isinstance(block, nn.Conv2d) and block.groups > 1:
            block.__class__ = _Depthwise
        elif isinstance(block, nn.Conv2d) and block.kernel_size == (1, 1):
            block.__class__ = _Pointwise


def _cells(x: Tensor) -> NDArray[np.float32]:
    """Cells x channels: a view, if channels are last."""
    table = x.detach().permute(0, 2, 3, 1).reshape(-1, x.shape[1])
    return (table if table.stride(1) == 1 else table.contiguous()).numpy()


def _channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last)


class _Normalise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, norm: "_Norm") -> Tensor:
        table = _cells(x)
        mean, variance = norm.statistics(table)
        ctx.inverse, ctx.silu, ctx.from_batch = (variance + norm.eps) ** -0.5, norm.silu, norm.training
        ctx.line = np.array([mean, weight.detach().numpy() * ctx.inverse, bias.detach().numpy()], np.float32)
        ctx.save_for_backward(x)
        y = torch.empty_like(x)
        kernels.activate(table, ctx.line, ctx.silu, _cells(y))
        return y

    @staticmethod
    def backward(ctx: Any, above: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        (x,) = ctx.saved_tensors
        table, gradient, sums = _cells(x), _cells(above), np.zeros((2, x.shape[1]))
        terms = np.vstack([ctx.line, sums], dtype=np.float32)
        # Memory sets the pace, so x, which nothing else reads again, is overwritten with its gradient.
        kernels.slopes(table, terms, ctx.silu, gradient, not ctx.from_batch, sums)
        if ctx.from_batch:
            terms[3:] = sums[0] / len(table), sums[1] / len(table) * ctx.inverse**2
            kernels.slopes(table, terms, ctx.silu, gradient, True, np.zeros_like(sums))
        return x.detach(), torch.from_numpy(sums[1] * ctx.inverse).float(), torch.from_numpy(sums[0]).float(), None


class _Norm(nn.BatchNorm2d):
    silu = False

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = _Normalise.apply(_channels_last(x), self.weight, self.bias, self)
        return y

    def statistics(self, table: NDArray[np.float32]) -> tuple[NDArray[Any], NDArray[Any]]:
        assert self.running_mean is not None and self.running_var is not None and self.momentum is not None
        running_mean, running_variance = self.running_mean.numpy(), self.running_var.numpy()
        if not self.training:
            return running_mean, running_variance
        cells, sums = len(table), np.zeros((2, table.shape[1]))
        kernels.moments(table, sums)
        offset, square = sums / cells
        mean, variance = table[0] + offset, np.maximum(square - offset**2, 0)
        running_mean += self.momentum * (mean - running_mean)
        running_variance += self.momentum * (variance * cells / max(1, cells - 1) - running_variance)
        return mean, variance


class _NormSilu(_Norm):
    silu = True


class _ConvolveDepthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, conv: nn.Conv2d) -> Tensor:
        ctx.conv = conv
        ctx.save_for_backward(x, weight)
        return functional.conv2d(x, weight, bias, conv.stride, conv.padding, groups=conv.groups)

    @staticmethod
    def backward(ctx: Any, above: Tensor) -> tuple[Tensor, Tensor, Tensor | None, None]:
        (x, weight), conv, above = ctx.saved_tensors, ctx.conv, _channels_last(above)
        taps = torch.zeros(*conv.kernel_size, conv.groups)
        x_maps, above_maps = (maps.detach().permute(0, 2, 3, 1).numpy() for maps in (x, above))
        kernels.depthwise_taps(x_maps, above_maps, conv.stride[0], taps.numpy())
        if conv.stride == (1, 1):
            below = functional.conv2d(above, weight.flip(2, 3), padding=conv.padding, groups=conv.groups)
        else:
            geometry = conv.stride, conv.padding, (1, 1), False, (0, 0), conv.groups
            below = torch.ops.aten.convolution_backward(above, x, weight, None, *geometry, (True, False, False))[0]
        return below, taps.permute(2, 0, 1)[:, None], None if conv.bias is None else above.sum((0, 2, 3)), None


class _Depthwise(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = _ConvolveDepthwise.apply(_channels_last(x), self.weight, self.bias, self)
        return y


class _Pointwise(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        # On one thread PyTorch takes a slower route than oneDNN for under 16 images, so give it 16 slices.
        batch, channels, height, width = x.shape
        if batch >= 16 or batch * height * width % 32:
            return super().forward(x)
        slices = x.permute(0, 2, 3, 1).reshape(16, 2, -1, channels).permute(0, 3, 1, 2)
        return super().forward(slices).permute(0, 2, 3, 1).reshape(batch, height, width, -1).permute(0, 3, 1, 2)
