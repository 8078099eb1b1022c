"""What the fuzz targets for the parsers in Python share.

    pip install --group fuzz
    python tests/fuzz/fuzz_NAME.py CORPUS_FOLDER -max_total_time=600

A target has `seeds()`, and `check(data)`, which writes in the current folder and gives 0 if nothing
could be read. The arguments are libFuzzer's, so a saved input in place of the folder is run once.
It is several times faster with TMPDIR=/dev/shm.
"""

import contextlib
import gc
import io
import json
import os
import random
import resource
import sys
import tempfile
import types
import warnings
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pathsum import LimitError
from pathsum.cli._console import Console
from pathsum.cli._utterances import UtteranceReader

INPUT = "fuzzed"
"""The name of the file or folder that is read, which every error must give."""

_PART = b"\n@@"
_SPARE_ADDRESS_SPACE = 1 << 30
_ODD_VALUES = None, True, 0, 1, -1, 0.5, 2**63, 10**400, np.inf, np.nan, "", "a", "1", "\ud800"


def joined(parts: dict[str, bytes]) -> bytes:
    """Several files as one input, with no size or checksum that a mutation would spoil."""
    return b"".join(_PART + name.encode() + b"\n" + data for name, data in parts.items())


def parts_of(data: bytes) -> dict[str, bytes]:
    """There are none unless the input starts as `joined` makes it."""
    parts = data.split(_PART)[1:] if data.startswith(_PART) else []
    pairs = (part.partition(b"\n") for part in parts)
    return {name[:100].decode("latin-1").replace("\0", ""): contents for name, _, contents in pairs}


def zipped(parts: dict[str, bytes], method: int = zipfile.ZIP_STORED) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, contents in parts.items():
            archive.writestr(zipfile.ZipInfo(name), contents, method)
    return file.getvalue()


def write_input(data: bytes) -> None:
    """Parts become a zip file, whose checksums are then right."""
    parts = parts_of(data)
    Path(INPUT).write_bytes(zipped(parts) if parts else data)


def _is_clear(error: object) -> bool:
    return type(error) in (ValueError, LimitError) or (
        isinstance(error, OSError) and error.filename is not None
    )


@contextlib.contextmanager
def refusing_clearly(place: str = INPUT) -> Iterator[None]:
    """Swallows an error that is meant for users, and names the place. Any other is a finding."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", RuntimeWarning)  # NumPy's, which names no cause
        try:
            yield
        except Exception as error:
            if not (_is_clear(error) and place in str(error)):
                raise


class Unclear(BaseException):
    """Passes through the handlers that report a fault and go on."""


class StrictConsole(Console):
    def __init__(self) -> None:
        super().__init__(quiet=True)

    def say(self, text: str) -> None:
        pass

    def fail(self, problem: object, place: str = "") -> None:
        if not (_is_clear(problem) and INPUT in place):
            raise Unclear(repr(problem))


def read_scores() -> int:
    """Reads the input as the commands do, and counts its utterances."""
    count = 0
    with refusing_clearly():
        for utterance in UtteranceReader(StrictConsole()).read([INPUT]):
            assert utterance.log_probs.ndim == 2
            assert (utterance.log_probs <= 0).all()
            count += 1
    return count


def _with_one_value_changed(document: Any, chance: random.Random) -> Any:
    root = [document]
    places: list[tuple[Any, Any]] = [(root, 0)]
    for holder, key in places:
        if isinstance(value := holder[key], (list, dict)):
            keys = value if isinstance(value, dict) else range(len(value))
            places += [(value, each) for each in keys]
    (holder, key), (other, other_key) = chance.choices(places, k=2)
    value = holder[key]
    like_another = json.loads(json.dumps(other[other_key]))
    holder[key] = chance.choice([*_ODD_VALUES, [], {}, [value], {"a": value}, *[like_another] * 4])
    return root[0]


def _changed_json(data: bytes, chance: random.Random) -> bytes | None:
    if data.startswith((b"[", b"{")):
        with contextlib.suppress(ValueError, RecursionError):
            return json.dumps(_with_one_value_changed(json.loads(data), chance)).encode()
    return None


def fuzz(
    check: Callable[[bytes], object],
    seeds: list[bytes],
    change: Callable[[bytes, random.Random], bytes | None] = _changed_json,
) -> None:
    """Changing bytes seldom leaves the syntax valid, so `change` makes half of the mutations."""
    import atheris

    def mutated(data: bytes, most_bytes: int, seed: int) -> bytes:
        changed = change(data, random.Random(seed)) if seed % 2 else None
        return (changed or bytes(atheris.Mutate(data, most_bytes)))[:most_bytes]

    flags = [each for each in sys.argv[1:] if each.startswith("-")]
    paths = [Path(each).absolute() for each in sys.argv[1:] if each not in flags]
    if paths and not paths[0].is_file():
        paths[0].mkdir(parents=True, exist_ok=True)
        for index, seed in enumerate(seeds):
            (paths[0] / f"seed-{index}").write_bytes(seed)
    for function in gc.get_objects():
        if type(function) is types.FunctionType and "pathsum" in str(function.__module__):
            atheris.instrument_func(function)

    # Memory that is claimed but never touched would escape libFuzzer's limit.
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    cap = pages * resource.getpagesize() + _SPARE_ADDRESS_SPACE
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    defaults = ["-timeout=20", "-len_control=0", f"-artifact_prefix={Path.cwd()}/"]
    os.chdir(tempfile.mkdtemp(prefix="pathsum-fuzz-"))
    arguments = [sys.argv[0], *defaults, *flags, *map(str, paths)]
    atheris.Setup(arguments, check, custom_mutator=mutated)
    atheris.Fuzz()
