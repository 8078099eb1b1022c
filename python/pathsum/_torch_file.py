"""Files from `torch.save`, read without PyTorch and without running any code that they name."""

import io
import math
import pickle
import pickletools
import zipfile
from collections.abc import Callable
from typing import IO, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ._errors import LimitError
from ._files import UNPACKING_FAULTS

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
    *UNPACKING_FAULTS,
    pickle.UnpicklingError,
    ArithmeticError,
    AttributeError,
    LookupError,
    RuntimeError,
    TypeError,
)
"""What a damaged file raises, besides ValueError."""


def is_torch_file(head: bytes) -> bool:
    is_zip = head.startswith(b"PK\3\4") and b"/data.pkl" in head
    return is_zip or head.startswith(_LEGACY_SIGNATURE)


class Record:
    """Stands in for every object that a pickle would make, and keeps only what it was given."""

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
        self.arguments += tuple(items)


class _Unpickler(pickle.Unpickler):
    """It imports nothing, so a pickle has nothing to call but `Record`."""

    def __init__(self, pickled: bytes) -> None:
        super().__init__(io.BytesIO(pickled))
        self.element_types: dict[str, str] = {}

    def find_class(self, module: str, name: str) -> type[Record]:
        return type("Record", (Record,), {"name": f"{module}.{name}"})

    def persistent_load(self, storage: Any) -> Any:
        _, kind, key, *_ = storage
        self.element_types[key] = kind.name
        return key


def _next_pickle(file: IO[bytes]) -> tuple[Any, dict[str, str]]:
    """Its value, and the type of each storage that it refers to."""
    start = file.tell()
    try:
        for count, (opcode, slot, _) in enumerate(pickletools.genops(file)):
            # The unpickler would allocate every slot below it.
            if opcode.name.endswith("PUT") and int(slot or 0) > count:
                raise ValueError(f"operation {count} fills slot {slot}")
    except (MemoryError, ValueError) as error:
        raise pickle.UnpicklingError(str(error) or "a size is impossible") from None
    size = file.tell() - start
    file.seek(start)
    unpickler = _Unpickler(file.read(size))
    return unpickler.load(), unpickler.element_types


class TorchFile:
    """`value` is what was saved, with a `Record` for each object. `array` reads a tensor's data."""

    def __init__(self, file: IO[bytes], memory_limit: int) -> None:
        self._memory_limit, self._bytes_read = memory_limit, 0
        self._byte_order = "<"
        is_legacy = file.read(len(_LEGACY_SIGNATURE)) == _LEGACY_SIGNATURE
        file.seek(0)
        self._read_storage = self._open_legacy(file) if is_legacy else self._open_zip(file)

    def count(self, size: int) -> None:
        """Counts bytes that are about to be allocated against the memory limit."""
        self._bytes_read += size
        if self._bytes_read > self._memory_limit:
            raise LimitError(
                f"its arrays need at least {self._bytes_read} bytes, but memory_limit is "
                f"{self._memory_limit}; raise it"
            )

    def _open_zip(self, file: IO[bytes]) -> Callable[[str], bytes]:
        archive = zipfile.ZipFile(file)
        members = {member.filename.partition("/")[2]: member for member in archive.infolist()}

        def read(name: str) -> bytes:
            self.count(members[name].file_size)
            return archive.read(members[name])

        if "byteorder" in members and read("byteorder") == b"big":
            self._byte_order = ">"
        self.value, self._element_types = _next_pickle(io.BytesIO(read("data.pkl")))
        return lambda key: read(f"data/{key}")

    def _open_legacy(self, file: IO[bytes]) -> Callable[[str], bytes]:
        """Three pickles of header, the value, the storages' keys, then each one's size and data."""
        for _ in range(3):
            _next_pickle(file)
        self.value, self._element_types = _next_pickle(file)
        keys, _ = _next_pickle(file)
        position, end = file.tell(), file.seek(0, io.SEEK_END)
        places = {}
        for key in keys:
            file.seek(position)
            size = int.from_bytes(file.read(8), "little") * self._dtype(key).itemsize
            places[key] = position + 8, size
            position += 8 + size
            if position > end:
                raise EOFError(f"a tensor ends at byte {position}, past the file's {end}")

        def read(key: str) -> bytes:
            start, size = places[key]
            self.count(size)
            file.seek(start)
            return file.read(size)

        return read

    def _dtype(self, key: str) -> np.dtype[Any]:
        return np.dtype(self._byte_order + _ELEMENT_TYPES[self._element_types[key]])

    def array(self, tensor: Any) -> NDArray[Any] | None:
        """A read-only view, or None if the value is no tensor."""
        if not isinstance(tensor, Record) or not tensor.name.endswith("._rebuild_tensor_v2"):
            return None
        key, offset, shape, strides, *_ = tensor.arguments
        dtype, storage = self._dtype(key), self._read_storage(key)
        if 0 in shape:
            return np.empty(shape, dtype)
        # With a stride of 0, a tensor is larger than its storage.
        self.count(max(math.prod(shape) * dtype.itemsize - len(storage), 0))
        byte_strides = [stride * dtype.itemsize for stride in strides]
        return np.ndarray(shape, dtype, storage or b"\0", offset * dtype.itemsize, byte_strides)
