"""Word error rate against speed, for each decoder at its tuned settings."""

import math
import time
from contextlib import closing
from dataclasses import dataclass

from decoding_contenders import Contender, Options, Pathsum
from decoding_tuning import Trial, frontier, read_settings, run_trial, store_settings, tune
from decoding_workloads import SNR_DB, Speech, greedy_text, speech
from markdown_tables import print_header, print_row
from measuring import in_fresh_process

REPEATS = 7

Curves = dict[type[Contender], list[Trial]]
"""Each list ends with the setting that made the fewest errors on the `tune` rows."""


@dataclass(frozen=True)
class Comparison:
    condition: str
    speech: Speech
    greedy: Trial
    curves: Curves

    def error_rate(self, trial: Trial) -> float:
        return 100 * trial.errors / self.speech.words

    def speed(self, trial: Trial) -> float:
        return self.speech.seconds / trial.cpu_seconds

    def fastest_within(self, errors: int, kind: type[Contender]) -> Trial | None:
        """The fastest of the decoder's settings that makes no more errors."""
        trials = [each for each in self.curves[kind] if each.errors <= errors]
        return min(trials, key=lambda trial: trial.cpu_seconds, default=None)


def tuned_settings(kind: type[Contender], condition: str) -> list[Options]:
    print(f"\nTuning {kind.name} on the {condition} speech.", flush=True)
    with closing(kind()) as contender:
        return tune(contender, speech(condition, "tune"))


def settings_of(kind: type[Contender], condition: str, again: bool = False) -> list[Options]:
    key = f"{condition}: {kind.name}"
    if again or key not in read_settings():
        store_settings(key, in_fresh_process(tuned_settings, kind, condition))
    return read_settings()[key]


def reported_trials(
    kind: type[Contender], settings: dict[str, list[Options]]
) -> dict[str, list[Trial]]:
    with closing(kind()) as contender:
        return {
            condition: [
                run_trial(contender, options, speech(condition, "report"), REPEATS)
                for options in rows
            ]
            for condition, rows in settings.items()
        }


def greedy_trial(report: Speech) -> Trial:
    start = time.process_time()
    texts = [greedy_text(scores) for scores in report.scores]
    seconds = time.process_time() - start
    return Trial({}, report.word_errors(texts), seconds)


def compare(kinds: list[type[Contender]]) -> list[Comparison]:
    reports = {condition: speech(condition, "report") for condition in SNR_DB}
    trials = {
        kind: in_fresh_process(
            reported_trials, kind, {condition: settings_of(kind, condition) for condition in SNR_DB}
        )
        for kind in kinds
    }
    return [
        Comparison(name, report, greedy_trial(report), {kind: trials[kind][name] for kind in kinds})
        for name, report in reports.items()
    ]


def print_every_setting(results: Comparison) -> None:
    print_header(
        f"Every setting, {results.condition}",
        *("decoder", "options", "WER, %", "x real time", "among its best"),
    )
    for kind, trials in results.curves.items():
        best = frontier(trials)
        for trial in trials:
            options = ", ".join(f"{name}={value}" for name, value in trial.options.items())
            figures = f"{results.error_rate(trial):.2f}", f"{results.speed(trial):,.0f}"
            print_row([kind.name, options, *figures, "yes" if trial in best else ""])


def lead_over(kind: type[Contender], results: Comparison, most_errors: float) -> str:
    """The range, over the peer's settings, of pathsum's speed at no more errors against its."""
    ratios, unmatched = [], []
    for trial in results.curves[kind]:
        if (ours := results.fastest_within(trial.errors, Pathsum)) is None:
            unmatched.append(results.error_rate(trial))
        elif trial.errors <= most_errors:
            theirs = results.fastest_within(trial.errors, kind) or trial
            ratios.append(theirs.cpu_seconds / ours.cpu_seconds)
    lead = f"{min(ratios):.1f}x to {max(ratios):.1f}x" if ratios else "none"
    return lead + (f"; does not reach {min(unmatched):.2f}%" if unmatched else "")


def print_summary(results: Comparison) -> None:
    print_header(
        f"The {results.condition} speech, {results.speech.words:,} words",
        *("decoder", "WER as tuned, %", "x real time", "WER at its fastest, %", "x real time"),
        *("pathsum's lead at equal WER", "where the peer beats greedy"),
    )
    print_row(["greedy", f"{results.error_rate(results.greedy):.2f}", *[""] * 5])
    for kind, trials in results.curves.items():
        cells = [kind.name]
        for trial in trials[-1], min(trials, key=lambda trial: trial.cpu_seconds):
            cells += [f"{results.error_rate(trial):.2f}", f"{results.speed(trial):,.0f}"]
        has_lead = not kind.is_ours and Pathsum in results.curves
        for most_errors in math.inf, results.greedy.errors - 1:
            cells.append(lead_over(kind, results, most_errors) if has_lead else "")
        print_row(cells)
