"""Which tensors learn in which update. The rows of new pieces always do."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import torch

from regraft.base.errors import InputError
from regraft.config.schema import TrainConfig
from regraft.corpus.store import read_stored
from regraft.models.io import Model


class Freezing:
    def __init__(self, model: Model, cfg: TrainConfig, rows: Path | None) -> None:
        """`rows` is the file in which `remap` says where each row came from."""
        self.cfg = cfg
        named = dict(model.named_parameters(remove_duplicate=False))
        self.free = {weight for weight in named.values() if weight.requires_grad}
        self.matched = {named[name] for name in matching(named, cfg.freeze or (), "train.freeze")}
        freezes = cfg.freeze or cfg.new_rows_steps or cfg.lora_rank
        self.inherited = _inherited_rows(model, rows) if freezes and rows and rows.exists() else {}
        """[rows, 1] for each table that has new rows."""
        if cfg.new_rows_steps and not self.inherited:
            raise InputError("train.new_rows_steps: this vocabulary adds no rows to a parent's. Unset it.")
        self.whole = self._whole(cfg.new_rows_steps + (cfg.freeze_steps or 0))
        """The tensors of which all rows learn. It starts as in the last phase, which has the most."""
        if not self._whole(cfg.new_rows_steps) and not self.inherited:
            raise InputError("train.freeze leaves nothing to train. Narrow it.")
        self._apply(named.values())

    def enter(self, done: int) -> bool:
        """Set the tensors for the update after `done` others, and say whether that changed any."""
        before, self.whole = self.whole, self._whole(done)
        self._apply(before ^ self.whole)
        return before != self.whole

    def mask_gradients(self) -> None:
        for table, inherited in self.inherited.items():
            if table not in self.whole and table.grad is not None:
                table.grad.masked_fill_(inherited, 0)

    def _whole(self, done: int) -> set[torch.Tensor]:
        since = done - self.cfg.new_rows_steps
        if since < 0:
            return set()
        return self.free - self.matched if since < (self.cfg.freeze_steps or since + 1) else set(self.free)

    def _apply(self, weights: Iterable[torch.Tensor]) -> None:
        for weight in weights:
            weight.requires_grad_(weight in self.whole or weight in self.inherited)


def matching(names: Iterable[str], patterns: Sequence[str], key: str) -> set[str]:
    """Most families start their names with `model.`, which a pattern may leave out. Each pattern must match."""
    short, found = {name: name.removeprefix("model.") for name in names}, set[str]()
    for pattern in patterns:
        own = {name for name in short if fnmatchcase(name, pattern) or fnmatchcase(short[name], pattern)}
        if not own:
            raise InputError(f"{key}: {pattern} matches no name. One is {[*short.values()][len(short) // 3]}.")
        found |= own
    return found


def _inherited_rows(model: Model, rows: Path) -> dict[torch.Tensor, torch.Tensor]:
    records, found = list(read_stored(rows)), {}
    layers = {
        model.get_encoder().embed_tokens: "source",
        model.get_decoder().embed_tokens: "target",
        model.get_output_embeddings(): "target",
    }
    for layer, side in layers.items():
        inherited = [row["origin"] == "parent" for row in records if row["table"] in ("joint", side)]
        if not all(inherited):
            found[layer.weight] = torch.tensor(inherited, device=model.device)[:, None]
    return found
