"""Audio files, as one channel at a model's rate."""

import contextlib
import importlib
import re
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from .. import PathsumWarning
from . import _kaldi
from ._segment import WHOLE, Segment

SUFFIXES = (
    ".wav",
    ".flac",
    ".ogg",
    ".opus",
    ".mp3",
    ".aif",
    ".aiff",
    ".au",
    ".caf",
    ".sph",
    ".m4a",
)
_SIGNATURES = rb"RIFF|RIFX|RF64|riff|fLaC|OggS|ID3[\2-\4]|FORM....AIF|NIST_1A|caff\0|\.snd|....ftyp"
_MP3_FRAME = rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]"
_BLOCK_FRAMES = 1 << 18
_UNKNOWN_SIZE = 0x7FFF_0000
"""A program that writes WAV to a pipe declares at least this."""


def import_extra(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ValueError(
            f"audio and models need the audio extra ({error}): pip install 'pathsum[audio]'"
        ) from None


def is_audio(head: bytes) -> bool:
    if b"\0" not in head or _kaldi.is_binary(head):  # text, or a key, may start with anything
        return False
    return re.match(_SIGNATURES + b"|" + _MP3_FRAME, head, re.DOTALL) is not None


@contextlib.contextmanager
def sound_in(file: IO[bytes], name: str | Path) -> Iterator[Any]:
    """A `soundfile.SoundFile`."""
    soundfile = import_extra("soundfile")
    try:
        with soundfile.SoundFile(file, "r") as sound:
            sizes = re.search(r"^data : (\d+) \(should be (\d+)\)", sound.extra_info, re.MULTILINE)
            if sizes and int(sizes[2]) < int(sizes[1]) < _UNKNOWN_SIZE:
                warnings.warn(
                    f"{name} is cut short: it has {sizes[2]} of its {sizes[1]} bytes of sound",
                    PathsumWarning,
                    stacklevel=1,
                )
            yield sound
    except soundfile.LibsndfileError as error:
        raise ValueError(
            f"the audio is damaged, or is not WAV, FLAC, Ogg or MP3 ({error.error_string}); "
            "ffmpeg can convert others"
        ) from None


def audio_blocks(
    file: IO[bytes],
    name: str | Path,
    rate: int,
    progress: Callable[[float], None],
    segment: Segment = WHOLE,
) -> Generator[NDArray[np.float32], None, None]:
    """The mean of the channels, a few seconds at a time. `progress` gets the share that is read."""
    with sound_in(file, name) as sound:
        resampler = None
        if sound.samplerate != rate:
            resampler = import_extra("soxr").ResampleStream(sound.samplerate, rate, 1)
        wanted = segment.steps(sound.frames, sound.samplerate)
        channels = segment.columns(sound.channels)
        if wanted.start:
            sound.seek(wanted.start)
        done, is_last = 0, False
        while not is_last:
            progress(min(done / max(len(wanted), 1), 1))
            count = min(_BLOCK_FRAMES, len(wanted) - done)
            block = sound.read(count, "float32", always_2d=True)[:, channels].mean(axis=1)
            if not np.isfinite(block).all():
                raise ValueError("the audio has samples that are NaN or infinite")
            done, is_last = done + len(block), not len(block)
            yield resampler.resample_chunk(block, is_last) if resampler else block


class Waveform:
    """What is kept of audio that has gone through a model: its length and outline."""

    def __init__(self, rate: int, hop: int) -> None:
        self._rate, self._hop = rate, hop
        self._samples = 0
        self._peaks: list[NDArray[np.float32]] = []

    def traced(self, blocks: Iterable[NDArray[np.float32]]) -> Iterator[NDArray[np.float32]]:
        """The same blocks."""
        rest = np.empty(0, np.float32)
        for block in blocks:
            self._samples += len(block)
            rest = np.concatenate([rest, np.abs(block)])
            whole, rest = np.split(rest, [len(rest) - len(rest) % self._hop])
            self._peaks.append(whole.reshape(-1, self._hop).max(axis=1))
            yield block

    @property
    def seconds(self) -> float:
        return self._samples / self._rate

    @property
    def peaks(self) -> NDArray[np.float32]:
        """Each frame's largest amplitude."""
        return np.concatenate(self._peaks)
