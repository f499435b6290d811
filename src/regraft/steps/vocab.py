"""The `vocab` step: the child's tokenizer, and how well it and the parent's fit the corpus."""

import json
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from regraft.base.errors import InputError, suggest
from regraft.base.language_tags import find_tag, new_tag, tags_among
from regraft.base.records import Record
from regraft.config.schema import VocabConfig
from regraft.corpus.fingerprints import warn_of_leaks
from regraft.corpus.store import read_pairs, read_parts, sample_pairs
from regraft.models.io import child_config
from regraft.parents.families import read_config
from regraft.vocabulary import induce
from regraft.vocabulary.coverage import measure_fit
from regraft.vocabulary.hf_tokenizer import read_vocabulary, write_vocabulary
from regraft.vocabulary.segmenter import BYTES, SPACE, Segmenter
from regraft.vocabulary.tables import Side, Vocabulary
from regraft.vocabulary.user_files import read_segmenter

LEARNING_BYTES = 100_000_000
MEASURING_BYTES = 2_000_000
MARIAN_TAG = re.compile(r">>\S+?<<")
"""Starts the source of an OPUS-MT model that has several target languages."""
WHOLE_TAG = re.compile(r"[\W_]\S*[\W_]")
"""A corpus's tag that becomes one piece. A plain word would be cut out of other words too."""

log = logging.getLogger(__name__)


def build_vocab(
    cfg: VocabConfig,
    prefix: str,
    languages: dict[str, str],
    corpus: Path,
    parent: Path,
    out: Path,
    files: dict[str, Path] | None = None,
) -> Record:
    """`languages` are by side, and `files` by side or as `both`. The folder gets the child's `config.json` too."""
    old, config = read_vocabulary(parent / "model"), read_config(parent / "model")
    warn_of_leaks(parent, corpus)
    parts = read_parts(corpus)
    starts = list(dict.fromkeys(prefix + (part.tag or "") for part in parts if part.stem == "train"))
    _check_prefix(prefix, starts, config.get("prefix"), old)
    language_tags = _language_tags(old, languages, [code for part in parts for code in part.languages])
    base = replace(
        old,
        sides={
            side: replace(own, first=language_tags.get(languages[side], own.first)) for side, own in old.sides.items()
        },
        specials=list(dict.fromkeys([*old.specials, *language_tags.values()])),
        separate=old.separate if cfg.separate is None else cfg.separate,
    )
    marian_tags = [tag[0] for start in starts if old.family.two_sided and (tag := MARIAN_TAG.match(start))]
    reserved = list(dict.fromkeys([*base.essentials, *language_tags.values(), *marian_tags]))
    tags = [part.tag for part in parts if part.tag and WHOLE_TAG.fullmatch(part.tag) and part.tag not in marian_tags]
    cfg = replace(cfg, extra_tokens=" ".join(dict.fromkeys([*cfg.extra_tokens.split(), *tags])))
    for token in cfg.extra_tokens.split():
        if token in {*old.specials, *reserved, *BYTES} or SPACE in token:
            key = "A corpus's tag" if token in tags else "vocab.extra_tokens"
            raise InputError(f"{key}: {token} has a meaning of its own to the tokenizer. Choose another.")
    texts = partial(_texts, corpus, prefix, bool(marian_tags))
    sides: dict[str, Side] = {}
    for group in base.groups:
        file = next((path for role, path in (files or {}).items() if role in ("both", *group)), None)
        applies = cfg.side in ("both", *group)
        sides |= _build_table(cfg if applies else replace(cfg, mode="keep"), base, group, reserved, texts, file)
    new = base.with_sides(sides)
    _check_extra_tokens(cfg.extra_tokens.split(), new)

    write_vocabulary(new, out / "tokenizer")
    (out / "tokenizer" / "config.json").write_text(json.dumps(child_config(config, new, prefix), indent=2))
    return measure_fit(old, new, sample_pairs(corpus, MEASURING_BYTES)) | {"language_tags": language_tags}


def _texts(corpus: Path, prefix: str, marian_tags: bool, sides: Sequence[str], everything: bool) -> Iterator[str]:
    for source, target in read_pairs(corpus / "train.jsonl") if everything else sample_pairs(corpus, LEARNING_BYTES):
        source = MARIAN_TAG.sub("", prefix + source, count=1) if marian_tags else prefix + source
        yield from (source if side == "source" else target for side in sides)


