"""k2's CTC loss, whose targets are graphs."""

import torch
from torch import Tensor

from .. import _arguments
from ._dense import intersect_dense
from ._dense_fsa_vec import DenseFsaVec, whole_sequences
from ._dense_search import paired_up
from ._fsa import Fsa
from ._results import checked

_NAME = "k2.ctc_loss"


def _starts_a_token(graphs: Fsa) -> Tensor:
    if (is_repeat := graphs._tensor_attr.get("_is_repeat_token_")) is not None:
        if isinstance(is_repeat, Tensor):
            return (graphs.labels > 0) & ~is_repeat.bool()
    elif isinstance(outputs := graphs._tensor_attr.get("aux_labels"), Tensor):
        return (graphs.labels >= 0) & (outputs > 0)
    raise ValueError(
        f"{_NAME}: for delay_penalty, the graphs need a tensor of aux_labels or of "
        "_is_repeat_token_, to tell where a token starts"
    )


def _with_delay_penalty(graphs: Fsa, dense: DenseFsaVec, penalty: float) -> tuple[Fsa, DenseFsaVec]:
    """Each class becomes two. An arc that starts a token reads the second, which pays for delay."""
    scores, lengths = dense._padded(list(range(dense.dim0())))
    classes = scores.shape[2]
    if graphs.num_arcs and (highest := int(graphs.labels.max())) >= classes:
        raise ValueError(
            f"{_NAME}: the graphs have label {highest}, but the scores have {classes} classes"
        )
    relabelled = graphs.clone()
    relabelled.labels = graphs.labels + classes * _starts_a_token(graphs)
    delays = torch.arange(scores.shape[1]) - torch.tensor(lengths)[:, None] // 2
    both = torch.cat([scores, scores - (penalty * delays[..., None]).to(scores.device)], 2)
    if not both.shape[1]:  # a segment must start at a frame, even if it takes none
        both = torch.nn.functional.pad(both, (0, 0, 0, 1))
    return relabelled, DenseFsaVec(both, whole_sequences(lengths))


def ctc_loss(
    decoding_graph: Fsa,
    dense_fsa_vec: DenseFsaVec,
    output_beam: float = 10,
    delay_penalty: float = 0.0,
    reduction: str = "sum",
    use_double_scores: bool = True,
    target_lengths: Tensor | None = None,
) -> Tensor:
    """Minus each segment's total score over its graph, in float32: +inf if no path fits.

    Args:
        output_beam: Has no effect, like `use_double_scores`, since the sum is exact.
        delay_penalty: If above 0, a path loses this much for each frame by which a token starts
            after the middle of its segment, and gains as much for each frame before.
        reduction: "none", "sum", or "mean", which first divides by `target_lengths`.
    """
    _arguments.reduction(_NAME, reduction)
    pairing = paired_up(_NAME, checked(_NAME, decoding_graph), dense_fsa_vec)
    if reduction == "mean" and target_lengths is None:
        raise ValueError(f'{_NAME}: the "mean" reduction needs target_lengths')
    operands = decoding_graph, dense_fsa_vec
    if _arguments.real(f"{_NAME}: delay_penalty", delay_penalty) > 0 and pairing.graphs:
        operands = _with_delay_penalty(*operands, delay_penalty)
    losses = -intersect_dense(*operands, output_beam).get_tot_scores(False, True)
    if reduction == "mean":
        return (losses / torch.as_tensor(target_lengths).to(losses)).mean()
    return losses.sum() if reduction == "sum" else losses


class CtcLoss(torch.nn.Module):
    """`ctc_loss` as a module."""

    __module__ = "pathsum.k2"

    def __init__(
        self, output_beam: float, reduction: str = "sum", use_double_scores: bool = True
    ) -> None:
        super().__init__()
        self.output_beam = output_beam
        self.reduction = _arguments.reduction(_NAME, reduction)
        self.use_double_scores = use_double_scores

    def forward(
        self,
        decoding_graph: Fsa,
        dense_fsa_vec: DenseFsaVec,
        delay_penalty: float = 0.0,
        target_lengths: Tensor | None = None,
    ) -> Tensor:
        """`ctc_loss`, with this module's settings."""
        settings = self.output_beam, delay_penalty, self.reduction, self.use_double_scores
        return ctc_loss(decoding_graph, dense_fsa_vec, *settings, target_lengths)
