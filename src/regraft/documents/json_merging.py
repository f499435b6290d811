"""Fills the gaps of a JSON catalogue that is partly translated, from the source language's catalogue."""

import re
from collections import defaultdict
from collections.abc import Mapping

from regraft.base.errors import InputError
from regraft.base.languages import fit, is_same_language, language_of, serves
from regraft.documents.document import ONLY_IN_OUTPUT, TRANSLATED
from regraft.documents.json_document import IN_NOTES, JsonDocument, is_withheld_source
from regraft.documents.json_layout import LANGUAGE_CODE, find_locale, language_in, prose_of, set_language
from regraft.documents.json_tree import CLOSING, JsonTree, Node

SHAPES = {"{": "an object", "[": "a list"}
SENTENCE = re.compile(r"\w\s+(?![A-Z])[^\W\d]|[^\x00-\u024f]{6}")
"""Finds a second word that is no name, or a long word of a script that may have no spaces."""


class MergedCatalogue(JsonDocument):
    """An earlier output, whose tree gets the keys that it lacks. A node's twin is the output's with the same keys."""

    def __init__(self, tree: JsonTree, source: JsonDocument) -> None:
        super().__init__(tree, source.data)
        self._source, self._twins = source, dict[Node, Node]()
        self._check_name()
        if source.locale and source.locale.children and len(tree.root.children) == 1:
            self.locale = tree.root.children[0]  # each has its language as its only key
            self._pair(source.locale, self.locale)
        else:
            self.locale = find_locale(tree.root, None)
            self._pair(source.tree.root, tree.root)
        self._check_nesting()
        texts = {node: text for node in source.gaps if node in self._twins and (text := self._twins[node].text)}
        is_copy = self._is_copy(texts)
        stated, target = self.locale and language_in(self.locale), self.data.target_lang
        if self.locale and stated and target and not serves(target, stated):
            if not fit(stated, self.data.source_lang or "") or (texts and not is_copy):
                raise self._other_language(stated)
            set_language(tree, self.locale, target)
        self._find_gaps(is_copy)
        self._add_new_keys()
        present = set(tree.root.walk())
        self.gaps = {node: gap for node, gap in self.gaps.items() if node in present}
        self.kept = {node: reason for node, reason in self.kept.items() if node in present}
        self._count()

    def _pair(self, node: Node, twin: Node) -> None:
        """Find the twins of all that lies below a node. Refuse a text that has another shape in the output."""
        self._twins[node] = twin
        is_alike = node.token == twin.token if node.token in CLOSING else twin.text is not None or twin.token == "null"
        if is_alike:
            others = twin.members()
            for key, child in node.members().items():
                if key in others:
                    self._pair(child, others[key])
        elif any(below in self._source.gaps for below in node.walk()):
            problem = f"{twin.key} is not {SHAPES.get(node.token, 'a text')}, as it is in the input"
            raise InputError(f"{self.path}, line {twin.line}: {problem}. Remove it.")

    def _find_gaps(self, is_copy: bool) -> None:
        """Decide what becomes of each text. A node without a twin stands for itself, as it will move here."""
        source, twins = self._source, self._twins
        self.notes = {twins.get(note, note): None for note in source.notes}
        self.required = {twins.get(node, node) for node in source.required}
        for node, gap in source.gaps.items():
            twin = twins.get(node, node)
            is_untranslated = is_copy or (twin in self.required and is_withheld_source(twin))
            if twin is node or not twin.text or (twin.text == gap.source and is_untranslated):
                self.gaps[twin] = gap
            else:
                self.kept[twin] = "the same as their source" if twin.text == gap.source else TRANSLATED
                self.done.append(gap.source)
        for node, reason in source.kept.items():
            twin = twins.get(node, node)
            self.kept[twin] = reason
            if node.text and twin.token in ('""', "null") and reason != IN_NOTES:
                twin.text, twin.token = node.text, self.tree.quoted(node.text)
        known = {*twins.values(), self.locale}
        self.kept |= {node: ONLY_IN_OUTPUT for node in self.tree.root.texts() if node not in known}

    def _add_new_keys(self) -> None:
        """Put each key that the output lacks after the one that it follows in the source."""
        source, twins, root = self._source, self._twins, self.tree.root
        in_notes = {node for note in source.notes for node in note.walk()}
        keeps_notes = not root.children or any(note in twins and text for note, text in source.notes.items())

        def is_wanted(node: Node) -> bool:
            if node is source.locale:
                return not root.children
            if node not in source.notes:
                return True
            text = source.notes[node]  # a note comes only with its text, and Chrome needs the placeholders
            return bool(text and twins.get(text, text) in self.gaps and (keeps_notes or node.key == "placeholders"))

        for parent, twin in twins.items():
            if parent.token != twin.token or parent in in_notes:
                continue
            new_after: dict[Node | None, list[Node]] = defaultdict(list)
            previous = None
            for node in parent.members().values():
                if node in twins:
                    previous = twins[node]
                elif is_wanted(node):
                    new_after[previous].append(node)
            twin.children = [*new_after[None], *(node for old in twin.children for node in (old, *new_after[old]))]

    def _is_copy(self, texts: Mapping[Node, str]) -> bool:
        """Tell by its `texts` for the source's gaps whether the output began as a copy of the source.

        Translators leave names and single words as they are, but not most of the sentences.
        """
        gaps = self._source.gaps
        equal = {node for node, text in texts.items() if text == gaps[node].source}
        if len(equal) == len(texts):
            return len(equal) > 1 or len(gaps) == 1
        if is_same_language(self.data.source_lang or "", self.data.target_lang or ""):
            return False  # as from American to British English
        sentences = {node for node in texts if SENTENCE.search(prose_of(gaps[node].source))}
        return len(sentences & equal) > max(1, len(sentences) / 2)

    def _check_nesting(self) -> None:
        """Refuse `{"a.b": ...}` for `{"a": {"b": ...}}`, and the reverse: a new key would hide its translation."""
        paths, paired = dict(self._source.tree.root.paths()), set(self._twins.values())
        missing = {paths[node] for node in self._source.gaps} - {paths.get(node) for node in self._twins}
        for node, path in self.tree.root.paths():
            if node.text and node not in paired and path in missing:
                problem = f"{path} is not nested as it is in the input"
                raise InputError(f"{self.path}, line {node.line}: {problem}. Nest both alike.")

    def _check_name(self) -> None:
        """Refuse `fr.json` or `fr/app.json` for another target, where the input has the source's code in that place."""
        source, target, given = self.data.source_lang, self.data.target_lang, self._source.path
        if not (source and target and language_of(target)):
            return
        code = re.compile(rf"(?<![^\W_])({LANGUAGE_CODE.pattern})(?![^\W_])")
        for name, own_name in ((given.stem, self.path.stem), (given.parent.name, self.path.parent.name)):
            match code.split(name), code.split(own_name):
                case [before, label, after], [own_before, stated, own_after]:
                    is_twin = (before, after) == (own_before, own_after) and fit(label, source)
                    if is_twin and language_of(stated) and not serves(target, stated) and not fit(stated, source):
                        raise self._other_language(stated)

    def _other_language(self, stated: str) -> InputError:
        target = self.data.target_lang
        return InputError(f"{self.path} is for {stated}, and the model translates into {target}. Check both.")
