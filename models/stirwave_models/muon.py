"""The Muon optimiser (Jordan and others), for small networks that are short of time.

A layer's gradient is dominated by a few directions. Muon replaces the averaged gradient of each
weight matrix by the nearest orthogonal matrix, so that the weak directions learn as fast as the
strong. Biases, norms and very thin layers get Adam's update. PyTorch's own Muon takes none of
those, and no convolution.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from stirwave_models.precision import quick_dtype

_MOMENTUM, _SQUARE_MOMENTUM = 0.9, 0.99
_THINNEST = 16
_ADAM_STEP_SIZE = 0.2  # Adam's usual root mean square, so that one learning rate suits both
_QUINTIC = 3.4445, -4.775, 2.0315  # repeated, it drives every singular value towards 1
_ITERATIONS = 4


class Muon(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weights in group["params"]:
                if weights.grad is not None:
                    weights.mul_(1 - group["lr"] * group["weight_decay"])
                    weights.sub_(_update(weights.grad, self.state[weights]), alpha=group["lr"])


def _update(gradient: Tensor, state: dict[str, Any]) -> Tensor:
    if not state:
        state.update(steps=0, mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
    state["steps"] += 1
    ahead = gradient.lerp(state["mean"].lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM)
    if gradient.ndim > 1 and min(gradient.flatten(1).shape) >= _THINNEST:
        matrix = orthogonalised(ahead.flatten(1).to(quick_dtype(ahead)))
        return matrix.reshape(gradient.shape) * (_ADAM_STEP_SIZE * max(matrix.shape) ** 0.5)
    square = state["square"].lerp_(gradient * gradient, 1 - _SQUARE_MOMENTUM)
    return ahead / ((square / (1 - _SQUARE_MOMENTUM ** state["steps"])).sqrt() + 1e-8)


def orthogonalised(matrix: Tensor) -> Tensor:
    """The same singular vectors, with singular values of roughly 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        higher = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, higher, matrix, beta=linear)
    return matrix
