"""The plural forms that a language needs in a JSON catalogue, by the names that CLDR gives them."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache

from regraft.documents.document import Message
from regraft.documents.json_tree import Node
from regraft.documents.plurals import COUNTS, NAMES_A_COUNT, cldr_locale, fitting_count, needs_count, placeholders_in

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
PLURAL_KEY = re.compile(rf"(?P<stem>(?:.*[_.])?)(?P<category>{'|'.join(CATEGORIES)})")
COUNT = re.compile(r"\{\{\s*count\b[^{}]*\}\}|%?\{count\}")
UNKNOWN_FORMS = "plurals whose forms in the target language are not known"
UNINFLECTED = "plural forms that read as `other` does"


@cache
def plural_categories(language: str | None, is_ordinal: bool = False) -> dict[str, list[int]]:
    """Return a language's categories, each with the small numbers that are in it. An unknown language has none."""
    if not (locale := cldr_locale(language or "")):
        return {}
    rule = locale.ordinal_form if is_ordinal else locale.plural_form
    return {
        category: [count for count in COUNTS if rule(count) == category]
        for category in CATEGORIES
        if category in {*rule.tags, "other"}
    }


def form_messages(
    line: int, texts: Mapping[str, str], categories: Mapping[str, Sequence[int]], counter: re.Pattern[str] | None
) -> dict[str, Message]:
    """Return the message for each of the target's categories, given the source's text for each of its own.

    `counter` finds the count's placeholder. Without one, no number is put in its place.
    """
    messages = {}
    for category, counts in categories.items():
        text = texts.get(category, texts["other"])
        if counter and needs_count(counts) and not counter.search(text) and counter.search(texts["other"]):
            text = texts["other"]
        is_inflected = text != texts["other"] and (1 in counts or not needs_count(counts))
        counters = counter.findall(text) if counter and not is_inflected else []
        messages[category] = Message(line, text, fitting_count(text, counters, counts, categories.values()))
    return messages


def keys_by_stem(members: Sequence[Node]) -> dict[str, dict[str, Node]]:
    """Group the texts whose keys end in a category, as `dog_one` and `dog_other` do. Not each group is a plural."""
    groups: dict[str, dict[str, Node]] = defaultdict(dict)
    for node in members:
        if node.text is not None and (key := PLURAL_KEY.fullmatch(node.key)):
            groups[key["stem"]][key["category"]] = node
    if len(groups.get("", ())) == 1 and len(members) > 1:
        del groups[""]
    return {stem: forms for stem, forms in groups.items() if "other" in forms}


def is_ordinal(stem: str) -> bool:
    return stem.endswith("_ordinal_")


def are_plural_forms(stem: str, texts: Mapping[str, str], language: str | None) -> bool:
    """Tell the forms of a plural from keys such as `step_two` and `gender_other`."""
    categories = {"zero", *(plural_categories(language, is_ordinal(stem)) or ("one", "other"))}
    if any(category not in categories and not COUNT.search(text) for category, text in texts.items()):
        return False
    if COUNT.search(texts["other"]):
        return True
    if len(categories) == 2 or not categories - {"zero"} <= texts.keys() or "one" not in texts:
        return False
    singular, plural = (set(texts[category].lower().split()) for category in ("one", "other"))
    # Words are inflected at their ends: "person" and "people", "this" and "these".
    is_inflected = bool({word[:2] for word in singular - plural} & {word[:2] for word in plural - singular})
    return is_inflected or singular == plural or "zero" in texts or bool(counter_of(texts["other"]))


def counter_of(text: str) -> re.Pattern[str] | None:
    """Return the pattern that finds the count's placeholder in the forms of a plural, given its form `other`."""
    if COUNT.search(text):
        return COUNT
    counters = [found for found in placeholders_in(text) if found == "{}" or NAMES_A_COUNT.search(found)]
    return re.compile(re.escape(counters[0])) if counters else None
