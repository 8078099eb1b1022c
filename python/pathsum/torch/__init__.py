"""pathsum's losses for PyTorch."""

from ._ctc import CTCLoss, ctc_loss
from ._graph_score import graph_score
from ._label_priors import LabelPriorCTCLoss
from ._mmi import MMILoss

__all__ = ["CTCLoss", "LabelPriorCTCLoss", "MMILoss", "ctc_loss", "graph_score"]
