"""Reads a stream URL into a feed, and reconnects. FFmpeg's errors hold the URL, so only their cause gets out."""

import errno
import math
import ssl
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import av
import numpy as np
from av.container import InputContainer

from soccer_trt.engine.feed import Feed
from soccer_trt.engine.frame import Frame
from soccer_trt.engine.live import DEFAULT_TIMEOUT
from soccer_trt.errors import DataError
from soccer_trt.media.packets import DAMAGE, VideoPacket, video_packets
from soccer_trt.media.picture import Picture, picture_maker
from soccer_trt.media.urls import StreamUrl
from soccer_trt.media.video import decode

_OPEN_SECONDS, _STALL_SECONDS = 10, 5
# HLS is silent between segments, and other streams until their first key frame.
_LONGEST_PAUSE = 30
_FIRST_RETRY, _LAST_RETRY = 0.1, 2.0
# A burst may wait for the Engine for this share of its playing time. Under 1, so that a backlog always shrinks.
_PATIENCE = 0.8
_LONGEST_DELAY, _USUAL_STEP = 1.0, 0.04  # seconds
_REMEMBERED_PACKETS = 8192
_SHORTEST_SEGMENT = 0.9  # seconds
_ENCRYPTED = ("https:", "rtsps:", "rtmps:")
# PyAV's TLS library looks only where Red Hat keeps them, and HLS does not pass `ca_file` on to its segments.
_WHEEL_CERTIFICATES = "/etc/pki/tls/cert.pem"
_LINK_THEM = "On Debian or Ubuntu, make that a link to /etc/ssl/certs/ca-certificates.crt."
_OPTIONS = {
    # With no `file`, a playlist cannot read this machine's files.
    "protocol_whitelist": "tcp,udp,rtp,tls,http,https,httpproxy,rtmp,rtmps,crypto",
    "rw_timeout": str(_STALL_SECONDS * 1_000_000),
    "rtsp_flags": "prefer_tcp",
    "overrun_nonfatal": "1",
    "merge_pmt_versions": "1",
    "http_persistent": "0",  # With it, FFmpeg 9.1 aborts the process if a playlist's last segment is missing.
    "fpsprobesize": "0",
    "analyzeduration": "1000000",  # Else a stream with no audio can start 5 s behind.
    "tls_verify": "1",
}
# One set of options serves every protocol.
warnings.filterwarnings("ignore", category=av.UnusedOptionWarning, module=__name__)


