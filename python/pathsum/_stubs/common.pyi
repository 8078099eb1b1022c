from collections.abc import Callable
from typing import Any, TypeAlias

_Array: TypeAlias = Any  # a DLPack capsule, or any object that can give one
_Resources: TypeAlias = tuple[int, int, int, Callable[[int], _Array] | None]
_Transcripts: TypeAlias = tuple[_Array, _Array | None, _Array | None]  # ids, their lengths, frames
