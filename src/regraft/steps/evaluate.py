"""The `evaluate` step: translates each test set by beam search, and writes the text files that `score` reads."""

import logging
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from regraft.base.choices import Choices
from regraft.base.errors import InputError
from regraft.base.logs import PROGRESS, bar
from regraft.base.stems import by_split
from regraft.base.step_folder import STATS, read_stats
from regraft.batches.token_store import Sentences
from regraft.config.schema import EvaluateConfig
from regraft.corpus.store import StoredSet, main_languages, read_pairs, read_parts, read_references
from regraft.inference import decoded_sets
from regraft.inference.backend import Remembering
from regraft.inference.decoded_sets import DecodedSet, EvaluateStats, Further, Texts
from regraft.inference.engine import Engine, Output
from regraft.inference.metrics import chrf
from regraft.inference.torch_backends import settings_of
from regraft.inference.torch_engine import fastest_engine, load_with_tokenizer
from regraft.inference.translator import EngineTranslator
from regraft.models.hardware import memory_bounded_by
from regraft.models.io import Model
from regraft.models.ranks import Ranks, join_ranks
from regraft.parents.direction import Direction
from regraft.realtext.about import About
from regraft.realtext.glossary import read_glossary
from regraft.realtext.labels import FEWEST_SENTENCES, Limits, calibrate
from regraft.realtext.memory import Memory, stored_memories
from regraft.realtext.translation import Translation
from regraft.reports.about import about_child
from regraft.reports.records import TokenizeStats
from regraft.steps.search_choices import USUAL_PENALTY, choose_search, dev_sample, length_limit
from regraft.training.rival import tokens_for

log = logging.getLogger(__name__)


@memory_bounded_by("evaluate.max_tokens")
def evaluate(
    cfg: EvaluateConfig,
    corpus: Path,
    tokenize: Path,
    out: Path,
    train: Path | None = None,
    remap: Path | None = None,
    files: dict[str, Path] | None = None,
    probe: Path | None = None,
) -> EvaluateStats:
    """Decode with the model of `train`, or of `remap` for a baseline. Every rank calls this, and the first writes.

    `files` may have a `glossary`. It holds for the sets that have the experiment's languages. With a `probe`,
    nothing is decoded unless that has found some skill: the baseline of a parent that is lost would take long.
    """
    if probe and STATS.read(probe)["skill"] == "none":
        for name in ("test.hyp", "generation_config.json"):  # the rule declares them
            (out / name).touch()
        return {"tests": {}, "search": "none"}
    model_step = train or remap
    if not model_step or (train and remap):
        raise InputError("evaluate needs one model: give it the folder of either a train step or a remap step.")
    ranks = join_ranks(on_cpu=cfg.precision == "int8")
    glossary, languages = (files or {}).get("glossary"), main_languages(corpus)
    sets = {
        part.stem: _Set(part, glossary if part.languages == languages else None, corpus, out, ranks)
        for part in read_parts(corpus)
        if part.stem != "train" and (cfg.dev or not part.is_dev)
    }
    for each in sets.values():  # first, so that a faulty glossary costs no translation
        each.write_terms()

    choices = Choices()
    tokens = tokens_for(train, tokenize)
    engine = _load_engine(cfg, model_step / "model", corpus, tokens, out, ranks, choices if train else None)
    decoded = {stem: each.decode(engine, tokens, cfg.max_tokens) for stem, each in sets.items()}
    stats = cast(EvaluateStats, {**by_split(decoded), "search": engine.backend.name, "choices": choices})
    about = about_child(corpus, tokenize, train)
    for each in sets.values() if cfg.samples else ():
        each.choose_among_samples(engine, about)
    if cfg.delivered:
        engine, [dev] = replace(engine, sampler=None), read_parts(corpus, "dev")
        if train and (limits := _Set(dev, None, corpus, out, ranks).calibrate(engine, about, tokens)):
            about["confidence"] = stats["confidence"] = limits
        for stem, each in sets.items():
            decoded[stem]["flagged"], decoded[stem]["retried"] = each.deliver(engine, about)
    return stats


def _load_engine(
    cfg: EvaluateConfig, folder: Path, corpus: Path, tokenize: Path, out: Path, ranks: Ranks, choices: Choices | None
) -> Engine:
    """Load the model, settle its search, and write that as its generation config.

    A baseline makes no `choices`. It has the usual search, as anyone would who took the parent as it is.
    """
    model, tokenizer = load_with_tokenizer(folder, ranks.device)
    limit, reason = length_limit(tokenize, tokenizer.max_length)
    if choices is not None:
        cfg = choices.fill(cfg, "evaluate.max_length", limit, reason)
    model.generation_config.update(num_beams=cfg.beam, max_length=min(cfg.max_length or limit, tokenizer.max_length))
    _set_search(model, cfg)
    engine = fastest_engine(model, tokenizer, cfg.precision, cfg.samples)
    if cfg.delivered:  # most sentences reach the model as they did without the translator
        engine = replace(engine, backend=Remembering(engine.backend))
    if choices is not None:
        _set_search(model, choose_search(cfg, engine, corpus, tokenize, ranks, choices))
    if ranks.is_first:
        saved = deepcopy(model.generation_config)
        if engine.family.is_decoder_only:  # there, transformers would count the prompt against `max_length`
            saved.max_length, saved.max_new_tokens = None, saved.max_length - 1
        saved.save_pretrained(out)
    return replace(engine, settings=settings_of(model))


