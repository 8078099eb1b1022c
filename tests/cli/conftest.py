import random
import shlex
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from pathsum import NgramLm
from pathsum.cli import main

SYMBOLS = "_|act"


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def texts(self):
        return dict(line.split("\t") for line in self.out.splitlines())


@pytest.fixture
def pathsum_command(capsys, tmp_path, monkeypatch):
    """Runs a command line in a new folder that has tokens.txt, lexicon.txt and lm.arpa."""
    monkeypatch.chdir(tmp_path)
    Path("tokens.txt").write_text("<blk> 0\n| 1\na 2\nc 3\nt 4\n")
    Path("lexicon.txt").write_text("a a\nact a c t\nat a t\ncat c a t\n")
    NgramLm.estimate(["a cat", "a cat", "a cat at", "act"], 2).write("lm.arpa")

    monkeypatch.setenv("HF_HUB_DISABLE_PROGRESS_BARS", "1")  # as the command would, for good

    def run(line, status=0):
        try:
            found = main(shlex.split(line))
        except SystemExit as exit:
            found = exit.code
        outcome = Outcome(found, *capsys.readouterr())
        assert found == status, outcome.err
        return outcome

    return run


@pytest.fixture
def frames():
    """Log-probabilities in which each frame favours one character of a text; "_" is the blank."""

    def favouring(text, certainty=0.96):
        probabilities = np.full((len(text), len(SYMBOLS)), (1 - certainty) / (len(SYMBOLS) - 1))
        probabilities[range(len(text)), list(map(SYMBOLS.index, text))] = certainty
        return np.log(probabilities)

    return favouring


@pytest.fixture
def corpus(pathsum_command, frames):
    """Writes m.tsv and the scores that it lists, and gives the lines that decoding must give."""

    def write(count):
        chance = random.Random(count)
        Path("in").mkdir(exist_ok=True)
        rows, lines = ["id\tpath\ttext\n"], []
        for index in range(count):
            text = " ".join(chance.choices(["a", "act", "at", "cat"], k=chance.randint(1, 4)))
            np.save(f"in/{index}.npy", frames("_".join(text.replace(" ", "|"))))
            rows.append(f"u{index}\tin/{index}.npy\t{text}\n")
            lines.append(f"u{index}\t{text}\n")
        Path("m.tsv").write_text("".join(rows))
        return lines

    return write
