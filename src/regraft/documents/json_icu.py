"""Gives the ICU plurals inside a text the forms of the target language."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from regraft.base.plural_rules import plural_categories
from regraft.documents.document import Message
from regraft.documents.plurals import UNINFLECTED, UNKNOWN_FORMS, cldr_messages
from regraft.realtext.edits import Edit, spliced
from regraft.realtext.spans import CHOICE_HEAD, DEEPEST_CHOICE, choice_bodies, find_spans

ARB_CATEGORIES = {"=0": "zero", "=1": "one", "=2": "two"}
"""Flutter takes these selectors for the categories themselves. In ICU each stands for one number."""

Place = tuple[str | int, ...]
"""Names a choice alike in a text and in its translation, which may have its choices in another order."""


class Form(NamedTuple):
    before: str
    selector: str
    after: str
    body: str


class Choice(NamedTuple):
    """A plural or a select: `{n, plural,` is the head of `{n, plural, one {a dog} other {# dogs}}`."""

    head: str
    forms: list[Form]
    tail: str


class IcuText:
    """A text to translate. Its `messages` are the text itself, and each plural form that is shown with a number."""

    def __init__(self, message: Message, language: str | None, is_arb: bool) -> None:
        self._line, self._language = message.line, language
        self._aliases = ARB_CATEGORIES if is_arb else {}
        self._numbered: dict[tuple[Place, str], Message] = {}
        self.shortfalls: Counter[str] = Counter()
        """Counts the plural forms that cannot be made."""
        text = _with_choices_changed(message.text, self._plan)
        self.messages = [message._replace(text=text), *self._numbered.values()]

    def joined(self, translations: Sequence[str]) -> str:
        """Return the whole translation, given one for each of `messages`."""
        bodies: dict[Place, dict[str, str]] = {}
        for (place, selector), text in zip(self._numbered, translations[1:], strict=True):
            for start, end in choice_bodies(text):
                bodies.setdefault(place, {})[selector] = text[start:end]
        return _with_choices_changed(translations[0], lambda place, choice: _with_forms(choice, bodies.get(place, {})))

    def _plan(self, place: Place, choice: Choice) -> list[Form]:
        """Note the forms to translate with a number. Return those that are translated as they stand."""
        head = CHOICE_HEAD.match(choice.head)
        forms = {self._aliases.get(form.selector, form.selector): form for form in choice.forms}
        if not head or head["kind"] == "select" or "other" not in forms:
            return choice.forms
        if not (categories := plural_categories(self._language, is_ordinal=head["kind"] == "selectordinal")):
            self.shortfalls[UNKNOWN_FORMS] += 1
            return choice.forms
        has_offset = "offset" in choice.head[head.end() :]
        counter = re.compile("#" if has_offset else rf"#|\{{\s*{head['argument']}\s*(?:,\s*number[^{{}}]*)?\}}")
        texts = {category: form.body for category, form in forms.items()}
        replaced = set()
        for category, message in cldr_messages(self._line, texts, categories, counter).items():
            if all(f"={count}" in forms and not has_offset for count in categories[category]):
                continue  # no small number would reach this form
            is_own = message.text == texts.get(category)
            # A plural inside a plural is never repeated, or the text would grow exponentially with their depth.
            if message.counted and head["kind"] == "plural" and not _has_plural(message.text):
                selector = forms[category].selector if is_own else category
                self._numbered[place, selector] = message._replace(text=f"{head[0]} other {{{message.text}}}}}")
            elif not is_own:
                self.shortfalls[UNINFLECTED] += 1  # ICU takes `other` for a form that is missing
            if not is_own:
                replaced.add(category)
        return [form for form in choice.forms if self._aliases.get(form.selector, form.selector) not in replaced]


def is_too_deep(text: str) -> bool:
    depths = [0]  # for each open brace, the number of choices around what follows it
    for brace in re.finditer("[{}]", text):
        if brace[0] == "{":
            depths.append(depths[-1] + bool(CHOICE_HEAD.match(text, brace.start())))
            if depths[-1] > DEEPEST_CHOICE:
                return True
        elif len(depths) > 1:
            depths.pop()
    return False


def _has_plural(text: str) -> bool:
    return any(head["kind"] != "select" for head in CHOICE_HEAD.finditer(text))


def _with_forms(choice: Choice, bodies: dict[str, str]) -> list[Form]:
    """Replace the bodies of the forms that a choice has, and put the others before its form `other`."""
    selectors, forms = {form.selector for form in choice.forms}, []
    for form in choice.forms:
        if form.selector == "other":
            forms += [Form(form.before or " ", name, " ", bodies[name]) for name in bodies if name not in selectors]
        forms.append(form._replace(body=bodies.get(form.selector, form.body)))
    return forms


def _with_choices_changed(text: str, new_forms: Callable[[Place, Choice], list[Form]], around: Place = ()) -> str:
    """Give each choice in a text, at any depth, the forms that `new_forms` returns for it."""
    seen: Counter[str] = Counter()
    edits = []
    for span in find_spans(text) if CHOICE_HEAD.search(text) else []:
        if span.kind == "choice" and CHOICE_HEAD.match(span.text) and (choice := _parse(span.text)):
            seen[choice.head] += 1
            place = (*around, choice.head, seen[choice.head])
            forms = (
                f"{before}{selector}{after}{{{_with_choices_changed(body, new_forms, (*place, selector))}}}"
                for before, selector, after, body in new_forms(place, choice)
            )
            edits.append(Edit(span.start, span.end, "".join([choice.head, *forms, choice.tail])))
    return spliced(text, edits)


def _parse(text: str) -> Choice | None:
    head, forms, position = "", [], 0
    for start, end in choice_bodies(text):
        label = text[position : start - 1]
        selector = re.split(r"[\s,]", label.rstrip())[-1]
        before = label.rstrip().removesuffix(selector)
        head = head or before.rstrip()
        forms.append(Form(before.removeprefix(head), selector, label[len(label.rstrip()) :], text[start:end]))
        position = end + 1
    return Choice(head, forms, text[position:]) if forms else None