def _set_search(model: Model, cfg: EvaluateConfig) -> None:
    if cfg.beam > 1:  # transformers refuses to save these for greedy search
        penalty = USUAL_PENALTY if cfg.length_penalty is None else cfg.length_penalty
        model.generation_config.update(length_penalty=penalty, early_stopping=True)
    if cfg.no_repeat_ngram:
        model.generation_config.update(no_repeat_ngram_size=cfg.no_repeat_ngram, renormalize_logits=True)


@dataclass(frozen=True)
class _Set:
    """A set of the `corpus`. All ranks decode it together, and the first writes its files to `out`."""

    part: StoredSet
    glossary: Path | None
    corpus: Path
    out: Path
    ranks: Ranks

    def decode(self, engine: Engine, tokenize: Path, max_tokens: int | None) -> DecodedSet:
        """Write the bare model's outputs. Progress is estimated from the first rank's shard."""
        stem, ranks = self.part.stem, self.ranks
        stored = Sentences(tokenize, f"{stem}.source")
        sources, reference = [stored[row] for row in range(len(stored))], Sentences(tokenize, f"{stem}.target")[0]
        own: list[Output] = []
        total = len(sources)
        with bar("evaluate", total, "sentences", shown=ranks.is_first) as shown:
            for output in engine.translate_ids(sources, reference, max_tokens, ranks.shard):
                own.append(output)
                shown.update(min(ranks.count, total - shown.n))
                if len(own) % max(100, total // 10) == 0:
                    log.log(PROGRESS, "%d/%d sentences", min(total, ranks.count * len(own)), total)
        outputs = sorted(output for shard in ranks.gather(own) for output in shard)
        cut = sum(not output.finished for output in outputs)
        if ranks.is_first:
            path = self.corpus / f"{stem}.jsonl"
            texts = [source for source, _ in read_pairs(path)], [output.text for output in outputs]
            decoded_sets.write_texts(self.out, stem, Texts(*texts, read_references(path)))
            if cut:
                log.warning("Outputs on %s cut at evaluate.max_length=%d: %d.", stem, engine.settings.max_length, cut)
        return {"outputs_cut": cut, "cut_lines": [line for line, each in enumerate(outputs, 1) if not each.finished]}

    def choose_among_samples(self, engine: Engine, about: About) -> None:
        log.log(PROGRESS, "%s again, for %s.mbr", self.part.stem, self.part.stem)
        found = self._translate(EngineTranslator(lambda: engine, about, self._direction, raw=True), self._sources())
        self._write("mbr", [each.text for each in found])

    def calibrate(self, engine: Engine, about: About, tokenize: Path) -> Limits | None:
        """Measure the confidence on the sample of dev that the search was chosen by."""
        if STATS.read(self.corpus)["dev"].get("borrowed"):  # it was trained on, so the parent's limits are truer
            return read_stats(tokenize, TokenizeStats)["train"].get("confidence_before")
        rows, sources = dev_sample(tokenize), self._sources()
        if len(rows) < FEWEST_SENTENCES:
            return None
        found = self._translate(self._translator(engine, about), [sources[row] for row in rows])
        references = read_references(self.corpus / "dev.jsonl")
        scores = [
            chrf([each.text], [[column[row]] for column in references]) for each, row in zip(found, rows, strict=True)
        ]
        return calibrate([each.confidence for each in found], scores)

    def deliver(self, engine: Engine, about: About) -> tuple[int, int]:
        """Write what `regraft translate` gives, and how near each source's match in the memory is.

        Return the numbers of translations that are flagged, and that were retried.
        """
        log.log(PROGRESS, "%s again, for %s.delivered", self.part.stem, self.part.stem)
        translator, sources = self._translator(engine, about), self._sources()
        found = self._translate(translator, sources)
        self._write("delivered", ["" if each.is_broken else each.text for each in found])
        if "confidence" in about:
            self._write("labels", [each.label for each in found])
        if self.ranks.is_first:
            matches = map(translator.memories.for_tag().near, sources)
            decoded_sets.write_matches(self.out, self.part.stem, [near.similarity if near else 0 for near in matches])
        return sum(bool(each.problems) for each in found), sum(each.was_retried for each in found)

    @property
    def _direction(self) -> Direction:
        return Direction(self.part.languages[0], self.part.languages[1], self.part.tag or "")

    def _translator(self, engine: Engine, about: About) -> EngineTranslator:
        """The spare pairs of the memory are left out, as those of dev and test are among them."""
        own = {Direction(**direction): Memory(memory.own) for direction, memory in stored_memories(self.corpus)}
        translator = EngineTranslator(lambda: engine, about, self._direction, False, self.glossary, own)
        translator.memories.hold_out(self._sources())
        return translator

    def _translate(self, translator: EngineTranslator, sources: Sequence[str]) -> list[Translation]:
        ranks = self.ranks
        shards = ranks.gather(translator.translate_checked(sources[ranks.shard]))
        return [shards[row % ranks.count][row // ranks.count] for row in range(len(sources))]

    def _write(self, kind: Further, lines: Sequence[str]) -> None:
        if self.ranks.is_first:
            decoded_sets.write_further(self.out, self.part.stem, kind, lines)

    def write_terms(self) -> None:
        if self.glossary and self.ranks.is_first:
            glossary = read_glossary(self.glossary, *self.part.languages)
            terms = [[term.targets for term in glossary.find(source)] for source in self._sources()]
            decoded_sets.write_terms(self.out, self.part.stem, terms)

    def _sources(self) -> list[str]:
        """Return the sources as a user would give them, without the tag."""
        tag = f"{self.part.tag} " if self.part.tag else ""
        return [source.removeprefix(tag) for source, _ in read_pairs(self.corpus / f"{self.part.stem}.jsonl")]
