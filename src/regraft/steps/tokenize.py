"""The `tokenize` step: the ids that the saved tokenizer gives for each set, and their length buckets."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain, compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow.json import ParseOptions, ReadOptions, read_json

from regraft.base.errors import InputError
from regraft.base.processes import in_parallel
from regraft.base.records import Record
from regraft.base.step_folder import read_stats
from regraft.batches.augmenting import Augmentation, Change, plan_augmentation
from regraft.batches.token_store import ID, WEIGHT, PackedPairs, TokenizedPairs, write_tokens
from regraft.config.schema import AugmentConfig, TokenizeConfig
from regraft.corpus.store import DROPPED, StoredSet, read_parts
from regraft.parents.direction import Direction
from regraft.parents.families import FAMILIES, read_config
from regraft.parents.prompt import Tokenizer, truncated
from regraft.realtext.notation import STAND_IN_PIECES
from regraft.realtext.stand_ins import LETTERS, PIECES
from regraft.reports.records import TokenizedSetStats, TokenizeStats, VocabStats
from regraft.vocabulary.hf_tokenizer import StockTokenizer, open_tokenizer
from regraft.vocabulary.tables import SIDES
from regraft.vocabulary.word_cache import Encoder, SourceEncoder, UncachedEncoder

CHUNK_BYTES = 24_000_000
FIELDS = ParseOptions(
    pa.schema(dict.fromkeys(SIDES, pa.string()) | {"line": pa.int32()}), unexpected_field_behavior="ignore"
)
TOO_LONG = "over tokenize.max_length"

log = logging.getLogger(__name__)


class Task(NamedTuple):
    """The work of one process: about `CHUNK_BYTES` of one set."""

    corpus: Path
    vocab: Path
    part: StoredSet
    prefix: str
    max_length: int
    weighted: bool
    augmentation: Augmentation | None


class Encoded(NamedTuple):
    pairs: PackedPairs
    long_lines: list[bytes]
    """A line of `dropped.jsonl` for each pair that is too long."""
    changed: Counter[str]
    """The number of changed pairs, by the kind of change."""


def tokenize(
    cfg: TokenizeConfig,
    max_dropped: float,
    corpus: Path,
    vocab: Path,
    out: Path,
    skip: str | None = None,
    augment: AugmentConfig | None = None,
) -> TokenizeStats:
    """Store the ids of every set but the one with the stem `skip`. A baseline, which is not trained, skips `train`."""
    os.environ["TOKENIZERS_PARALLELISM"] = "false"  # the processes share the cores out
    model_max_length = _tokenizer(vocab).max_length
    config = read_config(vocab / "tokenizer")
    prefix, family = config.get("prefix") or "", FAMILIES[config["model_type"]]
    stats: TokenizeStats = {}
    augment = augment and _with_chosen_shares(augment, vocab)
    notation = PIECES if _tokenizer(vocab).ids.keys() >= set(STAND_IN_PIECES) else LETTERS
    for stem in dict.fromkeys(part.stem for part in read_parts(corpus) if part.stem != skip):
        parts = read_parts(corpus, stem)
        max_length = min(cfg.max_length, model_max_length) if stem == "train" else model_max_length
        weighted = any(part.weighted for part in parts)
        chunks = [chunk for part in parts for chunk in _split_into_chunks(corpus, part)]
        plans = plan_augmentation(augment, corpus, notation) if augment and augment.shares and stem == "train" else {}
        tasks = [Task(corpus, vocab, chunk, prefix, max_length, weighted, plans.get(chunk.name)) for chunk in chunks]
        counts = stats[stem] = TokenizedSetStats(
            pairs=0, dropped=0, cut=0, source_tokens=0, target_tokens=0, buckets={}
        )
        if stem == "train":
            counts["corpora"] = {part.name: 0 for part in parts}
            of_parent = read_stats(vocab, VocabStats)
            counts["taught_before"] = of_parent.get("taught", [])
            if limits := of_parent.get("confidence"):
                counts["confidence_before"] = limits
        if augment and plans:
            counts["augmented"] = dict.fromkeys(augment.shares, 0)
        write_tokens(out, stem, _encode_and_count(tasks, counts, out / DROPPED), family.is_decoder_only)

        dropped, total = counts["dropped"], counts["pairs"] + counts["dropped"]
        if not counts["pairs"] or dropped > max_dropped * total:
            raise InputError(
                f"{dropped:,} of {total:,} training pairs are longer than "
                f"tokenize.max_length={max_length}. Raise it, or clean.max_dropped to go on with the rest."
            )
        if dropped:
            log.warning("Training pairs dropped as longer than tokenize.max_length=%d: %d.", max_length, dropped)
        if cut := counts["cut"]:
            log.warning("Pairs of %s of which the model sees only %d pieces: %d.", stem, model_max_length, cut)
        if changed := counts.get("augmented"):
            log.info("training pairs changed: %s", ", ".join(f"{count:,} ({kind})" for kind, count in changed.items()))
        pairs_by_width = np.bincount(TokenizedPairs(out, stem).widths)
        counts["buckets"] = {str(width): int(pairs_by_width[width]) for width in np.flatnonzero(pairs_by_width)}
    for side in SIDES:  # the rule declares these files, and synthetic pairs come without a test set
        (out / f"test.{side}.ids").touch()
    return stats


def _with_chosen_shares(cfg: AugmentConfig, vocab: Path) -> AugmentConfig:
    choices = read_stats(vocab, VocabStats).get("choices", {})
    unset = [kind for kind, share in vars(cfg).items() if share is None and f"augment.{kind}" in choices]
    return replace(cfg, **{kind: choices[f"augment.{kind}"]["value"] for kind in unset})


def _split_into_chunks(corpus: Path, part: StoredSet) -> Iterator[StoredSet]:
    """Cut a set at the ends of lines into parts of about `CHUNK_BYTES`."""
    with (corpus / f"{part.stem}.jsonl").open("rb") as file:
        start = part.start
        while start < part.end:
            end = min(part.end, file.seek(start + CHUNK_BYTES) + len(file.readline()))
            yield replace(part, start=start, end=end)
            start = end


def _encode_and_count(tasks: list[Task], counts: TokenizedSetStats, dropped: Path) -> Iterator[PackedPairs]:
    """Yield each task's ids in order. On the way, add to the `counts` and to the file of `dropped` pairs."""
    with dropped.open("ab") as file:
        for task, (chunk, long_lines, changed) in zip(tasks, in_parallel(_encode, tasks), strict=True):
            counts["pairs"] += len(chunk.lengths)
            counts["source_tokens"] += int(chunk.lengths[:, 0].sum())
            counts["target_tokens"] += int(chunk.lengths[:, 1].sum())
            for kind, count in changed.items():
                counts["augmented"][kind] = counts["augmented"].get(kind, 0) + count
            if task.part.stem == "train":
                counts["corpora"][task.part.name] += len(chunk.lengths)
                counts["dropped"] += len(long_lines)
                file.writelines(long_lines)
            else:
                counts["cut"] += len(long_lines)
            yield chunk


