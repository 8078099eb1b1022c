"""Forced alignment of a batch on a GPU, beside torchaudio's CUDA path. Prints Markdown tables.

Both are called as `forced_align`, with everything on the GPU. torchaudio takes one utterance at a
time. Times are by the clock, until the GPU has finished.
"""

import math
from typing import Any

import numpy as np
import torch
from align_workloads import KINDS, check_agreement, torchaudio_align, utterance
from ctc_gpu import kernel_ms, wall_ms
from ctc_workloads import Step, median_ms
from markdown_tables import print_header, print_row

import pathsum.torch

BATCH, FRAMES, LABELS = 32, 1_500, 400


def compare(kind: str, peer: Any, device: str) -> Step:
    """Prints a row, and returns pathsum's step."""
    batch = [utterance(FRAMES, LABELS, kind, seed) for seed in range(BATCH)]
    on_host = [torch.from_numpy(np.stack(each)) for each in zip(*batch, strict=True)]
    log_probs, targets = (each.to(device) for each in on_host)

    def ours() -> Any:
        return pathsum.torch.forced_align(log_probs, targets)

    def theirs() -> Any:
        return [
            peer(*pair)[0][0] for pair in zip(log_probs[:, None], targets[:, None], strict=True)
        ]

    def host() -> Any:
        return pathsum.torch.forced_align(on_host[0], on_host[1])

    for other in [host()[0], *([theirs()] if peer else [])]:
        for pair, *paths in zip(batch, ours()[0], other, strict=True):
            check_agreement(*pair, *(path.cpu().numpy() for path in paths))
    our_ms, their_ms = wall_ms(ours), wall_ms(theirs) if peer else math.nan
    print_row(
        [
            kind,
            f"{our_ms:.2f}",
            f"{their_ms:.1f}",
            f"{their_ms / our_ms:.1f}x",
            f"{median_ms(host):.1f}",
        ]
    )
    return ours


def main() -> None:
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no GPU.")
    torch.set_num_threads(1)
    print(f"## Forced alignment on {torch.cuda.get_device_name()}\n\nPyTorch {torch.__version__}")
    peer = torchaudio_align()
    print_header(
        f"B={BATCH}, T={FRAMES:,}, {LABELS} labels, in ms",
        *("scores", "pathsum", "torchaudio", "ratio", "pathsum on one CPU thread"),
    )
    steps = [compare(kind, peer, "cuda") for kind in KINDS]
    # The profiler slows the host from its first use on, so it comes last.
    print_header(f"Where pathsum's time goes on {KINDS[0]} scores", "kernel", "ms")
    for kernel, ms in kernel_ms(steps[0]).most_common():
        print_row([f"`{kernel[-70:]}`", f"{ms:.4f}"])


if __name__ == "__main__":
    main()
