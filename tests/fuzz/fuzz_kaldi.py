"""Kaldi's archives, and script files that point into them."""

import gzip
import struct
from pathlib import Path

from python_fuzzing import INPUT, fuzz, joined, parts_of, read_scores


def seeds() -> list[bytes]:
    shape, header = struct.pack("<bibi", 4, 2, 4, 2), struct.pack("<ffii", -10, 10, 2, 2)
    percentiles = struct.pack("<4H", 0, 13107, 39321, 65535)
    binary = [
        b"\0BFM " + shape + struct.pack("<4f", -1, -2, -3, -4),
        b"\0BDM " + shape + struct.pack("<4d", 0.25, 0.75, 1, 0),
        b"\0BCM " + header + 2 * percentiles + bytes([32, 128, 192, 255]),
        b"\0BCM2 " + header + percentiles,
        b"\0BCM3 " + header + bytes([0, 51, 102, 255]),
    ]
    text = b" [\n  -1.5 -2e0 -inf\n  -3 -0.25 -7 ]\n"
    archives = [b"a " + matrix + b"b " + matrix for matrix in (*binary, text)]
    script = b"x a.ark:2\ny a.ark:2[0:1,:]\nz a.ark\nw cat a.ark |\n"
    archives.append(gzip.compress(archives[0], mtime=0))
    pointed = [joined({"script": script, "archive": archive}) for archive in archives]
    return [binary[0], text, *archives, *pointed]


def check(data: bytes) -> int:
    parts = parts_of(data)
    Path("a.ark").write_bytes(parts.get("archive", b""))
    script = parts.get("script", data)
    # A script must not point out of this folder.
    Path(INPUT).write_bytes(script if b"\0B" in script[:20] else script.replace(b"/", b"_"))
    return read_scores()


if __name__ == "__main__":
    fuzz(check, seeds())
