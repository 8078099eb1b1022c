"""CTC with label priors that are estimated during training."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .. import _arguments, _core
from .._align import align_ids
from .._errors import warn
from .._prior_defaults import MIN_LOG_PRIOR, PRIOR_SCALE
from .._tensors import lend, resources_for
from ._calls import Function, as_lengths, is_traced, is_transformed, needs_function, where_usable
from ._ctc import CTCLoss
from ._module_state import add_format_version, has_known_version

_FORMAT_VERSION = 1


class LabelPriorCTCLoss(CTCLoss):
    """CTC on `log_probs - prior_scale * log_priors`, for alignments that are less peaky.

    The method is from Huang et al. (2024), "Less peaky and more accurate CTC forced alignment by
    label priors". In training mode each call adds up `exp(log_probs)` over the unpadded frames.
    Call `update_priors()` after each epoch to turn their mean into the priors.

    Args:
        num_classes: The size of the scores' last axis, the blank included.
        prior_scale: How much of the log priors to subtract.
        min_log_prior: The floor, which bounds the boost that a rare class gets.

    The other arguments are those of `CTCLoss`.

    Attributes:
        log_priors: `[num_classes]`, unscaled. All zero, which is no priors, until the first update.
    """

    __module__ = "pathsum.torch"

    log_priors: Tensor
    _totals: Tensor
    _format_version: Tensor

    def __init__(
        self,
        num_classes: int,
        prior_scale: float = PRIOR_SCALE,
        blank: int = 0,
        reduction: str = "mean",
        zero_infinity: bool = False,
        *,
        min_log_prior: float = MIN_LOG_PRIOR,
        batch_first: bool = False,
        from_logits: bool = False,
        check: bool | None = None,
        memory_limit: float | None = None,
        threads: int | None = None,
    ) -> None:
        super().__init__(
            blank,
            reduction,
            zero_infinity,
            batch_first=batch_first,
            from_logits=from_logits,
            check=check,
            memory_limit=memory_limit,
            threads=threads,
        )
        self.num_classes = _arguments.integer("num_classes", num_classes)
        if self.num_classes < 1:
            raise ValueError(
                f"LabelPriorCTCLoss: num_classes is {num_classes}, but must be positive"
            )
        if not -self.num_classes <= _arguments.integer("blank", blank) < self.num_classes:
            raise ValueError(
                f"LabelPriorCTCLoss: blank is {blank}, but num_classes is {num_classes}"
            )
        for name, value in (("prior_scale", prior_scale), ("min_log_prior", min_log_prior)):
            if not math.isfinite(value):
                raise ValueError(f"LabelPriorCTCLoss: {name} is {value}, but must be finite")
        if min_log_prior >= 0:
            raise ValueError(
                f"LabelPriorCTCLoss: min_log_prior is {min_log_prior}, but must be negative"
            )
        self.prior_scale = prior_scale
        self.min_log_prior = min_log_prior
        self.register_buffer("log_priors", torch.zeros(self.num_classes, dtype=torch.float32))
        add_format_version(self, _FORMAT_VERSION)
        # Each class's sum, then the number of frames. The buffer only carries them to and from a
        # state dict: DistributedDataParallel overwrites every worker's with the first one's.
        self._own_totals = torch.zeros(self.num_classes + 1, dtype=torch.float64)
        self.register_buffer("_totals", self._own_totals.clone())

    def forward(  # type: ignore[override]
        self, log_probs: Tensor, targets: Any, input_lengths: Any, target_lengths: Any
    ) -> Tensor:
        """The loss with the present priors. In training, it also counts towards the next ones."""
        self._check_classes(log_probs)
        priors = self.prior_scale * self.log_priors
        loss = super().forward(log_probs, targets, input_lengths, target_lengths, log_priors=priors)
        if self.training:
            scores = where_usable(log_probs.detach())
            arguments = (
                scores,
                as_lengths("input_lengths", input_lengths, scores),
                bool(self.batch_first),
                bool(self.from_logits),
                _arguments.byte_count(self.memory_limit),
                _arguments.thread_count(self.threads),
            )
            if scores.is_cuda and self._own_totals.is_cpu and not is_transformed():
                # People seldom move a criterion, and adding on the host would wait for the GPU.
                self._own_totals = self._own_totals.to(scores.device)
            if is_traced(scores) and not needs_function(scores):
                _accumulate(self._own_totals, *arguments)
            else:
                _Accumulate.run(self._own_totals, *arguments)
        return loss

    def align(
        self, log_probs: Tensor, targets: Any, input_lengths: Any = None, target_lengths: Any = None
    ) -> Any:
        """`pathsum.align` with this module's scaled priors, and arguments as in `forward`."""
        self._check_classes(log_probs)
        is_time_first = not self.batch_first and getattr(log_probs, "ndim", 0) == 3
        return align_ids(
            "LabelPriorCTCLoss.align",
            log_probs.swapaxes(0, 1) if is_time_first else log_probs,
            (targets, target_lengths, input_lengths),
            (self.blank, self.from_logits, self.prior_scale * self.log_priors),
            self.memory_limit,
            self.threads,
            may_warn=True,
        )

    def _check_classes(self, log_probs: Tensor) -> None:
        if isinstance(log_probs, Tensor) and log_probs.shape[-1:] != (self.num_classes,):
            raise ValueError(
                f"LabelPriorCTCLoss: log_probs has shape {list(log_probs.shape)}, but its last "
                f"axis must be num_classes, which is {self.num_classes}"
            )

    @torch.no_grad()
    def update_priors(self, process_group: Any = None) -> None:
        """Makes the mean probabilities since the last update the priors, and starts afresh.

        Under `torch.distributed` it sums over the workers of `process_group` (by default, all), so
        each of them must call it. If no frame was seen, the priors stay as they are.
        """
        totals = self._own_totals.clone()
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            if totals.is_cpu and torch.distributed.get_backend(process_group) == "nccl":
                totals = totals.cuda()
            torch.distributed.all_reduce(totals, group=process_group)
        if totals[-1] > 0:
            means = totals[:-1] / totals[-1]
            if not 0.9 < means.sum() < 1.1:
                warn(
                    f"LabelPriorCTCLoss: a frame's probabilities added up to {means.sum():.3g} on "
                    "average, not 1; give it log-probabilities, or set from_logits=True"
                )
            self.log_priors.copy_(means.log().clamp(min=self.min_log_prior))
        self._own_totals.zero_()

    def extra_repr(self) -> str:
        """The settings that printing the module shows."""
        return f"{self.num_classes}, prior_scale={self.prior_scale}, {super().extra_repr()}"

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> "LabelPriorCTCLoss":
        """Follows a change of device, but never one to a narrower type."""
        converted = fn(self.log_priors)
        device = converted.device
        wide = torch.float64 if converted.dtype == torch.float64 else torch.float32
        self.log_priors = _moved(self.log_priors, device, wide)
        self._format_version = torch.tensor(_FORMAT_VERSION, device=device)
        with_doubles = torch.device("cpu") if device.type == "mps" else device
        self._own_totals = _moved(self._own_totals, with_doubles, torch.float64)
        self._totals = self._own_totals.clone()
        return self

    def _save_to_state_dict(self, *arguments: Any) -> None:  # type: ignore[override]
        self._totals.copy_(self._own_totals)
        super()._save_to_state_dict(*arguments)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:  # type: ignore[override]
        errors: list[str] = rest[-1]
        if not has_known_version(state, prefix, _FORMAT_VERSION, errors):
            return
        totals = state.get(prefix + "_totals")
        if totals is not None and not totals.is_meta and not totals.isfinite().all():
            errors.append(
                f"{prefix}_totals is not finite, as happens if it is saved in float16; set it to "
                "zeros to go on without the frames since the last update"
            )
        else:
            super()._load_from_state_dict(state, prefix, *rest)
            if totals is not None and totals.shape == self._totals.shape:
                self._own_totals = _moved(self._own_totals, self._totals.device, torch.float64)
                self._own_totals.copy_(totals)


