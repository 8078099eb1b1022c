from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .common import _Array, _Resources
from .fsa import Fsa, Mapped

def intersect_dense(
    graphs: Fsa,
    scores: _Array,
    segments: Sequence[tuple[int, int, int]],
    pruning: tuple[float, float, int, int],
    ending: str,
    resumed: Sequence[tuple[NDArray[np.int32], NDArray[np.float32], float]],
    resources: _Resources,
    /,
) -> tuple[Mapped, list[float]]: ...
def ctc_targets(
    graphs: Fsa, resources: _Resources, /
) -> tuple[NDArray[np.int32], NDArray[np.int64]]: ...
