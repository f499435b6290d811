"""The model card: the `README.md` of a child. Cards get published, so it holds no whole path."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from regraft.base.language_codes import bcp47_code, hub_code
from regraft.base.records import Record
from regraft.config.data_schema import HUB
from regraft.reports.records import (
    GenerateStats,
    Metrics,
    ParentStats,
    SetScores,
    counts_by_stem,
    is_trained,
    parent_won,
    stats_by_role,
)
from regraft.reports.score_table import markdown_text
from regraft.reports.summary import seen_note
from regraft.training.stats import TrainingStats

CARD = """\
---
{front}---

# {name}

Translates from {source} to {target}. Trained with regraft, with the vocabulary in mode {mode}, for {steps:,} updates.

## Verdict

{verdict}

## Parent

{parent}

The terms of the parent and of the data may both bind this model.

## Data

{data}

## Test scores

{scores}

## Use

It needs transformers 5. `folder` is this folder, and `text` is a sentence.

```python
{snippet}
```
"""
ENCODER_DECODER = """\
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(folder)
model = AutoModelForSeq2SeqLM.from_pretrained(folder)
inputs = tokenizer(model.config.prefix + text, return_tensors="pt"{tokenizer_options})
print(tokenizer.decode(model.generate(**inputs)[0], skip_special_tokens=True))"""
DECODER_ONLY = """\
from transformers import AutoModelForCausalLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(folder)
model = AutoModelForCausalLM.from_pretrained(folder)
messages = [{"role": "user", "content": model.config.prefix + text}]
inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
output = model.generate(**inputs)[0, inputs["input_ids"].shape[1] :]
print(tokenizer.decode(output, skip_special_tokens=True))"""
DELIVERED = """\
`regraft translate` delivers chrF {chrf:.1f} and BLEU {bleu:.1f}, with the memory of the training pairs. That memory \
is not in this folder. The bare model scores:"""
SCORES = """\
- chrF {chrf:.1f} (`{signatures[chrf]}`)
- BLEU {bleu:.1f} (`{signatures[bleu]}`)
- Exact match {exact_match:.1f}%"""


def model_card(config: Record, metrics: Metrics, model: Path) -> str:
    source, target, parent = config["data"]["source_lang"], config["data"]["target_lang"], metrics["parent"]
    front = {"library_name": "transformers", "pipeline_tag": "translation"}
    front |= language_metadata(source, target) | licence_metadata(parent["licence"])
    trainings = stats_by_role(metrics, "train", TrainingStats).values()
    return CARD.format(
        front=yaml.safe_dump(front | ({"base_model": parent["model"]} if parent["revision"] else {})),
        name=_code(config["name"]),
        source=_code(source),
        target=_code(target),
        mode=_code("keep" if parent_won(metrics) else config["vocab"]["mode"]),
        steps=sum(stats["best_step"] for stats in trainings) if is_trained(metrics) else 0,
        verdict="\n\n".join(_verdict(metrics["verdict"])),
        parent="\n".join(_parent(parent, config["parent"]["experiment"] or parent.get("experiment"))),
        data="\n".join(_data(config, metrics)),
        scores=_scores(metrics["test"]),
        snippet=_snippet(model),
    )


def _snippet(model: Path) -> str:
    if (model / "chat_template.jinja").exists():
        return DECODER_ONLY
    ends_source = json.loads((model / "tokenizer_config.json").read_bytes()).get("ends_source", True)
    return ENCODER_DECODER.format(tokenizer_options="" if ends_source else ", add_special_tokens=False")


def language_metadata(*labels: str) -> Record:
    """The hub refuses a card whose `language` has more than ISO 639 codes. Scripts and regions have their own key."""
    codes = {label: code for label in labels if (code := hub_code(label))}
    tags = [tag for tag in map(bcp47_code, codes) if "-" in tag]
    entries = {"language": codes.values(), "language_bcp47": tags}
    return {key: list(dict.fromkeys(values)) for key, values in entries.items() if values}


def licence_metadata(licence: str | None) -> Record:
    """Pass on the parent's licence. The hub takes only identifiers, so one that is given in words becomes a name."""
    stated = (licence or "unknown").lower()
    if re.fullmatch(r"[a-z0-9.+_-]+", stated):
        return {"license": stated}
    return {"license": "other", "license_name": "-".join(re.findall(r"[a-z0-9.]+", stated)) or "as-the-parent"}


def _verdict(entries: list[str]) -> Iterator[str]:
    """A card is for sharing. So it leaves out the quoted test sentences, and the command with its paths."""
    *findings, advice = (entry.split("\n") for entry in entries)
    yield from (markdown_text(prose) for prose, *quoted in findings if not quoted)
    yield markdown_text(advice[0].removesuffix(":")) + ". The experiment's `report.html` has the command."


def _scores(test: SetScores) -> str:
    if not test["sentences"]:
        return f"None.\n\n{seen_note(test)}"
    delivered = DELIVERED.format_map(test["delivered"]) if "delivered" in test else ""
    return "\n\n".join(filter(None, [delivered, SCORES.format_map(test), seen_note(test)]))


def _parent(parent: ParentStats, experiment: str | None) -> Iterator[str]:
    if experiment:
        yield f"The experiment {_code(experiment)}, which goes back to:\n"
    if not parent["model"]:
        yield "- A new network"
        return
    yield f"- Model: {_code(parent['model'] if parent['revision'] else Path(parent['model']).name)}"
    if parent["revision"]:
        yield f"- Revision: {_code(parent['revision'])}"
    yield f"- Licence: {_code(parent['licence']) if parent['licence'] else 'not stated'}"


def _data(config: Record, metrics: Metrics) -> Iterator[str]:
    corpus = metrics["corpus"]
    sets = [*corpus["corpora"].values(), *(counts | {"name": stem} for stem, counts in counts_by_stem(corpus).items())]
    for counts in sets:
        if counts["split_off"]:
            how = "taken from another set" if counts.get("borrowed") else "split off"
            yield f"- {counts['name']}: {counts['pairs']:,} pairs, {how}"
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


def _synthetic_data(config: Record, metrics: Metrics) -> Iterator[str]:
    if "denoising" in metrics and config["train"]["denoising"]:
        for name, count in metrics["denoising"]["sentences"].items():
            origin = metrics["monolingual"]["texts"][name]["file"]
            yield f"- Monolingual: {count:,} sentences to restore from damaged copies, from {_code(origin)}"
    for role, generated in stats_by_role(metrics, "generate", GenerateStats).items():
        if role == "generate_distilled":
            how = f"translated by the teacher {_translator(config['distill']['teacher'], metrics['teacher'])}"
        elif role == "generate_round1" and "reverse_model" in metrics:
            how = f"back-translated by {_translator(config['backtranslate']['model'], metrics['reverse_model'])}"
        else:
            how = "back-translated by this model, earlier in its training"
        for counts in generated["corpora"].values():
            yield f"- Synthetic: {counts['pairs']:,} pairs, {how}, from {_code(counts['file'])}"


def _translator(name: str, model: ParentStats) -> str:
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