def _encode(task: Task) -> Encoded:
    """Encode a task's pairs. Those that are too long are left out of train, and truncated in dev and test."""
    part = task.part
    text = part.read(task.corpus)
    table = read_json(pa.BufferReader(text), ReadOptions(use_threads=False, block_size=len(text)), FIELDS)
    sources = table["source"].combine_chunks()
    sides = _encode_pairs(task, sources, table["target"].combine_chunks())

    is_long = _lengths(sides).max(axis=1) > task.max_length
    lines = text.split(b"\n") if task.weighted or task.augmentation or is_long.any() else []
    changed = Counter[str]()
    if task.augmentation:
        changes = [change for change in task.augmentation.changes(part, lines, sources) if not is_long[change.row]]
        sides, changed = _with_changes(task, sides, changes)
    long_lines = [part.dropped(orjson.loads(lines[row]), TOO_LONG) for row in np.flatnonzero(is_long)]
    line_numbers = table["line"].to_numpy()
    if part.stem == "train":
        line_numbers = line_numbers[~is_long]
        sides = [side.filter(~is_long) for side in sides]
    else:
        ends = _tokenizer(task.vocab).end_length, 1
        sides = [_truncated(side, task.max_length, end) for side, end in zip(sides, ends, strict=True)]

    lengths = _lengths(sides)
    weights = b""
    if task.weighted:
        _, target_encoder = _encoders(task.vocab, task.prefix, part.tag, *part.languages)
        kept = zip(compress(lines, ~is_long), lengths[:, 1], strict=True)
        weights = b"".join(_piece_weights(orjson.loads(line), length, target_encoder) for line, length in kept)
    source_ids, target_ids = (b"".join(side.to_pylist()) for side in sides)
    return Encoded(PackedPairs(source_ids, target_ids, lengths, line_numbers.tobytes(), weights), long_lines, changed)


