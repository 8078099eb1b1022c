"""What a new user does first, for scripts/test-packages to run in each clean environment.

The first argument is `cuda` or `cpu`, for what should have been built. With a second, `torch`, it
trains too.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

import pathsum

package = Path(pathsum.__file__).parent
assert package.is_relative_to(sys.prefix)
assert all((package / name).exists() for name in ("py.typed", "_core.pyi", "_stubs/fsa.pyi"))
assert ("cuda" in pathsum.backends()) == (sys.argv[1] == "cuda")
assert pathsum.self_check()

loss, gradient = pathsum.ctc_loss(np.zeros((3, 3), np.float32), [1], from_logits=True)
np.testing.assert_allclose(loss, 1.504077, atol=1e-6)
np.testing.assert_allclose(gradient[0], [-1 / 6, -1 / 6, 1 / 3], atol=1e-6)

Path("tokens.txt").write_text("<blk>\n|\na\nc\nt\n")
pathsum.NgramLm.estimate(["a cat", "act"], order=2).write("lm.arpa.gz")
np.save("note.npy", 4.0 * np.eye(5)[[2, 1, 3, 3, 2, 0, 4]])


def command(arguments):
    program = Path(sys.prefix) / "bin/pathsum"
    return subprocess.check_output([program, *arguments.split()], text=True)


command("compile -q --tokens tokens.txt --lm lm.arpa.gz -o cat.decoder")
assert command("decode -q note.npy --decoder cat.decoder") == "note\ta cat\n"
Path("note.txt").write_text("A cat!")
aligned = command("align -q note.npy --tokens tokens.txt --frame-seconds 0.02 --format ctm")
assert "note 1 0.040 0.100 cat!" in aligned
versions = f"Python {sys.version.split()[0]}, NumPy {np.__version__}"

if sys.argv[2:] == ["torch"]:
    import torch

    import pathsum.k2 as k2
    from pathsum.torch import ctc_loss

    torch.manual_seed(0)
    logits = torch.randn(30, 2, 6, dtype=torch.float64, requires_grad=True)
    targets = torch.tensor([[3, 1, 4], [1, 5, 5]])

    def through_k2(log_probs, *_, reduction):
        segments = torch.tensor([[0, 0, 30], [1, 0, 25]], dtype=torch.int32)
        frames = k2.DenseFsaVec(log_probs.transpose(0, 1), segments)
        return k2.ctc_loss(k2.ctc_graph(targets.tolist()), frames, reduction=reduction)

    def step(function):
        total = function(logits.log_softmax(-1), targets, [30, 25], [3, 3], reduction="sum")
        return total.double(), torch.autograd.grad(total, logits)

    theirs = step(torch.nn.functional.ctc_loss)
    for ours in ctc_loss, torch.compile(ctc_loss, backend="aot_eager", fullgraph=True), through_k2:
        torch.testing.assert_close(step(ours), theirs, atol=1e-4, rtol=0)
    versions += f", PyTorch {torch.__version__}"

print(f"passed, with {versions}")
