"""Loads and saves models as stock Hugging Face folders."""

import json
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file, save_file
from torch.nn.utils.rnn import pad_sequence
from transformers.pytorch_utils import Conv1D

from regraft.base.errors import InputError, gist
from regraft.base.records import Record
from regraft.parents.families import FAMILIES, family_of, read_config
from regraft.parents.family import IGNORED_LABEL as IGNORED_LABEL
from regraft.parents.family import Model as Model
from regraft.vocabulary.hf_tokenizer import write_vocabulary
from regraft.vocabulary.tables import Vocabulary

WEIGHTS_FILE = "model.safetensors"
LINEAR = torch.nn.Linear, Conv1D
"""GPT-2 has its own class of linear layer."""

# transformers warns on each load of an untied head, and draws a bar for each file.
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

log = logging.getLogger(__name__)


@contextmanager
def explain_load_errors(name: str) -> Iterator[None]:
    """Turn any failure in the first reading of a user's model into an InputError."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each file's parser has errors of its own
        raise InputError(f"{name} does not load ({gist(error)}). Copy or save it again.") from None


def load_model(folder: Path, dropout: float | None = None, keeps_bf16: bool = False) -> Model:
    """Load a model without running code from its folder or the hub. Refuse missing or misshapen tensors.

    It is in fp32, unless `keeps_bf16` and it is a decoder-only model that is stored in bf16.
    """
    config = read_config(folder)
    family = FAMILIES[config["model_type"]]
    overrides: Record = {}
    if dropout is not None:
        overrides = {key: min(dropout, config.get(key, 0.0)) for key in family.minor_dropout_keys}
        overrides[family.dropout_key] = dropout
    model, report = getattr(transformers, family.model_class).from_pretrained(
        folder,
        dtype=torch.bfloat16 if keeps_bf16 and is_stored_in_bf16(config) else torch.float32,
        trust_remote_code=False,
        weights_only=True,
        local_files_only=True,
        use_kernels=False,  # by default, a GPU fetches its activation functions from the hub and runs them
        ignore_mismatched_sizes=True,
        output_loading_info=True,
        **overrides,
    )
    if report["mismatched_keys"]:
        name, stored, wanted = min(report["mismatched_keys"])
        raise InputError(
            f"{folder}: {name} has the shape {tuple(stored)}, and config.json asks for {tuple(wanted)}. "
            "Use the config that was saved with these weights."
        )
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"{folder} lacks {len(missing)} tensors, such as {missing[0]}. Give the whole model.")
    # Since version 5, transformers leaves a head untied if it differs from the embeddings, so it may have been trained.
    is_older = str(config.get("transformers_version") or "4").startswith(("2", "3", "4"))
    if family.has_stale_heads and is_older and contradicts_tying(model):
        log.warning("%s stores an lm_head.weight unlike the embeddings that it is tied to. It is left out.", folder)
        model.tie_weights()
    for name in family.fixed_tensors:
        model.get_parameter(name).requires_grad_(False)
    return model


def is_stored_in_bf16(config: Record) -> bool:
    stored = config.get("dtype") or config.get("torch_dtype")
    return FAMILIES[config["model_type"]].is_decoder_only and stored == "bfloat16"


def contradicts_tying(model: Model) -> bool:
    """Tell whether the output layer is a matrix of its own, although the config ties it to the embeddings."""
    if family_of(model).declares_untied:
        return False  # transformers calls every T5 tied
    _, (target, _), (head, _) = embedding_tables(model)
    return model.config.tie_word_embeddings and head is not target


def embedding_tables(model: Model) -> list[tuple[torch.Tensor, str]]:
    """Return the weights of both embeddings and of the output layer, each with its side. Tied ones are one tensor."""
    source, target = family_of(model).embeddings(model)
    return [(source, "source"), (target, "target"), (model.get_output_embeddings().weight, "target")]


def save_model(model: Model, folder: Path) -> None:
    """Save a model with all its weights in one file, however large, because the workflow expects that file."""
    if family_of(model).declares_untied:
        # transformers calls every T5 tied. Other readers of the folder would believe it, and drop a separate head.
        model.config.tie_word_embeddings = model.get_output_embeddings().weight is model.get_input_embeddings().weight
    if getattr(model.config, "stores_positions", False):
        model._keys_to_ignore_on_save = None  # Marian would leave them out, and compute its own on loading
    model.save_pretrained(folder, max_shard_size=sys.maxsize)


def read_weights(folder: Path) -> dict[str, torch.Tensor]:
    """Read the stored tensors of a model in safetensors, from one file or from all its shards."""
    shards = sorted(folder.glob("model*.safetensors"))
    return {name: tensor for shard in shards for name, tensor in load_file(shard).items()}


def padded(sentences: Sequence[Sequence[int]], pad: int) -> torch.Tensor:
    """Return the sentences' ids as [sentences, length], with `pad` after the shorter ones."""
    return pad_sequence([torch.tensor(ids) for ids in sentences], batch_first=True, padding_value=pad)


