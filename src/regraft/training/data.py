"""Opens the pairs of a training, and lays out its updates."""

import logging
from functools import partial
from pathlib import Path
from typing import NamedTuple

from regraft.base.errors import InputError
from regraft.base.step_folder import STATS
from regraft.batches.batching import Updates
from regraft.batches.mixing import draws_per_epoch, epoch_rows
from regraft.batches.token_store import JoinedPairs, TokenizedPairs, TrainingPairs
from regraft.config.schema import MixConfig, TrainConfig

log = logging.getLogger(__name__)


class TrainingData(NamedTuple):
    pairs: TrainingPairs
    dev: TokenizedPairs
    updates: Updates
    total: int
    """The training has this many updates."""
    pairs_per_epoch: dict[str, int]
    """The keys are the names of the corpora."""


def open_training_data(
    cfg: TrainConfig,
    seed: int,
    mix: MixConfig,
    weights: list[float],
    loss_weights: list[float],
    tokenize: Path,
    more: dict[str, Path],
) -> TrainingData:
    """`weights` and `loss_weights` have an entry for each corpus of `tokenize`, or are empty to give each 1.

    `more` names further tokenize folders of the same vocabulary. Their training corpora join the mix with weight 1.
    """
    pairs, sizes, mix_weights = _training_pairs(tokenize, more, weights, loss_weights)
    updates, draws = _mixed_updates(pairs, sizes, mix_weights, mix, cfg.batch_tokens, seed)
    return TrainingData(pairs, TokenizedPairs(tokenize, "dev"), updates, update_count(cfg, updates), draws)


def update_count(cfg: TrainConfig, updates: Updates) -> int:
    total = updates.in_epochs(cfg.epochs) if cfg.max_steps is None else cfg.max_steps
    return min(total, cfg.step_limit or total)


def _training_pairs(
    tokenize: Path, more: dict[str, Path], weights: list[float], loss_weights: list[float]
) -> tuple[TrainingPairs, dict[str, int], list[float]]:
    """Open all training pairs, and return them with each corpus's size and its weight in the mix."""
    sizes = _corpus_sizes(tokenize)
    mix_weights = _for_each_corpus("weights", weights, len(sizes))
    sets = [_open_corpora(tokenize, sizes, _for_each_corpus("loss_weights", loss_weights, len(sizes)))]
    for role, folder in sorted(more.items()):  # the order of a step's inputs must not change its result
        further = {f"{role}.{name}": size for name, size in _corpus_sizes(folder).items()}
        sets.append(_open_corpora(folder, further, [1.0] * len(further)))
        sizes |= further
        mix_weights += [1.0] * len(further)
    return JoinedPairs(sets) if more else sets[0], sizes, mix_weights


def _corpus_sizes(tokenize: Path) -> dict[str, int]:
    stats = STATS.read(tokenize)
    if "corpora" not in stats.get("train", {}):
        raise InputError(f"{tokenize} has no tokenized training pairs. Give the folder of a tokenize step.")
    return dict(stats["train"]["corpora"])


def _open_corpora(tokenize: Path, sizes: dict[str, int], loss_weights: list[float]) -> TokenizedPairs:
    pairs = TokenizedPairs(tokenize, "train")
    pairs.describe_corpora(list(sizes), list(sizes.values()), loss_weights)
    return pairs


def _for_each_corpus(name: str, weights: list[float], corpora: int) -> list[float]:
    if weights and len(weights) != corpora:
        raise InputError(f"{name} needs one number for each corpus ({corpora}) or none, but has {len(weights)}.")
    return list(weights) or [1.0] * corpora


def _mixed_updates(
    pairs: TrainingPairs, corpora: dict[str, int], weights: list[float], mix: MixConfig, batch_tokens: int, seed: int
) -> tuple[Updates, dict[str, int]]:
    """Return the updates, and how many pairs an epoch draws from each corpus."""
    sizes = list(corpora.values())
    draws = draws_per_epoch(mix, sizes, weights)
    by_name = dict(zip(corpora, draws, strict=True))
    if draws != sizes or len(sizes) > 1:
        log.info("an epoch draws %s", ", ".join(f"{count:,} from {name}" for name, count in by_name.items()))
    rows_of_epoch = None if draws == sizes else partial(epoch_rows, sizes, draws, seed)
    return Updates(pairs.widths, batch_tokens, seed, rows_of_epoch), by_name
