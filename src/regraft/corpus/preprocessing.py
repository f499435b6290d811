"""Undoes what other toolkits do to a corpus before they train: subword marks, escapes, and spaces around punctuation.

Each kind is undone only where many texts show it, because one text may well mean its `&amp;` or its `@@`.
"""

import html
import re
from collections.abc import Callable, Iterator, Sequence
from html.entities import html5
from typing import NamedTuple

from regraft.base.languages import language_of

PREPROCESSING = SUBWORDS, ENTITIES, TOKENIZED = "subword marks", "HTML entities", "spaces around punctuation"
MIN_TEXTS = 3
"""Fewer texts than this show no habit."""


class SubwordStyle(NamedTuple):
    mark: str
    inside_text: re.Pattern[str]
    """Matches the mark where only a subword tool would put it."""
    join: Callable[[str], str]


SUBWORD_STYLES = (
    SubwordStyle("@@", re.compile(r"[^\s@]@@ \S"), lambda text: text.replace("@@ ", "")),  # subword-nmt, fastBPE
    SubwordStyle("▁", re.compile(r"^▁\S* \S"), lambda text: text.replace(" ", "").replace("▁", " ")),  # SentencePiece
    SubwordStyle("￭", re.compile(r"\S￭ | ￭\S"), lambda text: re.sub(" ?￭ ?", "", text)),  # OpenNMT
    SubwordStyle(" ##", re.compile(r"\w ##\w"), lambda text: re.sub(r" ##(?=\w)", "", text)),  # WordPiece
)
SUBWORD_SHARE, ENTITY_SHARE, TOKENIZED_SHARE = 0.05, 0.02, 0.2
"""The least share of the texts that must show each kind."""

ENTITY = re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|(?P<name>[a-zA-Z][a-zA-Z0-9]{1,31}));")
TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
SPACED_FULL_STOPS = (" .", " 。")
CJK = r"\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"

Rules = Sequence[tuple[re.Pattern[str], str]]


def _rules(*rules: tuple[str, str]) -> Rules:
    return [(re.compile(pattern), replacement) for pattern, replacement in rules]


JOINS = _rules(
    (r" @([-,.])@ ", r"\1"),  # Moses splits hyphens so
    (r"(?<!\S)([(\[¿¡„]) ", r"\1"),
    (r" ([.,…)\]]+)(?!\S)", r"\1"),
    (r'(?<!\S)" ([^"]+) "(?!\w)', r'"\1"'),
    (r'^(") | (")$', r"\1\2"),  # a quotation that runs over several texts
    (r"(?<=\d) : (?=\d\d\b)", ":"),
    (r"(„[^„“]+) “", r"\1“"),
    (r"(?<!\S)([“‘]) ", r"\1"),
    (r" ”(?!\w)", "”"),
    (r"(‘[^‘’]+) ’(?!\w)", r"\1’"),
    (rf"(?<=[{CJK}]) (?=[{CJK}])", ""),
)
ELISION = _rules((r"(?i)\b([cdjlmnst]|\w*qu|\w*ll|un|quest|aujourd) ?(['’]) (?=\w)", r"\1\2"))
"""The words that French, Italian and Catalan shorten before a vowel."""
UNSPACED = _rules((r" ([?!:;%]+)(?![\w(])", r"\1"), (r"« ([^«»]+) »", r"«\1»"))
"""French writes a space in these places."""
JOINS_BY_LANGUAGE = {
    "en": [*UNSPACED, *_rules((r"(?i)(?<=\w) (?:(['’]) ?(s|t|d|m|re|ve|ll)|(n['’]t))\b", r"\1\2\3"))],
    "fr": ELISION,
    "it": [*UNSPACED, *ELISION],
    "ca": [*UNSPACED, *ELISION],
}


def undo_preprocessing(texts: Sequence[str], language: str) -> Iterator[tuple[str, Sequence[str]]]:
    """Yield each kind of preprocessing that `texts` show, with all the texts as they are once it is undone too."""
    whole = "\n".join(texts)  # most corpora have no mark at all, which this shows quickly
    for style in (style for style in SUBWORD_STYLES if style.mark in whole):
        marked = sum(1 for text in texts if style.inside_text.search(text))
        if _are_many(marked, texts, SUBWORD_SHARE):
            yield SUBWORDS, (texts := [style.join(text).strip() for text in texts])
            break
    is_tokenized = _is_tokenized(texts)
    if "&" in whole and (is_tokenized or _is_escaped(texts)):  # Moses's tokenizer escapes too
        yield ENTITIES, (texts := [*map(_unescaped, texts)])
    if is_tokenized:
        known = language_of(language)
        rules = [*JOINS, *JOINS_BY_LANGUAGE.get(str(known and known.language), UNSPACED)]
        yield TOKENIZED, [_joined(text, rules) for text in texts]


def _are_many(count: int, texts: Sequence[str], share: float) -> bool:
    return count >= max(MIN_TEXTS, share * len(texts))


def _is_escaped(texts: Sequence[str]) -> bool:
    """Where tags are as common as entities, the texts are XML or HTML, and need their entities."""
    escaped = sum("&" in text and _unescaped(text) != text for text in texts)
    return _are_many(escaped, texts, ENTITY_SHARE) and escaped > sum(bool(TAG.search(text)) for text in texts)


def _unescaped(text: str) -> str:
    """Replace whole entities, also those that were escaped twice. `html.unescape` alone would take `&copy` in a URL."""

    def character(entity: re.Match[str]) -> str:
        return html.unescape(entity[0]) if not entity["name"] or f"{entity['name']};" in html5 else entity[0]

    return text if "&" not in text or TAG.search(text) else ENTITY.sub(character, text.replace("&amp;", "&")).strip()


def _is_tokenized(texts: Sequence[str]) -> bool:
    """No language writes a space before its last full stop, though some do before other marks."""
    return _are_many(sum(text.endswith(SPACED_FULL_STOPS) for text in texts), texts, TOKENIZED_SHARE)


def _joined(text: str, rules: Rules) -> str:
    for pattern, replacement in rules:
        text = pattern.sub(replacement, text)
    return text