def _moved(state: Tensor, device: torch.device, dtype: torch.dtype) -> Tensor:
    """A module that was made on the meta device starts afresh."""
    if state.is_meta:
        return torch.zeros_like(state, device=device, dtype=dtype)
    return state.to(device, dtype)


def _empty_sums(scores: Tensor, *_: Any) -> Tensor:
    return scores.new_empty(scores.shape[-1] + 1, dtype=torch.float64)


def _sum_probabilities(
    scores: Tensor,
    lengths: Tensor,
    batch_first: bool,
    from_logits: bool,
    memory_limit: int,
    threads: int,
) -> Tensor:
    sums = _empty_sums(scores)
    resources = resources_for(scores, threads, memory_limit)
    _core.sum_probabilities(
        lend(scores), batch_first, lend(lengths), from_logits, lend(sums), resources
    )
    return sums


_sum_probabilities_op = torch.library.custom_op(
    "pathsum::sum_probabilities", _sum_probabilities, mutates_args=()
)
_sum_probabilities_op.register_fake(_empty_sums)


def _accumulate(totals: Tensor, scores: Tensor, *options: Any) -> Tensor:
    """Adds the batch's sums to `totals`, and returns them."""
    compute = _sum_probabilities_op if is_traced(scores) else _sum_probabilities
    sums: Tensor = compute(scores, *options)
    # One batch that overflowed, as happens under mixed precision, must not spoil the epoch.
    totals.add_(torch.where(sums.sum().isfinite(), sums, 0).to(totals.device))
    return sums


class _Accumulate(Function):
    """A Function only because `torch.func` lets nothing else change a module's state."""

    @staticmethod
    def forward(*arguments: Any) -> tuple[Tensor]:
        return (_accumulate(*arguments),)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        pass
