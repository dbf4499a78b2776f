import pytest
import torch

from soccer_trt.training.optimisers import Muon


@pytest.fixture
def no_denormals():
    """As the command sets it."""
    torch.set_flush_denormal(True)
    yield
    torch.set_flush_denormal(False)


def test_a_layer_whose_gradient_stops_comes_to_rest(no_denormals):
    torch.manual_seed(0)
    weight = torch.nn.Parameter(torch.zeros(32, 8, 1, 1))
    optimiser = Muon([{"params": [weight], "weight_decay": 0.0}], 0.01, 0.9)
    weight.grad, moves = torch.randn_like(weight), []
    for _ in range(1000):
        before = weight.detach().clone()
        optimiser.step()
        weight.grad.zero_()
        moves.append((weight.detach() - before).square().mean().sqrt().item())
    assert moves[0] == pytest.approx(0.2 * 0.01)
    assert all(move <= 1.001 * moves[0] for move in moves)
    assert moves[-1] == 0
