"""A toy translation task, and tiny parents with the files that the real ones have."""

import io
import json
import random

import sentencepiece
import torch
from safetensors.torch import save_file
from transformers import AutoConfig, AutoModelForSeq2SeqLM

LEXICON = {
    "dog": "σκύλος",
    "cat": "γάτα",
    "horse": "άλογο",
    "house": "σπίτι",
    "water": "νερό",
    "bread": "ψωμί",
    "tree": "δέντρο",
    "book": "βιβλίο",
    "night": "νύχτα",
    "road": "δρόμος",
    "fire": "φωτιά",
    "milk": "γάλα",
}


def toy_pairs(count, seed=0):
    """Distinct English word lists, each with its Greek word for word."""
    dice, pairs = random.Random(seed), {}
    while len(pairs) < count:
        words = dice.sample(sorted(LEXICON), dice.randint(2, 4))
        pairs[" ".join(words)] = " ".join(LEXICON[word] for word in words)
    return list(pairs.items())


def write_lines(stem, pairs):
    for language, side in zip(("en", "el"), zip(*pairs, strict=True), strict=True):
        stem.with_name(f"{stem.name}.{language}").write_bytes("".join(f"{line}\n" for line in side).encode())
    return stem


def make_parent(folder, kind):
    """A random network that can spell only English. `kind` is t5, flan or mt5."""
    folder.mkdir()
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(
            [source for source, _ in toy_pairs(300)] + ["the quick brown fox jumps over a lazy dog"]
        ),
        model_writer=model,
        vocab_size=400,
        hard_vocab_limit=False,
        character_coverage=1.0,
        byte_fallback=kind == "mt5",
        pad_id=0,
        eos_id=1,
        unk_id=2,
        bos_id=-1,
        minloglevel=2,
    )
    sentinels = 0 if kind == "mt5" else 4
    pieces = len(sentencepiece.SentencePieceProcessor(model_proto=model.getvalue()))
    config = {
        "model_type": "mt5" if kind == "mt5" else "t5",
        "vocab_size": pieces + sentinels + 5,
        "d_model": 64,
        "d_kv": 16,
        "d_ff": 128,
        "num_heads": 4,
        "num_layers": 2,
        "decoder_start_token_id": 0,
        "task_specific_params": {"summarization": {"min_length": 30}},
    }
    if kind != "t5":
        config |= {"tie_word_embeddings": False, "feed_forward_proj": "gated-gelu"}
    (folder / "spiece.model").write_bytes(model.getvalue())
    (folder / "tokenizer_config.json").write_text(
        json.dumps({"tokenizer_class": "T5Tokenizer", "extra_ids": sentinels})
    )
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "generation_config.json").write_text(json.dumps({"min_length": 30, "no_repeat_ngram_size": 2}))

    torch.manual_seed(0)
    network = AutoModelForSeq2SeqLM.from_config(AutoConfig.from_pretrained(folder))
    tensors = {name: weight.detach() for name, weight in network.named_parameters()}
    if kind != "t5":
        tensors["lm_head.weight"] = 0.1 * torch.randn_like(tensors["shared.weight"])
    if kind == "mt5":
        copies = dict.fromkeys(["encoder.embed_tokens.weight", "decoder.embed_tokens.weight"], tensors["shared.weight"])
        torch.save(tensors | copies, folder / "pytorch_model.bin")
    else:
        save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})
    return folder
