"""Which plural forms a language has, and which text each form is translated from."""

import logging
import re
from collections.abc import Callable

from regraft.documents.document import Count, Message
from regraft.realtext.spans import find_spans

COUNTS = (*range(1, 200), 0)
NAMES_A_COUNT = re.compile(r"%[^(]*[diu]$|%\(\w+\)[^a-z]*[diu]$|(?<![a-z])(count(er)?|num(ber)?|n)(?![a-z])")

log = logging.getLogger(__name__)


def plural_forms_of(language: str) -> str:
    """Return the value of a PO header's `Plural-Forms`, by the rules of Unicode's CLDR."""
    from babel.messages.plurals import PLURALS  # most catalogues state their own

    from regraft.base.languages import language_of

    known = language_of(language)
    codes = [f"{known.language}_{known.territory}", str(known.language)] if known else []
    rule = next((PLURALS[code] for code in codes if code in PLURALS), None)
    if not rule:
        log.warning("The plural forms of %s are not known, so those of English are used. Check Plural-Forms.", language)
    return "nplurals={}; plural={};".format(*rule or PLURALS["en"])


def plural_messages(
    line: int, singular: str, plural: str, form_count: int, rule: Callable[[int], int]
) -> list[Message]:
    """Return the message to translate for each form of the target language."""
    counts = [[count for count in COUNTS if rule(count) == form] for form in range(form_count)]
    placeholders = _placeholders(plural)
    counters = placeholders if len(placeholders) == 1 else list(filter(NAMES_A_COUNT.search, placeholders))
    # A model can choose between several plural forms only if it sees a number.
    shows_number = len(counters) == 1 and sum(bool(served) and 1 not in served for served in counts) > 1
    messages = []
    for form_counts in counts:
        # The form of 1 is also that of 21 in Russian, and of any count in Japanese: "one file" would not do there.
        serves_more = any(count > 1 for count in form_counts)
        can_be_singular = not serves_more or (form_count > 1 and _placeholders(singular) == placeholders)
        if 1 in form_counts:
            messages.append(Message(line, singular if can_be_singular else plural))
        elif shows_number and form_counts and not re.search(r"\d", plural.replace(counters[0], "")):
            messages.append(Message(line, plural, Count(counters[0], form_counts[0])))
        else:
            messages.append(Message(line, plural))
    return messages


def _placeholders(text: str) -> list[str]:
    return sorted(span.text for span in find_spans(text) if span.kind == "placeholder" and span.text != "%%")
