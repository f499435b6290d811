"""Reads the frame of a prompt out of a chat template, and writes a template for a frame."""

import json
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from jinja2 import TemplateError

from regraft.base.errors import InputError, gist
from regraft.vocabulary.chat import FRAME, SEPARATOR, Frame

SOURCE, TARGET = "\ufdd0source\ufdd0", "\ufdd0target\ufdd0"
STEADY = {
    "enable_thinking": "{% set enable_thinking = false %}",
    "strftime_now": "{% macro strftime_now(format) %}01 Jan 2025{% endmacro %}",
}
"""These go before a template that has their name. It then asks for the answer at once, and alike on every day."""


@dataclass(frozen=True)
class Chat:
    """How a decoder-only model is asked."""

    frame: Frame
    own_template: str | None = None
    """The parent's chat template, if it writes this frame when it is given nothing but a message."""
    opening: str | None = None
    """The token that the tokenizer puts before any text that it encodes without the template."""

    @property
    def text(self) -> str:
        return self.frame["before"] + self.frame["after"]

    @property
    def template(self) -> str:
        """The frame's text stands in string literals, so Jinja runs nothing of it."""
        before, after = (json.dumps(text, ensure_ascii=False) for text in (self.frame["before"], self.frame["after"]))
        return self.own_template or (
            "{% for message in messages %}"
            f"{{% if message.role == 'user' %}}{{{{ {before} + message.content + {after} }}}}"
            "{% elif message.role == 'assistant' %}{{ message.content + eos_token }}{% endif %}"
            "{% endfor %}"
        )

    def shortest(self, specials: Collection[str]) -> Self:
        """Keep only the first token. These models park their spare attention on it, so it must be no word's."""
        first = max((token for token in specials if self.frame["before"].startswith(token)), key=len, default=SEPARATOR)
        return replace(self, frame={**self.frame, "before": first, "after": SEPARATOR}, own_template=None)


def read_chat(folder: Path, stock: Any, specials: Collection[str], name: str) -> tuple[Chat, str]:
    """Return how the model with the tokenizer `stock` is asked, and the token that ends its answer."""
    opening = stock.bos_token if stock("a").input_ids[:1] == [stock.bos_token_id] else None
    if (folder / FRAME).exists():
        return Chat(FRAME.read(folder), stock.chat_template, opening), stock.eos_token
    if not stock.chat_template:
        return Chat(Frame(before=stock.bos_token or "", after="\n", is_one_line=True), None, opening), stock.eos_token
    template = stock.get_chat_template()
    template = "".join(line for variable, line in STEADY.items() if variable in template) + template
    prompt, dialogue, takes_text = _examples(stock, template, name)
    before, _, after = prompt.partition(SOURCE)
    after_answer = dialogue.partition(TARGET)[2].lstrip()
    end = max(filter(after_answer.startswith, specials), key=len, default=stock.eos_token)
    stays_true = end == stock.eos_token or "eos_token" not in template  # `end` will be the child's eos_token
    frame = Frame(before=before, after=after, is_one_line=True)
    return Chat(frame, template if takes_text and stays_true else None, opening), end


def _examples(stock: Any, template: str, name: str) -> tuple[str, str, bool]:
    """Render a prompt, and the same with an answer. Also tell whether a message can be text, or must be a list."""
    render, problem = partial(stock.apply_chat_template, chat_template=template, tokenize=False), "it is left out"
    for as_text in (True, False):
        user, assistant = (
            {"role": role, "content": text if as_text else [{"type": "text", "text": text}]}
            for role, text in (("user", SOURCE), ("assistant", TARGET))
        )
        try:
            if (prompt := render([user], add_generation_prompt=True)).count(SOURCE) == 1:
                return prompt, render([user, assistant]), as_text
        except (TemplateError, TypeError, ValueError) as error:
            problem = gist(error)
    raise InputError(f"{name}: the chat template takes no plain message ({problem}). Save the tokenizer without it.")
