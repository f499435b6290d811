"""Translates a document's messages."""

import re
from collections.abc import Iterator, Sequence

from regraft.documents.document import Message
from regraft.realtext.checks import NOT_INFLECTED
from regraft.realtext.spans import find_spans, is_unnumbered
from regraft.realtext.translation import Translate, Translation

FIRST_BATCH, LARGEST_BATCH = 500, 16_000
"""Batches double in characters from the one size to the other: the first outputs come soon, and the rest fast."""
SHORTEST_COST = 20
"""A message with fewer characters takes about as long as one with this many."""


def batch_sizes() -> Iterator[int]:
    size = FIRST_BATCH
    while True:
        yield size
        size = min(2 * size, LARGEST_BATCH)


def in_batches(messages: Sequence[Message], sizes: Iterator[int]) -> Iterator[list[Message]]:
    """Group messages in order. Each batch has about as many characters as the next of `sizes`."""
    batch, room = list[Message](), 0
    for message in messages:
        room = (room if batch else next(sizes)) - max(len(message.text), SHORTEST_COST)
        batch.append(message)
        if room <= 0:
            yield batch
            batch = []
    if batch:
        yield batch


def translate_messages(messages: Sequence[Message], translate: Translate) -> list[Translation]:
    """Translate each distinct text once. A plural form is tried with a number in place of its count's placeholder."""
    texts = [message.text for message in messages] + [_with_number(message) for message in messages]
    distinct = list(dict.fromkeys(texts))
    translations = dict(zip(distinct, translate(distinct), strict=True))
    return [
        _with_placeholder(translations[_with_number(message)], message) or _plain(translations[message.text], message)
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


def _plain(translation: Translation, message: Message) -> Translation:
    """Flag a plural form that had to do without its number."""
    return translation._replace(problems=(*translation.problems, NOT_INFLECTED)) if message.counted else translation


def _unnumbered(text: str) -> list[str]:
    return [span.text for span in find_spans(text) if is_unnumbered(span.text)]
