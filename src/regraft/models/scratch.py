"""A new Transformer as the parent: its shape comes first, and its weights once the vocabulary is known."""

from pathlib import Path

import torch
from transformers import AutoConfig, AutoModelForSeq2SeqLM, MarianConfig

from regraft.config.schema import NetworkConfig
from regraft.parents.families import FAMILIES
from regraft.vocabulary.hf_tokenizer import write_vocabulary
from regraft.vocabulary.segmenter import SPACE, Segmenter
from regraft.vocabulary.tables import SIDES, Side, Vocabulary

POSITIONS = 1024


def write_shape(cfg: NetworkConfig, folder: Path) -> None:
    """Write the config and an empty tokenizer of a Marian model, which is the original Transformer, but no weights."""
    table = ["</s>", "<unk>", SPACE, "<pad>"]
    token_by_role = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    vocabulary = Vocabulary(
        family=FAMILIES["marian"],
        sides=dict.fromkeys(SIDES, Side(Segmenter({SPACE: 0.0}), table)),
        separate=False,
        token_by_role=token_by_role,
        decoder_start="<pad>",
        specials=list(token_by_role.values()),
        longest=POSITIONS,
    )
    write_vocabulary(vocabulary, folder)
    sizes = {"layers": cfg.layers, "attention_heads": cfg.heads, "ffn_dim": cfg.feed_forward}
    settings = {f"{stack}_{key}": size for stack in ("encoder", "decoder") for key, size in sizes.items()}
    MarianConfig.from_dict(
        settings
        | {
            "architectures": ["MarianMTModel"],
            "d_model": cfg.width,
            "activation_function": "relu",
            "scale_embedding": True,
            "max_position_embeddings": POSITIONS,
            "vocab_size": len(table),
            "pad_token_id": table.index("<pad>"),
            "decoder_start_token_id": table.index("<pad>"),
        }
    ).save_pretrained(folder)


@torch.no_grad()
def new_weights(folder: Path, seed: int) -> dict[str, torch.Tensor]:
    """Draw initial weights for the `config.json` in `folder`. A tied tensor is returned under one name only."""
    torch.manual_seed(seed)
    model = AutoModelForSeq2SeqLM.from_config(AutoConfig.from_pretrained(folder))
    for stack in (model.get_encoder(), model.get_decoder()):
        # The model multiplies by the root of the width. Smaller rows would drown in the position encodings.
        stack.embed_tokens.weight.normal_(std=model.config.d_model**-0.5)
        stack.embed_tokens.weight[model.config.pad_token_id] = 0
        # This is near transformers' std of 0.02 at a width of 512. A narrow network learns far more slowly from 0.02.
        for module in stack.layers.modules():
            if isinstance(module, torch.nn.Linear):
                torch.nn.init.xavier_uniform_(module.weight, gain=0.5)
    weights = dict(model.named_parameters()) | {"final_logits_bias": model.final_logits_bias}
    return {name: weight for name, weight in weights.items() if name not in FAMILIES["marian"].fixed_tensors}
