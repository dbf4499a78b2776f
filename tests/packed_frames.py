"""Writes frames in each pixel format from its published layout, sharing nothing with the package's description."""

import av
import numpy as np

from soccer_trt import Frame

YUV_FORMATS = ("nv12", "i420", "p010", "uyvy", "v210")
FORMATS = (*YUV_FORMATS, "bgra", "rgb")
SHARES = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020": (0.2627, 0.0593)}
_FFMPEG_NAMES = {"i420": "yuv420p", "p010": "p010le", "uyvy": "uyvy422", "rgb": "rgb24"}


def depth_of(name):
    return 10 if name in ("p010", "v210") else 8


def chroma_block(name):
    """The rows and columns that share one chroma sample."""
    return (1, 1) if name not in YUV_FORMATS else (1, 2) if name in ("uyvy", "v210") else (2, 2)


def coding(name, matrix, full_range):
    """The matrix and offsets that take BGR bytes to the format's codes, as the ITU defines them."""
    if name not in YUV_FORMATS:
        return np.eye(3), np.zeros(3)
    (red, blue), unit = SHARES[matrix], 1 << (depth_of(name) - 8)
    luma = np.array([blue, 1 - red - blue, red])
    rows = np.array([luma, (np.eye(3)[0] - luma) / (2 - 2 * blue), (np.eye(3)[2] - luma) / (2 - 2 * red)])
    spans = np.full(3, 256 * unit - 1) if full_range else np.array([219, 224, 224]) * unit
    return rows * spans[:, None] / 255, np.array([0 if full_range else 16, 128, 128]) * unit


def encode(name, bgr, matrix, full_range):
    """The three channels' codes, for a picture with even sides."""
    (forward, offsets), (down, across) = coding(name, matrix, full_range), chroma_block(name)
    codes = np.float32(bgr) @ np.float32(forward.T) + np.float32(offsets)
    chroma = sum(codes[row::down, column::across] for row in range(down) for column in range(across)) / (down * across)
    channels = codes[..., 0], chroma[..., 1], chroma[..., 2]
    return [channel.round().clip(0, (1 << depth_of(name)) - 1).astype(np.uint16) for channel in channels]


def random_codes(name, height, width):
    random, (down, across) = np.random.default_rng(height * width), chroma_block(name)
    shapes = [(height, width)] + [(-(-height // down), -(-width // across))] * 2
    return [random.integers(0, 1 << depth_of(name), shape, np.uint16) for shape in shapes]


def pack(name, channels, padding=None):
    """A buffer of just the frame's size, and its stride. With no `padding`, rows are as long as is usual."""
    planes = _planes(name, *channels)
    row_bytes = planes[0].shape[1]
    stride = row_bytes + (padding if padding is not None else -row_bytes % 128 if name == "v210" else 0)
    strides = [stride] + [(stride + 1) // 2 if name == "i420" else stride] * (len(planes) - 1)
    padded = [
        np.pad(plane, [(0, 0), (0, max(each - plane.shape[1], 0))], constant_values=0xA5)
        for plane, each in zip(planes, strides, strict=True)
    ]
    return np.concatenate([plane.ravel() for plane in padded]), stride


def packed_frame(name, channels, padding=None, **options):
    buffer, stride = pack(name, channels, padding)
    height, width = channels[0].shape
    return getattr(Frame, name)(buffer, width, height, stride=None if padding is None else stride, **options)


def decoded_by_ffmpeg(name, buffer, height, width, matrix, full_range):
    decoder = av.CodecContext.create("v210" if name == "v210" else "rawvideo", "r")
    decoder.width, decoder.height = width, height
    if name != "v210":
        decoder.pix_fmt = _FFMPEG_NAMES.get(name, name)
    (frame,) = decoder.decode(av.Packet(buffer.tobytes()))
    if name not in YUV_FORMATS:
        return frame.to_ndarray(format="bgr24")
    # Planar 16-bit output takes swscale's exact path: its 8-bit tables are up to 3 levels out.
    frame = frame.reformat(
        format="gbrp16le",
        src_colorspace={"bt601": "ITU601", "bt709": "ITU709"}[matrix],
        src_color_range="JPEG" if full_range else "MPEG",
        interpolation="POINT",
    )
    return np.uint8((frame.to_ndarray()[..., ::-1] / 257).round())


def _planes(name, first, second, third):
    def rows(*channels, dtype=np.uint8):
        return np.stack(channels, -1).astype(dtype).reshape(len(channels[0]), -1).view(np.uint8)

    match name:
        case "rgb":
            return [rows(third, second, first)]
        case "bgra":
            return [rows(first, second, third, second // 2)]
        case "i420":
            return [rows(first), rows(second), rows(third)]
        case "nv12":
            return [rows(first), rows(second, third)]
        case "p010":  # The low bits are not part of a sample.
            return [rows(first << 6 | 63, dtype="<u2"), rows(second << 6 | 21, third << 6, dtype="<u2")]
    luma = np.pad(first, [(0, 0), (0, first.shape[1] % 2)])
    samples = np.stack([second, luma[:, 0::2], third, luma[:, 1::2]], -1).reshape(len(luma), -1)
    if name == "uyvy":
        return [rows(samples)]
    samples = np.pad(samples, [(0, 0), (0, -samples.shape[1] % 12)]).astype(np.uint32)
    return [rows(samples[:, 0::3] | samples[:, 1::3] << 10 | samples[:, 2::3] << 20 | 3 << 30, dtype="<u4")]
