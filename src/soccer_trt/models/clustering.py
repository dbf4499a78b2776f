"""The clustering convolution: each cell is mixed with the cells most like it, wherever they are."""

import torch
from torch import Tensor, nn

from soccer_trt.custom_ops import CHANNEL_INTERVAL
from soccer_trt.models.blocks import batch_norm, depthwise

_DISTANCES_PER_BLOCK = 1 << 20


@torch.no_grad()
def nearest_cells(x: Tensor, count: int) -> Tensor:
    """Indices [batch, cells, min(count, cells)]: the cell itself, then by rising distance, ties to the lower index."""
    features = x[:, ::CHANNEL_INTERVAL].flatten(2).float().contiguous()
    batch, _, cells = features.shape
    index = torch.arange(cells, device=x.device)
    rows = max(1, _DISTANCES_PER_BLOCK // (batch * cells))
    found = []
    for start in range(0, cells, rows):
        distances = features.new_zeros(batch, min(rows, cells - start), cells)
        for channel in features.unbind(1):
            distances += (channel[:, start : start + rows, None] - channel[:, None]).square_()
        # topk breaks ties anyhow. The bits of a non-negative float sort as it does, so append the index to them.
        keys = distances.view(torch.int32).long().bitwise_left_shift_(32).add_(index)
        keys.diagonal(start, 1, 2).fill_(-1)
        found.append(keys.topk(min(count, cells), largest=False).indices)
    return torch.cat(found, 1)


class DCConv(nn.Module):
    """A depthwise convolution whose tap k is each cell's k-th nearest neighbour."""

    def __init__(self, channels: int, neighbours: int) -> None:
        super().__init__()
        bound = neighbours**-0.5
        self.weight = nn.Parameter(torch.empty(neighbours, channels).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, x: Tensor) -> Tensor:
        return self.weighted_sum(x, nearest_cells(x, len(self.weight)))

    def weighted_sum(self, x: Tensor, neighbours: Tensor) -> Tensor:
        batch, cells, count = neighbours.shape
        first_cell = torch.arange(batch, device=x.device).reshape(-1, 1, 1) * cells
        table = x.permute(0, 2, 3, 1).reshape(batch * cells, -1)
        taps = table.index_select(0, (neighbours + first_cell).flatten()).reshape(batch, cells, count, -1)
        return ((taps * self.weight[:count]).sum(2) + self.bias).transpose(1, 2).reshape(x.shape)


class ClusteringUnit(nn.Module):
    """The inner unit of DcC3k2."""

    def __init__(self, channels: int, neighbours: int) -> None:
        super().__init__()
        hidden = 4 * channels
        self.mix = nn.Sequential(batch_norm(channels), DCConv(channels, neighbours))
        self.ffn = nn.Sequential(
            batch_norm(channels),
            nn.Conv2d(channels, hidden, 1),
            depthwise(hidden, 3, 3),
            nn.GELU(),
            nn.Conv2d(hidden, channels, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.mix(x)
        y: Tensor = x + self.ffn(x)
        return y
