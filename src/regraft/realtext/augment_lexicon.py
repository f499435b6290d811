"""Learns which words translate each other, and finds such words in a training pair."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise, takewhile
from operator import eq
from random import Random
from typing import NamedTuple, Self

import regex

from regraft.base.alignment import align
from regraft.realtext.checks import length

WORD = regex.compile(r"[\p{Han}\p{Hiragana}]|[[\p{L}\p{M}]--[\p{Han}\p{Hiragana}]]+", regex.VERSION1)
"""Chinese and Japanese have no spaces, so most of their characters count as words."""
MOST_WORDS = 60
"""Longer sentences are not aligned, because the work grows with the square of their length."""
MIN_LINK_COUNT = 1.2
"""Two words must be linked in more than one pair."""
MIN_STRENGTH = 0.04
COMMON_SHARE = 0.02
FEWEST_LETTERS = 4
"""A source word that is commoner or shorter than these is taken for an article or the like."""
RARE_WORDS = 5000
LONGEST_ENDING = 3
SHORTEST_STEM = 3


class Phrase(NamedTuple):
    """Words of a source and those of its target that translate them, as slices of the two texts."""

    source: slice
    target: slice
    rarity: float


@dataclass(frozen=True)
class Lexicon:
    """What a sample of pairs shows of their words. All keys are in lower case."""

    translations: dict[str, dict[str, float]]
    """For each source word, the strength of its link with each target word: P(target | source) P(source | target)."""
    source_counts: dict[str, int]
    dictionary_forms: dict[str, str]
    """For each linked target word, the form in which a glossary would probably list it."""
    by_ending: dict[str, list[str]]
    """The rarest target words as they are written, by each of their endings."""

    @classmethod
    def learn(cls, pairs: Iterable[tuple[str, str]]) -> Self:
        split = [(WORD.findall(source), WORD.findall(target)) for source, target in pairs]
        split = [pair for pair in split if all(0 < len(words) <= MOST_WORDS for words in pair)]
        sources, targets = ([[word.lower() for word in pair[side]] for pair in split] for side in (0, 1))
        source_counts, target_counts = Counter(chain(*sources)), Counter(chain(*targets))
        forward, backward = _link_counts(sources, targets), _link_counts(targets, sources)

        translations: dict[str, dict[str, float]] = defaultdict(dict)
        most_common = max(COMMON_SHARE * source_counts.total(), 100)
        for (source, target), count in forward.items():
            strength = count * backward.get((target, source), 0.0) / (source_counts[source] * target_counts[target])
            if strength >= MIN_STRENGTH and source_counts[source] <= most_common:
                translations[source][target] = strength

        # A sentence's first word says nothing of how it is usually written.
        spellings = Counter(word for _, words in split for word in words[1:])
        usual_spelling = {word.lower(): word for word, _ in reversed(spellings.most_common())}
        forms = {word: usual_spelling.get(base, base) for word, base in _base_forms(translations).items()}
        words = [word for word, _ in spellings.most_common() if length(word) >= FEWEST_LETTERS]
        counts = {word: source_counts[word] for word in translations}
        by_ending = defaultdict[str, list[str]](list)
        for word in words[-RARE_WORDS:]:
            for letters in range(min(LONGEST_ENDING + 1, len(word) - 1) + 1):
                by_ending[word[len(word) - letters :]].append(word)
        return cls(dict(translations), counts, forms, dict(by_ending))

    def phrases(self, source: str, target: str) -> list[Phrase]:
        """Find the words that are each other's best translation, and the pairs of such that stand side by side."""
        source_words, target_words = list(WORD.finditer(source)), list(WORD.finditer(target))
        source_places, target_places = _places_of_unrepeated(source_words), _places_of_unrepeated(target_words)
        links = sorted(
            (strength, source_place, target_places[translation])
            for word, source_place in source_places.items()
            for translation, strength in self.translations.get(word, {}).items()
            if translation in target_places
        )
        best_target = {source_place: target_place for _, source_place, target_place in links}
        best_source = {target_place: source_place for _, source_place, target_place in links}

        groups = []
        for source_place, target_place in sorted(best_target.items()):
            if best_source[target_place] == source_place:
                # A compound is the best translation of several words.
                in_source = [place for place, best in best_target.items() if best == target_place]
                in_target = [place for place, best in best_source.items() if best == source_place]
                groups.append((in_source, in_target))
        groups += [(first[0] + second[0], first[1] + second[1]) for first, second in pairwise(groups)]
        return [
            Phrase(source_slice, target_slice, self._rarity(source_words[place][0] for place in in_source))
            for in_source, in_target in groups
            if (source_slice := _unbroken(source_words, in_source))
            and length(source[source_slice]) >= FEWEST_LETTERS
            and (target_slice := _unbroken(target_words, in_target))
        ]

    def dictionary_form(self, phrase: str) -> str:
        """Rewrite a phrase of a target as a glossary would list it. Several words keep their endings, which agree."""
        return self.dictionary_forms.get(phrase.lower(), phrase)

    def word_like(self, phrase: str, rng: Random) -> tuple[str, str] | None:
        """Draw a rare word that could stand for a phrase, and return it with its dictionary form.

        One with the same ending likely has the same gender and number, and loses the same letters in a dictionary.
        """
        written, listed = phrase.lower(), self.dictionary_form(phrase).lower()
        stem = len([*takewhile(bool, map(eq, written, listed))])
        lost = len(written) - stem
        alike = self.by_ending.get(written[-max(2, lost + 1) :]) or (not lost and self.by_ending.get(""))
        if not alike or phrase.isupper():
            return None
        word = rng.choice(alike)
        return word, word[: len(word) - lost] + listed[stem:]

    def _rarity(self, words: Iterable[str]) -> float:
        return float(max(self.source_counts[word.lower()] for word in words) ** -0.5)


