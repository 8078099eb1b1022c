"""The C++ example, which scripts/test builds against an installed library, beside Python."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from backends import emulated_core

from pathsum import Decoder, NgramLm, Tokens

EXAMPLE = Path(__file__).parents[1] / "build/cpp-example/decode_example"
pytestmark = pytest.mark.skipif(
    not EXAMPLE.exists() or sys.platform != "linux", reason="scripts/test builds it; needs Linux"
)

THE_SAME_IN_PYTHON = """
import resource, sys, numpy, pathsum
path, nbest, megabytes, *names = sys.argv[1:]
scores = numpy.stack([numpy.loadtxt(name, numpy.float32) for name in names])
results = pathsum.Decoder.load(path).decode(
    scores, nbest=int(nbest), from_logits=True, memory_limit=int(megabytes) << 20, threads=1
)
for name, hypotheses in zip(names, results):
    for hypothesis in hypotheses:
        print(name, f"{hypothesis.score:g}", hypothesis.text, sep="\\t")
print("peak memory:", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, "kB", file=sys.stderr)
"""


def run(program, *arguments):
    """What it prints, and its peak in MiB. Without the shell between, it would inherit ours."""
    command = ["sh", "-c", '"$@" || exit', "sh", *program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stdout, int(re.search(r"peak memory: (\d+) kB", done.stderr)[1]) / 1024


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A decoder, two utterances with uncertain scores, and one that is too short to need memory."""
    folder, random = tmp_path_factory.mktemp("example"), np.random.default_rng(0)
    words = ["".join(random.choice(list("abcdefgh"), random.integers(2, 6))) for _ in range(400)]
    lm = NgramLm.estimate([random.choice(words, 8).tolist() for _ in range(1000)], 2)
    Decoder(Tokens("_|abcdefgh"), lm=lm, max_active=2000).save(folder / "decoder")
    for name, frames in ("a", 400), ("b", 400), ("short", 2):
        np.savetxt(folder / name, random.normal(0, 1, (frames, 10)), "%.3f")
    return folder


def test_it_gives_pythons_results_in_pythons_memory(files):
    growth = {}
    for megabytes in 16, 1024:
        printed = []
        for language, program in (
            ("C++", [EXAMPLE]),
            ("Python", [sys.executable, "-c", THE_SAME_IN_PYTHON]),
        ):
            start = program, files / "decoder", 20, megabytes
            text, peak = run(*start, files / "a", files / "b")
            growth[language, megabytes] = peak - run(*start, files / "short")[1]
            printed.append(text)
        assert printed[0] == printed[1]
        assert len(printed[0].splitlines()) == 2 * 20
        assert growth["C++", megabytes] == pytest.approx(
            growth["Python", megabytes], rel=0.1, abs=3
        )
    assert growth["C++", 16] < 16 + 3
    assert growth["C++", 1024] > 16 + 8, "the work is too small to test the limit"


def test_it_decodes_from_a_device_pointer(files):
    emulated = Path(emulated_core().__file__).with_name("decode_example_emulated")
    arguments = files / "decoder", 5, 16, files / "short", files / "short"
    printed = run([emulated, "--gpu"], *arguments)[0]
    assert printed == run([EXAMPLE], *arguments)[0]
    assert len(printed.splitlines()) == 2 * 5


def test_it_reports_errors(files):
    (files / "narrow").write_text("0 1 2\n")
    done = subprocess.run(
        [EXAMPLE, files / "decoder", "1", "16", files / "narrow"], capture_output=True
    )
    assert done.returncode == 1
    assert b"3 classes, but there are 10 tokens" in done.stderr
