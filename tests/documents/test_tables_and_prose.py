"""Filling tables, workbooks, Markdown and plain paragraphs."""

import csv
import io
import random
import re
import zipfile

import openpyxl
import pytest
from markdown_it import MarkdownIt
from openpyxl.chart import BarChart, Reference
from openpyxl.styles import Font

from regraft.base.errors import InputError
from regraft.config.read_options import ReadOptions
from regraft.documents.markdown import Markdown
from regraft.documents.paragraphs import Paragraphs
from regraft.documents.table import Table
from regraft.documents.workbook import Workbook
from regraft.realtext.translation import Translation
from shouting import shout
from writers import sheet_xml, text_cell

KINDS = {"csv": Table, "tsv": Table, "xlsx": Workbook, "md": Markdown, "txt": Paragraphs}


@pytest.fixture
def opened(tmp_path):
    def opened(kind, content, **keys):
        path = tmp_path / f"document.{kind}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        keys = {"source_lang": "en", "target_lang": "cs"} | keys
        return KINDS[kind](path, ReadOptions(format=kind, **keys))

    return opened


def places(document):
    return [(message.line, message.text) for message in document.messages]


def filled(document, translate=shout):
    return document.filled([Translation(translate(message.text), 1.0) for message in document.messages])


@pytest.mark.parametrize(
    ("kind", "before", "after", "keys"),
    [
        ("csv", "id,en,cs\n1,a,\n2,b,kept\n\n3,,\n4,c", "id,en,cs\n1,a,A\n2,b,kept\n\n3,,\n4,c,C", {}),
        ("csv", '\ufeffcs;en\r\n ;"a;\r\n""b"""\r\n', '\ufeffcs;en\r\n "A;\r\n""B""";"a;\r\n""b"""\r\n', {}),
        ("csv", '"en","cs"\r"a",""\r', '"en","cs"\r"a","A"\r', {}),
        ("csv", "Title\n\nkey,English\nk,Name: \nl,\n", "Title\n\nkey,English,cs\nk,Name: ,NAME: \nl,,\n", {}),
        ("csv", "sep=|\nen\na, b\n", "sep=|\nen|cs\na, b|A, B\n", {}),
        ("csv", "a\nb\n", "a,A\nb,B\n", {}),
        ("csv", "source\na\n", "source,target\na,A\n", {"source_lang": None, "target_lang": None}),
        ("csv", "en,cs,set\na,,x\nb,,y\n", "en,cs,set\na,A,x\nb,,y\n", {"where": {"set": ["x"]}}),
        ("csv", 'en,cs\n"a "b" c",\nd,\n', 'en,cs\n"a "b" c",\nd,D\n', {"skip_bad_rows": True}),
        ("csv", "source,target,src_lang\n,b,cs\nb,,cs\nc,,en", "source,target,src_lang\n,b,cs\nb,,cs\nc,C,en", {}),
        (
            "tsv",
            'k\t5" disk\t\nl\tb\tx\n',
            'k\t5" disk\t5" DISK\nl\tb\tx\n',
            {"source_column": "2", "target_column": "3"},
        ),
        ("csv", "", "", {}),
    ],
    ids=range(12),
)
def test_a_table_gets_its_missing_targets_and_keeps_every_other_byte(opened, kind, before, after, keys):
    assert filled(opened(kind, before, **keys)).decode() == after


@pytest.mark.parametrize(("encoding", "mark"), [("cp1250", ""), ("utf-16-be", "\ufeff")])
def test_a_table_keeps_its_encoding(opened, encoding, mark):
    document = opened("tsv", f"{mark}en\tcs\nž\t\n".encode(encoding), encoding=encoding)
    assert filled(document).decode(encoding) == f"{mark}en\tcs\nž\tŽ\n"


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_filled_table_is_what_the_csv_module_writes(opened, quoting):
    def written(rows):
        csv.writer(file := io.StringIO(), quoting=quoting).writerows([("en", "cs", "note"), *rows])
        return file.getvalue()

    rng = random.Random(0)
    texts = ["x" + "".join(rng.choices("ab\",; \n\r\t'", k=rng.randint(0, 5))) for _ in range(200)]
    document = opened("csv", written((text, "", text) for text in texts))
    assert filled(document).decode() == written((text, text.upper(), text) for text in texts)


def test_a_translation_does_not_become_a_formula(opened):
    translations = {"a": "=1+1", "b": "@SUM(A1)", "- c": "- d"}
    document = opened("csv", "en,cs\na,\nb,\n- c,\n")
    assert filled(document, translations.get) == b"en,cs\na,'=1+1\nb,'@SUM(A1)\n- c,- d\n"


