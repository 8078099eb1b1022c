"""The same programs on k2 and on pathsum.k2: ctc_loss, an LF-MMI loss, and decoding with an HLG.

Prints Markdown tables. k2 must be built and on PYTHONPATH. Arguments choose among the tables.
Times are CPU time, since k2 prunes on a second thread whatever it is told.
"""

import functools
import importlib.util
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from ctc_workloads import SHAPES, Workload, library
from markdown_tables import print_header, print_left_out, print_row
from measuring import Measurement, Step, measure, megabytes
from mmi_workloads import MODELS, Model
from mmi_workloads import Workload as MmiWorkload
from torch import Tensor

LIBRARIES = ("k2", "pathsum.k2")
BEAMS = {"search_beam": 20, "output_beam": 8, "min_active_states": 30, "max_active_states": 10_000}
LM_WEIGHT = 0.5
CHUNK_FRAMES = 16


def segments(lengths: list[int]) -> Tensor:
    return torch.tensor([[at, 0, length] for at, length in enumerate(lengths)], dtype=torch.int32)


def training_step(scores: Tensor, losses_of: Callable[[Tensor], Tensor]) -> Step:
    """It gives the losses, after a backward pass."""
    scores = scores.contiguous().requires_grad_()

    def step() -> list[float]:
        losses = losses_of(scores)
        torch.autograd.grad(losses.sum(), scores)
        return losses.tolist()

    return step


def ctc(name: str, shape: str, beam: float = 10) -> Step:
    k2, workload = library(name), Workload.make(shape)
    targets, rows = workload.targets.tolist(), segments(workload.input_lengths.tolist())
    return training_step(
        workload.logits.transpose(0, 1).log_softmax(-1),
        lambda scores: k2.ctc_loss(
            k2.ctc_graph(targets), k2.DenseFsaVec(scores, rows), beam, reduction="none"
        ),
    )


def mmi(name: str, model: str, batch: int = 16, frames: int = 250, beam: float = 8) -> Step:
    """The operations of a step of icefall's LFMMILoss, from transcripts of tokens."""
    k2, workload = library(name), MmiWorkload.make(Model(model), batch, frames=frames)
    graph = workload.model.denominator_by(k2)
    targets, rows = workload.targets.tolist(), segments(workload.lengths.tolist())

    def losses_of(scores: Tensor) -> Any:
        said = k2.arc_sort(k2.remove_epsilon_and_add_self_loops(k2.linear_fsa(targets)))
        numerators = k2.compose(graph, said, treat_epsilons_specially=False)
        copies = k2.index_fsa(k2.create_fsa_vec([graph]), torch.zeros(batch, dtype=torch.int32))
        dense = k2.DenseFsaVec(scores, rows)
        numerator, denominator = (
            k2.intersect_dense(graphs, dense, beam, max_arcs=2**31 - 1).get_tot_scores(True, True)
            for graphs in (k2.arc_sort(k2.connect(numerators)), copies)
        )
        return denominator - numerator

    return training_step(workload.scores, losses_of)


def ctc_alignment(name: str, shape: str) -> Step:
    k2, workload = library(name), Workload.make(shape)
    scores = workload.logits.transpose(0, 1).log_softmax(-1)
    targets, rows = workload.targets.tolist(), segments(workload.input_lengths.tolist())
    return lambda: best_scores(
        k2, k2.intersect_dense(k2.ctc_graph(targets), k2.DenseFsaVec(scores, rows), 10)
    )


def best_scores(k2: Any, lattices: Any) -> Any:
    best = k2.shortest_path(lattices, True)
    return (
        k2.RaggedTensor(best.arcs.shape().remove_axis(1), best.scores.contiguous()).sum().tolist()
    )


def hlg_and_scores(k2: Any, speech_kind: str, batch: int) -> tuple[Any, Tensor, list[int]]:
    from decoding_static_graphs import k2_graph
    from decoding_workloads import flat_utterance, speech

    graph = k2_graph(k2)
    graph.scores = LM_WEIGHT * graph.scores
    graph.lm_scores = graph.scores.clone()
    if speech_kind == "recordings":
        utterances = list(map(torch.from_numpy, speech("clean", "report").scores[:batch]))
    else:
        flat = torch.from_numpy(flat_utterance())
        utterances = [flat if speech_kind == "flat" else (3 * flat).log_softmax(-1)] * batch
    padded = torch.nn.utils.rnn.pad_sequence(utterances, batch_first=True)
    return k2.create_fsa_vec([graph]), padded, list(map(len, utterances))


