"""Trains a model of the same shape with Eole, in batches by tokens. This runs in Eole's environment."""

import json
from pathlib import Path
from typing import Any

import torch
from eole.bin.run.train import train
from eole.config.run import TrainConfig
from eole.trainer import Trainer
from turns import Task, Turns, read_ids

SPECIALS = 4


def settings(task: Task) -> dict[str, Any]:
    config, folder = json.loads(Path(task.folder, "model", "config.json").read_bytes()), Path(task.folder)
    is_t5 = config["model_type"] == "t5"
    pieces = config["vocab_size"] - SPECIALS
    (folder / "eole.vocab").write_text("".join(f"{index}\t1\n" for index in range(pieces)))
    for side in ("source", "target"):  # Eole adds a target's end token itself
        sentences = [ids if side == "source" else ids[:-1] for ids in read_ids(task.folder, side)]
        (folder / f"eole.{side}").write_text("".join(" ".join(map(str, ids)) + "\n" for ids in sentences))
    shape = {
        "architecture": "transformer",
        "layers": config["num_layers" if is_t5 else "encoder_layers"],
        "heads": config["num_heads" if is_t5 else "encoder_attention_heads"],
        "hidden_size": config["d_model"],
        "transformer_ff": config["d_ff" if is_t5 else "encoder_ffn_dim"],
        # T5's relative bias fails in Eole 0.6.4's cross-attention. These positions cost it less.
        "embeddings": {"word_vec_size": config["d_model"], "position_encoding_type": "SinusoidalInterleaved"},
        "share_embeddings": True,
        "share_decoder_embeddings": True,
        "add_qkvbias": not is_t5,
        "add_ffnbias": not is_t5,
    }
    training = {
        "model_path": str(folder / "eole"),
        "batch_type": "tokens",
        "normalization": "tokens",
        "batch_size": task.batch_tokens,
        "bucket_size": 32768,
        "num_workers": 0,
        "optim": "adamw",
        "learning_rate": 1e-4,
        "max_grad_norm": 1.0,
        "param_init_method": "xavier_uniform",
        "dropout": [task.dropout],
        "attention_dropout": [task.dropout if is_t5 else 0.0],
        "compute_dtype": task.precision,
        "self_attn_backend": "pytorch",
        "log_attention_entropy": False,
        "train_steps": 10**6,
        "save_checkpoint_steps": 10**6,
        "gpu_ranks": [0] if torch.cuda.is_available() else [],
    }
    corpus = {"path_src": str(folder / "eole.source"), "path_tgt": str(folder / "eole.target")}
    data = {"data": {"corpus_1": corpus}, "src_vocab": str(folder / "eole.vocab"), "share_vocab": True}
    return data | {"vocab_size_multiple": 1, "seed": 1, "report_every": 10**6, "model": shape, "training": training}


def main() -> None:
    turns, stock = Turns(), Trainer._train_step

    def step(trainer: Any, batches: list[Any], *rest: Any, **named: Any) -> None:
        pad = trainer.train_loss.padding_idx
        # A target has a start token too.
        sides = [(batch["srclen"].tolist(), ((batch["tgt"] != pad).sum(dim=1) - 1).tolist()) for batch in batches]
        stock(trainer, batches, *rest, **named)
        turns.updated([pair for lengths in sides for pair in zip(*lengths, strict=True)])

    Trainer._train_step = step
    train(TrainConfig(**settings(turns.task)))


if __name__ == "__main__":
    main()
