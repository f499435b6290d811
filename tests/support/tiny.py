"""Tiny random parents of every family, each with the files that the real ones have on the hub."""

import io
import json

import sentencepiece
import torch
from huggingface_hub import save_torch_state_dict
from safetensors.torch import load_file, save_file
from tokenizers import ByteLevelBPETokenizer
from transformers import AutoConfig, AutoModelForSeq2SeqLM
from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES as M2M_CODES
from transformers.models.mbart50.tokenization_mbart50 import FAIRSEQ_LANGUAGE_CODES as MBART_CODES
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES as NLLB_CODES

from toy import toy_pairs

T5_KINDS = ["t5", "flan", "mt5"]
ENGLISH = [source for source, _ in toy_pairs(300)] + ["the quick brown fox jumps over a lazy dog"] * 3
GERMAN = ["der hund und die katze", "das haus am wasser", "ein brot und milch für das pferd"] * 9
BART_IDS = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 2}


def train_spm(texts, **options):
    """Train a SentencePiece model, and return its bytes and its pieces."""
    model = io.BytesIO()
    settings = {"vocab_size": 400, "hard_vocab_limit": False, "character_coverage": 1.0, "minloglevel": 2} | options
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(texts), model_writer=model, **settings)
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return model.getvalue(), processor.id_to_piece(list(range(len(processor))))


def numbered(tokens):
    return {token: index for index, token in enumerate(dict.fromkeys(tokens))}


def t5(kind):
    model, pieces = train_spm(ENGLISH, byte_fallback=kind == "mt5", pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    sentinels = 0 if kind == "mt5" else 4
    config = {
        "model_type": "mt5" if kind == "mt5" else "t5",
        "vocab_size": len(pieces) + sentinels + 5,
        **{"d_model": 64, "d_kv": 16, "d_ff": 128, "num_heads": 4, "num_layers": 2, "decoder_start_token_id": 0},
        **({} if kind == "t5" else {"tie_word_embeddings": False, "feed_forward_proj": "gated-gelu"}),
    }
    return config, {
        "spiece.model": model,
        "tokenizer_config.json": {"tokenizer_class": "T5Tokenizer", "extra_ids": sentinels},
    }


def madlad(_):
    """As in the real one, the tags are plain pieces, `<s>` pads, and the decoder starts from `<unk>`."""
    model, pieces = train_spm(ENGLISH, user_defined_symbols=["<2cs>", "<2el>"])
    config = t5("flan")[0] | {"vocab_size": len(pieces), "pad_token_id": 1, "eos_token_id": 2}
    tokenizer = {"tokenizer_class": "T5Tokenizer", "extra_ids": 0, "pad_token": "<s>"}
    return config, {"spiece.model": model, "tokenizer_config.json": tokenizer}


def byt5(_):
    """As in the real one, the decoder is the shallower half, and the heads are together narrower than the model."""
    config = t5("flan")[0] | {"vocab_size": 384, "num_decoder_layers": 1, "num_heads": 3}
    return config | {"tokenizer_class": "ByT5Tokenizer"}, {"tokenizer_config.json": {"extra_ids": 125}}


def marian(kind):
    (source, english), (target, german) = train_spm(ENGLISH), train_spm(GERMAN)
    english, german, separate = english[3:], german[3:], kind == "marian_separate"
    files = {"source.spm": source, "target.spm": target, "tokenizer_config.json": {"separate_vocabs": separate}}
    if separate:
        size = max(len(english), len(german))
        for name, pieces in {"vocab.json": english, "target_vocab.json": german}.items():
            filler = [f"filler{index}" for index in range(size - len(pieces))]
            files[name] = numbered(["</s>", "<unk>", *sorted(pieces), *filler, "<pad>"])
    else:
        files["vocab.json"] = numbered(["</s>", "<unk>", *sorted(english + german), "<pad>"])
    pad = files["vocab.json"]["<pad>"]
    config = {"model_type": "marian", "vocab_size": pad + 1, "pad_token_id": pad, "decoder_start_token_id": pad}
    config |= {"eos_token_id": 0, "bad_words_ids": [[pad]], "activation_function": "swish", "scale_embedding": True}
    config["transformers_version"] = "5.0.0" if kind == "marian_untied" else "4.22.0"
    return config | {"share_encoder_decoder_embeddings": not separate}, files


def multilingual(kind):
    model, pieces = train_spm(ENGLISH, **({} if kind == "mbart" else {"model_type": "bpe", "vocab_size": 90}))
    files = {"sentencepiece.bpe.model": model}
    config = {"model_type": "mbart" if kind == "mbart" else "m2m_100", "scale_embedding": True} | BART_IDS
    if kind == "m2m100":
        # As in the real one, a piece that others are merged from has no row, and a letter that is no piece has one.
        with_rows = {*pieces[3:], "麒"} - {"ater"}
        files["vocab.json"] = numbered(["<s>", "<pad>", "</s>", "<unk>", *sorted(with_rows)])
        config |= {"vocab_size": len(pieces) + 1 + len(M2M_CODES["m2m100"]) + 8, "encoder_layerdrop": 0.5}
    elif kind == "nllb":
        ids = numbered(["<s>", "<pad>", "</s>", "<unk>", *pieces[3:]])
        merges = [[piece[:cut_at], piece[cut_at:]] for piece in pieces[3:] for cut_at in range(1, len(piece))]
        added = numbered([*ids, *NLLB_CODES, "<mask>"])
        flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False) | {"special": True}
        specials = [token for token in added if token not in pieces[3:]]
        files["tokenizer.json"] = {
            "version": "1.0",
            "added_tokens": [{"id": added[token], "content": token} | flags for token in specials],
            "model": {"type": "BPE", "vocab": ids, "merges": [pair for pair in merges if set(pair) <= ids.keys()]},
        }
        config |= {"vocab_size": len(added) + 2, "tokenizer_class": "NllbTokenizer"}
    else:
        config |= {"vocab_size": len(pieces) + 1 + len(MBART_CODES) + 1, "tokenizer_class": "MBart50Tokenizer"}
    return config, files


