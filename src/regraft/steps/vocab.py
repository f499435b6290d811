"""The `vocab` step: the child's tokenizer, and how well it and the parent's fit the corpus."""

import logging
import re
import string
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from regraft.base.choices import Choices
from regraft.base.errors import InputError, suggest
from regraft.base.language_codes import are_one_target
from regraft.base.language_tags import choose_tags, find_tag, tags_among
from regraft.base.step_folder import read_stats
from regraft.config.schema import VocabConfig
from regraft.corpus.store import Pair, StoredSet, read_pairs, read_parts, sample_pairs, untagged_records
from regraft.models.io import write_child_config
from regraft.parents.families import read_config
from regraft.parents.tasks import MADLAD_TAG, OPUS_TAG, TARGET_TAG
from regraft.realtext.about import ABOUT
from regraft.realtext.augment import MARKS
from regraft.reports.records import ProbeStats, VocabStats
from regraft.steps.augment_choices import choose_lessons
from regraft.steps.vocab_choices import choose_prefix, choose_vocab
from regraft.steps.vocab_prompt import with_child_prompt
from regraft.vocabulary import induce
from regraft.vocabulary.coverage import compare_coverage
from regraft.vocabulary.hf_tokenizer import read_vocabulary
from regraft.vocabulary.segmenter import BYTES, SPACE, Segmenter
from regraft.vocabulary.tables import SIDES, Side, Vocabulary
from regraft.vocabulary.user_files import read_segmenter

