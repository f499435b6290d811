"""Reads a glossary, finds its terms in a source, and tells whether an output uses them."""

import logging
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import regex

from regraft.base.errors import InputError, reasons
from regraft.realtext.scripts import WORD_CHARACTER

if TYPE_CHECKING:
    from regraft.config.read_options import ReadOptions

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

ENGLISH_ENDINGS = {"s": [""], "es": [""], "ies": ["y"], "ed": ["", "e"], "ied": ["y"], "ing": ["", "e"]}
"""Maps the ending of an inflected word to those that its dictionary form may have."""
SHORTEST_STEM = 4
_TOKEN = regex.compile(rf"{WORD_CHARACTER}+|[^\s\p{{Pd}}]")

log = logging.getLogger(__name__)


class Term(NamedTuple):
    start: int
    end: int
    targets: tuple[str, ...]
    """The preferred translation comes first."""
    is_kept: bool
    """The term is not to be translated."""


@dataclass
class _Node:
    """A node of the tree of the terms' words."""

    children: dict[str, "_Node"] = field(default_factory=dict)
    targets: dict[str, list[str]] = field(default_factory=dict)
    """The translations of each spelling of the term that ends here."""


class Glossary:
    """Holds (source, target) pairs. A pair with equal sides is not to be translated. `language` is the source's."""

    def __init__(self, pairs: Iterable[tuple[str, str]] = (), language: str | None = "en") -> None:
        self._root = _Node()
        self._is_english = regex.split("[-_]", (language or "en").lower())[0] in ("en", "eng", "english")
        for source, target in pairs:
            node = self._root
            for word in _TOKEN.findall(_folded(source)):
                node = node.children.setdefault(word, _Node())
            targets = node.targets.setdefault(" ".join(source.split()), [])
            if (target := " ".join(target.split())) not in targets:
                targets.append(target)

    def find(self, text: str) -> list[Term]:
        """Return the terms in a text from left to right, the longest at each place. They may be inflected there."""
        if not self._root.children:
            return []
        tokens, terms = [*_TOKEN.finditer(text)], list[Term]()
        for first, token in enumerate(tokens):
            if terms and token.start() < terms[-1].end:
                continue
            nodes, longest = [self._root], None
            for index in range(first, len(tokens)):
                forms = dict.fromkeys(self._forms(_folded(tokens[index][0])))
                nodes = [node.children[form] for node in nodes for form in forms if form in node.children]
                if not nodes:
                    break
                longest = _term_among(nodes, text, token.start(), tokens[index].end()) or longest
            terms += [longest] if longest else []
        return terms

    def _forms(self, word: str) -> Iterator[str]:
        """Yield the word, and then the forms under which a dictionary may list it."""
        yield word
        if self._is_english:
            for ending, replacements in ENGLISH_ENDINGS.items():
                if word.endswith(ending) and len(stem := word.removesuffix(ending)) >= 3:
                    yield from (stem + replacement for replacement in replacements)
                    if ending in ("ed", "ing") and stem[-1] == stem[-2]:
                        yield stem[:-1]
            return
        for stem in (word[:-1], word[:-2]):
            if len(stem) >= SHORTEST_STEM:
                yield from (stem + vowel for vowel in ("", *"aeoаяоеь"))


def locate_glossary(
    path: str | os.PathLike[str], source_lang: str | None, target_lang: str | None
) -> tuple["ReadOptions", dict[str, Path]]:
    """Return the keys by which a glossary is read, and its files."""
    from regraft.config.read_options import ReadOptions  # most translations have no need of these slow imports
    from regraft.formats.locate import locate_pairs

    if not source_lang or not target_lang:
        raise InputError("A glossary needs the source and the target language, and the model does not say. Give them.")
    file = Path(path).expanduser().absolute()
    return locate_pairs(ReadOptions(key="glossary", path=str(file), source_lang=source_lang, target_lang=target_lang))


def read_glossary(paths: Paths, source_lang: str | None, target_lang: str | None) -> Glossary:
    """Read one file or several: TBX, or pairs in any other format. An earlier file's translation is preferred."""
    files = [paths] if isinstance(paths, str | os.PathLike) else paths
    pairs = [pair for file in files for pair in _read_terms(*locate_glossary(file, source_lang, target_lang))]
    return Glossary(pairs, source_lang)


def _read_terms(data: "ReadOptions", files: dict[str, Path]) -> list[tuple[str, str]]:
    from regraft.formats.reading import read_set

    pairs, skipped = list[tuple[str, str]](), Counter[str]()
    for entry in read_set(data, files):
        if entry.skipped or not entry.source.strip() or not entry.target.strip():
            skipped[entry.skipped or "empty"] += 1
        else:
            pairs += [(entry.source, target) for target in (entry.target, *entry.references) if target.strip()]
    if not pairs:
        languages = " to ".join(data.languages)
        raise InputError(f"{data.path} has no terms from {languages}{reasons(skipped)}. Check the file.")
    if skipped:
        log.warning("%s: %d terms%s", data.path, len({source for source, _ in pairs}), reasons(skipped))
    return pairs


def uses_term(output: str, target: str) -> bool:
    """Tell whether an output has a term: in any case, inside a compound, or with another ending on its words."""
    words = _TOKEN.findall(_folded(target))
    stems = [word[: max(SHORTEST_STEM, len(word) - 2)] for word in words]
    if len(words) == 1 and len(words[0]) < SHORTEST_STEM and regex.match(WORD_CHARACTER, words[0]):
        pattern = rf"(?<!{WORD_CHARACTER}){regex.escape(words[0])}{WORD_CHARACTER}{{0,2}}(?!{WORD_CHARACTER})"
    else:
        pattern = rf"{WORD_CHARACTER}{{0,5}}[\s\p{{Pd}}]*".join(map(regex.escape, stems))
    return bool(regex.search(pattern, _folded(output)))


def _term_among(nodes: Iterable[_Node], text: str, start: int, end: int) -> Term | None:
    """Choose the entry for the words from `start` to `end`. An acronym or a kept name counts only in its own case."""
    written = text[start:end]
    for node in nodes:
        for source in sorted(node.targets, key=lambda spelling: not written.startswith(spelling)):
            targets = node.targets[source]
            is_kept = targets == [source]
            is_cased = source.isupper() or (is_kept and not source.islower())
            if not is_cased or written.startswith(source) or (written.isupper() and not source.isupper()):
                return Term(start, end, tuple(targets), is_kept)
    return None


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold().replace("’", "'")
