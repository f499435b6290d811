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
    """A Marian model, which is the original Transformer, without weights and with no piece but the space."""
    table, named = ["</s>", "<unk>", SPACE, "<pad>"], {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    sides = dict.fromkeys(SIDES, Side(Segmenter({SPACE: 0.0}), table))
    write_vocabulary(Vocabulary(FAMILIES["marian"], sides, False, named, "<pad>", [*named.values()], POSITIONS), folder)
    stack = {"layers": cfg.layers, "attention_heads": cfg.heads, "ffn_dim": cfg.feed_forward}
    settings = {f"{half}_{key}": value for half in ("encoder", "decoder") for key, value in stack.items()}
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
    """For the `config.json` in `folder`, each tied tensor once."""
    torch.manual_seed(seed)
    model = AutoModelForSeq2SeqLM.from_config(AutoConfig.from_pretrained(folder))
    for stack in (model.get_encoder(), model.get_decoder()):
        # The model multiplies by the root of the width. Smaller rows would drown in the position encodings.
        stack.embed_tokens.weight.normal_(std=model.config.d_model**-0.5)[model.config.pad_token_id] = 0
        # transformers' 0.02 is about this at a width of 512. A narrow network learns far more slowly from it.
        for module in stack.layers.modules():
            if isinstance(module, torch.nn.Linear):
                torch.nn.init.xavier_uniform_(module.weight, gain=0.5)
    weights = dict(model.named_parameters()) | {"final_logits_bias": model.final_logits_bias}
    return {name: weight for name, weight in weights.items() if name not in FAMILIES["marian"].fixed_tensors}
