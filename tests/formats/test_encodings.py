"""One rule gives a file's encoding, whichever command reads it."""

import pytest

from regraft.base.errors import InputError
from regraft.config.compose import read_options
from regraft.config.read_options import ReadOptions
from regraft.documents.kinds import open_document
from regraft.formats.locate import locate_pairs
from regraft.formats.reading import read_set
from regraft.formats.text import read_lines

LANGUAGES = {"source_lang": "en", "target_lang": "cs"}
UNITS = "<trans-unit><source>café</source><target>že</target></trans-unit><trans-unit><source>é</source></trans-unit>"
FILES = {
    "tsv": "en\tcs\ncafé\tže\né\t\n",
    "po": 'msgid "" msgstr "Content-Type: text/plain; charset=DECLARED"\nmsgid "café" msgstr "že"\nmsgid "é" msgstr ""',
    "xliff": f'<?xml version="1.0" encoding="DECLARED"?><xliff><file>{UNITS}</file></xliff>',
}
"""Each has one pair to train on, and one source to translate."""


@pytest.fixture
def read_both_ways(tmp_path):
    def read_both_ways(kind, encoding, mark="", named=None, declared="UTF-8"):
        path = tmp_path / f"a.{kind}"
        path.write_bytes((mark + FILES[kind].replace("DECLARED", declared)).encode(encoding))
        options, files = locate_pairs(ReadOptions(path=str(path), encoding=named, **LANGUAGES))
        first, document = next(read_set(options, files)), open_document(kind, path, options)
        assert document.filled([None]) == path.read_bytes(), "a document keeps its encoding and its mark"
        return [first.source, first.target, *(message.text for message in document.messages)]

    return read_both_ways


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("stated", [{}, {"named": "cp1252", "declared": "cp1252"}], ids=["alone", "contradicted"])
def test_a_byte_order_mark_decides(read_both_ways, kind, encoding, stated):
    assert read_both_ways(kind, encoding, "\ufeff", **stated) == ["café", "že", "é"]


@pytest.mark.parametrize(
    ("kind", "encoding", "stated"),
    [
        ("tsv", "cp1250", {"named": "cp1250"}),
        ("tsv", "utf-16-le", {"named": "utf-16"}),
        ("po", "cp1250", {"declared": "cp1250"}),
        ("po", "cp1250", {"named": "cp1250", "declared": "UTF-8"}),
        ("xliff", "cp1250", {"declared": "cp1250"}),
        ("xliff", "utf-8", {"named": "cp1250", "declared": "UTF-8"}),
    ],
)
def test_without_a_mark_the_named_or_declared_encoding_holds(read_both_ways, kind, encoding, stated):
    assert read_both_ways(kind, encoding, **stated) == ["café", "že", "é"]


@pytest.mark.parametrize("kind", FILES)
def test_no_other_encoding_is_tried(read_both_ways, tmp_path, kind):
    with pytest.raises(InputError, match=r"line \d: .*not UTF-8"):
        read_both_ways(kind, "cp1250")
    with pytest.raises(InputError, match=r"line \d: not UTF-8"):
        open_document(kind, tmp_path / f"a.{kind}", ReadOptions(format=kind, **LANGUAGES))


@pytest.mark.parametrize(("text", "lines"), [("", []), ("a\nž\n", ["a", "ž"])])
def test_lines_lose_their_mark(tmp_path, text, lines):
    (tmp_path / "a").write_bytes(text.encode("utf-16"))
    assert list(read_lines(tmp_path / "a")) == lines


def test_options_are_read_from_overrides_without_an_experiment():
    options = read_options(["data.encoding=cp1250", "data.where.domain=law", "data.source_column=2"])
    assert options == ReadOptions(encoding="cp1250", where={"domain": ["law"]}, source_column="2")
    with pytest.raises(InputError, match=r"data\.encoding must be an encoding"):
        read_options(["data.encoding=rot13"])
