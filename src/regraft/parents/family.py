"""What regraft needs to know of a family of models. `families.py` lists the families."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from regraft.base.errors import InputError
from regraft.parents.direction import Direction
from regraft.parents.prompt import Prompt, Tokenizer

Model = Any
"""A transformers model. Its classes share no type that has `generate` and a typed forward."""
Tensor = Any
"""A tensor of torch, which planning must not import."""
IGNORED_LABEL = -100
"""This label pads the targets, and the loss skips it."""


class TableNames(NamedTuple):
    """The names under which a checkpoint may store a tensor with a row for each piece. The defaults are BART's."""

    shared: str = "model.shared.weight"
    encoder: str = "model.encoder.embed_tokens.weight"
    decoder: str = "model.decoder.embed_tokens.weight"
    head: str = "lm_head.weight"
    bias: str = "final_logits_bias"


@dataclass(frozen=True, kw_only=True)
class Family:
    """The methods suit an encoder-decoder. `DecoderOnly` overrides them."""

    name: str
    is_decoder_only: bool = False
    model_class: str = "AutoModelForSeq2SeqLM"
    """The class in transformers that loads a model."""
    tables: TableNames = field(default_factory=TableNames)
    has_marian_tokenizer: bool = False
    """Each side has a SentencePiece model and may have a table. Other families get one `tokenizer.json` for both."""
    anatomy: Literal["bart", "t5"] | None = None
    """The model whose layer names this family shares. The fast forward of an encoder-decoder needs one."""
    ct2_loader: str | None = None
    """The class in `ctranslate2.converters.transformers` that knows the layers. Without one, there is no export."""
    first_token: Literal["none", "bos", "language"] = "none"
    """The kind of token that stands before the text on both sides."""
    pad_is_start: bool = False
    """The decoder starts from the pad row. Converters want that row last and zero, as Marian's toolkit has none."""
    declares_untied: bool = False
    """`tie_word_embeddings=false` unties only the output layer. In other families it also unties the two embeddings."""
    has_stale_heads: bool = False
    """Some published checkpoints store a wrong output layer beside the embeddings that their config ties it to."""
    has_one_table_size: bool = False
    """Separate tables are stored with equally many rows, all untied, and beside a joint table that nothing reads."""
    layer_count_keys: Mapping[str, str] = field(
        default_factory=lambda: {"encoder": "encoder_layers", "decoder": "decoder_layers"}
    )
    dropout_key: str = "dropout"
    minor_dropout_keys: tuple[str, ...] = ("attention_dropout", "activation_dropout")
    fixed_tensors: tuple[str, ...] = ()
    """These parameters are computed on loading, and so must not be trained."""
    relative_lr: float | None = None
    """The usual peak rate as a share of each tensor's size, for a family that learns best with such a rate."""
    overflows_fp16: bool = False
    config: Mapping[str, object] = field(default_factory=dict)
    """These entries are written into the child's `config.json`."""

    @property
    def has_language_tokens(self) -> bool:
        """Tell whether a token of its language starts each source and target, as in NLLB."""
        return self.first_token == "language"

    def prompt(self, tokenizer: Tokenizer, prefix: str, direction: Direction, any_script: bool = False) -> Prompt:
        """Return what asks a model of this family for a direction. A language that is None is the tokenizer's own.

        A token for another script will do for the source. For the target it will only with `any_script`.
        """
        if not self.has_language_tokens or not (direction.source or direction.target):
            return Prompt(tokenizer.encode, prefix, direction.tag)
        from regraft.base.language_tags import find_tag, tags_among  # its tables are slow to load

        tokens = tags_among(tokenizer.ids)

        def token_id(language: str | None, any_script: bool) -> int | None:
            if not language:
                return None
            if (token := find_tag(language, tokens, any_script)) is None:
                raise InputError(f"The model has no tag for the language {language}. It has {', '.join(tokens)}.")
            return tokenizer.ids[token]

        source, target = token_id(direction.source, True), token_id(direction.target, any_script)
        return Prompt(tokenizer.encode, prefix, direction.tag, source, target)

    def stacks(self, model: Model) -> tuple[Model, ...]:
        """Return the modules that hold the layers."""
        return model.get_encoder(), model.get_decoder()

    def source_padding(self, model: Model) -> int:
        """Return what follows the shorter sources of a batch."""
        return int(model.config.pad_token_id)

    def embeddings(self, model: Model) -> tuple[Tensor, Tensor]:
        """Return the weights in which the model looks up the source's pieces, and the target's."""
        return model.get_encoder().embed_tokens.weight, model.get_decoder().embed_tokens.weight

    def logits(self, model: Model, source: Tensor, labels: Tensor) -> Tensor:
        """Predict each label from those before it. Both sides are [pairs, length], padded at their end."""
        decoder_input = labels.masked_fill(labels == IGNORED_LABEL, model.config.pad_token_id).roll(1, dims=1)
        decoder_input[:, 0] = model.config.decoder_start_token_id
        is_token = source != model.config.pad_token_id
        return model(source, attention_mask=is_token, decoder_input_ids=decoder_input, use_cache=False).logits

    def generate(self, model: Model, source: Tensor, generation_config: Any) -> Tensor:
        """Search with transformers, and return only the ids that the model has written."""
        is_token = (source != model.config.pad_token_id).long()
        return model.generate(input_ids=source, attention_mask=is_token, generation_config=generation_config)[:, 1:]
