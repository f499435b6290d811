"""Learns to rewrite words from one spelling of a language into another, from a list of words in each.

A rule replaces letters where the wanted spelling hardly has them, and must turn several unknown words into known ones.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple
from unicodedata import normalize

import regex
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from regraft.corpus.wrong_language import WORD

COMMONEST_WORDS, COMPARED_WORDS, SHORTEST_WORD, LONGEST_WORD = 5000, 1500, 3, 30
CANDIDATES, MOST_RULES, FEWEST_MENDED = 60, 30, 5
RARITY = 4
"""Letters are foreign to a spelling that has them so many times less often."""
COMMON = 0.03
LOAN_LETTERS = 4


class Rule(NamedTuple):
    old: str
    new: str
    unless_before: str
    """The wanted spelling has `old` too where one of these letters follows, as it may have `ch` but no other `c`."""

    def apply(self, word: str) -> str:
        if self.old not in word:
            return word
        return re.sub(f"{self.old}(?![{self.unless_before} ])", self.new, word)

    def __str__(self) -> str:
        return f"{self.old}→{self.new}"


class Spelling:
    """The words of some texts in lower case, and how many of them have each run of up to three letters."""

    def __init__(self, texts: Iterable[str], translations: Iterable[str] = ()) -> None:
        """Words that start like one of the `translations` are names or loans, and say nothing of the spelling."""
        loans = _starts(" ".join(translations))
        words = (word for text in texts for word in WORD.findall(text.lower()))
        self.words = Counter(word for word in words if word[:LOAN_LETTERS] not in loans or len(word) < LOAN_LETTERS)
        self._runs = Counter(
            run
            for word in self.words
            for run in {word[start : start + size] for size in (1, 2, 3) for start in range(len(word))}
        )

    def is_foreign(self, run: str, wanted: "Spelling") -> bool:
        return self._runs[run] * len(wanted.words) > RARITY * (wanted._runs[run] + 1) * len(self.words)

    def foreign_share(self, wanted: "Spelling") -> float:
        """Return the share of the words that have one or two letters which are common here, and foreign there."""
        common = (run for run, count in self._runs.items() if len(run) < 3 and count >= COMMON * len(self.words))
        foreign = [run for run in common if self.is_foreign(run, wanted)]
        return sum(any(run in word for run in foreign) for word in self.words) / max(1, len(self.words))

    def mended(self, rules: Sequence[Rule], wanted: "Spelling") -> Counter[tuple[str, str]]:
        """Count each word that the rules turn into a known one, together with that one."""
        changes = ((word, _apply(rules, word)) for word in self.words if word not in wanted.words)
        return Counter({(old, new): self.words[old] for old, new in changes if new in wanted.words})

    def mended_share(self, rules: Sequence[Rule], wanted: "Spelling") -> float:
        return self.mended(rules, wanted).total() / max(1, self.words.total())

    def rule(self, old: str, new: str, wanted: "Spelling") -> Rule | None:
        """Each spelling must lack the other's letters, accents aside. Otherwise the change is one of grammar."""
        if not self.is_foreign(old, wanted):
            return None
        if "".join(filter(str.isalpha, normalize("NFD", old))) == new:
            return Rule(old, new, "")
        if not wanted.is_foreign(new, self):
            return None
        longer = (run for run, count in wanted._runs.items() if run[:-1] == old and count >= COMMON * len(wanted.words))
        return Rule(old, new, "".join(sorted(run[-1] for run in longer)))


def learn_rules(given: Spelling, wanted: Spelling) -> list[Rule]:
    """Return rules that are to be applied in their order."""
    words, known = ([word for word, _ in each.words.most_common(COMMONEST_WORDS)] for each in (given, wanted))
    unknown = {
        word: math.sqrt(given.words[word])
        for word in words
        if word not in wanted.words and SHORTEST_WORD <= len(word) <= LONGEST_WORD
    }
    rules, changes = list[Rule](), dict[str, list[tuple[str, str]]]()
    while len(rules) < MOST_RULES:
        compared = list(unknown)[:COMPARED_WORDS]
        for word in set(compared) - changes.keys():
            nearest = process.extractOne(word, known, scorer=Levenshtein.distance, score_cutoff=1 + len(word) // 4)
            changes[word] = [*_changes(word, nearest[0])] if nearest else []
        seen = Counter(change for word in compared for change in changes[word])
        candidates = islice(filter(None, (given.rule(*change, wanted) for change, _ in seen.most_common())), CANDIDATES)
        mended = {rule: [word for word in unknown if rule.apply(word) in wanted.words] for rule in candidates}
        gains = {rule: sum(unknown[w] for w in words) for rule, words in mended.items() if len(words) >= FEWEST_MENDED}
        if not gains:
            break
        rules.append(best := max(gains, key=lambda rule: (gains[rule], -len(rule.old))))
        unknown = {new: weight for word, weight in unknown.items() if (new := best.apply(word)) not in wanted.words}
    return rules


def respelt(text: str, rules: Sequence[Rule], wanted: Spelling, translation: str) -> str:
    """A word stays if it is known, or starts like one of the `translation`, as a name or a placeholder does."""
    loans = _starts(translation)

    def rewrite(match: regex.Match[str]) -> str:
        word: str = match[0]
        if (old := word.lower()) in wanted.words or old[:LOAN_LETTERS] in loans or (new := _apply(rules, old)) == old:
            return word
        return new.upper() if word[1:].isupper() else new.capitalize() if word[0].isupper() else new

    return str(WORD.sub(rewrite, text))


def _starts(text: str) -> set[str]:
    return {word[:LOAN_LETTERS] for word in WORD.findall(text.lower())}


def _apply(rules: Sequence[Rule], word: str) -> str:
    for rule in rules:
        word = rule.apply(word)
    return word


def _changes(word: str, known: str) -> Iterator[tuple[str, str]]:
    """Yield each change of one or two letters between two words: alone, and with the letter before or after it."""
    for change in (change for change in Levenshtein.opcodes(word, known) if change.tag != "equal"):
        for before, after in (0, 0), (1, 0), (0, 1):
            old = word[max(0, change.src_start - before) : change.src_end + after]
            new = known[max(0, change.dest_start - before) : change.dest_end + after]
            if 0 < len(old) <= 2 and 0 < len(new) <= 2:
                yield old, new
