"""Fills a gettext catalogue or template."""

import codecs
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from regraft.base.errors import InputError
from regraft.base.language_codes import gettext_code
from regraft.base.languages import fit, serves
from regraft.base.plural_rules import plural_forms_of
from regraft.config.read_options import ReadOptions
from regraft.documents.document import DIFFERS_FROM_INPUT, ONLY_IN_OUTPUT, TRANSLATED, Document, Message
from regraft.documents.plurals import gettext_messages
from regraft.documents.po_merging import blocks_of, key_of, merged_text
from regraft.documents.text_file import TextFile, read_document
from regraft.formats.po import ESCAPED, PoMessage, charset_of, parse_po, plural_rule
from regraft.formats.text import CHUNK
from regraft.realtext.edits import Edit, spliced
from regraft.realtext.syntax import syntax_of_catalogue, syntax_of_flags
from regraft.realtext.translation import Approved, Translation

if TYPE_CHECKING:
    from regraft.realtext.memory import Memory

WIDTH = 79
"""Gettext's tools wrap lines at this width."""
ESCAPES = {code: f"\\{code:03o}" for code in range(32)} | {ord(char): f"\\{name}" for name, char in ESCAPED.items()}
UTF_8 = "text/plain; charset=UTF-8"

log = logging.getLogger(__name__)


class PoCatalogue(Document):
    def __init__(self, path: Path, data: ReadOptions, given: "PoCatalogue | None" = None) -> None:
        """An earlier output gets the messages of the `given` input, and waits only for those."""
        super().__init__(path, data)
        self._charset = charset_of(read_document(path)[:CHUNK])
        if given and given._charset != self._charset:  # `data.encoding` corrects only the charset that the input states
            data = replace(data, encoding=None)
        self._file = file = TextFile(path, data, self._charset)
        self._read()
        if given:
            file.text = merged_text(file, blocks_of(file, self._entries), blocks_of(given._file, given._entries))
            file.encoded(file.text)  # refuses a new message that the output's charset cannot hold
            self._read()
        self._gaps: list[tuple[PoMessage, list[str]]] = []  # an entry, and its keywords that get a text
        self._fuzzy: dict[int, tuple[PoMessage, int]] = {}  # by its id, an entry and its line in the input
        self._changed = set[int]()  # the ids of those among them that are translated again
        plural_forms = self._new_fields.get("Plural-Forms") or self._header.header_field("Plural-Forms")
        self._rule, self._form_count = plural_rule(plural_forms), _form_count(plural_forms)
        self._syntax = syntax_of_catalogue([entry.texts.get("msgid", "") for entry in self._entries])
        self._find_gaps((given or self)._entries)

    def merged_into(self, output: Path) -> Document:
        return PoCatalogue(output, self.data, given=self)

    def filled(self, translations: Sequence[Translation | None]) -> bytes:
        remaining, edits = iter(translations), []
        for entry, keywords in self._gaps:
            found = {keyword: next(remaining) for keyword in keywords}
            if new := {keyword: translation for keyword, translation in found.items() if translation}:
                texts = {keyword: new[keyword].text if keyword in new else "" for keyword in keywords}
                if "#|" in entry.spans or not texts.items() <= entry.texts.items():  # else it may be regraft's own
                    edits += [*self._review_marks(entry, new.values()), self._translated(entry, texts)]
        if not edits:
            return self._file.edited([])
        if self._charset or codecs.lookup(self._file.encoding).name == "utf-8":
            fields = self._new_fields | ({} if self._charset else {"Content-Type": UTF_8})
            with suppress(InputError):
                return self._file.edited([*self._header_edit(fields), *edits])
        log.warning("The catalogue is converted from %s to UTF-8.", self._file.encoding)
        header = self._header_edit(self._new_fields | {"Content-Type": UTF_8})
        return spliced(self._file.text, [*header, *edits]).encode()

    def _read(self) -> None:
        lines = self._file.text.split(self._file.line_end[-1])
        self._entries = list(parse_po(self.path, lines, replace(self.data, encoding=self._file.encoding)))
        if not self._entries:
            raise InputError(f"{self.path} has no messages. Check the file.")
        self._header = next((entry for entry in self._entries if entry.is_header), PoMessage(1))
        self._wraps = not any(len(line) > WIDTH + 1 and re.match(r'msg\S+ ".* .* ', line) for line in lines)
        self._new_fields = self._language_fields([entry for entry in self._entries if not entry.is_header], self.data)

    def add_changed(self, memory: Callable[[], "Memory"]) -> None:
        if not self._fuzzy:
            return
        from regraft.documents import po_changes  # numpy is slow to load

        obsolete = [pair for entry in self._entries if entry.obsolete for pair in _approved(entry, self._rule)]
        known = memory().with_pairs(obsolete + self.approved)
        for entry in po_changes.unedited([entry for entry, _ in self._fuzzy.values()], known):
            self.skipped["fuzzy"] -= 1
            self._changed.add(id(entry))
            self._add_gap(entry, self._fuzzy[id(entry)][1], anew=True)
            if (old := po_changes.previous_of(entry)) and old.source != entry.texts["msgid"].strip():
                self.approved.insert(0, old)

    def _find_gaps(self, given: Sequence[PoMessage]) -> None:
        """Find what is untranslated among the `given` messages, which are the input's."""
        originals = {key_of(entry): entry for entry in given if not entry.obsolete}
        for entry in self._entries:
            if entry.is_header:
                continue
            self.approved += [] if entry.obsolete else _approved(entry, self._rule)
            original = entry if given is self._entries else originals.get(key_of(entry))
            if (reason := _reason_to_skip(entry, original)) or not original:
                self.skipped[reason] += 1
                if reason == "fuzzy" and original:
                    self._fuzzy[id(entry)] = entry, original.line
            else:
                self._add_gap(entry, original.line)

    def _add_gap(self, entry: PoMessage, line: int, anew: bool = False) -> None:
        wanted = {"msgstr": Message(line, entry.texts["msgid"])}
        if self._rule and (plural := entry.texts.get("msgid_plural")) is not None:
            forms = gettext_messages(line, entry.texts["msgid"], plural, self._form_count, self._rule)
            wanted = {f"msgstr[{form}]": message for form, message in enumerate(forms)}
        if keywords := [keyword for keyword in wanted if anew or not entry.texts.get(keyword)]:
            self._gaps.append((entry, keywords))
            self.messages += [
                message._replace(syntax=self._syntax | syntax_of_flags(entry.flags), context=entry.context(form))
                for form, (keyword, message) in enumerate(wanted.items())
                if keyword in keywords
            ]
        else:
            self.skipped[TRANSLATED] += 1
            self.done += [message.text for message in wanted.values()]

    def _language_fields(self, entries: list[PoMessage], data: ReadOptions) -> dict[str, str]:
        """Return the header's `Language` and `Plural-Forms` where they must be set. Refuse another language."""
        stated, target = self._header.header_field("Language"), data.target_column or data.target_lang
        is_empty = not any(any(entry.translations) for entry in entries)
        if stated and target and not serves(target, stated):
            is_source_template = is_empty and fit(stated, data.source_lang or "")  # as Django keeps one under `en`
            if not is_source_template:
                raise InputError(
                    f"{self.path} is a catalogue for {stated}, and the model translates into {target}. "
                    f"Check both, or add {data.option('target_column')}={stated} to fill it all the same."
                )
            stated = ""
        fields = {"Language": gettext_code(target)} if target and not stated else {}
        plural_forms = self._header.header_field("Plural-Forms")
        is_template, has_rule = is_empty and not stated, plural_rule(plural_forms) and _form_count(plural_forms)
        has_plurals = any("msgid_plural" in entry.texts for entry in entries)
        needs_rule = has_plurals and not has_rule
        if (language := stated or target) and (is_template or needs_rule):
            fields["Plural-Forms"] = plural_forms_of(language)
            if has_plurals and not fields["Plural-Forms"]:
                raise InputError(
                    f"{self.path} has plurals, and the plural forms of {language} are not known. State them in "
                    f'its header, as in "Language: {gettext_code(language)}\\n" and '
                    '"Plural-Forms: nplurals=2; plural=(n != 1);\\n".'
                )
        elif needs_rule:
            raise InputError(f"{self.path} has plurals, whose forms depend on the language. Give --target-lang.")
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

    def _review_marks(self, entry: PoMessage, translations: Iterable[Translation]) -> Iterator[Edit]:
        """Flag the entry as fuzzy, and say in a comment what is wrong with a broken translation."""
        start, line_end = min(entry.spans.values()).start, self._file.line_end
        if "#|" in entry.spans or id(entry) in self._changed:
            from regraft.documents.po_changes import comments_for

            yield from (Edit(start, start, comment + line_end) for comment in comments_for(entry))
        if problems := dict.fromkeys(problem for new in translations if new.is_broken for problem in new.problems):
            yield Edit(start, start, f"# regraft: {', '.join(problems)}{line_end}")
        if "fuzzy" in entry.flags:
            return
        if flags := entry.spans.get("#,"):
            yield Edit(flags.start, flags.start + 2, "#, fuzzy," if entry.flags else "#, fuzzy")
        else:
            yield Edit(start, start, f"#, fuzzy{line_end}")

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


