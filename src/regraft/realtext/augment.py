"""Changes training pairs so that the child learns what real text will ask of it. OpusTrainer is the model for this."""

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
from regraft.realtext.memory import Memory
from regraft.realtext.message import ParsedMessage
from regraft.realtext.notation import MOST_SINGLES, marked_term, stand_in, with_match
from regraft.realtext.reuse import as_match_for, as_translation_of
from regraft.realtext.spans import find_spans
from regraft.realtext.stand_ins import LETTERS, Notation, StandIns
from regraft.realtext.syntax import PLAIN

MARKS = with_match(marked_term(stand_in(0), string.digits), "")
"""This text has every character that stand-ins, marked terms and matches are written with."""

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
SWAPPED_TERMS = 0.5
"""This share of the marked terms get another word for a translation. Else a child may learn to ignore the marks."""
INFLECTED_WEIGHT = 5
"""A word that is not in its dictionary form is so many times as likely to be marked. Only it teaches inflection."""
HOW_MANY = (1, 1, 1, 2, 2, 3)
"""The number of terms or placeholders in a pair is drawn from these."""
RENUMBERED = 0.25
"""In this share of the pairs, the pieces of the stand-ins start at any number. Few pairs would reach the later ones."""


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
        source, target = ([slice(*span[:2]) for span in find_spans(side)] for side in (self.source, self.target))
        return source, target

    @cached_property
    def _phrases(self) -> list[Phrase]:
        return self.lexicon.phrases(self.source, self.target)

    def free_phrase(self, weight: Callable[[Phrase], float] = lambda phrase: phrase.rarity) -> Phrase | None:
        """Draw aligned words that no protected span and no edit touches."""
        in_source = [*self.spans[0], *(slice(edit.start, edit.end) for edit, _ in self.edits)]
        in_target = [*self.spans[1], *(slice(edit.start, edit.end) for _, edit in self.edits)]
        free = [
            phrase
            for phrase in self._phrases
            if not _touches(phrase.source, in_source) and not _touches(phrase.target, in_target)
        ]
        return self.rng.choices(free, [*map(weight, free)])[0] if free else None

    def replace(self, phrase: Phrase, in_source: str, in_target: str) -> None:
        source, target, _ = phrase
        self.edits.append((Edit(source.start, source.stop, in_source), Edit(target.start, target.stop, in_target)))

    def surround(self, phrase: Phrase, before: str, after: str) -> None:
        self.replace(phrase, before + self.source[phrase.source] + after, before + self.target[phrase.target] + after)

    def append(self, text: str) -> None:
        source, target = (Edit(len(side), len(side), f" {text}") for side in (self.source, self.target))
        self.edits.append((source, target))

    def edited(self) -> tuple[str, str]:
        source, target = ([edits[side] for edits in self.edits] for side in (0, 1))
        return spliced(self.source, source), spliced(self.target, target)


