"""Makes the models and the token ids that all contenders get, with transformers and SentencePiece alone."""

import gzip
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import sentencepiece
import torch
from flops import UsefulFlops
from numpy.typing import NDArray
from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoTokenizer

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
}

Texts = list[list[str]]


class Workload(NamedTuple):
    folder: Path
    useful_flops: UsefulFlops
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


def _store(folder: Path, model: Any, sides: list[list[list[int]]]) -> Workload:
    model.save_pretrained(folder / "model")
    pairs = [pair for pair in zip(*sides, strict=True) if max(map(len, pair)) <= LONGEST]
    for name, side in zip(("source", "target"), zip(*pairs, strict=True), strict=True):
        (folder / f"train.{name}").write_text("".join(" ".join(map(str, ids)) + "\n" for ids in side))
    sources, targets = (np.concatenate(side).astype(ID).tobytes() for side in zip(*pairs, strict=True))
    lengths = np.array([[len(ids) for ids in pair] for pair in pairs], np.int32)
    write_tokens(folder, "train", [PackedPairs(sources, targets, lengths, np.arange(len(pairs), dtype=ID).tobytes())])
    return Workload(folder, UsefulFlops(model), lengths)
