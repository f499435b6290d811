"""Changes training pairs so that the child learns what real text will ask of it. OpusTrainer is the model for this."""

import re
import string
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from random import Random
from typing import Self

from regraft.realtext.augment_lexicon import Lexicon, Phrase
from regraft.realtext.capitals import upper, with_capital_first
from regraft.realtext.edits import Edit, spliced
from regraft.realtext.notation import marked_term, stand_in
from regraft.realtext.spans import find_spans

MARKS = marked_term(stand_in(0), string.digits)
"""This text has every character that stand-ins and marked terms are written with."""

QUOTES = ("“”", "‘’", "«»", "„“", "‹›", "「」")
SYMBOLS = ((0x1F300, 0x1F64F), (0x2600, 0x26FF), (0x2190, 0x2199), (0x2020, 0x2022), (0xA9, 0xB1), (0x20AC, 0x20AC))
"""The first and last code points of emoji, dingbats, arrows and the like."""
SCRIPTS = (
    (0xE0, 0x17E),
    (0x3B1, 0x3C9),
    (0x430, 0x44F),
    (0x5D0, 0x5EA),
    (0x627, 0x63A),
    (0x915, 0x939),
    (0x4E00, 0x9FA5),
)
"""The same for letters: accented Latin, Greek, Cyrillic, Hebrew, Arabic, Devanagari and Chinese."""
RARE_SHARE = 0.002
"""A character is rare if the sources have at most this many for each pair. For the others, the corpus has the say."""
SWAPPED_TERMS = 0.3
"""This share of the marked terms get a rare word for a translation. Else a child may learn to ignore the marks."""
HOW_MANY = (1, 1, 1, 2, 2, 3)
"""The number of terms or placeholders in a pair is drawn from these."""

_SLOT = re.compile("\ufdd2(\\d+)\ufdd3")
"""A stand-in that has no number yet, between two noncharacters."""


@dataclass
class Draft:
    """A pair with the edits that are planned for it. They refer to the unedited texts, and never overlap."""

    source: str
    target: str
    lexicon: Lexicon
    rng: Random
    edits: list[tuple[Edit, Edit]] = field(default_factory=list)

    @cached_property
    def spans(self) -> tuple[list[slice], list[slice]]:
        return _runs_of_spans(self.source), _runs_of_spans(self.target)

    @cached_property
    def _phrases(self) -> list[Phrase]:
        return self.lexicon.phrases(self.source, self.target)

    def free_phrase(self) -> Phrase | None:
        """Draw aligned words that no protected span and no edit touches. Rare words are likelier."""
        in_source = [*self.spans[0], *(slice(edit.start, edit.end) for edit, _ in self.edits)]
        in_target = [*self.spans[1], *(slice(edit.start, edit.end) for _, edit in self.edits)]
        free = [
            phrase
            for phrase in self._phrases
            if not _touches(phrase.source, in_source) and not _touches(phrase.target, in_target)
        ]
        return self.rng.choices(free, [phrase.rarity for phrase in free])[0] if free else None

    def replace(self, phrase: Phrase, in_source: str, in_target: str) -> None:
        source, target, _ = phrase
        self.edits.append((Edit(source.start, source.stop, in_source), Edit(target.start, target.stop, in_target)))

    def surround(self, phrase: Phrase, before: str, after: str) -> None:
        self.replace(phrase, before + self.source[phrase.source] + after, before + self.target[phrase.target] + after)

    def append(self, text: str) -> None:
        source, target = (Edit(len(side), len(side), f" {text}") for side in (self.source, self.target))
        self.edits.append((source, target))

    def slot(self, offset: int = 0) -> str:
        """Return a new stand-in for the next edit. `offset` tells two in one edit apart."""
        return f"\ufdd2{2 * len(self.edits) + offset}\ufdd3"

    def edited(self) -> tuple[str, str]:
        """Make the edits, and number the stand-ins from left to right in the source."""
        source = spliced(self.source, (edit for edit, _ in self.edits))
        target = spliced(self.target, (edit for _, edit in self.edits))
        words = {slot: stand_in(index) for index, slot in enumerate(_SLOT.findall(source))}
        return _with_stand_ins(source, words), _with_stand_ins(target, words)


