"""Files of score matrices, whose contents tell their form."""

import enum
import io
import json
import math
import re
import tokenize
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._files import ZIP_FAULTS, open_member, read_up_to
from .._torch_file import is_torch_file
from . import _kaldi
from ._score_table import read_table
from ._text import encoding_of, head_of, numbered_lines

SUFFIXES = (".npy", ".npz", ".csv", ".tsv", ".json", ".ark")
"""Those that are taken from a folder."""

_NAMES_OF_NO_UTTERANCE = r"arr_0|logits|log_?probs|probs|scores|emissions?"
"""A file's only array takes the file's name in place of these."""

_LONGEST_NPY_HEADER = 1 << 14
_NPY_HEADER_FAULTS = (
    LookupError,
    MemoryError,  # from Python's parser, at deep brackets
    OverflowError,
    RecursionError,
    SyntaxError,
    TypeError,
    ValueError,
    tokenize.TokenError,
)


class Form(enum.Enum):
    NPY = enum.auto()
    NPZ = enum.auto()
    JSON = enum.auto()
    KALDI_BINARY = enum.auto()
    KALDI_TEXT = enum.auto()
    KALDI_SCRIPT = enum.auto()
    TABLE = enum.auto()


class Stored(NamedTuple):
    """One utterance of a file."""

    key: str | None
    """Its name there, if it has one."""
    position: int | None
    """Its place, if the file has several with no names of their own."""
    load: Callable[[], NDArray[Any]]
    """Gives [time, classes]. A fault here leaves the file's other utterances readable."""


def form_of(head: bytes) -> Form:
    if head.startswith(b"\x93NUMPY"):
        return Form.NPY
    if head.startswith((b"PK\3\4", b"PK\5\6")):
        return Form.NPZ
    if _kaldi.is_binary(head):
        return Form.KALDI_BINARY
    text = head.decode(encoding_of(head), "replace").lstrip()
    if re.match(r"\{\s*[\"}]|\[\s*[\[\]{\"]|\[[^\s\]]*,\s*[-\d]", text):
        return Form.JSON
    if re.match(r"(\S+[ \t]+)?\[(\s|$)", text):
        return Form.KALDI_TEXT
    if re.match(r"[^\s#]+[ \t][^\r\n]*\.(ark(\.gz)?:\d+|ark|npy|wav|flac)\b", text):
        return Form.KALDI_SCRIPT
    return Form.TABLE


def stored_utterances(file: IO[bytes]) -> Iterator[Stored]:
    head = head_of(file)
    if is_torch_file(head[:512]):
        raise ValueError("this is a PyTorch file; save its scores with numpy.save")
    form = form_of(head)
    if form is Form.NPY:
        yield from _split(None, read_npy(file))
    elif form is Form.NPZ:
        try:
            archive = zipfile.ZipFile(file)
        except (*ZIP_FAULTS, ValueError) as error:
            raise ValueError(f"the file is damaged or cut short: {error}") from None
        members = [member for member in archive.infolist() if not member.filename.endswith("/")]
        yield from _named(
            [
                (each.filename.removesuffix(".npy"), partial(_npz_member, archive, each))
                for each in members
            ]
        )
    elif form is Form.JSON:
        yield from _json(file)
    elif form is Form.KALDI_BINARY:
        for key, matrix in _kaldi.binary_archive(file):
            yield Stored(key, None, partial(np.asarray, matrix))
    elif form is Form.KALDI_TEXT:
        for key, rows in _kaldi.text_archive(numbered_lines(file)):
            yield Stored(key, None, partial(_kaldi.text_matrix, rows))
    else:
        yield from _split(None, read_table(numbered_lines(file)))


def read_npy(file: IO[bytes]) -> NDArray[Any]:
    """`numpy.load` would allocate whatever the header claims, and ignore what follows the array."""
    head = io.BytesIO(file.read(_LONGEST_NPY_HEADER))
    try:
        is_first_version = np.lib.format.read_magic(head) == (1, 0)
        shape, is_by_columns, dtype = (
            np.lib.format.read_array_header_1_0(head)
            if is_first_version
            else np.lib.format.read_array_header_2_0(head)
        )
    except _NPY_HEADER_FAULTS as error:
        raise ValueError(f"the array is damaged or cut short: {error!s:.200}") from None
    if dtype.hasobject:
        raise ValueError(
            "the array holds pickled objects, which could run code; save each utterance as an "
            "array of numbers, with numpy.savez"
        )
    if dtype.kind not in "iuf":
        raise ValueError(f"the array holds {dtype}, but must hold real numbers")
    if not all(type(size) is int and 0 <= size < 2**48 for size in shape):
        raise ValueError(f"the array is damaged: its shape is {list(shape)}")
    size = math.prod(shape) * dtype.itemsize
    file.seek(head.tell())
    if len(data := read_up_to(file, size + 1)) < size:
        raise ValueError(
            f"the array is damaged or cut short: its shape, {list(shape)}, needs {size} bytes, "
            f"but it has {len(data)}"
        )
    if len(data) > size:
        raise ValueError(
            f"there is more after the array of shape {list(shape)}; save several arrays in one "
            "file with numpy.savez"
        )
    return np.frombuffer(data, dtype).reshape(shape, order="F" if is_by_columns else "C")


