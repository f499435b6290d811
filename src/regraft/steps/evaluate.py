"""The `evaluate` step: translates each test set by beam search, and writes the text files that `score` reads."""

import logging
from pathlib import Path
from typing import Any

from regraft.base.errors import InputError
from regraft.base.logs import PROGRESS, bar
from regraft.batches.token_store import Sentences
from regraft.config.schema import EvaluateConfig
from regraft.corpus.store import StoredSet, read_jsonl, read_parts, read_references
from regraft.inference.decoded_sets import EvaluateStats, Texts, write_texts
from regraft.inference.decoding import Output, decode
from regraft.inference.search import Search, fastest_search
from regraft.models.hardware import memory_bounded_by, room_for_model
from regraft.models.io import load_model
from regraft.models.ranks import Ranks, join_ranks
from regraft.vocabulary.hf_tokenizer import load_tokenizer

log = logging.getLogger(__name__)


@memory_bounded_by("evaluate.max_tokens")
def evaluate(
    cfg: EvaluateConfig, corpus: Path, tokenize: Path, out: Path, train: Path | None = None, remap: Path | None = None
) -> EvaluateStats:
    """Decode with the model of `train`, or of `remap` for a baseline. Every rank calls this, and the first writes."""
    model_step = train or remap
    if not model_step or (train and remap):
        raise InputError("evaluate needs one model: give it the folder of either a train step or a remap step.")
    ranks = join_ranks(on_cpu=cfg.precision == "int8")
    with room_for_model():
        model, tokenizer = load_model(model_step / "model").to(ranks.device), load_tokenizer(model_step / "model")
    max_length = min(cfg.max_length, tokenizer.model_max_length)
    model.generation_config.update(num_beams=cfg.beam, max_length=max_length)
    if cfg.beam > 1:  # transformers refuses to save these for greedy search
        model.generation_config.update(length_penalty=cfg.length_penalty, early_stopping=True)
    with room_for_model():  # the conversion for CTranslate2 copies it
        search = fastest_search(model, cfg.precision)
    if ranks.is_first:
        model.generation_config.save_pretrained(out)
    max_tokens = cfg.max_tokens or search.max_tokens
    stats: EvaluateStats = {"tests": {}, "search": search.name}
    for part in read_parts(corpus):
        if part.stem == "train" or (part.stem == "dev" and not cfg.dev):
            continue
        sources, targets = Sentences(tokenize, f"{part.stem}.source"), Sentences(tokenize, f"{part.stem}.target")
        outputs = _translate(search.starting_with(targets[0][0]), tokenizer, sources, max_tokens, ranks)
        if not ranks.is_first:
            continue
        _write_set(corpus, part, outputs, out)
        if cut := sum(not output.finished for output in outputs):
            log.warning("Outputs on %s cut at evaluate.max_length=%d: %d.", part.stem, max_length, cut)
        if part.stem == "test":
            stats["test"] = {"name": part.name, "outputs_cut": cut}
        elif part.stem == "dev":
            stats["dev"] = {"name": part.name, "outputs_cut": cut}
        else:
            stats["tests"][part.name] = {"outputs_cut": cut}

    return stats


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
