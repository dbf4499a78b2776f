"""Draws detections so that they hide little of the play."""

from functools import lru_cache

from PIL import Image, ImageDraw, ImageFont

from soccer_trt.engine.detections import Detections
from soccer_trt.media.sources import SourceFrame

# Light colours that stand out from grass. Yellow is kept for the ball.
_BALL = "#ffee00"
_CLASSES = ("#ffffff", "#ff8ae2", "#6fd8ff", "#ffa24d", "#c3a6ff", "#ff7b7b", "#a8ffe8", "#dcc9a3")
_UNITS_HIGH = 720  # lines and labels grow with the picture from this size up


def annotate(frame: SourceFrame, found: Detections) -> Image.Image:
    image = Image.fromarray(frame.bgr()[..., ::-1])
    pen, unit = ImageDraw.Draw(image), max(min(image.size) / _UNITS_HIGH, 1)
    rows = zip(found.class_id.tolist(), found.confidence.tolist(), found.xyxy.tolist(), strict=True)
    # The balls go on top, and among the rest the most confident.
    for class_id, confidence, box in sorted(rows, key=lambda row: (_is_ball(found.classes[row[0]]), row[1])):
        name = found.classes[class_id]
        if _is_ball(name):
            colour, top = _BALL, _mark_ball(pen, box, unit)
        else:
            colour, top = _CLASSES[class_id % len(_CLASSES)], box[1]
            pen.rectangle(box, outline=colour, width=round(unit))
        label = _label(f"{name} {confidence:.2f}", colour, round(10 * unit))
        left = min((box[0] + box[2] - label.width) / 2, image.width - label.width)
        image.paste(label, (round(max(left, 0)), round(max(top - label.height - unit, 0))), label)
    return image


def _is_ball(name: str) -> bool:
    return name.strip().casefold().endswith("ball")


def _mark_ball(pen: ImageDraw.ImageDraw, box: list[float], unit: float) -> float:
    """A ring that leaves the ball clear, under a pointer. Returns the pointer's top."""
    left, top, right, bottom = box
    x, y, radius = (left + right) / 2, (top + bottom) / 2, max(right - left, bottom - top) / 2 + 8 * unit
    pen.circle((x, y), radius + unit, outline="black", width=round(4 * unit))
    pen.circle((x, y), radius, outline=_BALL, width=round(2 * unit))
    tip, side = y - radius - 3 * unit, 8 * unit
    pen.polygon([(x, tip), (x - side, tip - 1.6 * side), (x + side, tip - 1.6 * side)], _BALL, "black")
    return tip - 1.6 * side


@lru_cache(1024)
def _label(text: str, colour: str, size: int) -> Image.Image:
    font = ImageFont.load_default(size)
    left, top, right, bottom = font.getbbox(text)
    label = Image.new("RGBA", (round(right - left) + 4, round(bottom - top) + 3), (0, 0, 0, 140))
    ImageDraw.Draw(label).text((2 - left, 2 - top), text, colour, font)
    return label
