"""Trains a new small Transformer with Eole, which cannot load T5. This runs in Eole's environment."""

from contextlib import suppress
from typing import Any

import sentencepiece
import torch
from eole.bin.run.train import train
from eole.config.run import TrainConfig
from eole.trainer import Trainer
from heat import DEV_LOSS, PAIRS_FOR_LOSS, Heat, Pace, read_lines

PIECES, LONGEST, NEVER = 8000, 256, 10**9
NETWORK = {"layers": 3, "heads": 4, "hidden_size": 256, "transformer_ff": 1024}
"""A larger one would not get far on a CPU."""


class TimeIsUp(Exception):
    pass


def settings(heat: Heat) -> dict[str, Any]:
    folder, sides = heat.folder, {"path_src": "source", "path_tgt": "target"}
    texts = [str(heat.texts / f"train.{side}") for side in sides.values()]
    sentencepiece.SentencePieceTrainer.train(
        input=texts, model_prefix=folder / "pieces", vocab_size=PIECES, character_coverage=1, minloglevel=2
    )
    pieces = [line.partition("\t")[0] for line in (folder / "pieces.vocab").read_text().split("\n")[3:-1]]
    (folder / "vocab").write_text("".join(f"{piece}\t1\n" for piece in pieces))
    for side in sides.values():
        lines = read_lines(heat.texts / f"dev.{side}")[:PAIRS_FOR_LOSS]
        (folder / f"dev.{side}").write_text("".join(f"{line}\n" for line in lines))
    corpora = {
        "corpus_1": dict(zip(sides, texts, strict=True)) | {"transforms": ["sentencepiece", "filtertoolong"]},
        "valid": {key: str(folder / f"dev.{side}") for key, side in sides.items()},
    }
    transforms = {
        "sentencepiece": dict.fromkeys(["src_subword_model", "tgt_subword_model"], str(folder / "pieces.model")),
        "filtertoolong": {"src_seq_length": LONGEST, "tgt_seq_length": LONGEST},
    }
    model = NETWORK | {
        "architecture": "transformer",
        "embeddings": {"word_vec_size": NETWORK["hidden_size"], "position_encoding_type": "SinusoidalInterleaved"},
        "share_embeddings": True,
        "share_decoder_embeddings": True,
    }
    training = {
        "model_path": str(folder / "eole"),
        "batch_type": "tokens",
        "normalization": "tokens",
        "batch_size": heat.batch,
        "valid_batch_size": heat.batch,
        "bucket_size": 32768,
        "num_workers": 0,
        "optim": "adamw",
        "adam_beta2": 0.98,
        "learning_rate": heat.rate,
        "max_grad_norm": 1.0,
        "param_init_method": "xavier_uniform",
        "dropout": [0.1],
        "attention_dropout": [0.1],
        "label_smoothing": 0.1,
        "compute_dtype": heat.precision,
        "self_attn_backend": "pytorch",
        "log_attention_entropy": False,
        "gpu_ranks": [0] if torch.cuda.is_available() else [],
    } | dict.fromkeys(["train_steps", "valid_steps", "save_checkpoint_steps"], NEVER)
    return {
        "data": corpora,
        "transforms": ["sentencepiece"],
        "transforms_configs": transforms,
        "src_vocab": str(folder / "vocab"),
        "share_vocab": True,
        "seed": 1,
        "model": model,
        "training": training,
    }


def main() -> None:
    heat, stock_train, stock_step = Heat.from_command_line(), Trainer.train, Trainer._train_step

    def train_by_the_clock(trainer: Any, *arguments: Any, valid_iter: Any, **named: Any) -> None:
        pace = Pace(heat)

        def step(*arguments: Any, **named: Any) -> None:
            stock_step(trainer, *arguments, **named)
            is_over = pace.is_over()
            if snapshot := pace.due_snapshot():
                trainer.model_saver.save(trainer.optim.training_step)
                snapshot.symlink_to(heat.folder / "eole" / trainer.model_saver.step_dir)
            if is_over:
                raise TimeIsUp

        trainer._train_step, trainer.optim._learning_rate_decay_fn = step, pace.share_of_rate
        with suppress(TimeIsUp):
            stock_train(trainer, *arguments, **named)
        (heat.folder / DEV_LOSS).write_text(str(trainer.validate(valid_iter).xent()))

    Trainer.train = train_by_the_clock
    train(TrainConfig(**settings(heat)))


if __name__ == "__main__":
    main()