def _npz_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray[Any]:
    try:
        with open_member(archive, member) as file:
            return read_npy(file)
    except ZIP_FAULTS as error:
        raise ValueError(f"the array cannot be unzipped: {error}") from None


@dataclass
class _JsonObject:
    """As pairs, so that a repeated key loses nothing."""

    pairs: list[tuple[str, Any]]


def _json(file: IO[bytes]) -> Iterator[Stored]:
    try:
        value = json.loads(file.read(), object_pairs_hook=_JsonObject)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"this is not valid JSON: {error}") from None
    if isinstance(value, _JsonObject):
        yield from _named([(key, partial(_json_array, each)) for key, each in value.pairs])
    elif _is_list_of_matrices(value) and len({len(each) for each in value}) > 1:
        for index, each in enumerate(value):
            yield Stored(None, index, partial(_json_matrix, each))
    else:
        yield from _split(None, _json_array(value))


def _is_list_of_matrices(value: list[Any]) -> bool:
    return all(isinstance(each, list) and (not each or isinstance(each[0], list)) for each in value)


def _json_matrix(value: Any) -> NDArray[Any]:
    return _matrix(_json_array(value))


def _json_array(value: Any) -> NDArray[Any]:
    # As objects, or else true would pass for 1, and one long string would widen every item.
    items = np.array(value, object)
    types = set(map(type, items.ravel()))
    if list in types:
        widths = [len(row) if isinstance(row, list) else 0 for row in value]
        odd = next((frame for frame, width in enumerate(widths) if width != widths[0]), None)
        raise ValueError(
            "the lists are not a matrix"
            + ("" if odd is None else f": row {odd} has {widths[odd]} items, and row 0 {widths[0]}")
        )
    if not types <= {int, float}:
        raise ValueError(
            "the JSON must be lists of numbers, with no null or strings; -Infinity is a number here"
        )
    try:
        array = items.astype(np.float64 if float in types else np.int64)
    except OverflowError:
        raise ValueError("the JSON has a whole number that does not fit 64 bits") from None
    return array.reshape(0, 0) if array.shape == (0,) else array


def _named(arrays: list[tuple[str, Callable[[], NDArray[Any]]]]) -> Iterator[Stored]:
    """Each array is an utterance or a batch, but for one named "lengths", which is the batch's."""
    lengths = dict(arrays).get("lengths")
    arrays = [pair for pair in arrays if pair[0] != "lengths"]
    if not arrays:
        raise ValueError("the file holds no scores")
    for name, load in arrays:
        is_nameless = len(arrays) == 1 and re.fullmatch(_NAMES_OF_NO_UTTERANCE, name)
        try:
            found = list(
                _split(None if is_nameless else name, load(), lengths() if lengths else None)
            )
        except ValueError as error:
            found = [Stored(name, None, partial(_raise, error))]
        yield from found


def _raise(error: Exception) -> NDArray[Any]:
    raise error


def _matrix(array: NDArray[Any]) -> NDArray[Any]:
    if array.ndim != 2:
        raise ValueError(
            f"the array has shape {list(array.shape)}, but must be [time, classes] or "
            "[batch, time, classes]"
        )
    return array


def _frames_before_zeros(matrix: NDArray[Any]) -> int:
    with np.errstate(invalid="ignore"):  # a signalling NaN is named later
        return int(np.flatnonzero(matrix.any(axis=1)).max(initial=-1)) + 1


def _split(
    key: str | None, array: NDArray[Any], lengths: NDArray[Any] | None = None
) -> Iterator[Stored]:
    if array.ndim != 3:
        batch = _matrix(array)[None]
    else:
        is_time_first = array.shape[1] == 1 and (lengths is None or lengths.size == 1)
        batch = array.swapaxes(0, 1) if is_time_first else array
    if len(batch) != 1 and not batch.size:
        raise ValueError(f"the array has shape {list(array.shape)}, and so no scores")
    if lengths is not None:
        lengths = lengths.ravel()
        is_whole = lengths.dtype.kind in "iu" and len(lengths) == len(batch)
        if not is_whole or lengths.min() < 0 or lengths.max() > batch.shape[1]:
            raise ValueError(
                f"'lengths' must be {len(batch)} whole numbers from 0 to {batch.shape[1]}, for an "
                f"array of shape {list(array.shape)}"
            )
    for index, matrix in enumerate(map(_matrix, batch)):
        if lengths is not None:
            matrix = matrix[: lengths[index]]
        elif len(batch) > 1:  # frames of zeros at the end are padding
            matrix = matrix[: _frames_before_zeros(matrix)]
        yield Stored(key, index if len(batch) > 1 else None, partial(np.asarray, matrix))
