"""Decides which parameters are trained in which update. The rows of new pieces always are."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import torch

from regraft.base.errors import InputError
from regraft.config.schema import TrainConfig
from regraft.corpus.store import read_jsonl
from regraft.models.io import Model, embedding_tables
from regraft.training.shards import zero_rows


class Freezing:
    """Goes through up to three phases: new rows only, all but the `train.freeze` patterns, and then everything."""

    def __init__(self, model: Model, cfg: TrainConfig, row_origins: Path | None) -> None:
        """Start in the last phase, which trains the most parameters. `row_origins` is remap's `rows.jsonl`."""
        self.cfg = cfg
        named = dict(model.named_parameters(remove_duplicate=False))
        self.trainable = {parameter for parameter in named.values() if parameter.requires_grad}
        self.frozen_by_pattern = {named[name] for name in matching_names(named, cfg.freeze or (), "train.freeze")}
        freezes = cfg.freeze or cfg.new_rows_steps or cfg.lora_rank
        self.inherited_rows = _inherited_rows(model, row_origins) if freezes else {}
        """Each table that has new rows maps to a [rows, 1] mask of the rows that came from the parent."""
        if cfg.new_rows_steps and not self.inherited_rows:
            raise InputError("train.new_rows_steps: this vocabulary adds no rows to a parent's. Unset it.")
        if not self._unfrozen_after(cfg.new_rows_steps) and not self.inherited_rows:
            raise InputError("train.freeze leaves nothing to train. Narrow it.")
        self.unfrozen = self._unfrozen_after(cfg.new_rows_steps + (cfg.freeze_steps or 0))
        """These parameters are trained as a whole in the present phase."""
        self._set_requires_grad(named.values())

    def enter_phase(self, done: int) -> bool:
        """Freeze and unfreeze parameters for the update after `done` others, and say whether any changed."""
        previous, self.unfrozen = self.unfrozen, self._unfrozen_after(done)
        self._set_requires_grad(previous ^ self.unfrozen)
        return previous != self.unfrozen

    def mask_gradients(self) -> None:
        """Zero the gradients of the inherited rows in each frozen table, so that only its new rows move."""
        for table, inherited in self.inherited_rows.items():
            if table not in self.unfrozen and table.grad is not None:
                zero_rows(table.grad, inherited)

    def _unfrozen_after(self, done: int) -> set[torch.Tensor]:
        if done < self.cfg.new_rows_steps:
            return set()
        if self.cfg.freeze_steps and done >= self.cfg.new_rows_steps + self.cfg.freeze_steps:
            return set(self.trainable)
        return self.trainable - self.frozen_by_pattern

    def _set_requires_grad(self, parameters: Iterable[torch.Tensor]) -> None:
        for parameter in parameters:
            parameter.requires_grad_(parameter in self.unfrozen or parameter in self.inherited_rows)


def matching_names(names: Iterable[str], patterns: Sequence[str], key: str) -> set[str]:
    """Return the names that match a pattern, with or without their leading `model.`. Each pattern must match one."""
    short_names = {name: name.removeprefix("model.") for name in names}
    matched: set[str] = set()
    for pattern in patterns:
        matches = {
            name for name, short in short_names.items() if fnmatchcase(name, pattern) or fnmatchcase(short, pattern)
        }
        if not matches:
            example = list(short_names.values())[len(short_names) // 3]
            raise InputError(f"{key}: {pattern} matches no name. One is {example}.")
        matched |= matches
    return matched


def _inherited_rows(model: Model, row_origins: Path | None) -> dict[torch.Tensor, torch.Tensor]:
    if not row_origins or not row_origins.exists():
        return {}
    rows, masks = list(read_jsonl(row_origins)), {}
    for table, side in embedding_tables(model):
        inherited = [row["origin"] == "parent" for row in rows if row["table"] in ("joint", side)]
        if not all(inherited):
            spare = [True] * (len(table) - len(inherited))
            masks[table] = torch.tensor(inherited + spare, device=model.device)[:, None]
    return masks
