"""k2's graphs, in PyTorch's zip form and its older one."""

import gzip
import pickle
import random
import re
import zipfile
from typing import Any

import numpy as np
from python_fuzzing import INPUT, fuzz, joined, refusing_clearly, write_input, zipped

from pathsum import Fsa

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_ODD_WORDS = *range(-2, 6), 100_000, 2**31 - 2, 2**31 - 1, -(2**31)
_ODD_VALUES = *_ODD_WORDS, 2**60, 2**64, 0.5, None, True, "", "\ud800", "words", (), (1, 1), [], {}
_ARCS = [0, 1, 0, 0, 1, 1, 2, 0, 1, 2, -1, 0]
_STORAGES = {
    "arcs": _ARCS,
    "batch": [2, 0, 0, 3, 6, 0, 3, 6, *_ARCS, *_ARCS],
    "words": [1, 2, -1, 0, 1, -1],
    "offsets": [0, 2, 2, 3],
}


# Pickles are put together from their opcodes, so that neither PyTorch nor k2 is needed.
def _plain(value: Any) -> bytes:
    return pickle.dumps(value, 2)[2:-1]


def _named(name: str) -> bytes:
    return pickle.GLOBAL + "{}\n{}\n".format(*name.rsplit(".", 1)).encode()


def _tuple(*items: bytes) -> bytes:
    return pickle.MARK + b"".join(items) + pickle.TUPLE


def _tensor(key: str, shape: tuple[int, ...], strides: tuple[int, ...] = (1,)) -> bytes:
    storage = _tuple(_plain("storage"), _named("torch.IntStorage"), _plain(key)) + pickle.BINPERSID
    arguments = _tuple(storage, *map(_plain, (0, shape, strides)))
    return _named("torch._utils._rebuild_tensor_v2") + arguments + pickle.REDUCE


def _object(name: str, state: bytes) -> bytes:
    return _named(name) + pickle.EMPTY_TUPLE + pickle.NEWOBJ + state + pickle.BUILD


def _saved(**fields: bytes) -> bytes:
    items = b"".join(_plain(name) + value for name, value in fields.items())
    return b"\x80\2" + pickle.MARK + items + pickle.DICT + pickle.STOP


def _forms(saved: bytes) -> list[bytes]:
    data = {
        key: np.array(values, "<i4").tobytes()
        for key, values in _STORAGES.items()
        if _plain(key) + pickle.TUPLE in saved
    }
    parts = {"g/data.pkl": saved, "g/byteorder": b"little"}
    parts |= {f"g/data/{key}": values for key, values in data.items()}
    legacy = b"".join(pickle.dumps(each, 2) for each in (_LEGACY_MAGIC, 1001, {}))
    legacy += saved + pickle.dumps(list(data), 2)
    legacy += b"".join((len(each) // 4).to_bytes(8, "little") + each for each in data.values())
    return [
        joined(parts),
        legacy,
        zipped(parts, zipfile.ZIP_DEFLATED),
        gzip.compress(legacy, mtime=0),
    ]


def seeds() -> list[bytes]:
    arcs, words = _tensor("arcs", (3, 4), (4, 1)), _tensor("words", (3,))
    rows = _tuple(_tensor("offsets", (4,)), _plain("row_ids1"), words)
    table = _object("k2.symbol_table.SymbolTable", _plain({"_id2sym": dict(enumerate("_ab"))}))
    return [
        *_forms(_saved(arcs=arcs, aux_labels=words, labels_sym=table, aux_labels_sym=table)),
        *_forms(_saved(arcs=arcs, aux_labels=_object("_k2.ragged.RaggedTensor", rows)))[:2],
        *_forms(_saved(arcs=_tensor("batch", (32,)), aux_labels=_tensor("words", (6,))))[:2],
    ]


def _with_one_value_changed(data: bytes, chance: random.Random) -> bytes | None:
    """A small number or a string in a pickle, or a small int32 in a storage."""
    pattern, others = chance.choice(
        [
            (rb"K[\0-\x40]|X.\0\0\0\w+?(?=q)", list(map(_plain, _ODD_VALUES))),
            (rb"[\0-\x09]\0\0\0|\xff{4}", [np.int32(each).tobytes() for each in _ODD_WORDS]),
        ]
    )
    if not (places := list(re.finditer(pattern, data, re.DOTALL))):
        return None
    place = chance.choice(places)
    return data[: place.start()] + chance.choice(others) + data[place.end() :]


def check(data: bytes) -> int:
    write_input(data)
    labels, acceptor = (None, "shifted", "columns")[len(data) % 3], len(data) % 64 == 0
    with refusing_clearly():
        return Fsa.read(INPUT, labels=labels, acceptor=acceptor, memory_limit=1 << 24).num_arcs
    return 0


if __name__ == "__main__":
    fuzz(check, seeds(), _with_one_value_changed)
