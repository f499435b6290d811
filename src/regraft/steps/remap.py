"""The `remap` step: the parent's checkpoint, rewritten for the child's vocabulary and saved with its tokenizer."""

import json
import logging
import shutil
from collections import Counter
from itertools import chain
from pathlib import Path

from regraft.base.choices import Choices
from regraft.base.errors import InputError
from regraft.base.language_tags import find_tag, tags_among
from regraft.config.schema import RemapConfig
from regraft.corpus.store import Pair, main_languages, read_parts, sample_pairs
from regraft.models.graft.blends import by_alignment, by_spelling, newer_side
from regraft.models.graft.layers import choose_layers, with_layers
from regraft.models.graft.rows import Rows, remap_tensors, rows_by_side
from regraft.models.io import read_weights, write_checkpoint
from regraft.models.scratch import new_weights
from regraft.realtext.notation import lookalikes
from regraft.reports.records import RemapStats, TableStats
from regraft.steps.remap_choices import choose_depth
from regraft.steps.stats import is_new_network
from regraft.vocabulary.chat import SEPARATOR
from regraft.vocabulary.hf_tokenizer import read_vocabulary
from regraft.vocabulary.segmenter import SPACE
from regraft.vocabulary.tables import SIDES, Vocabulary

ALIGNMENT_SAMPLE_BYTES = 10_000_000

log = logging.getLogger(__name__)


def remap(cfg: RemapConfig, seed: int | None, corpus: Path, parent: Path, vocab: Path, out: Path) -> RemapStats:
    """Write the untrained child to `out/model`, and the origin of each of its rows to `out/rows.jsonl`."""
    parent_vocab, child_vocab = read_vocabulary(parent / "model"), read_vocabulary(vocab / "tokenizer")
    shutil.copytree(vocab / "tokenizer", out / "model")
    choices = Choices()
    cfg = choose_depth(cfg, corpus, vocab, choices)
    layers = choose_layers(out / "model", {"encoder": cfg.encoder_layers, "decoder": cfg.decoder_layers})
    for stack, kept in layers.items():
        log.info("the %s keeps the layers %s, counted from 0", stack, ", ".join(map(str, kept)))
    if is_new_network(parent):
        write_checkpoint(new_weights(out / "model", seed or 0), child_vocab, out / "model")
        return {"tables": {}, "new_side": None, "choices": choices}

    rows = rows_by_side(parent_vocab, child_vocab, cfg.init)
    new_side = None
    # The rows of separate tables have nothing in common, so one side's cannot describe the other's.
    if cfg.init == "align" and not parent_vocab.separate:
        new_side = _blend_by_alignment(rows, corpus, parent_vocab, child_vocab)
    for table in rows.values():
        if cfg.init in ("align", "subword"):
            _blend_stand_ins(table)
        table.borrow()
    _blend_new_tags(rows["source"], parent_vocab, child_vocab, {"source": cfg.source_like, "target": cfg.target_like})
    parent_tensors = with_layers(read_weights(parent / "model"), layers)
    child_tensors = remap_tensors(parent_tensors, child_vocab, rows, seed or 0)
    write_checkpoint(child_tensors, child_vocab, out / "model")

    stats: dict[str, TableStats] = {}
    names = child_vocab.family.tables
    with (out / "rows.jsonl").open("w", encoding="utf-8") as file:
        for group in child_vocab.side_groups:
            name = group[0] if child_vocab.separate else "joint"
            table = rows[group[0]]
            for index in range(len(table.tokens)):
                file.write(json.dumps({"table": name, **table.describe(index)}, ensure_ascii=False) + "\n")
            own = names.encoder if name == "source" else names.decoder
            before, after = (each[own if own in each else names.shared] for each in (parent_tensors, child_tensors))
            stats[name] = {**table.counts(), "examples": table.examples(before, after)}
            origins = ", ".join(f"{origin}: {count:,}" for origin, count in stats[name]["origins"].items())
            log.info("%s rows from %s", name, origins)
    return {"tables": stats, "new_side": new_side, "choices": choices}


