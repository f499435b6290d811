"""Opens the pairs of a training, and lays out its updates."""

import logging
import math
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from regraft.base.errors import InputError
from regraft.base.step_folder import STATS
from regraft.batches.batching import Updates
from regraft.batches.mixing import draws_per_epoch, epoch_rows, filled_to_share
from regraft.batches.token_store import TokenizedPairs
from regraft.config.schema import USUAL_BATCH_TOKENS, MixConfig, TrainConfig
from regraft.config.shared_schema import USUAL_EPOCHS, LoopConfig

FEWEST_VALIDATIONS, MOST_COSTLY_VALIDATIONS = 4, 8
DENOISING = "denoising"
"""The role of the tokenized pairs that the step of that name has made."""

log = logging.getLogger(__name__)


class TrainingData(NamedTuple):
    pairs: TokenizedPairs
    dev: TokenizedPairs
    updates: Updates
    total: int
    """The training has this many updates."""
    pairs_per_epoch: dict[str, int]
    """The keys are the names of the corpora."""
    most_repeats: float
    """An epoch has the pairs of some corpus so many times, where the mix favours a small one."""

    def pairs_in(self, updates: int) -> int:
        """Estimate how many pairs so many updates train on."""
        return updates * sum(self.pairs_per_epoch.values()) // self.updates.in_epoch(0)


def open_training_data(
    cfg: TrainConfig,
    seed: int,
    mix: MixConfig,
    weights: list[float],
    loss_weights: list[float],
    tokenize: Path,
    further: dict[str, Path],
) -> TrainingData:
    """`weights` and `loss_weights` have an entry for each corpus of `tokenize`, or are empty to give each 1.

    `further` has more tokenize folders of the same vocabulary, by role. Their corpora join the mix with weight 1,
    but those for denoising only up to the share `train.denoising`.
    """
    corpora = _corpus_sizes(tokenize)
    weights = _for_each_corpus("weights", weights, len(corpora))
    loss_weights = _for_each_corpus("loss_weights", loss_weights, len(corpora))
    further = dict(sorted(further.items()))  # the order of a step's inputs must not change its result
    for role, folder in further.items():
        corpora |= {f"{role}.{name}": size for name, size in _corpus_sizes(folder).items()}
    further_weights = [1.0] * (len(corpora) - len(weights))
    pairs = TokenizedPairs(tokenize, "train", list(further.values()))
    pairs.describe_corpora(corpora, loss_weights + further_weights)

    sizes = list(corpora.values())
    is_denoising = np.array([name.startswith(f"{DENOISING}.") for name in corpora])
    draws = draws_per_epoch(mix, sizes, np.where(is_denoising, 0, weights + further_weights).tolist())
    if cfg.denoising and is_denoising.any():
        draws = filled_to_share(cfg.denoising, is_denoising, draws, sizes, pairs.widths)
    by_name = dict(zip(corpora, draws, strict=True))
    if draws != sizes or len(sizes) > 1:
        log.info("an epoch draws %s", ", ".join(f"{count:,} from {name}" for name, count in by_name.items()))
    rows_of_epoch = None if draws == sizes else partial(epoch_rows, sizes, draws, seed)
    updates = Updates(pairs.widths, cfg.batch_tokens or USUAL_BATCH_TOKENS, seed, rows_of_epoch)
    repeats = max(drawn / size for drawn, size in zip(draws, sizes, strict=True) if size)
    return TrainingData(pairs, TokenizedPairs(tokenize, "dev"), updates, update_count(cfg, updates), by_name, repeats)


def update_count(cfg: LoopConfig, updates: Updates) -> int:
    total = updates.in_epochs(cfg.epochs or USUAL_EPOCHS) if cfg.max_steps is None else cfg.max_steps
    return min(total, cfg.step_limit or total)


def validation_interval(cfg: LoopConfig, updates: Updates, total: int, are_costly: bool = False) -> int:
    """Return the updates between validations. Few costly ones also keep `train.patience` from a stop at full rate."""
    interval = max(50, math.ceil(updates.in_epoch(0) / 4))
    if cfg.scale_validation and total:
        interval = min(interval, math.ceil(total / FEWEST_VALIDATIONS))
        if are_costly:
            interval = max(interval, math.ceil(total / MOST_COSTLY_VALIDATIONS))
    return cfg.validate_steps or interval


def _corpus_sizes(tokenize: Path) -> dict[str, int]:
    stats = STATS.read(tokenize)
    if "corpora" not in stats.get("train", {}):
        raise InputError(f"{tokenize} has no tokenized training pairs. Give the folder of a tokenize step.")
    return dict(stats["train"]["corpora"])


def _for_each_corpus(name: str, weights: list[float], corpora: int) -> list[float]:
    if weights and len(weights) != corpora:
        raise InputError(f"{name} needs one number for each corpus ({corpora}) or none, but has {len(weights)}.")
    return list(weights) or [1.0] * corpora
