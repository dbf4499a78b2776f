"""Any size, stride and length of buffer. test_sanitizers.py runs these again under AddressSanitizer."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from packed_frames import FORMATS, SHARES, chroma_block, coding, pack, packed_frame, random_codes
from soccer_trt import Frame

each_format = pytest.mark.parametrize("name", FORMATS)
heights, widths = st.integers(1, 60), st.integers(1, 100) | st.integers(100, 700)
paddings = st.none() | st.integers(0, 70)
inputs = st.sampled_from([(8, 8), (20, 50), (32, 96)])


def picture(frame, size):
    pixels, portable = np.zeros((2, *size, 3), np.uint8)
    left, top, width, height = frame.letterbox(pixels)
    frame.letterbox(portable, vectorised=False)
    assert np.array_equal(pixels, portable)
    inside = pixels[top : top + height, left : left + width]
    assert (pixels != 114).sum() == (inside != 114).sum()
    return inside


def interpolation(places, size, count):
    """The matrix that resizes samples at `places` on a side of `size`, to `count` of them."""
    centres = (np.arange(count) + 0.5) * size / count - 0.5
    position = np.interp(centres, places, np.arange(len(places)))
    return np.maximum(1 - np.abs(position[:, None] - np.arange(len(places))), 0)


def in_floats(name, channels, shape, matrix, full_range, field=None):
    (height, width), (down, across) = channels[0].shape, chroma_block(name)
    chosen = {None: np.s_[:], "top": np.s_[::2], "bottom": np.s_[1::2]}[field]
    luma, *chroma = (channel[chosen] for channel in channels)
    full = [each.take(np.arange(len(luma)) // down, 0, mode="clip")[:, np.arange(width) // across] for each in chroma]
    rows = interpolation(np.arange(height)[chosen], height, shape[0])
    resized = rows @ np.stack([luma, *full]) @ interpolation(np.arange(width), width, shape[1]).T
    forward, offsets = coding(name, matrix, full_range)
    return ((resized.transpose(1, 2, 0) - offsets) @ np.linalg.inv(forward).T).clip(0, 255)


@each_format
@given(
    heights,
    widths,
    paddings,
    inputs,
    st.sampled_from(list(SHARES)),
    st.booleans(),
    st.sampled_from([None, "top", "bottom"]),
)
@example(54, 288, None, (32, 96), "bt709", False, None)  # no blending
@example(54, 288, 0, (32, 96), "bt709", False, "bottom")  # a chroma row short
@example(2, 16384, None, (8, 640), "bt601", True, None)
@example(16384, 2, None, (64, 8), "bt601", True, "bottom")
def test_is_the_exact_result_rounded(name, height, width, padding, size, matrix, full_range, field):
    channels, field = random_codes(name, height, width), field if height >= 4 else None
    found = picture(packed_frame(name, channels, padding, matrix=matrix, full_range=full_range, field=field), size)
    assert np.abs(found - in_floats(name, channels, found.shape, matrix, full_range, field)).max() < 0.65


@each_format
@given(heights, widths, paddings, st.integers(1, 40) | st.integers(1, 10**5))
@example(2, 1280, None, 1)  # only v210's padding is missing
def test_a_truncated_buffer_is_refused(name, height, width, padding, missing):
    buffer, stride = pack(name, random_codes(name, height, width), padding)
    with pytest.raises(ValueError, match=f"too short.* takes {len(buffer)} bytes"):
        getattr(Frame, name)(buffer[:-missing].copy(), width, height, stride=None if padding is None else stride)


@each_format
@given(heights, widths, st.integers(1, 5), st.integers(-3, 200), inputs)
def test_the_shortest_buffer_that_is_taken_is_long_enough(name, height, width, pixel_bytes, padding, size):
    """The description is arbitrary here, and the buffer grows to the least that the package asks for."""

    def frame(length):
        return getattr(Frame, name)(np.full(length, 90, np.uint8), width, height, stride=pixel_bytes * width + padding)

    with pytest.raises(ValueError, match=r"too short|but the stride is") as refusal:
        frame(0)
    if "too short" in str(refusal.value):
        found = picture(frame(int(str(refusal.value).split(" takes ")[1].split()[0])), size)
        assert name == "v210" or (found == found[0, 0]).all()


@given(heights, heights, st.integers(0, 9), st.sampled_from([0, 90, 180, 270, -90]), st.integers(1, 3), inputs)
def test_planes_are_turned_and_stretched(half_height, half_width, padding, rotation, stretch, size):
    channels = random_codes("i420", 2 * half_height, 2 * half_width)
    planes = [np.pad(np.uint8(channel), [(0, 0), (0, padding)])[:, : channel.shape[1]] for channel in channels]
    turned = [np.rot90(channel, rotation // 90) for channel in channels]
    shown = stretch * turned[0].shape[1], turned[0].shape[0]
    frame = Frame.from_planes("yuv420p", planes, 2 * half_width, 2 * half_height, rotation=rotation, display_size=shown)
    found = picture(frame, size)
    assert (frame.width, frame.height) == shown and all(map(np.shares_memory, frame.planes, planes))
    assert np.abs(np.array(found.shape[1::-1]) - np.array(shown) * min(np.divide(size[::-1], shown))).max() < 1
    assert np.abs(found - in_floats("i420", turned, found.shape, "bt601", False)).max() < 0.65
