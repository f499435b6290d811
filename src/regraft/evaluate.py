"""The `evaluate` step: translates the test set by beam search, and scores the outputs."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import GenerationConfig

from regraft.batching import bucket_widths, cut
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
    model.generation_config = _generation_config(cfg, model)
    model.generation_config.save_pretrained(out)
    stats = {}
    for split in ("dev", "test") if cfg.dev else ("test",):
        with memory_bounded_by("evaluate.max_tokens"):
            outputs, unfinished = _translate(model, tokenizer, Sentences(tokenize, f"{split}.source"), cfg)
        if unfinished:
            log.warning("Outputs on %s cut at evaluate.max_length=%d: %d.", split, cfg.max_length, unfinished)
        sources, references = zip(*read_pairs(corpus / f"{split}.jsonl"), strict=True)
        sides = {"src": sources, "ref": references, "hyp": outputs}
        lines = {suffix: [" ".join(text.splitlines()) for text in texts] for suffix, texts in sides.items()}
        for suffix, texts in lines.items():
            write_text(out / f"{split}.{suffix}", "".join(f"{text}\n" for text in texts))
        stats[split] = score(lines["hyp"], lines["ref"], language) | {"outputs_cut": unfinished}
    return stats


def _generation_config(cfg: EvaluateConfig, model: Model) -> GenerationConfig:
    # transformers refuses to save a length penalty for greedy search.
    beam = {"length_penalty": cfg.length_penalty} if cfg.beam > 1 else {}
    ids = {name: getattr(model.config, name) for name in ("decoder_start_token_id", "eos_token_id", "pad_token_id")}
    return GenerationConfig(num_beams=cfg.beam, max_length=cfg.max_length, **beam, **ids)


def _translate(model: Model, tokenizer: Any, sources: Sentences, cfg: EvaluateConfig) -> tuple[list[str], int]:
    """The outputs in the order of the sources, and how many of them reached the length limit."""
    everything = np.arange(len(sources))
    batches = cut(everything, bucket_widths(sources.lengths(everything)), max(1, cfg.max_tokens // cfg.beam))
    outputs: dict[int, str] = {}
    unfinished = 0
    with bar("evaluate", len(sources), "sentences") as shown:
        for rows in batches:
            ids = torch.from_numpy(sources.padded(rows, tokenizer.pad_token_id)).to(model.device)
            generated = model.generate(input_ids=ids, attention_mask=(ids != tokenizer.pad_token_id).long())
            unfinished += int((generated[:, 1:] != tokenizer.eos_token_id).all(dim=1).sum())
            outputs.update(zip(rows.tolist(), tokenizer.batch_decode(generated, skip_special_tokens=True), strict=True))
            shown.update(len(rows))
            if 10 * len(outputs) // len(sources) > 10 * (len(outputs) - len(rows)) // len(sources):
                log.log(PROGRESS, "%d/%d sentences", len(outputs), len(sources))
    return [outputs[row] for row in range(len(sources))], unfinished