def _link_counts(firsts: Sequence[list[str]], seconds: Sequence[list[str]]) -> dict[tuple[str, str], float]:
    """Count how often each word of the first side is expected to translate each of the second."""
    if not firsts:
        return {}
    words = list(dict.fromkeys(chain(*firsts, *seconds)))
    ids = {word: index for index, word in enumerate(words)}
    numbered = [[[ids[word] for word in sentence] for sentence in side] for side in (firsts, seconds)]
    links = align(list(zip(*numbered, strict=True)))
    columns = (column[links.weights >= MIN_LINK_COUNT].tolist() for column in links)
    return {(words[first], words[second]): count for first, second, count in zip(*columns, strict=True)}


def _base_forms(translations: dict[str, dict[str, float]]) -> dict[str, str]:
    """Give each target word the shortest one that has its stem, and translates the same source word or its stem."""
    forms: dict[str, str] = {}
    for source, targets in translations.items():
        stems = (source[: len(source) - ending] for ending in range(LONGEST_ENDING + 1))
        related = [word for stem in stems if len(stem) >= SHORTEST_STEM for word in translations.get(stem, ())]
        for target in targets:
            same_stem = [word for word in related if _share_a_stem(word, target)]
            forms[target] = min([*same_stem, forms.get(target, target)], key=len)
    return forms


def _share_a_stem(first: str, second: str) -> bool:
    stem = max(SHORTEST_STEM, max(len(first), len(second)) - LONGEST_ENDING)
    return first[:stem] == second[:stem]


def _places_of_unrepeated(words: Sequence[regex.Match[str]]) -> dict[str, int]:
    lowered = [word[0].lower() for word in words]
    counts = Counter(lowered)
    return {word: place for place, word in enumerate(lowered) if counts[word] == 1}


def _unbroken(words: Sequence[regex.Match[str]], places: list[int]) -> slice | None:
    """Return the slice of the text that the words at `places` take, unless more than a space stands between them."""
    chosen = [words[place] for place in sorted(places)]
    if any(left.string[left.end() : right.start()] not in ("", " ") for left, right in pairwise(chosen)):
        return None
    return slice(chosen[0].start(), chosen[-1].end())
