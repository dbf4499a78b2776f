"""Random changes of light and kit colour, as one colour matrix."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_LUMA = np.array([0.299, 0.587, 0.114])
_GREY = np.full(3, 3**-0.5)
_ABOUT_GREY = np.cross(np.eye(3), _GREY)
_FAINTEST_GROUND = 5.0  # Grey levels of colour.


def recolour(
    image: Image.Image, ground: NDArray[np.float64], strength: float, kits: bool, random: np.random.Generator
) -> Image.Image:
    """`ground` is the grass's colour. With `kits`, other colours change far more than it and the greys do."""
    saturation, brightness, contrast, hue, *balance = random.uniform(-strength, strength, 7)
    matrix = _kit_matrix(ground, random) if kits else np.eye(3)
    matrix = (_LUMA + np.exp(0.45 * saturation) * (np.eye(3) - _LUMA + 0.2 * hue * _ABOUT_GREY)) @ matrix
    gain = np.exp(0.3 * brightness + 0.06 * np.array(balance))
    stretch = np.exp(0.25 * contrast)
    affine = np.column_stack([matrix * stretch, np.full(3, (1 - stretch) * (_LUMA @ ground))]) * gain[:, None]
    return image.convert("RGB", tuple(affine.flat))


def _kit_matrix(ground: NDArray[np.float64], random: np.random.Generator) -> NDArray[np.float64]:
    """Linear, so that a pixel which is part shirt and part grass stays a true mix of the two."""
    across = _ABOUT_GREY @ ground
    if (length := np.linalg.norm(across)) < _FAINTEST_GROUND:
        return np.eye(3)
    across /= length
    scale, shear = random.choice([-1, 1]) * random.uniform(0.6, 1.2), random.uniform(-0.7, 0.7)
    becomes = scale * across + shear * (_ABOUT_GREY @ across)
    return np.asarray(np.eye(3) + np.outer(becomes - across, across))
