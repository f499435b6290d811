"""Translates as a user without regraft does."""

from transformers import AutoModelForSeq2SeqLM, AutoTokenizer


def lines(path):
    return path.read_text(encoding="utf-8").splitlines()


def translate(folder, sources):
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForSeq2SeqLM.from_pretrained(folder)
    outputs = (model.generate(**tokenizer(model.config.prefix + text, return_tensors="pt"))[0] for text in sources)
    return [tokenizer.decode(ids, skip_special_tokens=True) for ids in outputs]
