"""Which text each plural form is translated from."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence

from regraft.base.plural_rules import COUNTS
from regraft.documents.document import Count, Message
from regraft.realtext.spans import find_spans

NAMES_A_COUNT = re.compile(r"%[^(%]*[diu]$|%\(\w+\)[^a-z%]*[diu]$|(?<![a-z])(count(er)?|num(ber)?|n)(?![a-z])")
UNKNOWN_FORMS = "plurals whose forms in the target language are not known"
UNINFLECTED = "plural forms that read as `other` does"


def gettext_messages(
    line: int, singular: str, plural: str, form_count: int, rule: Callable[[int], int]
) -> list[Message]:
    """Return the message to translate for each form of a PO catalogue's language."""
    forms = [[count for count in COUNTS if rule(count) == form] for form in range(form_count)]
    placeholders = placeholders_in(plural)
    counters = placeholders if len(placeholders) == 1 else list(filter(NAMES_A_COUNT.search, placeholders))
    singular_shows_count = form_count > 1 and placeholders_in(singular) == placeholders
    return [
        Message(line, singular)
        if 1 in counts and (singular_shows_count or not _needs_count(counts))
        else Message(line, plural, _fitting_count(plural, counters, counts, forms))
        for counts in forms
    ]


def cldr_messages(
    line: int, texts: Mapping[str, str], categories: Mapping[str, Sequence[int]], counter: re.Pattern[str] | None
) -> dict[str, Message]:
    """Return the message for each of the target's categories, given the source's text for each of its own.

    `counter` finds the count's placeholder. Without one, no number is put in its place.
    """
    messages = {}
    for category, counts in categories.items():
        text = texts.get(category, texts["other"])
        if counter and _needs_count(counts) and not counter.search(text) and counter.search(texts["other"]):
            text = texts["other"]
        is_inflected = text != texts["other"] and (1 in counts or not _needs_count(counts))
        counters = counter.findall(text) if counter and not is_inflected else []
        messages[category] = Message(line, text, _fitting_count(text, counters, counts, categories.values()))
    return messages


def _needs_count(counts: Sequence[int]) -> bool:
    """Tell whether a form must show its count. That of 1 is also that of 21 in Russian: "one file" would not do."""
    return len(counts) > 1 and max(counts) > 1


def _fitting_count(
    text: str, counters: Sequence[str], counts: Sequence[int], forms: Collection[Sequence[int]]
) -> Count | None:
    """Return the number that shows a model which form is wanted, if it needs one and the text can take it.

    `counters` are the text's placeholders for the count. The form serves `counts`, and `forms` has those of every form.
    """
    if not counts or len(counters) != 1 or re.search(r"\d", text.replace(counters[0], "")):
        return None
    is_only_plural = max(counts) != 1 and sum(max(served, default=1) != 1 for served in forms) == 1
    return None if is_only_plural else Count(counters[0], next((count for count in counts if count > 1), counts[0]))


def placeholders_in(text: str) -> list[str]:
    return sorted(span.text for span in find_spans(text) if span.kind == "placeholder" and span.text != "%%")
