"""The plural forms that a language needs in a JSON catalogue, by the names that CLDR gives them."""

from functools import cache

from babel import Locale, UnknownLocaleError

from regraft.base.languages import language_of
from regraft.documents.plurals import COUNTS
from regraft.realtext.spans import choice_bodies, find_spans, is_plural

CATEGORIES = ("zero", "one", "two", "few", "many", "other")


@cache
def plural_categories(tag: str | None, is_ordinal: bool = False) -> dict[str, int | None]:
    """Return a language's categories, each with a small number that is in it, if any is. An unknown one has none."""
    if not (language := language_of(tag or "")):
        return {}
    try:
        locale = Locale.parse(language.language)
    except (UnknownLocaleError, ValueError, TypeError):
        return {}
    rule = locale.ordinal_form if is_ordinal else locale.plural_form
    examples = {rule(number): number for number in reversed(COUNTS)}
    return {category: examples.get(category) for category in CATEGORIES if category in {*rule.tags, "other"}}


def with_all_plural_forms(text: str, language: str | None) -> str:
    """Give each ICU plural in a text the forms that it lacks for a language, as copies of its form `other`."""
    for span in reversed(find_spans(text) if "plural" in text or "selectordinal" in text else []):
        if span.kind == "choice":
            text = text[: span.start] + _completed(span.text, language) + text[span.end :]
    return text


def _completed(choice: str, language: str | None) -> str:
    labels, bodies, position = [], [], 0
    for start, end in choice_bodies(choice):
        labels.append(choice[position:start])
        bodies.append(with_all_plural_forms(choice[start:end], language))
        position = end
    selectors = [
        label.replace(",", " ").replace("}", " ").rstrip("{ \r\n\t").rpartition(" ")[2].strip() for label in labels
    ]
    if is_plural(choice) and "other" in selectors:
        other = selectors.index("other")
        needed = plural_categories(language, is_ordinal="selectordinal" in labels[0])
        added = "".join(f"{category} {{{bodies[other]}}} " for category in needed if category not in selectors)
        before, word, after = labels[other].rpartition("other")
        labels[other] = before + added + word + after
    return "".join(label + body for label, body in zip(labels, bodies, strict=True)) + choice[position:]
