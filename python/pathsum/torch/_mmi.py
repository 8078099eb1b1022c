"""The LF-MMI loss."""

from typing import Any

import torch
from torch import Tensor

from .. import _arguments, _core
from .._fsa import Fsa
from .._lexicon import Lexicon
from .._mmi import MmiModel
from .._ngram import NgramLm
from .._tokens import Tokens
from . import _sums
from ._arc_scores import lent_values
from ._calls import as_lengths, as_targets, beside, checked_tensor, outside_graphs, where_usable
from ._module_state import add_format_version, has_known_version

_FORMAT_VERSION = 1


class MMILoss(torch.nn.Module):
    """Exact lattice-free MMI, over the CTC topology and a language model of tokens, P.

    The loss is `den_scale` times the log of the sum over all token sequences, minus that of the sum
    over the target's. Both weigh each sequence by P and by its CTC alignments.

    Args:
        tokens: What the columns stand for, and which is the blank.
        lm: P: an n-gram model, whose back-off is exact, or any automaton over tokens. That names
            them by its symbols or, if it has none, by their ids. Tokens that P lacks have
            probability zero.
        lexicon: With one, targets are words. Each token sequence that pronounces them counts once,
            with one separator between words if the tokens have one.
        den_scale: At 1, the loss is never negative, and logits do as well as log-probabilities.
        reduction: "none", "sum", or "mean", which first divides each loss by its target's length.
        zero_infinity: Give 0, not +inf, for an utterance that no path can spell. Its gradient is
            zero either way.
        trainable: Make P's scores a parameter, `lm_scores`.
        check: Wait for arguments that are on a GPU, and validate them as those on the host are.
            Otherwise a bad one gives NaN. The default is to check only under
            `torch.autograd.detect_anomaly()`.
        memory_limit: The most bytes of working memory to use, here and in each call. The default is
            4 GiB.
        threads: The most CPU threads to use. The default is `torch.get_num_threads()`.
    """

    __module__ = "pathsum.torch"

    lm_scores: torch.nn.Parameter | None

    def __init__(
        self,
        tokens: Tokens,
        lm: NgramLm | Fsa,
        *,
        lexicon: Lexicon | None = None,
        den_scale: float = 1.0,
        reduction: str = "sum",
        zero_infinity: bool = False,
        trainable: bool = False,
        check: bool | None = None,
        memory_limit: float | None = None,
        threads: int | None = None,
    ) -> None:
        super().__init__()
        self.reduction = _arguments.reduction("MMILoss", reduction)
        if isinstance(lm, Fsa) and not trainable and getattr(lm._tensor, "requires_grad", False):
            raise ValueError(
                "MMILoss: lm's scores require grad, but are copied; set trainable=True and train "
                "this module's lm_scores, or detach them"
            )
        self._model = MmiModel(tokens, lm, lexicon, den_scale, trainable, memory_limit)
        self.zero_infinity = zero_infinity
        self.check = check
        self.memory_limit = memory_limit
        self.threads = threads
        self.register_parameter("lm_scores", None)
        if trainable:
            self.lm_scores = torch.nn.Parameter(torch.tensor(self._model.core.lm_scores()))
            add_format_version(self, _FORMAT_VERSION)

    @property
    def lm(self) -> NgramLm | Fsa:
        """P, with its scores as they are now. Training does not keep them normalised."""
        if self.lm_scores is None:
            return self._model.lm
        return self._model.lm_with(lent_values(self.lm_scores))

    @property
    def den_scale(self) -> float:
        """The weight of the sum over all token sequences."""
        return self._model.den_scale

    @outside_graphs
    def forward(
        self, log_probs: Tensor, targets: Any, lengths: Any = None, target_lengths: Any = None
    ) -> Tensor:
        """The loss, on the scores' device: float64 for float64 scores, and otherwise float32.

        Args:
            log_probs: `[batch, time, classes]`, or `[time, classes]` for one utterance.
            targets: A list of ids for each utterance; a padded `[batch, width]` tensor; or, with
                `target_lengths`, all the ids end to end. With a lexicon they are its word ids, or
                each target is a str or a list of words. They are read on the host, so keep them
                there to avoid waiting for a GPU.
            lengths: Each utterance's number of frames. The default is all of them.
            target_lengths: Each target's length. Without it, trailing negative ids are padding.
        """
        shape = checked_tensor("MMILoss", "log_probs", log_probs).shape
        _arguments.check_score_axes("MMILoss", shape, "batch, time")
        _arguments.reduction("MMILoss", self.reduction)
        scores = where_usable(log_probs)
        ids = as_targets("MMILoss", self._model.with_word_ids(targets, len(shape) == 3), scores)
        counts, frames = (
            None if values is None else as_lengths(name, values, scores)
            for name, values in (("target_lengths", target_lengths), ("lengths", lengths))
        )
        core = self._model.core
        job = _sums.Sum(
            "MMILoss",
            lambda lent, *others: _core.mmi_loss(lent, core, *others),
            None if self.check is None else bool(self.check),
            _arguments.byte_count(self.memory_limit),
            _arguments.thread_count(self.threads),
        )
        parameters = None if self.lm_scores is None else beside(scores, self.lm_scores)
        losses = _sums.run(job, scores, parameters, ids, counts, frames).to(log_probs.device)
        if self.zero_infinity:
            losses = losses.masked_fill(losses.isinf(), 0)
        if self.reduction == "mean":
            counts = (ids.long() >= 0).sum(-1) if counts is None else counts.long()
            losses = losses / (
                counts.clamp(min=1).to(losses.device, non_blocking=counts.is_cpu) * losses.numel()
            )
        return losses if self.reduction == "none" else losses.sum()

    def extra_repr(self) -> str:
        """The settings that printing the module shows."""
        return (
            f"{self._model.lm!r}, den_scale={self.den_scale}, reduction={self.reduction!r}, "
            f"zero_infinity={self.zero_infinity}, trainable={self._model.trainable}"
        )

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:  # type: ignore[override]
        if has_known_version(state, prefix, _FORMAT_VERSION, errors=rest[-1]):
            super()._load_from_state_dict(state, prefix, *rest)
