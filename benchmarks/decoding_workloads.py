"""What the decoding benchmarks decode, and the folder that keeps whatever is slow to make."""

import csv
import gzip
import json
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from decoding_graph import TOKENS
from measuring import data_file, in_fresh_process
from numpy.typing import NDArray

Matrix = NDArray[np.float32]

CACHE = Path(__file__).parents[1] / "build/decoding"
MODEL = "facebook/wav2vec2-base-960h"
FRAME_RATE = 50
SNR_DB = {"clean": None, "noisy": 10.0}


def cached(name: str, write: Callable[[Path], object]) -> Path:
    """A file in the cache. It takes its name only once `write` has finished it."""
    path = CACHE / name
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        unfinished = CACHE / f"unfinished-{name}"
        write(unfinished)
        unfinished.replace(path)
    return path


def arpa_file() -> Path:
    packed = data_file("lm/books3.arpa.gz")
    return cached("lm.arpa", lambda path: path.write_bytes(gzip.decompress(packed.read_bytes())))


def manifest() -> list[dict[str, str]]:
    with data_file("speech/manifest.tsv").open() as lines:
        return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))


def with_noise(audio: Matrix, snr_db: float, seed: int) -> Matrix:
    """White Gaussian noise, against the whole utterance's power."""
    noise = np.random.default_rng(seed).standard_normal(len(audio), dtype=np.float32)
    return audio + noise * float(audio.std()) * 10 ** (-snr_db / 20)


def run_acoustic_model(rows: Sequence[dict[str, str]], snr_db: float | None) -> dict[str, Matrix]:
    """Log-probabilities in the columns of TOKENS, which lacks only <s>, </s> and <unk>."""
    import soundfile
    import torch
    import transformers

    processor = transformers.Wav2Vec2Processor.from_pretrained(MODEL)
    model = transformers.Wav2Vec2ForCTC.from_pretrained(MODEL)
    ids = {**processor.tokenizer.get_vocab(), TOKENS[TOKENS.blank]: model.config.pad_token_id}
    columns = [ids[token] for token in TOKENS]
    scores = {}
    for row in rows:
        audio, rate = soundfile.read(data_file(f"speech/{row['path']}"), dtype="float32")
        if snr_db is not None:
            audio = with_noise(audio, snr_db, seed=zlib.crc32(row["id"].encode()))
        with torch.inference_mode():
            inputs = processor.feature_extractor(audio, sampling_rate=rate, return_tensors="pt")
            logits = model(inputs.input_values).logits[0]
        scores[row["id"]] = logits[:, columns].log_softmax(-1).numpy()
    return scores


def write_scores(condition: str, path: Path) -> None:
    print(f"Running {MODEL} on the {condition} speech, once; it takes a few minutes.", flush=True)
    scores = in_fresh_process(run_acoustic_model, manifest(), SNR_DB[condition])
    np.savez(path, allow_pickle=False, **scores)


@dataclass(frozen=True)
class Speech:
    scores: list[Matrix]
    texts: list[str]

    @property
    def seconds(self) -> float:
        return sum(map(len, self.scores)) / FRAME_RATE

    @property
    def words(self) -> int:
        return sum(len(text.split()) for text in self.texts)

    def word_errors(self, texts: Sequence[str]) -> int:
        import jiwer

        edits = jiwer.process_words(self.texts, list(texts))
        return int(edits.substitutions + edits.deletions + edits.insertions)


@cache
def speech(condition: str, use: str) -> Speech:
    """`condition` is a key of SNR_DB, and `use` is "tune" or "report"."""
    rows = [row for row in manifest() if row["use"] == use]
    with np.load(cached(f"{condition}.npz", lambda path: write_scores(condition, path))) as scores:
        return Speech([scores[row["id"]] for row in rows], [row["text"] for row in rows])


def greedy_text(scores: Matrix) -> str:
    best = scores.argmax(axis=1)
    return TOKENS.text(best[np.diff(best, prepend=-1) != 0].tolist())


def flat_utterance(divisor: float = 3) -> Matrix:
    """7.4 s of real scores. Divided by 3, they are a stand-in for a weak model."""
    labels = json.loads(data_file("emissions/speech/labels.json").read_text())
    logits = np.array(json.loads(data_file("emissions/speech/libri_logits.json").read_text()))
    ids = {label.upper().replace(" ", "|"): id for id, label in enumerate(labels)}
    ids[TOKENS[TOKENS.blank]] = -1
    flat = logits[:, [ids[token] for token in TOKENS]] / divisor
    return np.ascontiguousarray(flat - np.logaddexp.reduce(flat, 1, keepdims=True), np.float32)
