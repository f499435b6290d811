"""Turns `train.minutes` into a number of updates, by timing each part of the training on a model of its own."""

import gc
import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypedDict

from regraft.base.records import RecordFile
from regraft.base.step_folder import CHECKPOINTS
from regraft.base.storage import remove
from regraft.batches.batching import Integers
from regraft.config.schema import TrainConfig
from regraft.models.ranks import join_ranks
from regraft.training.data import TrainingData, update_count, validation_interval
from regraft.training.loop import open_checkpoints
from regraft.training.lora import load_for_training
from regraft.training.progress import Progress
from regraft.training.trainer import Trainer

MOST_EPOCHS = 50
"""Where `train.epochs` is unset, the time is not filled with more passes than this."""
TIMING_SHARE, LONGEST_TIMING = 0.04, 40.0
"""Updates are timed for this share of the time, but for no more seconds than this."""
UNTIMED_UPDATES, FEWEST_TIMED_UPDATES = 2, 3
VALIDATION_SHARE = 0.25
"""Where validations would take more of the time, there are fewer, down to two."""
GOLDEN_RATIO = (5**0.5 - 1) / 2

Validation = Callable[[Trainer, int], Callable[[], object]]
"""Sets up a validation like those of a training of so many updates."""


class Length(TypedDict):
    updates: int
    validate_steps: int
    reason: str
    seconds: float
    """The timing took this long."""


class Costs(NamedTuple):
    """The seconds that each part of a training takes."""

    loading: float
    update: float
    validation: float
    checkpoint: float
    checkpoints_per_update: float


LENGTH: RecordFile[Length] = RecordFile("length.json")
"""It lies among the checkpoints, which hold only for this number of updates, and is discarded with them."""

log = logging.getLogger(__name__)


def fit_length(
    cfg: TrainConfig, data: TrainingData, seconds: float, remap: Path, validation: Validation, folder: Path
) -> Length:
    """Return the length of a training that ends in `seconds`, or that of an earlier attempt. Every rank calls this."""
    began, ranks, folder = time.monotonic(), join_ranks(), folder / CHECKPOINTS
    if stored := ranks.broadcast(LENGTH.read(folder) if ranks.is_first and (folder / LENGTH).exists() else None):
        return stored
    log.info("timing some updates, to fit the training into train.minutes=%g", cfg.minutes)
    most = update_count(replace(cfg, epochs=cfg.epochs or MOST_EPOCHS), data.updates)
    with _silence():  # the real training says all of it again
        costs = _time_parts(cfg, data, seconds, most, remap, validation, folder / ".timed")
    gc.collect()  # that model must leave the device
    spent = time.monotonic() - began
    length = ranks.broadcast(_plan(cfg, data, costs, seconds - spent, most, spent))
    if ranks.is_first:
        LENGTH.write(folder, length)
    return length


def _plan(cfg: TrainConfig, data: TrainingData, costs: Costs, seconds: float, most: int, spent: float) -> Length:
    per_update = costs.update + costs.checkpoint * costs.checkpoints_per_update
    per_validation = costs.validation + costs.checkpoint  # a better model is saved
    # The start is validated and the result is written. A mean of checkpoints is validated too.
    left = seconds - costs.loading - per_validation * (2 if cfg.average_best > 1 else 1)
    if cfg.validate_steps:
        count, per_update = 1, per_update + per_validation / cfg.validate_steps
    else:
        rough = max(1, min(most, int(left / per_update)))
        count = math.ceil(rough / validation_interval(cfg, data.updates, rough, are_costly=True))
        while count > 2 and count * per_validation > VALIDATION_SHARE * left:
            count -= 1
    fitting = int((left - count * per_validation) / per_update)
    total = max(1, min(fitting, most))

    minutes = f"train.minutes={cfg.minutes:g}"
    if fitting < 1:
        log.warning("%s is over once the model is loaded and validated, so it gets one update. Raise it.", minutes)
    if fitting <= most:
        reason = f"{minutes}, where an update takes {costs.update:.2f} s and a validation {costs.validation:.1f} s"
    elif cfg.epochs or most == cfg.step_limit:
        reason = f"train.{'step_limit' if most == cfg.step_limit else 'epochs'} ends the training before {minutes} does"
    else:
        reason = f"{minutes} would be over {MOST_EPOCHS} passes over so few pairs, and only train.epochs allows more"
    return {"updates": total, "validate_steps": math.ceil(total / count), "reason": reason, "seconds": spent}


def _time_parts(
    cfg: TrainConfig, data: TrainingData, seconds: float, most: int, remap: Path, validation: Validation, folder: Path
) -> Costs:
    began = time.monotonic()
    trainer = Trainer(load_for_training(remap / "model", cfg), cfg, remap / "rows.jsonl")
    trainer.prepare(data.pairs, data.dev)
    loading = time.monotonic() - began
    trainer.enter_phase(cfg.new_rows_steps + (cfg.freeze_steps or 0))
    update = _time_updates(trainer, data, min(TIMING_SHARE * seconds, LONGEST_TIMING), most // 10)
    # All ranks must validate the same pairs.
    validating = _time(validation(trainer, trainer.ranks.broadcast(max(1, min(most, int(seconds / update))))))
    with closing(open_checkpoints(folder, trainer)) as checkpoints:
        saving = _time(partial(checkpoints.save, Progress())) + _time(checkpoints.wait)
    if trainer.ranks.is_first:
        remove(folder)
    return Costs(loading, update, validating, saving, 1 / (checkpoints.interval or math.inf))


def _time_updates(trainer: Trainer, data: TrainingData, seconds: float, most: int) -> float:
    """Return the seconds of a mean update. The rate is 0, so the model stays as the training will find it."""

    def tokens(rows: Integers) -> int:
        return int(data.pairs.source.lengths(rows).sum() + data.pairs.target.lengths(rows).sum())

    batches = list(islice(data.updates.after(0), min(1000, data.updates.in_epoch(0))))
    batches.sort(key=lambda rows: (int(data.pairs.widths[rows].max()), tokens(rows)))
    for _ in range(UNTIMED_UPDATES):  # these allocate Adam's state, and choose kernels
        (unread := trainer.update(data.pairs, batches[len(batches) // 2], 0.0))()
    began, timed, is_over = time.monotonic(), list[int](), False
    while len(timed) < FEWEST_TIMED_UPDATES or not is_over:
        # However early this ends, its batches are spread evenly from short sentences to long ones.
        rows = batches[int((0.5 + len(timed) * GOLDEN_RATIO) % 1 * len(batches))]
        previous, unread = unread, trainer.update(data.pairs, rows, 0.0)
        previous()  # one update late, as in the loop
        timed.append(tokens(rows))
        is_over = any(trainer.ranks.sum(time.monotonic() - began >= seconds or len(timed) >= most))
    unread()
    return (time.monotonic() - began) / sum(timed) * sum(map(tokens, batches)) / len(batches)


def _time(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return time.monotonic() - began


@contextmanager
def _silence() -> Iterator[None]:
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