LEARNING_SAMPLE_BYTES = 100_000_000
COVERAGE_SAMPLE_BYTES = 2_000_000
FEWEST_PIECES = 1000
WHOLE_TAG = re.compile(r"[\W_]\S*[\W_]")
"""A corpus's tag of this form becomes one piece. A plain word would be cut out of other words too."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingTexts:
    """The sentences of the training pairs and of any monolingual text, as a segmenter will see them."""

    corpus: Path
    prefix: str
    strips_opus_tag: bool
    further: Sequence[str]
    """Other text that the child will read, such as the marks that `augment` puts into the pairs."""
    monolingual: Path | None = None

    def stream(self, sides: Sequence[str]) -> Iterator[str]:
        """Yield the given sides of all pairs, and all monolingual text for them."""
        yield from self._texts(read_pairs(self.corpus / "train.jsonl"), sides)
        if self.monolingual:
            for part in self._monolingual_parts(self.monolingual, sides):
                yield from (record["target"] for record in untagged_records(self.monolingual, part, []))

    def sample(self, sides: Sequence[str]) -> list[str]:
        """Return a sample of the same that fits in memory."""
        # Where both sides are learnt together, reversed pairs would only make every word seem twice as common.
        parts = [part for part in read_parts(self.corpus, "train") if len(sides) == 1 or not part.is_reversed]
        texts = list(self._texts(sample_pairs(self.corpus, LEARNING_SAMPLE_BYTES, parts), sides))
        if self.monolingual and (parts := self._monolingual_parts(self.monolingual, sides)):
            texts += [pair.target for pair in sample_pairs(self.monolingual, LEARNING_SAMPLE_BYTES, parts)]
        return texts

    def _monolingual_parts(self, folder: Path, sides: Sequence[str]) -> list[StoredSet]:
        """Return the monolingual texts in a language that some corpus has on one of these sides."""
        languages = {part.languages[SIDES.index(side)] for part in read_parts(self.corpus, "train") for side in sides}
        return [part for part in read_parts(folder) if part.languages[0] in languages]

    def _texts(self, pairs: Iterable[Pair], sides: Sequence[str]) -> Iterator[str]:
        for pair in pairs:
            source = self.prefix + pair.source
            if self.strips_opus_tag:
                source = OPUS_TAG.sub("", source, count=1)
            yield from (source if side == "source" else pair.target for side in sides)
        yield from self.further


def build_vocab(
    cfg: VocabConfig,
    prefix: str | None,
    languages: dict[str, str],
    corpus: Path,
    parent: Path,
    out: Path,
    files: dict[str, Path] | None = None,
    lessons: dict[str, bool | None] | None = None,
    monolingual: Path | None = None,
    probe: Path | None = None,
) -> VocabStats:
    """Write the child's tokenizer and its `config.json` to `out/tokenizer`.

    `languages` has the code of each side. `files` has the user's vocabulary files, by side or under `both`.
    The `lessons` of `augment` decide on the pieces, so the shares of those that are None are chosen here.
    """
    parent_vocab, parent_config = read_vocabulary(parent / "model"), read_config(parent / "model")
    parts, choices = read_parts(corpus), Choices()
    tried = read_stats(probe, ProbeStats) if probe else None
    taught = choose_lessons(lessons or {}, corpus, choices)
    cfg = choose_vocab(cfg, tried, parent_vocab, corpus, "placeholders" in taught, bool(monolingual), choices)
    prefix = choose_prefix(cfg, tried, choices) if prefix is None else prefix
    source_starts = list(dict.fromkeys(prefix + (part.tag or "") for part in parts if part.stem == "train"))
    _check_prefix(prefix, source_starts, parent_config.get("prefix"), parent_vocab)
    if cfg.mode in ("replace", "merge") and parent_vocab.sides["source"].segmenter.has_only_bytes:
        log.warning("The parent has only ever read bytes, and vocab.mode=%s gives it pieces. Use keep.", cfg.mode)

    language_tags = _language_tags(parent_vocab, languages, parts)
    base = _with_language_tags(with_child_prompt(parent_vocab, cfg.mode, corpus), languages, language_tags)
    if cfg.separate is not None:
        base = replace(base, separate=cfg.separate)
    opus_tags = [match[0] for match in map(OPUS_TAG.match, source_starts) if match and base.family.has_marian_tokenizer]
    reserved = list(dict.fromkeys([*base.essentials, *language_tags.values(), *opus_tags]))
    corpus_tags = [part.tag for part in parts if part.tag and part.tag not in opus_tags]
    if cfg.mode == "replace" and any(map(MADLAD_TAG.fullmatch, parent_vocab.sides["source"].segmenter.scores)):
        corpus_tags += MADLAD_TAG.findall(prefix)
    cfg = _with_tags_as_extra_tokens(cfg, corpus_tags, forbidden={*parent_vocab.specials, *reserved, *BYTES})

    further = [MARKS] if cfg.mode in ("replace", "trim") and taught else []
    if base.chat and cfg.mode == "trim":
        further += re.split("|".join(map(re.escape, reserved)), base.chat.text)
    texts = TrainingTexts(corpus, prefix, bool(opus_tags), further, monolingual)
    corpora = [part for part in parts if part.stem == "train" and not part.is_reversed]
    if cfg.size and cfg.bytes_per_piece:  # only the pairs count, since only they can teach the model what a piece means
        lengths = (len(text.encode()) for pair in sample_pairs(corpus, LEARNING_SAMPLE_BYTES, corpora) for text in pair)
        supported = sum(lengths) // cfg.bytes_per_piece
        cfg = replace(cfg, size=min(cfg.size, max(supported, FEWEST_PIECES + len(reserved))))
    sides: dict[str, Side] = {}
    for group in base.side_groups:
        file = next((path for side, path in (files or {}).items() if side in ("both", *group)), None)
        table_cfg = cfg if cfg.side in ("both", *group) else replace(cfg, mode="keep")
        sides |= _build_table(table_cfg, base, group, reserved, texts, file)
    child_vocab = base.with_sides(sides)
    _check_extra_tokens(cfg.extra_tokens.split(), child_vocab)

    write_child_config(parent_config, child_vocab, prefix, out / "tokenizer")
    keeps_skills = cfg.mode in ("keep", "merge") and (parent / "model" / ABOUT).exists()
    sample = sample_pairs(corpus, COVERAGE_SAMPLE_BYTES, corpora)
    skills = ABOUT.read(parent / "model") if keeps_skills else None
    return {
        "choices": choices,
        "separate": child_vocab.separate,
        "source": compare_coverage(parent_vocab, child_vocab, "source", sample),
        "target": compare_coverage(parent_vocab, child_vocab, "target", sample),
        "language_tags": language_tags,
        "taught": skills["taught"] if skills else [],
        "confidence": skills.get("confidence") if skills else None,
    }


def _build_table(
    cfg: VocabConfig,
    base: Vocabulary,
    group: Sequence[str],
    reserved: Sequence[str],
    texts: TrainingTexts,
    file: Path | None,
) -> dict[str, Side]:
    """Build one table, and return the sides in `group` that use it. The `reserved` tokens always get a row."""
    # A joint Marian table has a segmenter for each side, until it is replaced.
    shares_segmenter = cfg.mode == "replace" or base.sides[group[0]].segmenter is base.sides[group[-1]].segmenter
    segmenter_groups = [group] if shares_segmenter else [[side] for side in group]
    size = ((cfg.size or 0) - len(reserved) - len(BYTES)) // len(segmenter_groups) + len(BYTES)
    segmenters: dict[str, Segmenter] = {}
    for sides in segmenter_groups:
        segmenter = _build_segmenter(cfg, base.sides[sides[0]].segmenter, texts, sides, size, file)
        segmenters |= dict.fromkeys(sides, segmenter.restricted(segmenter.scores.keys() - {*base.specials, *reserved}))

    pieces = dict.fromkeys(piece for segmenter in segmenters.values() for piece in segmenter.scores)
    kept = list(base.sides[group[0]].table)
    if cfg.mode == "replace":
        kept = []
    elif cfg.mode == "trim":
        kept = [token for token in kept if token in pieces or token in reserved]
    if cfg.mode == "keep" and not cfg.extra_tokens and set(reserved) <= set(kept):
        added = []  # not even for the pieces that M2M100 has no row for
    elif cfg.mode in ("keep", "trim"):
        added = [*base.pieces_needing_rows(pieces), *cfg.extra_tokens.split()]
    else:
        added = list(pieces)
    table = [*kept, *reserved, *added]  # `with_sides` removes the repeats
    return {side: replace(base.sides[side], segmenter=segmenters[side], table=table) for side in group}


def _build_segmenter(
    cfg: VocabConfig, parent: Segmenter, texts: TrainingTexts, sides: Sequence[str], size: int, file: Path | None
) -> Segmenter:
    """Make the segmenter of some `sides` as `cfg.mode` asks, from the user's `file` if there is one."""
    whole = cfg.extra_tokens.split()
    if cfg.mode == "keep":
        return parent.keeping_whole(whole)
    if cfg.mode == "trim":
        return induce.trim(parent.keeping_whole(whole), texts.stream(sides)).keeping_whole(whole)
    if cfg.split_digits:
        whole = list(dict.fromkeys([*whole, *string.digits]))
    if file is None:
        learn = induce.learn_more if cfg.mode == "merge" else induce.learn
        return learn(parent, texts.sample(sides), size, whole)
    given = read_segmenter(file)
    if cfg.mode == "merge":
        pieces = {parent.notation(piece): score for piece, score in given.scores.items() if piece not in BYTES}
        return induce.add_pieces(parent, pieces).keeping_whole(whole)
    return given.keeping_whole(whole)


