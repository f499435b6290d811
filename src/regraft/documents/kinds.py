"""Tells what kind of file `regraft translate` was given, and opens it."""

import re
from importlib import import_module
from itertools import chain
from pathlib import Path

from regraft.base.errors import InputError
from regraft.config.file_formats import FORMATS
from regraft.config.read_options import ReadOptions
from regraft.documents.document import Document
from regraft.formats.text import OPENERS, unpacked

LINES = "lines"
KINDS = {
    "po": ("po_catalogue.PoCatalogue", ".po", ".pot"),
    "xliff": ("xliff_file.XliffFile", ".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff"),
    "csv": ("table.Table", ".csv"),
    "tsv": ("table.Table", ".tsv", ".tab"),
    "xlsx": ("workbook.Workbook", ".xlsx", ".xlsm"),
    "json": ("json_catalogue.JsonCatalogue", ".json", ".arb"),
    "markdown": ("markdown.Markdown", ".md", ".markdown", ".mdx"),
    "android": ("resource_catalogue.ResourceCatalogue", ".xml"),
    "properties": ("resource_catalogue.ResourceCatalogue", ".properties"),
    "fluent": ("resource_catalogue.ResourceCatalogue", ".ftl"),
    "html": ("html_page.HtmlPage", ".html", ".htm"),
    "paragraphs": ("paragraphs.Paragraphs",),
}
"""For each kind of document, its class and its suffixes. A class is imported on use: some parsers are slow to load."""
KIND_OF_SUFFIX = {suffix: kind for kind, (_, *suffixes) in KINDS.items() for suffix in suffixes}
OTHER_FORMATS = (
    *(".strings", ".stringsdict", ".xcstrings", ".ts", ".qm", ".mo", ".yml", ".yaml", ".resx", ".resw"),
    *(".ini", ".toml", ".dtd", ".rc", ".php", ".js", ".srt", ".vtt", ".rst", ".tex"),
    *(".docx", ".odt", ".pptx", ".pdf", ".xls", ".ods"),
)
"""Read as lines, these would have their keys and their syntax translated."""
HIDES_UNREVIEWED = {"po"}
"""No program shows a fuzzy message. XLIFF has a mark too, but Angular and others use a target whatever its state."""
LINE_SUFFIX = re.compile(r"|txt|text|src|source|tgt|trg|target|ref|hyp|in|input|out|raw|tok|train|dev|test|\d+")
NOT_LANGUAGES = {"ts", "mo", "sh", "ps", "so"}
"""These codes of languages are far more often the suffixes of other files."""


def kind_of(path: Path, data: ReadOptions) -> str:
    """Return `lines` or a key of KINDS, by `data.format` or else by the file's suffix. Refuse any other file."""
    suffix = unpacked(path).suffix
    kind = data.format or KIND_OF_SUFFIX.get(suffix.lower()) or (_is_line_suffix(suffix[1:], data) and LINES)
    if kind != LINES and kind not in KINDS:
        remedy = "If this is plain text with a sentence or paragraph on each line, add data.format=lines."
        if data.format or suffix.lower() in chain(OTHER_FORMATS, *(each.suffixes for each in FORMATS.values())):
            remedy = "Convert it to PO or XLIFF, as its own tools or the Translate Toolkit do."
        raise InputError(
            f"{path}: regraft does not translate {data.format or suffix} files. It takes {' '.join(KIND_OF_SUFFIX)}, "
            f"and plain text. {remedy}"
        )
    if kind != LINES and path.suffix.lower() in OPENERS:
        raise InputError(f"{path} is compressed, as only plain lines may be. Unpack it.")
    return str(kind)


def open_document(kind: str, path: Path, data: ReadOptions, **options: object) -> Document:
    """`options` are those that only this kind takes."""
    module, name = KINDS[kind][0].split(".")
    document_class: type[Document] = getattr(import_module(f"{__package__}.{module}"), name)
    return document_class(path, data, **options)


def _is_line_suffix(suffix: str, data: ReadOptions) -> bool:
    """Files of lines are named for their language or their use, as `news.en` and `test.src` are."""
    if suffix in (data.source_lang, data.target_lang) or LINE_SUFFIX.fullmatch(suffix.lower()):
        return True
    from regraft.base.languages import fit, language_of  # its tables are slow to load

    if re.fullmatch(r"[a-zA-Z]{2}([-_]\w+)?|[a-z]{3}_[A-Z][a-z]{3}", suffix):
        return suffix.lower() not in NOT_LANGUAGES and language_of(suffix) is not None
    return bool(data.source_lang and fit(suffix, data.source_lang))  # most suffixes of three letters are some code
