"""The tiny models and the made-up pairs on which `regraft doctor` tries a machine."""

from copy import deepcopy
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch.nn.utils import parameters_to_vector
from transformers import AutoConfig

from regraft.batches.batching import Updates
from regraft.batches.token_store import ID, PackedPairs, TokenizedPairs, write_tokens
from regraft.config.schema import TrainConfig
from regraft.models.io import IGNORED_LABEL, Model
from regraft.parents.families import FAMILIES
from regraft.training.forward import Batch, Reference
from regraft.training.optimizer import schedule
from regraft.training.trainer import Trainer
from regraft.workflow.call import Call

PAD, END, FIRST_WORD, WORDS = 0, 1, 3, 12
PAIRS, LONGEST, UPDATES = 400, 4, 100
COMMON = {"vocab_size": FIRST_WORD + 2 * WORDS, "d_model": 64, "eos_token_id": END, "pad_token_id": PAD}
MARIAN_STACK = {"layers": 1, "attention_heads": 4, "ffn_dim": 128}
SHAPES: dict[str, dict[str, Any]] = {
    "t5": {"num_layers": 1, "num_heads": 4, "d_kv": 16, "d_ff": 128, "dropout_rate": 0.0},
    "marian": {f"{stack}_{key}": size for stack in ("encoder", "decoder") for key, size in MARIAN_STACK.items()}
    | {"dropout": 0.0, "scale_embedding": True, "init_std": 0.1, "forced_eos_token_id": None},
    "llama": {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 1, "initializer_range": 0.05}
    | {"num_attention_heads": 4, "num_key_value_heads": 2},
}
"""Between them, these take every path of the fast forward."""


def write_pairs(folder: Path) -> TokenizedPairs:
    """Store sentences of a few words, each with its word-for-word translation."""
    rng = np.random.default_rng(0)
    sentences = [FIRST_WORD + rng.permutation(WORDS)[:length] for length in rng.integers(1, LONGEST + 1, PAIRS)]
    sources, targets = (
        np.concatenate([[*(words + shift), END] for words in sentences]).astype(ID).tobytes() for shift in (0, WORDS)
    )
    lengths = np.array([[len(words) + 1] * 2 for words in sentences], np.int32)
    write_tokens(folder, "train", [PackedPairs(sources, targets, lengths, np.arange(PAIRS, dtype=ID).tobytes())])
    return TokenizedPairs(folder, "train")


def new_model(shape: str) -> Model:
    torch.manual_seed(0)
    settings: dict[str, Any] = {**COMMON, **SHAPES[shape], **FAMILIES[shape].config, "decoder_start_token_id": PAD}
    return getattr(transformers, FAMILIES[shape].model_class).from_config(AutoConfig.for_model(shape, **settings))


def gradient_error(shape: str, precision: str, pairs: TokenizedPairs) -> float:
    """Return how far the gradient of one update is from that of transformers' forward, on the CPU and in fp32.

    The error is relative to the gradient's norm. With several ranks, each must call this.
    """
    model, rows = new_model(shape), np.arange(64)
    reference, gradients = deepcopy(model), dict[str, torch.Tensor]()
    trainer = _prepared(model, precision, pairs)

    def keep_gradients(*_: Any) -> None:
        for name, parameter in trainer.parameters.items():
            if parameter.grad is not None:
                gradients[name] = parameter.grad.to("cpu", copy=True)

    trainer.optimizer.register_step_pre_hook(keep_gradients)
    trainer.update(pairs, rows, rate=0.0)()

    source = pairs.source.padded(rows, trainer.family.source_padding(model))
    batch = Batch(source, pairs.target.padded(rows, IGNORED_LABEL), pairs.loss_weights(rows))
    label_weight = torch.tensor(1 / int(pairs.target.lengths(rows).sum()))
    Reference(reference, gradient_checkpointing=False)(batch, 0.0, label_weight).backward()
    if trainer.family.pad_is_start:
        reference.get_decoder().embed_tokens.weight.grad[PAD] = 0
    expected = {name: parameter.grad for name, parameter in reference.named_parameters() if parameter.grad is not None}
    ours, theirs = parameters_to_vector(gradients[name] for name in expected), parameters_to_vector(expected.values())
    return float((ours - theirs).norm() / theirs.norm())


def gradient_error_on_ranks(call: Call) -> dict[str, Any]:
    """Run as a step on each rank. `call.out` holds the pairs."""
    error = gradient_error("t5", "fp32", TokenizedPairs(call.out, "train"))
    return {"error": error, "backend": torch.distributed.get_backend()}


def train(model: Model, precision: str, pairs: TokenizedPairs) -> tuple[float, float]:
    """Train the model on its task, and return the loss before and after."""
    trainer = _prepared(model, precision, pairs)
    before, updates = trainer.loss(pairs), Updates(pairs.widths, trainer.batch_tokens, seed=0)
    for done, rows in enumerate(islice(updates.after(0), UPDATES)):
        trainer.update(pairs, rows, trainer.peak_rate * schedule(trainer.cfg, done, UPDATES))()
    return before, trainer.loss(pairs)


def _prepared(model: Model, precision: str, pairs: TokenizedPairs) -> Trainer:
    trainer = Trainer(model, TrainConfig(batch_tokens=128, lr=0.005, relative_lr=False, precision=precision))
    trainer.prepare(pairs, pairs)
    return trainer
