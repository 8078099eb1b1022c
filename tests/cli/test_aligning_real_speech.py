"""LibriSpeech through wav2vec2, which is downloaded, and takes ten minutes of one core."""

import csv
import json
import re

import numpy as np
import pytest
import torch
from automata_truth import shared_data

import pathsum
from pathsum.cli import main
from pathsum.cli._acoustic_model import AcousticModel, model_folder

pytestmark = pytest.mark.slow
soundfile = pytest.importorskip("soundfile")

MODEL = "facebook/wav2vec2-base-960h"
RATE, HOP = 16000, 320


@pytest.fixture(scope="module")
def rows():
    with shared_data("speech/manifest.tsv").open() as lines:
        return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))


@pytest.fixture(scope="module")
def sounds(rows):
    return [
        soundfile.read(shared_data(f"speech/{row['path']}"), dtype="float32")[0] for row in rows
    ]


@pytest.fixture(scope="module")
def tokens():
    return pathsum.Tokens.read(model_folder(MODEL))


@pytest.fixture(scope="module")
def scores(sounds):
    model = AcousticModel(MODEL, "cpu", None)
    return [torch.from_numpy(model.logits([sound])).log_softmax(-1) for sound in sounds]


def test_paths_and_scores_are_torchaudios(rows, tokens, scores):
    peer = pytest.importorskip("torchaudio.functional")
    for row, log_probs in zip(rows, scores, strict=True):
        targets = tokens.spell(row["text"])
        [path], [frame_scores] = peer.forced_align(log_probs[None], torch.tensor([targets]))
        found = pathsum.align(log_probs, targets)
        assert found.score == pytest.approx(frame_scores.double().sum().item(), abs=1e-4)
        assert found.path.tolist() == path.tolist()


def test_one_long_recording_aligns_as_its_utterances_do(rows, sounds, tokens, scores, tmp_path):
    soundfile.write(tmp_path / "all.flac", np.concatenate(sounds), RATE)
    (tmp_path / "all.txt").write_text("\n".join(row["text"] for row in rows))
    assert main(["align", f"{tmp_path}/all.flac", "--model", MODEL, "-o", str(tmp_path)]) == 0
    whole = json.loads((tmp_path / "all.json").read_text())["words"]

    # An utterance seldom starts on a whole frame of the recording.
    offsets = np.cumsum([0, *map(len, sounds[:-1])]) / HOP
    aligner = pathsum.Aligner(tokens)
    alone = [
        (offset + word.start, offset + word.end)
        for row, log_probs, offset in zip(rows, scores, offsets, strict=True)
        for word in aligner.align(log_probs, row["text"]).words
    ]
    shifts = np.array([(word["start_frame"], word["end_frame"]) for word in whole]) - alone
    share = np.mean(abs(shifts) <= 2)
    print(f"{share:.2%} of {shifts.size} boundaries are within two frames")
    assert share >= 0.95
    assert max(abs(part.mean()) for part in np.array_split(shifts, 5)) < 0.5  # no drift


def test_wrong_lines_are_pointed_out(rows, tokens, scores, tmp_path, capsys):
    np.save(tmp_path / "all.npy", np.concatenate(scores))
    right = [row["text"] for row in rows]
    planted = range(3, len(rows), 8)
    lines = [right[index - 40] if index in planted else line for index, line in enumerate(right)]
    for texts, wrong in (right, ()), (lines, planted):
        (tmp_path / "all.txt").write_text("\n".join(texts))
        assert main(["align", f"{tmp_path}/all.npy", "--tokens", str(model_folder(MODEL))]) == 0
        named = {int(n) - 1 for n in re.findall(r"all.txt:(\d+):", capsys.readouterr().err)}
        assert set(wrong) <= named <= {index + step for index in wrong for step in (-1, 0, 1)}
