"""Translates a document's messages."""

import re
from collections.abc import Iterator, Sequence

from regraft.documents.document import Message
from regraft.formats.inline_codes import TAG
from regraft.realtext.checks import NOT_INFLECTED, OVER_WIDTH
from regraft.realtext.spans import find_spans, is_unnumbered
from regraft.realtext.translation import IN_CONTEXT, Request, Translate, Translation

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
    distinct = list(dict.fromkeys([message.request for message in messages] + [*map(_with_number, messages)]))
    found = dict(zip(distinct, translate(distinct), strict=True))
    return [_fitted(_in_its_form(each, found[each.request], found[_with_number(each)]), each) for each in messages]


def _with_number(message: Message) -> Request:
    if not message.counted:
        return message.request
    return message.request._replace(text=message.text.replace(message.counted.placeholder, str(message.counted.number)))


def _in_its_form(message: Message, plain: Translation, with_number: Translation) -> Translation:
    """Only a match in context is known to be the wanted plural form. One that did without its number is flagged."""
    if not message.counted or plain.match == IN_CONTEXT:
        return plain
    return _with_placeholder(with_number, message) or plain._replace(problems=(*plain.problems, NOT_INFLECTED))


def _fitted(translation: Translation, message: Message) -> Translation:
    is_too_wide = message.width is not None and len(TAG.sub("", translation.text)) > message.width
    return translation._replace(problems=(*translation.problems, OVER_WIDTH)) if is_too_wide else translation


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