def _language_tags(parent: Vocabulary, languages: dict[str, str], parts: Sequence[StoredSet]) -> dict[str, str]:
    """Return the tag of each language by its code, making up those that the parent lacks. Most families have none."""
    if not parent.family.has_language_tokens:
        return {}
    parent_tags = tags_among(parent.specials)
    if not parent_tags:
        raise InputError(f"parent.model: the tokenizer has no language tags, as one of {parent.family.name} must.")
    hints = {code: f" remap.{side}_like names a related one." for side, code in languages.items()}
    corpora = [part for part in parts if part.stem == "train"]
    codes = [*languages.values(), *(code for part in parts for code in part.languages)]
    tags = choose_tags(codes, (part.languages[1] for part in corpora), parent_tags)
    for code, tag in tags.items():
        if tag in parent_tags:
            continue
        if related := find_tag(code, parent_tags, any_script=True):
            log.info("%s gets the tag %s, beside the parent's %s", code, tag, related)
        else:
            log.warning("The parent lacks %s, which gets the tag %s.%s", code, tag, hints.get(code, ""))
    _check_targets_are_told_apart(corpora, tags)
    return tags


def _check_targets_are_told_apart(corpora: Sequence[StoredSet], tags: dict[str, str]) -> None:
    seen: dict[tuple[str | None, ...], str] = {}
    for part in corpora:
        source, target = part.languages
        first = seen.setdefault((tags[source], tags[target], part.tag), target)
        if not are_one_target(first, target):
            raise InputError(
                f"{first} and {target} share the tag {tags[target]}, so nothing tells the model which to write. "
                "Set data.language_tags=true, or give their corpora different tags."
            )


