"""Chooses the peak learning rate: by how well the parent starts, or by the dev losses of trials."""

from collections.abc import Callable

from regraft.config.schema import COMPETENT_LOSS, TrainConfig

TRIAL_LR_RATIO = 2.0
"""Neighbouring trials differ in their rate by this factor."""


def lr_factor_for_adaptation(cfg: TrainConfig, start_loss: float) -> float:
    """Return the factor for the default rate of a model whose dev loss starts at `start_loss`."""
    return cfg.adapting_factor if start_loss < COMPETENT_LOSS else 1.0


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
