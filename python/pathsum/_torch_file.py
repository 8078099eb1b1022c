"""Files from `torch.save`, read without PyTorch and without running any code that they name."""

import io
import math
import pickle
import pickletools
import zipfile
from collections.abc import Callable
from typing import IO, Any, ClassVar, cast

import numpy as np
from numpy.typing import NDArray

from ._errors import LimitError
from ._files import ZIP_FAULTS, open_member, read_up_to

_LEGACY_SIGNATURE = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46"
_ELEMENT_TYPES = {
    "torch.BoolStorage": "?",
    "torch.ByteStorage": "u1",
    "torch.CharStorage": "i1",
    "torch.ShortStorage": "i2",
    "torch.IntStorage": "i4",
    "torch.LongStorage": "i8",
    "torch.BFloat16Storage": "V2",
    "torch.HalfStorage": "f2",
    "torch.FloatStorage": "f4",
    "torch.DoubleStorage": "f8",
}
MALFORMED = (
    *ZIP_FAULTS,
    pickle.UnpicklingError,
    ArithmeticError,
    AttributeError,
    LookupError,
    TypeError,
)
"""What a damaged file raises, besides ValueError."""

_MOST_AXES = 32
_BYTES_PER_VALUE = 64
_BYTES_MADE_BY = {
    **dict.fromkeys(("GLOBAL", "STACK_GLOBAL", "INST"), 4096),
    **dict.fromkeys(("REDUCE", "NEWOBJ", "NEWOBJ_EX", "OBJ"), 512),
    **dict.fromkeys(("DICT", "EMPTY_DICT", "EMPTY_SET", "FROZENSET", "READONLY_BUFFER"), 256),
}
"""The operations that make a class, a record or a table."""


def is_torch_file(head: bytes) -> bool:
    is_zip = head.startswith(b"PK\3\4") and b"/data.pkl" in head
    return is_zip or head.startswith(_LEGACY_SIGNATURE)


class Record:
    """Stands in for every object that a pickle would make, and keeps its arguments and state."""

    name: ClassVar[str]
    """The class or function that the pickle named."""
    arguments: tuple[Any, ...]
    state: Any = None
    entries: dict[Any, Any]

    def __new__(cls, *arguments: Any, **_: Any) -> "Record":
        made = super().__new__(cls)
        made.arguments, made.entries = arguments, {}
        return made

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.entries[key] = value

    def extend(self, items: Any) -> None:
        """No list's subclass holds anything that is read."""


class _Unpickler(pickle.Unpickler):
    """It imports nothing, so a pickle has nothing to call but `Record`."""

    def __init__(self, pickled: bytes) -> None:
        super().__init__(io.BytesIO(pickled))
        self.element_types: dict[str, str] = {}

    def find_class(self, module: str, name: str) -> type[Record]:
        return type("Record", (Record,), {"name": f"{module}.{name}"})

    def persistent_load(self, storage: Any) -> Any:
        _, kind, key, *_ = storage
        if not isinstance(key, str):
            raise pickle.UnpicklingError("a storage has no name")
        self.element_types[key] = kind.name
        return key


class _Budget:
    def __init__(self, memory_limit: int) -> None:
        self._memory_limit = self.left = memory_limit

    def count(self, size: int) -> None:
        """Counts bytes that are about to be allocated against the memory limit."""
        self.left -= size
        if self.left < 0:
            raise LimitError(
                f"its contents need at least {self._memory_limit - self.left} bytes, but "
                f"memory_limit is {self._memory_limit}; raise it"
            )


class _CountedReader:
    """Reads no more than the budget has room for, whatever length a string claims."""

    def __init__(self, file: IO[bytes], budget: _Budget) -> None:
        self._file, self._budget = file, budget
        self.taken = bytearray()

    def read(self, size: int) -> bytes:
        return self._counted(read_up_to(self._file, min(size, self._room())))

    def readline(self) -> bytes:
        return self._counted(self._file.readline(self._room()))

    def _room(self) -> int:
        return self._budget.left // 4 + 1

    def _counted(self, data: bytes | bytearray) -> bytes:
        self._budget.count(4 * len(data))  # it is held as bytes and as text, each twice
        self.taken += data
        return bytes(data)


def _measure_pickle(reader: _CountedReader, budget: _Budget) -> None:
    """Follows the unpickler's stack, with each value's size in its place, to count its costs.

    A tuple's size includes all that it holds, since that is what hashing it visits: a few bytes
    can nest or share tuples enough to overflow the C stack, or to take years.
    """
    sizes: list[int] = []
    marks: list[int] = []
    memo: dict[int, int] = {}
    for count, (opcode, slot, _) in enumerate(pickletools.genops(cast(IO[bytes], reader))):
        name, operands, start = opcode.name, opcode.stack_before, len(sizes)
        if pickletools.markobject in operands:
            operands, start = operands[: operands.index(pickletools.markobject)], marks.pop()
        start -= len(operands)
        if start < (marks[-1] if marks else 0):
            raise ValueError(f"operation {count} lacks its operands")
        taken = sizes[start:]
        budget.count(_BYTES_MADE_BY.get(name, _BYTES_PER_VALUE) + _BYTES_PER_VALUE * sum(taken))
        if name == "MARK":
            marks.append(start)
        elif name.endswith(("PUT", "MEMOIZE")):
            index = len(memo) if slot is None else int(slot)
            if index > count:  # the unpickler would allocate every slot below it
                raise ValueError(f"operation {count} fills slot {slot}")
            memo[index] = sizes[-1]
        elif name.endswith("GET"):
            sizes.append(memo[int(slot or 0)])
        elif name.startswith("TUPLE"):
            sizes[start:] = [1 + sum(taken)]
        else:
            # Whatever gives back its first operand, as DUP and APPENDS do, keeps that size.
            sizes[start:] = (taken[:1] or [1]) * len(opcode.stack_after)