def _blend_by_alignment(rows: dict[str, Rows], corpus: Path, parent: Vocabulary, child: Vocabulary) -> str:
    """Blend the rows of the side that is new to the parent from their translations, and return that side."""
    new_side, pairs = _pairs_to_align(corpus, parent, child)
    [known_side] = set(SIDES) - {new_side}
    new_rows, known_rows = rows[new_side], rows[known_side]
    texts = {side: [getattr(pair, side) for pair in pairs] for side in SIDES}
    child_ids = {side: child.sides[side].encode(texts[side]) for side in SIDES}
    known_side_counts = Counter(chain.from_iterable(child_ids[known_side]))

    unspelt_tokens = sum(known_side_counts[index] for index in known_rows.unspelt)
    if unspelt_tokens <= known_side_counts.total() / 2:
        parent_ids = parent.sides[known_side].encode(texts[known_side])
    else:
        # The parent reads neither side. This one borrows rows, and the pieces that lend them stand in for its text.
        known_rows.borrow(among=known_side_counts)
        parent_ids = [
            [parent_id for index in sentence for parent_id in known_rows.made_of(index)]
            for sentence in child_ids[known_side]
        ]
    spellings = {index: new_rows.made_of(index) for index in new_rows.added}
    blends = by_alignment(spellings, child_ids[new_side], parent_ids, {} if child.separate else known_side_counts)
    new_rows.set_blends("align", blends)
    return new_side


def _blend_stand_ins(rows: Rows) -> None:
    """Spelt out, their names would all give much the same row, and the child would mix them up."""
    like = {piece: text.replace(" ", SPACE) for piece, text in lookalikes().items()} | {SEPARATOR: "\n"}
    texts = {index: like[rows.tokens[index]] for index in rows.added if rows.tokens[index] in like}
    rows.set_blends(
        "subword", by_spelling({i: rows.parent.segmenter.notation(t) for i, t in texts.items()}, rows.parent)
    )


def _pairs_to_align(corpus: Path, parent: Vocabulary, child: Vocabulary) -> tuple[str, list[Pair]]:
    """Return the side that is new to the parent, and a sample of pairs to align.

    The sample comes from every corpus that has the experiment's language on the other side.
    """
    languages = main_languages(corpus)
    parts = [part for part in read_parts(corpus, "train") if part.end > part.start]
    main_parts = [part for part in parts if part.languages == languages]
    pairs = sample_pairs(corpus, ALIGNMENT_SAMPLE_BYTES, main_parts)
    new_side = newer_side(parent, child, pairs[:: len(pairs) // 2000 + 1])
    known_index = 1 - SIDES.index(new_side)
    usable_parts = [part for part in parts if part.languages[known_index] == languages[known_index]]
    if usable_parts != main_parts:
        pairs = sample_pairs(corpus, ALIGNMENT_SAMPLE_BYTES, usable_parts)
    return new_side, pairs


def _blend_new_tags(rows: Rows, parent: Vocabulary, child: Vocabulary, related_codes: dict[str, str | None]) -> None:
    """Start each new language tag as the tag of its side's related language.

    Where none is named, it starts as the parent's tag for another script or region of it, or as the mean of all tags.
    """
    parent_tags = tags_among(parent.specials)
    ids = child.sides["source"].ids
    averaged_tags = {
        tag: [own] if (own := find_tag(tag, parent_tags, any_script=True)) else parent_tags
        for tag in tags_among(child.specials)
        if ids[tag] in rows.added
    }
    unclaimed = set(averaged_tags)
    for side, code in reversed(related_codes.items()):  # the target's wins a tag that both sides have
        if not code:
            continue
        side_tag = str(child.sides[side].first_token)
        if side_tag not in unclaimed:
            reason = "remap.target_like starts" if side_tag in averaged_tags else "the parent has"
            log.warning("remap.%s_like has no effect, because %s the tag %s. Unset it.", side, reason, side_tag)
            continue
        if not (related_tag := find_tag(code, parent_tags, any_script=True)):
            raise InputError(f"remap.{side}_like: the parent lacks {code} too. It has {', '.join(parent_tags)}.")
        averaged_tags[side_tag] = [related_tag]
        unclaimed.remove(side_tag)
    for new_tag, tags in averaged_tags.items():
        rows.set_blends("language", {ids[new_tag]: {rows.parent.ids[tag]: 1 / len(tags) for tag in tags}})
