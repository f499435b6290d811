"""Tiny random decoder-only parents, whose tokenizers and chat templates are laid out as the real ones are."""

import json

import torch
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModelForCausalLM

from tiny import ENGLISH, numbered, train_spm

TEXTS = [*ENGLISH, *["Translate the following text from English. Reply with the translation alone.\n\n"] * 9]
TURNS = "{% for m in messages %}TURN{% endfor %}{% if add_generation_prompt %}ANSWER{% endif %}"
CHATML = TURNS.replace("TURN", "<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>{{ '\n' }}")
CHATML = CHATML.replace("ANSWER", "<|im_start|>assistant{{ '\n' }}")
WORDS = pre_tokenizers.Split(Regex(r"[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s+"), "isolated")


def byte_level(splitter, first=(), last=(), lacking="", **options):
    """Special tokens stand `first` among the BPE's own ids, or `last` after them."""
    backend = Tokenizer(models.BPE(**options))
    letters = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=splitter is not WORDS)
    backend.pre_tokenizer = pre_tokenizers.Sequence([splitter, letters]) if splitter else letters
    backend.decoder = decoders.ByteLevel()
    alphabet = [letter for letter in pre_tokenizers.ByteLevel.alphabet() if letter not in lacking]
    settings = {"special_tokens": list(first), "initial_alphabet": alphabet, "show_progress": False}
    backend.train_from_iterator(TEXTS, trainers.BpeTrainer(vocab_size=370, **settings))
    backend.add_special_tokens(list(last))
    return backend


