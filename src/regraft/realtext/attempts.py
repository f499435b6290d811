"""Searches for a sentence in one way after another, until an output passes the checks."""

import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from regraft.base.plural_rules import plural_categories
from regraft.realtext import checks
from regraft.realtext.capitals import lower, with_capital_first
from regraft.realtext.checks import IN_PIECES, TERM_MISSING
from regraft.realtext.edits import Edit, spliced
from regraft.realtext.glossary import Term, uses_term
from regraft.realtext.notation import marked_term
from regraft.realtext.numbers import NUMBER_FAULTS, NUMBER_IN_WORDS, NUMBER_LOST, without_numbers_missing_from
from regraft.realtext.placing import with_all_stand_ins
from regraft.realtext.sentence_translator import Hypothesis, SentenceTranslator
from regraft.realtext.sentences import CLAUSE_END, SENTENCE_END, SPACE, Cut, break_near_middle, join, trimmed
from regraft.realtext.shield import MARK, Shield, has_letters, marks_in
from regraft.realtext.stand_ins import LETTERS, NUMBERS, PIECES, PIECES_FOR_NUMBERS, Notation, StandIns, single_spaced
from regraft.realtext.translation import NEAR, Translation, combined

TERM_MARKS = "term's brackets copied"
USELESS = (checks.EMPTY, checks.LOOP, checks.CUT)
WEIGHTS = {TERM_MISSING: 2, NUMBER_IN_WORDS: 2, **dict.fromkeys(USELESS, 3)}
"""Any other problem weighs 1."""
BETTER_IN_PARTS = frozenset({checks.TOO_SHORT, checks.UNTRANSLATED, NUMBER_LOST, *USELESS})
"""A sentence whose best output has one of these problems is tried in parts."""
DOUBT = 0.5
"""Each problem multiplies the confidence by this."""


class Attempt(NamedTuple):
    """One way to ask the model for a sentence. One that would show it the same text again is skipped."""

    notation: Notation
    terms: str
    """A term is left `plain`, `marked` with its translation, `replaced` by that, or `hidden` behind a stand-in."""
    shows_match: bool = False
    no_repeats: bool = False
    cures: Collection[str] = ()
    """If any are named, it is made only for one of these problems."""


def attempts_for(taught_pieces: bool, taught_terms: bool) -> list[Attempt]:
    """A child with pieces of its own never loses a stand-in. Any other model may, and is then asked in other ways."""
    notation, terms = PIECES if taught_pieces else LETTERS, "marked" if taught_terms else "plain"
    first = [Attempt(notation, terms, shows_match=True), Attempt(notation, terms)]
    if taught_pieces:
        return [
            *first,
            Attempt(PIECES, "replaced", cures={TERM_MISSING, TERM_MARKS}),
            Attempt(PIECES, "hidden", cures={TERM_MISSING, TERM_MARKS}),
            Attempt(PIECES_FOR_NUMBERS, terms, cures=NUMBER_FAULTS),
            Attempt(PIECES, terms, no_repeats=True, cures={checks.LOOP, checks.CUT, checks.REPEAT, checks.TOO_LONG}),
        ]
    return [
        *first,
        Attempt(LETTERS, "replaced"),
        Attempt(LETTERS, "hidden"),
        Attempt(NUMBERS, "hidden"),
        Attempt(LETTERS, "hidden", no_repeats=True),
    ]


class Sentence(NamedTuple):
    text: str
    """It has marks in place of its spans."""
    shield: Shield
    terms: Sequence[Term] = ()
    target_language: str | None = None
    match: str = ""
    """The translation of a similar sentence, with this one's marks."""

    def part(self, cut: Cut) -> "Sentence":
        start, end = cut
        inside = [term for term in self.terms if start <= term.start and term.end <= end]
        moved = [term._replace(start=term.start - start, end=term.end - start) for term in inside]
        return self._replace(text=self.text[start:end], terms=moved, match="")


@dataclass
class _Search:
    """What has been tried for one sentence, and the best output whose marks are intact."""

    sentence: Sentence
    may_copy: bool
    best: Translation | None = None
    asked: set[tuple[str, bool]] = field(default_factory=set)
    free_words: set[str] = field(default_factory=set)
    """The words that the model wrote before any term was forced on it."""
    was_retried: bool = False

    @property
    def is_open(self) -> bool:
        return has_letters(self.sentence.text) and (self.best is None or bool(self.best.problems))

    def needs(self, attempt: Attempt) -> bool:
        problems = self.best.problems if self.best else ()
        if set(problems) == {checks.TERM_NOT_INFLECTED}:  # no other way of asking inflects better
            return False
        return self.is_open and (not attempt.cures or any(problem in attempt.cures for problem in problems))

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
        return self._best_or_source()._replace(was_retried=self.was_retried or len(self.asked) > 1)

    def _best_or_source(self) -> Translation:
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
    model: SentenceTranslator, sentences: Sequence[Sentence], attempts: Sequence[Attempt], may_copy: bool
) -> list[Translation]:
    """Return translations that have each mark of their sentence once, and in a fit order, whatever else fails."""
    searches = [_Search(sentence, may_copy) for sentence in sentences]
    for attempt in attempts:
        _try(attempt, model, [each for each in searches if each.needs(attempt)])
    _find_dropped_numbers(model, searches, attempts[0].notation)

    divided = [(each, cuts) for each in searches if each.is_open and (cuts := each.cuts())]
    parts = [each.sentence.part(cut) for each, cuts in divided for cut in cuts]
    found = iter(search(model, parts, attempts, may_copy) if parts else ())
    for each, cuts in divided:
        each.was_retried = bool(each.asked)
        each.offer(_put_together(each.sentence, cuts, [*islice(found, len(cuts))]))
    return [each.result() for each in searches]


