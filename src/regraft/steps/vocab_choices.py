"""Chooses how the child gets its vocabulary, from what the parent can do and spell."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from regraft.base.choices import Choices
from regraft.config.schema import USUAL_PIECES, VocabConfig
from regraft.corpus.scarcity import find_scarcity
from regraft.corpus.store import read_parts, sample_pairs
from regraft.realtext.notation import STAND_IN_PIECES
from regraft.reports.records import ProbeStats
from regraft.steps import denoising
from regraft.vocabulary.tables import Vocabulary

SAMPLE_BYTES = 100_000_000
SCARCE_BYTES_PER_PIECE = 275


def choose_vocab(
    cfg: VocabConfig,
    probe: ProbeStats | None,
    parent: Vocabulary,
    corpus: Path,
    stand_ins: bool,
    has_monolingual_text: bool,
    choices: Choices,
) -> VocabConfig:
    """Return the settings with a mode, and with a size if that mode learns pieces.

    A child that will be taught `stand_ins` gets pieces for them, unless the user has fixed what pieces it has.
    """
    is_fixed = cfg.mode in ("keep", "trim") or cfg.extra_tokens or cfg.file or cfg.source_file or cfg.target_file
    added: dict[str, Sequence[str]] = {}
    if cfg.mode is None:
        cfg = choices.fill(cfg, "vocab.mode", *_mode(cfg, probe, parent, corpus))
        if cfg.mode == "keep" and not parent.chat and (lacking := _lacking_characters(parent, corpus)):
            added["the characters of the training pairs that the parent cannot spell"] = lacking
    segmenter = parent.sides["source"].segmenter
    if stand_ins and not is_fixed and cfg.side == "both" and not (segmenter.has_only_bytes or segmenter.words):
        added["a piece for each stand-in of a placeholder or a tag"] = STAND_IN_PIECES
    may_add_tag = has_monolingual_text and not is_fixed and cfg.side == "both"
    scarcity = find_scarcity(corpus) if cfg.mode == "replace" and (may_add_tag or cfg.size is None) else None
    if scarcity and may_add_tag:
        added["the tag of monolingual sentences that the child learns to restore"] = [denoising.TAG]
    if added:
        tokens = choices.make("vocab.extra_tokens", " ".join(chain(*added.values())), ", and ".join(added))
        cfg = replace(cfg, extra_tokens=tokens)
    if scarcity and cfg.size is None:
        reason = f"{scarcity.reason}, so a piece must be common to be learnt"
        cfg = choices.fill(cfg, "vocab.bytes_per_piece", SCARCE_BYTES_PER_PIECE, reason)
    if cfg.mode in ("replace", "merge"):
        cfg = choices.fill(
            cfg, "vocab.size", USUAL_PIECES, "the most that is learnt unasked; a small corpus gets fewer"
        )
    return cfg


def choose_prefix(cfg: VocabConfig, probe: ProbeStats | None, choices: Choices) -> str:
    if probe and probe["prefix"] and cfg.mode != "replace":
        return choices.make("parent.prefix", probe["prefix"], "the parent's own way of being asked for this pair")
    return choices.make("parent.prefix", "", "no prompt of the parent's applies")


def _mode(cfg: VocabConfig, probe: ProbeStats | None, parent: Vocabulary, corpus: Path) -> tuple[str, str]:
    """Return the mode, and the reason for it."""
    segmenter = parent.sides["source"].segmenter
    if replace(cfg, extra_tokens="") != VocabConfig():
        return "replace", "other keys of vocab ask for a new vocabulary"
    if segmenter.has_only_bytes and not cfg.extra_tokens:
        return "keep", "the parent has only ever read bytes"
    if not probe:
        return "replace", "the parent does not claim to translate this pair"
    if probe["skill"] != "translates":
        return "replace" if probe["skill"] == "none" else "merge", probe["finding"]
    if len({tuple(part.languages) for part in read_parts(corpus, "train")}) > 1:
        return "merge", f"{probe['finding']}, and the corpora have other directions too"
    # Characters are added as extra tokens, which would cut a vocabulary of whole words apart.
    if segmenter.words or cfg.extra_tokens:
        return "merge", f"{probe['finding']}, and gets the pieces that it lacks"
    return "keep", probe["finding"]


def _lacking_characters(parent: Vocabulary, corpus: Path) -> list[str]:
    """List the characters of the training pairs that the parent reads as unknown, as its tokenizer normalises them."""
    characters = set[str]().union(*(pair.source + pair.target for pair in sample_pairs(corpus, SAMPLE_BYTES)))
    lacking = set[str]()
    for side in parent.sides.values():
        normalizer = side.segmenter.tokenizer.normalizer
        read = {each for char in characters for each in (normalizer.normalize_str(char) if normalizer else char)}
        lacking.update(side.count(sorted(read))[1])
    return sorted(char for char in lacking if not any(char in side.ids for side in parent.sides.values()))
