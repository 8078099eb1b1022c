"""Audio, through a tiny Hugging Face model with random weights."""

import json
import shutil
import sys
import tracemalloc
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from pathsum import Tokens
from pathsum.cli._acoustic_model import AcousticModel
from pathsum.cli._audio import Waveform, audio_blocks

soundfile = pytest.importorskip("soundfile")
pytest.importorskip("soxr")
transformers = pytest.importorskip("transformers")

RATE = 16000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Without attention, a frame depends only on the audio near it, so windows change nothing."""
    folder = tmp_path_factory.mktemp("model")
    config = transformers.Wav2Vec2Config(
        vocab_size=5,
        hidden_size=8,
        num_hidden_layers=0,
        num_attention_heads=1,
        conv_dim=(8, 8),
        conv_kernel=(40, 19),
        conv_stride=(20, 16),
        feat_extract_norm="layer",
        pad_token_id=0,
        num_conv_pos_embeddings=16,
        num_conv_pos_embedding_groups=1,
        initializer_range=1.0,
    )
    torch.manual_seed(0)
    transformers.Wav2Vec2ForCTC(config).save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor(do_normalize=False).save_pretrained(folder)
    (folder / "vocab.json").write_text(json.dumps({"<pad>": 0, "|": 1, "a": 2, "c": 3, "t": 4}))
    return folder


def noise(seconds):
    return np.random.default_rng(0).uniform(-0.5, 0.5, round(seconds * RATE)).astype(np.float32)


def in_one_pass(folder, samples):
    with torch.no_grad():
        model = transformers.Wav2Vec2ForCTC.from_pretrained(folder)
        return model(torch.from_numpy(samples)[None]).logits[0].numpy()


def test_windows_give_every_frame_at_its_own_time(folder):
    model = AcousticModel(str(folder), "cpu", None)
    assert model.frame_seconds == 0.02
    for seconds in 1, 30, 30.02, 54.011, 131.337:
        expected = in_one_pass(folder, noise(seconds))
        for blocks in 1, 37:
            found = model.logits(np.array_split(noise(seconds), blocks))
            assert found.shape == expected.shape
            assert_allclose(found, expected, atol=1e-3)
    assert [len(model.logits([noise(seconds)])) for seconds in (0, 0.001, 0.1)] == [0, 0, 5]


@pytest.mark.parametrize(("rate", "channels", "suffix"), [(8000, 1, "flac"), (44100, 2, "wav")])
def test_any_rate_and_channels_keep_their_time(rate, channels, suffix, tmp_path):
    def tone(rate):
        return 0.4 * np.sin(2 * np.pi * 440 * np.arange(40 * rate) / rate)

    gains = np.array([[1], [0.5, 1.5]][channels - 1])
    soundfile.write(tmp_path / f"a.{suffix}", tone(rate)[:, None] * gains, rate)
    with (tmp_path / f"a.{suffix}").open("rb") as file:
        samples = np.concatenate(list(audio_blocks(file, "a", RATE, print)))
    assert len(samples) == 40 * RATE
    assert_allclose(samples[200:-200], tone(RATE)[200:-200], atol=1e-3)


def test_a_waveform_has_each_frames_peak():
    samples, waveform = noise(1.01), Waveform(RATE, 320)
    assert np.array_equal(
        np.concatenate(list(waveform.traced(np.array_split(samples, 77)))), samples
    )
    assert waveform.seconds == 1.01
    assert np.array_equal(waveform.peaks, abs(samples[:RATE]).reshape(50, 320).max(axis=1))


@pytest.mark.parametrize("minutes", [3, pytest.param(60, marks=pytest.mark.slow)])
def test_long_audio_neither_drifts_nor_is_held_whole(minutes, folder, tmp_path):
    """One second is repeated, so every second must get the same frames."""
    second = (noise(44100 / RATE) * 2**15).astype(np.int16)
    with soundfile.SoundFile(tmp_path / "a.wav", "w", 44100, 1) as sound:
        for _ in range(60 * minutes):
            sound.write(second)
    model = AcousticModel(str(folder), "cpu", None)
    tracemalloc.start()
    with (tmp_path / "a.wav").open("rb") as file:
        logits = model.logits(audio_blocks(file, "a", RATE, lambda _: None))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(logits) == 3000 * minutes - 1
    seconds = logits[50:-49].reshape(-1, 50, 5)
    assert abs(seconds - seconds[0]).max() < 0.01 * abs(np.diff(seconds[0], axis=0)).mean()
    assert peak - 2 * logits.nbytes < 4 * RATE * 240  # the samples of two minutes, held twice


def test_aligning_audio(folder, pathsum_command):
    Path("in").mkdir()
    soundfile.write("in/a.flac", np.stack([noise(3.013)] * 2, axis=1), 24000)
    soundfile.write("in/untold.wav", noise(1), RATE)
    Path("in/a.lab").write_text("A cat.")
    outcome = pathsum_command(f"align in --model {folder} -o in --format svg --format textgrid", 1)
    assert "in/untold.wav: there is no untold.txt or untold.lab" in outcome.err
    grid = pytest.importorskip("praatio.textgrid").openTextgrid("in/a.TextGrid", False)
    assert [word.label for word in grid.getTier("words")] == ["A", "cat."]
    assert grid.maxTimestamp == pytest.approx(soundfile.info("in/a.flac").duration, abs=1 / RATE)
    bars = [
        each.get("d") for each in ElementTree.parse("in/a.svg").iterfind(".//*[@class='waveform']")
    ]
    assert "".join(bars).count("M") == 100


def test_decoding_audio(folder, pathsum_command):
    Path("in").mkdir()
    soundfile.write("in/a.wav", noise(1), RATE, "FLOAT")
    soundfile.write("in/empty.wav", noise(0), 8000)
    Path("in/bad.wav").write_bytes(b"RIFF" + bytes(99))
    Path("in/notes.txt").write_text("not audio")
    Path("wav.scp").write_text("listed in/a.wav\n")
    best = in_one_pass(folder, noise(1)).argmax(axis=1)
    text = Tokens.read(folder).text(best[np.diff(best, prepend=-1) != 0])
    assert len(text) > 5

    outcome = pathsum_command(f"decode in wav.scp --model {folder}", 1)
    assert outcome.texts == {"a": text, "empty": "", "listed": text}
    assert "error: in/bad.wav: the audio is damaged" in outcome.err
    pathsum_command(f"compile --model {folder} -o saved")
    ctm = pathsum_command(f"decode in/a.wav --model {folder} --decoder saved --format ctm").out
    assert float(ctm.split()[2]) == pytest.approx(0.02 * np.argmax(best > 1))
    assert "seconds: 1.000" in pathsum_command("info in/a.wav").out
    Path("cut.wav").write_bytes(Path("in/a.wav").read_bytes()[:9000])
    assert "cut.wav is cut short" in pathsum_command(f"decode cut.wav --model {folder}").err


def test_a_models_own_code_is_not_run(folder, pathsum_command):
    shutil.copytree(folder, "custom")
    Path("custom/own.py").write_text("open('ran', 'w')")
    classes = {"AutoConfig": "own.Config", "AutoModelForCTC": "own.Model"}
    Path("custom/config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    assert "code of its own" in pathsum_command("decode a.wav --model custom", 1).err
    assert not Path("ran").exists()


def test_a_model_without_an_output_layer_is_refused(folder, pathsum_command):
    shutil.copytree(folder, "bare")
    transformers.Wav2Vec2Model.from_pretrained(folder).save_pretrained("bare")
    assert "no CTC output layer" in pathsum_command("decode a.wav --model bare", 1).err


def test_the_extra_is_named_if_it_is_missing(folder, pathsum_command, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert "pathsum[audio]" in pathsum_command(f"decode a.wav --model {folder}", 1).err


def test_a_manifests_segment_is_decoded_as_a_file_of_its_samples(folder, pathsum_command):
    soundfile.write("call.wav", noise(6).reshape(-1, 2), RATE, "FLOAT")
    soundfile.write("part.wav", noise(6).reshape(-1, 2)[8000:32000, 1], RATE, "FLOAT")
    Path("wav.scp").write_text("call call.wav\n")
    Path("segments").write_text("part call 0.5 2 1\n")
    flags = f"--model {folder} --format ctm"
    alone = pathsum_command(f"decode part.wav {flags}").out
    assert pathsum_command(f"decode --manifest . {flags}").out == alone != ""
