"""The CTC loss, with `keras.losses.CTC`'s conventions."""

import math
from typing import Any

import keras
from keras import ops

from .._graph_fronts.arguments import check_axes
from .._versions import check_version

_CONFIG_VERSION = 1


@keras.saving.register_keras_serializable(package="pathsum")
class CTC(keras.losses.Loss):  # type: ignore[misc]
    """Stands in for `keras.losses.CTC`. Import `pathsum.keras` before loading a model that has it.

    `y_pred` is logits, `[batch, time, classes]`. `y_true` is `[batch, labels]`, padded with 0,
    which is also the blank.

    Args:
        reduction: As for any Keras loss, as are `name` and `dtype`.
        zero_infinity: Give 0, not +inf, for an utterance that no path can spell. Its gradient is
            zero either way.
    """

    __module__ = "pathsum.keras"

    def __init__(
        self,
        reduction: str | None = "sum_over_batch_size",
        name: str = "ctc",
        dtype: Any = None,
        *,
        zero_infinity: bool = False,
    ) -> None:
        super().__init__(name=name, reduction=reduction, dtype=dtype)
        self.zero_infinity = bool(zero_infinity)

    def call(self, y_true: Any, y_pred: Any) -> Any:
        """Each utterance's loss."""
        check_axes("CTC", "y_true", y_true, "batch, labels")
        check_axes("CTC", "y_pred", y_pred, "batch, time, classes")
        labels = ops.cast(y_true, "int32")
        losses = _losses(y_pred, labels, ops.sum(ops.cast(ops.not_equal(labels, 0), "int32"), 1))
        if self.zero_infinity:
            losses = ops.where(ops.equal(losses, math.inf), 0.0, losses)
        return ops.cast(losses, self.dtype)

    def get_config(self) -> dict[str, Any]:
        """What `from_config` needs, with its format's version."""
        own = {"zero_infinity": self.zero_infinity, "version": _CONFIG_VERSION}
        return {**super().get_config(), **own}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "CTC":
        """It takes `keras.losses.CTC`'s too, which has no version."""
        config = {"version": _CONFIG_VERSION, **config}
        check_version("CTC", config, _CONFIG_VERSION)
        return cls(**{name: value for name, value in config.items() if name != "version"})


def _losses(logits: Any, labels: Any, counts: Any) -> Any:
    backend = keras.config.backend()
    if backend == "tensorflow":
        from .. import tensorflow

        return tensorflow.ctc_loss(labels, logits, counts, None, logits_time_major=False)
    if backend == "jax":
        from .. import jax

        is_padding = ops.arange(labels.shape[1]) >= counts[:, None]
        return jax.ctc_loss(logits, ops.zeros(logits.shape[:2], "bool"), labels, is_padding)
    if backend == "torch":
        from .. import torch

        frames = ops.full_like(counts, logits.shape[1])
        return torch.ctc_loss(
            logits, labels, frames, counts, reduction="none", batch_first=True, from_logits=True
        )
    raise NotImplementedError(
        f"pathsum.keras.CTC works on Keras's tensorflow, jax and torch back ends, not {backend}"
    )