def _reason_to_skip(entry: PoMessage, original: PoMessage | None) -> str:
    """`original` is the same message in the input."""
    if entry.broken:
        return "not valid PO"
    if entry.obsolete:
        return "obsolete"
    if not original:
        return ONLY_IN_OUTPUT
    if any(new and new != own for new, own in zip(original.translations, entry.translations, strict=False)):
        return DIFFERS_FROM_INPUT
    if "fuzzy" in entry.flags and any(entry.translations):
        return "fuzzy"
    return "" if entry.texts["msgid"] else "empty"


def _approved(entry: PoMessage, rule: Callable[[int], int] | None) -> Iterator[Approved]:
    if not (entry.broken or "fuzzy" in entry.flags):
        for form, text in enumerate(entry.translations):
            is_singular = "msgid_plural" not in entry.texts or form == (rule(1) if rule else 0)
            if text.strip():
                yield Approved(entry.texts["msgid" if is_singular else "msgid_plural"], text, entry.context(form))


def _form_count(plural_forms: str) -> int:
    stated = re.search(r"nplurals\s*=\s*(\d)\b", plural_forms)
    return int(stated[1]) if stated else 0


def _escaped_lines(text: str) -> list[str]:
    return [line.translate(ESCAPES) for line in re.findall(r"[^\n]*\n|[^\n]+", text)]
