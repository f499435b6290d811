"""Trains with `Seq2SeqTrainer`, with grouping by length, the fused optimizer, and no logging or saving."""

import random
from itertools import chain
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
    TrainerCallback,
)
from transformers.trainer_pt_utils import get_length_grouped_indices
from turns import Turns, read_ids

Pair = tuple[list[int], list[int]]


def main() -> None:
    task = (turns := Turns()).task
    pairs = list(zip(read_ids(task.folder, "source"), read_ids(task.folder, "target"), strict=True))
    size = max(1, task.pairs_per_update // task.devices)
    is_decoder_only = not AutoConfig.from_pretrained(f"{task.folder}/model").is_encoder_decoder
    model_class = AutoModelForCausalLM if is_decoder_only else AutoModelForSeq2SeqLM
    model = model_class.from_pretrained(f"{task.folder}/model", dtype=torch.float32)
    seen: list[tuple[int, int]] = []

    def collate(batch: list[Pair]) -> dict[str, Any]:
        lengths, pad = _OnHost([(len(source), len(target)) for source, target in batch]), model.config.pad_token_id
        if is_decoder_only:
            batch = [(source + target, [-100] * len(source) + target) for source, target in batch]
        source, labels = (
            pad_sequence([torch.tensor(ids) for ids in side], True, filler)
            for side, filler in zip(zip(*batch, strict=True), (pad or 0, -100), strict=True)
        )
        if is_decoder_only:  # no token sees the padding after it, and without a mask attention is faster
            return {"input_ids": source, "labels": labels, "use_cache": False, "lengths": lengths}
        mask = (source != pad).long()
        return {"input_ids": source, "attention_mask": mask, "labels": labels, "lengths": lengths}

    class Tuned(Seq2SeqTrainer):
        def _get_train_sampler(self, *_: Any, **__: Any) -> Any:
            """Shuffle the Trainer's batches, which would come from long to short: a turn must see all lengths."""
            torch.manual_seed(1)
            width = sum if is_decoder_only else max
            order = get_length_grouped_indices([width(map(len, pair)) for pair in pairs], size)
            batches = [order[start : start + size] for start in range(0, len(order) - size, size)]
            random.Random(1).shuffle(batches)
            return list(chain(*batches))

        def training_step(self, model: Any, inputs: dict[str, Any], *rest: Any) -> Any:
            seen[:] = inputs.pop("lengths").value
            return super().training_step(model, inputs, *rest)

    class Pace(TrainerCallback):
        def on_step_end(self, *_: Any, **__: Any) -> None:
            turns.updated(seen)

    arguments = Seq2SeqTrainingArguments(
        f"{task.folder}/trainer",
        per_device_train_batch_size=size,
        num_train_epochs=1000,
        learning_rate=1e-4,
        optim="adamw_torch_fused",
        bf16=task.precision == "bf16",
        use_cpu=not torch.cuda.is_available(),
        remove_unused_columns=False,
        ddp_find_unused_parameters=False,
        logging_strategy="no",
        logging_nan_inf_filter=False,
        save_strategy="no",
        disable_tqdm=True,
    )
    Tuned(model, arguments, collate, pairs, callbacks=[Pace()]).train()


class _OnHost:
    """Wraps a value so that the Trainer does not move it to the device."""

    def __init__(self, value: Any) -> None:
        self.value = value


if __name__ == "__main__":
    main()
