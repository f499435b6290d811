"""Measures a translation model on dev during its training."""

import logging
import math
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np

from regraft.base.errors import InputError
from regraft.batches.batching import Integers
from regraft.batches.token_store import TokenizedPairs
from regraft.config.schema import COMPETENT_LOSS
from regraft.corpus.store import read_references
from regraft.inference.backend import Backend
from regraft.inference.metrics import chrf
from regraft.inference.torch_backends import Generate, fastest_backend
from regraft.inference.torch_engine import engine_with
from regraft.parents.prompt import Tokenizer
from regraft.training.stats import DevFigures
from regraft.training.trainer import Trainer
from regraft.vocabulary.hf_tokenizer import open_tokenizer

LOSS_SHARE, FEWEST_FOR_LOSS = 0.03, 100
CHRF_SHARE, FEWEST_FOR_CHRF = 0.01, 50
"""A validation takes as many pairs of dev as these shares of all that the training sees, but no fewer than these."""

log = logging.getLogger(__name__)


class Validator:
    """Measures the dev loss, and also chrF if it is given the `corpus` that has the references."""

    def __init__(
        self,
        trainer: Trainer,
        dev_sets: dict[str, TokenizedPairs],
        model_folder: Path,
        corpus: Path | None,
        trained_pairs: int,
    ) -> None:
        """The `dev_sets`, by their stems, count equally in the loss. chrF is that of `dev` alone."""
        self.trainer, self.dev_sets = trainer, dev_sets
        bounded = trained_pairs if trainer.cfg.scale_validation and trained_pairs else math.inf
        for_loss = max(FEWEST_FOR_LOSS, LOSS_SHARE * bounded / len(dev_sets))
        self.loss_rows = {stem: _sample(pairs, for_loss) for stem, pairs in dev_sets.items()}
        self.chrf_rows = _sample(dev_sets["dev"], max(FEWEST_FOR_CHRF, CHRF_SHARE * bounded))
        columns = read_references(corpus / "dev.jsonl") if corpus else []
        self.references = [[column[row] for row in self.chrf_rows] for column in columns]
        self.tokenizer = open_tokenizer(model_folder) if corpus else None
        counts = {"the loss": len(self.loss_rows["dev"])} | ({"chrF": len(self.chrf_rows)} if corpus else {})
        if min(counts.values()) < (size := len(dev_sets["dev"].rows)):
            taken = " and ".join(f"{count:,} for {figure}" for figure, count in counts.items())
            log.info("of the %s pairs of dev, a validation takes %s", f"{size:,}", taken)

    def measure(self, step: int) -> DevFigures:
        """Measure the model as it is after `step` updates. Every rank must call this."""
        losses = {stem: self.trainer.loss(pairs, self.loss_rows[stem]) for stem, pairs in self.dev_sets.items()}
        loss = sum(losses.values()) / len(losses)
        if not math.isfinite(loss):
            if not step and self.trainer.precision != "fp16":
                raise InputError(f"The dev loss is {loss} before any update. Check the parent's weights.")
            raise InputError(f"The dev loss is {loss} after {step} updates. {self.trainer.remedy}")
        figures: DevFigures = {"dev_loss": loss}
        if self.references and self.tokenizer:
            is_lost = self.trainer.cfg.scale_validation and not step and loss >= COMPETENT_LOSS
            figures["dev_chrf"] = chrf(self._translate(self.tokenizer, is_lost), self.references)
        if len(losses) > 1:
            figures["dev_losses"] = losses
        return figures

    def _translate(self, tokenizer: Tokenizer, is_lost: bool) -> list[str]:
        """Translate dev by greedy search, with a tight length limit because a barely trained model may never stop.

        An untrained one that `is_lost` is cut at the mean length, so that it takes as long as a trained one.
        """
        trainer, dev = self.trainer, self.dev_sets["dev"]
        lengths = dev.target.lengths(self.chrf_rows)
        max_length = min(int(lengths.mean() if is_lost else lengths.max()) + 2, tokenizer.max_length)
        engine = engine_with(self._backend(), trainer.model, tokenizer)
        engine = replace(engine, settings=replace(engine.settings, max_length=max_length))
        sources = [dev.source[row] for row in self.chrf_rows]
        # A GPU takes as long for a step of a small batch as of a large one, and halves a batch that does not fit.
        max_tokens = trainer.max_tokens if trainer.device.type == "cpu" else None
        outputs = list(engine.translate_ids(sources, dev.target[0], max_tokens, trainer.ranks.shard))
        all_outputs = [output for shard in trainer.ranks.gather(outputs) for output in shard]
        return [output.text for output in sorted(all_outputs)]

    def _backend(self) -> Backend:
        """Prefer a copy in CTranslate2. But a GPU may lack the room for one, and adapters cannot be converted."""
        trainer = self.trainer
        if trainer.device.type != "cpu" or trainer.cfg.lora_rank:
            return Generate(trainer.model, trainer.precision)
        return fastest_backend(deepcopy(trainer.model), "fp32")


def _sample(pairs: TokenizedPairs, most: float) -> Integers:
    """Return the rows of at most so many pairs, spread evenly from the shortest to the longest."""
    by_length = np.argsort(pairs.target.lengths(pairs.rows), kind="stable")
    count = int(min(most, len(by_length)))
    return np.sort(by_length[(2 * np.arange(count) + 1) * len(by_length) // (2 * count)])
