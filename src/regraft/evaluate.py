"""The `evaluate` step: translates the test set by beam search, and scores the outputs."""

import logging
from pathlib import Path
from typing import Any

from regraft.decoding import Output, decode, one_line
from regraft.hardware import choose_device, memory_bounded_by
from regraft.logs import PROGRESS, bar
from regraft.models import Model, load_model
from regraft.pairs import read_pairs
from regraft.schema import EvaluateConfig
from regraft.scores import score
from regraft.storage import Record, write_text
from regraft.tokenizer import load_tokenizer
from regraft.tokens import Sentences

log = logging.getLogger(__name__)


def evaluate(cfg: EvaluateConfig, language: str, corpus: Path, tokenize: Path, train: Path, out: Path) -> Record:
    model, tokenizer = load_model(train / "model").to(choose_device()), load_tokenizer(train / "model")
    limit = min(cfg.max_length, tokenizer.model_max_length)
    # transformers refuses to save a length penalty for greedy search.
    penalty = cfg.length_penalty if cfg.beam > 1 else None
    model.generation_config.update(num_beams=cfg.beam, max_length=limit, length_penalty=penalty)
    model.generation_config.save_pretrained(out)
    stats = {}
    for split in ("dev", "test") if cfg.dev else ("test",):
        outputs = _translate(model, tokenizer, Sentences(tokenize, f"{split}.source"), cfg.max_tokens)
        if unfinished := sum(not output.finished for output in outputs):
            log.warning("Outputs on %s cut at evaluate.max_length=%d: %d.", split, limit, unfinished)
        sources, references = zip(*read_pairs(corpus / f"{split}.jsonl"), strict=True)
        sides = {"src": sources, "ref": references, "hyp": [output.text for output in outputs]}
        lines = {suffix: [one_line(text) for text in texts] for suffix, texts in sides.items()}
        for suffix, texts in lines.items():
            write_text(out / f"{split}.{suffix}", "".join(f"{text}\n" for text in texts))
        copied = score(lines["src"], lines["ref"], language)
        stats[split] = score(lines["hyp"], lines["ref"], language) | {
            "outputs_cut": unfinished,
            "copying_the_source": {name: copied[name] for name in ("chrf", "bleu", "exact_match")},
        }
    return stats


def _translate(model: Model, tokenizer: Any, sources: Sentences, max_tokens: int) -> list[Output]:
    outputs, total = [], len(sources)
    with bar("evaluate", total, "sentences") as shown, memory_bounded_by("evaluate.max_tokens"):
        for output in decode(model, tokenizer, [sources[row] for row in range(total)], max_tokens):
            outputs.append(output)
            shown.update()
            if len(outputs) % max(100, total // 10) == 0:
                log.log(PROGRESS, "%d/%d sentences", len(outputs), total)
    return sorted(outputs)
