"""What regraft needs to know of a family of models. `families.py` lists the families."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from regraft.base.errors import InputError
from regraft.parents.direction import Direction
from regraft.parents.layouts import TokenizerLayout
from regraft.parents.prompt import Prompt, SourceTokenizer


@dataclass(frozen=True, kw_only=True)
class Family:
    name: str
    vocab_tensors: Mapping[str, str]
    """Maps each name under which a checkpoint may store a tensor with a row per piece to the side of those pieces."""
    tokenizer_layout: TokenizerLayout = field(default_factory=TokenizerLayout)
    anatomy: Literal["bart", "t5"] | None = None
    """The model whose layer names this family shares. Without one, the fast forward cannot run the family."""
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
    relative_lr: bool = False
    overflows_fp16: bool = False
    config: Mapping[str, object] = field(default_factory=dict)
    """These entries are written into the child's `config.json`."""

    @property
    def can_separate_tables(self) -> bool:
        """Tell whether the source and the target may each have an embedding table."""
        return self.tokenizer_layout.has_segmenter_per_side

    @property
    def has_language_tokens(self) -> bool:
        """Tell whether a token of its language starts each source and target, as in NLLB."""
        return self.first_token == "language"

    def first_tokens(self, tokenizer: Any) -> list[str | None]:
        """Return the token that a transformers tokenizer puts before a source's text, and the one before a target's."""
        if not self.has_language_tokens:
            return [tokenizer.bos_token if self.first_token == "bos" else None] * 2
        codes = [tokenizer.init_kwargs.get(key) or getattr(tokenizer, key, None) for key in ("src_lang", "tgt_lang")]
        token_by_code = getattr(tokenizer, "lang_code_to_token", {})
        return [token_by_code.get(code, code) for code in codes]

    def prompt(self, tokenizer: SourceTokenizer, prefix: str, direction: Direction, any_script: bool) -> Prompt:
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

    @property
    def export_loader(self) -> str:
        """Return `ct2_loader`, or raise the error at which decoding falls back from CTranslate2 to transformers."""
        if self.ct2_loader is None:
            raise NotImplementedError(f"it has no loader for {self.name} models")
        return self.ct2_loader
