"""One procedure that chooses every decoder's weights and beams, on the `tune` rows alone."""

import json
import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from decoding_contenders import Choices, Contender, Options
from decoding_workloads import Speech

SETTINGS = Path(__file__).with_name("decoding_settings.json")
AS_GOOD = 1.02
"""Beams stop widening once they make at most this many times the fewest errors."""
MOST_ERRORS = 1.5
"""The sweep ends once a decoder makes this many times its fewest errors."""


@dataclass(frozen=True)
class Trial:
    options: Options
    errors: int
    cpu_seconds: float


def run_trial(contender: Contender, options: Options, speech: Speech, repeats: int = 1) -> Trial:
    """The median time. Repeats stop after a second, when warming up no longer matters."""
    contender.configure(options)
    seconds: list[float] = []
    while len(seconds) < repeats and sum(seconds) < 1:
        start = contender.cpu_seconds()
        texts = contender.decode(speech.scores)
        seconds.append(contender.cpu_seconds() - start)
    return Trial(options, speech.word_errors(texts), statistics.median_low(seconds))


def frontier(trials: Iterable[Trial]) -> list[Trial]:
    """Those that no other beats on both time and errors, fastest first."""
    kept: list[Trial] = []
    for trial in sorted(trials, key=lambda trial: trial.cpu_seconds):
        if not kept or trial.errors < kept[-1].errors:
            kept.append(trial)
    return kept


def neighbours(options: Options, choices: Choices, steps: Iterable[int]) -> list[Options]:
    """The options with any one of them moved along its choices."""
    return [
        {**options, name: values[at]}
        for step in steps
        for name, values in choices.items()
        if 0 <= (at := values.index(options[name]) + step) < len(values)
    ]


class Search:
    def __init__(self, contender: Contender, speech: Speech) -> None:
        self.contender, self.speech = contender, speech
        self.trials: dict[str, Trial] = {}

    def trial(self, options: Options) -> Trial:
        key = json.dumps(options, sort_keys=True)
        if key not in self.trials:
            self.trials[key] = made = run_trial(self.contender, options, self.speech)
            print(f"{made.errors} errors in {made.cpu_seconds:.4f} s with {key}", flush=True)
        return self.trials[key]

    def best_weights(self) -> Options:
        """Moves one weight at a time, by up to two notches, until no such move helps."""
        best, before = self.trial(self.contender.start), None
        while best is not before:
            before = best
            for name, values in self.contender.weights.items():
                nearby = neighbours(best.options, {name: values}, [-1, 1, -2, 2])
                best = min([best, *map(self.trial, nearby)], key=lambda trial: trial.errors)
        return best.options

    def sweep(self, weights: Options) -> list[Trial]:
        """Widens the pruning while that helps, then keeps tightening the limit that hurts least."""
        pruning = self.contender.pruning
        current, before = self.trial(weights), None
        trials = [current]
        while current is not before:
            all_wider = {
                name: values[max(values.index(current.options[name]) - 1, 0)]
                for name, values in pruning.items()
            }
            wider = [*neighbours(current.options, pruning, [-1]), {**weights, **all_wider}]
            trials += map(self.trial, wider)
            enough = min(trial.errors for trial in trials) * AS_GOOD
            before = current
            if current.errors > enough:
                current = next(trial for trial in frontier(trials) if trial.errors <= enough)
        while current.errors < MOST_ERRORS * min(trial.errors for trial in trials):
            tighter = [self.trial(each) for each in neighbours(current.options, pruning, [1])]
            if not tighter:
                break
            trials += tighter
            current = min(tighter, key=lambda trial: (trial.errors, trial.cpu_seconds))
        return trials


def tune(contender: Contender, speech: Speech) -> list[Options]:
    """The settings to report. The last made the fewest errors.

    On a few hundred words one lucky narrow beam can be the whole frontier, so the best setting at
    each doubling of the time is kept as well.
    """
    search = Search(contender, speech)
    trials = search.sweep(search.best_weights())
    *faster, best = frontier(trials)
    slowest = max(best.cpu_seconds, trials[0].cpu_seconds)
    doublings: dict[int, Trial] = {}
    for trial in sorted(trials, key=lambda trial: (trial.errors, trial.cpu_seconds)):
        if trial.cpu_seconds <= slowest:
            doublings.setdefault(math.floor(math.log2(trial.cpu_seconds)), trial)
    others = [trial for trial in doublings.values() if trial not in [*faster, best]]
    in_order = sorted([*faster, *others], key=lambda trial: trial.cpu_seconds)
    return [trial.options for trial in [*in_order, best]]


def read_settings() -> dict[str, list[Options]]:
    """By "condition: decoder"."""
    stored = json.loads(SETTINGS.read_text()) if SETTINGS.exists() else {}
    return {
        key: [
            {name: -math.inf if value is None else value for name, value in row.items()}
            for row in rows
        ]
        for key, rows in stored.items()
    }


def store_settings(key: str, rows: list[Options]) -> None:
    def line(row: Options) -> str:
        return json.dumps({name: None if row[name] == -math.inf else row[name] for name in row})

    entries = [
        f"  {json.dumps(name)}: [\n    " + ",\n    ".join(map(line, each)) + "\n  ]"
        for name, each in sorted({**read_settings(), key: rows}.items())
    ]
    unfinished = SETTINGS.with_suffix(".unfinished")
    unfinished.write_text("{\n" + ",\n".join(entries) + "\n}\n")
    unfinished.replace(SETTINGS)