@dataclass(frozen=True)
class Augmenter:
    """Changes the pairs of one direction."""

    lexicon: Lexicon
    common_characters: frozenset[str]
    languages: Sequence[str | None] = (None, None)
    """The source's and the target's, for their capitals."""
    notation: Notation = LETTERS

    @classmethod
    def learn(
        cls,
        pairs: Sequence[tuple[str, str]],
        languages: Sequence[str | None] = (None, None),
        notation: Notation = LETTERS,
    ) -> Self:
        counts = Counter("".join(source for source, _ in pairs))
        common = frozenset(character for character, count in counts.items() if count > RARE_SHARE * len(pairs))
        return cls(Lexicon.learn(pairs), common, languages, notation)

    def change(
        self,
        pair: tuple[str, str],
        following: tuple[str, str] | None,
        kinds: Collection[str],
        rng: Random,
        memory: Memory | None = None,
    ) -> tuple[tuple[str, str], list[str]]:
        """Return the changed pair, and those of the `kinds` of change that it gave room for."""
        source, target = pair
        if "matches" in kinds and memory and (near := memory.without([source]).near(source)):
            return self._as_in_translating(pair, ["matches"], rng, near.pair.target) or (pair, [])
        made = []
        if "joined" in kinds and following and _ends_sentence(source) and _ends_sentence(target):
            source, target = _joined(source, following[0]), _joined(target, following[1])
            made.append("joined")
        if "capitals" in kinds and (capitals := _in_capitals(source, self.languages[0])) != source:
            source, target = capitals, _in_capitals(target, self.languages[1])
            made.append("capitals")

        draft = Draft(source, target, self.lexicon, rng)
        planners: dict[str, Callable[[Draft], None]] = {
            "placeholders": _make_up_spans,
            "terms": self._mark_terms,
            "characters": self._add_rare_characters,
        }
        for kind, plan in planners.items():
            if kind in kinds:
                earlier = len(draft.edits)
                plan(draft)
                made += [kind] if len(draft.edits) > earlier and kind != "placeholders" else []
        if "placeholders" in kinds or "terms" in made:
            return self._as_in_translating(draft.edited(), made, rng) or (pair, [])
        return draft.edited(), made

    def _as_in_translating(
        self, pair: tuple[str, str], made: list[str], rng: Random, match: str = ""
    ) -> tuple[tuple[str, str], list[str]] | None:
        """Show a pair as the translator would, unless that would refuse its target as an output."""
        message = ParsedMessage(pair[0], PLAIN, can_read=lambda _: True)
        source, shield = message.marked, message.shield
        is_renumbered = self.notation.has_pieces and rng.random() < RENUMBERED
        shown = StandIns(source, shield, self.notation, rng.randrange(MOST_SINGLES) if is_renumbered else 0)
        if not shown.fits or (target := as_translation_of(source, pair[1], shield)) is None:
            return None
        restored, problems = shown.restore(output := shown.written(target))
        if restored is None or problems:
            return None
        text = shown.with_match(as_match_for(source, match, shield)) if match else shown.text
        return (text, output), made + ["placeholders"] * bool(shown.names)

    def _mark_terms(self, draft: Draft) -> None:
        def weight(phrase: Phrase) -> float:
            written = draft.target[phrase.target]
            return 1 if self.lexicon.dictionary_form(written).lower() == written.lower() else INFLECTED_WEIGHT

        for _ in range(draft.rng.choice(HOW_MANY)):
            if phrase := draft.free_phrase(weight):
                written = draft.target[phrase.target]
                term = self.lexicon.dictionary_form(written)
                if draft.rng.random() < SWAPPED_TERMS and (other := self.lexicon.word_like(written, draft.rng)):
                    is_first = phrase.target.start == 0 and written[0].isupper()
                    written, term = other
                    written = with_capital_first(written, self.languages[1]) if is_first else written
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


def _make_up_spans(draft: Draft) -> None:
    """Give a pair that has no spans of its own some placeholders for aligned words, or tags around them."""
    for number in range(0 if any(draft.spans) else draft.rng.choice(HOW_MANY)):
        if phrase := draft.free_phrase():
            if draft.rng.random() < 0.5:
                draft.replace(phrase, f"{{{number}}}", f"{{{number}}}")
            else:
                draft.surround(phrase, f"<{number}>", f"</{number}>")


def _touches(place: slice, others: Iterable[slice]) -> bool:
    return any(place.start < other.stop and other.start < place.stop for other in others)


def _in_capitals(text: str, language: str | None) -> str:
    """Leave the protected spans as they are."""
    bounds = [0, *(bound for span in find_spans(text) for bound in (span.start, span.end)), len(text)]
    between = zip(bounds[::2], bounds[1::2], strict=True)
    return spliced(text, (Edit(start, end, upper(text[start:end], language)) for start, end in between))


def _ends_sentence(text: str) -> bool:
    return text.endswith(tuple(".!?:。！？।؟"))


def _joined(first: str, second: str) -> str:
    return first + second if first.endswith(tuple("。！？")) else f"{first} {second}"
