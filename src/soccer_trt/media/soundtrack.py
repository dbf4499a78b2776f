"""Carries a source's audio into its rendering."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any

import av
from av.container import InputContainer, OutputContainer

from soccer_trt.media.timeline import Timeline

# These are compact already, and fit every container that is written.
_COPIED = frozenset({"aac", "mp3", "ac3", "eac3"})
_RATE = 48_000
_LEAD_IN = Fraction(1, 20)  # seconds before the start that an audio decoder may need


class Soundtrack:
    def __init__(self, source: InputContainer, output: OutputContainer, start: Fraction) -> None:
        # A broadcast may list a track that it never sends.
        streams = [stream for stream in source.streams.audio if stream.codec_context and stream.codec_context.rate]
        self._output, self._time = output, Fraction(0)
        self._tracks = {stream.index: _Track(stream, output, start) for stream in streams}
        self._packets = _until_damage(source.demux(*streams)) if streams else iter(())

    def write_until(self, time: Fraction | float) -> None:
        while self._time < time and (packet := next(self._packets, None)) is not None:
            self._time = self._tracks[packet.stream_index].write(packet)

    def finish(self) -> None:
        self.write_until(float("inf"))
        for track in self._tracks.values():
            track.flush()


class _Track:
    def __init__(self, source: av.AudioStream, output: OutputContainer, start: Fraction) -> None:
        self._output, self._timeline = output, Timeline(start)
        self._is_copy = source.codec_context.codec.canonical_name in _COPIED
        if self._is_copy:
            self._stream = output.add_stream_from_template(source)
        else:
            layout = "mono" if source.codec_context.channels == 1 else "stereo"
            self._stream = output.add_stream("aac", _RATE, layout=layout)
        if source.language:
            self._stream.metadata["language"] = source.language
        self._resamplers: dict[tuple[str, str, int], av.AudioResampler] = {}

    def write(self, packet: "av.Packet[Any]") -> Fraction:
        """Returns the packet's new time."""
        seconds = (packet.duration or 1) * packet.time_base
        time = self._timeline.place(packet.pts, packet.time_base, seconds)
        if time + seconds <= -_LEAD_IN:  # An edit list hides it.
            return time
        if self._is_copy:
            packet.pts = packet.dts = round(time / packet.time_base)
            packet.stream = self._stream
            self._output.mux(packet)
        else:
            self._encode(packet, round(time * _RATE))
        return time

    def flush(self) -> None:
        if not self._is_copy:
            self._output.mux(self._stream.encode(None))

    def _encode(self, packet: "av.Packet[av.AudioStream]", sample: int) -> None:
        try:
            sounds = packet.decode()
        except av.InvalidDataError:  # A recording starts and ends in the middle of a packet.
            return
        for sound in sounds:
            kind = sound.format.name, sound.layout.name, sound.sample_rate
            if kind not in self._resamplers:
                self._resamplers[kind] = av.AudioResampler("fltp", self._stream.codec_context.layout, _RATE)
            sound.pts = None
            for resampled in self._resamplers[kind].resample(sound):
                resampled.pts, resampled.time_base = sample, Fraction(1, _RATE)
                sample += resampled.samples
                self._output.mux(self._stream.encode(resampled))


def _until_damage(packets: Iterator["av.Packet[Any]"]) -> Iterator["av.Packet[Any]"]:
    with suppress(av.FFmpegError):  # The video's reader reports it.
        yield from (packet for packet in packets if packet.size)
