"""Tokens in JSON and in models' folders, hotwords, k2's symbol tables, and telling files' kinds."""

import contextlib
import gzip
import json
import shutil
from argparse import Namespace
from pathlib import Path

from python_fuzzing import INPUT, fuzz, refusing_clearly

from pathsum import Decoder, Tokens
from pathsum.cli._file_kinds import KINDS, kind_of_file
from pathsum.cli._hotword_file import given_hotwords
from pathsum.k2 import SymbolTable

_MODEL_FILES = {
    "added_tokens.json",
    "config.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.json",
}
_DECODER = Decoder(Tokens("_|abc"))


def seeds() -> list[bytes]:
    ids = {"<pad>": 0, "|": 1, "a": 2}
    added = [{"id": 3, "content": "<s>", "special": True}]
    unigram = {"model": {"vocab": [["<pad>", 0], ["▁a", -1.5], ["b", -2]]}, "added_tokens": added}
    settings = {
        "pad_token": {"content": "<pad>"},
        "unk_token": "<unk>",
        "word_delimiter_token": "|",
        "additional_special_tokens": ["<s>"],
        "added_tokens_decoder": {"3": added[0]},
    }
    config = {"vocab_size": 5, "pad_token_id": 0}
    documents = [
        list(ids),
        ids,
        dict(enumerate(ids)),
        {"labels": ["", " ", "a"]},
        unigram,
        {"model": {"type": "BPE", "vocab": ids}, "added_tokens": added},
        {"vocab.json": ids, "config.json": config, "tokenizer_config.json": settings},
        {"vocab.json": ids, "added_tokens.json": {"<s>": 3}, "special_tokens_map.json": settings},
        {"vocab.json": {"en": ids}, "tokenizer_config.json": {"target_lang": "en"}},
        {"tokenizer.json": unigram, "config.json": config},
    ]
    texts = [
        "a cab :8\nabc\t-1,5\nb\n",
        'word;boost\n"a cab";8\nabc;1,5\n',
        "<eps> 0\na 1\nb 2\n",
        "0 1 2 2 0.5\n1\n",
        "\\data\\\nngram 1=1\n",
        "# words\ncab c a b\nab a b\n",
        "-1.5;-2\n-3;-4\n",
    ]
    plain = [text.encode() for text in (*map(json.dumps, documents), *texts)]
    return [*plain, gzip.compress(plain[0], mtime=0), json.dumps(ids).encode("utf-16")]


def _read_tokens(path: str) -> int:
    with refusing_clearly():
        tokens = Tokens.read(path)
        assert 0 <= tokens.blank < len(tokens) == len(set(tokens))
        return 1
    return 0


def _read_folder(data: bytes) -> int:
    """If the input maps the names of a model's files to their JSON."""
    files = None
    with contextlib.suppress(ValueError, RecursionError):
        files = json.loads(data)
    if not isinstance(files, dict) or not _MODEL_FILES & files.keys():
        return 0
    folder = Path(f"{INPUT}-model")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name in _MODEL_FILES & files.keys():
        (folder / name).write_text(json.dumps(files[name]))
    return _read_tokens(str(folder))


def check(data: bytes) -> int:
    Path(INPUT).write_bytes(data)
    count = _read_tokens(INPUT) + _read_folder(data)
    with refusing_clearly():
        assert kind_of_file(INPUT, Namespace(kind=None)) in KINDS
    with refusing_clearly():
        hotwords = given_hotwords([], INPUT)
        with refusing_clearly("hotword"):
            _DECODER.stream(hotwords)
            count += 1
    with refusing_clearly("line"):
        table = SymbolTable.from_str(data.decode(errors="replace"))
        assert all(table[table[id]] == id for id in table.ids)
        count += 1
    return count


if __name__ == "__main__":
    fuzz(check, seeds())
