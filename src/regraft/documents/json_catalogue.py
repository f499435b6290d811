"""Translates a catalogue in JSON: flat or nested as for i18next, Chrome's `messages.json`, or Flutter's ARB."""

from collections import Counter
from collections.abc import Sequence
from copy import copy
from fnmatch import fnmatchcase
from pathlib import Path

from regraft.base.errors import InputError, suggest
from regraft.base.languages import fit, language_of, reads
from regraft.config.read_options import ReadOptions
from regraft.documents import json_catalogue_plurals as plurals
from regraft.documents.document import Message
from regraft.documents.json_gaps import IN_NOTES, Gap, Plan
from regraft.documents.json_icu import IcuText, is_too_deep
from regraft.documents.json_layout import Locale, Sources, find_locale, find_notes, find_sources, is_arb, reason_to_keep
from regraft.documents.json_merge import merged_plan
from regraft.documents.json_tree import JsonTree, Node
from regraft.realtext.spans import DEEPEST_CHOICE
from regraft.realtext.translation import Translation


class JsonCatalogue:
    def __init__(self, path: Path, data: ReadOptions, keep: Sequence[str] = ()) -> None:
        """`keep` has patterns such as `*.icon` for the keys to leave alone."""
        planner = _Planner(JsonTree(path, data), data, keep)
        self._data, self._locale, self._plan = data, planner.locale, planner.plan
        self.messages: list[Message] = self._plan.messages()
        self.skipped: Counter[str] = self._plan.skipped()

    def filled(self, translations: Sequence[Translation | None]) -> bytes:
        return self._plan.filled(translations)

    def merged_into(self, output: Path) -> "JsonCatalogue":
        tree = JsonTree(output, self._data)
        if not tree.root.token:
            return self
        merged, plan = copy(self), merged_plan(self._plan, self._locale, tree, self._data)
        merged._plan, merged.messages, merged.skipped = plan, plan.messages(), plan.skipped()
        return merged


class _Planner:
    """Turns the source's tree into the target's: with its language, its plural forms, and a gap for each text."""

    def __init__(self, tree: JsonTree, data: ReadOptions, keep: Sequence[str]) -> None:
        self._tree, self._data, self._is_arb = tree, data, is_arb(tree)
        self.locale = self._source_locale()
        stated = self.locale.node if self.locale else None
        self.plan = plan = Plan(
            tree, notes={note: text for note, text in find_notes(tree).items() if note is not stated}
        )
        self._keep(keep)
        for note in plan.notes:
            plan.kept |= dict.fromkeys(note.texts(), IN_NOTES)
        texts = [node for node in tree.root.texts() if node is not stated and node not in plan.kept]
        self._sources = find_sources(tree, texts, data)
        self._messages = {node: Message(node.line, self._source_of(node, node.key)) for node in texts}
        self._shortfalls: dict[Node, str] = {}
        for parent in [*tree.root.walk()]:
            self._fit_plurals(parent)
        for node in tree.root.walk():
            if node.token == "[" or node in plan.required:  # nothing falls back inside a list
                plan.required.update(node.children)
            if node in self._messages:
                self._add(node, self._messages[node])
        if self.locale:
            plan.required.add(tree.root.child("translations") or self.locale.node)
            if data.target_lang:
                self.locale.change(tree, data.target_lang)

    def _source_locale(self) -> Locale | None:
        """Return where the catalogue states its language. Refuse one with another than the source's."""
        path, source = self._tree.path, self._data.source_lang
        groups = [node.key for node in self._tree.root.children if node.children]
        if all(language and any(fit(key, language) for key in groups) for language in (source, self._data.target_lang)):
            raise InputError(f"{path} holds several languages. Give a file with just the {source} texts.")
        locale = find_locale(self._tree.root, source)
        if locale and source and language_of(locale.code) and not reads(source, locale.code):
            raise InputError(f"{path} is for {locale.code}. Give the catalogue for {source}.")
        return locale

    def _keep(self, patterns: Sequence[str]) -> None:
        paths = dict(self._tree.root.paths()) if patterns else {}
        for pattern in patterns:
            if not (matches := [node for node, path in paths.items() if path == pattern or fnmatchcase(path, pattern)]):
                hint = suggest(pattern, paths.values(), "Join nested keys with dots, as in menu.icon or *.icon.")
                raise InputError(f"--keep {pattern}: {self._tree.path} has no such key. {hint}")
            self.plan.kept |= {node: "named by --keep" for match in matches for node in match.texts()}

    def _source_of(self, node: Node, key: str) -> str:
        if self._sources is Sources.KEYS or (self._sources is Sources.VALUES_OR_KEYS and not node.text):
            return key
        return node.text or ""

    def _fit_plurals(self, parent: Node) -> None:
        """Give each plural among an object's keys the forms of the target language."""
        new_before: dict[Node, list[Node]] = {}
        unused: set[Node] = set()
        for stem, forms in plurals.keys_by_stem(parent.children).items():
            other, is_ordinal = forms["other"], plurals.is_ordinal(stem)
            texts = {category: self._source_of(node, stem[:-1] or node.key) for category, node in forms.items()}
            if other not in self._messages or not plurals.are_plural_forms(stem, texts, self._data.source_lang):
                continue
            if not stem:
                self.plan.required.add(other)
            categories = plurals.plural_categories(self._data.target_lang, is_ordinal)
            counter = None if is_ordinal else plurals.counter_of(texts["other"])
            messages = {category: Message(other.line, text) for category, text in texts.items()}
            messages |= plurals.form_messages(other.line, texts, categories, counter)
            for category, message in messages.items():
                if category not in forms:
                    node = Node(stem + category, other.line, "" if self._sources is Sources.KEYS else other.text)
                    new_before.setdefault(other, []).append(node)
                    self._messages[node] = message
                    if message == messages["other"]:
                        self._shortfalls[node] = plurals.UNINFLECTED
                elif (node := forms[category]) not in self._messages:
                    continue
                elif categories and category not in (*categories, "zero") and not self._is_translated(node):
                    unused.add(node)  # i18next uses the form for zero in every language
                    self.plan.kept[node] = "in a plural form that the language lacks"
                else:
                    self._messages[node] = message._replace(line=node.line)
            if not categories:
                self._shortfalls[other] = plurals.UNKNOWN_FORMS
        parent.children = [
            node for old in parent.children if old not in unused for node in (*new_before.get(old, ()), old)
        ]

    def _is_translated(self, node: Node) -> bool:
        return self._sources is Sources.KEYS and bool(node.text)

    def _add(self, node: Node, message: Message) -> None:
        if self._is_translated(node):
            self.plan.kept[node] = "already translated"
        elif is_too_deep(message.text):
            raise InputError(
                f"{self._tree.path}, line {node.line}: {node.key} has plurals or selects nested over {DEEPEST_CHOICE} "
                "deep. Divide it into several messages, or leave it as it is with --keep."
            )
        elif reason := reason_to_keep(message.text, self._data.source_lang):
            self.plan.kept[node] = reason
        else:
            text = IcuText(message, self._data.target_lang, self._is_arb)
            if node in self._shortfalls:
                text.shortfalls[self._shortfalls[node]] += 1
            self.plan.gaps[node] = Gap(node.text or message.text, text)
