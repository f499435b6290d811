"""Reads a glossary, finds its terms in a source, and tells whether an output uses them."""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import regex

from regraft.realtext.pair_files import Paths, as_list, read_pairs
from regraft.realtext.scripts import WORD_CHARACTER

ENGLISH_ENDINGS = {"s": [""], "es": [""], "ies": ["y"], "ed": ["", "e"], "ied": ["y"], "ing": ["", "e"]}
"""Maps the ending of an inflected word to those that its dictionary form may have."""
SHORTEST_STEM = 4
_TOKEN = regex.compile(rf"{WORD_CHARACTER}+|[^\s\p{{Pd}}]")


class Term(NamedTuple):
    start: int
    end: int
    targets: tuple[str, ...]
    """The preferred translation comes first."""
    is_kept: bool
    """The term is not to be translated."""
    is_inflected: bool = False
    """The text has it in another form than the glossary."""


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
            for word in _words(source):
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


def read_glossary(paths: Paths, source_lang: str | None, target_lang: str | None) -> Glossary:
    """Read one file or several: TBX, or pairs in any other format. An earlier file's translation is preferred."""
    entries = (entry for path in as_list(paths) for entry in read_pairs("glossary", path, source_lang, target_lang))
    pairs = ((each.source, target) for each in entries for target in (each.target, *each.references) if target.strip())
    return Glossary(pairs, source_lang)


def uses_term(output: str, target: str) -> bool:
    """Tell whether an output has a term: in any case, inside a compound, or with another ending on its words."""
    words = _words(target)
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
                return Term(start, end, tuple(targets), is_kept, _words(written) != _words(source))
    return None


def _words(text: str) -> list[str]:
    return list(_TOKEN.findall(_folded(text)))


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold().replace("’", "'")
