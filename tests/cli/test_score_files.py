"""The forms in which scores come."""

import gzip
import io
import json
import re
import shutil
import struct
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pathsum.cli._console import Console
from pathsum.cli._score_kinds import kind_of
from pathsum.cli._utterances import UtteranceReader

MATRIX = np.round(np.random.default_rng(0).normal(-3, 1, (4, 5)), 3)


@pytest.fixture
def read(tmp_path, monkeypatch, capsys):
    """The matrices in a file by id, just as they are stored, and the errors."""
    monkeypatch.chdir(tmp_path)

    def run(name, contents=None):
        if contents is not None:
            Path(name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        found = UtteranceReader(Console(quiet=True), kind="log-probs").read([name])
        return {each.id: each.log_probs for each in found}, capsys.readouterr().err

    return run


def assert_holds(outcome, expected, atol=1e-6):
    found, errors = outcome
    assert (list(found), errors) == (list(expected), "")
    for id, matrix in expected.items():
        assert found[id].shape == matrix.shape
        assert_allclose(found[id], matrix, atol=atol)


def table(delimiter=",", line="{row}\n", cell="{}"):
    rows = (delimiter.join(map(cell.format, row)) for row in MATRIX)
    return "".join(line.format(row=row, index=index) for index, row in enumerate(rows))


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def kaldi_binary(matrix, form=b"FM"):
    data = matrix.astype("<f4" if form == b"FM" else "<f8").tobytes()
    return b"\0B" + form + b" " + struct.pack("<bibi", 4, len(matrix), 4, matrix.shape[1]) + data


KALDI_TEXT = " [\n" + table(" ", "  {row} \n")[:-1] + "]\n"
FORMS = {
    "npy": saved(np.save, MATRIX),
    "npy, big-endian by columns": saved(np.save, np.asfortranarray(MATRIX, ">f4")),
    "a batch of one": saved(np.save, MATRIX[None]),
    "a batch of one, time first": saved(np.save, MATRIX[:, None]),
    "npz": saved(np.savez, MATRIX),
    "npz, compressed": saved(np.savez_compressed, logits=MATRIX),
    "JSON": json.dumps(MATRIX.tolist()),
    "JSON, indented in UTF-16": json.dumps({"logits": MATRIX.tolist()}, indent=1).encode("utf-16"),
    "commas": table(),
    "commas and spaces": table(", "),
    "semicolons, with one at the end": table(";", "{row};\r\n"),
    "decimal commas": table(";").replace(".", ","),
    "quoted decimal commas": table(cell='"{}"').replace(".", ","),
    "tabs and CR": table("\t", "{row}\r"),
    "aligned": table(" ", cell="{:14e}"),
    "a BOM and blank rows": "\ufeff" + table(line="{row}\n\n,,,,\n"),
    "UTF-16": table("\t").encode("utf-16"),
    "a title and a header": "sep=,\nScores, take 2\n<blk>,1,2,3,4\n" + table(),
    "a comment": "# 4 5\n" + table(" "),
    "pandas": ",0,1,2,3,4\n" + table(line="{index},{row}\n"),
    "pandas without its index": "0,1,2,3,4\n" + table(),
    "a Kaldi matrix": kaldi_binary(MATRIX),
    "a Kaldi matrix as text": KALDI_TEXT,
    "a Kaldi archive": b"one " + kaldi_binary(MATRIX, b"DM"),
    "a Kaldi archive as text": "one " + KALDI_TEXT,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_matrix(form, read):
    assert_holds(read("one.dat", FORMS[form]), {"one": MATRIX})
    assert_holds(read("one.dat.gz", gzip.compress(Path("one.dat").read_bytes())), {"one": MATRIX})


@pytest.mark.parametrize("frames", [1, 2])
def test_a_header_tells_row_numbers_in_a_short_table(frames, read):
    lines = FORMS["pandas"].splitlines()[: 1 + frames]
    assert_holds(read("f", "\n".join(lines)), {"f": MATRIX[:frames]})


def test_several_utterances_in_a_file(read):
    short = MATRIX[:2]
    padded = np.stack([MATRIX, np.pad(short, ((0, 2), (0, 0)))])
    numbered, named = {"f-0": MATRIX, "f-1": short}, {"x": MATRIX, "y_z": short}
    assert_holds(read("f", saved(np.save, padded)), numbered)
    assert_holds(read("f", saved(np.savez, logits=[MATRIX, MATRIX], lengths=[4, 2])), numbered)
    assert_holds(read("f", json.dumps([MATRIX.tolist(), short.tolist()])), numbered)
    assert_holds(read("f", saved(np.savez, **{"x": MATRIX, "y z": short})), named)
    assert_holds(read("f", json.dumps({"x": MATRIX.tolist(), "y z": short.tolist()})), named)
    assert_holds(read("f", b"x " + kaldi_binary(MATRIX) + b"y_z " + kaldi_binary(short)), named)


def test_a_key_that_starts_as_audio_does(read):
    assert_holds(read("f", b"riff1 " + kaldi_binary(MATRIX)), {"riff1": MATRIX})
    assert_holds(read("f", "RIFF" + KALDI_TEXT), {"RIFF": MATRIX})


def test_compressed_kaldi_matrices_by_hand(read):
    header = struct.pack("<ffii", -10, 10, 2, 2)
    percentiles = struct.pack("<4H", 0, 13107, 39321, 65535)  # -10, -8, -4 and 0
    archive = b"".join(
        [
            b"a \0BCM3 " + header + bytes([0, 51, 102, 255]),
            b"b \0BCM2 " + header + percentiles,
            b"c \0BCM " + header + 2 * percentiles + bytes([32, 128, 192, 255]),
        ]
    )
    expected = {"a": [[-10, -8], [-6, 0]], "b": [[-10, -8], [-4, 0]], "c": [[-9, -4], [-6, 0]]}
    assert_holds(read("f.ark", archive), {id: np.array(rows) for id, rows in expected.items()})


@pytest.mark.skipif(not shutil.which("copy-feats"), reason="Kaldi is not installed")
@pytest.mark.parametrize("method", [None, 2, 3, 5])
def test_what_kaldi_writes_is_what_it_reads_back(method, read):
    read("in.ark", b"a " + kaldi_binary(np.tile(MATRIX, (5, 1))) + b"b " + kaldi_binary(MATRIX))
    options = [] if method is None else ["--compress", f"--compression-method={method}"]
    subprocess.run(["copy-feats", *options, "ark:in.ark", "ark,scp:x.ark,x.scp"], check=True)
    subprocess.run(["copy-feats", "ark:x.ark", "ark,t,scp:text.ark,text.scp"], check=True)
    expected, _ = read("text.ark")
    assert_allclose(expected["b"], MATRIX, atol=0.02)
    for name in "x.ark", "x.scp", "text.scp":
        assert_holds(read(name), expected, atol=1e-5)


def test_a_script_file_points_at_matrices_and_runs_nothing(read):
    Path("data").mkdir()
    Path("data/a b.ark").write_bytes(b"key " + kaldi_binary(MATRIX))
    Path("text.ark").write_text("key " + KALDI_TEXT)
    np.save("whole.npy", MATRIX)
    lines = [
        "beside a b.ark:4",
        "command touch ran |",
        "text text.ark:4",
        "wrong text.ark:9",
        "missing gone.ark:4",
        "part data/a b.ark:4[1:2,0:3]",
        "outside data/a b.ark:4[1:7]",
        "far text.ark:999999999999999999",
        "whole whole.npy",
    ]
    found, errors = read("data/feats.scp", "\n".join(lines))
    expected = {"beside": MATRIX, "text": MATRIX, "part": MATRIX[1:3, :4], "whole": MATRIX}
    assert_holds((found, ""), expected)
    causes = "command: .*never runs", "wrong: no matrix", "missing: .*No such", "outside: .*within"
    causes += ("far: (no matrix starts at|the file ends before) byte 9+",)
    for error, cause in zip(errors.splitlines(), causes, strict=True):
        assert re.search(f"data/feats.scp: {cause}", error)
    assert not Path("ran").exists()


class Unpickled:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def claiming(shape):
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    return saved(np.lib.format.write_array_header_1_0, header)


def npz_by(method):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        archive.writestr("x.npy", FORMS["npy"])
    return file.getvalue()


BAD = {
    "needs 40000000000000 bytes, but it has 0": claiming((10**9, 10**4)),
    r"shape \[1000000000000, 0, 5\], and so no scores": claiming((10**12, 0, 5)),
    r"its shape is \[-1, 5\]": claiming((-1, 5)),
    "damaged or cut short.*array header": b"\x93NUMPY\2\0\xff\xff\xff\xff{",
    "more after the array": 2 * FORMS["npy"],
    "zip it again with deflate": npz_by(zipfile.ZIP_BZIP2),
    "cannot be unzipped.*Invalid argument": FORMS["npz"][:-6] + b"\xff\xff\xff\x1f\0\0",
    "must be lists of numbers": "[[0.5, true]]",
    "cut short.*utf-16": FORMS["UTF-16"][:-1],
    "does not fit 64 bits": f"[[1, {10**400}]]",
    "frame 2 has inf in column 0": "0,-1,-2\n1,-1,-2\ninf,-1,-2\ninf,-1,-2\n",
    "values from nan": b"\0BCM3 " + struct.pack("<ffii", np.nan, 1, 1, 1) + b"\0",
    "no key ends in the 4096 bytes": b"\0BF" + b"\n" * 5000,
    "the file is empty": b"",
    "pickled objects": saved(np.save, np.array([Unpickled()])),
    r"shape \[5\]": saved(np.save, MATRIX[0]),
    "holds complex128": saved(np.save, MATRIX + 0j),
    "'lengths' must be 1 whole numbers from 0 to 4": saved(np.savez, x=MATRIX, lengths=[5]),
    "frame 1 has nan in column 2": "-1,-2,-3\n-1,-2,nan\n",
    "frame 0 has inf in column 1": "[[0, Infinity]]",
    "frame 1 gives every class a probability of 0": "-1 -2\n-inf -inf\n",
    "line 3 has 2 numbers, but those before it have 3": "-1,-2,-3\n\n-1,-2\n",
    "line 2: field 2 is '', not a number": "-1,-2,-3\n-1,,-3\n",
    "line 1: field 3 is '#N/A'": "-1,-2,#N/A\n-1,-2,-3\n",
    "line 1: field 1 is '#N/A'": "#N/A,-1,-2\n-1,-2,-3\n",
    "line 2: field 1 is '#NUM!'": "-1,-2,-3\n#NUM!,-1,-2\n",
    "line 1: field 3 is 'note'": "-1.5,-2.5,note\n",
    "no line is a row of scores; line 1 is 'hello'": "hello\n",
    "line 1 is not UTF-8": b"\x89PNG\xff\n",
    "row 1 has 1 items, and row 0 2": "[[1, 2], [3]]",
    "no null": "[[1, null]]",
    "not valid JSON.*line 1": "[[1, 2], [3",
    "one: .*not a matrix": b"one \0BFV \4\1\0\0\0\0\0\0\0",
    "ends before the ']' of the matrix on line 1": "one " + KALDI_TEXT[:-2],
    "audio, which needs --model": b"RIFF\0\0\0\0WAVE",
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_is_named_with_its_fault(cause, read):
    found, errors = read("bad", BAD[cause])
    assert not found
    assert re.fullmatch(f"pathsum: error: bad: .*{cause}.*\n", errors)
    assert not Path("ran").exists()


def test_a_bad_utterance_spares_the_rest_of_its_file(read):
    good = MATRIX.tolist()
    for contents in [
        saved(np.savez, a=MATRIX, b=MATRIX[0], c=MATRIX),
        json.dumps({"a": good, "b": [[1], "x"], "c": good}),
        f"a {KALDI_TEXT}b [\n 1 x ]\nc {KALDI_TEXT}",
    ]:
        found, errors = read("f", contents)
        assert list(found) == ["a", "c"]
        assert errors.startswith("pathsum: error: f: b: ")


@pytest.mark.parametrize(
    "form", ["npy", "npz, compressed", "JSON", "a Kaldi archive", "a Kaldi archive as text"]
)
def test_damage_never_crashes_and_a_cut_is_noticed(form, read):
    whole = FORMS[form] if isinstance(FORMS[form], bytes) else FORMS[form].encode()
    random = np.random.default_rng(0)
    for contents in whole, gzip.compress(whole):
        for place in range(0, len(contents) - 1, 3):
            assert "pathsum: error: f" in read("f", contents[:place])[1]
            changed = bytearray(contents)
            changed[place] ^= random.integers(1, 256)
            assert any(read("f", changed))


@pytest.mark.parametrize("classes", [2, 30, 500])
def test_the_kind_of_scores_is_detected(classes):
    logits = np.random.default_rng(0).normal(0, 3, (50, classes))
    log_probs = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    for kind, forms in {
        "logits": [logits, logits - 100, logits + 100, logits * 1e300],
        "log-probs": [log_probs, log_probs.round(), log_probs.astype(np.float16)],
        "probs": [np.exp(log_probs), np.exp(log_probs).round(2), np.eye(classes)],
    }.items():
        assert [kind_of(each) for each in forms] == [kind] * len(forms)
    with pytest.raises(ValueError, match="costs"):
        kind_of(-log_probs)
