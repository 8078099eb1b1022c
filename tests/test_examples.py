"""The examples learn what they say."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from front_adapters import require

ROOT = Path(__file__).parents[1]


def test_the_recogniser_learns_to_read(tmp_path):
    picture = tmp_path / "line.png"
    command = [sys.executable, ROOT / "examples/digits.py", "--steps", "200", "--picture", picture]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert float(re.search(r"held-out images: ([\d.]+)%", printed)[1]) < 15
    alone, with_lm = map(float, re.findall(r"(?:alone|LM) +([\d.]+)%", printed))
    assert with_lm < alone / 2
    theirs, ours = map(float, re.findall(r"loss ([\d.]+)", printed))
    assert ours == pytest.approx(theirs, abs=1e-4)
    plain, with_priors = (
        (float(width), float(error))
        for width, error in re.findall(
            r"([\d.]+) columns wide, with edges out by ([\d.]+)", printed
        )
    )
    assert plain[0] < 4 < with_priors[0] < 10  # a digit is 8 columns wide
    assert with_priors[1] < plain[1] / 1.5
    assert [file.read_bytes()[:4] for file in tmp_path.iterdir()] == [b"\x89PNG"]


def test_it_learns_with_lf_mmi_too(tmp_path):
    command = [sys.executable, ROOT / "examples/digits.py", "--steps", "200", "--loss", "mmi"]
    run = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path)
    assert float(re.search(r"held-out images: ([\d.]+)%", run.stdout)[1]) < 15


def test_it_learns_as_a_transducer():
    command = [sys.executable, ROOT / "examples/digits_transducer.py", "--steps", "120"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert float(re.search(r"held-out images: ([\d.]+)%", run.stdout)[1]) < 15


@pytest.mark.parametrize(("example", "needs"), [("keras", "tensorflow"), ("jax", "optax")])
def test_it_learns_from_the_other_frameworks(example, needs):
    require(needs)
    command = [sys.executable, ROOT / f"examples/digits_{example}.py", "--steps", "320"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert float(re.search(r"held-out images: ([\d.]+)%", run.stdout)[1]) < 25
