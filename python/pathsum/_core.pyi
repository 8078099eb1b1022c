"""The extension module. `_stubs` has a file for each of its other parts."""

from typing import TypeAlias

from ._stubs.algebra import *
from ._stubs.alignment import *
from ._stubs.common import _Array, _Resources, _Transcripts
from ._stubs.decoder import *
from ._stubs.dense import *
from ._stubs.fsa import *
from ._stubs.fsa_files import *
from ._stubs.graph_sums import *
from ._stubs.graphs import *
from ._stubs.k2 import *
from ._stubs.lexicon import *
from ._stubs.ngram import *
from ._stubs.optimize import *
from ._stubs.paths import *
from ._stubs.transducer import *

_Options: TypeAlias = tuple[int, bool, _Array | None, bool]  # blank, from_logits, priors, check
_Tape: TypeAlias = tuple[_Array, _Array]

__version__: str
HAS_CUDA: bool
DEFAULT_MEMORY_LIMIT: int
TAPE_HEADER_WORDS: int
TAPE_SOFTMAX_PARTS: int

def backends() -> list[tuple[str, bool, str]]: ...
def force_cpu_backend(name: str, /) -> None: ...
def retype_as_bfloat16(bits: _Array, /) -> _Array: ...
def empty(shape: tuple[int, ...], dtype: str, gpu: int | None, /) -> _Array: ...
def describe_array(array: _Array, name: str, /) -> tuple[tuple[int, ...], str]: ...
def copy_to(array: _Array, gpu: int | None, /) -> _Array: ...
def wait_for_default_stream(device: int, /) -> None: ...
def ctc_loss(
    scores: _Array,
    transcripts: _Transcripts,
    options: _Options,
    losses: _Array,
    gradient: _Array | None,
    resources: _Resources,
    /,
) -> list[str]: ...
def ctc_forward(
    scores: _Array,
    batch_first: bool,
    transcripts: _Transcripts,
    options: _Options,
    reduction: str,
    zero_infinity: bool,
    loss: _Array,
    tape: _Tape | None,
    resources: _Resources,
    /,
) -> list[str]: ...
def ctc_backward(
    logits: _Array | None,
    batch_first: bool,
    tape: _Tape,
    upstream: _Array,
    reduction: str,
    gradient: _Array,
    resources: _Resources,
    /,
) -> None: ...
def sum_probabilities(
    scores: _Array,
    batch_first: bool,
    lengths: _Array | None,
    from_logits: bool,
    sums: _Array,
    resources: _Resources,
    /,
) -> None: ...
