"""The model card: the `README.md` of a child. Cards get published, so it holds no whole path."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from regraft.base.records import Record
from regraft.config.data_schema import HUB

CARD = """\
---
{front}---

# {name}

Translates from {source} to {target}. Trained with regraft, with the vocabulary in mode {mode}, for {steps:,} updates.

## Parent

{parent}

The terms of the parent and of the data may both bind this model.

## Data

{data}

## Test scores

- chrF {test[chrf]:.1f} (`{test[signatures][chrf]}`)
- BLEU {test[bleu]:.1f} (`{test[signatures][bleu]}`)
- Exact match {test[exact_match]:.1f}%

## Use

It needs transformers 5. `folder` is this folder, and `text` is a sentence.

```python
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(folder)
model = AutoModelForSeq2SeqLM.from_pretrained(folder)
inputs = tokenizer(model.config.prefix + text, return_tensors="pt"{tokenizer_options})
print(tokenizer.decode(model.generate(**inputs)[0], skip_special_tokens=True))
```
"""


def model_card(config: Record, metrics: Record, model: Path) -> str:
    ends_source = json.loads((model / "tokenizer_config.json").read_bytes()).get("ends_source", True)
    source, target, parent = config["data"]["source_lang"], config["data"]["target_lang"], metrics["parent"]
    front = {"language": [source, target], "library_name": "transformers", "pipeline_tag": "translation"}
    return CARD.format(
        front=yaml.safe_dump(front | ({"base_model": parent["model"]} if parent["revision"] else {})),
        name=_code(config["name"]),
        source=_code(source),
        target=_code(target),
        mode=_code(config["vocab"]["mode"]),
        steps=sum(metrics[role]["best_step"] for role in metrics["steps"] if role.partition("_")[0] == "train"),
        parent="\n".join(_parent(parent, config["parent"]["experiment"] or parent.get("experiment"))),
        data="\n".join(_data(config, metrics)),
        test=metrics["test"],
        tokenizer_options="" if ends_source else ", add_special_tokens=False",
    )


def _parent(parent: Record, experiment: str | None) -> Iterator[str]:
    if experiment:
        yield f"The experiment {_code(experiment)}, which goes back to:\n"
    if not parent["model"]:
        yield "- A new network"
        return
    yield f"- Model: {_code(parent['model'] if parent['revision'] else Path(parent['model']).name)}"
    if parent["revision"]:
        yield f"- Revision: {_code(parent['revision'])}"
    yield f"- Licence: {_code(parent['licence']) if parent['licence'] else 'not stated'}"


def _data(config: Record, metrics: Record) -> Iterator[str]:
    corpus = metrics["corpus"]
    sets = [
        *corpus["corpora"].values(),
        *(counts | {"name": stem} for stem, counts in corpus.items() if stem.startswith(("dev", "test"))),
    ]
    for counts in sets:
        if counts["split_off"]:
            yield f"- {counts['name']}: {counts['pairs']:,} pairs, split off"
            continue
        given = config["data"].get(counts["name"]) if counts["name"] in ("train", "dev", "test") else None
        path = given if isinstance(given, str) else (given or {}).get("path")
        package = config["fetch"]["package"] if counts["name"] == "train" else None
        origin = _short(path) if path else package or counts["file"]
        tag = f", with the tag {_code(counts['tag'])}" if counts["tag"] else ""
        languages = " to ".join(map(_code, counts["languages"]))
        yield f"- {counts['name']}: {counts['pairs']:,} pairs, from {_code(origin)}, {languages}{tag}"
    yield from _synthetic_data(config, metrics)
    if any(counts.get("tag") for counts in sets):
        yield "\nPut a corpus's tag and a space before a sentence to have it translated as that corpus is."


def _synthetic_data(config: Record, metrics: Record) -> Iterator[str]:
    for role in (role for role in metrics["steps"] if role.startswith("generate_")):
        if role == "generate_distilled":
            how = f"translated by the teacher {_translator(config['distill']['teacher'], metrics['teacher'])}"
        elif role == "generate_round1" and "reverse_model" in metrics:
            how = f"back-translated by {_translator(config['backtranslate']['model'], metrics['reverse_model'])}"
        else:
            how = "back-translated by this model, earlier in its training"
        for counts in metrics[role]["corpora"].values():
            yield f"- Synthetic: {counts['pairs']:,} pairs, {how}, from {_code(counts['file'])}"


def _translator(name: str, model: Record) -> str:
    """Name a model that has made training pairs. Its terms may bind what learns from them."""
    if not (model["revision"] and model["model"] == name):
        name = model.get("experiment") or Path(name).name
    return _code(name) + (f" (licence {_code(model['licence'])})" if model["licence"] else "")


def _short(path: str) -> str:
    """Return the last part of a path, and its folder too where that part is only the name of a split."""
    *folders, name = Path(path).parts
    if path.startswith(HUB):
        return path
    return f"{folders[-1]}/{name}" if folders and name.partition(".")[0] in ("train", "dev", "test") else name


def _code(text: str) -> str:
    """Return a Markdown code span that no text can break out of."""
    text = " ".join(text.split())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
