"""A Hugging Face CTC model, from audio of any length to logits."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ._audio import import_extra

_WINDOW_SECONDS = 30.0
_CONTEXT_SECONDS = 3.0
"""At each end of a window that has a neighbour, the frames of so much audio are thrown away."""
_SHORTEST_SECONDS = 0.32
"""Convolutions refuse less than they span, so shorter audio is padded to this."""
_PROBE_SECONDS = 0.96
"""A whole number of frames of 10, 20, 30, 40, 60, 80, 120 or 160 ms."""


@contextlib.contextmanager
def _loading(name: str) -> Iterator[None]:
    """The hub, its HTTP client and each weights format all have their own exceptions."""
    try:
        yield
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        if "trust_remote_code" in str(error):
            cause = "it needs to run code of its own, which pathsum never does"
        raise ValueError(f"the model {name} cannot be loaded: {cause}") from None


def model_folder(name: str) -> Path:
    """Where its settings and tokens are. Those of a model on the hub are fetched."""
    if os.path.isdir(name):
        return Path(name)
    if os.path.exists(name) or name.startswith(("/", ".")):
        raise ValueError(f"{name} is not a folder; a model is a folder, or a name on the hub")
    hub = import_extra("huggingface_hub")
    with _loading(name):
        return Path(hub.snapshot_download(name, allow_patterns="*.json", ignore_patterns="*/*"))


class AcousticModel:
    def __init__(self, name: str, device: str, threads: int | None) -> None:
        self._torch, transformers = import_extra("torch"), import_extra("transformers")
        import_extra("soundfile")
        transformers.logging.set_verbosity_error()
        if threads is not None:
            self._torch.set_num_threads(threads)
        with _loading(name):
            self._features = transformers.AutoFeatureExtractor.from_pretrained(
                name, trust_remote_code=False
            )
            model, loading = transformers.AutoModelForCTC.from_pretrained(
                name, trust_remote_code=False, weights_only=True, output_loading_info=True
            )
            if any("_head" in key for key in loading["missing_keys"]):
                raise ValueError("it has no CTC output layer; give one that was fine-tuned")
            self._model = model.float().to(device).eval()
            self.rate = int(self._features.sampling_rate)
            self._shortest = round(_SHORTEST_SECONDS * self.rate)
            self.hop = self._measure_hop()
        self.frame_seconds = self.hop / self.rate

    def _measure_hop(self) -> int:
        """The samples in a frame, which each architecture's settings express differently."""
        extra = round(_PROBE_SECONDS * self.rate)
        silence = np.zeros(self._shortest + extra, np.float32)
        frames = len(self._run(silence)) - len(self._run(silence[extra:]))
        if frames <= 0 or extra % frames:
            raise ValueError(
                f"it gives {frames} frames for {extra} samples, which is no fixed rate"
            )
        return extra // frames

    def _run(self, samples: NDArray[np.float32]) -> NDArray[np.float32]:
        inputs = self._features(samples, sampling_rate=self.rate, return_tensors="pt")
        with self._torch.inference_mode():
            return np.asarray(self._model(**inputs.to(self._model.device)).logits[0].cpu())

    def logits(self, blocks: Iterable[NDArray[np.float32]]) -> NDArray[np.float32]:
        """[time, classes], from consecutive blocks of audio, of which under a minute is held.

        Windows start on whole frames, so times do not drift.
        """
        hop = self.hop
        size, context = (
            round(each / self.frame_seconds) for each in (_WINDOW_SECONDS, _CONTEXT_SECONDS)
        )
        held = np.empty(0, np.float32)
        held_from = start = done = 0  # in frames; `start` is the next window's
        parts = []
        for block in blocks:
            held = np.concatenate([held, block])
            while held_from + len(held) // hop > start + size:
                held, held_from = held[(start - held_from) * hop :], start
                parts.append(self._run(held[: size * hop])[done - start : size - context])
                done = start + size - context
                start = done - context
        frames = held_from + len(held) // hop
        if len(held) < self._shortest:
            return self._run(np.pad(held, (0, self._shortest - len(held))))[:frames]
        start = max(frames - size, 0)  # the last window starts early, so as to be as long
        parts.append(self._run(held[(start - held_from) * hop :])[done - start :])
        return np.concatenate(parts)