def decoding(name: str, speech_kind: str, batch: int) -> Step:
    k2 = library(name)
    graph, scores, lengths = hlg_and_scores(k2, speech_kind, batch)
    rows = segments(lengths)
    return lambda: best_scores(
        k2, k2.intersect_dense_pruned(graph, k2.DenseFsaVec(scores, rows), **BEAMS)
    )


def streaming(name: str, speech_kind: str, batch: int) -> Step:
    k2 = library(name)
    graph, scores, _ = hlg_and_scores(k2, speech_kind, batch)

    def step() -> Any:
        intersecter = k2.OnlineDenseIntersecter(graph, batch, **BEAMS)
        states = [k2.DecodeStateInfo() for _ in range(batch)]
        for chunk in scores.split(CHUNK_FRAMES, 1):
            dense = k2.DenseFsaVec(chunk, segments([chunk.shape[1]] * batch))
            lattices, states = intersecter.decode(dense, states)
        return best_scores(k2, lattices)

    return step


def on_both(prepare: Callable[..., Step], *arguments: Any, repeats: int) -> list[Measurement]:
    return [
        measure(prepare, name, *arguments, summarise=np.array, repeats=repeats)
        for name in LIBRARIES
    ]


def check_agreement(measured: list[Measurement], what: object) -> None:
    theirs, ours = measured
    if not np.allclose(theirs.summary, ours.summary, rtol=1e-5, atol=1e-3):
        raise RuntimeError(f"on {what}, k2 gives {theirs.summary} and pathsum {ours.summary}")


def print_race(case: str, theirs: Measurement, ours: Measurement) -> None:
    print_row(
        [
            case,
            *(f"{1000 * each.cpu_seconds:,.1f}" for each in (theirs, ours)),
            f"{theirs.cpu_seconds / ours.cpu_seconds:.1f}x",
            *(megabytes(each.added_bytes) for each in (theirs, ours)),
            f"{np.abs(theirs.summary - ours.summary).max():.2f}",
        ]
    )


def print_title(title: str) -> None:
    times, sizes = ([f"{name}, {unit}" for name in LIBRARIES] for unit in ("ms", "MB"))
    print_header(title, "case", *times, "ratio", *sizes, "largest difference, nats")


def ctc_table() -> None:
    check_agreement(on_both(ctc, "ocr", 1e20, repeats=1), "ctc_loss, unpruned")
    print_title("ctc_loss, forward and backward")
    for shape in SHAPES:
        print_race(shape, *on_both(ctc, shape, repeats=201 if shape == "ocr" else 11))


def mmi_table() -> None:
    print_title("LF-MMI, forward and backward")
    for model in MODELS:
        check_agreement(on_both(mmi, model, 2, 9, 1e20, repeats=1), f"{model}, unpruned")
        theirs = measure(mmi, LIBRARIES[0], model, summarise=np.array, repeats=1)
        print_race(model, theirs, measure(mmi, LIBRARIES[1], model, summarise=np.array, repeats=5))


def searching_table(title: str, prepare: Callable[..., Step], *cases: tuple[Any, ...]) -> None:
    """A case is the program's arguments, and then how often to repeat it."""
    print_title(title)
    for *arguments, repeats in cases:
        measured = on_both(prepare, *arguments, repeats=repeats)
        check_agreement(measured, arguments)
        print_race(", ".join(map(str, arguments)), *measured)


TABLES: dict[str, Callable[[], None]] = {
    "ctc": ctc_table,
    "mmi": mmi_table,
    "hlg": functools.partial(
        searching_table,
        "An HLG's lattices and best paths",
        decoding,
        *[("clean", 1, 51), ("clean", 8, 21), ("flat", 1, 5), ("recordings", 16, 7)],
    ),
    "online": functools.partial(
        searching_table, f"The same in chunks of {CHUNK_FRAMES} frames", streaming, ("clean", 8, 5)
    ),
    "alignment": functools.partial(
        searching_table, "CTC lattices and best paths", ctc_alignment, ("ocr", 21), ("chars", 5)
    ),
}


def main() -> None:
    print(f"## pathsum.k2's dense functions\n\nPyTorch {torch.__version__}")
    if importlib.util.find_spec("k2") is None:
        print_left_out("everything", "k2 is not importable")
        return
    for name in sys.argv[1:] or TABLES:
        TABLES[name]()


if __name__ == "__main__":
    main()
