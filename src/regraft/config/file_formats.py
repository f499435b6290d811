"""The formats in which pairs are read. A new one is a module in `regraft.formats`, and a line here."""

from typing import NamedTuple


class FileFormat(NamedTuple):
    reader: str
    """`MODULE.FUNCTION` in `regraft.formats`. It is imported on use, because some parsers are slow to load."""
    suffixes: tuple[str, ...] = ()
    has_columns: bool = False


FORMATS = {
    "lines": FileFormat("lines.read_line_pairs"),
    "tsv": FileFormat("delimited.read_delimited", (".tsv", ".tab", ".txt"), has_columns=True),
    "csv": FileFormat("delimited.read_delimited", (".csv",), has_columns=True),
    "xlsx": FileFormat("workbook.read_workbook", (".xlsx", ".xlsm"), has_columns=True),
    "json": FileFormat("json_files.read_json", (".json",), has_columns=True),
    "jsonl": FileFormat("json_files.read_json", (".jsonl", ".ndjson"), has_columns=True),
    "parquet": FileFormat("arrow.read_parquet", (".parquet",), has_columns=True),
    "tmx": FileFormat("tmx.read_tmx", (".tmx",)),
    "tbx": FileFormat("tbx.read_tbx", (".tbx",)),
    "xliff": FileFormat("xliff.read_xliff", (".xliff", ".xlf", ".sdlxliff", ".mqxliff", ".mxliff")),
    "po": FileFormat("po.read_po", (".po",)),
    "catalogues": FileFormat("catalogues.read_catalogues", (".arb", ".xml", ".properties", ".ftl")),
    "dataset": FileFormat("arrow.read_saved", has_columns=True),
}
