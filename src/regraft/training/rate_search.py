"""Chooses the peak learning rate by the dev losses of trials."""

from collections.abc import Callable

TRIAL_LR_RATIO = 2.0
"""Neighbouring trials differ in their rate by this factor."""


def search_rates(dev_loss_at: Callable[[float], float], first: float, max_trials: int) -> dict[float, float]:
    """Walk from the `first` rate towards lower losses, until the best rate has a worse one on each side.

    Return the loss of each rate that was tried. That of a training which diverged is infinite.
    """
    losses = {first: dev_loss_at(first)}
    while len(losses) < max_trials:
        best = best_rate(losses)
        if best == min(losses):
            rate = best / TRIAL_LR_RATIO
        elif best == max(losses):
            rate = best * TRIAL_LR_RATIO
        else:
            break
        losses[rate] = dev_loss_at(rate)
    return losses


def best_rate(losses: dict[float, float]) -> float:
    """Of rates with equal losses, as when all diverged, the lowest is the best."""
    return min(losses, key=lambda rate: (losses[rate], rate))
