"""Translates real text with any model: sentence by sentence, with its spans protected and its outputs checked."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from regraft.realtext.attempts import Sentence, search
from regraft.realtext.capitals import as_ordinary_sentence, is_in_capitals, upper
from regraft.realtext.edits import Edit, spliced
from regraft.realtext.glossary import Glossary
from regraft.realtext.sentence_translator import SentenceTranslator
from regraft.realtext.sentences import find_sentences, join
from regraft.realtext.shield import MARK, Hidden, OverLimit, Shield, has_letters, marks_in
from regraft.realtext.spans import DEEPEST_CHOICE, choice_bodies, is_plural
from regraft.realtext.translation import Translation, combined

UNREADABLE = "the model cannot read it"
NO_TERMS = Glossary()
_APOSTROPHES = re.compile(rf"(?<!')('++)(?:({MARK})('(?!'|{MARK}))?|\Z)")
"""Apostrophes at the end, or before a mark. The groups are they, the mark, and an apostrophe that closes a quote."""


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

    def translate(self, texts: Sequence[str]) -> list[Translation]:
        """A text that is over a limit comes back as it is, with that for its problem. The others are translated."""
        try:
            return self._translate(texts)
        except OverLimit as limit:
            if middle := len(texts) // 2:
                return self.translate(texts[:middle]) + self.translate(texts[middle:])
            return [Translation(texts[0], 0.0, (str(limit),))]

    def _translate(self, texts: Sequence[str]) -> list[Translation]:
        messages = [_Message(text, self.model, self.language) for text in texts]
        sentences = [self._with_terms(text, shield) for message in messages for text, shield in message.sentences()]
        found = search(self.model, [*map(self._without_capitals, sentences)], self.taught_terms, self.may_copy)
        results = (
            result._replace(text=upper(result.text, self.target_language)) if is_in_capitals(sentence.text) else result
            for sentence, result in zip(sentences, found, strict=True)
        )
        return [message.translation(results) for message in messages]

    def _without_capitals(self, sentence: Sentence) -> Sentence:
        """Write a sentence in capitals as an ordinary one, which is what models have seen."""
        text = sentence.text
        return sentence._replace(text=as_ordinary_sentence(text, self.language)) if is_in_capitals(text) else sentence

    def _with_terms(self, text: str, shield: Shield) -> Sentence:
        """Hide the terms that are not to be translated, and note the others."""
        find = (self.glossary or NO_TERMS).find
        kept = [Edit(start, end, shield.hide(text[start:end])) for start, end, _, is_kept in find(text) if is_kept]
        text = spliced(text, kept)
        return Sentence(text, shield, find(text), self.target_language)


class _Message:
    """A text, or the body of an ICU plural or select inside one."""

    def __init__(self, text: str, model: SentenceTranslator, language: str | None, choices: Sequence[str] = ()) -> None:
        """`choices` are those that the text stands in."""
        if len(choices) > DEEPEST_CHOICE:
            raise OverLimit(f"plurals and selects nested over {DEEPEST_CHOICE} deep")
        self._text, self._shield, self._is_body = text, Shield(), bool(choices)
        self._marked = self._shield.protect(text, model.can_read, in_plural=any(map(is_plural, choices)))
        self._cuts = find_sentences(self._marked, self._shield, language)
        self._bodies: dict[str, list[_Message]] = {}
        for mark in marks_in(self._marked):
            choice, kind = self._shield[mark]
            if kind == "choice":
                bodies = [choice[start:end] for start, end in choice_bodies(choice)]
                self._bodies[mark] = [_Message(body, model, language, [*choices, choice]) for body in bodies]

    def sentences(self) -> Iterator[tuple[str, Shield]]:
        yield from ((self._marked[start:end], self._shield) for start, end in self._cuts)
        for bodies in self._bodies.values():
            for body in bodies:
                yield from body.sentences()

    def translation(self, results: Iterator[Translation]) -> Translation:
        """Take the next results for the sentences, in the order in which they were given out."""
        if not self._cuts and not self._bodies:
            return self._copy()
        parts = [*islice(results, len(self._cuts))]
        marked = self._with_safe_apostrophes(join(self._marked, self._cuts, [part.text for part in parts]))
        for mark, bodies in self._bodies.items():
            choice, filled = self._shield[mark].text, [body.translation(results) for body in bodies]
            edits = [Edit(*place, body.text) for place, body in zip(choice_bodies(choice), filled, strict=True)]
            self._shield[mark] = Hidden(spliced(choice, edits), "choice")
            parts += filled
        return combined(self._shield.reveal(marked), parts)

    def _with_safe_apostrophes(self, marked: str) -> str:
        """Curl each apostrophe that ICU would take for the start of a quotation, as in l'{name}.

        A source that has such an apostrophe is not ICU, or means to quote, so its translation stays as it is.
        """

        def starts_quotation(match: re.Match[str]) -> bool:
            is_syntax = self._shield[match[2]].kind != "character" if match[2] else self._is_body
            return is_syntax and len(match[1]) % 2 == 1

        def curled(match: re.Match[str]) -> str:
            if not starts_quotation(match):
                return match[0]
            if match[3] and not marked[match.start() - 1 : match.start()].isalnum():
                return f"{match[1][1:]}‘{match[2]}’"
            return f"{match[1][1:]}’{match[2] or ''}{'’' if match[3] else ''}"

        hidden = [self._shield[mark].text for mark in marks_in(self._marked)]
        is_icu = self._is_body or any(text.startswith("{") and not text.startswith("{{") for text in hidden)
        if not is_icu or any(match[2] and starts_quotation(match) for match in _APOSTROPHES.finditer(self._marked)):
            return marked
        return _APOSTROPHES.sub(curled, marked)

    def _copy(self) -> Translation:
        """Return a text that has nothing for the model. Of one with nothing to see, only the line breaks stay."""
        if has_letters(self._shield.reveal(self._marked, only="character")):
            return Translation(self._text, 0.0, (UNREADABLE,))
        is_blank = all(char.isspace() or unicodedata.category(char) == "Cf" for char in self._text)
        return Translation(re.sub(r"[^\r\n]", "", self._text) if is_blank and not self._is_body else self._text, 1.0)
