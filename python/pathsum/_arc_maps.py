"""Which arcs of an operand made each arc of a result."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ._arguments import integer


@dataclass(frozen=True, eq=False)
class RaggedArcMap:
    """An arc map in which several arcs can make one. `map[i]` is an array of those for arc i."""

    __module__ = "pathsum"

    arcs: NDArray[np.int64]
    """Every row, end to end."""
    offsets: NDArray[np.int64]
    """Where each row starts in `arcs`, and then where the last one ends."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, arc: int) -> NDArray[np.int64]:
        row = integer("RaggedArcMap: the index", arc)
        if not -len(self) <= row < len(self):
            raise IndexError(f"RaggedArcMap: there is no arc {row} among {len(self)}")
        row %= len(self)
        return self.arcs[self.offsets[row] : self.offsets[row + 1]]

    def __iter__(self) -> Iterator[NDArray[np.int64]]:
        return (self[arc] for arc in range(len(self)))


ArcMap = NDArray[np.int64] | RaggedArcMap


def arc_map(arcs: NDArray[np.int64], offsets: NDArray[np.int64]) -> ArcMap:
    return RaggedArcMap(arcs, offsets) if len(offsets) else arcs
