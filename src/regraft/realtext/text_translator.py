"""Translates real text with any model: from the memory, or sentence by sentence, with its spans protected."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from regraft.realtext.attempts import Sentence, attempts_for, search
from regraft.realtext.capitals import as_ordinary_sentence, is_in_capitals, upper
from regraft.realtext.checks import OTHER_PLACEHOLDER, TERM_MISSING
from regraft.realtext.dates import is_date_pattern
from regraft.realtext.edits import Edit, spliced
from regraft.realtext.glossary import Glossary, uses_term
from regraft.realtext.memory import Memory
from regraft.realtext.message import ParsedMessage
from regraft.realtext.reuse import adds_placeholder, as_match_for, as_translation_of
from regraft.realtext.sentence_translator import SentenceTranslator
from regraft.realtext.sentences import Cut, find_sentences, join
from regraft.realtext.shield import MARK, OverLimit, Shield, has_letters
from regraft.realtext.stand_ins import keeps_order
from regraft.realtext.translation import EXACT, IN_CONTEXT, Request, Translation, combined

UNREADABLE = "the model cannot read it"
NO_TERMS = Glossary()


@dataclass(frozen=True)
class TextTranslator:
    model: SentenceTranslator
    language: str | None = None
    """The source's language, for the sentence splitter and for text in capitals."""
    glossary: Glossary | None = None
    taught_terms: bool = False
    may_copy: bool = True
    """Whether a sentence may rightly come out as it went in, as from American to British English."""
    target_language: str | None = None
    memory: Memory = field(default_factory=Memory)
    taught_matches: bool = False
    taught_pieces: bool = False

    def translate(self, texts: Sequence[str | Request]) -> list[Translation]:
        requests = [Request(text) if isinstance(text, str) else text for text in texts]
        known = [self._without_model(request) for request in requests]
        new = iter(self._within_limits([request for request, found in zip(requests, known, strict=True) if not found]))
        return [found or next(new) for found in known]

    def _without_model(self, request: Request) -> Translation | None:
        return self._exact_match(request) or (Translation(request.text, 1.0) if is_date_pattern(request.text) else None)

    def _exact_match(self, request: Request) -> Translation | None:
        """The glossary overrules a pair that the child was trained on, but not one that the user gives with it."""
        text, syntax, context = request
        if not text.strip() or not (pair := self.memory.exact(text, context)):
            return None
        problems = [OTHER_PLACEHOLDER] if adds_placeholder(pair.target, text, syntax) else []
        terms = (self.glossary or NO_TERMS).find(text)
        if not all(any(uses_term(pair.target, target) for target in term.targets) for term in terms):
            if pair != self.memory.only_given().exact(text, context):
                return None
            problems.append(TERM_MISSING)
        before, _, after = text.partition(text.strip())
        match = IN_CONTEXT if context and pair.context == context else EXACT
        return Translation(before + pair.target.strip() + after, 0.5 ** len(problems), tuple(problems), match)

    def _within_limits(self, requests: Sequence[Request]) -> list[Translation]:
        """A text that is over a limit comes back as it is, with that for its problem. The others are translated."""
        try:
            return self._translate(requests)
        except OverLimit as limit:
            if middle := len(requests) // 2:
                return self._within_limits(requests[:middle]) + self._within_limits(requests[middle:])
            return [Translation(requests[0].text, 0.0, (str(limit),))]

    def _translate(self, requests: Sequence[Request]) -> list[Translation]:
        outlines = [
            _Outline(ParsedMessage(text, syntax, self.model.can_read), self._cuts) for text, syntax, _ in requests
        ]
        texts = [sentence for outline in outlines for sentence in outline.sentences()]
        known = [self._approved_sentence(text, shield) for text, shield in texts]
        wanted = [self._sentence(*sentence) for sentence, found in zip(texts, known, strict=True) if not found]
        attempts = attempts_for(self.taught_pieces, self.taught_terms)
        new = search(self.model, [*map(self._without_capitals, wanted)], attempts, self.may_copy)
        cased = (
            result._replace(text=upper(result.text, self.target_language)) if is_in_capitals(sentence.text) else result
            for sentence, result in zip(wanted, new, strict=True)
        )
        results = (found or next(cased) for found in known)
        return [outline.translation(results) for outline in outlines]

    def _cuts(self, message: ParsedMessage) -> list[Cut]:
        """Sentences stay together where they have a near match together."""

        def has_match(line: str) -> bool:
            return self.taught_matches and bool(self.memory.near(message.shield.reveal(line)))

        return find_sentences(message.marked, message.shield, self.language, has_match)

    def _approved_sentence(self, text: str, shield: Shield) -> Translation | None:
        """Reuse the translation of a part of a message, or of one that has only an accelerator or a tag more."""
        found = self._exact_match(Request(shield.reveal(text), shield.syntax))
        marked = found and not found.problems and as_translation_of(text, found.text, shield)
        return found._replace(text=marked) if found and marked and keeps_order(marked, text, shield) else None

    def _sentence(self, text: str, shield: Shield) -> Sentence:
        """Hide the terms that are not to be translated, and note the others. A near match could contradict them."""
        find = (self.glossary or NO_TERMS).find
        kept = [
            Edit(each.start, each.end, shield.hide(text[each.start : each.end])) for each in find(text) if each.is_kept
        ]
        text = spliced(text, kept)
        terms = find(text)
        match = self._near_match(text, shield) if self.taught_matches and not terms and not kept else ""
        return Sentence(text, shield, terms, self.target_language, match)

    def _near_match(self, text: str, shield: Shield) -> str:
        if not (near := self.memory.near(shield.reveal(text))):
            return ""
        match = as_match_for(text, near.pair.target, shield)
        return "".join(char for char in match if char.isspace() or re.match(MARK, char) or self.model.can_read(char))

    def _without_capitals(self, sentence: Sentence) -> Sentence:
        """Write a sentence in capitals as an ordinary one, which is what models have seen."""
        text = sentence.text
        return sentence._replace(text=as_ordinary_sentence(text, self.language)) if is_in_capitals(text) else sentence


