"""Small videos, made as cameras, encoders and editors make them."""

from fractions import Fraction

import av
import numpy as np

MILLISECOND = Fraction(1, 1000)


def panning(count, width=64, height=48):
    """Frames that differ from each other and compress well, so that encoders choose B-frames."""
    blocks = np.random.default_rng(0).integers(0, 256, (height // 8 + 1, (width + count) // 8 + 1, 3), np.uint8)
    scene = blocks.repeat(8, 0).repeat(8, 1)
    return [av.VideoFrame.from_ndarray(scene[:height, left : left + width].copy()) for left in range(count)]


def write_video(path, frames, codec="mpeg4", options=None, encoder=None, times=None, prepare=None, **tags):
    """`times` are in milliseconds. `prepare` may change the stream, and add others to the container."""
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, 25, encoder, width=frames[0].width, height=frames[0].height)
        for name, value in (tags | ({"time_base": MILLISECOND} if times else {})).items():
            setattr(stream.codec_context, name, value)
        if prepare:
            prepare(container, stream)
        for number, frame in enumerate(frames):
            frame.pts, frame.time_base = (times[number], MILLISECOND) if times else (number, Fraction(1, 25))
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def packet_positions(path):
    with av.open(path) as container:
        return [packet.pos for packet in container.demux(video=0) if packet.size]
