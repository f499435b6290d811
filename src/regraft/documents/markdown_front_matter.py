"""Finds the prose in the front matter of a Markdown file, and writes its translation as YAML."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

import yaml

from regraft.formats.columns import LETTER

FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*[\r\n]+[\w\"'#{\[].*?[\r\n](?:\1|\.\.\.)[ \t]*(?=[\r\n]|\Z)", re.DOTALL)
PROSE_KEYS = ("title", "description", "sidebar_label")
STRING = "tag:yaml.org,2002:str"


class Value(NamedTuple):
    """A text with its place in the file."""

    start: int
    end: int
    text: str


def prose_values(front_matter: str) -> Iterator[Value]:
    """Yield the values that readers see. TOML and bad YAML have none."""
    try:
        root = yaml.compose(front_matter.rstrip()[:-3], yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError):
        return
    if not isinstance(root, yaml.MappingNode) or root.flow_style:
        return
    for key, value in root.value:
        if key.value not in PROSE_KEYS or not isinstance(value, yaml.ScalarNode) or value.tag != STRING:
            continue
        start = value.start_mark.index
        written = front_matter[start : value.end_mark.index].rstrip()
        if LETTER.search(value.value) and not written.startswith(("&", "!")):  # other keys may refer to an anchor
            yield Value(start, start + len(written), " ".join(value.value.split()))


def as_yaml(translation: str) -> str:
    """Write a text in quotes, unless it is plain words."""
    text = " ".join(translation.split())
    if re.fullmatch(r"[^\W\d_][\w ,.()'!?-]*+", text) and yaml.safe_load(text) == text:
        return text
    return json.dumps(text, ensure_ascii=False)
