"""Which of the benchmarks' ratios sum them up."""

import statistics
from dataclasses import dataclass
from pathlib import Path

from kept_results import number, tables


@dataclass(frozen=True)
class Headline:
    task: str
    peer: str
    benchmark: str
    titles: str
    """A shell-style pattern, as is `rows`."""
    column: str = "ratio"
    rows: str = "*"
    in_readme: bool = False

    def ratios(self, results: Path) -> list[float]:
        path = results / f"{self.benchmark}.md"
        found = [table.cells(self.column, self.rows) for table in tables(path, self.titles)]
        if not (ratios := [number(cell) for cells in found for cell in cells]):
            raise ValueError(f"{path} has no row {self.rows!r} in a table {self.titles!r}")
        return ratios


def spread(ratios: list[float]) -> str:
    """The range, after the geometric mean if there are enough ratios to need one."""
    least, mean, most = (
        f"{each:.{1 if each < 9.95 else 0}f}x"
        for each in (min(ratios), statistics.geometric_mean(ratios), max(ratios))
    )
    if least == most:
        return least
    return f"{least} to {most}" if len(ratios) == 2 else f"{mean} ({least} to {most})"


HEADLINES = [
    Headline("CTC", "PyTorch", "ctc_cpu", "From log-probabilities, plain, 1 *", in_readme=True),
    Headline(
        *("CTC from logits", "the faster of PyTorch and optax"),
        *("ctc_cpu", "From logits, 1 *", "ratio to the faster"),
    ),
    Headline("CTC from JAX", "optax", "ctc_fronts", "Beside optax, 1 *", in_readme=True),
    Headline("CTC from TensorFlow", "TensorFlow", "ctc_fronts", "Beside TensorFlow, 1 *"),
    *(
        Headline(
            "CTC on a GPU, in GPU time", peer, "ctc_gpu", "plain, *", column, "*| GPU |*", True
        )
        for peer, column in (("PyTorch", "ratio"), ("cuDNN", "ratio to cuDNN"))
    ),
    Headline("LF-MMI", "k2 at beam 8", "mmi_cpu", "Beside k2*", "ratio", "*| 16 | 1 |*", True),
    Headline("The transducer loss", "torchaudio", "transducer_cpu", "The full*", in_readme=True),
    Headline("The pruned transducer loss", "k2", "transducer_cpu", "The pruned*"),
    Headline(*("Forced alignment", "torchaudio", "align_cpu", "Beside torchaudio"), in_readme=True),
    *(
        Headline(
            *("Decoding, at equal word error rate", peer, "decoding", "The * speech, *"),
            *("pathsum's lead at equal WER", f"{peer} |*"),
            in_readme=peer in ("Kaldi", "Flashlight"),
        )
        for peer in ("Kaldi", "Flashlight", "k2", "pyctcdecode")
    ),
    Headline(
        *("The 100 best for flat scores", "icefall", "decoding", "The 100 best*"),
        *("against the first", "icefall |*"),
    ),
    Headline(
        *("Compose, determinize and minimize", "OpenFst", "automata", "LG for*"),
        *("against pathsum", "*, OpenFst |*"),
        in_readme=True,
    ),
    Headline(
        "Paths, sums and pruning", "OpenFst", "paths", "*", "against pathsum", "*, OpenFst |*"
    ),
    Headline(
        *("From ARPA to a decoding graph", "Kaldi", "decoding_graph", "From ARPA*"),
        *("against `build_hlg`", "Kaldi |*"),
    ),
    Headline("Reading ARPA", "KenLM", "ngram", "Reading ARPA", "speed-up"),
    Headline("Scoring text", "KenLM", "ngram", "Scoring *", "speed-up", "`score*"),
    Headline("k2's `ctc_loss`, unchanged", "k2", "k2_dense", "ctc_loss*"),
    Headline("k2's LF-MMI step, unchanged", "k2", "k2_dense", "LF-MMI*"),
    Headline("k2's HLG decoding, unchanged", "k2", "k2_dense", "An HLG*", in_readme=True),
    Headline("k2's `compile_hlg`, unchanged", "k2", "k2_hlg", "*", "times ours", "k2 |*"),
    Headline("k2's operations on graphs", "k2", "k2_operations", "Graphs"),
    Headline("k2's operations on arrays", "k2", "k2_operations", "Arrays"),
]
