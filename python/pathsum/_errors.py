"""pathsum's exception and warning types."""

import sys
import warnings
from types import FrameType

_LIBRARIES = "pathsum", "torch", "jax", "tensorflow", "keras"


class LimitError(RuntimeError):
    """The work does not fit `memory_limit`, the machine's memory or a stated limit."""

    __module__ = "pathsum"


class PathsumWarning(UserWarning):
    """The category of every warning that pathsum raises."""

    __module__ = "pathsum"


def warn(text: str) -> None:
    """Raises a warning at the user's line, however many library frames lie in between."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] in _LIBRARIES:
        frame = frame.f_back
        level += 1
    warnings.warn(text, PathsumWarning, stacklevel=level)
