"""The loss in float64, one cell at a time in pixels, from its definition. It shares no code with the package."""

import math

import numpy as np


def cells_of(size, strides):
    return [
        ((x + 0.5) * s, (y + 0.5) * s, s) for s in strides for y in range(size[0] // s) for x in range(size[1] // s)
    ]


def overlap(a, b, ratio=1.0):
    def scaled(box):
        x, y, w, h = centre_form(box)
        return x - w * ratio / 2, y - h * ratio / 2, x + w * ratio / 2, y + h * ratio / 2

    a, b = scaled(a), scaled(b)
    both = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return both / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - both)


def centre_form(box):
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2, box[2] - box[0], box[3] - box[1]


def diagonal_squared(a, b):
    return (max(a[2], b[2]) - min(a[0], b[0])) ** 2 + (max(a[3], b[3]) - min(a[1], b[1])) ** 2


def inner_shape(found, truth, ratio, scale):
    (x, y, w, h), (tx, ty, tw, th) = centre_form(found), centre_form(truth)
    ww = 2 * tw**scale / (tw**scale + th**scale)
    hh = 2 - ww
    distance = (hh * (x - tx) ** 2 + ww * (y - ty) ** 2) / diagonal_squared(found, truth)
    shape = (1 - math.exp(-hh * abs(w - tw) / max(w, tw))) ** 4 + (1 - math.exp(-ww * abs(h - th) / max(h, th))) ** 4
    return 1 - overlap(found, truth, ratio) + distance + 0.5 * shape


def aspect_gap(found, truth):
    (_, _, w, h), (_, _, tw, th) = centre_form(found), centre_form(truth)
    return 4 / math.pi**2 * (math.atan(tw / th) - math.atan(w / h)) ** 2


def ciou(found, truth, alpha):
    (x, y, _, _), (tx, ty, _, _) = centre_form(found), centre_form(truth)
    distance = ((x - tx) ** 2 + (y - ty) ** 2) / diagonal_squared(found, truth)
    return 1 - overlap(found, truth) + distance + alpha * aspect_gap(found, truth)


def softmax(logits):
    odds = np.exp(logits.reshape(4, 16))
    return odds / odds.sum(1, keepdims=True)


def decode(logits, cell):
    x, y, stride = cell
    left, top, right, bottom = softmax(logits) @ np.arange(16) * stride
    return x - left, y - top, x + right, y + bottom


def assignment(classes, boxes, cells, objects):
    """(image, cell, class, true box, aim, CIoU's alpha) for each trained cell. None of these carries a gradient."""
    claims = {}
    for number, (image, label, box) in enumerate(objects):
        x, y, w, h = centre_form(box)
        w, h = (max(side, 1.5 * cells[0][2]) for side in (w, h))
        ranked = []
        for index, cell in enumerate(cells):
            if abs(cell[0] - x) < w / 2 and abs(cell[1] - y) < h / 2:
                iou = overlap(decode(boxes[image, index], cell), box)
                ranked.append(((1 + math.exp(-classes[image, label, index])) ** -0.5 * iou**6, iou, index))
        for metric, iou, index in sorted(ranked, reverse=True)[:10]:
            claims.setdefault((image, index), []).append((iou, metric, number))
    won = {place: max(rivals) for place, rivals in claims.items()}
    trained = []
    for (image, index), (iou, metric, number) in won.items():
        own = [entry for entry in won.values() if entry[2] == number]
        aim = metric / max(entry[1] for entry in own) * max(entry[0] for entry in own)
        _, label, box = objects[number]
        gap = aspect_gap(decode(boxes[image, index], cells[index]), box)
        trained.append((image, index, label, box, aim, gap / (1 - iou + gap)))
    return trained


def loss(classes, boxes, cells, trained, labelled, recipe):
    wanted, box_term, dfl_term = np.zeros_like(classes), 0.0, 0.0
    counted = np.stack([labelled[:, :, int(y // 4), int(x // 4)] for x, y, _ in cells], 2)
    for image, index, label, box, aim, alpha in trained:
        wanted[image, label, index], counted[image, label, index] = aim, True
        found, (x, y, stride) = decode(boxes[image, index], cells[index]), cells[index]
        if recipe.box_loss == "ciou":
            box_term += aim * ciou(found, box, alpha)
        else:
            box_term += aim * inner_shape(found, box, recipe.inner_ratio, recipe.shape_scale)
        sides = x - box[0], y - box[1], box[2] - x, box[3] - y
        for odds, side in zip(softmax(boxes[image, index]), sides, strict=True):
            distance = min(max(side / stride, 0), 15)
            low = min(int(distance), 14)
            dfl_term -= (
                aim * ((low + 1 - distance) * math.log(odds[low]) + (distance - low) * math.log(odds[low + 1])) / 4
            )
    scores = 1 / (1 + np.exp(-classes))
    class_term = -(counted * (wanted * np.log(scores) + (1 - wanted) * np.log(1 - scores))).sum()
    return np.array([7.5 * box_term, recipe.class_gain * class_term, 1.5 * dfl_term]) / max(1, wanted.sum())
