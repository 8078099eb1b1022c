"""Small files that claim or unpack to a great deal. They are written in the current folder."""

import gzip
import io
import pickle
import struct
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

import pathsum

BOMB_BYTES = 2 << 30
_PIECE_BYTES = 1 << 20
LEGACY_TORCH_START = pickle.dumps(0x1950A86A20F9469CFC6C, 2)


def file_of(contents: bytes, name: str = "input") -> str:
    Path(name).write_bytes(contents)
    return name


def file_of_lines(lines: Iterable[str]) -> str:
    return file_of("\n".join(lines).encode())


def gzip_bomb(start: bytes, repeated: bytes, name: str = "input") -> str:
    piece = gzip.compress(repeated * (_PIECE_BYTES // len(repeated)))
    return file_of(gzip.compress(start) + piece * (BOMB_BYTES // _PIECE_BYTES), name)


def zip_bomb(member: str, start: bytes, claimed_bytes: int = BOMB_BYTES) -> str:
    """The member unpacks to `start` and then zeros, whatever size the directory claims."""
    deflater = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    first, piece = (
        deflater.compress(data) + deflater.flush(zlib.Z_FULL_FLUSH)
        for data in (start, bytes(_PIECE_BYTES))
    )
    with zipfile.ZipFile("input", "w") as archive:
        archive.writestr(member, first + piece * (BOMB_BYTES // _PIECE_BYTES) + deflater.flush())
        entry = archive.getinfo(member)
        entry.compress_type, entry.file_size = zipfile.ZIP_DEFLATED, claimed_bytes
    return "input"


def npy_header(*shape: int) -> bytes:
    file = io.BytesIO()
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue()


def openfst_header(form: bytes, states: int, arcs: int) -> bytes:
    names = b"".join(struct.pack("<i", len(name)) + name for name in (form, b"standard"))
    return b"\xd6\xfd\xb2\x7e" + names + struct.pack("<iiQqqq", 2, 0, 0, 0, states, arcs)


def own_header(size: int) -> bytes:
    """Of an .fsa file of that size, with the header's checksum right."""
    pathsum.Fsa().write("empty.fsa")
    header = bytearray(Path("empty.fsa").read_bytes()[:60])
    struct.pack_into("<Q", header, 48, size)
    return bytes(header + struct.pack("<I", zlib.crc32(header)))
