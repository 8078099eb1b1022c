"""The alignment benchmarks' inputs, and how two aligners' paths are checked against each other."""

import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from markdown_tables import print_left_out
from numpy.typing import NDArray

Matrix = NDArray[np.float32]
Ids = NDArray[np.int64]

CLASSES = 32
KINDS = ("random", "speech-like")


def torchaudio_align() -> Any:
    """Its `forced_align`, or None if it is absent or was built for another PyTorch."""
    try:
        return importlib.import_module("torchaudio.functional").forced_align
    except (AttributeError, ImportError, OSError, RuntimeError) as error:
        print_left_out("torchaudio", f"importing it failed: {error}")
        return None


def spiky_logits(
    spoken: Sequence[int] | Ids, frames: int, classes: int, random: np.random.Generator
) -> tuple[Matrix, Ids]:
    """As a trained model's: a spike for each label among blanks, with one in 20 heard wrongly.

    Also returns the spikes' frames.
    """
    logits = 2 * random.standard_normal((frames, classes), np.float32)
    spikes = np.sort(random.choice(frames - len(spoken), len(spoken), replace=False))
    spikes += np.arange(len(spoken))  # which leaves room for a blank between repeats
    heard = np.zeros(frames, np.int64)
    is_right = random.random(len(spoken)) > 0.05
    heard[spikes] = np.where(is_right, spoken, random.integers(classes, size=len(spoken)))
    logits[np.arange(frames), heard] += 12
    return logits, spikes


def log_softmax(logits: Matrix) -> Matrix:
    return np.asarray(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))


def utterance(frames: int, labels: int, kind: str, seed: int = 0) -> tuple[Matrix, Ids]:
    """Log-probabilities and targets."""
    random = np.random.default_rng(seed)
    targets = random.integers(1, CLASSES, labels)
    if kind == "random":
        return log_softmax(2 * random.standard_normal((frames, CLASSES), np.float32)), targets
    return log_softmax(spiky_logits(targets, frames, CLASSES, random)[0]), targets


def path_score(log_probs: Matrix, targets: Ids, path: Ids) -> float:
    """In float64. Raises unless the path spells the targets."""
    runs = path[np.diff(path, prepend=-1) != 0]
    if len(path) != len(log_probs) or not np.array_equal(runs[runs != 0], targets):
        raise RuntimeError("a path does not spell its targets")
    return float(log_probs[np.arange(len(path)), path].sum(dtype=np.float64))


def check_agreement(log_probs: Matrix, targets: Ids, ours: Ids, theirs: Ids) -> None:
    """torchaudio adds in float32, so its path may be worse than the best, but never better."""
    our_score, their_score = (path_score(log_probs, targets, path) for path in (ours, theirs))
    if not -1e-3 < our_score - their_score < 1e-3 + 1e-4 * abs(our_score):
        raise RuntimeError(f"our path scores {our_score}, and torchaudio's {their_score}")
