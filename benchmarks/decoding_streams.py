"""The memory of a stream over an hour of speech, and over an hour of silence."""

import time

import numpy as np
from decoding_accuracy import settings_of
from decoding_contenders import Options, Pathsum
from decoding_graph import TOKENS
from decoding_workloads import FRAME_RATE, Matrix, speech
from markdown_tables import print_header, print_row
from measuring import in_fresh_process, release_freed_memory, resident_bytes

CHUNK = 10
MINUTE = 60 * FRAME_RATE
SHOWN_MINUTES = [1, 10, 20, 40, 60]


def an_hour_of(source: str) -> Matrix:
    """Silence is one utterance, and then the frames where the model is surest of the blank."""
    utterances = speech("noisy" if source == "noisy" else "clean", "report").scores
    frames, shape = np.concatenate(utterances), (60 * MINUTE, len(TOKENS))
    if source != "silence":
        return np.resize(frames, shape)
    hour = np.resize(frames[frames[:, TOKENS.blank] > np.log(0.999)], shape)
    hour[: len(utterances[0])] = utterances[0]
    return hour


def streamed(source: str, options: Options) -> list[str]:
    decoder, hour = Pathsum().decoder.with_options(**options), an_hour_of(source)
    release_freed_memory()
    before, start, sizes = resident_bytes(), time.process_time(), []
    stream = decoder.stream()
    for frame in range(0, len(hour), CHUNK):
        stream.feed(hour[frame : frame + CHUNK])
        if (frame + CHUNK) / MINUTE in SHOWN_MINUTES:
            sizes.append(f"{(resident_bytes() - before) / 1e6:.2f}")
    [best] = stream.finish()
    seconds = time.process_time() - start
    if best.text != decoder.decode(hour)[0].text:
        raise SystemExit(f"the {source} stream's text differs from that of `decode`")
    return [source, *sizes, f"{len(best.text.split()):,}", f"{3600 / seconds:,.0f}"]


def report() -> None:
    print_header(
        f"An hour, streamed {CHUNK} frames at a time: MB added",
        *("scores", *(f"{minutes} min" for minutes in SHOWN_MINUTES), "words", "x real time"),
    )
    for source in "clean", "noisy", "silence":
        options = settings_of(Pathsum, "noisy" if source == "noisy" else "clean")[-1]
        print_row(in_fresh_process(streamed, source, options))
