"""Makes regraft's updates as its training loop does, reading each result one update late."""

import sys
from pathlib import Path

from turns import Turns

from regraft.batches.batching import Updates
from regraft.batches.token_store import TokenizedPairs
from regraft.config.schema import TrainConfig
from regraft.models.io import load_model
from regraft.training.trainer import Trainer


def main(forward: str) -> None:
    task = (turns := Turns()).task
    cfg = TrainConfig(
        **dict.fromkeys(["epochs", "warmup_steps", "decay_share", "checkpoint_steps", "keep_checkpoints"], 1),  # type: ignore[arg-type]
        log_steps=1,
        batch_tokens=task.batch_tokens,
        max_tokens=task.batch_tokens,
        dropout=task.dropout,
        precision=task.precision,
        clip_norm=1.0,
        forward=forward,
    )
    trainer = Trainer(load_model(Path(task.folder, "model"), task.dropout), cfg)
    pairs, previous = TokenizedPairs(Path(task.folder), "train"), None
    trainer.prepare(pairs, pairs)
    for rows in Updates(pairs.widths, task.batch_tokens, seed=1).after(0):
        result = trainer.update(pairs, rows, trainer.peak_rate / 10)
        if previous and (reason := previous().skipped):
            sys.exit(reason)
        previous, shard = result, rows[trainer.ranks.shard]
        source_lengths, target_lengths = pairs.source.lengths(shard).tolist(), pairs.target.lengths(shard).tolist()
        turns.updated(list(zip(source_lengths, target_lengths, strict=True)))


if __name__ == "__main__":
    main(sys.argv[3])
