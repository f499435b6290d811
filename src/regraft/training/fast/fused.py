"""Fuses the operations that, after the matrix products, take the most time and memory in their stock forms."""

import math
from collections.abc import Callable
from typing import Any

import torch

LOGITS_AT_ONCE = 2**22
MIN_CHUNK_TOKENS = 256
"""With fewer tokens in a chunk, reading the output layer would take longer than multiplying by it."""


class RootMeanSquareNorm(torch.autograd.Function):
    """Computes T5's norm on [tokens, width]."""

    @staticmethod
    def forward(ctx: Any, states: torch.Tensor, weight: torch.Tensor, epsilon: float) -> torch.Tensor:
        inverse_rms: torch.Tensor = states.norm(dim=1, keepdim=True).square_().div_(len(weight)).add_(epsilon).rsqrt_()
        ctx.save_for_backward(states, weight, inverse_rms)
        return (states * inverse_rms).mul_(weight)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        # This is a layer norm with a mean of 0. Its kernel also subtracts the gradient's mean, which is added back.
        states, weight, inverse_rms = ctx.saved_tensors
        states_grad, weight_grad, _ = torch.ops.aten.native_layer_norm_backward(
            gradient,
            states,
            weight.shape,
            torch.zeros_like(inverse_rms),
            inverse_rms,
            weight,
            None,
            [True, True, False],
        )
        states_grad.addcmul_(inverse_rms, (gradient @ weight)[:, None], value=1 / len(weight))
        return states_grad, weight_grad, None


class ReluDropout(torch.autograd.Function):
    """Applies ReLU and dropout in place, forward and backward, because these are a layer's largest tensors."""

    @staticmethod
    def forward(ctx: Any, values: torch.Tensor, mask: torch.Tensor | None, rate: float) -> torch.Tensor:
        if mask is not None:
            values.mul_(mask)
        values.relu_()
        ctx.mark_dirty(values)
        ctx.save_for_backward(values)
        ctx.rate = rate
        return values

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        # What was dropped is 0 in the output, so the mask need not be read again.
        torch.ops.aten.threshold_backward.grad_input(gradient, *ctx.saved_tensors, 0, grad_input=gradient)
        if ctx.rate:
            gradient.mul_(1 / (1 - ctx.rate))
        return gradient, None, None


class TiedLookup(torch.autograd.Function):
    """Looks up rows of a table that is also the output layer, and passes the table on for that use.

    The output layer's gradient then comes back through here, and the rows' is added in place. Autograd would copy it.
    """

    @staticmethod
    def forward(ctx: Any, table: torch.Tensor, ids: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        ctx.ids = ids
        return table.index_select(0, ids), table

    @staticmethod
    def backward(ctx: Any, rows_grad: torch.Tensor, table_grad: torch.Tensor) -> Any:
        return table_grad.index_add_(0, ctx.ids, rows_grad), None


def head_loss(
    states: torch.Tensor,
    head: torch.Tensor,
    bias: torch.Tensor | None,
    labels: torch.Tensor,
    weights: torch.Tensor,
    smoothing: float,
    on_logits: Callable[[torch.Tensor], object],
    cap: float | None = None,
) -> torch.Tensor:
    """Return the weighted sum of the cross entropies. Logits are computed in chunks, each passed to `on_logits`.

    A `cap` bounds the logits softly, as Gemma 2 does.
    """
    with torch.autocast(states.device.type, enabled=False):
        loss: torch.Tensor = _HeadLoss.apply(
            states, head, bias, labels[:, None], weights[:, None], smoothing, on_logits, cap, torch.is_grad_enabled()
        )
    return loss


class _HeadLoss(torch.autograd.Function):
    """Computes the gradients during the forward pass, so that no logits are kept or computed twice."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> torch.Tensor:
        states, head, bias, labels, weights, smoothing, on_logits, cap, needs_grad = arguments
        table, pieces = head.to(states.dtype), len(head)
        loss: torch.Tensor = head.new_zeros(())
        states_grad = torch.empty_like(states)
        head_grad = torch.zeros_like(head) if needs_grad and ctx.needs_input_grad[1] else None
        # A GPU is kept busy only by larger products.
        chunk_tokens = max(MIN_CHUNK_TOKENS, LOGITS_AT_ONCE * (32 if states.is_cuda else 1) // pieces)
        chunk_count = math.ceil(len(states) / chunk_tokens)
        chunks = [tensor.chunk(chunk_count) for tensor in (states, labels, weights, states_grad)]
        for chunk, label, weight, chunk_grad in zip(*chunks, strict=True):
            logits = chunk @ table.T
            on_logits(logits)
            logits = logits.float() if bias is None else logits.float().add_(bias)
            if cap:
                slope = 1 - logits.div_(cap).tanh_().square()
                logits.mul_(cap)
            log_probs = torch.log_softmax(logits, dim=1, out=logits)
            label_log_probs = log_probs.gather(1, label)
            if smoothing:
                label_log_probs = label_log_probs.lerp(log_probs.mean(dim=1, keepdim=True), smoothing)
            loss -= (weight * label_log_probs).sum()
            if not needs_grad:
                continue
            # The logits' gradient is the probabilities less the smoothed labels, times the weight.
            logits_grad = log_probs.exp_()
            if smoothing:
                logits_grad.sub_(smoothing / pieces)
            logits_grad = logits_grad.mul_(weight).scatter_add_(1, label, weight * (smoothing - 1))
            logits_grad = (logits_grad.mul_(slope) if cap else logits_grad).to(states.dtype)
            torch.mm(logits_grad, table, out=chunk_grad)
            if head_grad is None:
                continue
            if chunk.dtype == head.dtype:
                head_grad.addmm_(logits_grad.T, chunk)
            else:
                head_grad.add_(logits_grad.T @ chunk)
        ctx.gradients = states_grad, head_grad
        return loss

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        (states_grad, head_grad), ctx.gradients = ctx.gradients, None
        if head_grad is not None:
            head_grad.mul_(gradient)
        return states_grad.mul_(gradient), head_grad, *[None] * 7
