"""The families with one stack of layers, which reads the prompt and goes on with the translation."""

import warnings
from dataclasses import dataclass, field
from typing import Any

from regraft.parents.direction import Direction
from regraft.parents.family import IGNORED_LABEL, Family, Model, TableNames, Tensor
from regraft.parents.prompt import Prompt, Tokenizer

PADDING = IGNORED_LABEL
"""No id can pad a prompt: many tokenizers have no pad token, or pad with one that their chat template uses."""


@dataclass(frozen=True, kw_only=True)
class DecoderOnly(Family):
    """The defaults are Llama's."""

    is_decoder_only: bool = True
    model_class: str = "AutoModelForCausalLM"
    tables: TableNames = field(default_factory=lambda: TableNames(shared="model.embed_tokens.weight"))
    layer_count_keys: dict[str, str] = field(default_factory=lambda: {"decoder": "num_hidden_layers"})
    dropout_key: str = "attention_dropout"
    minor_dropout_keys: tuple[str, ...] = ()
    relative_lr: float | None = 0.003

    def prompt(self, tokenizer: Tokenizer, prefix: str, direction: Direction, any_script: bool = False) -> Prompt:
        if tokenizer.needs_instruction and direction.target and not prefix:
            prefix = instruction(direction)
        return Prompt(tokenizer.encode, prefix, direction.tag)

    def stacks(self, model: Model) -> tuple[Model, ...]:
        return (model.base_model,)

    def source_padding(self, model: Model) -> int:
        return PADDING

    def embeddings(self, model: Model) -> tuple[Tensor, Tensor]:
        return (model.get_input_embeddings().weight,) * 2

    def logits(self, model: Model, source: Tensor, labels: Tensor) -> Tensor:
        width = source.shape[1]
        ids = source.new_empty(len(source), width + labels.shape[1] - 1)
        ids[:, :width], ids[:, width:] = padded_in_front(source), labels[:, :-1]
        return model(**model_inputs(ids), logits_to_keep=labels.shape[1], use_cache=False).logits

    def generate(self, model: Model, source: Tensor, generation_config: Any) -> Tensor:
        """Given embeddings in place of ids, transformers keeps the prompt out of its ban on repeats."""
        ids = padded_in_front(source)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Passing `no_repeat_ngram_size` with `inputs_embeds`")
            return model.generate(
                inputs_embeds=model.get_input_embeddings()(ids.clamp(min=0)),
                attention_mask=(ids != PADDING).long(),
                generation_config=generation_config,
                max_new_tokens=generation_config.max_length - 1,
            )


def padded_in_front(source: Tensor) -> Tensor:
    """Move each row's padding to its start, so that all prompts end in the last column."""
    return source.gather(1, (source != PADDING).byte().argsort(dim=1, stable=True))


def model_inputs(ids: Tensor) -> dict[str, Tensor]:
    """Return the arguments with which a model reads rows of ids as if they had no padding."""
    is_token = ids != PADDING
    positions = (is_token.cumsum(dim=1) - 1).clamp(min=0)
    return {"input_ids": ids.clamp(min=0), "attention_mask": is_token.long(), "position_ids": positions}


def instruction(direction: Direction) -> str:
    """Ask a general language model for a translation. A language without an English name goes by its label."""
    from regraft.base.languages import language_of  # its tables are slow to load

    def name(label: str) -> str:
        language = language_of(label)
        return language.display_name() if language and language.has_name_data() else label

    origin = f" from {name(direction.source)}" if direction.source else ""
    task = f"Translate the following text{origin} into {name(str(direction.target))}."
    return f"{task} Reply with the translation alone.\n\n"
