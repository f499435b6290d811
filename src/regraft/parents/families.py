"""Lists the families of parent models, and reads a model's `config.json` by its family."""

import json
from dataclasses import replace
from pathlib import Path

from regraft.base.errors import InputError
from regraft.base.records import Record
from regraft.parents.decoder_only import DecoderOnly
from regraft.parents.family import Family, Model, TableNames


def _layer_settings(*, normalize_before: bool, normalize_embedding: bool) -> dict[str, object]:
    """Say where the layer norms stand, for CTranslate2, and turn off LayerDrop, which leaves gradients missing."""
    return {
        "normalize_before": normalize_before,
        "normalize_embedding": normalize_embedding,
        "encoder_layerdrop": 0.0,
        "decoder_layerdrop": 0.0,
    }


_T5 = Family(
    name="T5, Flan-T5",
    tables=TableNames("shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight"),
    anatomy="t5",
    declares_untied=True,
    layer_count_keys={"encoder": "num_layers", "decoder": "num_decoder_layers"},
    dropout_key="dropout_rate",
    minor_dropout_keys=(),
    relative_lr=0.01,
    overflows_fp16=True,
    ct2_loader="T5Loader",
)
_BART = Family(
    name="BART",
    anatomy="bart",
    ct2_loader="BartLoader",
    first_token="bos",
    config=_layer_settings(normalize_before=False, normalize_embedding=True),
)
_MARIAN = replace(
    _BART,
    name="Marian (OPUS-MT)",
    has_marian_tokenizer=True,
    first_token="none",
    pad_is_start=True,
    has_stale_heads=True,
    fixed_tensors=("model.encoder.embed_positions.weight", "model.decoder.embed_positions.weight"),
    config=_layer_settings(normalize_before=False, normalize_embedding=False),
)

FAMILIES = {
    "t5": _T5,
    "mt5": replace(_T5, name="mT5", ct2_loader="MT5Loader"),
    "marian": _MARIAN,
    "m2m_100": replace(
        _BART,
        name="M2M100, NLLB",
        ct2_loader="M2M100Loader",
        first_token="language",
        config=_layer_settings(normalize_before=True, normalize_embedding=False),
    ),
    "mbart": replace(
        _BART,
        name="mBART-50",
        first_token="language",
        config=_layer_settings(normalize_before=True, normalize_embedding=True),
    ),
    "bart": _BART,
    "pegasus": replace(  # it holds the imported models that have their norms before their layers
        _MARIAN,
        name="CTranslate2",
        has_stale_heads=False,
        has_one_table_size=True,
        config=_layer_settings(normalize_before=True, normalize_embedding=False),
    ),
    "llama": DecoderOnly(name="Llama, SmolLM2", ct2_loader="LlamaLoader"),
    "mistral": DecoderOnly(name="Mistral", ct2_loader="MistralLoader"),
    "qwen2": DecoderOnly(name="Qwen 2", ct2_loader="Qwen2Loader"),
    "qwen3": DecoderOnly(name="Qwen 3", ct2_loader="Qwen3Loader"),
    "gemma": DecoderOnly(name="Gemma", ct2_loader="GemmaLoader", overflows_fp16=True),
    "gemma2": DecoderOnly(name="Gemma 2", ct2_loader="Gemma2Loader", overflows_fp16=True),
    "gemma3_text": DecoderOnly(name="Gemma 3 for text", ct2_loader="Gemma3Loader", overflows_fp16=True),
    "gpt2": DecoderOnly(
        name="GPT-2",
        tables=TableNames(shared="transformer.wte.weight"),
        ct2_loader="GPT2Loader",
        layer_count_keys={"decoder": "n_layer"},
        dropout_key="resid_pdrop",
        minor_dropout_keys=("attn_pdrop", "embd_pdrop"),
    ),
}
"""The keys are the values of `model_type` in `config.json`."""


def family_of(model: Model) -> Family:
    return FAMILIES[model.config.model_type]


def read_config(folder: Path, name: str | None = None) -> Record:
    """Read a model's `config.json`, and refuse a model of an unknown family. Messages call the model `name`."""
    try:
        config: Record = json.loads((folder / "config.json").read_bytes())
        is_known = config["model_type"] in FAMILIES
        if config["model_type"] == "pegasus":  # Google's own summarizers have another tokenizer
            is_known = config.get("tokenizer_class") == "MarianTokenizer"
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{name or folder}: config.json names no model_type. Give a transformers model.") from None
    is_decoder_only = is_known and FAMILIES[config["model_type"]].is_decoder_only
    if config.get("auto_map") and (is_decoder_only or not is_known):
        raise InputError(
            f"{name or folder} needs code of its own (auto_map in config.json), and regraft runs none that comes with "
            "a model. Choose a parent that transformers loads by itself."
        )
    if config.get("quantization_config"):
        raise InputError(f"{name or folder} is quantized, and cannot be trained. Give the model that it was made from.")
    if not is_known or config.get("tokenizer_class") == "MBartTokenizer":
        kind = "mBART-25" if is_known else config["model_type"]
        names = ", ".join(family.name for family in FAMILIES.values())
        raise InputError(f"{name or folder} is a {kind} model. The parents that work are {names}.")
    return config


def has_separate_tables(config: Record) -> bool:
    return not config.get("share_encoder_decoder_embeddings", True)


def table_sizes(config: Record) -> dict[str, int]:
    """Return the number of rows on each side. `config` must have its defaults filled in, as a saved one has."""
    target_rows = config["decoder_vocab_size" if has_separate_tables(config) else "vocab_size"]
    return {"source": config["vocab_size"], "target": target_rows}


def estimate_parameter_count(config: Record) -> int:
    """Estimate a model's size from its `config.json`, for planning memory."""
    if "d_model" not in config and (width := config.get("hidden_size") or config.get("n_embd")):
        return _decoder_only_parameter_count(config, width)
    width = config.get("d_model", 512)
    feed_forward_width = config.get("d_ff") or config.get("encoder_ffn_dim", 2048)
    layers = 2 * (config.get("num_layers") or config.get("encoder_layers", 6))
    return int(width * (config.get("vocab_size", 32_000) + layers * (6 * width + 3 * feed_forward_width)))


def _decoder_only_parameter_count(config: Record, width: int) -> int:
    heads = config.get("num_attention_heads", 1)
    attention = 2 * (heads + (config.get("num_key_value_heads") or heads)) * (config.get("head_dim") or width // heads)
    feed_forward = 3 * config["intermediate_size"] if "intermediate_size" in config else 8 * width
    layers = config.get("num_hidden_layers") or config.get("n_layer", 12)
    tables = 1 if config.get("tie_word_embeddings", True) else 2
    return int(width * (tables * config.get("vocab_size", 32_000) + layers * (attention + feed_forward)))
