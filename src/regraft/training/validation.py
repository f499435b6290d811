"""Measures a model on dev during its training, and makes the result from the best checkpoints."""

import logging
import math
from copy import deepcopy
from pathlib import Path
from typing import Any

from regraft.base.errors import InputError
from regraft.base.records import Record
from regraft.batches.token_store import TokenizedPairs
from regraft.corpus.store import read_references
from regraft.inference.decoding import aim_at, decode
from regraft.inference.metrics import chrf
from regraft.inference.search import Generate
from regraft.training.checkpoints import Checkpoints
from regraft.training.progress import Progress, standing
from regraft.training.trainer import Learner
from regraft.vocabulary.hf_tokenizer import load_tokenizer

log = logging.getLogger(__name__)


class Judge:
    def __init__(self, learner: Learner, dev: TokenizedPairs, model: Path, corpus: Path | None) -> None:
        """With the `corpus`, it also translates."""
        self.learner, self.dev = learner, dev
        self.references = read_references(corpus / "dev.jsonl") if corpus else None
        self.tokenizer: Any = corpus and load_tokenizer(model)

    def measure(self, step: int) -> Record:
        """On all ranks."""
        if not math.isfinite(loss := self.learner.loss(self.dev)):
            raise InputError(f"The dev loss is {loss} after {step} updates. {self.learner.remedy}")
        return {"dev_loss": loss} | ({"dev_chrf": chrf(self._outputs(), self.references)} if self.references else {})

    def _outputs(self) -> list[str]:
        """By greedy search. The limit keeps the endless outputs of a young model short."""
        model, ranks, dev = self.learner.model, self.learner.ranks, self.dev
        settings = model.generation_config
        model.generation_config = deepcopy(settings)
        longest = min(int(dev.target.lengths(dev.rows).max()) + 2, self.tokenizer.model_max_length)
        model.generation_config.update(max_length=longest)
        aim_at(model, dev.target[0])
        search, sources = Generate(model, self.learner.precision), [dev.source[row] for row in dev.rows]
        outputs = list(decode(search, self.tokenizer, sources, self.learner.max_tokens, ranks.share))
        model.generation_config = settings
        return [output.text for output in sorted(own for share in ranks.gather(outputs) for own in share)]


def load_best(checkpoints: Checkpoints, judge: Judge, progress: Progress) -> Record:
    """Give the model the best checkpoint's weights, or the mean of the best ones. Returns its figures on dev."""
    ranks, wanted = judge.learner.ranks, judge.learner.cfg.average_best
    others = [step for step in progress.leaders(wanted) if step != progress.best_step][: wanted - 1]
    steps = ranks.gather([progress.best_step, *filter(checkpoints.has_weights, others)] if ranks.is_first else [])[0]
    if steps != [progress.step]:
        checkpoints.load_weights(*steps)
    if len(steps) < wanted and progress.step:
        log.warning("There are only %d validated checkpoints to average. Lower train.validate_steps.", len(steps))
    if len(steps) == 1:
        return progress.best
    figures = judge.measure(progress.step)
    log.info("averaged updates %s: dev loss %.3f", ", ".join(map(str, sorted(steps))), figures["dev_loss"])
    if standing(figures) > standing(progress.best):
        log.warning("The average is worse on dev than the best checkpoint. train.average_best=1 gives that one.")
    return figures | {"averaged_steps": sorted(steps)}
