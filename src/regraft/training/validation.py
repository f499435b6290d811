"""Measures a translation model on dev during its training."""

import math
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

from regraft.base.errors import InputError
from regraft.batches.token_store import TokenizedPairs
from regraft.corpus.store import read_references
from regraft.inference.decoding import decode
from regraft.inference.metrics import chrf
from regraft.inference.search import Generate, Search, fastest_search
from regraft.training.progress import DevFigures
from regraft.training.trainer import Trainer
from regraft.vocabulary.hf_tokenizer import load_tokenizer


class Validator:
    """Measures the dev loss, and also chrF if it is given the `corpus` that has the references."""

    def __init__(
        self,
        trainer: Trainer,
        dev: TokenizedPairs,
        model_folder: Path,
        corpus: Path | None,
        further: Mapping[str, TokenizedPairs] | None = None,
    ) -> None:
        """`further` dev sets, by their stems, count in the loss as much as `dev` does. chrF is that of `dev` alone."""
        self.trainer, self.dev, self.further = trainer, dev, further or {}
        self.references = read_references(corpus / "dev.jsonl") if corpus else None
        self.tokenizer: Any = load_tokenizer(model_folder) if corpus else None

    def measure(self, step: int) -> DevFigures:
        """Measure the model as it is after `step` updates. Every rank must call this."""
        losses = {stem: self.trainer.loss(pairs) for stem, pairs in {"dev": self.dev, **self.further}.items()}
        loss = sum(losses.values()) / len(losses)
        if not math.isfinite(loss):
            if not step and self.trainer.precision != "fp16":
                raise InputError(f"The dev loss is {loss} before any update. Check the parent's weights.")
            raise InputError(f"The dev loss is {loss} after {step} updates. {self.trainer.remedy}")
        figures: DevFigures = {"dev_loss": loss}
        if self.references:
            figures["dev_chrf"] = chrf(self._translate(), self.references)
        if self.further:
            figures["dev_losses"] = losses
        return figures

    def _translate(self) -> list[str]:
        """Translate dev by greedy search, with a tight length limit because a barely trained model may never stop."""
        trainer, dev = self.trainer, self.dev
        max_length = min(int(dev.target.lengths(dev.rows).max()) + 2, self.tokenizer.model_max_length)
        search = self._search().with_settings(max_length=max_length).starting_with(dev.target[0][0])
        sources = [dev.source[row] for row in dev.rows]
        outputs = list(decode(search, self.tokenizer, sources, trainer.max_tokens, trainer.ranks.shard))
        all_outputs = [output for shard in trainer.ranks.gather(outputs) for output in shard]
        return [output.text for output in sorted(all_outputs)]

    def _search(self) -> Search:
        """Prefer a copy in CTranslate2. But a GPU may lack the room for one, and adapters cannot be converted."""
        trainer = self.trainer
        if trainer.device.type != "cpu" or trainer.cfg.lora_rank:
            return Generate(trainer.model, trainer.precision)
        return fastest_search(deepcopy(trainer.model), "fp32")