def _try(attempt: Attempt, model: SentenceTranslator, searches: Sequence[_Search]) -> None:
    new = []
    for each in searches:
        shown, match = _shown(each.sentence, attempt), each.sentence.match if attempt.shows_match else ""
        text = shown.with_match(match) if match else shown.text
        if (text, attempt.no_repeats) not in each.asked and shown.fits and model.fits(text):
            each.asked.add((text, attempt.no_repeats))
            new.append((each, shown, text))
    texts = list(dict.fromkeys(text for *_, text in new))
    beams = dict(zip(texts, model.translate(texts, no_repeats=attempt.no_repeats), strict=True))
    for each, shown, text in new:
        hypotheses = beams[text]
        is_forced = bool(each.sentence.terms) and attempt.terms in ("replaced", "hidden")
        if not is_forced:
            each.free_words.update(*(checks.words_of(hypothesis.text) for hypothesis in hypotheses))
        score = partial(model.score, text) if shown.notation.has_pieces else None
        for candidate in _candidates(each, hypotheses, shown, score):
            if not (is_forced and _stops_translating(candidate, each)):
                each.offer(candidate._replace(match=NEAR if text != shown.text else ""))
            if not each.is_open:
                break


def _candidates(
    search: _Search, beam: Sequence[Hypothesis], shown: StandIns, score: Callable[[Sequence[str]], list[float]] | None
) -> Iterator[Translation]:
    """Yield the outputs whose stand-ins are intact. If there is none, and the model can `score`, constrain the best."""
    check = partial(_checked, shown=shown, sentence=search.sentence, may_copy=search.may_copy)
    intact = filter(None, map(check, beam))
    if first := next(intact, None):
        yield from chain([first], intact)
    elif score:
        search.was_retried = True
        if placed := check(beam[0]._replace(text=with_all_stand_ins(beam[0].text, shown, score))):
            yield _with_problem(placed, checks.PLACED)


def _stops_translating(candidate: Translation, search: _Search) -> bool:
    """A model that meets a target's word in its source may copy the rest. Such an output is no sentence."""
    source, _, terms, *_ = search.sentence
    words = checks.words_of(candidate.text)
    of_terms = checks.words_of(" ".join(target for term in terms for target in term.targets))
    return bool(search.free_words and (words & checks.words_of(source)) - search.free_words - of_terms)


def _find_dropped_numbers(model: SentenceTranslator, searches: Sequence[_Search], notation: Notation) -> None:
    """A number is lost, and not written as a word, if the model writes the same words for the sentence without it."""
    doubted = []
    for each in searches:
        if each.best and NUMBER_IN_WORDS in each.best.problems:
            output = each.sentence.shield.reveal(each.best.text, only="word")
            text = without_numbers_missing_from(output, each.sentence.text)
            if model.fits(shown := StandIns(text, each.sentence.shield, notation).text):
                doubted.append((each, each.best, shown))
    found = model.translate([shown for *_, shown in doubted]) if doubted else []
    for (each, best, _), (without_number, *_) in zip(doubted, found, strict=True):
        if checks.words_of(best.text) <= checks.words_of(without_number.text):
            problems = (NUMBER_LOST if problem == NUMBER_IN_WORDS else problem for problem in best.problems)
            each.best = best._replace(problems=tuple(problems))


def _shown(sentence: Sentence, attempt: Attempt) -> StandIns:
    text, shield, terms, target_language, _ = sentence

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
    source, shield, terms, *_ = sentence
    text, problems = shown.restore(single_spaced(" ".join(hypothesis.text.splitlines())))
    if text is None:
        return None
    if source[0].isupper() and any(_starts_with(term.targets[0], text) for term in terms):
        text = with_capital_first(text, sentence.target_language)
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
    if any(_lacks_inflection(words, term, sentence.target_language) for term in terms):
        problems.append(checks.TERM_NOT_INFLECTED)
    if terms and any(text.count(sign) > source.count(sign) for sign in "[=]"):
        problems.append(TERM_MARKS)
    return Translation(text, math.exp(hypothesis.log_probability) * DOUBT ** len(problems), tuple(problems))


def _starts_with(term: str, output: str) -> bool:
    """A model may copy a term in the glossary's lower case even to the start of a sentence."""
    return term.islower() and output.startswith(term[:3])


def _lacks_inflection(output: str, term: Term, language: str | None) -> bool:
    """Tell whether a term that the source inflects stands as in the glossary, in a language that has plurals."""
    is_as_listed = term.is_inflected and checks.words_of(term.targets[0]) <= checks.words_of(output)
    return is_as_listed and len(plural_categories(language)) > 1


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
    return _with_problem(whole, IN_PIECES)


def _with_problem(candidate: Translation, problem: str) -> Translation:
    return candidate._replace(confidence=candidate.confidence * DOUBT, problems=(*candidate.problems, problem))


def _faults(candidate: Translation) -> tuple[bool, int]:
    """Any number of doubts is better than a broken output, which nobody gets."""
    return candidate.is_broken, sum(WEIGHTS.get(problem, 1) for problem in candidate.problems)
