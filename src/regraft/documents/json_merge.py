"""Fills the gaps of a JSON catalogue that is partly translated, from the source language's catalogue."""

import re
from collections import defaultdict
from pathlib import Path

from regraft.base.errors import InputError
from regraft.base.languages import fit, is_same_language, language_of, serves
from regraft.config.read_options import ReadOptions
from regraft.documents.document import ONLY_IN_OUTPUT
from regraft.documents.json_gaps import IN_NOTES, Plan, is_withheld_source
from regraft.documents.json_layout import LANGUAGE_CODE, Locale, find_locale, prose_of
from regraft.documents.json_tree import CLOSING, JsonTree, Node

SHAPES = {"{": "an object", "[": "a list", '"': "a text"}
SENTENCE = re.compile(r"\w\s+(?![A-Z])[^\W\d]|[^\x00-\u024f]{6}")
"""Finds a second word that is no name, or a long word of a script that may have no spaces."""


def merged_plan(source: Plan, locale: Locale | None, output: JsonTree, data: ReadOptions) -> Plan:
    """Return the plan for an earlier output, whose tree gets the keys that it lacks. `locale` is the source's."""
    _check_name(source.tree.path, output.path, data)
    stated = find_locale(output.root, None)
    top, output_top = source.tree.root, output.root
    if locale and locale.node.children and len(output.root.children) == 1:  # each has its language as its only key
        stated = Locale(output.root.children[0])
        top, output_top = locale.node, stated.node
    twins = _twins(source, top, output_top, output.path)
    _check_nesting(source, twins, output)
    is_copy = _is_copy(source, twins, data)
    if stated and stated.code and data.target_lang and not serves(data.target_lang, stated.code):
        if not (fit(stated.code, data.source_lang or "") and (is_copy or not _translated(source, twins))):
            raise _other_language(output.path, stated.code, data)
        stated.change(output, data.target_lang)

    plan = Plan(output)
    plan.notes = {twins.get(note, note): None for note in source.notes}
    plan.required = {twins.get(node, node) for node in source.required}
    for node, gap in source.gaps.items():
        twin = twins.get(node, node)
        if twin is node or not twin.text:
            plan.gaps[twin] = gap
        elif twin.text != gap.source:
            plan.kept[twin] = "already translated"
        elif is_copy or (twin in plan.required and is_withheld_source(twin)):
            plan.gaps[twin] = gap
        else:
            plan.kept[twin] = "the same as their source"
    for node, reason in source.kept.items():
        twin = twins.get(node, node)
        plan.kept[twin] = reason
        if node.text and twin.token in ('""', "null") and reason != IN_NOTES:
            twin.text, twin.token = node.text, output.quoted(node.text)
    known = {*twins.values(), stated and stated.node}
    plan.kept |= {node: ONLY_IN_OUTPUT for node in output.root.texts() if node not in known}
    _add_new_keys(source, locale, twins, plan)
    present = set(output.root.walk())
    plan.gaps = {node: gap for node, gap in plan.gaps.items() if node in present}
    plan.kept = {node: reason for node, reason in plan.kept.items() if node in present}
    return plan


def _twins(source: Plan, top: Node, output_top: Node, path: Path) -> dict[Node, Node]:
    """Map each node of the source to the output's node with the same keys. Refuse a text that has another shape."""
    twins = {}

    def pair(node: Node, twin: Node) -> None:
        twins[node] = twin
        is_alike = node.token == twin.token if node.token in CLOSING else twin.text is not None or twin.token == "null"
        if is_alike:
            others = {child.key: child for child in twin.children}
            for child in _last_of_each_key(node):
                if child.key in others:
                    pair(child, others[child.key])
        elif any(below in source.gaps for below in node.walk()):
            shape = SHAPES[node.token[:1] or '"']
            raise InputError(f"{path}, line {twin.line}: {twin.key} is not {shape}, as it is in the input. Remove it.")

    pair(top, output_top)
    return twins