def bart(_):
    bpe = ByteLevelBPETokenizer()
    bpe.train_from_iterator(ENGLISH, 330, special_tokens=["<s>", "<pad>", "</s>", "<unk>"], show_progress=False)
    model = json.loads(bpe.to_str())["model"]
    merges = "#version: 0.2\n" + "".join(f"{left} {right}\n" for left, right in model["merges"])
    # As in bart-large-cnn, <mask> has no row.
    config = {"model_type": "bart", "vocab_size": len(model["vocab"]), "forced_bos_token_id": 0} | BART_IDS
    return config, {"vocab.json": model["vocab"] | {"<mask>": len(model["vocab"])}, "merges.txt": merges.encode()}


CONFIG_AND_FILES = {
    **dict.fromkeys(T5_KINDS, t5),
    **dict.fromkeys(["marian", "marian_untied", "marian_separate"], marian),
    **dict.fromkeys(["m2m100", "nllb", "mbart"], multilingual),
    "bart": bart,
}
"""For each kind, the function that returns its config and its tokenizer's files."""
KINDS = list(CONFIG_AND_FILES)
T5_VARIANTS = {"madlad": madlad, "byt5": byt5}
"""These are Flan-T5 but for their tokenizers, so only the tests of those write them."""


def write_parent(folder, kind):
    """Write a random model whose pieces spell only English, and German on Marian's target side."""
    config, files = (CONFIG_AND_FILES | T5_VARIANTS)[kind](kind)
    if kind not in (*T5_KINDS, *T5_VARIANTS):
        stack = {"layers": 1, "attention_heads": 2, "ffn_dim": 64}
        config |= {
            f"{stack_name}_{key}": value for stack_name in ("encoder", "decoder") for key, value in stack.items()
        }
        config |= {"d_model": 32, "max_position_embeddings": 64, "init_std": 0.1}
    files["config.json"] = config | {"task_specific_params": {"summarization": {"min_length": 30}}}
    files["generation_config.json"] = {"min_length": 30, "no_repeat_ngram_size": 2, "num_beams": 3}
    files["README.md"] = b"---\nlicense: cc0-1.0\n---\n"
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())

    torch.manual_seed(0)
    network = AutoModelForSeq2SeqLM.from_config(AutoConfig.from_pretrained(folder))
    as_pickle = kind in ("mt5", "marian", "marian_untied")  # a pickle holds each tied tensor under every name
    tensors = dict(network.state_dict() if as_pickle else network.named_parameters())
    if hasattr(network, "final_logits_bias"):
        tensors["final_logits_bias"] = torch.randn_like(network.final_logits_bias)
    if kind in ("flan", "mt5", "marian_untied", *T5_VARIANTS):
        tensors["lm_head.weight"] = 0.1 * torch.randn_like(network.lm_head.weight)
    if kind == "madlad":
        tensors["decoder.embed_tokens.weight"] = tensors.pop("shared.weight")
    if as_pickle:
        torch.save(tensors, folder / "pytorch_model.bin")
    else:
        save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})
    return folder


def shard(folder):
    """Split a model's `model.safetensors` into shards with an index, as transformers stores a large model."""
    tensors = {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}
    (folder / "model.safetensors").unlink()
    save_torch_state_dict(tensors, folder, max_shard_size="100KB")
    assert len(list(folder.glob("model-*-of-*.safetensors"))) > 2
    return folder
