from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .common import _Array, _Resources, _Transcripts
from .fsa import Fsa
from .lexicon import Lexicon, Tokens
from .ngram import NgramLm

_SumOptions: TypeAlias = tuple[_Array | None, _Array | None, bool]  # parameters, weights, check
_SumOutputs: TypeAlias = tuple[_Array, _Array | None, _Array | None]  # values, and two gradients

class MMILoss:
    @staticmethod
    def make(
        tokens: Tokens,
        lm: NgramLm | Fsa,
        lexicon: Lexicon | None,
        den_scale: float,
        trainable: bool,
        resources: _Resources,
        /,
    ) -> MMILoss: ...
    @property
    def denominator_slots(self) -> int: ...
    def lm_scores(self) -> NDArray[np.float32]: ...
    def lm(self, scores: _Array, resources: _Resources, /) -> NgramLm | Fsa: ...
    def build_numerators(self, targets: list[list[int]], /) -> None: ...

def graph_score(
    scores: _Array,
    graphs: Fsa,
    lengths: _Array | None,
    semiring: str,
    options: _SumOptions,
    outputs: _SumOutputs,
    resources: _Resources,
    /,
) -> list[str]: ...
def mmi_loss(
    scores: _Array,
    loss: MMILoss,
    transcripts: _Transcripts,
    options: _SumOptions,
    outputs: _SumOutputs,
    resources: _Resources,
    /,
) -> list[str]: ...
