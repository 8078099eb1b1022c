"""LF-MMI forward and backward on a GPU, beside one CPU thread. Prints Markdown tables."""

import numpy as np
import torch
from ctc_gpu import gpu_ms, kernel_ms, wall_ms
from ctc_workloads import median_ms
from markdown_tables import print_header, print_row
from measuring import data_file
from mmi_workloads import KINDS, MODELS, Model, Workload

import pathsum

BATCH = 64


def model_named(name: str) -> Model:
    """A GPU machine may lack the data. The time depends on little but a model's size."""
    model = Model(name)
    try:
        data_file("lm")
    except SystemExit:
        print(f"\n{name} is a stand-in of the same size, estimated from random text.")
        tokens, order = {"phone3": (37, 3), "bpe2": (498, 2)}[name]
        text = np.random.default_rng(0).integers(tokens, size=(5000, 30)).astype(str)
        model.lm = pathsum.NgramLm.estimate(text.tolist(), order)
    return model


def main() -> None:
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no GPU.")
    torch.set_num_threads(1)
    print(f"## LF-MMI on {torch.cuda.get_device_name()}\n\nPyTorch {torch.__version__}")
    models = [model_named(name) for name in MODELS]
    print_header(
        f"B={BATCH}, in ms", "model", "case", "one CPU thread", "GPU, wall", "ratio", "error"
    )
    steps = {}
    for model in models:
        for kind in KINDS:
            workload = Workload.make(model, BATCH, kind)
            step = steps[model.name, kind] = workload.to("cuda").mmi()
            error = float((step()[1].cpu() - workload.to(torch.float64).mmi()()[1]).abs().max())
            if not error < 1e-4:
                raise RuntimeError(f"on {model.name}, {kind}, the gradient is out by {error}")
            host, wall = median_ms(workload.mmi()), wall_ms(step)
            print_row(
                [
                    model.name,
                    kind,
                    f"{host:.1f}",
                    f"{wall:.2f}",
                    f"{host / wall:.1f}x",
                    f"{error:.0e}",
                ]
            )
    # The profiler slows the host from its first use on, so it comes last.
    for name in MODELS:
        step = steps[name, "plain"]
        print_header(f"Where {name}'s {gpu_ms(step):.2f} ms of GPU time go", "kernel", "ms")
        for kernel, ms in kernel_ms(step).most_common():
            print_row([f"`{kernel[-70:]}`", f"{ms:.4f}"])


if __name__ == "__main__":
    main()
