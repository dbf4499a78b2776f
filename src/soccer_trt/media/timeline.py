"""Carries a source's times into a new file."""

from fractions import Fraction

from av import AVRational


class Timeline:
    """Times count from the source's start, and run on where its clock goes back, as at a join, or is missing."""

    def __init__(self, start: Fraction) -> None:
        self._shift = -start
        self._last: Fraction | None = None
        self._end = Fraction(0)

    def place(self, pts: int | None, time_base: AVRational, seconds: Fraction) -> Fraction:
        """The new time of the next item, which lasts `seconds`."""
        time = self._end if pts is None else pts * time_base + self._shift
        if self._last is not None and time <= self._last:
            self._shift += self._end - time
            time = self._end
        self._last, self._end = time, time + seconds
        return time
