"""All that differs between the families of parents."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from regraft.base.errors import InputError
from regraft.base.records import Record


@dataclass(frozen=True, kw_only=True)
class Family:
    name: str
    vocab_tensors: Mapping[str, str]
    """Every name under which a checkpoint may store a tensor that is indexed by pieces, and the side of those."""
    anatomy: Literal["bart", "t5"] = "bart"
    """Whose names its layers have."""
    first_token: Literal["none", "bos", "language"] = "none"
    """What stands before the text on both sides."""
    two_sided: bool = False
    """The tokenizer has a SentencePiece model for each side, and the sides may have separate tables."""
    pad_is_start: bool = False
    """Marian's own toolkit has no pad row and starts from zeros, so other converters want that row last and zero."""
    declares_untied: bool = False
    """`tie_word_embeddings=false` frees the head alone. Elsewhere it would also part the encoder from the decoder."""
    dropout_key: str = "dropout"
    minor_dropout_keys: tuple[str, ...] = ("attention_dropout", "activation_dropout")
    fixed_tensors: tuple[str, ...] = ()
    """Parameters that are computed on loading, and so must not be trained."""
    relative_lr: bool = False
    overflows_fp16: bool = False
    config: Mapping[str, object] = field(default_factory=dict)
    """Entries of the child's `config.json`."""
    export_loader: str = "BartLoader"
    """The class in `ctranslate2.converters.transformers` that knows the layers."""

    @property
    def can_separate_tables(self) -> bool:
        return self.two_sided


def _tables(prefix: str) -> dict[str, str]:
    return {
        f"{prefix}shared.weight": "both",
        f"{prefix}encoder.embed_tokens.weight": "source",
        f"{prefix}decoder.embed_tokens.weight": "target",
        "lm_head.weight": "target",
        "final_logits_bias": "target",
    }


def _layout(normalize_before: bool, normalize_embedding: bool) -> dict[str, object]:
    """CTranslate2 reads the first two. LayerDrop would leave tensors without a gradient."""
    norms = {"normalize_before": normalize_before, "normalize_embedding": normalize_embedding}
    return norms | {"encoder_layerdrop": 0.0, "decoder_layerdrop": 0.0}


_T5 = Family(
    name="T5, Flan-T5",
    vocab_tensors=_tables(""),
    anatomy="t5",
    declares_untied=True,
    dropout_key="dropout_rate",
    minor_dropout_keys=(),
    relative_lr=True,
    overflows_fp16=True,
    export_loader="T5Loader",
)
_BART = Family(name="BART", vocab_tensors=_tables("model."), first_token="bos", config=_layout(False, True))

FAMILIES = {
    "t5": _T5,
    "mt5": replace(_T5, name="mT5", export_loader="MT5Loader"),
    "marian": Family(
        name="Marian (OPUS-MT)",
        vocab_tensors=_tables("model."),
        two_sided=True,
        pad_is_start=True,
        fixed_tensors=("model.encoder.embed_positions.weight", "model.decoder.embed_positions.weight"),
        config=_layout(False, False),
    ),
    "m2m_100": replace(
        _BART, name="M2M100, NLLB", first_token="language", config=_layout(True, False), export_loader="M2M100Loader"
    ),
    "mbart": replace(_BART, name="mBART-50", first_token="language", config=_layout(True, True)),
    "bart": _BART,
}
"""By the `model_type` of `config.json`."""


def read_config(folder: Path, name: str | None = None) -> Record:
    """The `config.json` of a model of a known family. Messages call the model `name`."""
    try:
        config: Record = json.loads((folder / "config.json").read_bytes())
        known = config["model_type"] in FAMILIES
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{name or folder}: config.json names no model_type. Give a transformers model.") from None
    if not known or config.get("tokenizer_class") == "MBartTokenizer":
        kind = "mBART-25" if known else config["model_type"]
        names = ", ".join(family.name for family in FAMILIES.values())
        raise InputError(f"{name or folder} is a {kind} model. The parents that work are {names}.")
    return config


def has_separate_tables(config: Record) -> bool:
    return not config.get("share_encoder_decoder_embeddings", True)


def table_sizes(config: Record) -> dict[str, int]:
    """The rows of each side, as a whole config gives them."""
    target = config["decoder_vocab_size" if has_separate_tables(config) else "vocab_size"]
    return {"source": config["vocab_size"], "target": target}


def estimate_parameter_count(config: Record) -> int:
    width, inner = config.get("d_model", 512), config.get("d_ff") or config.get("encoder_ffn_dim", 2048)
    layers = 2 * (config.get("num_layers") or config.get("encoder_layers", 6))
    return int(width * (config.get("vocab_size", 32_000) + layers * (6 * width + 3 * inner)))


def sized_config(config: Record, source: int, target: int, separate: bool) -> Record:
    """`config` for tables of other sizes."""
    marian = {"decoder_vocab_size": target, "share_encoder_decoder_embeddings": not separate}
    return config | {"vocab_size": source} | (marian if FAMILIES[config["model_type"]].two_sided else {})
