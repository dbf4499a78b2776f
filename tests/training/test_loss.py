import numpy as np
import pytest
import torch

from soccer_trt.training.batches import Batch
from soccer_trt.training.loss import detection_loss
from soccer_trt.training.recipes import Recipe
from training import loss_reference as reference

SIZE = (64, 96)
RECIPES = [Recipe(), Recipe(inner_ratio=1.2, shape_scale=1.0, class_gain=0.5), Recipe(box_loss="ciou")]


def scene(random, count):
    """Boxes from smaller than a cell to wider than the bins reach, many of them overlapping."""
    objects = []
    for _ in range(count):
        centre, size = random.uniform(20, 44, 2), np.exp(random.uniform(np.log(2), np.log(150), 2))
        objects.append((random.integers(2), random.integers(3), np.r_[centre - size / 2, centre + size / 2]))
    return objects


def ours(classes, boxes, strides, objects, labelled, recipe):
    classes, boxes = (torch.tensor(logits, requires_grad=True) for logits in (classes, boxes))
    images, labels = (torch.tensor([row[column] for row in objects], dtype=torch.long) for column in (0, 1))
    truth = torch.tensor(np.array([row[2] for row in objects]).reshape(-1, 4))
    batch = Batch(torch.empty(2, *SIZE, 3), torch.tensor(labelled), truth, labels, images)
    terms = detection_loss(classes, lambda image, cell: boxes[image, cell], strides, batch, recipe)
    terms.sum().backward()
    return terms.detach().numpy(), classes.grad.numpy(), boxes.grad.numpy()


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize(("seed", "count", "strides"), [(0, 14, (4, 8, 16, 32)), (1, 9, (8, 16, 32)), (2, 0, (8, 16))])
def test_loss_and_gradient_agree_with_the_reference(recipe, seed, count, strides):
    random, cells = np.random.default_rng(seed), reference.cells_of(SIZE, strides)
    classes = random.normal(-2, 2, (2, 3, len(cells)))
    boxes = random.normal(0, 1, (2, len(cells), 64)) - np.tile(np.arange(16), 4) * 0.6
    objects, labelled = scene(random, count), random.random((2, 3, SIZE[0] // 4, SIZE[1] // 4)) < 0.8
    trained = reference.assignment(classes, boxes, cells, objects)
    assert len(trained) >= count

    def expected(classes, boxes):
        return reference.loss(classes, boxes, cells, trained, labelled, recipe)

    terms, class_gradient, box_gradient = ours(classes, boxes, strides, objects, labelled, recipe)
    np.testing.assert_allclose(terms, expected(classes, boxes), rtol=1e-6)
    for along_classes, along_boxes in [(1, 0), (0, 1)] * 3:
        a, b = random.normal(size=classes.shape) * along_classes, random.normal(size=boxes.shape) * along_boxes
        rise = expected(classes + 1e-6 * a, boxes + 1e-6 * b) - expected(classes - 1e-6 * a, boxes - 1e-6 * b)
        slope = (class_gradient * a).sum() + (box_gradient * b).sum()
        assert slope == pytest.approx(rise.sum() / 2e-6, rel=1e-4, abs=1e-7)


def test_a_ball_between_cell_centres_is_still_trained():
    cells = len(reference.cells_of(SIZE, (8, 16, 32)))
    ball, labelled = [(0, 0, np.array([22.5, 22.5, 25.5, 25.5]))], np.ones((2, 3, 16, 24), bool)
    boxes = np.zeros((2, cells, 64)) - np.tile(np.arange(16), 4)
    _, class_gradient, box_gradient = ours(np.full((2, 3, cells), -9.0), boxes, (8, 16, 32), ball, labelled, Recipe())
    assert class_gradient[0, 0].min() < 0
    assert box_gradient.any()
