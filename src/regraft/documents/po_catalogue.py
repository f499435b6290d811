"""Fills a gettext catalogue or template."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from regraft.base.errors import InputError
from regraft.base.languages import fit, language_of
from regraft.config.datasets import DataSet
from regraft.documents.document import Message
from regraft.documents.plurals import plural_forms_of, plural_messages
from regraft.documents.text_file import Edit, TextFile, read_document, spliced
from regraft.formats.po import ESCAPED, PoMessage, charset_of, parse_po, plural_rule
from regraft.formats.text import CHUNK
from regraft.realtext.translation import Translation

WIDTH = 79
"""Gettext's tools wrap lines at this width."""
ESCAPES = {code: f"\\{code:03o}" for code in range(32)} | {ord(char): f"\\{name}" for name, char in ESCAPED.items()}
UTF_8 = "text/plain; charset=UTF-8"

log = logging.getLogger(__name__)


class PoCatalogue:
    def __init__(self, path: Path, data: DataSet) -> None:
        self._charset = charset_of(read_document(path)[:CHUNK])
        self._file = TextFile(path, replace(data, encoding=data.encoding or self._charset))
        lines = self._file.text.split(self._file.line_end[-1])
        entries = list(parse_po(path, lines, replace(data, encoding=self._file.encoding)))
        if not entries:
            raise InputError(f"{path} has no messages. Check the file.")
        self._header = next((entry for entry in entries if entry.is_header), PoMessage(1))
        entries = [entry for entry in entries if not entry.is_header]
        self._wraps = not any(len(line) > WIDTH + 1 and re.match(r'msg\S+ ".* .* ', line) for line in lines)
        self._new_fields = self._language_fields(entries, data)
        plural_forms = self._new_fields.get("Plural-Forms") or self._header.header_field("Plural-Forms")
        rule, form_count = plural_rule(plural_forms), _form_count(plural_forms)

        self.messages: list[Message] = []
        self.skipped: Counter[str] = Counter()
        self._gaps: list[tuple[PoMessage, list[str]]] = []  # an entry, and its keywords that get a text
        for entry in entries:
            if reason := _reason_to_skip(entry):
                self.skipped[reason] += 1
                continue
            wanted = {"msgstr": Message(entry.line, entry.texts["msgid"])}
            if rule and (plural := entry.texts.get("msgid_plural")) is not None:
                forms = plural_messages(entry.line, entry.texts["msgid"], plural, form_count, rule)
                wanted = {f"msgstr[{form}]": message for form, message in enumerate(forms)}
            if keywords := [keyword for keyword in wanted if not entry.texts.get(keyword)]:
                self._gaps.append((entry, keywords))
                self.messages += [wanted[keyword] for keyword in keywords]
            else:
                self.skipped["already translated"] += 1

    def filled(self, translations: Sequence[Translation]) -> bytes:
        texts = (translation.text for translation in translations)
        edits = []
        for entry, keywords in self._gaps:
            edits += [*self._fuzzy_flag(entry), self._translated(entry, {keyword: next(texts) for keyword in keywords})]
        fields = self._new_fields | ({} if self._charset else {"Content-Type": UTF_8})
        try:
            return self._file.edited([*self._header_edit(fields), *edits] if edits else [])
        except InputError:
            log.warning("%s cannot hold the translations, so the catalogue is written as UTF-8.", self._file.encoding)
            return spliced(self._file.text, [*self._header_edit(fields | {"Content-Type": UTF_8}), *edits]).encode()

    def _language_fields(self, entries: list[PoMessage], data: DataSet) -> dict[str, str]:
        """Return the header's `Language` and `Plural-Forms` where they must be set. Refuse another language."""
        stated, target = self._header.header_field("Language"), data.target_column or data.target_lang
        is_empty = not any(any(entry.translations) for entry in entries)
        if stated and target and not fit(stated, target):
            if not (
                is_empty and fit(stated, data.source_lang or "")
            ):  # as is the template that Django keeps under `en`
                raise InputError(
                    f"{self._file.path} is a catalogue for {stated}, and the model translates into {target}. "
                    f"Check both, or add {data.option('target_column')}={stated} to fill it all the same."
                )
            stated = ""
        fields = {"Language": _locale(target)} if target and not stated else {}
        plural_forms = self._header.header_field("Plural-Forms")
        is_template, has_rule = is_empty and not stated, plural_rule(plural_forms) and _form_count(plural_forms)
        needs_rule = not has_rule and any("msgid_plural" in entry.texts for entry in entries)
        if (language := stated or target) and (is_template or needs_rule):
            fields["Plural-Forms"] = plural_forms_of(language)
        elif needs_rule:
            raise InputError(f"{self._file.path} has plurals, whose forms depend on the language. Give --target-lang.")
        return fields

    def _header_edit(self, fields: dict[str, str]) -> Iterator[Edit]:
        if not fields:
            return
        header = self._header.texts.get("msgstr", "")
        for name, value in fields.items():
            old = re.search(rf"^{name}:.*\n?", header, re.MULTILINE | re.IGNORECASE)
            before, after = (header[: old.start()], header[old.end() :]) if old else (header, "")
            before += "\n" if before and not before.endswith("\n") else ""
            header = f"{before}{name}: {value}\n{after}"
        line_end = self._file.line_end
        written = line_end.join(['msgstr ""', *(f'"{line}"' for line in _escaped_lines(header))])
        if self._header.is_header:
            yield Edit(*self._header.spans["msgstr"], written)
        else:
            yield Edit(0, 0, f'msgid ""{line_end}{written}{line_end * 2}')

    def _fuzzy_flag(self, entry: PoMessage) -> Iterator[Edit]:
        if "fuzzy" in entry.flags:
            return
        if flags := entry.spans.get("#,"):
            yield Edit(flags.start, flags.start + 2, "#, fuzzy," if entry.flags else "#, fuzzy")
        else:
            start = min(entry.spans.values()).start
            yield Edit(start, start, f"#, fuzzy{self._file.line_end}")

    def _translated(self, entry: PoMessage, texts: dict[str, str]) -> Edit:
        """Write all the entry's forms anew. One that had a text stays as it was written."""
        spans = {keyword: span for keyword, span in entry.spans.items() if keyword.startswith("msgstr")}
        written = {keyword: self._file.text[slice(*spans[keyword])] for keyword in spans if entry.texts[keyword]}
        written |= {keyword: self._written(keyword, text, entry) for keyword, text in texts.items()}
        in_order = [written[keyword] for keyword in sorted(written)]
        return Edit(min(spans.values()).start, max(spans.values()).end, self._file.line_end.join(in_order))

    def _written(self, keyword: str, text: str, entry: PoMessage) -> str:
        lines = _escaped_lines(text) or [""]
        wraps = self._wraps and "no-wrap" not in entry.flags
        if len(lines) == 1 and not (wraps and len(f'{keyword} "{lines[0]}"') > WIDTH):
            return f'{keyword} "{lines[0]}"'
        if wraps:
            lines = [part for line in lines for part in re.findall(rf".{{1,{WIDTH - 3}}}(?: |$)|[^ ]+ ?", line)]
        return self._file.line_end.join([f'{keyword} ""', *(f'"{line}"' for line in lines)])


def _reason_to_skip(entry: PoMessage) -> str:
    if entry.broken:
        return "not valid PO"
    if entry.obsolete:
        return "obsolete"
    if "fuzzy" in entry.flags and any(entry.translations):
        return "fuzzy"
    return "" if entry.texts["msgid"] else "empty"


def _form_count(plural_forms: str) -> int:
    stated = re.search(r"nplurals\s*=\s*(\d)\b", plural_forms)
    return int(stated[1]) if stated else 0


def _locale(code: str) -> str:
    """Write a language as gettext does: `pt_BR` for `pt-BR`, and `de` for `deu`."""
    language = language_of(code)
    return language.simplify_script().to_tag().replace("-", "_") if language else code


def _escaped_lines(text: str) -> list[str]:
    return [line.translate(ESCAPES) for line in re.findall(r"[^\n]*\n|[^\n]+", text)]
