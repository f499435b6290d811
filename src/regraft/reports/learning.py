"""Says what a training's dev curve means."""

from typing import Literal

from regraft.reports.experiments import Experiment

Trend = Literal["untrained", "worse", "rising", "overfitted", "level"]
MEANINGS: dict[Trend, str] = {
    "untrained": "There was no training.",
    "worse": "Training did not improve the model on dev, the pairs that are held out to watch it.",
    "rising": "At the end, the model was still improving on dev, the pairs that are held out to watch it.",
    "overfitted": "The loss on dev, the held-out pairs, rose again: the model began to learn its data by heart.",
    "level": "The model had stopped improving on dev, the pairs that are held out to watch it.",
}
NOTABLE_LOSS, NOTABLE_CHRF = 0.02, 0.5
"""A smaller change of the dev figures counts as none."""


def trend(experiment: Experiment) -> Trend:
    """Dev is rising if it is best in the last quarter, and notably better there than up to about the middle.

    The last step of the curve would not do: the rate falls to zero, so every curve ends flat.
    """
    train, losses, chrfs = experiment.metrics["train"], experiment.curve("dev_loss"), experiment.curve("dev_chrf")
    if not train["best_step"]:
        return "worse" if train["steps"] else "untrained"
    gains = dict(chrfs) if len(chrfs) > 1 else {step: -loss for step, loss in losses}
    best, steps = max(gains, key=gains.__getitem__), train["steps"]
    middle = min((step for step in gains if 0 < step < steps), key=lambda step: abs(step - 0.55 * steps), default=0)
    early = max((gain for step, gain in gains.items() if step <= middle), default=gains[best])
    if best > 0.75 * steps and gains[best] - early > (NOTABLE_CHRF if len(chrfs) > 1 else NOTABLE_LOSS):
        return "rising"
    return "overfitted" if losses[-1][1] > min(loss for _, loss in losses) + NOTABLE_LOSS else "level"
