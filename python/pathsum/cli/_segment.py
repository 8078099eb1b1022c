"""The part of a recording that a manifest's row stands for."""

from typing import NamedTuple

_MOST_OVERSHOOT_SECONDS = 0.5
"""Segments' times are rounded or padded, so Kaldi lets one end this far past its recording."""


class Segment(NamedTuple):
    start: float | None = None
    """In seconds. Without it, `end` is only a bound, which the recording need not reach."""
    end: float | None = None
    channels: tuple[int, ...] | None = None
    """Counted from 0. The default is all."""

    def steps(self, count: int, rate: float) -> range:
        """Those that it covers, of a recording's `count` samples or frames at `rate` a second."""
        seconds = count / rate
        if self.start and self.start >= seconds:
            raise ValueError(f"the segment starts at {self.start:g} s, of only {seconds:g} s")
        if self.start is not None and (self.end or 0) > seconds + _MOST_OVERSHOOT_SECONDS:
            raise ValueError(f"the segment ends at {self.end:g} s, of only {seconds:g} s")
        stop = count if self.end is None or self.end >= seconds else round(self.end * rate)
        return range(round((self.start or 0) * rate), stop)

    def columns(self, channels: int) -> list[int] | slice:
        if self.channels is None:
            return slice(None)
        if max(self.channels) >= channels:
            raise ValueError(
                f"there is no channel {max(self.channels)}, of {channels} that count from 0"
            )
        return list(self.channels)


WHOLE = Segment()