@dataclass(frozen=True)
class Augmenter:
    """Changes the pairs of one direction."""

    lexicon: Lexicon
    common_characters: frozenset[str]
    languages: Sequence[str | None] = (None, None)
    """The source's and the target's, for their capitals."""

    @classmethod
    def learn(cls, pairs: Sequence[tuple[str, str]], languages: Sequence[str | None] = (None, None)) -> Self:
        counts = Counter("".join(source for source, _ in pairs))
        common = frozenset(character for character, count in counts.items() if count > RARE_SHARE * len(pairs))
        return cls(Lexicon.learn(pairs), common, languages)

    def change(
        self, pair: tuple[str, str], following: tuple[str, str] | None, kinds: Collection[str], rng: Random
    ) -> tuple[tuple[str, str], list[str]]:
        """Return the changed pair, and those of the `kinds` of change that it gave room for."""
        source, target = pair
        made = []
        if "joined" in kinds and following and _ends_sentence(source) and _ends_sentence(target):
            source, target = _joined(source, following[0]), _joined(target, following[1])
            made.append("joined")
        if "capitals" in kinds and (capitals := _in_capitals(source, self.languages[0])) != source:
            source, target = capitals, _in_capitals(target, self.languages[1])
            made.append("capitals")
        if _SLOT.search(source + target):
            return (source, target), made

        draft = Draft(source, target, self.lexicon, rng)
        planners: dict[str, Callable[[Draft], None]] = {
            "placeholders": _add_stand_ins,
            "terms": self._mark_terms,
            "characters": self._add_rare_characters,
        }
        for kind, plan in planners.items():
            if kind in kinds:
                earlier = len(draft.edits)
                plan(draft)
                made += [kind] if len(draft.edits) > earlier else []
        return draft.edited(), made

    def _mark_terms(self, draft: Draft) -> None:
        for _ in range(draft.rng.choice(HOW_MANY)):
            if phrase := draft.free_phrase():
                written = draft.target[phrase.target]
                term = self.lexicon.dictionary_form(written)
                if self.lexicon.rare_words and not written.isupper() and draft.rng.random() < SWAPPED_TERMS:
                    term = draft.rng.choice(self.lexicon.rare_words)
                    is_first = phrase.target.start == 0 and written[0].isupper()
                    written = with_capital_first(term, self.languages[1]) if is_first else term
                draft.replace(phrase, marked_term(draft.source[phrase.source], term), written)

    def _add_rare_characters(self, draft: Draft) -> None:
        """Put quotes around some words or a foreign word in their place, or else a symbol at the end."""
        rng, phrase = draft.rng, draft.free_phrase()
        way = rng.choice(("quotes", "word", "symbol")) if phrase else "symbol"
        if way == "quotes":
            text = rng.choice(QUOTES)
        else:
            first, last = rng.choice(SCRIPTS if way == "word" else SYMBOLS)
            text = "".join(chr(rng.randint(first, last)) for _ in range(rng.randint(2, 4) if way == "word" else 1))
        if not self.common_characters.isdisjoint(text):
            return
        if not phrase or way == "symbol":
            draft.append(text)
        elif way == "quotes":
            draft.surround(phrase, *text)
        else:
            draft.replace(phrase, text, text)


def _add_stand_ins(draft: Draft) -> None:
    """Put stand-ins for the pair's protected spans. If it has none, put some for aligned words, or around them."""
    in_source, in_target = draft.spans
    if in_source or in_target:
        in_source = sorted(in_source, key=lambda span: draft.source[span])
        in_target = sorted(in_target, key=lambda span: draft.target[span])
        if [draft.source[span] for span in in_source] == [draft.target[span] for span in in_target]:
            for source_span, target_span in zip(in_source, in_target, strict=True):
                draft.replace(Phrase(source_span, target_span, 0.0), draft.slot(), draft.slot())
        return
    for _ in range(draft.rng.choice(HOW_MANY)):
        if phrase := draft.free_phrase():
            if draft.rng.random() < 0.5:
                draft.replace(phrase, draft.slot(), draft.slot())
            else:
                draft.surround(phrase, draft.slot(), draft.slot(1))


def _runs_of_spans(text: str) -> list[slice]:
    """Return the places of the protected spans. Those with nothing between them count as one, as in translating."""
    runs: list[slice] = []
    for span in find_spans(text):
        start = runs.pop().start if runs and runs[-1].stop == span.start else span.start
        runs.append(slice(start, span.end))
    return runs


def _touches(place: slice, others: Iterable[slice]) -> bool:
    return any(place.start < other.stop and other.start < place.stop for other in others)


def _with_stand_ins(text: str, words: dict[str, str]) -> str:
    def spaced(slot: re.Match[str]) -> str:
        before, after = text[slot.start() - 1 : slot.start()], text[slot.end() : slot.end() + 1]
        return " " * (before.isalnum() or before == "\ufdd3") + words[slot[1]] + " " * after.isalnum()

    return _SLOT.sub(spaced, text)


def _in_capitals(text: str, language: str | None) -> str:
    """Leave the protected spans as they are."""
    bounds = [0, *(bound for span in find_spans(text) for bound in (span.start, span.end)), len(text)]
    between = zip(bounds[::2], bounds[1::2], strict=True)
    return spliced(text, (Edit(start, end, upper(text[start:end], language)) for start, end in between))


def _ends_sentence(text: str) -> bool:
    return text.endswith(tuple(".!?:。！？।؟"))


def _joined(first: str, second: str) -> str:
    return first + second if first.endswith(tuple("。！？")) else f"{first} {second}"
