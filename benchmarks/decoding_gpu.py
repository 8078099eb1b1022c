"""The beam search on a GPU, with books3, beside the same search on the CPU. Prints Markdown tables.

Times are by the clock, from scores on the GPU to hypotheses in Python. It needs no network: the
speech from wav2vec2 is used only if `scripts/benchmark decoding` has left it in build/decoding.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
from decoding_graph import TOKENS
from decoding_workloads import CACHE, FRAME_RATE, SNR_DB, Matrix, flat_utterance, speech
from markdown_tables import print_header, print_row
from measuring import data_file

import pathsum

BATCHES = 1, 64, 2048
STREAMS, CHUNK_FRAMES = 1024, 16
FLAT_BATCH, FLAT_LIMIT = 8, 10**9


def timed(call: Callable[..., Any], *arguments: Any, **keywords: Any) -> tuple[Any, float]:
    """The result, and the least seconds of three calls. Each waits for the GPU by itself."""
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        result = call(*arguments, **keywords)
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)


def batch_of(utterances: Sequence[Matrix], size: int, device: str) -> tuple[Any, list[int]]:
    chosen = [torch.from_numpy(utterances[at % len(utterances)]) for at in range(size)]
    padded = torch.nn.utils.rnn.pad_sequence(chosen, batch_first=True)
    return padded.to(device), [len(each) for each in chosen]


def report_speed(decoders: dict[str, pathsum.Decoder], device: str) -> None:
    workloads = {"one clean utterance": [flat_utterance(divisor=1)]}
    for condition in SNR_DB:
        if (CACHE / f"{condition}.npz").exists():
            workloads[f"wav2vec2, {condition}"] = speech(condition, "report").scores
    print_header(
        "One-best, times real time",
        *("speech", "decoder", "one CPU thread", "texts that differ"),
        *(f"GPU, B={size}" for size in BATCHES),
    )
    for speech_name, utterances in workloads.items():
        for name, decoder in decoders.items():
            truth, seconds = timed(decoder.decode, utterances, threads=1)
            on_cpu, speeds = sum(map(len, utterances)) / FRAME_RATE / seconds, []
            for size in BATCHES:
                scores, lengths = batch_of(utterances, size, device)
                found, seconds = timed(decoder.decode, scores, lengths)
                speeds.append(f"{sum(lengths) / FRAME_RATE / seconds:,.0f}")
            differing = sum(a[0].text != b[0].text for a, b in zip(found, truth, strict=False))
            print_row([speech_name, name, f"{on_cpu:,.0f}", f"{differing}/{len(truth)}", *speeds])


def report_streams(decoders: dict[str, pathsum.Decoder], device: str) -> None:
    scores, lengths = batch_of([flat_utterance(divisor=1)], STREAMS, device)

    def feed_all(decoder: pathsum.Decoder) -> None:
        streams = [decoder.stream() for _ in range(STREAMS)]
        for chunks in scores.split(CHUNK_FRAMES, dim=1):
            decoder.feed(streams, chunks)

    print_header(f"{STREAMS} streams, {CHUNK_FRAMES} frames a chunk", "decoder", "times real time")
    for name, decoder in decoders.items():
        print_row([name, f"{sum(lengths) / FRAME_RATE / timed(feed_all, decoder)[1]:,.0f}"])


def report_nbest(decoders: dict[str, pathsum.Decoder], device: str) -> None:
    scores, _ = batch_of([flat_utterance()], FLAT_BATCH, device)
    print_header(
        f'The 100 best of {FLAT_BATCH} "flat" utterances, at beam 20, 10,000 paths and 1 GB',
        *("decoder", "seconds", "MB of GPU memory", "hypotheses", "beams tightened"),
    )
    for name, decoder in decoders.items():
        wide = decoder.with_options(beam=20, max_active=10_000)
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        found, seconds = timed(wide.decode, scores, nbest=100, memory_limit=FLAT_LIMIT)
        megabytes = (torch.cuda.max_memory_allocated() - before) / 1e6
        counts = sum(map(len, found)), sum(each[0].beam_tightened for each in found)
        print_row([name, f"{seconds:.2f}", f"{megabytes:.0f}", *map(str, counts)])


def make_decoders() -> dict[str, pathsum.Decoder]:
    lm = pathsum.NgramLm.read(data_file("lm/books3.arpa.gz"))
    return {
        "on the fly": pathsum.Decoder(TOKENS, lm=lm),
        "HLG": pathsum.Decoder(TOKENS, graph=pathsum.build_hlg(TOKENS, lm), lm_weight=0.5),
    }


def main() -> None:
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no GPU.")
    print(f"## Decoding on {torch.cuda.get_device_name()}\n\n{torch.get_num_threads()} CPU threads")
    decoders = make_decoders()
    for report in report_speed, report_streams, report_nbest:
        report(decoders, "cuda")


if __name__ == "__main__":
    main()
