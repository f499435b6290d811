"""Lets the untouched parent compete with the trained child on dev, and gives the parent if it is better.

The loop compares the child only with its start, which differs from the parent wherever the vocabulary does.
"""

import logging
import shutil
from pathlib import Path
from typing import NamedTuple

import torch

from regraft.base.spacing import evenly_spaced
from regraft.base.storage import remove
from regraft.batches.token_store import TokenizedPairs
from regraft.corpus.store import read_references
from regraft.inference.metrics import chrf
from regraft.inference.torch_engine import fastest_engine, load_with_tokenizer
from regraft.training.stats import Contest

SAMPLE_SIZES, CLEAR_LEAD = (50, 500), 5.0
"""The larger sample of dev is translated only where the smaller leaves less than this much chrF between the two."""
PARENTS_TOKENS = "tokenized"
"""Where the parent has won, a train step has the dev and test sets in the parent's pieces in this folder."""

log = logging.getLogger(__name__)


class Contestant(NamedTuple):
    model: Path
    tokenize: Path


def keep_the_better(parent: Contestant, child: Contestant, corpus: Path, device: torch.device, out: Path) -> Contest:
    """Compare both by greedy search. If the parent wins, it takes the place of the child's model in `out`."""
    references = read_references(corpus / "dev.jsonl")
    total = len(references[0])
    for size in sorted({min(size, total) for size in SAMPLE_SIZES}):
        rows = evenly_spaced(total, size)
        columns = [[column[row] for row in rows] for column in references]
        of_parent, of_child = (chrf(_translate(each, rows, device), columns) for each in (parent, child))
        if abs(of_parent - of_child) >= CLEAR_LEAD:
            break
    scores = f"{size} sentences of dev, the trained model scores chrF {of_child:.1f} and the parent {of_parent:.1f}"
    if of_parent > of_child:
        log.warning("On %s, so the result is the parent as it was.", scores)
        remove(child.model)
        shutil.copytree(parent.model, child.model)
        shutil.copytree(parent.tokenize, out / PARENTS_TOKENS, ignore=_all_but_sets)
    else:
        log.info("on %s", scores)
    return {"sentences": size, "child_chrf": of_child, "parent_chrf": of_parent, "parent_won": of_parent > of_child}


def tokens_for(train: Path | None, tokenize: Path) -> Path:
    """Return the folder whose dev and test sets are in the pieces of a train step's model."""
    return train / PARENTS_TOKENS if train and (train / PARENTS_TOKENS).exists() else tokenize


def _translate(contestant: Contestant, rows: list[int], device: torch.device) -> list[str]:
    dev, (model, tokenizer) = TokenizedPairs(contestant.tokenize, "dev"), load_with_tokenizer(contestant.model, device)
    longest = max(len(dev.target[row]) for row in rows)
    model.generation_config.update(num_beams=1, max_length=min(longest + 10, tokenizer.max_length))
    outputs = fastest_engine(model, tokenizer, "fp32").translate_ids([dev.source[row] for row in rows], dev.target[0])
    return [output.text for output in sorted(outputs)]


def _all_but_sets(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if not name.startswith(("dev.", "test."))]