def test_a_workbook_changes_only_in_its_empty_targets(opened):
    book = openpyxl.Workbook()
    book.active.append(["About", 3])
    book.active.add_chart(chart := BarChart())
    chart.add_data(Reference(book.active, 2, 1))
    sheet = book.create_sheet("Texts")
    for row in [["en", "cs", "n"], ["=a", None, "=LEN(B2)"], ["b", "kept"], ["Part"], ["c\n_x005F_x0041_ "], [7]]:
        sheet.append(row)
    sheet["A2"].data_type, sheet["B2"].font, sheet["A5"].font = "s", Font(italic=True), Font(bold=True)
    sheet.merge_cells("A4:B4")
    book.calculation.fullCalcOnLoad = None
    book.save(before := io.BytesIO())

    document = opened("xlsx", before.getvalue())
    assert places(document) == [(2, "=a"), (5, "c\n_x0041_ ")]
    assert sum(document.skipped.values()) == 3
    after = io.BytesIO(filled(document, lambda text: text.replace("a", "A")))
    sheet = openpyxl.load_workbook(after)["Texts"]
    assert [cell.value for cell in sheet["B"]] == ["cs", "=A", "kept", None, "c\n_x005F_x0041_ ", None]
    assert (sheet["B2"].data_type, sheet["C2"].data_type) == ("s", "f")
    assert sheet["B2"].font.italic and sheet["B5"].font.bold
    old, new = zipfile.ZipFile(before), zipfile.ZipFile(after)
    assert old.namelist() == new.namelist()
    changed = {name for name in old.namelist() if old.read(name) != new.read(name)}
    assert changed == {"xl/worksheets/sheet2.xml", "xl/workbook.xml"}
    assert b"fullCalcOnLoad" not in old.read("xl/workbook.xml") and b'fullCalcOnLoad="1"' in new.read("xl/workbook.xml")
    assert not opened("xlsx", after.getvalue()).messages


def test_a_sheet_gets_a_column_that_every_reader_sees(opened):
    book = openpyxl.Workbook()
    for row in [["English"], ["a", "a note"]]:
        book.active.append(row)
    book.save(before := io.BytesIO())
    after = openpyxl.load_workbook(io.BytesIO(filled(opened("xlsx", before.getvalue()))), read_only=True)
    assert list(after.active.values) == [("English", None, "cs"), ("a", "a note", "A")]


def test_a_formula_is_not_written_over_and_a_signed_workbook_is_refused(opened, tmp_path):
    rows = f'<row>{text_cell("en")}{text_cell("cs")}</row><row>{text_cell("a")}<c t="str"><f>""</f><v/></c></row>'
    path = sheet_xml(tmp_path / "a.xlsx", rows)
    assert not opened("xlsx", path.read_bytes()).messages
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("_xmlsignatures/sig1.xml", "<Signature/>")
    with pytest.raises(InputError, match="is signed"):
        opened("xlsx", path.read_bytes())


MARKDOWN = """\
---
slug: kept
---
# a *title* {#kept}

> [!NOTE]
> some **bold
> words** and `kept`,\\
> a [link](kept "kept") or [label] ![kept](kept.png) <https://example.org/kept> &amp; <b class="kept">more</b>[^kept]

- [x] item
  1. inner<kbd>kept</kbd>

| one | two |
|-----|----:|
| a \\| b | `kept` |

```sh
kept
```

    kept

<div translate="no">kept</div>

[label]: kept
[^kept]: a note
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_markdown_changes_only_in_its_prose(opened, line_end):
    before = MARKDOWN.replace("\n", line_end)
    document = opened("md", before)
    assert places(document)[:2] == [(4, "a <g1>title</g1>"), (7, "some <g1>bold words</g1> and <x3/>,")]
    assert filled(document, str).decode() == before
    prose = r"\b(a|title(?=\*)|some|bold|words|and|link|or|more|item|inner|one|two|b(?= \|)|note)\b"
    after = re.sub(prose, lambda word: word[0].upper(), MARKDOWN).replace("BOLD\n> ", "BOLD ")
    assert filled(document).decode() == after.replace("[label] ", "[LABEL][label] ").replace("\n", line_end)


@pytest.mark.parametrize(
    ("before", "translation", "html"),
    [
        ("a", "1. ledna", "<p>1. ledna</p>"),
        ("a", "# x", "<p># x</p>"),
        ("a", "*x* <b> [y](z)", "<p>*x* &lt;b&gt; [y](z)</p>"),
        ("**a** b", "x<g1> y </g1>z", "<p>x <strong>y</strong> z</p>"),
        ("_a_ b", "猫<g1>犬</g1>猫", "<p>猫<em>犬</em>猫</p>"),
        ("a [b](c)", "x!<g1>y</g1>", '<p>x!<a href="c">y</a></p>'),
        ("a `b`", "x ", "<p>x<code>b</code></p>"),
        ("|a|\n|-|", "x|y", "<th>x|y</th>"),
    ],
)
def test_a_translation_adds_no_markup_and_loses_none(opened, before, translation, html):
    after = filled(opened("md", before), lambda _: translation).decode()
    assert html in MarkdownIt().enable("table").render(after)


PROSE = """\
A title
=======

  The first paragraph is wrapped
over three lines of about thirty
letters.
- An item of a list is wrapped
  with a margin.
- Another

Regards,
Ann
"""


def test_paragraphs_are_joined_and_wrapped_again(opened):
    document = opened("txt", PROSE)
    assert places(document) == [
        (1, "A title"),
        (4, "The first paragraph is wrapped over three lines of about thirty letters."),
        (7, "An item of a list is wrapped with a margin."),
        (9, "Another"),
        (11, "Regards,"),
        (12, "Ann"),
    ]
    assert filled(document, str).decode() == PROSE
    assert filled(document).decode() == PROSE.upper()


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        ("csv", "key,text\nk,a\n", r"first row is 1: 'key', 2: 'text'\. Set data\.source_column and data\.target_c"),
        ("csv", "de,cs\na,\n", "none of the columns 1: 'de', 2: 'cs' fits the language en"),
        ("xlsx", "en,cs\n", "does not load as xlsx"),
        ("md", "a\n\n" + "b " * 20_000, "line 3: over 20,000 characters"),
    ],
    ids=range(4),
)
def test_a_file_that_cannot_be_filled_is_refused(opened, kind, content, message):
    with pytest.raises(InputError, match=message):
        opened(kind, content)