class StreamReader(threading.Thread):
    """Runs until the feed ends, or ends it. `report` is given the error, if there is one, on this thread.

    `incomplete` says that it failed, or that a recording has not been read to its end.
    """

    def __init__(self, url: StreamUrl, feed: Feed, report: Callable[[DataError], object], give_up: float) -> None:
        # A daemon, since nothing can interrupt FFmpeg's wait for a silent server.
        super().__init__(name=url.name, daemon=True)
        self.incomplete = False
        self._url, self._feed, self._report, self._give_up = url, feed, report, give_up
        self._last_frame = time.monotonic()
        self._recent_packets: deque[tuple[int | None, int]] = deque(maxlen=_REMEMBERED_PACKETS)
        feed.timeout = math.inf

    def run(self) -> None:
        try:
            self._read()
        except Exception as error:
            if not self._feed.ended:
                self.incomplete = True
                self._report(DataError(f"{self._url.name}: {_cause(error)}"))
        finally:
            self._feed.end()

    def _read(self) -> None:
        try:
            container, stream = self._open()
        except DAMAGE as error:
            fix = "Check the address and the password, and that it is sending."
            if self._url.secret.startswith(_ENCRYPTED) and isinstance(error, OSError) and error.errno == errno.EIO:
                fix = "If it signs its own certificate, set SSL_CERT_FILE to that. " + fix
            elif self._url.secret.startswith("https:") and isinstance(error, av.InvalidDataError):
                fix = f"If it is HLS, its segments' certificates must be in {_WHEEL_CERTIFICATES}. " + _LINK_THEM
            raise DataError(f"cannot be opened ({_cause(error)}). {fix}") from None
        if _is_recording(container):
            with container:
                return self._read_recording(container, stream)
        connection: tuple[InputContainer, av.VideoStream] | None = container, stream
        while connection:
            self._feed.signal_lost(self._read_live(*connection))
            connection = self._reconnect()

    def _open(self) -> tuple[InputContainer, av.VideoStream]:
        trusted = ssl.get_default_verify_paths().cafile
        container = av.open(
            self._url.secret,
            container_options=_OPTIONS | ({"ca_file": trusted} if trusted else {}),
            timeout=(_OPEN_SECONDS, _LONGEST_PAUSE if self._url.secret.startswith("http") else _STALL_SECONDS),
        )
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            container.close()
            raise ValueError("it has no video that FFmpeg can decode")
        return container, stream

    def _reconnect(self) -> tuple[InputContainer, av.VideoStream] | None:
        cause = "it sends no frames"
        while not self._feed.ended:
            if (silent := time.monotonic() - self._last_frame) >= self._give_up:
                raise DataError(f"gave up after {silent:.1f} s with no signal ({cause}). Check the source.")
            time.sleep(min(max(silent / 2, _FIRST_RETRY), _LAST_RETRY))
            try:
                container, stream = self._open()
            except DAMAGE as error:
                cause = _cause(error)
                continue
            if _is_hls(container) and _is_recording(container):  # Its playlist says that the broadcast is over.
                container.close()
                return None
            return container, stream
        return None

    def _read_recording(self, container: InputContainer, stream: av.VideoStream) -> None:
        self.incomplete, packets = True, video_packets(container, stream)
        if _is_hls(container):
            packets = _every_segment(packets, (container.duration or 0) / av.time_base)
        try:
            for picture in decode(container, stream, packets, 0):
                self._put(picture, math.inf)
                if self._feed.ended:
                    return
            if not self._feed.received:
                raise ValueError("no frame decodes")
        except DAMAGE as error:
            raise DataError(
                f"is damaged or cut off after {self._feed.received} frames ({_cause(error)}). "
                "Run again, or download the file first."
            ) from None
        self.incomplete = False

    def _read_live(self, container: InputContainer, stream: av.VideoStream) -> str:
        """Returns why the signal stopped."""
        picture_of, due, previous = picture_maker(stream), -math.inf, None
        stream.codec_context.thread_count = 1  # H.264 marks the frames that it has patched up only on one thread.
        try:
            with container:
                for frame in self._sound_frames(container, stream):
                    step = 0 if previous is None or frame.time is None else min(max(frame.time - previous, 0), 1)
                    now, previous = time.monotonic(), frame.time
                    due = max(due + _PATIENCE * step, now - step)
                    self._put(picture_of(frame), due - now)
                    self._feed.timeout = _LONGEST_PAUSE if _is_hls(container) else DEFAULT_TIMEOUT
        except DAMAGE as error:
            return _cause(error)
        return "the stream ended"

    def _sound_frames(self, container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
        """Goes on after damage. If decoding itself falls behind, it jumps to a later key frame."""
        delay, previous, jumping = 0.0, None, False
        for packet in self._new_packets(container, stream):
            start = float(packet.dts * packet.time_base) if packet.dts is not None and packet.time_base else None
            step = start - previous if start is not None and previous is not None and start > previous else _USUAL_STEP
            # Only time spent here counts, so that a slow network or a drifting clock sheds nothing.
            delay, previous, began = max(delay - step, 0), start, time.monotonic()
            if delay > _LONGEST_DELAY and not jumping:
                yield from self._decoded(stream, None)
                stream.codec_context.flush_buffers()
            jumping = delay > _LONGEST_DELAY or (jumping and not packet.is_keyframe)
            if jumping:
                self._feed.skip()
            else:
                yield from self._decoded(stream, packet)
            delay += time.monotonic() - began
        yield from self._decoded(stream, None)

    def _new_packets(self, container: InputContainer, stream: av.VideoStream) -> Iterator[VideoPacket]:
        """From the first key frame on, since a live stream is joined anywhere."""
        started, opened = False, time.monotonic()
        # A playlist that has stopped growing gives its last segments again on each connection.
        repeated = set(self._recent_packets) if _is_hls(container) else set()
        for packet in container.demux():
            if self._feed.ended:
                return
            if time.monotonic() - max(self._last_frame, opened) > _LONGEST_PAUSE:
                raise ValueError("no frame decodes")
            if packet.stream_index != stream.index or not packet.size or (packet.pts, packet.size) in repeated:
                continue
            if started := started or packet.is_keyframe:
                self._recent_packets.append((packet.pts, packet.size))
                yield packet  # type: ignore[misc]

    def _decoded(self, stream: av.VideoStream, packet: "VideoPacket | None") -> Iterator[av.VideoFrame]:
        try:
            frames = stream.decode(packet)
        except av.FFmpegError:
            frames = []
            if packet is not None:
                self._feed.skip()
        for frame in frames:
            if frame.is_corrupt:
                self._feed.skip()
            else:
                yield frame

    def _put(self, picture: Picture, wait: float) -> None:
        if not isinstance(frame := picture.for_engine(), Frame):
            frame = Frame.from_planes("bgr24", [np.ascontiguousarray(frame)], *picture.size)
        self._feed.put(replace(frame, timestamp=picture.decoded.time), wait=wait, copy=False)
        self._last_frame = time.monotonic()


def _is_hls(container: InputContainer) -> bool:
    return container.format.name == "hls"


def _is_recording(container: InputContainer) -> bool:
    """Whatever states its length is a file, however it is served. A playlist's size is not its video's."""
    return bool(container.duration or (not _is_hls(container) and container.size))


def _every_segment(packets: Iterable[VideoPacket], promised: float) -> Iterator[VideoPacket]:
    """FFmpeg silently passes over a segment that it cannot fetch. Times may also jump in a sound playlist."""
    played, previous = 0.0, None
    for packet in packets:
        start, length = (float((ticks or 0) * packet.time_base) for ticks in (packet.dts, packet.duration))
        step, previous = 0 if previous is None else start - previous, start
        played += step if 0 < step < _SHORTEST_SEGMENT else length
        yield packet
    if played < promised - _SHORTEST_SEGMENT:
        raise ValueError(f"its segments hold {played:.1f} of {promised:.1f} s")


def _cause(error: Exception) -> str:
    if isinstance(error, av.ExitError):
        return "timed out"
    return str(error.strerror if isinstance(error, av.FFmpegError) else error)
