"""Computes a model's loss on a data set, overall and for each target piece, for `regraft score`."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from regraft.base.errors import InputError
from regraft.base.language_tags import check_code
from regraft.base.records import Record
from regraft.batches.batching import bucket_widths, make_batches
from regraft.config.datasets import DataSet
from regraft.formats.entry import Entry
from regraft.inference.torch_engine import load_with_tokenizer
from regraft.models.hardware import choose_device, memory_bounded_by
from regraft.models.io import IGNORED_LABEL, Model, explain_load_errors, logits_for, padded, padded_sources
from regraft.parents.direction import Direction
from regraft.parents.model_folder import ModelFolder
from regraft.parents.prompt import Ids, Prompt, Tokenizer
from regraft.vocabulary.hf_tokenizer import StockTokenizer, read_vocabulary
from regraft.vocabulary.tables import SIDES, Vocabulary

CHUNK_PAIRS = 2000
EncodedPair = tuple[Ids, Ids]


def score_model(
    saved: ModelFolder, data: DataSet, entries: Iterable[Entry], prefix: str | None, max_tokens: int
) -> Record:
    """Return the loss, perplexity and accuracy: overall, for inherited and new pieces, and for each piece."""
    model, tokenizer = load_with_tokenizer(saved.path, choose_device())
    if isinstance(tokenizer, StockTokenizer):
        tokenizer.stock.split_special_tokens = True
    with explain_load_errors(str(saved.path)):
        vocabulary = read_vocabulary(saved.path, config=model.config.to_dict())
    if vocabulary.family.has_language_tokens:
        for side, code in zip(SIDES, data.languages, strict=True):
            check_code(f"--{side}-lang", code)
    if prefix is None:
        prefix = getattr(model.config, "prefix", None) or ""
    prompt = vocabulary.family.prompt(tokenizer, prefix, Direction(*data.languages, data.tag), any_script=True)
    table, skipped, pairs = vocabulary.sides["target"].table, Counter[str](), 0
    totals = torch.zeros(3, len(table), dtype=torch.float64)
    for chunk in _encoded_chunks(tokenizer, vocabulary, prompt, iter(entries), skipped):
        pairs += len(chunk)
        widths = bucket_widths(np.array([max(map(len, pair)) for pair in chunk]))
        with memory_bounded_by("--max-tokens"):
            for rows in make_batches(np.arange(len(chunk)), widths, max_tokens):
                _add_to_totals(totals, model, [chunk[row] for row in rows])
    if not pairs:
        raise InputError(f"No pairs to score in {data.path}. Look at it with regraft preview.")

    origins = _origins(saved.experiment)
    counts = totals[0].tolist()
    seen = sorted((index for index, count in enumerate(counts) if count), key=lambda index: -counts[index])
    groups = {origin: [index for index in seen if origins.get(index) == origin] for origin in ("inherited", "new")}
    return {
        "pairs": pairs,
        "skipped": dict(skipped),
        **_figures(totals[:, seen]),
        "origins": {origin: {"pieces": len(ids)} | _figures(totals[:, ids]) for origin, ids in groups.items() if ids},
        "pieces": [
            {"piece": table[index], "origin": origins.get(index)} | _figures(totals[:, [index]]) for index in seen
        ],
    }


def _encoded_chunks(
    tokenizer: Tokenizer, vocabulary: Vocabulary, prompt: Prompt, entries: Iterator[Entry], skipped: Counter[str]
) -> Iterator[list[EncodedPair]]:
    target_start = [] if prompt.target_token is None else [prompt.target_token]
    # A multilingual tokenizer cannot encode a target without a language, so it is encoded as a source and retagged.
    target_side = "source" if vocabulary.family.has_language_tokens else "target"
    while chunk := list(islice(entries, CHUNK_PAIRS)):
        skipped.update(entry.skipped for entry in chunk if entry.skipped)
        if not (chunk := [entry for entry in chunk if not entry.skipped]):
            continue
        sources = [prompt.source_ids(entry.source) for entry in chunk]
        targets = [tokenizer.encode(entry.target, target_side) for entry in chunk]
        fitting = [
            (source, target_start + target[len(target_start) :])
            for source, target in zip(sources, targets, strict=True)
            if max(len(source), len(target)) <= vocabulary.longest
        ]
        skipped += Counter({"longer than the model takes": len(chunk) - len(fitting)})
        if fitting:
            yield fitting


@torch.no_grad()
def _add_to_totals(totals: torch.Tensor, model: Model, pairs: list[EncodedPair]) -> None:
    """Add a batch to `totals`, [3, pieces]: how often each is the label, its summed loss, and how often it is right."""
    source = padded_sources(model, [source for source, _ in pairs])
    labels = padded([target for _, target in pairs], IGNORED_LABEL).to(model.device)
    logits, labels = logits_for(model, source, labels)[labels != IGNORED_LABEL], labels[labels != IGNORED_LABEL]
    losses = cross_entropy(logits, labels, reduction="none")
    by_token = torch.stack([torch.ones_like(losses), losses, logits.argmax(dim=1) == labels])
    totals.index_add_(1, labels.cpu(), by_token.double().cpu())


def _figures(totals: torch.Tensor) -> Record:
    count, loss, right = totals.sum(dim=1).tolist()
    return {
        "count": int(count),
        "loss": loss / count,
        "perplexity": math.exp(min(loss / count, 700)),
        "accuracy": 100 * right / count,
    }


def _origins(experiment: Path) -> dict[int, str]:
    """Say for each target id whether it is inherited or new. Only an experiment or a remap step records that."""
    if not (path := experiment / "rows.jsonl").exists():
        return {}
    with path.open(encoding="utf-8", newline="\n") as file:
        rows = [row for row in map(json.loads, file) if row["table"] != "source"]
    return {index: "inherited" if row["origin"] == "parent" else "new" for index, row in enumerate(rows)}


def format_table(scores: Record, shown: int) -> str:
    """Format a line for the whole set, one for each origin, and one for each origin's `shown` commonest pieces."""
    rows = [("all", "", scores)]
    rows += [(f"{group['pieces']:,} pieces", origin, group) for origin, group in scores["origins"].items()]
    for origin in scores["origins"] or [None]:
        pieces = [piece for piece in scores["pieces"] if piece["origin"] == origin][:shown]
        rows += [(repr(piece["piece"]), origin or "", piece) for piece in pieces]
    lines = [f"{'count':>10} {'loss':>7} {'perplexity':>11} {'accuracy':>9}  {'origin':<10} piece"]
    lines += [
        f"{figures['count']:>10,} {figures['loss']:>7.3f} {figures['perplexity']:>11.5g} {figures['accuracy']:>8.1f}%"
        f"  {origin:<10} {name}"
        for name, origin, figures in rows
    ]
    return "\n".join(lines)
