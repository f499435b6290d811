"""The `tokenize` step: the ids that the saved tokenizer gives for each set, and their length buckets."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import compress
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
from regraft.base.step_folder import STATS
from regraft.batches.token_store import ID, WEIGHT, Chunk, TokenizedPairs, write_tokens
from regraft.config.schema import TokenizeConfig
from regraft.corpus.store import DROPPED, Part, read_parts
from regraft.vocabulary.hf_tokenizer import load_tokenizer
from regraft.vocabulary.tables import SIDES
from regraft.vocabulary.word_cache import Encoder

CHUNK_BYTES = 24_000_000
FIELDS = ParseOptions(
    pa.schema(dict.fromkeys(SIDES, pa.string()) | {"line": pa.int32()}), unexpected_field_behavior="ignore"
)
TOO_LONG = "over tokenize.max_length"

log = logging.getLogger(__name__)


class Task(NamedTuple):
    corpus: Path
    vocab: Path
    part: Part
    prefix: str
    limit: int
    weighted: bool


def tokenize(
    cfg: TokenizeConfig, prefix: str, max_dropped: float, corpus: Path, vocab: Path, out: Path, skip: str | None = None
) -> Record:
    """A baseline has no use for the set `train`, and names it to `skip`."""
    os.environ["TOKENIZERS_PARALLELISM"] = "false"  # the processes share the cores out
    stats, longest = {}, _tokenizer(vocab).model_max_length
    for stem in dict.fromkeys(part.stem for part in read_parts(corpus) if part.stem != skip):
        parts, limit = read_parts(corpus, stem), min(cfg.max_length, longest) if stem == "train" else longest
        weighted = any(part.weighted for part in parts)
        tasks = [
            Task(corpus, vocab, piece, prefix, limit, weighted) for part in parts for piece in _divided(corpus, part)
        ]
        sizes, counts = Counter(dict.fromkeys((part.name for part in parts), 0)), Counter(dropped=0, cut=0)
        lengths = write_tokens(out, stem, _counted(tasks, sizes, counts, out / DROPPED))
        if not len(lengths) or counts["dropped"] > max_dropped * (len(lengths) + counts["dropped"]):
            raise InputError(
                f"{counts['dropped']:,} of {len(lengths) + counts['dropped']:,} training pairs are longer than "
                f"tokenize.max_length={limit}. Raise it, or clean.max_dropped to go on with the rest."
            )
        if counts["dropped"]:
            log.warning("Training pairs dropped as longer than tokenize.max_length=%d: %d.", limit, counts["dropped"])
        if counts["cut"]:
            log.warning("Pairs of %s of which the model sees only %d pieces: %d.", stem, longest, counts["cut"])
        buckets = np.bincount(TokenizedPairs(out, stem).widths)
        source, target = lengths.sum(axis=0).tolist()
        stats[stem] = {
            "pairs": len(lengths),
            **counts,
            "source_tokens": source,
            "target_tokens": target,
            "buckets": {int(width): int(buckets[width]) for width in np.flatnonzero(buckets)},
        } | ({"corpora": dict(sizes)} if stem == "train" else {})
    return stats


def _divided(corpus: Path, part: Part) -> Iterator[Part]:
    with (corpus / f"{part.stem}.jsonl").open("rb") as file:
        start = part.start
        while start < part.end:
            end = min(part.end, file.seek(start + CHUNK_BYTES) + len(file.readline()))
            yield replace(part, start=start, end=end)
            start = end


def _counted(tasks: list[Task], sizes: Counter[str], counts: Counter[str], dropped: Path) -> Iterator[Chunk]:
    with dropped.open("ab") as file:
        for task, (chunk, too_long) in zip(tasks, in_parallel(_encode, tasks), strict=True):
            sizes[task.part.name] += len(chunk.lengths)
            counts["dropped" if task.part.stem == "train" else "cut"] += len(too_long)
            file.writelines(too_long if task.part.stem == "train" else ())
            yield chunk


def _encode(task: Task) -> tuple[Chunk, list[bytes]]:
    """The pairs of a task, and a line of `dropped.jsonl` for each that is too long. Only train loses those."""
    part, text = task.part, task.part.read(task.corpus)
    encoders = [_encoder(task.vocab, *side) for side in zip(SIDES, part.languages, strict=True)]
    table = read_json(pa.BufferReader(text), ReadOptions(use_threads=False, block_size=len(text)), FIELDS)
    sources, targets = (table[side].combine_chunks() for side in SIDES)
    texts = pc.binary_join_element_wise(task.prefix, sources, ""), targets
    sides = [encoder.many(side) for encoder, side in zip(encoders, texts, strict=True)]
    long = _lengths(sides).max(axis=1) > task.limit
    lines = text.split(b"\n") if task.weighted or long.any() else []
    too_long = [part.dropped(orjson.loads(lines[row]), TOO_LONG) for row in np.flatnonzero(long)]
    places = table["line"].to_numpy()
    if part.stem == "train":
        places = places[~long]
        sides = [side.filter(~long) for side in sides]
    else:  # as the tokenizer's own `truncation=True` does: the end-of-sentence token stays
        last, room = -ID.itemsize, (task.limit - 1) * ID.itemsize
        sides = [pa.array(ids[:last][:room] + ids[last:] for ids in side.to_pylist()) for side in sides]
    lengths = _lengths(sides)
    kept = zip(compress(lines, ~long), lengths[:, 1], strict=True) if task.weighted else ()
    weights = b"".join(_piece_weights(orjson.loads(line), length, encoders[1]) for line, length in kept)
    source_ids, target_ids = (b"".join(side.to_pylist()) for side in sides)
    return Chunk(source_ids, target_ids, lengths, places.tobytes(), weights), too_long


def _lengths(sides: list[Any]) -> NDArray[np.int32]:
    return np.column_stack([pc.binary_length(side).to_numpy() // ID.itemsize for side in sides])


def _piece_weights(record: Record, length: int, encoder: Encoder) -> bytes:
    """Each piece has its word's weight. The special tokens have only the sentence's."""
    weights = np.ones(length, WEIGHT)
    if by_word := record.get("word_weights"):
        text = record["target"]
        ends, at = [0, *(word.end() for word in re.finditer(r"\S+", text))], len(encoder.one("")) // ID.itemsize - 1
        # A word has the pieces that it adds to the word before it.
        for weight, before, start, end in zip(by_word, [0, *ends], ends, ends[1:], strict=False):
            count = (len(encoder.one(text[before:end])) - len(encoder.one(text[before:start]))) // ID.itemsize
            weights[:-1][at : at + count] = weight
            at += count
    return bytes((weights * record.get("weight", 1.0)).tobytes())


@lru_cache(1)
def _tokenizer(vocab: Path) -> Any:
    return load_tokenizer(vocab / "tokenizer")


@lru_cache(4)
def _encoder(vocab: Path, side: str, language: str) -> Encoder:
    tokenizer, tag = _tokenizer(vocab), STATS.read(vocab)["language_tags"].get(language)
    return Encoder(tokenizer, side, tag and tokenizer.convert_tokens_to_ids(tag))
