import numpy as np
import pytest
import torch

from soccer_trt.training.batches import Batches, on_whole_frames
from soccer_trt.training.footage import Footage
from soccer_trt.training.recipes import Recipe

RECIPE = Recipe(size=(64, 96), crop=(96, 128), batch=4, tile_heights=(0.4, 1.0), colour=0.0, pasted_balls=2.0)


@pytest.mark.parametrize("recipe", [RECIPE, on_whole_frames(RECIPE)])
def test_boxes_follow_their_objects_through_every_augmentation(drawn_dataset, recipe):
    batches, checked = Batches(Footage([drawn_dataset()], [], recipe.size), recipe), np.zeros(2)
    for step in range(8):
        batch = batches[step]
        brightness = batch.images.numpy()
        painted = np.stack([brightness.min(3) > 150, brightness.max(3) < 50], 1)
        explained = ~batch.labelled.numpy().repeat(4, 2).repeat(4, 3)
        for (left, top, right, bottom), label, image in zip(*(part.numpy() for part in batch[2:]), strict=True):
            assert (
                painted[image, label, round(top) + 1 : round(bottom) - 1, round(left) + 1 : round(right) - 1].mean()
                > 0.8
            )
            explained[image, label, max(0, int(top) - 1) : int(bottom) + 2, max(0, int(left) - 1) : int(right) + 2] = (
                True
            )
            checked[label] += 1
        assert not (painted & ~explained).any()
    assert checked[0] > 1.2 * checked[1] > 20  # Pasting adds balls.


def test_a_class_that_a_dataset_lacks_is_not_background(drawn_dataset):
    footage = Footage([drawn_dataset(classes=("player", "ball")), drawn_dataset("balls", 40, ("ball",))], [], (64, 96))
    batch = Batches(footage, Recipe(size=(64, 96), crop=(64, 96), batch=16, tile_heights=(1, 1), zoom=(0.99, 1.01)))[0]
    has_player = torch.isin(torch.arange(16), batch.image_of[batch.class_id == 0])
    assert 0 < has_player.sum() < 16
    assert batch.labelled[:, 0].flatten(1).any(1).equal(has_player)
    assert batch.labelled[:, 1].all()


def test_held_out_frames_are_never_drawn_on(drawn_dataset):
    footage = Footage([drawn_dataset(), drawn_dataset("balls", 4, ("ball",))], ["m[01]*"], (64, 96))
    assert [sample.image.name for sample in footage.samples] == ["m2.png", "m3.png"] * 2
    assert [sample.image.name for sample in footage.held_out.samples] == ["m0.png", "m1.png"]


def test_footage_too_large_for_memory_is_all_used_a_window_at_a_time(drawn_dataset):
    footage, used = Footage([drawn_dataset(frames=12)], [], RECIPE.size), []
    footage.capacity, read = 4, footage.picture
    footage.picture = lambda index: used[-1].add(index) or read(index)
    for step in range(9):
        used.append(set())
        Batches(footage, RECIPE)[step]
    assert max(map(len, used)) <= 4
    assert set.union(*used) == set(range(12))
