"""Measures a translation model on dev during its training."""

import math
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from regraft.base.errors import InputError
from regraft.batches.token_store import TokenizedPairs
from regraft.corpus.store import read_references
from regraft.inference.backend import Backend
from regraft.inference.metrics import chrf
from regraft.inference.torch_backends import Generate, fastest_backend
from regraft.inference.torch_engine import engine_with
from regraft.training.stats import DevFigures
from regraft.training.trainer import Trainer
from regraft.vocabulary.hf_tokenizer import StockTokenizer, load_tokenizer


class Validator:
    """Measures the dev loss, and also chrF if it is given the `corpus` that has the references."""

    def __init__(
        self, trainer: Trainer, dev_sets: dict[str, TokenizedPairs], model_folder: Path, corpus: Path | None
    ) -> None:
        """The `dev_sets`, by their stems, count equally in the loss. chrF is that of `dev` alone."""
        self.trainer, self.dev_sets = trainer, dev_sets
        self.references = read_references(corpus / "dev.jsonl") if corpus else None
        self.tokenizer = StockTokenizer(load_tokenizer(model_folder)) if corpus else None

    def measure(self, step: int) -> DevFigures:
        """Measure the model as it is after `step` updates. Every rank must call this."""
        losses = {stem: self.trainer.loss(pairs) for stem, pairs in self.dev_sets.items()}
        loss = sum(losses.values()) / len(losses)
        if not math.isfinite(loss):
            if not step and self.trainer.precision != "fp16":
                raise InputError(f"The dev loss is {loss} before any update. Check the parent's weights.")
            raise InputError(f"The dev loss is {loss} after {step} updates. {self.trainer.remedy}")
        figures: DevFigures = {"dev_loss": loss}
        if self.references and self.tokenizer:
            figures["dev_chrf"] = chrf(self._translate(self.tokenizer), self.references)
        if len(losses) > 1:
            figures["dev_losses"] = losses
        return figures

    def _translate(self, tokenizer: StockTokenizer) -> list[str]:
        """Translate dev by greedy search, with a tight length limit because a barely trained model may never stop."""
        trainer, dev = self.trainer, self.dev_sets["dev"]
        max_length = min(int(dev.target.lengths(dev.rows).max()) + 2, tokenizer.max_length)
        engine = engine_with(self._backend(), trainer.model, tokenizer)
        engine = replace(engine, settings=replace(engine.settings, max_length=max_length))
        sources = [dev.source[row] for row in dev.rows]
        outputs = list(engine.translate_ids(sources, dev.target[0], trainer.max_tokens, trainer.ranks.shard))
        all_outputs = [output for shard in trainer.ranks.gather(outputs) for output in shard]
        return [output.text for output in sorted(all_outputs)]

    def _backend(self) -> Backend:
        """Prefer a copy in CTranslate2. But a GPU may lack the room for one, and adapters cannot be converted."""
        trainer = self.trainer
        if trainer.device.type != "cpu" or trainer.cfg.lora_rank:
            return Generate(trainer.model, trainer.precision)
        return fastest_backend(deepcopy(trainer.model), "fp32")
