"""The `evaluate` step: translates each test set by beam search, and writes the text files that `score` reads."""

import logging
from dataclasses import replace
from pathlib import Path

from regraft.base.errors import InputError
from regraft.base.logs import PROGRESS, bar
from regraft.base.stems import by_split
from regraft.batches.token_store import Sentences
from regraft.config.schema import EvaluateConfig
from regraft.corpus.store import StoredSet, main_languages, read_jsonl, read_pairs, read_parts, read_references
from regraft.inference.decoded_sets import (
    DecodedSet,
    EvaluateStats,
    Further,
    Texts,
    without_tag,
    write_further,
    write_terms,
    write_texts,
)
from regraft.inference.engine import Engine, Output
from regraft.inference.torch_engine import fastest_engine, load_with_tokenizer
from regraft.inference.translator import EngineTranslator
from regraft.models.hardware import memory_bounded_by
from regraft.models.ranks import Ranks, join_ranks
from regraft.parents.direction import Direction
from regraft.realtext.about import About
from regraft.realtext.glossary import read_glossary
from regraft.realtext.measures import Terms
from regraft.realtext.translation import Translation
from regraft.reports.about import about_child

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
) -> EvaluateStats:
    """Decode with the model of `train`, or of `remap` for a baseline. Every rank calls this, and the first writes.

    `files` may have a `glossary`. It holds for the sets that have the experiment's languages.
    """
    model_step = train or remap
    if not model_step or (train and remap):
        raise InputError("evaluate needs one model: give it the folder of either a train step or a remap step.")
    ranks = join_ranks(on_cpu=cfg.precision == "int8")
    parts = [part for part in read_parts(corpus) if part.stem != "train" and (cfg.dev or not part.is_dev)]
    glossary = (files or {}).get("glossary")
    glossaries = {part.stem: glossary for part in parts if glossary and part.languages == main_languages(corpus)}
    if ranks.is_first:
        for part in (part for part in parts if part.stem in glossaries):
            write_terms(out, part.stem, _find_terms(glossaries[part.stem], part, _sources(corpus, part)))

    engine = _load_engine(cfg, model_step / "model", out, ranks)
    decoded = {part.stem: _decode_set(engine, cfg.max_tokens, part, corpus, tokenize, out, ranks) for part in parts}
    if cfg.delivered or cfg.samples:
        about = about_child(corpus, tokenize, train)
        for part in parts:
            sources = _sources(corpus, part)
            if cfg.samples:
                _translate_again("mbr", engine, about, part, sources, None, out, ranks)
            if cfg.delivered:
                by_beam, glossary = replace(engine, sampler=None), glossaries.get(part.stem)
                translations = _translate_again("delivered", by_beam, about, part, sources, glossary, out, ranks)
                decoded[part.stem]["flagged"] = sum(bool(translation.problems) for translation in translations)

    return {**by_split(decoded), "search": engine.backend.name}


def _load_engine(cfg: EvaluateConfig, folder: Path, out: Path, ranks: Ranks) -> Engine:
    """Load the model with the config's search settings, and write those as the child's generation config."""
    model, tokenizer = load_with_tokenizer(folder, ranks.device)
    max_length = min(cfg.max_length, tokenizer.max_length)
    model.generation_config.update(num_beams=cfg.beam, max_length=max_length)
    if cfg.beam > 1:  # transformers refuses to save these for greedy search
        model.generation_config.update(length_penalty=cfg.length_penalty, early_stopping=True)
    if cfg.no_repeat_ngram:
        model.generation_config.update(no_repeat_ngram_size=cfg.no_repeat_ngram, renormalize_logits=True)
    if ranks.is_first:
        model.generation_config.save_pretrained(out)
    return fastest_engine(model, tokenizer, cfg.precision, cfg.samples)


def _decode_set(
    engine: Engine, max_tokens: int | None, part: StoredSet, corpus: Path, tokenize: Path, out: Path, ranks: Ranks
) -> DecodedSet:
    """Write the bare model's outputs. Progress is estimated from the first rank's shard."""
    sources, targets = Sentences(tokenize, f"{part.stem}.source"), Sentences(tokenize, f"{part.stem}.target")
    own: list[Output] = []
    total = len(sources)
    with bar("evaluate", total, "sentences", shown=ranks.is_first) as shown:
        for output in engine.translate_ids([sources[row] for row in range(total)], targets[0], max_tokens, ranks.shard):
            own.append(output)
            shown.update(min(ranks.count, total - shown.n))
            if len(own) % max(100, total // 10) == 0:
                log.log(PROGRESS, "%d/%d sentences", min(total, ranks.count * len(own)), total)
    outputs = sorted(output for shard in ranks.gather(own) for output in shard)
    cut = sum(not output.finished for output in outputs)
    if ranks.is_first:
        stored = corpus / f"{part.stem}.jsonl"
        texts = [record["source"] for record in read_jsonl(stored)], [output.text for output in outputs]
        write_texts(out, part.stem, Texts(*texts, read_references(stored)))
        if cut:
            log.warning("Outputs on %s cut at evaluate.max_length=%d: %d.", part.stem, engine.settings.max_length, cut)
    return {"outputs_cut": cut}


def _sources(corpus: Path, part: StoredSet) -> list[str]:
    """Return a set's sources as a user would give them, without the tag."""
    tags = [f"{part.tag} "] if part.tag else []
    return [without_tag(source, tags) for source, _ in read_pairs(corpus / f"{part.stem}.jsonl")]


def _find_terms(path: Path, part: StoredSet, sources: list[str]) -> list[Terms]:
    glossary = read_glossary(path, *part.languages)
    return [[term.targets for term in glossary.find(source)] for source in sources]


def _translate_again(
    kind: Further,
    engine: Engine,
    about: About,
    part: StoredSet,
    sources: list[str],
    glossary: Path | None,
    out: Path,
    ranks: Ranks,
) -> list[Translation]:
    """Write and return what `regraft translate` gives, from all ranks in the sources' order."""
    log.log(PROGRESS, "%s again, for %s.%s", part.stem, part.stem, kind)
    direction = Direction(part.languages[0], part.languages[1], part.tag or "")
    translator = EngineTranslator(lambda: engine, about, direction, raw=kind == "mbr", glossary=glossary)
    shards = ranks.gather(translator.translate_checked(sources[ranks.shard]))
    translations = [shards[row % ranks.count][row // ranks.count] for row in range(len(sources))]
    if ranks.is_first:
        texts = ["" if kind == "delivered" and each.is_broken else each.text for each in translations]
        write_further(out, part.stem, kind, texts)
    return translations
