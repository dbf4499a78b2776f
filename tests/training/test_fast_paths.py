"""Each short cut against plain PyTorch in float64."""

import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from soccer_trt.models import Conv, Detector
from soccer_trt.training.fast_layers import use_fast_layers
from soccer_trt.training.sparse_head import boxes_at


def assert_near(got, wanted, tolerance=2e-4):
    torch.testing.assert_close(got.double(), wanted, rtol=0, atol=tolerance * max(1.0, wanted.abs().max().item()))


@given(
    st.sampled_from([1, 3, 12, 32, 45]),
    st.sampled_from([(1, 1), (3, 3), (5, 5), (1, 21), (7, 1)]),
    st.tuples(st.integers(2, 4), st.integers(3, 24), st.integers(3, 24)),
    st.sampled_from([1, 2]),
    st.sampled_from([nn.SiLU, nn.Identity]),
    st.booleans(),
)
def test_fast_layers_give_pytorchs_values_gradients_and_statistics(channels, kernel, shape, stride, act, training):
    torch.manual_seed(0)
    stride, groups = (1, 1) if kernel == (1, 1) else (stride, channels)
    fast = nn.Sequential(Conv(channels, channels, kernel, stride, groups, act), nn.Conv2d(channels, channels, 1))
    fast.append(nn.Conv2d(channels, channels, 3, padding=1, groups=channels)).train(training)
    for tensor in fast[0].bn.weight, fast[0].bn.bias, fast[0].bn.running_mean, fast[0].bn.running_var:
        tensor.data.uniform_(0.5, 3)
    plain = copy.deepcopy(fast).double()
    use_fast_layers(fast)
    x = torch.randn(shape[0], channels, *shape[1:]) + 2
    results = []
    for model, given_x in (fast, x.clone().requires_grad_()), (plain, x.double().requires_grad_()):
        hidden = model[0](given_x)
        y = torch.cat([hidden, model[1:](hidden)], 1)  # The gradient of a part is a view, with rows apart.
        y.sin().sum().backward()
        results.append([y, given_x.grad, *(weight.grad for weight in model.parameters()), *list(model.buffers())[:2]])
    for got, wanted in zip(*results, strict=True):
        assert_near(got, wanted, 2e-3)


def test_silu_holds_far_from_zero():
    block = Conv(1, 1).eval()
    block.conv.weight.data.fill_(1)
    x = torch.cat([torch.linspace(-20, 20, 999), torch.tensor([-1e20, -200, 200, 1e20])]).reshape(1, 1, 1, -1)
    wanted = block(x)
    use_fast_layers(block)
    torch.testing.assert_close(block(x), wanted, rtol=2e-6, atol=1e-6 * 3)


@pytest.mark.parametrize("every_cell", [False, True])
def test_sparse_box_branch_equals_the_dense_one(every_cell):
    """Batch statistics are the same only when every cell is chosen."""
    torch.manual_seed(0)
    head = Detector("yolo11n", ["ball"]).head.double().train(every_cell)
    sides = [(12, 16), (6, 8), (4, 5)]
    maps = [torch.randn(2, c, *side).double().requires_grad_() for c, side in zip(head.widths, sides, strict=True)]
    places = torch.cartesian_prod(torch.arange(2), torch.arange(260))
    images, cells = (places if every_cell else places[torch.randint(520, (90,))]).T
    inputs = [*maps, *head.cv2.parameters()]
    results = [
        [boxes, *torch.autograd.grad(boxes.sin().sum(), inputs)]
        for boxes in (boxes_at(head, maps, images, cells), head(*maps).boxes[images, :, cells])
    ]
    for got, wanted in zip(*results, strict=True):
        assert_near(got, wanted, 1e-9)
