"""The steps whose stock forms take the most time and memory beside the matrix products."""

from collections.abc import Callable
from typing import Any

import torch

LOGITS_AT_ONCE = 2**22
FEWEST_ROWS = 256
"""With fewer, reading the output layer would take longer than multiplying by it."""


class RootMeanSquareNorm(torch.autograd.Function):
    """T5's norm on [tokens, width]."""

    @staticmethod
    def forward(ctx: Any, states: torch.Tensor, weight: torch.Tensor, epsilon: float) -> torch.Tensor:
        factor: torch.Tensor = states.norm(dim=1, keepdim=True).square_().div_(len(weight)).add_(epsilon).rsqrt_()
        ctx.save_for_backward(states, weight, factor)
        return (states * factor).mul_(weight)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        # It is a layer norm with a mean of 0. That kernel also takes out the gradient's mean, which is put back.
        states, weight, factor = ctx.saved_tensors
        of_states, of_weight, _ = torch.ops.aten.native_layer_norm_backward(
            gradient, states, weight.shape, torch.zeros_like(factor), factor, weight, None, [True, True, False]
        )
        return of_states.addcmul_(factor, (gradient @ weight)[:, None], value=1 / len(weight)), of_weight, None


class DroppedRelu(torch.autograd.Function):
    """ReLU with dropout, in place in both directions. These are a layer's largest tensors."""

    @staticmethod
    def forward(ctx: Any, values: torch.Tensor, mask: torch.Tensor | None, rate: float) -> torch.Tensor:
        (values if mask is None else values.mul_(mask)).relu_()
        ctx.mark_dirty(values)
        ctx.save_for_backward(values)
        ctx.rate = rate
        return values

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        # What was dropped is 0 in the output, so the mask need not be read again.
        torch.ops.aten.threshold_backward.grad_input(gradient, *ctx.saved_tensors, 0, grad_input=gradient)
        return gradient.mul_(1 / (1 - ctx.rate)) if ctx.rate else gradient, None, None


def head_loss(
    states: torch.Tensor,
    head: torch.Tensor,
    bias: torch.Tensor | None,
    labels: torch.Tensor,
    weights: torch.Tensor,
    smoothing: float,
    see: Callable[[torch.Tensor], object],
) -> torch.Tensor:
    """The weighted sum of the cross entropies. It holds the logits of a few tokens at a time, and shows them."""
    with torch.autocast(states.device.type, enabled=False):
        loss: torch.Tensor = _HeadLoss.apply(
            states, head, bias, labels[:, None], weights[:, None], smoothing, see, torch.is_grad_enabled()
        )
    return loss


class _HeadLoss(torch.autograd.Function):
    """Takes the gradient on its way forward, so that no logits are kept or computed twice."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> torch.Tensor:
        states, head, bias, labels, weights, smoothing, see, learns = arguments
        table, pieces, loss = head.to(states.dtype), len(head), head.new_zeros(())
        of_states = torch.empty_like(states)
        of_head = torch.zeros_like(head) if learns and ctx.needs_input_grad[1] else None
        # A GPU is kept busy only by larger products.
        rows = max(FEWEST_ROWS, LOGITS_AT_ONCE * (32 if states.is_cuda else 1) // pieces)
        chunks = (whole.chunk(-(-len(states) // rows)) for whole in (states, labels, weights, of_states))
        for own, label, weight, of_own in zip(*chunks, strict=True):
            logits = own @ table.T
            see(logits)
            logits = logits.float() if bias is None else logits.float().add_(bias)
            logs = torch.log_softmax(logits, dim=1, out=logits)
            losses = logs.gather(1, label)
            loss -= (weight * (losses.lerp(logs.mean(dim=1, keepdim=True), smoothing) if smoothing else losses)).sum()
            if not learns:
                continue
            errors = logs.exp_().sub_(smoothing / pieces) if smoothing else logs.exp_()
            errors = errors.mul_(weight).scatter_add_(1, label, weight * (smoothing - 1)).to(states.dtype)
            torch.mm(errors, table, out=of_own)
            if of_head is not None:
                of_head.addmm_(errors.T, own) if own.dtype == head.dtype else of_head.add_(errors.T @ own)
        ctx.gradients = [of_states, of_head]
        return loss  # type: ignore[no-any-return]

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        gradients, ctx.gradients = ctx.gradients, None
        return *(own if own is None else own.mul_(gradient) for own in gradients), *[None] * 6
