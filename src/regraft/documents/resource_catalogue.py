"""Translates Android's strings, Java's properties or a Fluent file into a file for the target language."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from moz.l10n.formats import Format
from moz.l10n.model import CatchallKey, Comment, Entry, Expression, Pattern, SelectMessage, VariableRef
from moz.l10n.model import Message as Value

from regraft.base.errors import InputError, gist
from regraft.base.plural_rules import CATEGORIES, plural_categories
from regraft.config.read_options import ReadOptions
from regraft.documents.document import ONLY_IN_OUTPUT, TRANSLATED, Document, Message
from regraft.documents.json_layout import reason_to_keep
from regraft.documents.plurals import cldr_messages
from regraft.documents.text_file import TextFile
from regraft.formats import resources
from regraft.formats.catalogues import joined, resource_texts
from regraft.realtext.syntax import BRACES, MESSAGE_FORMAT, PLAIN, PRINTF, Syntax, syntax_of_catalogue
from regraft.realtext.translation import Approved, Translation

NOT_TRANSLATABLE = "not to be translated"


class Gap(NamedTuple):
    entry: Entry[Value]
    pattern: Pattern
    """The list that gets the translation's parts."""
    codes: resources.Codes


class ResourceCatalogue(Document):
    """An output that exists keeps all its bytes, and gets the entries that it lacks at its end."""

    def __init__(self, path: Path, data: ReadOptions, output: Path | None = None) -> None:
        super().__init__(path, data)
        self._kind = Format[str(data.format)]
        self._file = TextFile(path, data)
        self._resource, self._lines = resources.parse(path, self._file.text, self._kind)
        sources = resource_texts(self._resource, self._lines, self._file.text)
        self._syntax = syntax_of_catalogue([each.text for each in sources.values()])
        self._output = TextFile(output, data) if output else None
        present = set[str]()
        if self._output:
            existing, lines = resources.parse(self._output.path, self._output.text, self._kind)
            pairs = [*joined(sources, resource_texts(existing, lines, self._output.text), data)]
            self.done = [pair.source for pair in pairs if pair.source and pair.target]
            self.approved = [Approved(pair.source, pair.target, pair.context) for pair in pairs if not pair.skipped]
            present = {_name(entry) for entry in existing.all_entries()}
            self.skipped[ONLY_IN_OUTPUT] = len(present - {_name(entry) for entry in self._resource.all_entries()})
        self._gaps: list[Gap] = []
        self._wanted = set[str]()
        for name, group in groupby(self._resource.all_entries(), _name):
            entries = list(group)
            if entries[0].get_meta("translatable") == "false" or name in present:
                self.skipped[TRANSLATED if name in present else NOT_TRANSLATABLE] += len(entries)
            else:
                gaps_before = len(self._gaps)
                for entry in entries:
                    self._add(entry)
                if len(self._gaps) > gaps_before or self._kind != Format.android:  # a copy would hide later changes
                    self._wanted.add(name)

    def merged_into(self, output: Path) -> Document:
        return ResourceCatalogue(self.path, self.data, output)

    def filled(self, translations: Sequence[Translation | None]) -> bytes:
        """An entry of which a part is withheld is left out, so that the program falls back to the source language."""
        wanted = set(self._wanted)
        for gap, translation in zip(self._gaps, translations, strict=True):
            if translation:
                gap.pattern[:] = gap.codes.pattern(translation.text)
            else:
                wanted.discard(_name(gap.entry))
        for entry in {id(gap.entry): gap.entry for gap in self._gaps}.values():
            entry.comment = "\n".join(filter(None, [entry.comment, resources.mark_of(entry)]))
        if self._output and not wanted:
            return self._output.edited([])
        file = self._output or self._file
        text = self._serialized(wanted).replace("\n", file.line_end)
        if self._kind == Format.properties and (file.text.isascii() or "utf" not in file.encoding.lower()):
            text = re.sub(r"[^\x00-\x7f]", _escaped_for_java, text)  # which every version of Java reads
        text = self._appended(file, text) if self._output else text
        return file.encoded(text, "xmlcharrefreplace" if self._kind == Format.android else "strict")

    def _add(self, entry: Entry[Value]) -> None:
        line = self._lines.get(entry.id[0], 0)
        for key, value in resources.messages_of(entry):
            for selectors, pattern, message, codes in self._variants(value, line):
                is_term = entry.id[0].startswith("-") and self._kind == Format.fluent  # such as the product's name
                if reason := NOT_TRANSLATABLE if is_term else reason_to_keep(message.text, self.data.source_lang):
                    self.skipped[reason] += bool(pattern)
                else:
                    context = resources.variant_key(key, selectors)
                    self.messages.append(message._replace(context=context, syntax=self._syntax_of(message.text, codes)))
                    self._gaps.append(Gap(entry, pattern, codes))

    def _variants(
        self, value: Value, line: int
    ) -> Iterator[tuple[tuple[object, ...], Pattern, Message, resources.Codes]]:
        """Yield the patterns of a value, after a plural has got the forms of the target language."""
        codes = resources.Codes()
        texts = {selectors: codes.text(pattern) for selectors, pattern in value}
        messages = {selectors: Message(line, text) for selectors, text in texts.items()}
        categories = plural_categories(self.data.target_lang)
        if isinstance(value, SelectMessage) and categories and _is_plural(value):
            forms = {str(key): text for (key,), text in texts.items()}
            counters = [re.escape(code) for code, part in codes.parts.items() if _is_count(part, value.selectors[0])]
            counter = re.compile(counters[0]) if len(counters) == 1 else None
            messages = {keys: message for keys, message in messages.items() if str(keys[0]) not in CATEGORIES}
            for category, message in cldr_messages(line, forms, categories, counter).items():
                messages[CatchallKey(category) if category == "other" else category,] = message
            value.variants = {selectors: codes.pattern(message.text) for selectors, message in messages.items()}
        for selectors, pattern in value:
            yield selectors, pattern, messages[selectors], codes

    def _syntax_of(self, text: str, codes: resources.Codes) -> Syntax:
        if self._kind == Format.properties:  # only a message with arguments goes through MessageFormat
            return self._syntax | ({MESSAGE_FORMAT} if re.search(r"\{\d", text) else PLAIN)
        return self._syntax | {BRACES} | ({PRINTF} if any(code.startswith("%") for code in codes.parts) else PLAIN)

    def _serialized(self, wanted: set[str]) -> str:
        def is_kept(entry: Entry[Value] | Comment) -> bool:
            return _name(entry) in wanted if isinstance(entry, Entry) else not self._output

        sections = [replace(each, entries=[*filter(is_kept, each.entries)]) for each in self._resource.sections]
        resource = replace(self._resource, sections=sections)
        if self._output:
            resource = replace(resource, comment="", sections=[each for each in sections if each.entries])
        try:
            return resources.serialize(resource)
        except ValueError as error:  # only the bare model can lose a tag
            raise InputError(f"{self.path}: the output cannot be written ({gist(error)}). Leave out --raw.") from None

    def _appended(self, output: TextFile, new: str) -> str:
        old, line_end = output.text, output.line_end
        if self._kind != Format.android:
            return old + line_end * (not old.endswith(line_end)) + line_end + new.lstrip()
        head, body = re.split(r"(<resources\b[^>]*>)", new, maxsplit=1)[1:]
        if old.rstrip().endswith("/>") and "</resources" not in old:
            old = f"{old.rstrip().removesuffix('/>')}>{line_end}</resources>{line_end}"
        before, end, after = old.rpartition("</resources")
        if "<!DOCTYPE" in new and "<!DOCTYPE" not in old:
            raise InputError(f"{output.path} lacks the entities of {self.path}. Copy its DOCTYPE there.")
        missing = [found[0] for found in re.finditer(r' (xmlns:\w+=)"[^"]*"', head) if found[1] not in before]
        before = re.sub(r"<resources\b", lambda start: start[0] + "".join(missing), before, count=1)
        indent = found[1] if (found := re.search(r"(?m)^([ \t]+)<", before)) else "    "
        body = re.sub(r"(?m)^(?:  )+(?=<)", lambda spaces: indent * (len(spaces[0]) // 2), body)
        return before.rstrip() + body.rpartition("</resources")[0] + end + after


def _name(entry: Entry[Value]) -> str:
    """The items of an array share a name. Android lets a string, a plural and an array have the same."""
    return f"{entry.id[0]} {len(entry.id)} {entry.get_meta('product')} {_is_android_plural(entry.value)}"


def _is_android_plural(value: Value) -> bool:
    return isinstance(value, SelectMessage) and value.selectors == (VariableRef("quantity"),)


def _is_plural(value: SelectMessage) -> bool:
    [selector, *others], keys = value.selector_expressions(), {str(keys[0]) for keys in value.variants}
    is_cardinal = selector.function == "number" and selector.options.get("type") != "ordinal"
    has_default = any(isinstance(keys[0], CatchallKey) and str(keys[0]) == "other" for keys in value.variants)
    return is_cardinal and has_default and not others and all(key in CATEGORIES or key.isdigit() for key in keys)


def _is_count(part: object, selector: VariableRef) -> bool:
    if not isinstance(part, Expression):
        return False
    return part.arg == selector or bool(re.fullmatch(r"%[\d$,]*d", str(part.attributes.get("source"))))


def _escaped_for_java(found: re.Match[str]) -> str:
    return "".join(f"\\u{unit}" for unit in found[0].encode("utf-16-be").hex(" ", 2).split())
