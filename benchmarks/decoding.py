"""The decoder beside Flashlight, pyctcdecode, Kaldi and k2, on one thread. Prints Markdown tables.

A peer that is not installed is left out. The first run downloads an acoustic model, and keeps its
scores and the peers' graphs in build/decoding. Tuned settings are in decoding_settings.json.
"""

import argparse
import os

import decoding_accuracy
import decoding_hotwords
import decoding_nbest
import decoding_startup
import decoding_streams
from decoding_contenders import CONTENDERS, available
from decoding_workloads import SNR_DB, speech

PARTS = ["accuracy", "startup", "nbest", "streams", "hotwords"]


def main() -> None:
    names = [kind.name for kind in CONTENDERS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--decoders", nargs="+", choices=names, default=names, metavar="NAME")
    parser.add_argument("--tune", action="store_true", help="choose their settings again first")
    arguments = parser.parse_args()

    for condition in SNR_DB:
        speech(condition, "report")  # the acoustic model, if it must run, may use every core
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    kinds = available([kind for kind in CONTENDERS if kind.name in arguments.decoders])
    if arguments.tune:
        for kind in kinds:
            for condition in SNR_DB:
                decoding_accuracy.settings_of(kind, condition, again=True)

    if "accuracy" in arguments.parts:
        for results in decoding_accuracy.compare(kinds):
            decoding_accuracy.print_every_setting(results)
            decoding_accuracy.print_summary(results)
    if "startup" in arguments.parts:
        decoding_startup.report(kinds)
    if "nbest" in arguments.parts:
        decoding_nbest.report(kinds)
    if "streams" in arguments.parts:
        decoding_streams.report()
    if "hotwords" in arguments.parts:
        decoding_hotwords.report()


if __name__ == "__main__":
    main()
