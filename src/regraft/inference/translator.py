"""Translates with a trained child. `Translator` is regraft's public Python API."""

import logging
import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial

from regraft.base.errors import InputError
from regraft.config.schema import MOST_SAMPLES, SEARCH_PRECISIONS
from regraft.inference.bare import translate_bare
from regraft.inference.decoded_sets import one_line
from regraft.inference.engine import Engine
from regraft.inference.export_engine import load_export
from regraft.inference.memories import Memories
from regraft.parents.direction import Direction, choose_direction
from regraft.parents.model_folder import StrPath, open_model
from regraft.realtext.about import About
from regraft.realtext.glossary import Glossary, read_glossary
from regraft.realtext.labels import label_of
from regraft.realtext.memory import Memory
from regraft.realtext.notation import STAND_IN_PIECES
from regraft.realtext.pair_files import Paths
from regraft.realtext.text_translator import TextTranslator
from regraft.realtext.translation import Request, Translation

STOCK_TAGS = (r">>\w+<<", r"<2[\w-]+>")
"""OPUS-MT and MADLAD name the target language in this way."""

log = logging.getLogger(__name__)


class EngineTranslator:
    """Translates real text with the engine that `load` returns, which is called once the rest has been checked."""

    def __init__(
        self,
        load: Callable[[], Engine],
        about: About,
        wanted: Direction,
        raw: bool,
        glossary: Paths | None = None,
        own_memory: Mapping[Direction, Memory] | None = None,
        memory_files: Paths = (),
    ) -> None:
        self._trained = [Direction(**direction) for direction in about["directions"]]
        direction = choose_direction(self._trained, wanted)
        self.languages = direction.source, direction.target
        """The source's and the target's code, or None for one that is not known."""
        self.glossary: Glossary | None = None if glossary is None else read_glossary(glossary, *self.languages)
        self.memories = Memories(own_memory or {}, memory_files, direction)
        self._limits = about.get("confidence")
        self._tag = "" if raw and not any(wanted) else direction.tag
        lacks_tag = self._tag is None and all(trained.tag for trained in self._trained)
        lacks_languages = about.get("both_directions") and not raw and None in self.languages and not wanted.tag
        self._must_ask = self._trained and (lacks_tag or lacks_languages)
        self._may_copy = not direction.changes_language
        self._raw, self._lines_seen = raw, 0
        self._loaded, self._taught = load(), about["taught"]
        self._for_direction = partial(
            EngineTranslator, about=about, raw=raw, glossary=glossary, own_memory=own_memory, memory_files=memory_files
        )
        if self._loaded.tokenizer.needs_instruction and not (direction.target or direction.tag):
            raise InputError(
                "This is a general language model, which must be told what to write. Give the target language."
            )
        if self._loaded.family.has_language_tokens and not any(wanted):
            direction = wanted  # the tokenizer has the main languages' tokens already, and looking them up is slow
        self._engine = self._loaded.for_direction(direction, is_trained=bool(self._trained))

    def for_direction(self, wanted: Direction) -> "EngineTranslator":
        """Return a translator for another direction, which shares the loaded model."""
        return self._for_direction(lambda: self._loaded, wanted=wanted)

    def translate(self, lines: Iterable[str]) -> list[str]:
        """Return one line for each line, in order, and an empty one in place of a broken translation.

        Warnings go to the logger `regraft`, and count lines over calls.
        """
        translations = self._translate(lines, keeps_breaks=False)
        for number, translation in enumerate(translations, self._lines_seen + 1):
            for problem in translation.problems:
                log.warning("line %d%s%s", number, " " if problem.startswith("has ") else ": ", problem)
        self._lines_seen += len(translations)
        return [one_line(each.text) if self._raw or not each.is_broken else "" for each in translations]

    def translate_checked(self, texts: Iterable[str | Request]) -> list[Translation]:
        """Return each text's translation with its line breaks, its confidence and its problems. Log nothing."""
        return self._translate(texts, keeps_breaks=True)

    def _translate(self, texts: Iterable[str | Request], keeps_breaks: bool) -> list[Translation]:
        if isinstance(texts, str):
            raise TypeError("translate takes a list of lines, not one string")
        by_tag: dict[str, dict[int, Request]] = {}
        for row, text in enumerate(texts):
            request = Request(text) if isinstance(text, str) else text
            tag, rest = self._split_tag(request.text)
            by_tag.setdefault(tag, {})[row] = request._replace(text=rest)
        translations: dict[int, Translation] = {}
        for tag, group in by_tag.items():
            if self._raw:
                found = translate_bare(self._engine.with_tag(tag), [each.text for each in group.values()], keeps_breaks)
            else:
                found = self._text_translator(tag).translate([*group.values()])
                found = [each._replace(label=label_of(each, self._limits)) if self._limits else each for each in found]
            translations |= zip(group, found, strict=True)
        return [translations[row] for row in range(len(translations))]

    def _text_translator(self, tag: str) -> TextTranslator:
        has_pieces = all(piece in self._engine.tokenizer.ids for piece in STAND_IN_PIECES)
        return TextTranslator(
            self._engine.with_tag(tag),
            language=self.languages[0],
            target_language=self.languages[1],
            glossary=self.glossary,
            memory=self.memories.for_tag(tag),
            may_copy=self._may_copy,
            taught_terms="terms" in self._taught,
            taught_matches="matches" in self._taught,
            taught_pieces="placeholders" in self._taught and has_pieces,
        )

    def _split_tag(self, text: str) -> tuple[str, str]:
        """Return the tag for a text, and the text without. One at the text's start wins."""
        tags = [tag for tag in (self._tag, *(direction.tag for direction in self._trained)) if tag]
        known = [*map(re.escape, sorted(tags, key=len, reverse=True)), *STOCK_TAGS]
        if match := re.match(rf"\s*((?:{'|'.join(known)}) ++)(?=\s*\S)", text):
            return match[1].removesuffix(" "), text[match.end() :]
        if self._must_ask and text.strip():
            choices = " and ".join(map(str, self._trained))
            raise InputError(f"The model translates {choices}. Give the target language or the tag.")
        return self._tag or "", text


