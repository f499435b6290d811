"""`regraft score`: a model's loss on a data set, in all and for each target piece. Nothing is trained."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from regraft.base.errors import InputError
from regraft.base.language_tags import check_code, find_tag, tags_among
from regraft.base.records import Record
from regraft.batches.batching import bucket_widths, cut
from regraft.config.datasets import DataSet
from regraft.formats.entry import Entry
from regraft.models.hardware import choose_device, memory_bounded_by
from regraft.models.io import IGNORED, Model, load_model, loading, logits_for
from regraft.vocabulary.hf_tokenizer import encode, load_tokenizer, read_vocabulary
from regraft.vocabulary.tables import SIDES, Vocabulary

CHUNK = 2000
Ids = tuple[list[int], list[int]]


def score_model(folder: Path, data: DataSet, entries: Iterable[Entry], prefix: str | None, max_tokens: int) -> Record:
    with loading(str(folder)):
        model, tokenizer = load_model(folder).to(choose_device()).eval(), load_tokenizer(folder)
        vocabulary = read_vocabulary(folder, config=model.config.to_dict())
    prefix = (getattr(model.config, "prefix", None) or "") if prefix is None else prefix
    table, skipped, pairs = vocabulary.sides["target"].table, Counter[str](), 0
    totals = torch.zeros(3, len(table), dtype=torch.float64)
    for chunk in _encoded(tokenizer, vocabulary, data, prefix + (f"{data.tag} " if data.tag else ""), entries, skipped):
        pairs += len(chunk)
        widths = bucket_widths(np.array([max(map(len, pair)) for pair in chunk]))
        with memory_bounded_by("--max-tokens"):
            for rows in cut(np.arange(len(chunk)), widths, max_tokens):
                _add(totals, model, [chunk[row] for row in rows])
    if not pairs:
        raise InputError(f"No pairs to score in {data.path}. Look at it with regraft preview.")

    origins = _origins(folder)
    seen = sorted(totals[0].nonzero().ravel().tolist(), key=lambda index: -totals[0, index].item())
    groups = {origin: [index for index in seen if origins.get(index) == origin] for origin in ("inherited", "new")}
    return {
        "pairs": pairs,
        "skipped": dict(skipped),
        **_figures(totals[:, seen]),
        "origins": {origin: {"pieces": len(own)} | _figures(totals[:, own]) for origin, own in groups.items() if own},
        "pieces": [
            {"piece": table[index], "origin": origins.get(index)} | _figures(totals[:, [index]]) for index in seen
        ],
    }


def _encoded(
    tokenizer: Any, vocabulary: Vocabulary, data: DataSet, prefix: str, entries: Iterable[Entry], skipped: Counter[str]
) -> Iterator[list[Ids]]:
    tokenizer.split_special_tokens = True
    firsts, rest = _language_ids(vocabulary, data), iter(entries)
    # A parent's own tokenizer encodes a target only once it has been told the language, and that is put in below.
    target_side = "target" if vocabulary.family.two_sided else "source"
    while chunk := list(islice(rest, CHUNK)):
        skipped.update(entry.skipped for entry in chunk if entry.skipped)
        if not (chunk := [entry for entry in chunk if not entry.skipped]):
            continue
        sources = encode(tokenizer, [prefix + entry.source for entry in chunk], "source")
        targets = encode(tokenizer, [entry.target for entry in chunk], target_side)
        fitting = [
            (firsts[0] + source[len(firsts[0]) :], firsts[1] + target[len(firsts[1]) :])
            for source, target in zip(sources, targets, strict=True)
            if max(len(source), len(target)) <= vocabulary.longest
        ]
        skipped += Counter({"longer than the model takes": len(chunk) - len(fitting)})
        if fitting:
            yield fitting


def _language_ids(vocabulary: Vocabulary, data: DataSet) -> list[list[int]]:
    """For each side, the id of its language's tag, if the family has those."""
    if vocabulary.family.first_token != "language":
        return [[], []]
    tags, ids = tags_among(vocabulary.specials), []
    for side, code in zip(SIDES, data.languages, strict=True):
        check_code(f"--{side}-lang", code)
        if not (tag := find_tag(code, tags)):
            raise InputError(f"--{side}-lang: the model has no tag for {code}. It has {', '.join(tags)}.")
        ids.append([vocabulary.sides[side].ids[tag]])
    return ids


@torch.no_grad()
def _add(totals: torch.Tensor, model: Model, pairs: list[Ids]) -> None:
    """`totals` are [3, pieces]: how often each is the label, its summed loss, and how often it is the best guess."""
    source, labels = (
        pad_sequence([torch.tensor(ids) for ids in side], True, pad).to(model.device)
        for side, pad in zip(zip(*pairs, strict=True), (model.config.pad_token_id, IGNORED), strict=True)
    )
    logits, labels = logits_for(model, source, labels)[labels != IGNORED], labels[labels != IGNORED]
    losses = cross_entropy(logits, labels, reduction="none")
    found = torch.stack([torch.ones_like(losses), losses, logits.argmax(dim=1) == labels])
    totals.index_add_(1, labels.cpu(), found.double().cpu())


def _figures(totals: torch.Tensor) -> Record:
    count, loss, right = totals.sum(dim=1).tolist()
    return {
        "count": int(count),
        "loss": loss / count,
        "perplexity": math.exp(min(loss / count, 700)),
        "accuracy": 100 * right / count,
    }


def _origins(folder: Path) -> dict[int, str]:
    """By the target's ids. Only an experiment's folder, or that of a remap step, knows them."""
    if not (path := folder.parent / "rows.jsonl").exists():
        return {}
    with path.open(encoding="utf-8", newline="\n") as file:
        rows = [row for row in map(json.loads, file) if row["table"] != "source"]
    return {index: "inherited" if row["origin"] == "parent" else "new" for index, row in enumerate(rows)}


def as_table(scores: Record, shown: int) -> str:
    """The whole, the origins, and the commonest pieces of each origin."""
    rows = [
        ("all", "", scores),
        *((f"{own['pieces']:,} pieces", origin, own) for origin, own in scores["origins"].items()),
    ]
    for origin in scores["origins"] or [None]:
        pieces = [own for own in scores["pieces"] if own["origin"] == origin][:shown]
        rows += [(repr(own["piece"]), origin or "", own) for own in pieces]
    lines = [f"{'count':>10} {'loss':>7} {'perplexity':>11} {'accuracy':>9}  {'origin':<10} piece"]
    lines += [
        f"{own['count']:>10,} {own['loss']:>7.3f} {own['perplexity']:>11.5g} {own['accuracy']:>8.1f}%"
        f"  {origin:<10} {name}"
        for name, origin, own in rows
    ]
    return "\n".join(lines)
