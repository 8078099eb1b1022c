"""pathsum's losses and forced alignment for PyTorch."""

from ._ctc import CTCLoss, ctc_loss
from ._forced_align import TokenSpan, forced_align, merge_tokens
from ._graph_score import graph_score
from ._label_priors import LabelPriorCTCLoss
from ._mmi import MMILoss
from ._pruned_rnnt import pruned_rnnt_loss
from ._rnnt import RNNTLoss, rnnt_loss

__all__ = [
    "CTCLoss",
    "LabelPriorCTCLoss",
    "MMILoss",
    "RNNTLoss",
    "TokenSpan",
    "ctc_loss",
    "forced_align",
    "graph_score",
    "merge_tokens",
    "pruned_rnnt_loss",
    "rnnt_loss",
]
