from typing import TypeAlias

from .common import _Array, _Resources, _Transcripts

# blank, from_logits, the form's number, delay_penalty, clamp, check
_RnntOptions: TypeAlias = tuple[int, bool, int, float, float, bool]
_ArrayPair: TypeAlias = tuple[_Array, _Array]

RNNT_CELL_PARTS: int

def rnnt_loss(
    scores: _Array,
    transcripts: _Transcripts,
    starts: _Array | None,
    options: _RnntOptions,
    losses: _Array,
    gradient: _Array | None,
    resources: _Resources,
    /,
) -> list[str]: ...
def rnnt_forward(
    scores: _Array,
    transcripts: _Transcripts,
    starts: _Array | None,
    origins: _Array | None,
    options: _RnntOptions,
    losses: _Array,
    tape: _ArrayPair | None,
    resources: _Resources,
    /,
) -> list[str]: ...
def rnnt_backward(
    scores: _Array,
    options: _RnntOptions,
    tape: _ArrayPair,
    upstream: _Array,
    gradient: _Array,
    resources: _Resources,
    /,
) -> None: ...
def rnnt_sum_arcs(
    scores: _ArrayPair,
    operation: str,
    boundary: _Array,
    options: _RnntOptions,
    losses: _Array,
    shares: _ArrayPair | None,
    resources: _Resources,
    /,
) -> list[str]: ...
