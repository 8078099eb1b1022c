"""What every reader and writer shares: encodings, gzip, paths, and replacing a file whole."""

import bz2
import gzip
import lzma
import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from automata_truth import shared_data

from pathsum import Fsa, Lexicon, LimitError, NgramLm, Symbols, Tokens

TEXT = "a\t0\né\t1\n"
TABLE = Symbols(["a", "é"])
SAVED = {
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    "padded": ("\n \t\n" + TEXT.replace("\t", "  ").replace("\n", " \n ")).encode(),
    **{
        name: ("\ufeff" + TEXT).encode(name)
        for name in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le")
    },
    "gzip": gzip.compress(TEXT.encode("utf-16")),
    "joined gzip": b"".join(gzip.compress(part.encode()) for part in ("a\t", "", "0\né\t1"))
    + bytes(9),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it(way, tmp_path):
    (tmp_path / "a").write_bytes(SAVED[way])
    assert Symbols.read(tmp_path / "a") == TABLE


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (TEXT.encode("latin-1"), "line 2: '<byte E9>.* is not UTF-8.*iconv"),
        (TEXT.encode("utf-16-le"), "line 1: .*UTF-16 with no byte order mark"),
        (lzma.compress(b"a 0"), "xz -dk"),
        (bz2.compress(b"a 0"), "bzip2 -dk"),
        (gzip.compress(gzip.compress(b"a 0")), "gzipped twice"),
        (gzip.compress(b"a 0") + b"more", "gzip data is damaged"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_explained(contents, cause, tmp_path):
    (tmp_path / "a").write_bytes(contents)
    with pytest.raises(ValueError, match=cause):
        Symbols.read(tmp_path / "a")


@pytest.mark.parametrize("name", ["a.txt.gz", "a.fst.gz", "a.fsa.gz"])
def test_gzip_that_is_cut_or_damaged(name, tmp_path):
    path = tmp_path / name
    Fsa([(0, 1, 1, -0.5)], [1]).write(path)
    whole = path.read_bytes()
    assert gzip.decompress(whole)
    for contents in [*(whole[:size] for size in range(2, len(whole))), whole[:-8] + bytes(8)]:
        path.write_bytes(contents)
        with pytest.raises(ValueError, match="gzip data is"):
            Fsa.read(path)


def test_an_endless_line_is_refused(tmp_path):
    (tmp_path / "a").write_bytes(gzip.compress(b"a" * 2**20) * 2000)
    with pytest.raises(LimitError, match="line 1: a line can have at most 67108864 bytes"):
        Symbols.read(tmp_path / "a")


def test_paths(tmp_path):
    raw = os.fsencode(tmp_path) + b"/caf\xe9.txt"
    TABLE.write(raw)
    assert Symbols.read(raw) == Symbols.read(os.fsdecode(raw)) == TABLE
    with pytest.raises(ValueError, match="caf\udce9"):
        Fsa.read(raw)
    for action in (Symbols.read, TABLE.write):
        with pytest.raises(FileNotFoundError) as missing:
            action(tmp_path / "no" / "a")
        assert missing.value.filename == str(tmp_path / "no" / "a")
        with pytest.raises(IsADirectoryError):
            action(tmp_path)
        with pytest.raises(FileNotFoundError):
            action("")
        with pytest.raises(ValueError, match="NUL"):
            action("a\0b")
        with pytest.raises(TypeError, match="PathLike"):
            action(3)


def test_writing_keeps_links_and_permissions(tmp_path):
    link, target = tmp_path / "link", tmp_path / "folder" / ("t" * 255)
    target.parent.mkdir()
    link.symlink_to(target.relative_to(tmp_path))
    Symbols(["old"]).write(link)
    (tmp_path / "plain").touch()
    assert target.stat().st_mode == (tmp_path / "plain").stat().st_mode
    target.chmod(0o640)
    TABLE.write(link)
    assert link.is_symlink()
    assert (target.read_text("utf-8"), stat.S_IMODE(target.stat().st_mode)) == (TEXT, 0o640)
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(OSError, match="symbolic links"):
        TABLE.write(tmp_path / "loop")


def test_a_full_disk_leaves_the_old_file(tmp_path):
    TABLE.write(tmp_path / "a")
    program = (
        "import resource, pathsum; resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999));"
        f"pathsum.Symbols(map(str, range(999))).write({str(tmp_path / 'a')!r})"
    )
    run = subprocess.run(
        [sys.executable, "-Bc", program], capture_output=True, text=True, check=False
    )
    assert "File too large" in run.stderr
    assert [path.read_text("utf-8") for path in tmp_path.iterdir()] == [TEXT]


def test_a_descriptor_is_written_where_it_stands(tmp_path):
    with (tmp_path / "log").open("wb", buffering=0) as log:
        (tmp_path / "stdout").symlink_to(f"/dev/fd/{log.fileno()}")
        log.write(b"before\n")
        TABLE.write(tmp_path / "stdout")
        log.write(b"after\n")
    assert (tmp_path / "log").read_text("utf-8") == f"before\n{TEXT}after\n"


@pytest.mark.parametrize("format", ["fsa", "vector", "const", "text"])
def test_a_pipe(format, tmp_path):
    fsa = Fsa([(0, 1, 1, -0.5)] * 70_000, [1])
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        read = pool.submit(Fsa.read, tmp_path / "pipe")
        fsa.write(tmp_path / "pipe", format=format)
        assert read.result() == fsa


READERS = {
    "Fsa.read": Fsa.read,
    "NgramLm.read": NgramLm.read,
    "Symbols.read": Symbols.read,
    "Tokens.read": Tokens.read,
    "Lexicon.read": lambda path: Lexicon.read(path, Tokens("_ab")),
}


@pytest.mark.parametrize(
    ("name", "right_reader"),
    [
        ("a.fst", "Fsa.read"),
        ("a.fsa", "Fsa.read"),
        ("a.arpa.gz", "NgramLm.read"),
        ("lm/samples/pocketsphinx/turtle.lm", "NgramLm.read"),
        ("lexicon/bpe500/bpe.model", "Tokens.read"),
        ("k2/HLG.pt", "Fsa.read"),
    ],
)
def test_another_readers_file_is_named(name, right_reader, tmp_path):
    path = shared_data(name) if "/" in name else tmp_path / name
    if "/" not in name:
        lm = NgramLm.estimate(["a b"], 2)
        (lm if "arpa" in name else lm.to_fsa()).write(path)
    for reader in READERS.keys() - {right_reader}:
        with pytest.raises(ValueError, match=f"{reader}: .*: this is .*{right_reader}"):
            READERS[reader](path)


@pytest.mark.parametrize("name", ["a.xz", "a.BZ2", "a.zst", "a.zip"])
def test_a_name_that_promises_another_compression_is_refused(name, tmp_path):
    with pytest.raises(ValueError, match="only with gzip"):
        TABLE.write(tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("reader", READERS)
def test_a_line_of_endless_fields_is_refused(reader, tmp_path):
    (tmp_path / "one line").write_bytes(b"0 " * (2**20 + 1))
    with pytest.raises(LimitError, match="line 1: a line can have at most 1048576 fields"):
        READERS[reader](tmp_path / "one line")