def _last_of_each_key(parent: Node) -> list[Node]:
    """Of a key that is repeated, parsers take the last value."""
    return [*{node.key: node for node in parent.children}.values()]


def _check_nesting(source: Plan, twins: dict[Node, Node], output: JsonTree) -> None:
    """Refuse `{"a.b": ...}` for `{"a": {"b": ...}}`, and the reverse: a new key would hide its translation."""
    paired = set(twins.values())
    unpaired = {path: node for node, path in output.root.paths() if node.text and node not in paired}
    missing = {path for node, path in source.tree.root.paths() if node in source.gaps and node not in twins}
    missing -= {path for node, path in source.tree.root.paths() if node in twins}
    if path := next((path for path in unpaired if path in missing), None):
        raise InputError(
            f"{output.path}, line {unpaired[path].line}: {path} is not nested as it is in the input. Nest both alike."
        )


def _translated(source: Plan, twins: dict[Node, Node]) -> dict[Node, str]:
    """Return the output's text for each of the source's gaps that it has one for."""
    return {node: text for node in source.gaps if node in twins and (text := twins[node].text)}


def _is_copy(source: Plan, twins: dict[Node, Node], data: ReadOptions) -> bool:
    """Tell whether the output began as a copy of the source, so that a text that equals its source is a gap.

    Translators leave names and single words as they are, but not most of the sentences.
    """
    texts = _translated(source, twins)
    equal = {node for node, text in texts.items() if text == source.gaps[node].source}
    if len(equal) == len(texts):
        return len(equal) > 1 or len(source.gaps) == 1
    if is_same_language(data.source_lang or "", data.target_lang or ""):
        return False  # as from American to British English
    sentences = {node for node in texts if SENTENCE.search(prose_of(source.gaps[node].source))}
    return len(sentences & equal) > max(1, len(sentences) / 2)


def _check_name(source: Path, output: Path, data: ReadOptions) -> None:
    """Refuse `fr.json` or `fr/app.json` for another target, where the input has the source's code in that place."""
    if not (data.source_lang and data.target_lang and language_of(data.target_lang)):
        return
    code = re.compile(rf"(?<![^\W_])({LANGUAGE_CODE.pattern})(?![^\W_])")
    for name, output_name in ((source.stem, output.stem), (source.parent.name, output.parent.name)):
        match code.split(name), code.split(output_name):
            case [before, label, after], [output_before, stated, output_after]:
                is_twin = (before, after) == (output_before, output_after) and fit(label, data.source_lang)
                is_other = language_of(stated) and not serves(data.target_lang, stated)
                if is_twin and is_other and not fit(stated, data.source_lang):
                    raise _other_language(output, stated, data)


def _other_language(path: Path, stated: str, data: ReadOptions) -> InputError:
    return InputError(f"{path} is for {stated}, and the model translates into {data.target_lang}. Check both.")


def _add_new_keys(source: Plan, locale: Locale | None, twins: dict[Node, Node], plan: Plan) -> None:
    """Put each key that the output lacks after the one that it follows in the source."""
    in_notes = {node for note in source.notes for node in note.walk()}
    keeps_notes = not plan.tree.root.children or any(note in twins and text for note, text in source.notes.items())

    def is_wanted(node: Node) -> bool:
        if locale and node is locale.node:
            return not plan.tree.root.children
        if node not in source.notes:
            return True
        text = source.notes[node]  # a note comes only with its text, and Chrome needs the placeholders
        return text is not None and twins.get(text, text) in plan.gaps and (keeps_notes or node.key == "placeholders")

    for parent, twin in twins.items():
        if parent.token != twin.token or parent in in_notes:
            continue
        new_after: dict[Node | None, list[Node]] = defaultdict(list)
        previous = None
        for node in _last_of_each_key(parent):
            if node in twins:
                previous = twins[node]
            elif is_wanted(node):
                new_after[previous].append(node)
        twin.children = [*new_after[None], *(node for old in twin.children for node in (old, *new_after[old]))]
