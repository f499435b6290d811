"""The model card: the `README.md` of a child."""

import re
from pathlib import Path

import yaml

from regraft.storage import Record

USAGE = """\
```python
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(folder)
model = AutoModelForSeq2SeqLM.from_pretrained(folder)
inputs = tokenizer(model.config.prefix + text, return_tensors="pt")
print(tokenizer.decode(model.generate(**inputs)[0], skip_special_tokens=True))
```"""


def model_card(config: Record, metrics: Record) -> str:
    """Paths appear by their last part alone, because a card is made to be published."""
    data, parent, test = config["data"], metrics["parent"], metrics["test"]
    front = {"language": [data["source_lang"], data["target_lang"]], "library_name": "transformers"}
    front |= {"pipeline_tag": "translation"} | ({"base_model": parent["model"]} if parent["revision"] else {})
    origin = _code(parent["model"] if parent["revision"] else Path(parent["model"] or "").name)
    names = {split: data[split] and Path(data[split]).name for split in ("train", "dev", "test")}
    names["train"] = names["train"] or config["fetch"]["package"]
    lines = [
        f"---\n{yaml.safe_dump(front, sort_keys=False)}---\n",
        f"# {_code(config['name'])}\n",
        f"Translates from {_code(data['source_lang'])} to {_code(data['target_lang'])}. Trained with regraft.\n",
        "## Parent\n",
        *(
            [f"- The experiment {_code(chained)}, which goes back to:"]
            if (chained := config["parent"]["experiment"])
            else []
        ),
        f"- Model: {origin if parent['model'] else 'a new network'}",
        *([f"- Revision: {_code(parent['revision'])}"] if parent["revision"] else []),
        *([f"- Licence: {_code(parent['licence'] or 'not stated')}"] if parent["model"] else []),
        "\nThe terms of the parent and of the data may both bind this model.\n",
        "## Data\n",
        *(
            f"- {split}: {metrics['corpus'][split]['pairs']:,} pairs, {f'from {_code(name)}' if name else 'split off'}"
            for split, name in names.items()
        ),
        f"\nThe vocabulary's mode is {_code(config['vocab']['mode'])}. The weights are those after "
        f"{metrics['train']['best_step']:,} updates.\n",
        "## Test scores\n",
        f"- chrF {test['chrf']:.1f} ({_code(test['signatures']['chrf'])})",
        f"- BLEU {test['bleu']:.1f} ({_code(test['signatures']['bleu'])})",
        f"- Exact match {test['exact_match']:.1f}%\n",
        "## Use\n",
        "It needs transformers 5. `folder` is this folder, and `text` is a sentence.\n",
        USAGE,
    ]
    return "\n".join(lines) + "\n"


def _code(text: str) -> str:
    """A Markdown code span that no text can break out of."""
    text = " ".join(text.split())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
