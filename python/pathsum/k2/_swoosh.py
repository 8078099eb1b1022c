"""Zipformer's activations (Yao et al., 2023): `softplus(x - shift) - 0.08 x - offset`."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from .._arguments import real
from ..torch._calls import checked_tensor

_SLOPE = 0.08


class _Swoosh(NamedTuple):
    name: str
    shift: float
    offset: float

    def value(self, x: Tensor, needs_sigmoid: bool = False) -> tuple[Tensor, Tensor]:
        """In float32, outside autograd. The derivative is the second result less the slope."""
        x = checked_tensor(self.name, "x", x).detach().float()
        shifted = x - self.shift
        # From here on softplus is its argument, to a float's precision.
        value = torch.nn.functional.softplus(shifted, threshold=20)
        value.sub_(x, alpha=_SLOPE).sub_(self.offset)
        return value, shifted.sigmoid_() if needs_sigmoid else shifted

    def with_derivative(self, x: Tensor) -> tuple[Tensor, Tensor]:
        value, sigmoid = self.value(x, True)
        return value, sigmoid.sub_(_SLOPE)

    def activate(self, x: Tensor, dropout_prob: float) -> Tensor:
        if not 0 <= real("dropout_prob", dropout_prob) < 1:
            raise ValueError(
                f"{self.name}: dropout_prob is {dropout_prob}, but must be from 0 to under 1"
            )
        if not checked_tensor(self.name, "x", x).requires_grad:
            return self.value(x)[0]
        result: Tensor = _Activation.apply(x, self, dropout_prob)  # type: ignore[no-untyped-call]
        return result


class _Activation(torch.autograd.Function):
    """It keeps only the derivative, in half precision."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, swoosh: _Swoosh, dropout_prob: float) -> Tensor:
        value, derivative = swoosh.with_derivative(x)
        ctx.scale = 1 / (1 - dropout_prob)
        if dropout_prob > 0:
            is_kept = torch.empty_like(value).bernoulli_(1 - dropout_prob)
            value.mul_(is_kept).mul_(ctx.scale)
            derivative.mul_(is_kept)
        ctx.save_for_backward(derivative.half())
        return value

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, None, None]:
        gradient = upstream[0] * ctx.saved_tensors[0]
        return gradient if ctx.scale == 1 else gradient.mul_(ctx.scale), None, None


_LEFT = _Swoosh("k2.swoosh_l", 4.0, 0.035)
_RIGHT = _Swoosh("k2.swoosh_r", 1.0, 0.313261687)


def swoosh_l(x: Tensor, dropout_prob: float = 0.0) -> Tensor:
    """SwooshL, in float32. Dropout follows only if `x` requires grad."""
    return _LEFT.activate(x, dropout_prob)


def swoosh_r(x: Tensor, dropout_prob: float = 0.0) -> Tensor:
    """SwooshR, in float32. Dropout follows only if `x` requires grad."""
    return _RIGHT.activate(x, dropout_prob)


def swoosh_l_forward(x: Tensor) -> Tensor:
    """SwooshL, outside autograd."""
    return _LEFT.value(x)[0]


def swoosh_r_forward(x: Tensor) -> Tensor:
    """SwooshR, outside autograd."""
    return _RIGHT.value(x)[0]


def swoosh_l_forward_and_deriv(x: Tensor) -> tuple[Tensor, Tensor]:
    """SwooshL and its derivative, outside autograd."""
    return _LEFT.with_derivative(x)


def swoosh_r_forward_and_deriv(x: Tensor) -> tuple[Tensor, Tensor]:
    """SwooshR and its derivative, outside autograd."""
    return _RIGHT.with_derivative(x)
