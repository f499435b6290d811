"""The `evaluate` step: translates each test set by beam search, and scores the outputs."""

import logging
from pathlib import Path
from typing import Any

from regraft.base.logs import PROGRESS, bar
from regraft.base.records import Record
from regraft.base.storage import write_text
from regraft.batches.token_store import Sentences
from regraft.config.schema import EvaluateConfig
from regraft.corpus.store import Part, read_parts, read_references, read_stored
from regraft.inference.decoding import Output, aim_at, decode, one_line
from regraft.inference.metrics import score
from regraft.inference.search import Search, fastest_search
from regraft.models.hardware import memory_bounded_by
from regraft.models.io import load_model
from regraft.models.ranks import Ranks, join
from regraft.vocabulary.hf_tokenizer import load_tokenizer

log = logging.getLogger(__name__)


def evaluate(cfg: EvaluateConfig, corpus: Path, tokenize: Path, out: Path, **made_by: Path) -> Record:
    """Runs on every rank. The model is `made_by` the step `train`, or by `remap` for a baseline."""
    ranks, [folder] = join(), made_by.values()
    model, tokenizer = load_model(folder / "model").to(ranks.device), load_tokenizer(folder / "model")
    limit = min(cfg.max_length, tokenizer.model_max_length)
    model.generation_config.update(num_beams=cfg.beam, max_length=limit)
    if cfg.beam > 1:  # transformers refuses to save these for greedy search
        model.generation_config.update(length_penalty=cfg.length_penalty, early_stopping=True)
    search = fastest_search(model, cfg.precision)
    if ranks.is_first:
        model.generation_config.save_pretrained(out)
    stats: Record = {"tests": {}, "search": search.name}
    for part in read_parts(corpus):
        if part.stem == "train" or (part.stem == "dev" and not cfg.dev):
            continue
        aim_at(model, Sentences(tokenize, f"{part.stem}.target")[0])
        outputs = _translate(search, tokenizer, Sentences(tokenize, f"{part.stem}.source"), cfg.max_tokens, ranks)
        if not ranks.is_first:
            continue
        if unfinished := sum(not output.finished for output in outputs):
            log.warning("Outputs on %s cut at evaluate.max_length=%d: %d.", part.stem, limit, unfinished)
        scores = _score(part, corpus, [output.text for output in outputs], out) | {"outputs_cut": unfinished}
        if part.stem in ("dev", "test"):
            stats[part.stem] = {"name": part.name} | scores
        else:
            stats["tests"][part.name] = scores
    return stats


def _score(part: Part, corpus: Path, outputs: list[str], out: Path) -> Record:
    """Write the set's text files, and score what they hold."""
    records = list(read_stored(corpus / f"{part.stem}.jsonl"))
    columns = read_references(corpus / f"{part.stem}.jsonl")
    sides: dict[str, Any] = {"src": [record["source"] for record in records], "hyp": outputs}
    sides |= {f"ref{number}" if number > 1 else "ref": texts for number, texts in enumerate(columns, 1)}
    lines = {suffix: [one_line(text) for text in texts] for suffix, texts in sides.items()}
    for suffix, texts in lines.items():
        write_text(out / f"{part.stem}.{suffix}", "".join(f"{text}\n" for text in texts))
    sources, outputs, *references = lines.values()
    tags = tuple({f"{other.tag} " for other in read_parts(corpus) if other.tag})
    untagged = [next((text.removeprefix(tag) for tag in tags if text.startswith(tag)), text) for text in sources]
    copied = score(untagged, references, part.languages[1])
    baseline = {name: copied[name] for name in ("chrf", "bleu", "exact_match", "intervals")}
    return score(outputs, references, part.languages[1]) | {"copying_the_source": baseline}


def _translate(search: Search, tokenizer: Any, sources: Sentences, max_tokens: int, ranks: Ranks) -> list[Output]:
    """Progress is estimated from the first rank's share."""
    outputs, total = [], len(sources)
    with bar("evaluate", total, "sentences", shown=ranks.is_first) as shown, memory_bounded_by("evaluate.max_tokens"):
        for output in decode(search, tokenizer, [sources[row] for row in range(total)], max_tokens, ranks.share):
            outputs.append(output)
            shown.update(min(ranks.count, total - shown.n))
            if len(outputs) % max(100, total // 10) == 0:
                log.log(PROGRESS, "%d/%d sentences", min(total, ranks.count * len(outputs)), total)
    return sorted(output for share in ranks.gather(outputs) for output in share)