def sentencepiece_bpe(specials, adds_space, added=()):
    """The model gets whole sentences, and no merge of it reaches across a space."""
    _, pieces = train_spm(TEXTS, model_type="bpe", byte_fallback=True, vocab_size=380)
    ids = numbered([*specials, *added, *pieces[3:]])
    halves = [(piece[:cut], piece[cut:]) for piece in pieces[259:] for cut in range(1, len(piece))]
    merges = [pair for pair in halves if set(pair) <= ids.keys()]
    backend = Tokenizer(models.BPE(ids, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    if adds_space:
        backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    else:
        backend.normalizer = normalizers.Replace(" ", "▁")
    backend.decoder = decoders.Sequence([*steps, decoders.Strip(" ", left=int(adds_space))])
    backend.add_special_tokens(specials)
    backend.add_tokens([AddedToken(token, normalized=False) for token in added])
    return backend


def smollm():
    """It lacks the bytes of control characters, pads with its end token, and has a system prompt."""
    specials = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    backend = byte_level(pre_tokenizers.Digits(individual_digits=True), first=specials, lacking="ĄĆñ")
    roles = dict(zip(("unk_token", "bos_token", "eos_token", "pad_token"), [*specials, specials[2]], strict=True))
    template = "<|im_start|>system\nReply with the text.<|im_end|>\n" + CHATML
    return {"model_type": "llama"}, backend, roles | {"tokenizer_class": "GPT2Tokenizer", "chat_template": template}


def llama3():
    """It has no pad or unknown token, and its template writes the date."""
    backend = byte_level(WORDS, last=["<|begin_of_text|>", "<|header|>", "<|eot_id|>"], ignore_merges=True)
    template = TURNS.replace("TURN", "<|header|>{{ m.role }}\n\n{{ m.content | trim }}<|eot_id|>")
    template = "{{ bos_token }}{{ strftime_now('%d %Y') }}" + template.replace("ANSWER", "<|header|>assistant\n\n")
    roles = {"bos_token": "<|begin_of_text|>", "eos_token": "<|eot_id|>", "chat_template": template}
    config = {"model_type": "llama", "tie_word_embeddings": False, "dtype": "bfloat16"}
    return config, starting_with(roles["bos_token"], backend), roles | {"tokenizer_class": "PreTrainedTokenizerFast"}


def qwen(version):
    backend = byte_level(WORDS, last=["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
    backend.normalizer = normalizers.NFC()
    backend.add_tokens([AddedToken(token, normalized=False) for token in ("<think>", "</think>")])
    no_thinking = "{% if add_generation_prompt and enable_thinking is false %}<think>\n\n</think>\n\n{% endif %}"
    roles = {"eos_token": "<|im_end|>", "pad_token": "<|endoftext|>", "unk_token": None, "bos_token": None}
    roles |= {"tokenizer_class": "Qwen2Tokenizer", "chat_template": CHATML + no_thinking * (version == 3)}
    config = {"model_type": f"qwen{version}", "vocab_size": backend.get_vocab_size() + 9}
    return config | {"tie_word_embeddings": version == 2}, backend, roles


def mistral():
    """Its template marks the turns with plain text, and refuses a system prompt."""
    template = (
        "{{ bos_token }}{% for m in messages %}{% if m.role == 'user' %} [INST] {{ m.content }} [/INST]"
        "{% elif m.role == 'assistant' %} {{ m.content + eos_token }}{% else %}{{ raise_exception('no system') }}"
        "{% endif %}{% endfor %}"
    )
    backend = starting_with("<s>", sentencepiece_bpe(["<unk>", "<s>", "</s>"], adds_space=True))
    settings = {"tokenizer_class": "LlamaTokenizer", "chat_template": template, "legacy": False}
    settings |= {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>"}
    return {"model_type": "mistral", "tie_word_embeddings": False, "sliding_window": 200}, backend, settings


def gemma(model_type):
    """A turn ends with another token than a text does. The third's template takes a message only as a list."""
    specials = ["<pad>", "<eos>", "<bos>", "<unk>", "<start_of_turn>", "<end_of_turn>"]
    backend = starting_with("<bos>", sentencepiece_bpe(specials, adds_space=False, added=["\n", "\n\n", "<table>"]))
    text = "m.content[0]['text'] + ''" if model_type == "gemma3_text" else "m.content | trim"
    template = TURNS.replace("TURN", "<start_of_turn>{{ m.role }}\n{{ " + text + " }}<end_of_turn>{{ '\n' }}")
    template = "{{ bos_token }}" + template.replace("ANSWER", "<start_of_turn>assistant{{ '\n' }}")
    config = {"model_type": model_type}
    if model_type != "gemma":
        config |= {"sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]}
    if model_type == "gemma2":
        config |= {"attn_logit_softcapping": 2.0, "final_logit_softcapping": 9.0}
    return config, backend, {"tokenizer_class": "GemmaTokenizer", "chat_template": template}


def gpt2():
    """It has one special token, no chat template, and no `tokenizer.json`."""
    return {"model_type": "gpt2", "n_embd": 32, "n_head": 2, "n_layer": 2}, byte_level(None, last=["<|endoftext|>"]), {}


def starting_with(token, backend):
    backend.post_processor = processors.TemplateProcessing(f"{token} $A", None, [(token, backend.token_to_id(token))])
    return backend


PARTS = {
    "smollm": smollm,
    "llama3": llama3,
    "qwen2": lambda: qwen(2),
    "qwen3": lambda: qwen(3),
    "mistral": mistral,
    "gemma": lambda: gemma("gemma"),
    "gemma2": lambda: gemma("gemma2"),
    "gemma3": lambda: gemma("gemma3_text"),
    "gpt2": gpt2,
}
"""For each kind, the function that returns its config, its tokenizer and that tokenizer's config."""
DECODERS = list(PARTS)
SHAPE = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "head_dim": 8}
SHAPE |= {"num_attention_heads": 4, "num_key_value_heads": 2, "tie_word_embeddings": True}


def write_decoder(folder, kind):
    settings, backend, tokenizer_config = PARTS[kind]()
    settings = {"vocab_size": backend.get_vocab_size(), "initializer_range": 0.1} | settings
    torch.manual_seed(0)
    config = AutoConfig.for_model(**settings if kind == "gpt2" else SHAPE | settings)
    model = AutoModelForCausalLM.from_config(config)
    model.generation_config.update(do_sample=True, temperature=2.0, repetition_penalty=1.5)
    model.save_pretrained(folder)
    if kind == "gpt2":
        backend.model.save(str(folder))
        (folder / "vocab.json").write_text(json.dumps(backend.get_vocab()))
    else:
        backend.save(str(folder / "tokenizer.json"))
        (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer_config))
    return folder
