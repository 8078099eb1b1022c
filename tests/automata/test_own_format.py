"""pathsum's own format, and pickles."""

import copy
import math
import pickle
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from automata_truth import random_fsa

from pathsum import EPSILON, Fsa, PathsumWarning, connect

DATA = Path(__file__).parents[1] / "data"


def sample():
    arcs = [(0, 1, 0, 2, -0.5), (0, 0, EPSILON, 0, -math.inf), (1, 0, 1, EPSILON, 0.25)]
    first = Fsa(arcs, {1: -2}, input_symbols=["<blk>", "é"], output_symbols={"a b": 0, "": 2})
    return Fsa.batch([first, Fsa(), Fsa([], [0])])


def sealed(stored):
    """With its checksums put right, as docs/formats.md describes them."""
    head = bytes(stored[:56]) + struct.pack("<I", zlib.crc32(stored[64:]))
    return head + struct.pack("<I", zlib.crc32(head)) + stored[64:]


@pytest.mark.parametrize("name", ["a.fsa", "a.fsa.gz"])
def test_nothing_is_lost(name, tmp_path):
    batch = sample()
    for fsa in (
        Fsa(),
        Fsa.batch([]),
        batch,
        batch[0],
        batch[2],
        random_fsa(0).with_symbols(list("abcd")),
    ):
        fsa.write(tmp_path / name)
        assert Fsa.read(tmp_path / name) == fsa
        assert pickle.loads(pickle.dumps(fsa)) == fsa
        assert copy.deepcopy(fsa) == copy.copy(fsa) == fsa


def test_a_large_file_is_mapped_and_outlives_its_name(tmp_path):
    path = tmp_path / "large.fsa"
    fsa = Fsa(np.random.default_rng(0).integers(0, 1000, (400_000, 5)), [1])
    fsa.write(path)
    stored = bytearray(path.read_bytes())
    assert sealed(stored) == stored
    scores = Fsa.read(path, memory_limit=1000).scores
    Fsa().write(path)
    assert np.array_equal(scores, fsa.scores)
    path.write_bytes(stored[:-1])
    with pytest.raises(ValueError, match="cut short"):
        Fsa.read(path)
    stored[5_000_000] ^= 1
    path.write_bytes(stored)
    with pytest.raises(ValueError, match="checksum"):
        Fsa.read(path)


def test_every_cut_and_flipped_bit_is_noticed(tmp_path):
    path = tmp_path / "a.fsa"
    whole = (DATA / "batch_v1.fsa").read_bytes()
    path.write_bytes(whole)
    with path.open("r+b", buffering=0) as file:
        for at, byte in enumerate(whole):
            for bit in range(8):
                file.seek(at)
                file.write(bytes([byte ^ 1 << bit]))
                with pytest.raises(ValueError, match=r"a\.fsa: .*damaged"):
                    Fsa.read(path)
            file.seek(at)
            file.write(bytes([byte]))
        file.write(b"\0")
        with pytest.raises(ValueError, match="goes on past its end"):
            Fsa.read(path)
        for size in reversed(range(len(whole))):
            file.truncate(size)
            with pytest.raises(ValueError, match="cut short"):
                Fsa.read(path)


def test_a_right_checksum_does_not_excuse_a_wrong_structure(tmp_path):
    path = tmp_path / "a.fsa"
    whole = (DATA / "batch_v1.fsa").read_bytes()
    refused = 0
    for at in range(8, len(whole)):
        for mask in (0x01, 0xC0):
            path.unlink(missing_ok=True)
            path.write_bytes(sealed(whole[:at] + bytes([whole[at] ^ mask]) + whole[at + 1 :]))
            try:
                fsa = Fsa.read(path, memory_limit=10_000)
            except ValueError as error:
                refused += "a.fsa: " in str(error)
                continue
            for member in fsa:
                assert (member.destinations.astype(np.uint32) < member.num_states).all()
                assert (np.diff(member.sources) >= 0).all()
                assert (member.scores < math.inf).all()
    assert refused > 1000


@pytest.mark.parametrize(
    ("at", "change", "cause"),
    [(8, b"\2", "newer pathsum"), (40, b"\2", "newer pathsum"), (12, b"decoder", "'decoder'")],
)
def test_another_version_or_kind_is_named(at, change, cause, tmp_path):
    stored = bytearray((DATA / "batch_v1.fsa").read_bytes())
    stored[at : at + len(change)] = change
    (tmp_path / "a").write_bytes(sealed(stored))
    with pytest.raises(ValueError, match=cause):
        Fsa.read(tmp_path / "a")


def test_a_pickle_keeps_arc_maps():
    fsa = connect(random_fsa(1), arc_maps=True)
    assert np.array_equal(pickle.loads(pickle.dumps(fsa)).arc_maps[0], fsa.arc_maps[0])


def test_a_pickle_from_an_absent_gpu_stays_on_the_host():
    fsa = Fsa.__new__(Fsa)
    with pytest.warns(PathsumWarning, match="cuda:999"):
        fsa.__setstate__({**sample().__getstate__(), "device": "cuda:999"})
    assert (fsa, fsa.device) == (sample(), "cpu")


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_copy_keeps_its_tie_to_a_parameter(duplicate, tmp_path):
    torch = pytest.importorskip("torch")
    weights = torch.nn.Parameter(torch.zeros(2, dtype=torch.float64))
    fsa = Fsa([(0, 1, 1, 0)], [1]).with_scores(weights)
    copied, its_weights = duplicate((fsa, weights))
    assert copied.scores is its_weights is not weights
    its_weights.data -= 1
    assert (copied.to_text(), fsa.to_text()) == ("0\t1\t1\t1\t1\n1\t1\n", "0\t1\t1\t1\n1\n")
    copied.write(tmp_path / "a.fsa")
    assert Fsa.read(tmp_path / "a.fsa").scores.tolist() == [-1, -1]
    derived = duplicate(fsa.with_scores(weights + 2)).scores
    assert (derived.tolist(), derived.requires_grad) == ([2, 2], False)
