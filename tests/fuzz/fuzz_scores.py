"""Scores and label priors in delimited text, JSON, .npy and .npz."""

import gzip
import io
import json
import zipfile
from typing import Any

import numpy as np
from python_fuzzing import (
    INPUT,
    StrictConsole,
    fuzz,
    joined,
    read_scores,
    refusing_clearly,
    write_input,
    zipped,
)

from pathsum.cli._priors import read_log_priors

MATRIX = np.array([[-0.5, -1.5, -2], [-3, -0.25, -1.75], [-1, -1, -1.25]])


def npy(array: Any) -> bytes:
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def seeds() -> list[bytes]:
    rows = MATRIX.tolist()
    texts = [
        "# a comment\nA title\n,0,1,2\n0,-1,-2.5,-3\n1,-1,-2e0,-inf\n2,-1,-1,-1\n",
        'sep=;\r\n"a";"b";"c"\r\n0,5;0,25;0,25;\r\n;;\r\n"0,1";0,9;0\r\n',
        "prior\n5\n0\n2.5\n",
        " [ 0.5 0.25 0.25 ]\n",
        json.dumps(rows[0]),
        json.dumps(rows),
        json.dumps([rows, rows[:1], []]),
        json.dumps({"x": rows, "y": [rows, rows]}),
        json.dumps({"logits": [rows, rows], "lengths": [3, 1]}),
    ]
    arrays = [
        MATRIX[0],
        MATRIX.astype(">f2"),
        np.stack([MATRIX, 0 * MATRIX]),
        np.eye(3, dtype="u1"),
    ]
    batch = {"logits.npy": npy([MATRIX, MATRIX]), "lengths.npy": npy([3, 1])}
    methods = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED
    return [
        *(text.encode() for text in texts),
        "-1\t\N{MINUS SIGN}2\t-3\r-2\t-1\t-4\r".encode("utf-16"),
        *map(npy, arrays),
        gzip.compress(npy(MATRIX), mtime=0),
        joined(batch),
        joined({"a.npy": npy(MATRIX), "b.npy": npy(MATRIX[:, None])}),
        *(zipped(batch, method) for method in methods),
    ]


def check(data: bytes) -> int:
    write_input(data)
    count = read_scores()
    with refusing_clearly():
        assert np.isfinite(read_log_priors(INPUT, 3, StrictConsole())).all()
        count += 1
    return count


if __name__ == "__main__":
    fuzz(check, seeds())
