"""Looks at a model as a user without regraft does."""

from functools import cache

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer


def lines(path):
    return path.read_text(encoding="utf-8").splitlines()


def translate(folder, sources, **settings):
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForSeq2SeqLM.from_pretrained(folder)
    return generate(model, tokenizer, sources, **settings)


def generate(model, tokenizer, sources, **settings):
    """Translate each source alone, with the model's prefix in front."""
    encodings = (tokenizer(model.config.prefix + text, return_tensors="pt") for text in sources)
    outputs = (model.generate(**encoding, **settings)[0] for encoding in encodings)
    return [tokenizer.decode(ids, skip_special_tokens=True) for ids in outputs]


def load(folder):
    """Return the model, the ids of its source tokens and the ids of its target tokens."""
    model, tokenizer = AutoModelForSeq2SeqLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    source = tokenizer.get_vocab() | getattr(tokenizer, "lang_token_to_id", {})
    source = {token: index for token, index in source.items() if index < model.config.vocab_size}
    return model, source, getattr(tokenizer, "target_encoder", source)


load_parent = cache(load)
"""The same as `load`, for a folder and a model that no test changes."""


@torch.no_grad()
def mean_loss(model, pairs):
    """Return the cross-entropy for each target token of some (source ids, target ids)."""
    total = 0.0
    for source, target in pairs:
        decoder_input = [model.config.decoder_start_token_id, *target[:-1]]
        logits = model(torch.tensor([source]), decoder_input_ids=torch.tensor([decoder_input])).logits[0]
        total += torch.nn.functional.cross_entropy(logits, torch.tensor(target), reduction="sum").item()
    return total / sum(len(target) for _, target in pairs)


def rows(model, side, ids):
    """Return all that the model stores for some ids of one side, with the target's tensors side by side."""
    if side == "source":
        return model.get_encoder().embed_tokens.weight[ids]
    bias = [model.final_logits_bias.T] if hasattr(model, "final_logits_bias") else []
    return torch.cat([model.get_decoder().embed_tokens.weight, model.lm_head.weight, *bias], dim=1)[ids]


@torch.no_grad()
def assert_shares_rows_and_logits(loaded_parent, loaded_child):
    """Check that two results of `load` have equal rows, logits and tying on the tokens that both have."""
    (parent, *old), (child, *new) = loaded_parent, loaded_child
    before, after = [], []
    for side, old_ids, new_ids in zip(("source", "target"), old, new, strict=True):
        shared = sorted(old_ids.keys() & new_ids.keys())
        assert len(shared) > 3
        before.append([old_ids[token] for token in shared])
        after.append([new_ids[token] for token in shared])
        assert torch.equal(rows(parent, side, before[-1]), rows(child, side, after[-1]))
        assert len(rows(child, side, slice(None))) == len(new_ids)

    def logits(model, source, target):
        return model(torch.tensor([source[-9:]]), decoder_input_ids=torch.tensor([target[-9:]])).logits[..., target]

    torch.testing.assert_close(logits(child, *after), logits(parent, *before), rtol=1e-4, atol=1e-4)
    assert (child.lm_head.weight is child.get_decoder().embed_tokens.weight) == (
        parent.lm_head.weight is parent.get_decoder().embed_tokens.weight
    )
