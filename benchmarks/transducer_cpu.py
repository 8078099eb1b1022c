"""The transducer on one CPU thread, beside torchaudio and k2. Prints Markdown tables.

k2 must be built and on PYTHONPATH. Arguments choose among the tables.
"""

import functools
import importlib.util
import sys
from typing import Any

import torch
from ctc_workloads import library, side_by_side_ms
from markdown_tables import print_header, print_left_out, print_row
from measuring import measure, megabytes
from transducer_workloads import FULL_SHAPES, PRUNED_SHAPE, Step, Workload, gradient_error

FULL_LIBRARIES = "pathsum.torch", "torchaudio.functional"
K2_LIBRARIES = "pathsum.k2", "k2"


def full_step(name: str, shape: str, dtype: torch.dtype = torch.float32) -> Step:
    return Workload(FULL_SHAPES[shape], dtype=dtype).full(library(name).rnnt_loss)


def pruned_step(name: str, with_joiner: bool, dtype: torch.dtype = torch.float32) -> Step:
    return Workload(PRUNED_SHAPE, dtype=dtype).pruned(library(name), with_joiner)


def race(steps: list[Any]) -> list[str]:
    ours, theirs = side_by_side_ms(steps)
    return [f"{ours:.1f}", f"{theirs:.0f}", f"{theirs / ours:.1f}x"]


def added_memory(prepare: Any, names: tuple[str, str], argument: Any) -> list[str]:
    return [megabytes(measure(prepare, name, argument, repeats=1).added_bytes) for name in names]


def headings(peer: str) -> list[str]:
    return ["pathsum, ms", f"{peer}, ms", "ratio", "pathsum, MB", f"{peer}, MB"]


def full() -> None:
    print_header("The full loss", "shape", *headings("torchaudio"), "our error", "theirs")
    for shape in FULL_SHAPES:
        steps = [full_step(name, shape) for name in FULL_LIBRARIES]
        right = full_step(FULL_LIBRARIES[0], shape, torch.float64)()
        errors = [f"{gradient_error(step(), right):.0e}" for step in steps]
        print_row([shape, *race(steps), *added_memory(full_step, FULL_LIBRARIES, shape), *errors])


def pruned() -> None:
    """Errors are of the gradients of `am` and `lm`, against k2's in float64.

    With a joiner only the losses are compared, since rounding chooses among ranges that tie.
    """
    print_header("The pruned pipeline", "joiner", *headings("k2"), "our error", "theirs")
    for with_joiner in False, True:
        steps = [pruned_step(name, with_joiner) for name in K2_LIBRARIES]
        right = pruned_step("k2", with_joiner, torch.float64)()
        if with_joiner:
            for step in steps:
                torch.testing.assert_close(step()[0].double(), right[0], rtol=5e-3, atol=0)
        errors = [
            "" if with_joiner else f"{gradient_error(step(), right, 2):.0e}" for step in steps
        ]
        memory = added_memory(pruned_step, K2_LIBRARIES, with_joiner)
        print_row(["adds" if with_joiner else "aside", *race(steps), *memory, *errors])


def search_step(name: str) -> Any:
    """icefall's `fast_beam_search` and its defaults, with a table for a model."""
    k2, (batch, frames, classes) = library(name), (16, 100, 500)
    generator = torch.Generator().manual_seed(0)
    of_frame = 3 * torch.randn(frames, batch, classes, generator=generator)
    of_frame[..., 0] += 10
    of_label = torch.randn(classes, classes, generator=generator)
    graph = k2.trivial_graph(classes - 1)
    config = k2.RnntDecodingConfig(classes, 2, beam=20, max_states=64, max_contexts=8)

    def step() -> Any:
        streams = k2.RnntDecodingStreams(
            [k2.RnntDecodingStream(graph) for _ in range(batch)], config
        )
        for frame in of_frame:
            shape, contexts = streams.get_contexts()
            streams.advance((frame[shape.row_ids(1)] + of_label[contexts[:, 1]]).log_softmax(1))
        streams.terminate_and_flush_to_streams()
        return streams.format_output([frames] * batch).get_tot_scores(True, False)

    return step


def swoosh_step(name: str) -> Any:
    x = torch.randn(4096, 512, generator=torch.Generator().manual_seed(0), requires_grad=True)
    activate = functools.partial(library(name).swoosh_r, x)
    return lambda: torch.autograd.grad(activate(), x, x.detach())[0]


def others() -> None:
    print_header("The rest of k2's", "function", *headings("k2")[:3])
    for name, prepare, tolerance in ("search", search_step, 1e-3), ("swoosh_r", swoosh_step, 0.03):
        steps = [prepare(each) for each in K2_LIBRARIES]
        torch.testing.assert_close(steps[0](), steps[1](), atol=tolerance, rtol=0)
        print_row([name, *race(steps)])


def main() -> None:
    tables = {"full": full, "pruned": pruned, "others": others}
    for name in sys.argv[1:] or tables:
        if name not in tables:
            raise SystemExit(f"there is no table {name!r}; choose from {', '.join(tables)}")
        if name == "full" or importlib.util.find_spec("k2"):
            tables[name]()
        else:
            print_left_out(name, "k2 is not importable")


if __name__ == "__main__":
    main()
