"""CTC from JAX beside optax, and from TensorFlow beside its own. Prints Markdown tables.

Each step is compiled, and gives the summed loss and the logits' gradient. TensorFlow's has sparse
labels and the blank last, which is its fastest way on a CPU.
"""

import os
from collections.abc import Callable
from typing import Any

import torch
from ctc_cpu import confine, in_own_process, jax_step
from ctc_workloads import SHAPES, Step, Workload, side_by_side_ms
from markdown_tables import print_geometric_mean, print_header, print_row


def jax_steps(workload: Workload, _: int) -> list[Step]:
    import optax

    import pathsum.jax

    return [jax_step(workload, loss) for loss in (pathsum.jax.ctc_loss, optax.ctc_loss)]


def tensorflow_steps(workload: Workload, threads: int) -> list[Step]:
    import tensorflow as tf

    import pathsum.tensorflow

    tf.config.threading.set_intra_op_parallelism_threads(threads)
    logits = tf.constant(workload.logits.roll(-1, 2).numpy())
    labels = tf.RaggedTensor.from_tensor(workload.targets.int().numpy() - 1).to_sparse()
    lengths = tf.constant(workload.input_lengths.int().numpy())

    def step_of(loss: Callable[..., Any]) -> Step:
        def run(scores: Any, sparse: Any, frames: Any) -> tuple[Any, Any]:
            with tf.GradientTape() as tape:
                tape.watch(scores)
                total = tf.reduce_sum(loss(sparse, scores, None, frames, blank_index=-1))
            return total, tape.gradient(total, scores)

        compiled = tf.function(run)
        return lambda: compiled(logits, labels, lengths)

    return [step_of(loss) for loss in (pathsum.tensorflow.ctc_loss, tf.nn.ctc_loss)]


def as_pytorchs(step: Step) -> Step:
    """TensorFlow's results, with the blank first again."""
    loss, gradient = (torch.tensor(each.numpy()) for each in step())
    return lambda: (loss, gradient.roll(1, 2))


def compare(cores: list[int], peer: str) -> None:
    confine(cores)
    print_header(
        f"Beside {peer}, {len(cores)} thread(s)",
        *("shape", "pathsum, ms", f"{peer}, ms", "ratio", "pathsum's error", f"{peer}'s error"),
    )
    ratios = []
    for shape in SHAPES:
        workload = Workload.make(shape)
        steps = (jax_steps if peer == "optax" else tensorflow_steps)(workload, len(cores))
        errors = workload.errors(steps if peer == "optax" else map(as_pytorchs, steps))
        ours, theirs = side_by_side_ms(steps)
        ratios.append(theirs / ours)
        times = f"{ours:.2f}", f"{theirs:.1f}", f"{ratios[-1]:.1f}x"
        print_row([shape, *times, *(f"{error:.0e}" for error in errors)])
    print_geometric_mean(ratios)


def main() -> None:
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"
    cores = sorted(os.sched_getaffinity(0))
    for count in sorted({1, min(len(cores), 2)}):
        for peer in "optax", "TensorFlow":
            in_own_process(compare, cores[:count], peer)


if __name__ == "__main__":
    main()
