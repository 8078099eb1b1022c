from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .common import _Array, _Resources, _Transcripts
from .lexicon import Lexicon, Tokens

class Alignment:
    score: float
    def path(self) -> NDArray[np.int64]: ...
    def durations(self) -> NDArray[np.int64]: ...
    def tokens(self) -> list[tuple[int, int, int, float]]: ...
    def words(self) -> list[tuple[str, int, int, float]]: ...
    def lines(self) -> list[tuple[str, int, int, float, int, int]]: ...

class Aligner:
    @staticmethod
    def make(
        tokens: Tokens,
        lexicon: Lexicon | None,
        unmatched: int,
        wildcard_score: float,
        resources: _Resources,
        /,
    ) -> Aligner: ...
    def align(
        self,
        scores: _Array,
        texts: Sequence[str],
        lengths: _Array | None,
        from_logits: bool,
        log_priors: _Array | None,
        resources: _Resources,
        /,
    ) -> list[Alignment]: ...

def align(
    operation: str,
    scores: _Array,
    transcripts: _Transcripts,
    options: tuple[int, bool, _Array | None],  # blank, from_logits, log_priors
    may_warn: bool,
    resources: _Resources,
    /,
) -> list[Alignment]: ...
def write_alignments(
    found: list[Alignment], outputs: tuple[_Array, ...], resources: _Resources, /
) -> None: ...
