"""Makes the models and the token ids that all contenders get, with transformers and SentencePiece alone."""

import gzip
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import sentencepiece
import torch
from flops import DecoderOnlyFlops, UsefulFlops
from numpy.typing import NDArray
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer, LlamaConfig

from regraft.batches.token_store import ID, PackedPairs, write_tokens

PIECES, LONGEST = 8000, 256
LAYERS, WIDTH, HEADS, FEED_FORWARD = 6, 512, 8, 2048
"""t5-small and Transformer base, as in OPUS-MT, have these in common."""
IDS = {"vocab_size": PIECES, "pad_token_id": 0, "decoder_start_token_id": 0, "eos_token_id": 1, "d_model": WIDTH}
STACK = {"layers": LAYERS, "attention_heads": HEADS, "ffn_dim": FEED_FORWARD}
SHAPES: dict[str, dict[str, Any]] = {
    "t5": {"num_layers": LAYERS, "num_heads": HEADS, "d_ff": FEED_FORWARD},
    "marian": {f"{half}_{key}": value for half in ("encoder", "decoder") for key, value in STACK.items()}
    | {"activation_function": "relu", "scale_embedding": True},
    "llama": {"num_hidden_layers": 30, "hidden_size": 576, "intermediate_size": 1536, "tie_word_embeddings": True}
    | {"num_attention_heads": 9, "num_key_value_heads": 3, "vocab_size": PIECES, "eos_token_id": 1},
}
"""The last is that of SmolLM2-135M."""
START = 0

Texts = list[list[str]]


class Workload(NamedTuple):
    folder: Path
    useful_flops: UsefulFlops | DecoderOnlyFlops
    lengths: NDArray[np.int32]
    """[pairs, 2]"""


def read_texts(stem: Path, languages: Sequence[str]) -> Texts:
    paths = [next(stem.parent.glob(f"{stem.name}.{language}*")) for language in languages]
    contents = [gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in paths]
    return [[line.decode() for line in content.splitlines()] for content in contents]


def learn_pieces(texts: Texts) -> Any:
    model = io.BytesIO()
    ids: dict[str, Any] = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts[0] + texts[1]), model_writer=model, vocab_size=PIECES, minloglevel=2, **ids
    )
    return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())


def child(folder: Path, texts: Texts, pieces: Any, shape: str, parent: str | None, dropout: float) -> Workload:
    """Store the parent with its rows remapped as by `remap.init=subword`, or without a parent a new network."""
    if shape == "llama":  # its speed does not depend on its weights
        sources, targets = (pieces.encode(side, add_eos=True) for side in texts)
        model = AutoModelForCausalLM.from_config(LlamaConfig(**SHAPES[shape]))
        return _store(folder, model, [[[START, *ids] for ids in sources], targets])
    rate = {"dropout_rate" if shape == "t5" else "dropout": dropout}
    torch.manual_seed(1)
    model = AutoModelForSeq2SeqLM.from_config(AutoConfig.for_model(shape, **IDS, **SHAPES[shape], **rate))
    if parent:
        state, tokenizer = (
            AutoModelForSeq2SeqLM.from_pretrained(parent).state_dict(),
            AutoTokenizer.from_pretrained(parent),
        )
        old = state["shared.weight"]
        spellings = tokenizer(pieces.id_to_piece(list(range(PIECES))), add_special_tokens=False).input_ids
        table = torch.stack([old[ids or [2]].mean(dim=0) for ids in spellings])
        model.load_state_dict({name: table if tensor.shape == old.shape else tensor for name, tensor in state.items()})
    return _store(folder, model, [pieces.encode(side, add_eos=True) for side in texts])


def unchanged(folder: Path, texts: Texts, parent: str, dropout: float) -> Workload:
    model, tokenizer = AutoModelForSeq2SeqLM.from_pretrained(parent), AutoTokenizer.from_pretrained(parent)
    model.config.dropout_rate = dropout
    return _store(folder, model, [tokenizer(side).input_ids for side in texts])


def unchanged_decoder(folder: Path, texts: Texts, parent: str, instruction: str | None) -> Workload:
    """Ask through the chat template with the `instruction`, or without one with a single token on each side."""
    model = AutoModelForCausalLM.from_pretrained(parent)
    tokenizer: Any = AutoTokenizer.from_pretrained(parent)
    start, end = tokenizer.bos_token_id, tokenizer.eos_token_id
    sources, targets = ([[*ids, end] for ids in tokenizer(side).input_ids] for side in texts)
    if instruction:
        dialogues = [[{"role": "user", "content": instruction + source}] for source in texts[0]]
        prompts = tokenizer.apply_chat_template(dialogues, add_generation_prompt=True, return_dict=False)
    else:
        prompts = [[start, *ids] for ids in sources]
    return _store(folder, model.float(), [prompts, targets])


def _store(folder: Path, model: Any, sides: list[list[list[int]]]) -> Workload:
    model.save_pretrained(folder / "model")
    pairs = [pair for pair in zip(*sides, strict=True) if max(map(len, pair)) <= LONGEST]
    for name, side in zip(("source", "target"), zip(*pairs, strict=True), strict=True):
        (folder / f"train.{name}").write_text("".join(" ".join(map(str, ids)) + "\n" for ids in side))
    sources, targets = (np.concatenate(side).astype(ID).tobytes() for side in zip(*pairs, strict=True))
    lengths = np.array([[len(ids) for ids in pair] for pair in pairs], np.int32)
    packed = PackedPairs(sources, targets, lengths, np.arange(len(pairs), dtype=ID).tobytes())
    joins_sides = not model.config.is_encoder_decoder
    write_tokens(folder, "train", [packed], joins_sides)
    return Workload(folder, DecoderOnlyFlops(model) if joins_sides else UsefulFlops(model), lengths)