def _next_pickle(file: IO[bytes], budget: _Budget) -> tuple[Any, dict[str, str]]:
    """Its value, and the type of each storage that it refers to."""
    reader = _CountedReader(file, budget)
    try:
        _measure_pickle(reader, budget)
        unpickler = _Unpickler(bytes(reader.taken))
        return unpickler.load(), unpickler.element_types
    except (MemoryError, ValueError) as error:
        raise pickle.UnpicklingError(f"{error!s:.100}" or "a size is impossible") from None


def _are_sizes(values: Any) -> bool:
    return (
        isinstance(values, tuple)
        and len(values) <= _MOST_AXES
        and all(type(each) is int and 0 <= each < 2**63 for each in values)
    )


class TorchFile:
    """`value` is what was saved, with a `Record` for each object. `array` reads a tensor's data."""

    def __init__(self, file: IO[bytes], memory_limit: int) -> None:
        self._budget = _Budget(memory_limit)
        self.count = self._budget.count
        self._byte_order = "<"
        is_legacy = file.read(len(_LEGACY_SIGNATURE)) == _LEGACY_SIGNATURE
        file.seek(0)
        self._read_storage = self._open_legacy(file) if is_legacy else self._open_zip(file)

    def _open_zip(self, file: IO[bytes]) -> Callable[[str], bytearray]:
        archive = zipfile.ZipFile(file)
        members = {member.filename.partition("/")[2]: member for member in archive.infolist()}

        def read(name: str) -> bytearray:
            self.count(members[name].file_size)
            with open_member(archive, members[name]) as member:
                return read_up_to(member, members[name].file_size + 1)  # to reach its checksum

        if "byteorder" in members and read("byteorder") == b"big":
            self._byte_order = ">"
        self.value, self._element_types = _next_pickle(io.BytesIO(read("data.pkl")), self._budget)
        return lambda key: read(f"data/{key}")

    def _open_legacy(self, file: IO[bytes]) -> Callable[[str], bytearray]:
        """Three pickles of header, the value, the storages' keys, then each one's size and data."""
        for _ in range(3):
            _next_pickle(file, self._budget)
        self.value, self._element_types = _next_pickle(file, self._budget)
        keys, _ = _next_pickle(file, self._budget)
        position, end = file.tell(), file.seek(0, io.SEEK_END)
        places = {}
        for key in keys:
            file.seek(position)
            size = int.from_bytes(file.read(8), "little") * self._dtype(key).itemsize
            places[key] = position + 8, size
            position += 8 + size
            if position > end:
                raise EOFError(f"a tensor ends at byte {position}, past the file's {end}")

        def read(key: str) -> bytearray:
            start, size = places[key]
            self.count(size)
            file.seek(start)
            return read_up_to(file, size)

        return read

    def _dtype(self, key: str) -> np.dtype[Any]:
        if not isinstance(key, str):
            raise pickle.UnpicklingError("a tensor has no storage")
        return np.dtype(self._byte_order + _ELEMENT_TYPES[self._element_types[key]])

    def array(self, tensor: Any) -> NDArray[Any] | None:
        """A view, or None if the value is no tensor."""
        if not isinstance(tensor, Record) or not tensor.name.endswith("._rebuild_tensor_v2"):
            return None
        key, offset, shape, strides = (tensor.arguments[index] for index in range(4))
        if not all(map(_are_sizes, ((offset,), shape, strides))) or len(shape) != len(strides):
            raise pickle.UnpicklingError("a tensor's offset, shape or strides are impossible")
        dtype, storage = self._dtype(key), self._read_storage(key)
        if 0 in shape:
            return np.empty(shape, dtype)
        # NumPy's own check of this can overflow.
        last = offset + sum((size - 1) * step for size, step in zip(shape, strides, strict=True))
        if (last + 1) * dtype.itemsize > len(storage):
            raise EOFError(f"a tensor reaches element {last} of {len(storage) // dtype.itemsize}")
        # With a stride of 0, a tensor is larger than its storage.
        self.count(max(math.prod(shape) * dtype.itemsize - len(storage), 0))
        byte_strides = [stride * dtype.itemsize for stride in strides]
        return np.ndarray(shape, dtype, storage, offset * dtype.itemsize, byte_strides)
