"""Manifests and files of transcripts, in every form."""

import gzip
import json
import os
from pathlib import Path

from python_fuzzing import INPUT, fuzz, joined, parts_of, refusing_clearly

from pathsum.cli._console import Console
from pathsum.cli._journal import row_digest
from pathsum.cli._manifest import Manifest
from pathsum.cli._transcripts import TextsById

_FOLDERS_FILES = "wav.scp", "segments", "text", "supervisions", "recordings"


class _SilentConsole(Console):
    def say(self, text: str) -> None:
        assert INPUT in text


def seeds() -> list[bytes]:
    source = {"type": "file", "channels": [0, 1], "source": "a.wav"}
    recording = {"id": "r", "sources": [source], "transforms": [{"name": "Resample"}]}
    span = {"id": "x", "start": 0.5, "duration": 2, "channel": 1}
    supervision = span | {"recording_id": "r", "start": 0, "text": "a cat"}
    cut = span | {"type": "MonoCut", "recording": recording, "supervisions": [supervision]}
    nemo = {"audio_filepath": "a.wav", "offset": 1.5, "duration": 2, "text": "a cat"}
    recordings, supervisions, cuts, nemos, listed = (
        json.dumps(each).encode() for each in (recording, supervision, cut, nemo, [nemo, cut])
    )
    table = b'A title\nid;path;start;end;channel;text\nx;a.wav;0,5;2;0;"a;\n""cat"""\n'
    kaldi = {"wav.scp": b"r a.wav\ns cat b |\n", "segments": b"x r 0 -1 1\n", "text": b"x a cat\n"}
    return [
        *(recordings, cuts, nemos + b"\n" + nemos, listed, table, table.replace(b";", b"\t")),
        gzip.compress(table.decode().encode("utf-16"), mtime=0),
        *(b"a.wav|17|a cat\nb.wav|4|act\n", b"a cat (x)\nact (y)\n", b"x a.ark:12[0:3]\ny b.npy\n"),
        joined(kaldi),
        joined({"supervisions": supervisions, "recordings": recordings}),
    ]


def check(data: bytes) -> int:
    path, count, console = INPUT, 0, _SilentConsole(quiet=True)
    if parts := parts_of(data):
        path = f"{INPUT}-folder"
        os.makedirs(path, exist_ok=True)
        for name in _FOLDERS_FILES:
            Path(path, name).unlink(missing_ok=True)
            if name in parts:
                Path(path, name).write_bytes(parts[name])
        path += "/supervisions" * ("supervisions" in parts)
    else:
        Path(path).write_bytes(data)

    with refusing_clearly():
        manifest = Manifest(path, None, console)
        rows = list(manifest)
        good = [row for row in rows if row.fault is None]
        assert len(rows) == len(manifest)
        assert len({row.id for row in good}) == len(good)
        for row in good:
            start, end, _ = row.segment
            assert row.id.split() == [row.id]
            assert not row.path.endswith("|")
            assert end is None or end > (start or 0) >= 0
            assert row_digest(row)
        count += len(good)
    with refusing_clearly():
        texts = TextsById(path, console)
        count += sum(texts.get(id) is not None for id in texts.some_ids())
    return count


if __name__ == "__main__":
    fuzz(check, seeds())
