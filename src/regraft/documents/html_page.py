"""Translates the text of an HTML file, and leaves its markup as it was written."""

import re
from collections.abc import Sequence
from pathlib import Path

from regraft.base.language_codes import bcp47_code
from regraft.config.data_schema import is_encoding
from regraft.config.read_options import ReadOptions
from regraft.documents.document import Document, Message
from regraft.documents.html_text import HtmlText
from regraft.documents.text_file import TextFile, read_document
from regraft.realtext.translation import Translation

CHARSET = re.compile(rb"""(?i)<meta\b[^<>]{0,200}charset=["']?([\w-]+)""")
LANGUAGE = re.compile(r"""(?i)(<html\b[^<>]{0,500}?\slang=["']?)[\w-]+""")


class HtmlPage(Document):
    def __init__(self, path: Path, data: ReadOptions) -> None:
        super().__init__(path, data)
        stated = found[1].decode() if (found := CHARSET.search(read_document(path)[:1024])) else None
        self._file = TextFile(path, data, stated if stated and is_encoding(stated) else None)
        self._html = HtmlText(self._file.text)
        self.messages = [*map(Message, self._html.lines, self._html.texts)]

    def filled(self, translations: Sequence[Translation | None]) -> bytes:
        """A withheld text keeps its source."""
        pairs = zip(translations, self.messages, strict=True)
        text = self._html.filled([new or Translation(message.text, 0) for new, message in pairs]).text
        if language := self.data.target_lang:
            text = LANGUAGE.sub(lambda found: found[1] + bcp47_code(language), text, count=1)
        return self._file.encoded(text, "xmlcharrefreplace")
