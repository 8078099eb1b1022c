"""`k2.sparse`."""

import torch
from torch import Tensor

__all__ = ["abs"]


def abs(sparse_tensor: Tensor) -> Tensor:
    """The absolute values of a sparse tensor. Differentiable."""
    whole = sparse_tensor.coalesce()
    return torch.sparse_coo_tensor(
        whole.indices(), whole.values().abs(), whole.shape, check_invariants=False
    )
