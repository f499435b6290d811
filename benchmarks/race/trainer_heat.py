"""Trains with `Seq2SeqTrainer` as its guide to translation does, with grouping by length and the fused optimizer."""

import json
from itertools import chain
from typing import Any

import torch
from heat import DEV_LOSS, PAIRS_FOR_LOSS, Heat, Pace, read_lines
from tokenizers import Tokenizer
from transformers import (
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    DataCollatorForSeq2Seq,
    PreTrainedTokenizerFast,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
    TrainerCallback,
)

from regraft.models.hardware import require_device

LONGEST = 256


def with_missing_characters(tokenizer: Any, lines: list[str]) -> Any:
    """Add a piece for each character that the tokenizer cannot spell. `add_tokens` would split words at them."""
    characters = sorted(set("".join(lines)))
    spellings = tokenizer(characters).input_ids
    missing = [char for char, ids in zip(characters, spellings, strict=True) if tokenizer.unk_token_id in ids]
    if not missing:
        return tokenizer
    state = json.loads(tokenizer.backend_tokenizer.to_str())
    lowest = min(score for _, score in state["model"]["vocab"])
    state["model"]["vocab"] += [[char, lowest] for char in missing]
    specials = {role: getattr(tokenizer, role) for role in ("pad_token", "eos_token", "unk_token")}
    return PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(json.dumps(state)), **specials)


def main() -> None:
    heat = Heat.from_command_line()
    texts = {
        split: [read_lines(heat.texts / f"{split}.{side}") for side in ("source", "target")]
        for split in ("train", "dev")
    }
    tokenizer = with_missing_characters(AutoTokenizer.from_pretrained(heat.parent), [*chain(*texts["train"])])
    model = AutoModelForSeq2SeqLM.from_pretrained(heat.parent)
    model.resize_token_embeddings(max(len(tokenizer), model.config.vocab_size))
    model.config.prefix = heat.prefix

    def dataset(sources: list[str], targets: list[str]) -> Any:
        prompts = [heat.prefix + source for source in sources]
        encoded = tokenizer(prompts, text_target=targets, truncation=True, max_length=LONGEST)
        return [dict(zip(encoded, columns, strict=True)) for columns in zip(*encoded.values(), strict=True)]

    train, dev, pace = dataset(*texts["train"]), dataset(*texts["dev"])[:PAIRS_FOR_LOSS], Pace(heat)

    class ByTheClock(TrainerCallback):
        def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            control.should_training_stop = pace.is_over()
            if snapshot := pace.due_snapshot():
                model.save_pretrained(snapshot)
                tokenizer.save_pretrained(snapshot)

    device = require_device()
    arguments = Seq2SeqTrainingArguments(
        str(heat.folder / "trainer"),
        per_device_train_batch_size=heat.batch,
        train_sampling_strategy="group_by_length",
        num_train_epochs=10_000,
        bf16=heat.precision == "bf16",
        use_cpu=device.type == "cpu",
        logging_steps=50,
        save_strategy="no",
        disable_tqdm=True,
        seed=1,
    )
    optimizer = torch.optim.AdamW(model.to(device).parameters(), heat.rate, weight_decay=0, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, pace.share_of_rate)
    collator = DataCollatorForSeq2Seq(tokenizer, model)
    trainer = Seq2SeqTrainer(
        model, arguments, collator, train, callbacks=[ByTheClock()], optimizers=(optimizer, schedule)
    )
    trainer.train()
    (heat.folder / DEV_LOSS).write_text(str(trainer.evaluate(dev)["eval_loss"]))


if __name__ == "__main__":
    main()
