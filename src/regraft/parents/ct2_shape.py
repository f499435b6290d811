"""Finds the stock transformers model that computes what a CTranslate2 model does, or says why there is none."""

import math
import re
from typing import Any, NamedTuple

from numpy.typing import NDArray

from regraft.base.errors import InputError
from regraft.base.records import Record
from regraft.parents.ct2_package import CT2Package, Variables

STACKS = ("encoder", "decoder")
POSITIONS = 1024
START_TAG = ">>start<<"
"""This prefix stands for a source's start token. Marian's tokenizer can put nothing else before the text."""
ACTIVATIONS = {0: "relu", 1: "gelu_new", 2: "swish", 3: "gelu"}
"""The names in transformers, by the numbers in CTranslate2."""
UNSUPPORTED_PARTS = {
    r"relative_": "relative positions",
    r"rotary_dim": "rotary positions",
    r"encoder/embeddings_1/": "source features",
    r"layernorm_embedding": "a norm after its embeddings",
    r"linear_0_noact": "gated feed-forward layers",
    r"num_heads_kv": "heads that share their keys",
    r"sliding_window": "attention in a sliding window",
    r"project_in|project_out": "embeddings of another width than its layers",
    r"weight_zero": "4-bit weights",
}
"""The keys match the names of variables."""


class Tables(NamedTuple):
    source: NDArray[Any]
    target: NDArray[Any]
    output: NDArray[Any]

    @classmethod
    def among(cls, variables: Variables) -> "Tables":
        source = variables.get("encoder/embeddings_0/weight", variables.get("encoder/embeddings/weight"))
        if source is None:
            raise KeyError("encoder/embeddings")
        return cls(source, variables["decoder/embeddings/weight"], variables["decoder/projection/weight"])


class Marks(NamedTuple):
    """Names the special tokens, and says where the model expects them."""

    unknown: str
    start: str
    end: str
    decoder_start: str | None
    """None where the decoder starts from zeros."""
    adds_source_start: bool
    adds_source_end: bool
    """Both say what CTranslate2 itself adds to a source."""

    @property
    def ends_source(self) -> bool:
        """Models of Marian's and fairseq's kinds always read an end token, even where the caller has to add it."""
        return self.adds_source_end or self.decoder_start in (None, self.end)


def read_marks(package: CT2Package) -> Marks:
    """Read `config.json`, or the flags by which older models say the same."""
    config, flags = package.config, package.outline
    start, end = config.get("bos_token", "<s>"), config.get("eos_token", "</s>")
    decoder_start = config.get("decoder_start_token", start if flags.get("with_target_bos", True) else end)
    if decoder_start is None or flags.get("user_decoder_start_tokens") or package.metadata.get("target_prefix"):
        raise _refusal(package, "a decoder that starts from a token of the caller's choice")
    return Marks(
        unknown=config.get("unk_token", "<unk>"),
        start=start,
        end=end,
        decoder_start=None if flags.get("decoder/start_from_zero_embedding") else decoder_start,
        adds_source_start=bool(config.get("add_source_bos", flags.get("with_source_bos"))),
        adds_source_end=bool(config.get("add_source_eos", flags.get("with_source_eos"))),
    )


def stock_config(package: CT2Package) -> Record:
    """Return the entries of a `config.json`, but for the ids of special tokens. This reads no weights."""
    if (package.model / "tokenizer_config.json").is_file():
        raise InputError(f"{package.path} was converted from a transformers model. Give that model instead.")
    for pattern, part in UNSUPPORTED_PARTS.items():
        if any(re.search(pattern, name) for name in package.outline):
            raise _refusal(package, part)
    if package.outline.get("decoder/alibi"):
        raise _refusal(package, "ALiBi positions")
    if "encoder/layer_0/ffn/layer_norm/gamma" in package.outline and not any("beta" in n for n in package.outline):
        raise _refusal(package, "RMS norms")
    try:
        return _config(package)
    except KeyError as error:
        raise InputError(f"{package.path} lacks {error.args[0]}, which the usual Transformer has.") from None


def _config(package: CT2Package) -> Record:
    variables = package.outline
    tables = Tables.among(variables)
    width = tables.target.shape[1]

    def setting(stack: str, name: str, default: float = 0) -> Any:
        value = variables.get(f"{stack}/{name}", variables.get(name))  # older models have one for both stacks
        return default if value is None else value.item()

    def is_scaled(stack: str) -> bool:
        scale = setting(stack, "scale_embeddings", setting(stack, "embeddings/multiply_by_sqrt_depth", 1))
        if isinstance(scale, float) and scale != 1 and not math.isclose(scale, width**0.5, rel_tol=1e-3):
            raise _refusal(package, f"embeddings scaled by {scale:g}")
        return bool(scale != 1 if isinstance(scale, float) else scale)

    layouts = {(setting(stack, "pre_norm", 1), setting(stack, "activation"), is_scaled(stack)) for stack in STACKS}
    if len(layouts) > 1 or tables.source.shape[1] != width:
        raise _refusal(package, "an encoder and a decoder that differ in their width, norms, activation or scale")
    [(pre_norm, activation, scaled)] = layouts
    if activation not in ACTIVATIONS:
        raise _refusal(package, "an activation other than ReLU, GELU and swish")
    if any((f"{stack}/layer_norm/gamma" in variables) != bool(pre_norm) for stack in STACKS):
        raise _refusal(
            package, "norms before its layers, but none after the last" if pre_norm else "an extra last norm"
        )

    is_joint = tables.source is tables.target is tables.output and package.tokens("source") == package.tokens("target")
    stored_positions = [len(table) for name, table in variables.items() if name.endswith("/encodings")]
    config = {
        "model_type": "pegasus" if pre_norm else "marian",
        "d_model": width,
        "activation_function": ACTIVATIONS[activation],
        "scale_embedding": scaled,
        "max_position_embeddings": min([POSITIONS, *stored_positions]),
        "stores_positions": True,
        "vocab_size": len(tables.source),
        "share_encoder_decoder_embeddings": is_joint,
        "tie_word_embeddings": tables.target is tables.output,
        "forced_eos_token_id": None,
        "prefix": START_TAG if read_marks(package).adds_source_start else "",
    }
    for stack in STACKS:
        layers = [name for name in variables if re.fullmatch(rf"{stack}/layer_\d+/ffn/linear_0/weight", name)]
        config |= {
            f"{stack}_layers": len(layers),
            f"{stack}_attention_heads": setting(stack, "num_heads"),
            f"{stack}_ffn_dim": len(variables[f"{stack}/layer_0/ffn/linear_0/weight"]),
        }
    return config


def _refusal(package: CT2Package, part: str) -> InputError:
    return InputError(f"{package.path} has {part}, for which the import has no stock model. Choose another parent.")