def _with_language_tags(parent: Vocabulary, languages: dict[str, str], tags: dict[str, str]) -> Vocabulary:
    """Return the parent's vocabulary with all `tags` as special tokens, and each side starting with its language's."""
    sides = {
        name: replace(side, first_token=tags.get(languages[name], side.first_token))
        for name, side in parent.sides.items()
    }
    return replace(parent, sides=sides, specials=list(dict.fromkeys([*parent.specials, *tags.values()])))


def _with_tags_as_extra_tokens(cfg: VocabConfig, corpus_tags: Sequence[str], forbidden: set[str]) -> VocabConfig:
    """Add the corpora's tags such as `<legal>` to the extra tokens, and refuse any token that is `forbidden`."""
    whole_tags = [tag for tag in corpus_tags if WHOLE_TAG.fullmatch(tag)]
    tokens = dict.fromkeys([*cfg.extra_tokens.split(), *whole_tags])
    for token in tokens:
        if token in forbidden or SPACE in token:
            key = "A corpus's tag" if token in whole_tags else "vocab.extra_tokens"
            raise InputError(f"{key}: {token} has a meaning of its own to the tokenizer. Choose another.")
    return replace(cfg, extra_tokens=" ".join(tokens))


def _check_prefix(prefix: str, source_starts: Sequence[str], parent_prefix: str | None, parent: Vocabulary) -> None:
    """Warn of a prefix that the parent does not expect. `source_starts` has the prefix and tag of each corpus."""
    parent_tags = [token for token in parent.sides["source"].table if TARGET_TAG.fullmatch(token)]
    given_tags = [match[0] if (match := TARGET_TAG.match(start)) else "" for start in source_starts]
    unknown_tags = [tag for tag in given_tags if tag not in parent_tags]
    # A child that has back-translated has one tag, for the direction that it has left.
    needs_no_tag = parent_prefix == "" and len(parent_tags) == 1
    if parent_tags and unknown_tags and not needs_no_tag:
        hint = suggest(unknown_tags[0], parent_tags, f"One of them is {parent_tags[0]}.")
        log.warning("parent.prefix starts with none of the parent's tags for a target language. %s", hint)
    elif parent_prefix and parent_prefix.strip() and parent_prefix != prefix:
        log.warning("The parent was trained with parent.prefix=%r, and the child gets %r.", parent_prefix, prefix)


def _check_extra_tokens(tokens: Sequence[str], child: Vocabulary) -> None:
    """Refuse an extra token that does not survive encoding and decoding as one piece."""
    for token in tokens:
        for side in child.sides.values():
            backend = side.segmenter.tokenizer
            encoding = backend.encode(f"1{token}1")
            if token not in encoding.tokens or token not in backend.decode(encoding.ids):
                raise InputError(
                    f"vocab.extra_tokens: {token} cannot stay whole, because this tokenizer rewrites it. "
                    "Choose another."
                )
