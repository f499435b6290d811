"""Tells the parts of a JSON catalogue apart: its language, its notes, and the values that are no text for a reader."""

import re
from typing import Literal

from regraft.base.language_codes import arb_code, bcp47_code
from regraft.base.languages import fit, language_of
from regraft.config.read_options import ReadOptions
from regraft.documents.json_tree import JsonTree, Node
from regraft.realtext.dates import is_date_pattern
from regraft.realtext.edits import Edit, spliced
from regraft.realtext.spans import find_spans

MESSAGE_FIELDS = {"message", "defaultMessage", "string"}
"""Chrome, FormatJS and Transifex give each message an object."""
NOTE_FIELDS = {
    *("description", "placeholders", "meaning", "context", "comment", "developer_comment", "note", "notes"),
    *("example", "id", "code", "type", "file"),
}
NOTE_KEY = re.compile(r"(?P<docusaurus>.+)___DESCRIPTION|_(?P<resjson>.+)\.comment|\$schema|[$_]_?comment_*|//.*")
LANGUAGE_CODE = re.compile(r"[a-z]{2}(?:[-_][A-Z][a-z]{3})?(?:[-_](?:[A-Za-z]{2}|\d{3}))?")
SETTING = re.compile(
    r"ltr|rtl|true|false|#[\da-fA-F]{3,8}|[\d.]+(?:px|r?em|pt)"
    r"|(?:(?i:ctrl|cmd|alt|shift|meta|mod) ?\+ ?)+\w+"  # a shortcut
    r"|@null|(?:sans-serif|monospace)[a-z-]*|[a-z]{2,}(?:\.\w++){2,}(?:/[\w.$]+)?"  # a font, or a name in Java
)
WORD = re.compile(r"[^\W\d_]+")


def find_locale(root: Node, wrapper_language: str | None) -> Node | None:
    """Return where a catalogue states its language: in Flutter's `@@locale`, Angular's `locale`, or its only key.

    An only key, as in Rails' `{"en": {...}}`, counts if it is a code of `wrapper_language`.
    """
    node = root.child("@@locale") or (root.child("translations") and root.child("locale"))
    if node and node.text is not None:
        return node
    match root.children:
        case [only] if only.token == "{" and LANGUAGE_CODE.fullmatch(only.key) and wrapper_language:
            return only if fit(only.key, wrapper_language) else None
    return None


def language_in(locale: Node) -> str:
    return locale.key if locale.text is None else locale.text


def set_language(tree: JsonTree, locale: Node, language: str) -> None:
    code = arb_code(language) if locale.key == "@@locale" else bcp47_code(language)
    if locale.text is None:
        tree.rename(locale, code)
    else:
        locale.text, locale.token = code, tree.quoted(code)


def is_arb(tree: JsonTree) -> bool:
    return tree.path.suffix.lower() == ".arb" or bool(tree.root.child("@@locale"))


def find_notes(tree: JsonTree) -> dict[Node, Node | None]:
    """Return the members that hold notes, each with the text that it is about, if there is one."""
    notes: dict[Node, Node | None] = {}
    entries: dict[Node, Node] = {}  # the objects that have a message field, with that field
    in_arb = is_arb(tree)

    def search(parent: Node) -> None:
        siblings = parent.members()
        for node in parent.children:
            subject = siblings.get(node.key[1:]) if node.token == "{" else None
            if node.key.startswith("@") and (in_arb or subject or node.key.startswith(("@@", "@metadata"))):
                notes[node] = subject
            elif key := NOTE_KEY.fullmatch(node.key):
                notes[node] = siblings.get(key["docusaurus"] or key["resjson"])
            elif node.key in MESSAGE_FIELDS and node.text is not None and parent is not tree.root:
                entries[parent] = node
            else:
                search(node)

    search(tree.root)
    fields = {
        node: message
        for entry, message in entries.items()
        for node in entry.children
        if node.key in NOTE_FIELDS and (node.key == "placeholders" or entries.keys().isdisjoint(node.walk()))
    }
    # Beside `message`, a `description` is a note in Chrome's catalogues, and a text in i18next's: most entries decide.
    explained = {node for note in (*notes, *fields) for node in note.walk()} | {*entries.values()}
    plain_texts = sum(node not in explained for node in tree.root.texts())
    certain = {text for entry, text in entries.items() if text.key == "defaultMessage" or entry.child("placeholders")}
    return notes | {node: text for node, text in fields.items() if text in certain or len(entries) > plain_texts}


def find_sources(tree: JsonTree, texts: list[Node], data: ReadOptions) -> Literal["values", "keys", "values or keys"]:
    """Tell where the source texts stand: with `values or keys`, a key is the source only where its value is empty.

    The look of the keys decides, the words that the values share with them, and the file's name.
    """
    wordy = sum(" " in node.key or bool(re.fullmatch(r"[A-Z][a-z]+\W*", node.key)) for node in texts)
    values = [_words(node.text) for node in texts if node.text]
    if not values:
        return "keys" if wordy else "values"
    is_mostly_empty = 2 * len(values) < len(texts)
    if wordy < len(texts) * (1 / 2 if is_mostly_empty else 3 / 4):
        return "values"
    key_words = {word for node in texts for word in _words(node.key)}
    if 2 * sum(bool(words & key_words) for words in values) > len(values) or _is_named_for(tree, data.source_lang):
        return "values or keys" if is_mostly_empty else "values"
    has_gaps = is_mostly_empty or any(" " in node.key and not node.text for node in texts)
    return "keys" if has_gaps or _is_named_for(tree, data.target_lang) else "values"


def _words(text: str) -> set[str]:
    """Return the words that two languages would seldom share by chance."""
    return {word for word in WORD.findall(prose_of(text).lower()) if len(word) > 2}


def _is_named_for(tree: JsonTree, language: str | None) -> bool:
    labels = [*tree.path.stem.split("."), tree.path.parent.name]
    return any(language and LANGUAGE_CODE.fullmatch(label) and fit(label, language) for label in labels)


def reason_to_keep(text: str, source_language: str | None) -> str | None:
    """Say why a value is not for the model, if it is not."""
    if not text:
        return "empty"
    if SETTING.fullmatch(text) or is_date_pattern(text) or _is_language_code(text, source_language):
        return "settings or date patterns"
    return None if WORD.search(prose_of(text)) else "without words"


def _is_language_code(text: str, source_language: str | None) -> bool:
    """Two letters alone count only for the source language, since `no` and `to` are words too."""
    if not LANGUAGE_CODE.fullmatch(text):
        return False
    return bool(fit(text, source_language or "") if text.islower() else language_of(text))


def prose_of(text: str) -> str:
    """Return a text without its placeholders, tags and addresses. An ICU plural or select stays."""
    return spliced(text, (Edit(span.start, span.end, " ") for span in find_spans(text) if span.kind != "choice"))