def _encode_pairs(task: Task, sources: Any, targets: Any) -> list[Any]:
    """Encode Arrow arrays of texts as Arrow arrays of packed ids."""
    source_encoder, target_encoder = _encoders(task.vocab, task.prefix, task.part.tag, *task.part.languages)
    return [source_encoder.encode_batch(sources), target_encoder.encode_batch(targets)]


def _with_changes(task: Task, sides: list[Any], changes: list[Change]) -> tuple[list[Any], Counter[str]]:
    """Put changed pairs in the place of their originals, and count them by kind.

    The original stays where the changed pair is too long, or has text that the vocabulary cannot spell.
    """
    if not changes:
        return sides, Counter()
    rows, sources, targets, kinds = zip(*changes, strict=True)
    new_sides = _encode_pairs(task, pa.array(sources), pa.array(targets))
    unknown = _tokenizer(task.vocab).unknown
    is_usable = _lengths(new_sides).max(axis=1) <= task.max_length
    for side in new_sides:
        is_usable &= [unknown not in np.frombuffer(ids, ID) for ids in side.to_pylist()]
    is_replaced = pa.array(np.isin(np.arange(len(sides[0])), np.array(rows)[is_usable]))
    replaced = [
        pc.replace_with_mask(old, is_replaced, new.filter(is_usable)) for old, new in zip(sides, new_sides, strict=True)
    ]
    return replaced, Counter(chain.from_iterable(compress(kinds, is_usable)))


def _truncated(side: Any, max_length: int, end_length: int) -> Any:
    """Cut the long sentences in an Arrow array of packed ids, as the tokenizer's `truncation=True` does."""
    sentences = (np.frombuffer(ids, ID).tolist() for ids in side.to_pylist())
    return pa.array(np.array(truncated(ids, max_length, end_length), ID).tobytes() for ids in sentences)


def _lengths(sides: list[Any]) -> NDArray[np.int32]:
    """Count the tokens in Arrow arrays of packed ids, as [pairs, sides]."""
    return np.column_stack([pc.binary_length(side).to_numpy() // ID.itemsize for side in sides])


def _piece_weights(record: Record, length: int, encoder: Encoder | UncachedEncoder) -> bytes:
    """Give each piece of a target its word's weight times the sentence's. Special tokens get only the sentence's."""

    def token_count(text: str) -> int:
        return len(encoder.whole_text(text)) // ID.itemsize

    weights = np.ones(length, WEIGHT)
    if word_weights := record.get("word_weights"):
        target = record["target"]
        word_ends = [0, *(word.end() for word in re.finditer(r"\S+", target))]
        position = token_count("") - 1  # after any special token in front
        before_end_token = weights[:-1]
        words = zip(word_weights, [0, *word_ends], word_ends, word_ends[1:], strict=False)
        for weight, previous_start, start, end in words:
            # A word has the pieces that it adds to the word before it.
            count = token_count(target[previous_start:end]) - token_count(target[previous_start:start])
            before_end_token[position : position + count] = weight
            position += count
    return bytes((weights * record.get("weight", 1.0)).tobytes())


@lru_cache(1)
def _tokenizer(vocab: Path) -> Tokenizer:
    return open_tokenizer(vocab / "tokenizer")


@lru_cache(2)
def _encoders(
    vocab: Path, prefix: str, tag: str | None, source: str, target: str
) -> tuple[Encoder, Encoder] | tuple[UncachedEncoder, UncachedEncoder]:
    """Return the encoder of each side, for the prompt that the model's family makes for a direction."""
    tokenizer, family = _tokenizer(vocab), FAMILIES[read_config(vocab / "tokenizer")["model_type"]]
    tokens = read_stats(vocab, VocabStats)["language_tags"]
    direction = Direction(tokens.get(source, source), tokens.get(target, target), tag)
    prompt = family.prompt(tokenizer, prefix, direction)
    if isinstance(tokenizer, StockTokenizer):
        return SourceEncoder(tokenizer.stock, prompt), Encoder(tokenizer.stock, "target", prompt.target_token)
    of_stored_source = replace(prompt, tag=None).source_ids  # it starts with the tag already
    return UncachedEncoder(of_stored_source), UncachedEncoder(partial(tokenizer.encode, side="target"))
