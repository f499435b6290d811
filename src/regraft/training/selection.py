"""Makes a training's result from the checkpoints that were best on dev."""

import logging
from typing import Any, cast

from regraft.training.checkpoints import Checkpoints
from regraft.training.progress import Measure, Progress, ranking_key
from regraft.training.stats import Selected
from regraft.training.updater import Updater

log = logging.getLogger(__name__)


def load_best(trainer: Updater[Any], checkpoints: Checkpoints, measure: Measure, progress: Progress) -> Selected:
    """Give the model the mean of the `train.average_best` best checkpoints, or the best alone if that is better."""
    wanted, steps = trainer.cfg.average_best, []
    if trainer.ranks.is_first:
        runners_up = [step for step in progress.best_steps(wanted) if step != progress.best_step][: wanted - 1]
        steps = [progress.best_step, *filter(checkpoints.has_parameters, runners_up)]
    steps = trainer.ranks.broadcast(steps)
    if steps != [progress.step]:
        checkpoints.load_parameters(*steps)
    if len(steps) < wanted and progress.step:
        log.warning("There are only %d validated checkpoints to average. Lower train.validate_steps.", len(steps))
    if len(steps) > 1:
        figures = measure(progress.step)
        log.info("averaged updates %s: dev loss %.3f", ", ".join(map(str, sorted(steps))), figures["dev_loss"])
        if ranking_key(figures) <= ranking_key(progress.best):
            return {**figures, "best_step": progress.best_step, "averaged_steps": sorted(steps)}
        log.info("update %d alone is better on dev, and is the result", progress.best_step)
        checkpoints.load_parameters(progress.best_step)
    return cast(Selected, {**progress.best, "best_step": progress.best_step})
