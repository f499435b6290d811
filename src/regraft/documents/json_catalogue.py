"""Translates a catalogue in JSON: flat or nested as for i18next, Chrome's `messages.json`, or Flutter's ARB."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from regraft.base.errors import InputError, suggest
from regraft.base.languages import fit, language_of, reads
from regraft.base.plural_rules import CATEGORIES, plural_categories
from regraft.config.read_options import ReadOptions
from regraft.documents import json_layout as layout
from regraft.documents import plurals
from regraft.documents.document import TRANSLATED, Document, Message
from regraft.documents.json_document import IN_NOTES, Gap, JsonDocument
from regraft.documents.json_icu import IcuText, is_too_deep
from regraft.documents.json_merging import MergedCatalogue
from regraft.documents.json_tree import JsonTree, Node
from regraft.realtext.spans import DEEPEST_CHOICE
from regraft.realtext.syntax import DOLLARS, syntax_of_catalogue
from regraft.realtext.translation import Approved

PLURAL_KEY = re.compile(rf"(?P<stem>(?:.*[_.])?)(?P<category>{'|'.join(CATEGORIES)})")
COUNT = re.compile(r"\{\{\s*count\b[^{}]*\}\}|%?\{count\}")


class JsonCatalogue(JsonDocument):
    """Turns the source's tree into the target's: with its language, its plural forms, and a gap for each text."""

    def __init__(self, path: Path, data: ReadOptions, keep: Sequence[str] = (), may_lack_keys: bool = False) -> None:
        """`keep` has patterns such as `*.icon` for the keys to leave alone. In a folder, a file `may_lack_keys`."""
        super().__init__(JsonTree(path, data), data)
        root, self._is_arb = self.tree.root, layout.is_arb(self.tree)
        self.locale = layout.find_locale(root, data.source_lang)
        self._check_language()
        self.notes = {note: text for note, text in layout.find_notes(self.tree).items() if note is not self.locale}
        self._keep(keep, may_lack_keys)
        self.kept |= {node: IN_NOTES for note in self.notes for node in note.texts()}
        texts = [node for node in root.texts() if node is not self.locale and node not in self.kept]
        self._sources = layout.find_sources(self.tree, texts, data)
        self._message_of = {node: Message(node.line, self._source_of(node, node.key)) for node in texts}
        self._syntax = syntax_of_catalogue([message.text for message in self._message_of.values()])
        if texts and all(node.key == "message" for node in texts):  # Chrome's layout
            self._syntax |= {DOLLARS}
        self._shortfalls: dict[Node, str] = {}
        for parent in [*root.walk()]:
            self._fit_plurals(parent)
        keys = dict(root.paths())
        for node in root.walk():
            if node.token == "[" or node in self.required:  # nothing falls back inside a list
                self.required.update(node.children)
            if node in self._message_of:
                self._add(node, self._message_of[node]._replace(syntax=self._syntax, context=keys.get(node, "")))
        if self.locale:
            self.required.add(root.child("translations") or self.locale)
            if data.target_lang:
                layout.set_language(self.tree, self.locale, data.target_lang)
        self._count()

    def merged_into(self, output: Path) -> Document:
        tree = JsonTree(output, self.data)
        return MergedCatalogue(tree, self) if tree.root.token else self

    def _check_language(self) -> None:
        """Refuse a catalogue that holds another language than the source's."""
        source, target = self.data.source_lang, self.data.target_lang
        groups = [node.key for node in self.tree.root.children if node.children]
        if all(language and any(fit(key, language) for key in groups) for language in (source, target)):
            raise InputError(f"{self.path} holds several languages. Give a file with just the {source} texts.")
        stated = self.locale and layout.language_in(self.locale)
        if stated and source and language_of(stated) and not reads(source, stated):
            raise InputError(f"{self.path} is for {stated}. Give the catalogue for {source}.")

    def _keep(self, patterns: Sequence[str], may_lack_keys: bool) -> None:
        paths = dict(self.tree.root.paths()) if patterns else {}
        for pattern in patterns:
            matches = [node for node, path in paths.items() if path == pattern or fnmatchcase(path, pattern)]
            if not matches and not may_lack_keys:
                hint = suggest(pattern, paths.values(), "Join nested keys with dots, as in menu.icon or *.icon.")
                raise InputError(f"--keep {pattern}: {self.path} has no such key. {hint}")
            self.kept |= {node: "named by --keep" for match in matches for node in match.texts()}

    def _source_of(self, node: Node, key: str) -> str:
        if self._sources == "keys" or (self._sources == "values or keys" and not node.text):
            return key
        return node.text or ""

    def _fit_plurals(self, parent: Node) -> None:
        """Give each plural among an object's keys the forms of the target language."""
        new_before: dict[Node, list[Node]] = {}
        unused: set[Node] = set()
        for stem, forms in _keys_by_stem(parent.children).items():
            other, is_ordinal = forms["other"], stem.endswith("_ordinal_")
            texts = {category: self._source_of(node, stem[:-1] or node.key) for category, node in forms.items()}
            if other not in self._message_of or not _are_plural_forms(texts, self.data.source_lang, is_ordinal):
                continue
            if not stem:
                self.required.add(other)
            categories = plural_categories(self.data.target_lang, is_ordinal)
            counter = None if is_ordinal else _counter_of(texts["other"])
            messages = {category: Message(other.line, text) for category, text in texts.items()}
            messages |= plurals.cldr_messages(other.line, texts, categories, counter)
            for category, message in messages.items():
                if category not in forms:
                    node = Node(stem + category, other.line, "" if self._sources == "keys" else other.text)
                    new_before.setdefault(other, []).append(node)
                    self._message_of[node] = message
                    if message == messages["other"]:
                        self._shortfalls[node] = plurals.UNINFLECTED
                elif (node := forms[category]) not in self._message_of:
                    continue
                elif categories and category not in (*categories, "zero") and not self._is_translated(node):
                    unused.add(node)  # i18next uses the form for zero in every language
                    self.kept[node] = "in a plural form that the language lacks"
                else:
                    self._message_of[node] = message._replace(line=node.line)
            if not categories:
                self._shortfalls[other] = plurals.UNKNOWN_FORMS
        parent.children = [
            node for old in parent.children if old not in unused for node in (*new_before.get(old, ()), old)
        ]

    def _is_translated(self, node: Node) -> bool:
        return self._sources == "keys" and bool(node.text)

    def _add(self, node: Node, message: Message) -> None:
        if self._is_translated(node):
            self.kept[node] = TRANSLATED
            self.done.append(message.text)
            self.approved.append(Approved(message.text, node.text or "", message.context))
        elif is_too_deep(message.text):
            raise InputError(
                f"{self.path}, line {node.line}: {node.key} has plurals or selects nested over {DEEPEST_CHOICE} "
                "deep. Divide it into several messages, or leave it as it is with --keep."
            )
        elif reason := layout.reason_to_keep(message.text, self.data.source_lang):
            self.kept[node] = reason
        else:
            text = IcuText(message, self.data.target_lang, self._is_arb)
            if node in self._shortfalls:
                text.shortfalls[self._shortfalls[node]] += 1
            self.gaps[node] = Gap(node.text or message.text, text)


