"""Translates text with any model of the graph, to make training pairs of it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from regraft.base.errors import InputError
from regraft.config.schema import GenerateConfig
from regraft.inference.torch_engine import load_engine
from regraft.models.io import generation_ids
from regraft.parents.direction import Direction, choose_direction
from regraft.parents.model_folder import ModelFolder
from regraft.realtext.checks import CUT, LOOP, UNWRITTEN, is_loop
from regraft.realtext.sentence_translator import Hypothesis
from regraft.vocabulary.hf_tokenizer import read_vocabulary

TOO_LONG_TO_READ = "too long for the model"


class Generated(NamedTuple):
    text: str
    problem: str
    """The reason why the translation is of no use, or "" if it is."""


class Generator:
    """Translates from one language into another. `prefix` stands before each source, in place of a child's own tag."""

    def __init__(self, model: Path, cfg: GenerateConfig, languages: Sequence[str], prefix: str | None) -> None:
        self._trained, self._has_prefix = ModelFolder(model).directions, prefix is not None
        self._direction = choose_direction(self._trained, Direction(languages[0], languages[1]))
        vocabulary = read_vocabulary(model)
        max_length = min(cfg.max_length, vocabulary.longest)
        # The parent step has dropped the model's own generation config.
        settings = generation_ids(vocabulary) | {"max_length": max_length, "early_stopping": True}
        engine = load_engine(model, cfg.beam, cfg.precision, cfg.samples, settings)
        engine = replace(engine, prompt=replace(engine.prompt, prefix=engine.prompt.prefix + (prefix or "")))
        self._engine = engine.for_direction(self._direction, is_trained=bool(self._trained))

    def translate(self, texts: Sequence[str], corpus_tag: str | None = None) -> list[Generated]:
        """An output that loops or does not end gets a second search, which cannot repeat itself."""
        engine = self._engine.with_tag(None if self._has_prefix else self._tag(corpus_tag))
        outputs = [Generated("", TOO_LONG_TO_READ)] * len(texts)
        rows = [row for row, text in enumerate(texts) if engine.fits(text)]
        for no_repeats in (False, True):
            beams = engine.translate([texts[row] for row in rows], no_repeats=no_repeats)
            for row, (best, *_) in zip(rows, beams, strict=True):
                outputs[row] = Generated(best.text.strip(), _problem(best, texts[row]))
            rows = [row for row in rows if outputs[row].problem in (CUT, LOOP)]
        return outputs

    def _tag(self, corpus_tag: str | None) -> str | None:
        """Return what asks the model for this direction. A corpus's tag does, if the model was trained with it."""
        is_known = corpus_tag and self._direction._replace(tag=corpus_tag) in self._trained
        tag = corpus_tag if is_known else self._direction.tag
        if tag is None and self._trained and all(direction.tag for direction in self._trained):
            choices = " and ".join(map(str, self._trained))
            raise InputError(f"The model translates {choices}. Give a tag as backtranslate.prefix or distill.prefix.")
        return tag


def _problem(output: Hypothesis, source: str) -> str:
    if not output.finished:
        return CUT
    if is_loop(output.text, source):
        return LOOP
    return UNWRITTEN if output.has_unknown else ""
