"""The model card: the `README.md` of a child. Cards get published, so it holds no whole path."""

import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from regraft.storage import Record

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
inputs = tokenizer(model.config.prefix + text, return_tensors="pt")
print(tokenizer.decode(model.generate(**inputs)[0], skip_special_tokens=True))
```
"""


def model_card(config: Record, metrics: Record) -> str:
    source, target, parent = config["data"]["source_lang"], config["data"]["target_lang"], metrics["parent"]
    front = {"language": [source, target], "library_name": "transformers", "pipeline_tag": "translation"}
    return CARD.format(
        front=yaml.safe_dump(front | ({"base_model": parent["model"]} if parent["revision"] else {})),
        name=_code(config["name"]),
        source=_code(source),
        target=_code(target),
        mode=_code(config["vocab"]["mode"]),
        steps=metrics["train"]["best_step"],
        parent="\n".join(_parent(parent, config["parent"]["experiment"] or parent.get("experiment"))),
        data="\n".join(_data(config, metrics)),
        test=metrics["test"],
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
    for split in ("train", "dev", "test"):
        counts, path = metrics["corpus"][split], config["data"][split] or config["fetch"]["package"]
        origin = "split off" if counts["split_off"] else f"from {_code(_short(path))}"
        yield f"- {split}: {counts['pairs']:,} pairs, {origin}"


def _short(path: str) -> str:
    """The last part, and its folder too where that part is only the name of a split."""
    *folders, name = Path(path).parts
    return f"{folders[-1]}/{name}" if folders and name.partition(".")[0] in ("train", "dev", "test") else name


def _code(text: str) -> str:
    """A Markdown code span that no text can break out of."""
    text = " ".join(text.split())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