def _keys_by_stem(members: Sequence[Node]) -> dict[str, dict[str, Node]]:
    """Group the texts whose keys end in a category, as `dog_one` and `dog_other` do. Not each group is a plural."""
    groups: dict[str, dict[str, Node]] = defaultdict(dict)
    for node in members:
        if node.text is not None and (key := PLURAL_KEY.fullmatch(node.key)):
            groups[key["stem"]][key["category"]] = node
    if len(groups.get("", ())) == 1 and len(members) > 1:
        del groups[""]
    return {stem: forms for stem, forms in groups.items() if "other" in forms}


def _are_plural_forms(texts: Mapping[str, str], language: str | None, is_ordinal: bool) -> bool:
    """Tell the forms of a plural from keys such as `step_two` and `gender_other`."""
    categories = {"zero", *(plural_categories(language, is_ordinal) or ("one", "other"))}
    if any(category not in categories and not COUNT.search(text) for category, text in texts.items()):
        return False
    if COUNT.search(texts["other"]):
        return True
    if len(categories) == 2 or not categories - {"zero"} <= texts.keys() or "one" not in texts:
        return False
    singular, plural = (set(texts[category].lower().split()) for category in ("one", "other"))
    # Words are inflected at their ends: "person" and "people", "this" and "these".
    is_inflected = bool({word[:2] for word in singular - plural} & {word[:2] for word in plural - singular})
    return is_inflected or singular == plural or "zero" in texts or bool(_counter_of(texts["other"]))


def _counter_of(text: str) -> re.Pattern[str] | None:
    """Return the pattern that finds the count's placeholder in the forms of a plural, given its form `other`."""
    if COUNT.search(text):
        return COUNT
    counters = [each for each in plurals.placeholders_in(text) if each == "{}" or plurals.NAMES_A_COUNT.search(each)]
    return re.compile(re.escape(counters[0])) if counters else None