class Translator(EngineTranslator):
    """Loads a model once: from its folder or its experiment's, by an experiment's name in `results`, or from the hub.

    `beam` replaces the saved beam width. `raw` gives the bare model's outputs. `glossary` is a file of terms,
    or a list of them. `memory` adds such files of translations to the child's own pairs, and False turns all off. The
    languages and the tag are by default those that the child was trained on. `samples` chooses each output among so
    many samples, in place of beam search.
    """

    def __init__(
        self,
        folder: StrPath,
        *,
        beam: int | None = None,
        precision: str = "fp32",
        raw: bool = False,
        glossary: Paths | None = None,
        memory: Paths | bool | None = None,
        source_lang: str | None = None,
        target_lang: str | None = None,
        tag: str | None = None,
        samples: int | None = None,
        results: StrPath = "results",
    ) -> None:
        if beam is not None and not 1 <= beam <= 100:
            raise InputError(f"The beam must be from 1 to 100, not {beam}.")
        if samples is not None and not 2 <= samples <= MOST_SAMPLES:
            raise InputError(f"The samples must be from 2 to {MOST_SAMPLES}, not {samples}.")
        if precision not in SEARCH_PRECISIONS:
            raise InputError(f"The precision must be one of {', '.join(SEARCH_PRECISIONS)}, not {precision}.")
        if raw and glossary is not None:
            raise InputError("The bare model takes no glossary. Leave out either the glossary or raw.")
        files = () if memory is None or isinstance(memory, bool) else memory
        if raw and files:
            raise InputError("The bare model takes no memory. Leave out either the memory or raw.")
        model = open_model(folder, results)
        own_memory = {} if raw or memory is False else model.memory()

        def load() -> Engine:
            if not samples and (engine := load_export(model, beam, precision)):
                return engine
            from regraft.inference.torch_engine import load_engine  # an export has no need of this slow import

            return load_engine(model.path, beam, precision, samples)

        super().__init__(load, model.about, Direction(source_lang, target_lang, tag), raw, glossary, own_memory, files)