class _Outline:
    """The sentences of a message and of its branches, which are given out in order and put together again."""

    def __init__(self, message: ParsedMessage, cuts_of: Callable[[ParsedMessage], list[Cut]]) -> None:
        self._message, self._cuts = message, cuts_of(message)
        self._branches = {
            mark: [_Outline(body, cuts_of) for body in bodies] for mark, bodies in message.branches().items()
        }

    def sentences(self) -> Iterator[tuple[str, Shield]]:
        yield from ((self._message.marked[start:end], self._message.shield) for start, end in self._cuts)
        for bodies in self._branches.values():
            for body in bodies:
                yield from body.sentences()

    def translation(self, results: Iterator[Translation]) -> Translation:
        """Take the next results for the sentences, in the order in which they were given out."""
        if not self._cuts and not self._branches:
            return self._copy()
        parts = [*islice(results, len(self._cuts))]
        marked = join(self._message.marked, self._cuts, [part.text for part in parts])
        for mark, bodies in self._branches.items():
            filled = [body.translation(results) for body in bodies]
            self._message.fill_branches(mark, [body.text for body in filled])
            parts += filled
        return combined(self._message.written(marked), parts)

    def _copy(self) -> Translation:
        """Return a text that has nothing for the model. Of one with nothing to see, only the line breaks stay."""
        message, text = self._message, self._message.text
        if has_letters(message.shield.reveal(message.marked, only="character")):
            return Translation(text, 0.0, (UNREADABLE,))
        is_blank = all(char.isspace() or unicodedata.category(char) == "Cf" for char in text)
        return Translation(re.sub(r"[^\r\n]", "", text) if is_blank and not message.choices else text, 1.0)
