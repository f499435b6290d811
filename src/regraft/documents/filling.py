"""Translates a document's messages."""

import re
from collections.abc import Callable, Sequence

from regraft.documents.document import Message
from regraft.realtext.spans import find_spans, is_unnumbered
from regraft.realtext.translation import Translation

Translate = Callable[[list[str]], list[Translation]]


def translate_messages(messages: Sequence[Message], translate: Translate) -> list[Translation]:
    """Translate each distinct text once. A plural form is tried with a number in place of its count's placeholder."""
    texts = [message.text for message in messages] + [_with_number(message) for message in messages]
    distinct = list(dict.fromkeys(texts))
    translations = dict(zip(distinct, translate(distinct), strict=True))
    return [
        _with_placeholder(translations[_with_number(message)], message) or translations[message.text]
        for message in messages
    ]


def _with_number(message: Message) -> str:
    if not message.counted:
        return message.text
    return message.text.replace(message.counted.placeholder, str(message.counted.number))


def _with_placeholder(translation: Translation, message: Message) -> Translation | None:
    """Put the placeholder back for the number. Return None if the number is gone, or the order is wrong."""
    if not message.counted or translation.problems:
        return None
    parts = re.split(rf"(?<![\w%$]){message.counted.number}(?![\w$])", translation.text)
    text = message.counted.placeholder.join(parts)
    is_intact = len(parts) == 2 and _unnumbered(text) == _unnumbered(message.text)
    return translation._replace(text=text) if is_intact else None


def _unnumbered(text: str) -> list[str]:
    return [span.text for span in find_spans(text) if is_unnumbered(span.text)]
