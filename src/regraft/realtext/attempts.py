"""Searches for a sentence in one way after another, until an output passes the checks."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from regraft.realtext import checks
from regraft.realtext.capitals import lower, with_capital_first
from regraft.realtext.checks import IN_PIECES, TERM_MISSING
from regraft.realtext.edits import Edit, spliced
from regraft.realtext.glossary import Term, uses_term
from regraft.realtext.notation import marked_term
from regraft.realtext.numbers import NUMBER_IN_WORDS, NUMBER_LOST, without_numbers_missing_from
from regraft.realtext.sentence_translator import Hypothesis, SentenceTranslator
from regraft.realtext.sentences import CLAUSE_END, SENTENCE_END, SPACE, Cut, break_near_middle, join, trimmed
from regraft.realtext.shield import MARK, Shield, has_letters, marks_in
from regraft.realtext.stand_ins import LETTERS, NUMBERS, Notation, StandIns
from regraft.realtext.translation import Translation, combined

TERM_MARKS = "term's brackets copied"
USELESS = (checks.EMPTY, checks.LOOP, checks.CUT)
"""Each of these problems weighs as much as three of the others."""
BETTER_IN_PARTS = frozenset({checks.TOO_SHORT, checks.UNTRANSLATED, NUMBER_LOST, *USELESS})
"""A sentence whose best output has one of these problems is tried in parts."""
DOUBT = 0.5
"""Each problem multiplies the confidence by this."""


class Attempt(NamedTuple):
    """One way to ask the model for a sentence."""

    notation: Notation
    terms: str
    """A term is left `plain`, `marked` with its translation, `replaced` by that, or `hidden` behind a stand-in."""
    no_repeats: bool = False


RETRIES = (
    Attempt(LETTERS, "replaced"),
    Attempt(LETTERS, "hidden"),
    Attempt(NUMBERS, "hidden"),
    Attempt(LETTERS, "hidden", no_repeats=True),
)
"""One that would show the model the same text again is skipped."""


class Sentence(NamedTuple):
    text: str
    """It has marks in place of its spans."""
    shield: Shield
    terms: Sequence[Term] = ()
    target_language: str | None = None

    def part(self, cut: Cut) -> "Sentence":
        start, end = cut
        inside = [term for term in self.terms if start <= term.start and term.end <= end]
        moved = [term._replace(start=term.start - start, end=term.end - start) for term in inside]
        return self._replace(text=self.text[start:end], terms=moved)


@dataclass
class _Search:
    """What has been tried for one sentence, and the best output whose marks are intact."""

    sentence: Sentence
    may_copy: bool
    best: Translation | None = None
    asked: set[tuple[str, bool]] = field(default_factory=set)

    @property
    def is_open(self) -> bool:
        return has_letters(self.sentence.text) and (self.best is None or bool(self.best.problems))

    def offer(self, candidate: Translation | None) -> None:
        if candidate and (self.best is None or _faults(candidate) < _faults(self.best)):
            self.best = candidate

    def cuts(self) -> list[Cut]:
        """Choose the parts of a sentence that failed as a whole. Between its marks, no mark can get lost."""
        text, cuts = self.sentence.text, list[Cut]()
        if not self.asked and len(text) > 1:  # it is too long for the model
            middle = break_near_middle(text, SENTENCE_END, CLAUSE_END, SPACE) or len(text) // 2
            cuts = [(0, middle), (middle, len(text))]
        elif self.best is None or not BETTER_IN_PARTS.isdisjoint(self.best.problems):
            if clause := break_near_middle(text, SENTENCE_END, CLAUSE_END):
                cuts = [(0, clause), (clause, len(text))]
            elif marks_in(text):
                cuts = [match.span() for match in re.finditer(f"(?:(?!{MARK}).)+", text)]
        return [trimmed(text, cut, self.sentence.shield) for cut in cuts]

    def result(self) -> Translation:
        """Return the best output with a loop cut short, or the source where nothing came of it."""
        source, best = self.sentence.text, self.best
        if not has_letters(source):
            return Translation(source, 1.0)
        if best is None or checks.EMPTY in best.problems:
            return Translation(source, 0.0, (checks.EMPTY,))
        if checks.LOOP in best.problems and marks_in(text := checks.without_repeats(best.text)) == marks_in(best.text):
            return best._replace(text=text)
        return best


def search(
    model: SentenceTranslator, sentences: Sequence[Sentence], taught_terms: bool, may_copy: bool
) -> list[Translation]:
    """Return translations that have each mark of their sentence once, and in a fit order, whatever else fails."""
    searches = [_Search(sentence, may_copy) for sentence in sentences]
    for attempt in (Attempt(LETTERS, "marked" if taught_terms else "plain"), *RETRIES):
        _try(attempt, model, [each for each in searches if each.is_open])
    _find_dropped_numbers(model, searches)

    divided = [(each, cuts) for each in searches if each.is_open and (cuts := each.cuts())]
    parts = [each.sentence.part(cut) for each, cuts in divided for cut in cuts]
    found = iter(search(model, parts, taught_terms, may_copy) if parts else ())
    for each, cuts in divided:
        each.offer(_put_together(each.sentence, cuts, [*islice(found, len(cuts))]))
    return [each.result() for each in searches]


def _try(attempt: Attempt, model: SentenceTranslator, searches: Sequence[_Search]) -> None:
    new = []
    for each in searches:
        shown = _shown(each.sentence, attempt)
        if (shown.text, attempt.no_repeats) not in each.asked and model.fits(shown.text):
            each.asked.add((shown.text, attempt.no_repeats))
            new.append((each, shown))
    found = model.translate([shown.text for _, shown in new], no_repeats=attempt.no_repeats)
    for (each, shown), hypotheses in zip(new, found, strict=True):
        for hypothesis in hypotheses:
            if each.is_open:
                each.offer(_checked(hypothesis, shown, each.sentence, each.may_copy))


def _find_dropped_numbers(model: SentenceTranslator, searches: Sequence[_Search]) -> None:
    """A number is lost, and not written as a word, if the model writes the same words for the sentence without it."""
    doubted = []
    for each in searches:
        if each.best and NUMBER_IN_WORDS in each.best.problems:
            output = each.sentence.shield.reveal(each.best.text, only="word")
            text = without_numbers_missing_from(output, each.sentence.text)
            if model.fits(shown := StandIns(text, each.sentence.shield, LETTERS).text):
                doubted.append((each, each.best, shown))
    found = model.translate([shown for *_, shown in doubted]) if doubted else []
    for (each, best, _), (without_number, *_) in zip(doubted, found, strict=True):
        if checks.words_of(best.text) <= checks.words_of(without_number.text):
            problems = (NUMBER_LOST if problem == NUMBER_IN_WORDS else problem for problem in best.problems)
            each.best = best._replace(problems=tuple(problems))


def _shown(sentence: Sentence, attempt: Attempt) -> StandIns:
    text, shield, terms, target_language = sentence

    def written(term: Term) -> str:
        source, target = text[term.start : term.end], term.targets[0]
        if attempt.terms == "marked":
            return marked_term(source, target)
        if term.start == 0 and source[0].isupper() and target.islower():
            target = with_capital_first(target, target_language)
        return shield.hide(target) if attempt.terms == "hidden" else target

    if attempt.terms != "plain":
        text = spliced(text, [Edit(term.start, term.end, written(term)) for term in terms])
    return StandIns(text, shield, attempt.notation)


def _checked(hypothesis: Hypothesis, shown: StandIns, sentence: Sentence, may_copy: bool) -> Translation | None:
    """Return a hypothesis with its marks and its problems, or None if the marks are not intact."""
    source, shield, terms, _ = sentence
    text, problems = shown.restore(" ".join(hypothesis.text.splitlines()).strip())
    if text is None:
        return None
    words = shield.reveal(text, only="word")
    sides = [re.sub(MARK, " ", side) for side in (words, shield.reveal(source, only="word"))]
    problems += checks.find_problems(*sides)
    if not may_copy:
        problems += checks.copy_problems(*sides)
    if not hypothesis.finished and checks.LOOP not in problems:
        problems.append(checks.CUT)
    if hypothesis.has_unknown:
        problems.append(checks.UNWRITTEN)
    problems += [TERM_MISSING for term in terms if not any(uses_term(words, target) for target in term.targets)]
    if terms and any(text.count(sign) > source.count(sign) for sign in "[=]"):
        problems.append(TERM_MARKS)
    return Translation(text, math.exp(hypothesis.log_probability) * DOUBT ** len(problems), tuple(problems))


def _put_together(sentence: Sentence, cuts: Sequence[Cut], parts: Sequence[Translation]) -> Translation:
    """Join the parts' translations. Pieces of less than a clause keep the source's word order, which is a problem."""
    source, outputs = sentence.text, []
    for (start, end), part in zip(cuts, parts, strict=True):
        text = part.text if source[start:end].endswith((".", "。")) else part.text.removesuffix(".")
        lowers = source[start : start + 1].islower() and text[:2].istitle()
        outputs.append(lower(text[0], sentence.target_language) + text[1:] if lowers else text)
    whole = combined(join(source, cuts, outputs), parts)
    is_clauses = len(cuts) == 2 and re.search(f"{SENTENCE_END}|{CLAUSE_END}", source[cuts[0][1] - 1 : cuts[1][0]])
    if is_clauses or IN_PIECES in whole.problems:
        return whole
    return Translation(whole.text, whole.confidence * DOUBT, (*whole.problems, IN_PIECES))


def _faults(candidate: Translation) -> tuple[bool, int]:
    """Any number of doubts is better than a broken output, which nobody gets."""
    return candidate.is_broken, sum(3 if problem in USELESS else 1 for problem in candidate.problems)