def padded_sources(model: Model, sources: Sequence[Sequence[int]]) -> torch.Tensor:
    """Return a batch of sources as the model's family takes it, on the model's device."""
    return padded(sources, family_of(model).source_padding(model)).to(model.device)


def logits_for(model: Model, source: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Compute the logits under teacher forcing, as [pairs, target length, pieces]."""
    logits: torch.Tensor = family_of(model).logits(model, source, labels)
    return logits


def write_child_config(parent: Record, child: Vocabulary, prefix: str, folder: Path) -> None:
    """Write the child's tokenizer, and the parent's `config.json` as it fits that, without the parent's task."""
    config = {key: value for key, value in parent.items() if key != "task_specific_params" and "_token_id" not in key}
    config["vocab_size"] = child.stored_rows["source"]
    if child.family.has_marian_tokenizer:
        config["decoder_vocab_size"] = child.stored_rows["target"]
        config["share_encoder_decoder_embeddings"] = not child.separate
    if child.family.has_one_table_size:
        config["tie_word_embeddings"] = not child.separate
    config |= child.family.config
    # If these were left out, the family's config class would fill in its default ids.
    if "forced_eos_token_id" in parent:
        config |= {"bos_token_id": None, "forced_eos_token_id": None}
    elif child.chat:
        config["bos_token_id"] = None
    config |= _special_ids(child) | {"prefix": prefix, "tokenizer_class": child.tokenizer_class}
    write_vocabulary(child, folder)
    (folder / "config.json").write_text(json.dumps(config, indent=2))


def write_checkpoint(tensors: dict[str, torch.Tensor], child: Vocabulary, folder: Path, **decoding: Any) -> None:
    """Write the weights, and a `generation_config.json` with the `decoding` settings and the child's special ids."""
    save_file(tensors, folder / WEIGHTS_FILE, metadata={"format": "pt"})
    (folder / "generation_config.json").write_text(json.dumps(decoding | generation_ids(child), indent=2))


def generation_ids(vocabulary: Vocabulary) -> Record:
    """Return the entries of a generation config that follow from the vocabulary."""
    target, settings = vocabulary.sides["target"], _special_ids(vocabulary)
    if target.first_token:
        first_id = target.ids[target.first_token]
        settings["forced_bos_token_id"] = first_id
        # Early in its training, BART would give the forced token again and again, and no text.
        settings["bad_words_ids"] = [[first_id, first_id]]
    if vocabulary.family.pad_is_start:
        spare_rows = range(len(target.table), vocabulary.stored_rows["target"])
        settings["suppress_tokens"] = [settings["pad_token_id"], *spare_rows]
    return settings


def _special_ids(vocabulary: Vocabulary) -> Record:
    """Return the config entries such as `pad_token_id`. A config has none for the unknown token."""
    tokens = {role: token for role, token in vocabulary.token_by_role.items() if role != "unk_token"}
    if not vocabulary.chat:
        tokens["decoder_start_token"] = vocabulary.decoder_start
    return {f"{role}_id": vocabulary.sides["target"].ids[token] for role, token in tokens.items()}
