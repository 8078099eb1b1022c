"""pathsum for JAX: losses and alignment under `jit`, `grad`, `vmap` and sharding."""

from .. import _frameworks

_frameworks.require("pathsum.jax", "jax", least=(0, 8))

from ._ctc import ctc_loss  # noqa: E402
from ._others import MMILoss, align, graph_score  # noqa: E402

__all__ = ["MMILoss", "align", "ctc_loss", "graph_score"]
