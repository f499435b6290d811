"""The `evaluate` step: translates each test set by beam search, and writes the text files that `score` reads."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from regraft.base.errors import InputError
from regraft.base.logs import PROGRESS, bar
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
from regraft.inference.decoding import Output, decode
from regraft.inference.search import Search, fastest_search
from regraft.inference.translator import Translator
from regraft.models.hardware import memory_bounded_by, room_for_model
from regraft.models.io import load_model
from regraft.models.ranks import Ranks, join_ranks
from regraft.realtext.about import ABOUT, About
from regraft.realtext.glossary import read_glossary
from regraft.realtext.measures import Terms
from regraft.realtext.translation import Translation
from regraft.reports.about import about_child
from regraft.vocabulary.hf_tokenizer import load_tokenizer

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

    search_name, decoded = _decode_sets(cfg, model_step / "model", parts, corpus, tokenize, out, ranks)
    if cfg.delivered or cfg.samples:
        ranks.barrier()  # the first has written the settings of the search
        with _as_published(model_step / "model", out, about_child(corpus, tokenize, train)) as model:
            for part in parts:
                again = partial(_translate_again, model, cfg.precision, part, _sources(corpus, part), out, ranks)
                if cfg.samples:
                    again("mbr", raw=True, samples=cfg.samples)
                if cfg.delivered:
                    translations = again("delivered", glossary=glossaries.get(part.stem))
                    decoded[part.stem]["flagged"] = sum(bool(translation.problems) for translation in translations)

    stats: EvaluateStats = {"tests": {}, "search": search_name}
    for part in parts:
        if part.stem == "test":
            stats["test"] = {"name": part.name, **decoded["test"]}
        elif part.stem == "dev":
            stats["dev"] = {"name": part.name, **decoded["dev"]}
        elif part.is_dev:
            stats.setdefault("devs", {})[part.name] = decoded[part.stem]
        else:
            stats["tests"][part.name] = decoded[part.stem]
    return stats


def _decode_sets(
    cfg: EvaluateConfig, folder: Path, parts: list[StoredSet], corpus: Path, tokenize: Path, out: Path, ranks: Ranks
) -> tuple[str, dict[str, DecodedSet]]:
    """Write the bare model's outputs. Return the name of the search, and by stem how it went."""
    with room_for_model():
        model, tokenizer = load_model(folder).to(ranks.device), load_tokenizer(folder)
    max_length = min(cfg.max_length, tokenizer.model_max_length)
    model.generation_config.update(num_beams=cfg.beam, max_length=max_length)
    if cfg.beam > 1:  # transformers refuses to save these for greedy search
        model.generation_config.update(length_penalty=cfg.length_penalty, early_stopping=True)
    if cfg.no_repeat_ngram:
        model.generation_config.update(no_repeat_ngram_size=cfg.no_repeat_ngram, renormalize_logits=True)
    with room_for_model():  # the conversion for CTranslate2 copies it
        search = fastest_search(model, cfg.precision)
    if ranks.is_first:
        model.generation_config.save_pretrained(out)
    max_tokens = cfg.max_tokens or search.max_tokens
    decoded: dict[str, DecodedSet] = {}
    for part in parts:
        sources, targets = Sentences(tokenize, f"{part.stem}.source"), Sentences(tokenize, f"{part.stem}.target")
        outputs = _translate(search.starting_with(targets[0][0]), tokenizer, sources, max_tokens, ranks)
        cut = sum(not output.finished for output in outputs)
        decoded[part.stem] = {"outputs_cut": cut}
        if ranks.is_first:
            _write_set(corpus, part, outputs, out)
            if cut:
                log.warning("Outputs on %s cut at evaluate.max_length=%d: %d.", part.stem, max_length, cut)
    return search.name, decoded


def _write_set(corpus: Path, part: StoredSet, outputs: list[Output], out: Path) -> None:
    stored = corpus / f"{part.stem}.jsonl"
    sources = [record["source"] for record in read_jsonl(stored)]
    write_texts(out, part.stem, Texts(sources, [output.text for output in outputs], read_references(stored)))


def _translate(search: Search, tokenizer: Any, sources: Sentences, max_tokens: int, ranks: Ranks) -> list[Output]:
    """Return the outputs of all ranks in the sources' order. Progress is estimated from the first rank's shard."""
    outputs, total = [], len(sources)
    with bar("evaluate", total, "sentences", shown=ranks.is_first) as shown:
        for output in decode(search, tokenizer, [sources[row] for row in range(total)], max_tokens, ranks.shard):
            outputs.append(output)
            shown.update(min(ranks.count, total - shown.n))
            if len(outputs) % max(100, total // 10) == 0:
                log.log(PROGRESS, "%d/%d sentences", min(total, ranks.count * len(outputs)), total)
    return sorted(output for shard in ranks.gather(outputs) for output in shard)


def _sources(corpus: Path, part: StoredSet) -> list[str]:
    """Return a set's sources as a user would give them, without the tag."""
    tags = [f"{part.tag} "] if part.tag else []
    return [without_tag(source, tags) for source, _ in read_pairs(corpus / f"{part.stem}.jsonl")]


def _find_terms(path: Path, part: StoredSet, sources: list[str]) -> list[Terms]:
    glossary = read_glossary(path, *part.languages)
    return [[term.targets for term in glossary.find(source)] for source in sources]


@contextmanager
def _as_published(model: Path, evaluated: Path, about: About) -> Iterator[Path]:
    """Yield a folder of links that holds what the experiment's `model` will."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        files = {path.name: path for path in (*model.iterdir(), evaluated / "generation_config.json")}
        for file_name, path in files.items():
            (folder / file_name).symlink_to(path.absolute())
        ABOUT.write(folder, about)
        yield folder


def _translate_again(
    model: Path, precision: str, part: StoredSet, sources: list[str], out: Path, ranks: Ranks, kind: Further, **how: Any
) -> list[Translation]:
    """Write and return what a `Translator` with the arguments `how` gives, from all ranks in the sources' order."""
    source_lang, target_lang = part.languages
    log.log(PROGRESS, "%s again, for %s.%s", part.stem, part.stem, kind)
    translator = Translator(
        model, precision=precision, source_lang=source_lang, target_lang=target_lang, tag=part.tag or "", **how
    )
    shards = ranks.gather(translator.translate_checked(sources[ranks.shard]))
    translations = [shards[row % ranks.count][row // ranks.count] for row in range(len(sources))]
    if ranks.is_first:
        texts = ["" if kind == "delivered" and each.is_broken else each.text for each in translations]
        write_further(out, part.stem, kind, texts)
    return translations
