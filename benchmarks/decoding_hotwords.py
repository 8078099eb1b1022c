"""What hotwords cost in time and in errors, and how many of them they recover."""

import random
import statistics
import time
from collections import Counter

from decoding_accuracy import settings_of
from decoding_contenders import Pathsum
from decoding_static_graphs import vocabulary
from decoding_workloads import SNR_DB, Speech, speech
from markdown_tables import print_header, print_row

COUNTS = [0, 200, 10_000]
REPEATS = 3


def found(words: set[str], report: Speech, texts: list[str]) -> int:
    """How often one of the words is both in an utterance's transcript and in its result."""
    return sum(
        (Counter(word for word in truth.split() if word in words) & Counter(text.split())).total()
        for truth, text in zip(report.texts, texts, strict=True)
    )


def report() -> None:
    """A list has the transcripts' words that the model lacks, and then the model's, at random."""
    known = vocabulary()
    distractors = random.Random(0).sample(known, max(COUNTS))
    print_header(
        "Hotwords",
        *(
            "speech",
            "hotwords",
            "first call, ms",
            "later calls, ms",
            "WER, %",
            "unknown words found",
        ),
    )
    untuned = Pathsum().decoder
    for condition in SNR_DB:
        rows = speech(condition, "report")
        unknown = set(" ".join(rows.texts).split()) - set(known)
        # The beams stay at their defaults: those tuned without hotwords are narrower than a boost.
        tuned = settings_of(Pathsum, condition)[-1]
        decoder = untuned.with_options(**{name: tuned[name] for name in Pathsum.weights})
        for count in COUNTS:
            hotwords, seconds = [*sorted(unknown), *distractors][:count], []
            for _ in range(1 + REPEATS):
                start = time.process_time()
                results = decoder.decode(rows.scores, hotwords=hotwords or None)
                texts = [best.text for (best,) in results]
                seconds.append(time.process_time() - start)
            print_row(
                [
                    *(condition, f"{count:,}", f"{1e3 * seconds[0]:.1f}"),
                    f"{1e3 * statistics.median(seconds[1:]):.1f}",
                    f"{100 * rows.word_errors(texts) / rows.words:.2f}",
                    f"{found(unknown, rows, texts)} of {found(unknown, rows, rows.texts)}",
                ]
            )
