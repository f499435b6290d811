"""Writes pairs of English and Czech in each format, as its usual tools do, and reads a file's pairs back."""

import csv
import io
import json
import zipfile
from xml.sax.saxutils import escape

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

from regraft.config.datasets import DataSet
from regraft.formats.entry import LONGEST_RECORD
from regraft.formats.locate import locate_set
from regraft.formats.reading import read_set

LONG = "x" * (LONGEST_RECORD + 200_000)
BOMB = "<!DOCTYPE tmx [<!ENTITY e0 'ha'>" + "".join(f"<!ENTITY e{n + 1} '{f'&e{n};' * 10}'>" for n in range(9)) + "]>"


def entries(path, source_lang="en", target_lang="cs", key="data.train", **keys):
    data = DataSet(key=key, path=str(path), source_lang=source_lang, target_lang=target_lang, **keys)
    return list(read_set(*locate_set(data, None)))


def pairs_in(path, *languages, **keys):
    return [(entry.source, entry.target) for entry in entries(path, *languages, **keys) if not entry.skipped]


def _text(path, text):
    path.write_bytes(text.encode())


def _xml(text):
    return escape(text, {"\r": "&#13;"})


def lines(path, pairs):
    for language, side in zip(("en", "cs"), zip(*pairs, strict=True), strict=True):
        _text(path.with_suffix(f".{language}"), "".join(f"{text}\n" for text in side))


def plain_tsv(path, pairs):
    _text(path, "".join(f"{source}\t{target}\n" for source, target in [("en", "cs"), *pairs]))


def _delimited(delimiter):
    def write(path, pairs):
        with path.open("w", encoding="utf-8", newline="") as file:
            rows = [("id", "Czech", "English"), *((row, cs, en) for row, (en, cs) in enumerate(pairs))]
            csv.writer(file, delimiter=delimiter).writerows(rows)

    return write


def xlsx(path, pairs):
    book = openpyxl.Workbook()
    for row in [("en", "cs"), *pairs]:
        book.active.append([text.replace("\r", "_x000D_") for text in row])
    for row in book.active.iter_rows():
        for cell in row:
            cell.data_type = "s"  # not a formula
    book.save(path)


def text_cell(text):
    return f'<c t="inlineStr"><is><t>{text}</t></is></c>'


def sheet_xml(path, rows, prolog="", after=""):
    """Write a workbook whose one sheet has the given XML for its rows."""
    openpyxl.Workbook().save(empty := io.BytesIO())
    root = '<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">'
    sheet = f"{prolog}{root}<sheetData>{rows}</sheetData>{after}</worksheet>"
    with zipfile.ZipFile(empty) as parts, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
        for name in parts.namelist():
            book.writestr(name, sheet if name.endswith("sheet1.xml") else parts.read(name))
    return path


def records(pairs):
    return [{"id": row, "translation": {"cs": cs, "en": en}} for row, (en, cs) in enumerate(pairs)]


def jsonl(path, pairs):
    _text(path, "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records(pairs)))


def json_array(path, pairs):
    _text(path, json.dumps([{"source": en, "target": cs} for en, cs in pairs]))


def json_under_a_key(path, pairs):
    _text(path, json.dumps({"version": {"of": [1]}, "data": records(pairs)}, indent=2))


def parquet(path, pairs):
    pq.write_table(pa.Table.from_pylist(records(pairs)), path, row_group_size=7)


def tmx(path, pairs):
    units = "".join(
        f'<tu><tuv xml:lang="cs-CZ"><seg>{_xml(cs)}</seg></tuv><tuv xml:lang="EN"><seg>{_xml(en)}</seg></tuv></tu>\n'
        for en, cs in pairs
    )
    head = '<?xml version="1.0" encoding="UTF-16"?>\n<!DOCTYPE tmx SYSTEM "tmx14.dtd">\n'
    path.write_bytes(f'{head}<tmx version="1.4"><header/><body>{units}</body></tmx>'.encode("utf-16"))


def _sides(pair):
    return f"<source>{_xml(pair[0])}</source><target>{_xml(pair[1])}</target>"


def xliff_1(path, pairs):
    units = "".join(f"<trans-unit>{_sides(pair)}</trans-unit>" for pair in pairs)
    file = f'<file source-language="en" target-language="cs"><body>{units}</body></file>'
    _text(path, f'<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2">{file}</xliff>')


def xliff_2(path, pairs):
    units = "".join(f"<unit><segment>{_sides(pair[::-1])}</segment></unit>" for pair in pairs)
    root = '<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="cs" trgLang="en-GB">'
    _text(path, f"{root}<file>{units}</file></xliff>")


def _po_string(text):
    return json.dumps(text, ensure_ascii=False)


def po(path, pairs):
    messages = (
        f'msgctxt "{row}"\nmsgid {_po_string(en)}\nmsgstr {_po_string(cs)}\n\n' for row, (en, cs) in enumerate(pairs)
    )
    _text(path, "".join(messages))


WRITERS = {
    "lines.en": lines,
    "plain.tsv": plain_tsv,
    "quoted.tsv": _delimited("\t"),
    "comma.csv": _delimited(","),
    "semicolon.csv": _delimited(";"),
    "book.xlsx": xlsx,
    "nested.jsonl": jsonl,
    "lines.json": jsonl,
    "array.json": json_array,
    "wrapped.json": json_under_a_key,
    "nested.parquet": parquet,
    "memory.tmx": tmx,
    "one.xlf": xliff_1,
    "two.xliff": xliff_2,
    "catalogue.po": po,
}
CANNOT_HOLD = {"lines.en": "\n", "plain.tsv": "\n\t"}
"""The characters that a sentence cannot have in each of these formats."""


def write_tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return root
