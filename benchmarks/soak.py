"""Runs a shared decoder and the losses for long, and fails if memory grows. Needs glibc 2.33."""

import argparse
import ctypes
import gc
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from markdown_tables import print_header, print_row
from measuring import Step, release_freed_memory, resident_bytes

import pathsum

ROUNDS = 10
WARMING_ROUNDS = 2
"""Threads get their heaps in these, and caches fill."""
MOST_RESIDENT_GROWTH = 8 << 20
"""Each thread's heap keeps the most that it has needed, and so creeps up for a while."""
MOST_ALLOCATED_GROWTH = 512 << 10
"""A leak of 32 bytes a call, the least that malloc gives, passes this."""
THREADS = 4
TOKENS = pathsum.Tokens("_|abcdefgh")


class HeapFigures(ctypes.Structure):
    """glibc's `mallinfo2`."""

    _fields_ = (("counts", ctypes.c_size_t * 10),)


def allocated_bytes() -> int:
    """What malloc has given out, and the least that Python's own blocks can take."""
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = HeapFigures
    counts = mallinfo().counts
    mapped, in_heaps = counts[4], counts[7]
    return int(mapped + in_heaps) + 16 * sys.getallocatedblocks()


def soak(title: str, run_round: Callable[[int], int]) -> bool:
    """Whether memory stayed flat. `run_round` takes the round's number, and counts its calls."""
    print_header(title, "Calls", "Seconds", "Resident MB", "Allocated MB")
    start, calls, sizes = time.perf_counter(), 0, []
    for number in range(ROUNDS):
        calls += run_round(number)
        gc.collect()
        release_freed_memory()
        sizes.append((resident_bytes(), allocated_bytes()))
        seconds = time.perf_counter() - start
        print_row([f"{calls:,}", f"{seconds:.0f}", *(f"{each / 1e6:.2f}" for each in sizes[-1])])
    resident, allocated = np.subtract(sizes[-1], sizes[WARMING_ROUNDS - 1]).tolist()
    print(
        f"\nAfter warming up: {resident / 1e6:+.2f} MB resident, {allocated / 1e6:+.2f} allocated."
    )
    return bool(resident <= MOST_RESIDENT_GROWTH and allocated <= MOST_ALLOCATED_GROWTH)


def noisy_scores(random: np.random.Generator, *shape: int) -> Any:
    return np.log(random.dirichlet(np.full(len(TOKENS), 0.3), shape) + 1e-6).astype(np.float32)


def streamed(decoder: pathsum.Decoder, scores: Any, finishes: bool) -> Any:
    stream = decoder.stream(nbest=3)
    for chunk in np.array_split(scores, 3):
        stream.feed(chunk)
    return stream.finish() if finishes else stream.partial()


def refusal(call: Step) -> str:
    try:
        call()
    except (ValueError, pathsum.LimitError) as error:
        return str(error)
    raise SystemExit("a call that should fail did not")


def decoding_calls() -> list[Step]:
    random = np.random.default_rng(0)
    words = ["".join(random.choice(TOKENS[2:], random.integers(1, 6))) for _ in range(300)]
    sentences = [list(map(str, random.choice(words, 8))) for _ in range(500)]
    lm, larger = (pathsum.NgramLm.estimate(sentences, order) for order in (2, 3))
    decoder = pathsum.Decoder(TOKENS, lm=lm, beam=10, lattice_beam=4, max_active=50)

    def calls_on(scores: Any, hotwords: list[str]) -> list[Step]:
        spoiled = np.vstack([scores, np.full_like(scores[:1], np.nan)])
        return [
            partial(decoder.decode, scores),
            partial(decoder.decode, [scores, scores[:5], scores[3:]], nbest=5, threads=2),
            partial(decoder.decode, scores, hotwords=hotwords),
            lambda: decoder.with_options(semiring="log").decode(scores, nbest=2),
            lambda: decoder.lattices(scores).rescore(larger).nbest(3),
            lambda: decoder.lattices(scores).to_fsa(),
            partial(streamed, decoder, scores, True),
            partial(streamed, decoder, scores, False),
            partial(refusal, partial(decoder.decode, [scores, spoiled], nbest=2, threads=2)),
            partial(refusal, partial(streamed, decoder, spoiled, True)),
            partial(refusal, lambda: decoder.lattices(scores).nbest(100, memory_limit=100)),
        ]

    # There are more lists of hotwords than the decoder remembers.
    return [
        call
        for index in range(12)
        for call in calls_on(noisy_scores(random, 10 + 3 * index), words[index::12])
    ]


def soak_decoder(count: int) -> bool:
    calls = decoding_calls()
    serial = [call() for call in calls]

    def run_some(seed: Sequence[int]) -> int:
        order = np.random.default_rng(seed).integers(len(calls), size=count // ROUNDS // THREADS)
        for index in order:
            if calls[index]() != serial[index]:
                raise SystemExit(f"call {index} gave another result than it did alone")
        return len(order)

    with ThreadPoolExecutor(THREADS) as pool:
        return soak(
            f"One decoder, shared by {THREADS} threads",
            lambda number: sum(pool.map(run_some, [(number, each) for each in range(THREADS)])),
        )


def soak_losses(count: int) -> bool:
    import torch

    from pathsum.torch import MMILoss, ctc_loss, graph_score, rnnt_loss

    random = np.random.default_rng(0)
    pool = noisy_scores(random, 8, 64)
    lm = pathsum.NgramLm.estimate([list(random.choice(TOKENS[1:], 20)) for _ in range(50)], 2)
    mmi = MMILoss(TOKENS, lm)

    def one_call(index: int) -> None:
        batch, labels = random.integers(1, 9, 2).tolist()
        frames = int(random.integers(2 * labels, 65))
        scores = pool[:batch, :frames]
        targets = random.integers(1, len(TOKENS), (batch, labels))
        if index % 20 < 9:
            loss = pathsum.ctc_loss(scores, targets)[0].sum()
        else:
            leaf = torch.from_numpy(scores).requires_grad_()
            lengths = [frames] * batch, [labels] * batch
            if index % 20 < 17:
                loss = ctc_loss(leaf, torch.from_numpy(targets), *lengths, batch_first=True)
            elif index % 20 == 17:
                loss = mmi(leaf, targets)
            elif index % 20 == 18:
                loss = graph_score(leaf, pathsum.ctc_graph(targets)).sum()
            else:
                joined = leaf[:, :, None].expand(-1, -1, labels + 1, -1)
                loss = rnnt_loss(joined, targets, *lengths, blank=0)
            loss.backward()
        if not np.isfinite(loss.item()):
            raise SystemExit(f"loss {index} is {loss.item()}")

    def run_round(_: int) -> int:
        for index in range(count // ROUNDS):
            one_call(index)
        return count // ROUNDS

    title = "Losses: 45% CTC in NumPy, 40% in PyTorch, and 5% each of MMI, graph sums and RNN-T"
    return soak(title, run_round)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decodes", type=int, default=30_000, metavar="N")
    parser.add_argument("--losses", type=int, default=100_000, metavar="N")
    options = parser.parse_args()
    if not all([soak_decoder(options.decodes), soak_losses(options.losses)]):
        raise SystemExit("memory grew")


if __name__ == "__main__":
    main()
