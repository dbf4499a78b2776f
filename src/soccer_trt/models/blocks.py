"""YOLO11's convolutional blocks. Attribute names are the state-dict keys that users' checkpoints have."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from soccer_trt.custom_ops import BATCH_NORM_EPSILON

BATCH_NORM_MOMENTUM = 0.03

BlockOfWidth = Callable[[int], nn.Module]


def batch_norm(channels: int) -> nn.BatchNorm2d:
    return nn.BatchNorm2d(channels, eps=BATCH_NORM_EPSILON, momentum=BATCH_NORM_MOMENTUM)


def depthwise(channels: int, height: int, width: int, bias: bool = True) -> nn.Conv2d:
    """A depthwise convolution that keeps the map's size."""
    return nn.Conv2d(channels, channels, (height, width), 1, (height // 2, width // 2), groups=channels, bias=bias)


class Conv(nn.Module):
    """Convolution, batch norm and activation."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int | tuple[int, int] = 1,
        stride: int = 1,
        groups: int = 1,
        act: Callable[[], nn.Module] = nn.SiLU,
    ) -> None:
        super().__init__()
        height, width = (kernel, kernel) if isinstance(kernel, int) else kernel
        padding = (height // 2, width // 2)
        self.conv = nn.Conv2d(inputs, outputs, (height, width), stride, padding, groups=groups, bias=False)
        self.bn: nn.Module = batch_norm(outputs)
        self.act = act()

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.act(self.bn(self.conv(x)))
        return y

    def fold_batch_norm(self) -> None:
        """Move the batch norm into the convolution. The block must be in eval mode."""
        if isinstance(self.bn, nn.BatchNorm2d):
            self.conv, self.bn = fuse_conv_bn_eval(self.conv, self.bn), nn.Identity()


class Bottleneck(nn.Module):
    """Two steps and a residual."""

    def __init__(self, first: nn.Module, second: nn.Module) -> None:
        super().__init__()
        self.cv1, self.cv2 = first, second

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = x + self.cv2(self.cv1(x))
        return y


def plain_unit(channels: int) -> Bottleneck:
    return Bottleneck(Conv(channels, channels // 2, 3), Conv(channels // 2, channels, 3))


def square_conv(channels: int) -> Conv:
    return Conv(channels, channels, 3)


class C3k(nn.Module):
    """Two bottlenecks at half width beside a bypass. `second` makes the second step of each."""

    def __init__(self, channels: int, second: BlockOfWidth = square_conv) -> None:
        super().__init__()
        half = channels // 2
        self.cv1, self.cv2 = Conv(channels, half), Conv(channels, half)
        self.cv3 = Conv(2 * half, channels)
        self.m = nn.Sequential(*(Bottleneck(square_conv(half), second(half)) for _ in range(2)))

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.cv3(torch.cat([self.m(self.cv1(x)), self.cv2(x)], 1))
        return y


class C3k2(nn.Module):
    """Split in two, pass one half through `unit`, and mix all three. The papers' variants differ only in `unit`."""

    def __init__(self, inputs: int, outputs: int, unit: BlockOfWidth = plain_unit, expansion: float = 0.5) -> None:
        super().__init__()
        self.width = int(outputs * expansion)
        self.cv1 = Conv(inputs, 2 * self.width)
        self.cv2 = Conv(3 * self.width, outputs)
        self.m = nn.Sequential(unit(self.width))

    def forward(self, x: Tensor) -> Tensor:
        kept, passed = self.cv1(x).chunk(2, 1)
        y: Tensor = self.cv2(torch.cat([kept, passed, self.m(passed)], 1))
        return y


class SPPF(nn.Module):
    """Three chained max-pools, mixed with their input."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.cv1 = Conv(inputs, inputs // 2)
        self.cv2 = Conv(inputs // 2 * 4, outputs)
        self.m = nn.MaxPool2d(5, 1, 2)

    def forward(self, x: Tensor) -> Tensor:
        maps = [self.cv1(x)]
        for _ in range(3):
            maps.append(self.m(maps[-1]))
        y: Tensor = self.cv2(torch.cat(maps, 1))
        return y


class Concat(nn.Module):
    def forward(self, *maps: Tensor) -> Tensor:
        return torch.cat(maps, 1)
