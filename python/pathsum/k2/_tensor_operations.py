"""k2's utilities on plain tensors. Index -1 stands for nothing."""

import torch
from torch import Tensor

from .. import _core
from . import _differentiable, _rows
from ._calls import CPU, ON_HOST, as_indexes, device_of, lend_on_host, tensors_on
from ._ragged_tensor import RaggedTensor
from .ragged import index


def index_select(src: Tensor, index: Tensor, default_value: float = 0) -> Tensor:
    """`src[index]`, with `default_value` for -1. Differentiable."""
    places = as_indexes("k2.index_select: index", index, device_of(src))
    return _differentiable.gather(src, places, default_value)


def index_add(index: Tensor, value: Tensor, in_out: Tensor) -> None:
    """Adds `value[i]` to `in_out[index[i]]`, in place and unseen by autograd."""
    places = as_indexes("k2.index_add: index", index, device_of(in_out))
    if value.shape != (len(places), *in_out.shape[1:]):
        raise ValueError(
            f"k2.index_add: value has shape {list(value.shape)}, for {len(places)} indexes into "
            f"shape {list(in_out.shape)}"
        )
    _rows.add_at(in_out.detach(), places, value.detach())


def compose_arc_maps(step1_arc_map: Tensor, step2_arc_map: Tensor) -> Tensor:
    """The arc map of two operations in turn."""
    return index_select(step1_arc_map, step2_arc_map, -1)


def simple_ragged_index_select(src: Tensor, indexes: RaggedTensor) -> Tensor:
    """For each row of indexes, the one value other than 0 that it picks from `src`, or else 0."""
    nonzero = index(src, indexes).remove_values_eq(0)
    if nonzero.shape.max_size(nonzero.num_axes - 1) > 1:
        raise ValueError("k2.simple_ragged_index_select: a row picks several values other than 0")
    return nonzero.sum()


def create_sparse(
    rows: Tensor,
    cols: Tensor,
    values: Tensor,
    size: tuple[int, int] | None = None,
    min_col_index: int | None = None,
) -> Tensor:
    """A sparse matrix, without any entries left of `min_col_index`. Differentiable."""
    if not rows.shape == cols.shape == values.shape or rows.dim() != 1:
        raise ValueError("k2.create_sparse: rows, cols and values must be vectors of one length")
    places = torch.stack([rows, cols])
    if min_col_index is not None:
        is_kept = cols >= min_col_index
        places, values = places[:, is_kept], values[is_kept]
    sizes = () if size is None else (size,)
    return torch.sparse_coo_tensor(places, values, *sizes, check_invariants=True)


def get_best_matching_stats(
    tokens: RaggedTensor,
    scores: Tensor,
    counts: Tensor,
    eos: int,
    min_token: int,
    max_token: int,
    max_order: int,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """For each token, statistics of the scored tokens whose histories match its own furthest back.

    Args:
        tokens: [sentence][token] or [utterance][sentence][token]. Utterances do not mix.
        counts: 1 for a token that has a score, and 0 for one that is asked about.
        eos: The token that ends each sentence.
        min_token, max_token: Not needed.

    Returns:
        The mean and variance of those scores, their number, and the length of the match. The length
        is at most `max_order`, which it is too for a match back to the start of the sentence.
    """
    name = "k2.get_best_matching_stats"
    if tokens.num_axes > 3:
        raise ValueError(f"{name}: tokens has {tokens.num_axes} axes, but must have 2 or 3")
    shape = tokens.shape
    groups = tokens.remove_axis(1) if tokens.num_axes == 3 else RaggedTensor(tokens.values[None])
    lent_scores = lend_on_host(scores.detach().float())
    lent_counts = lend_on_host(as_indexes(f"{name}: counts", counts, CPU))
    made = _core.k2_matching_stats(groups._lend_lists(), eos, lent_scores, lent_counts, ON_HOST)
    means, variances, numbers, lengths = tensors_on(tokens.device, made)
    starts = _rows.spread(shape._splits[-1], shape.numel(), shape._splits[-1][:-1])
    positions = torch.arange(len(starts), dtype=torch.int32, device=starts.device).sub_(starts)
    orders = lengths.masked_fill(lengths > positions + 1, max_order).clamp_max_(max_order)
    return means, variances, numbers, orders
