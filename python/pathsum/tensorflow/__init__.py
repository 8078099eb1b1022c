"""pathsum for TensorFlow: losses and alignment, eagerly and in `tf.function`."""

from .. import _frameworks

_frameworks.require("pathsum.tensorflow", "tensorflow", least=(2, 19))

from ._ctc import ctc_loss  # noqa: E402
from ._others import MMILoss, align, graph_score  # noqa: E402

__all__ = ["MMILoss", "align", "ctc_loss", "graph_score"]