def _build_table(
    cfg: VocabConfig,
    old: Vocabulary,
    group: Sequence[str],
    reserved: Sequence[str],
    texts: Callable[[Sequence[str], bool], Iterable[str]],
    file: Path | None,
) -> dict[str, Side]:
    """The sides of one table."""
    # A joint Marian table has a segmenter for each side, until it is replaced.
    one = cfg.mode == "replace" or old.sides[group[0]].segmenter is old.sides[group[-1]].segmenter
    units = [group] if one else [[side] for side in group]
    size = (cfg.size - len(reserved) - len(BYTES)) // len(units) + len(BYTES)
    segmenters: dict[str, Segmenter] = {}
    for unit in units:
        segmenter = _segmenter(cfg, old.sides[unit[0]].segmenter, partial(texts, unit), size, file)
        segmenters |= dict.fromkeys(unit, segmenter.restricted(segmenter.scores.keys() - {*old.specials, *reserved}))

    pieces = dict.fromkeys(piece for segmenter in segmenters.values() for piece in segmenter.scores)
    table = list(old.sides[group[0]].table)
    if cfg.mode == "replace":
        table = []
    elif cfg.mode == "trim":
        table = [token for token in table if token in pieces or token in reserved]
    if cfg.mode in ("keep", "trim") and old.family.two_sided:
        # Marian's SentencePiece models know pieces that have no row. They stay unknown.
        pieces = dict.fromkeys(cfg.extra_tokens.split())
    table += [*reserved, *pieces]
    return {side: replace(old.sides[side], segmenter=segmenters[side], table=table) for side in group}


def _segmenter(
    cfg: VocabConfig, old: Segmenter, texts: Callable[[bool], Iterable[str]], size: int, file: Path | None
) -> Segmenter:
    whole = cfg.extra_tokens.split()
    if cfg.mode == "keep":
        return old.keeping_whole(whole)
    if cfg.mode == "trim":
        return induce.trimmed(old.keeping_whole(whole), texts(True)).keeping_whole(whole)
    if file is None:
        return (induce.merged if cfg.mode == "merge" else induce.learnt)(old, list(texts(False)), size, whole)
    own = read_segmenter(file)
    if cfg.mode == "merge":
        pieces = {old.notation(piece): score for piece, score in own.scores.items() if piece not in BYTES}
        return induce.merged_with(old, pieces).keeping_whole(whole)
    return own.keeping_whole(whole)


def _language_tags(old: Vocabulary, languages: dict[str, str], others: Sequence[str]) -> dict[str, str]:
    """The tag of each language by its code, for the families that have them."""
    if old.family.first_token != "language":
        return {}
    if not (known := tags_among(old.specials)):
        raise InputError(f"parent.model: the tokenizer has no language tags, as one of {old.family.name} must.")
    tags, hints = {}, {code: f" remap.{side}_like names a related one." for side, code in languages.items()}
    for code in dict.fromkeys([*languages.values(), *others]):
        tags[code] = find_tag(code, known) or new_tag(code, known)
        if tags[code] not in known:
            log.warning("The parent lacks %s, which gets the tag %s.%s", code, tags[code], hints.get(code, ""))
    return tags


def _check_prefix(prefix: str, starts: Sequence[str], trained_with: str | None, old: Vocabulary) -> None:
    """`starts` are what stands before the sources of each corpus."""
    tags = [token for token in old.sides["source"].table if MARIAN_TAG.fullmatch(token)]
    given = [tag[0] if (tag := MARIAN_TAG.match(start)) else "" for start in starts]
    if tags and (unknown := [tag for tag in given if tag not in tags]):
        hint = suggest(unknown[0], tags, f"One of them is {tags[0]}.")
        log.warning("parent.prefix starts with none of the parent's tags for a target language. %s", hint)
    elif trained_with and trained_with.strip() and trained_with != prefix:
        log.warning("The parent was trained with parent.prefix=%r, and the child gets %r.", trained_with, prefix)


def _check_extra_tokens(tokens: Sequence[str], new: Vocabulary) -> None:
    for token in tokens:
        for side in new.sides.values():
            backend = side.segmenter.tokenizer
            encoding = backend.encode(f"1{token}1")
            if token not in encoding.tokens or token not in backend.decode(encoding.ids):
                raise InputError(
                    f"vocab.extra_tokens: {token} cannot stay whole, because this tokenizer rewrites it. "
                    "Choose another."
                )
