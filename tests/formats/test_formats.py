import bz2
import datetime
import gzip
import json
import lzma
import os
import random
import re
import subprocess
import sys
import zipfile
from types import SimpleNamespace

import openpyxl
import pandas
import pytest

from hub import serving
from regraft.base.errors import InputError
from regraft.cli import main
from regraft.corpus.store import read_pairs
from regraft.formats import hub, text, workbook
from regraft.formats.entry import DEEPEST, LONGEST_RECORD
from runs import read_record
from toy import toy_pairs
from writers import BOMB, CANNOT_HOLD, LONG, WRITERS, entries, pairs_in, records, sheet_xml, text_cell

AWKWARD = [
    *"\"'\t\n\r,;|\\<>&#=\u2028\x85\xa0 ž猫😀",
    *['""', "NA", "null", "007", "1.50", "TRUE", "</seg>", "&amp;", "\\n", "en", "msgid", "a b", "=1+1"],
]
PAIRS = [("a b", "ž"), ("c", "d e")]
WORDS = "Yes\tAno\nA dog.\tPes.\nEnglish\tCzech\nA cat.\tKočka.\n"
WORDFAST = (
    "%20240105\t%User ID\t%TU=2\t%EN-US\t%Wordfast TM\t%CS-CZ\t%---\n"
    "20240101\tAB\t0\tEN-US\ta b\tCS-CZ\tž\n20240102\tAB\t0\tEN-US\tc\tCS-CZ\td e\n"
)


@pytest.mark.parametrize("name", WRITERS)
def test_any_pairs_come_back_the_same_and_aligned(tmp_path, monkeypatch, name):
    monkeypatch.setattr(text, "CHUNK", 61)
    parts = [part for part in AWKWARD if part not in CANNOT_HOLD.get(name, "")]
    for seed in range(15):
        rng = random.Random(seed)
        texts = ["".join(rng.choices(parts, k=rng.randint(1, 6))).strip() or "x" for _ in range(120)]
        pairs = list(zip(texts[::2], texts[1::2], strict=True))
        WRITERS[name](tmp_path / name, pairs)
        assert pairs_in(tmp_path / name) == pairs, seed


@pytest.mark.parametrize("suffix", text.OPENERS)
def test_compression_changes_nothing_and_a_cut_file_is_refused(tmp_path, suffix):
    for name in ("comma.csv", "quoted.tsv", "array.json", "nested.jsonl", "memory.tmx", "catalogue.po", "lines.en"):
        plain, packed = tmp_path / name, tmp_path / (name + suffix)
        WRITERS[name](plain, PAIRS)
        if suffix == ".zip":
            with zipfile.ZipFile(packed, "w") as archive:
                archive.write(plain, name)
        else:
            module = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": text.zstd}[suffix]
            packed.write_bytes(module.compress(plain.read_bytes()))
        plain.unlink()
        assert pairs_in(packed) == PAIRS
        packed.write_bytes(packed.read_bytes()[:-5])
        with pytest.raises(InputError, match=f"not a whole {suffix} file"):
            pairs_in(packed)


@pytest.mark.parametrize(
    "source",
    [b"a\nb", b"a\r\nb\r\n", b"a\rb\r", b"\xef\xbb\xbfa\nb\n", b"a\n\xef\xbb\xbfb\n", b"a \n\tb\n", b"a\nb\n\n \n"],
)
def test_ways_of_saving_lines_give_the_same_pairs(saved, source):
    saved("a.b.cs", "x\ny\n")
    path = saved("a.b.en", source)
    assert pairs_in(path) == pairs_in(path.with_suffix("")) == [("a", "x"), ("b", "y")]


def test_blank_lines_keep_their_place(saved):
    saved("a.cs", "x\n\nz\n\n\n")
    read = [entry[:3] for entry in entries(saved("a.en", "\n\nc\nd\n\n"))]
    assert read == [(1, "", "x"), (2, "", ""), (3, "c", "z"), (4, "d", "")]


@pytest.mark.parametrize(
    ("name", "content", "keys"),
    [
        ("a.csv", "\ufeff EN , cs_CZ \r\na b,ž\r\n\r\nc,d e\r\n,\r\n", {}),
        ("a.csv", "sep=;\nen;cs\na b;ž\nc;d e;;\n", {}),
        ("a.csv", "Glossary\nMade on,Monday\n\nčeština,English (US)\nž,a b\nd e,c", {}),
        ("a.csv", "English notes,text_en,Czech translation\n1,a b,ž\n2,c,d e", {}),
        ("a.csv", "Source text|Translation\na b|ž\nSource text|Translation\nc|d e", {}),
        ("a.csv", 'en, cs\r"a b", "ž"\rc, d e\r', {}),
        ("a.csv", "cs-SK,cs,en\n1,ž,a b\n2,d e,c", {}),
        ("a.csv", "q,r,s\n1,ž,a b\n2,d e,c", {"source_column": "S", "target_column": "2"}),
        ("a.csv", "en,cs,set\na b,ž,One\nx,y,two\nc,d e,3", {"where": {"set": ["one", "3"]}}),
        ("a.csv", "en,cs\na b,ž\nx,y,z\nc,d e", {"skip_bad_rows": True}),
        ("a.csv", "en,cs\na b,ž\nc,d e".encode("cp1250"), {"encoding": "cp1250"}),
        ("a.txt", "en\tcs\r\na b\tž\r\nc\td e".encode("utf-16"), {"encoding": "utf-16"}),
        ("a.tsv", "1\ta b\t7\tž\n2\tc\t8\td e\n", {}),
        ("a.txt", "a b\tž\tCC-BY (Ann)\nc\td e\tCC-BY (Bo)\n", {}),
        ("a.tsv", "ž\ta b\nd e\tc\n", {"source_column": "2"}),
        ("a.tsv", '"en"\t"cs"\n"a b"\t"ž"\n"c"\t"d e"\n', {}),
        ("a.txt", "en;cs\na b;ž\nc;d e\n", {}),
        ("a.jsonl", '# made today\n{"en": "a b", "cs": "ž"}\n{"cs": "d e", "en": "c"}', {"skip_bad_rows": True}),
        ("a.json", '{"en": {"0": "a b", "1": "c"}, "cs": {"0": "ž", "1": "d e"}}', {}),
        ("a.json", '{"en": ["a b", "c"], "cs": ["ž", "d e"]}\n', {}),
        ("a.data", "a b ž\n".replace(" ž", "~ž") + "c~d e", {"format": "tsv", "delimiter": "~"}),
        ("a.jsonl", '\ufeff{"en": "a b", "cs": "ž", "n": NaN}\r\n\r\n{"cs": ["d e", "f"], "en": "c"}', {}),
        ("a.jsonl", '[{"en": "a b", "cs": "ž"},\n{"cs": "d e", "en": "c"}]', {}),
        ("a.json", '{\n"en": "a b",\n"cs": "ž"\n}\n{\n"cs": "d e", "en": "c"}', {}),
        ("a.json", json.dumps({"dev": records([("x", "y")]), "train": records(PAIRS)}), {"subset": "train"}),
        ("a.jsonl", '{"en": "a b", "cs": "ž"}\n{"en":\n{"cs": "d e", "en": "c"}', {"skip_bad_rows": True}),
        ("a.txt", WORDFAST, {"source_column": "5", "target_column": "7", "header": True}),
        ("a.csv", "Made by,Ann\nen,cs\na b,ž\nc,d e", {"header": True}),
        ("a.csv", "en,cs\na b,ž\nx,#N/A\n#WERT!,y\nz,#DIV/0!\nc,d e", {}),
        ("a.csv", "\n" * 200 + "en;cs" + ";" * 20_000 + "\na b;ž\nc;d e", {}),
    ],
    ids=range(30),
)
def test_tables_and_records_as_people_save_them(saved, name, content, keys):
    assert pairs_in(saved(name, content), **keys) == PAIRS


@pytest.mark.parametrize(
    ("bad", "count"),
    [
        ('"Press "Go" now",x\n', 1),
        ('"never closed,x\n', 1),
        ('"two\nlines, "in" one",x\n', 2),
        ('"two "lines"\nin one",x\n', 2),
        ("a\rb,x\n", 1),
    ],
)
@pytest.mark.parametrize("last", ["c,d e\n", '"c","d e"\n'])
def test_a_misplaced_quote_costs_only_its_own_lines(saved, bad, count, last):
    read = entries(saved("a.csv", f"en,cs\n{bad}a b,ž\n{last}"), skip_bad_rows=True)
    assert [entry.skipped for entry in read[:-2]] == ["bad row"] * count
    assert [entry[:4] for entry in read[-2:]] == [(2 + count, *PAIRS[0], ""), (3 + count, *PAIRS[1], "")]


def test_a_pair_that_looks_like_a_header_is_kept_when_the_config_says_so(saved):
    assert len(pairs_in(saved("a.tsv", WORDS), header=False)) == 4


def test_passing_over_a_column_with_words_gives_a_warning(saved, caplog):
    pairs_in(saved("a.txt", "1\ta b\tž\n"))
    assert not caplog.text
    pairs_in(saved("a.txt", "a b\tž\tCC-BY 2.0 (Ann)\n"))
    assert "Column 1 is read as en and column 2 as cs" in caplog.text


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
def test_rows_that_state_their_languages_are_read_by_them(tmp_path, name):
    rows = [("ž", "a b", "cs", "en-US"), ("x", "y", "en", "de"), ("c", "d e", "English", "")]
    frame = pandas.DataFrame(rows, columns=["source", "target", "source_lang", "targetLanguage"])
    frame.to_csv(tmp_path / "a.csv")
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    frame.to_parquet(tmp_path / "a.parquet")
    assert pairs_in(tmp_path / name) == PAIRS
    assert entries(tmp_path / name)[1].skipped == "other languages"


def test_a_row_in_the_other_direction_is_not_swapped_away_from_its_references(saved):
    path = saved("a.csv", "source,target,source_lang,other\na b,ž,en,z\nd e,c,cs,k\n")
    assert pairs_in(path) == PAIRS
    assert [entry.skipped for entry in entries(path, reference_columns=["other"])] == ["", "other languages"]


def test_a_list_that_the_file_lacks_is_named(saved):
    with pytest.raises(InputError, match=r"data\.subset: .* has no list trian\. Did you mean train"):
        entries(saved("a.json", json.dumps({"train": records(PAIRS), "test": records(PAIRS)})), subset="trian")


def test_a_column_of_row_numbers_is_not_indonesian(saved):
    assert pairs_in(saved("a.csv", "id,english,indonesian\n1,dog,anjing\n"), "en", "id") == [("dog", "anjing")]
    assert pairs_in(saved("b.csv", "id,en\nanjing,dog\n"), "en", "id") == [("dog", "anjing")]


@pytest.mark.parametrize(
    ("content", "pairs", "warns"),
    [
        ('"Go\t„Jdi\nnow"\tteď“\n', [('"Go', "„Jdi"), ('now"', "teď“")], False),
        ('"Who?" "Me."\t"Kdo?" "Já."\n"No."\t"Ne."\n', [('"Who?" "Me."', '"Kdo?" "Já."'), ('"No."', '"Ne."')], False),
        ('Yes.\tAno.\n"No."\t„Ne.“\n', [("Yes.", "Ano."), ('"No."', "„Ne.“")], True),
        ('Yes.\tAno.\n"Say ""no"""\tNe.\n', [("Yes.", "Ano."), ('Say "no"', "Ne.")], False),
        ('Yes.\tAno.\nNo.\t"Ne\nne."\n', [("Yes.", "Ano."), ("No.", "Ne\nne.")], False),
        ('Yes.\tAno.\n"No, no."\tNe.\n', [("Yes.", "Ano."), ("No, no.", "Ne.")], False),
    ],
    ids=["open quote", "dialogue", "ambiguous", "doubled", "line break", "Excel's commas"],
)
def test_the_style_of_a_tsv_file_is_found(saved, caplog, content, pairs, warns):
    assert pairs_in(saved("a.tsv", content)) == pairs
    assert ("data.quoting=true" in caplog.text) == warns


def test_a_workbook_gives_its_fitting_sheet_and_its_cells_as_typed(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet("Pairs")
    for row in [[], [None, "en", "cs"], [None, 7, 0.1], [None, True, datetime.datetime(2020, 1, 2)], [None, "NA"]]:
        sheet.append(row)
    book.save(path := tmp_path / "a.xlsx")
    assert [entry[:3] for entry in entries(path)] == [(3, "7", "0.1"), (4, "TRUE", "2020-01-02"), (5, "NA", "")]
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(InputError, match=r"has the sheets Pairs, Pairs Copy\. Choose one with data\.subset"):
        entries(path)
    assert len(entries(path, subset="Pairs Copy")) == 3


REFUSED = [
    ("a.en", "a\nb\nc\n", r"a\.en has 3 lines and .*a\.cs has 2\."),
    ("a.en", "a\n\nb\n", r"a\.en has 3 lines"),
    ("a.en", b"a\n\xe8\n", r"a\.en, line 2: not UTF-8.*data\.encoding"),
    ("a.en", "a\nb\n".encode("utf-16")[:-1], r"line 2: not utf-16-le"),
    ("a.en", "a\nb\n".encode("utf-16-le"), r"line 1: has a NUL.*data\.encoding"),
    ("a.en", f"a\n{LONG}\n", "line 2: over 1,000,000 characters"),
    ("a.csv", 'en,cs\na,b\n"c,d\ne,f\n', "line 3: a quote or a CR is out of place"),
    ("a.csv", 'en,cs\n"' + "x\n" * LONGEST_RECORD, "line 2: .*1,000,000"),
    ("a.csv", "en,cs\na,b\nc, or d,e\n", r"line 3: 3 cells, where the first row has 2.*data\.skip_bad_rows"),
    ("a.csv", "en,de\na,b\n", r"none of the columns 1: 'en', 2: 'de' fits the language cs.*data\.target_column"),
    ("a.csv", "de,fr\na,b\n", "none of the columns 1: 'de', 2: 'fr' fits the language en"),
    ("a.csv", "en,cs,Czech\na,b,c\n", "2: 'cs', 3: 'Czech' all fit"),
    ("a.csv", "key,before,after\na,b,c\n", "no header names en and cs"),
    ("a.csv", "Glossary\nen,de\na,b\n", "none of the columns 1: 'en', 2: 'de' fits"),
    ("a.tsv", "pets\tA dog.\tPes.\n", r"first row is 1: 'pets', 2: 'A dog\.', 3: 'Pes\.'\. Set data\.source_column"),
    ("a.tsv", "https://example.org/1\tA dog.\tPes.\n", "no header names en and cs"),
    ("a.tsv", WORDS, r"line 3 may be a header.*first row is 1: 'Yes', 2: 'Ano'\. Set data\.header"),
    ("a.txt", WORDFAST, "no header names en and cs"),
    ("a.txt", WORDFAST.partition("\n")[2], "5: 'a b', 6: 'CS-CZ', 7: 'ž'.*data.source_column"),
    ("a.tsv", "en\ta.\tcs\tž.\ncs\td e.\ten\tc.\n", "1: 'en', 2: 'a.', 3: 'cs'.*data.source_column"),
    ("a.csv", ",".join(f"c{n}" for n in range(100_000)), "100,000 columns or fields, and the limit is 2,000"),
    ("a.json", json.dumps({f"key{n}": "text" for n in range(3000)}), "3,000 columns or fields"),
    ("a.json", r'[{"en": "a", "cs": "b\ude00"}]', "line 1: .*surrogate"),
    ("a.txt", "just text\n", "has one column"),
    ("a.tsv", 'a 5" disk\tb\n"c ""d"""\te\n', r"quotes are text in line 1, .* in line 2\. Set data\.quoting"),
    ("a.jsonl", '{"en": "a", "cs": "b"}\n{"en": "a",\n', "line 2: not valid JSON"),
    ("a.jsonl", r'{"en": "a", "cs": "\ud800"}', "line 1: .*surrogate"),
    ("a.json", r'[{"en": "a", "cs": "\ud800"}]', "line 1: .*surrogate"),
    ("a.jsonl", '{"en": ["a"], "cs": "b"}', "line 1: a side is not text"),
    ("a.jsonl", '{"en": ' + "[" * 50_000, f"nested over {DEEPEST} deep"),
    ("a.json", "[" * 50_000, f"line 1: .*nested over {DEEPEST} deep|not a record"),
    ("a.json", '[{"en": ' + "[" * 50_000, f"nested over {DEEPEST} deep"),
    ("a.json", '[{"en": "a", "cs": "b"},\n{"en" "c"}]', "line 2: not valid JSON"),
    ("a.json", '[{"en": "a", "cs": "b"},\n', "not valid JSON"),
    ("a.json", f'[\n{{"en": "{LONG}"}}]', "line 2: a record of over"),
    ("a.json", json.dumps({"a": records(PAIRS), "b": records(PAIRS)}), r"has the lists a and b.*data\.subset"),
    ("a.parquet", "en,cs\n", "does not load as Parquet"),
    ("a.xlsx", "en,cs\n", "does not load as xlsx"),
    ("a.ods", "", r"names neither a format nor one of your languages\. Set data\.format"),
]


@pytest.mark.parametrize(("name", "content", "message"), REFUSED, ids=range(len(REFUSED)))
def test_a_bad_file_is_refused_with_its_place_and_a_remedy(saved, name, content, message):
    saved("a.cs", "x\ny\n")
    with pytest.raises(InputError, match=message):
        entries(saved(name, content))


def test_a_workbook_with_entities_is_refused(tmp_path):
    with pytest.raises(InputError, match="declares entities"):
        entries(sheet_xml(tmp_path / "a.xlsx", "<row/>", prolog=BOMB))


def test_a_sheet_gives_each_kind_of_cell_and_counts_failed_formulas(tmp_path):
    targets = [
        text_cell("_xD83D__xDE00_ _x005F_x000D_"),
        '<c t="inlineStr"><is><r><t>漢</t></r><r><t>字</t></r><rPh><t>かんじ</t></rPh></is></c>',
        '<c t="str"><f>A1</f><v>saved</v></c><c r="XFD4" s="0"/>',
        '<c t="e"><f>NA()</f><v>#N/A</v></c>',
        "<c><f>A1</f><v/></c>",
    ]
    rows = "".join(f"<row>{text_cell('a')}{target}</row>" for target in targets)
    read = entries(sheet_xml(tmp_path / "a.xlsx", f'{rows}<row r="1048576"><c s="0"/></row>'))
    assert [entry.target for entry in read[:3]] == ["😀 _x000D_", "漢字", "saved"]
    assert [(entry.line, entry.skipped) for entry in read[3:]] == [(row, "formula without a result") for row in (4, 5)]


def test_a_huge_cell_is_refused_before_it_is_read(tmp_path, monkeypatch):
    path = sheet_xml(tmp_path / "a.xlsx", f"<row>{text_cell(LONG)}</row>")
    with pytest.raises(InputError, match="row 1: over 1,000,000 characters"):
        entries(path)
    monkeypatch.setattr(workbook, "LONGEST_ELEMENT", 100_000)
    with pytest.raises(InputError, match="a row or text of over 100,000 bytes"):
        entries(path)


def test_a_saved_data_set_gives_the_split_for_its_use_and_only_its_own_files(tmp_path):
    import datasets

    splits = {"train": PAIRS, "validation": PAIRS[:1]}
    saved = datasets.DatasetDict({name: datasets.Dataset.from_list(records(pairs)) for name, pairs in splits.items()})
    saved.save_to_disk(folder := tmp_path / "[a] set", num_shards={"train": 2})
    assert pairs_in(folder) == PAIRS
    assert pairs_in(folder, key="data.dev") == pairs_in(folder, split="validation") == PAIRS[:1]
    with pytest.raises(InputError, match=r"has no split test\. Set data\.test\.split to one of train, validation"):
        entries(folder, key="data.test")
    state = folder / "validation" / "state.json"
    state.write_text(state.read_text().replace("data-00000-of-00001", "../train/data-00000-of-00002"))
    with pytest.raises(InputError, match="not in that folder"):
        entries(folder, key="data.dev")


def test_a_data_set_on_the_hub_is_fetched_at_one_commit(run_steps, monkeypatch, capsys):
    import datasets

    card, requested = {"configs": [{"data_files": [{"path": "en-el/*"}]}]}, []
    info = SimpleNamespace(sha="c0ffee", card_data=SimpleNamespace(to_dict=lambda: card))
    rows = datasets.Dataset.from_list([{"translation": {"en": en, "el": el}} for en, el in toy_pairs(30)])

    def load_dataset(*arguments, revision):
        requested.append((*arguments, revision))
        return {"train": rows.select(range(20)), "other": rows.select(range(20, 30))}

    monkeypatch.setattr(hub.HfApi, "dataset_info", lambda _, name, revision: requested.append(revision) or info)
    monkeypatch.setattr(datasets, "load_dataset", load_dataset)
    settings = "data.subset=en-el", "data.revision=v1", "data.test.split=other"
    folders = run_steps("corpus", *settings, train="hf:some/books", test="hf:some/books")
    assert requested == ["v1", ("some/books", "en-el", "c0ffee")] * 2
    assert list(read_pairs(folders["corpus"] / "test.jsonl")) == toy_pairs(30)[20:]
    assert read_record(folders["fetch"] / "stats.json")["revisions"]["data.train"] == "c0ffee"

    card["configs"][0]["data_files"].append({"path": "file:///somewhere/else.csv"})
    with pytest.raises(SystemExit):
        run_steps("corpus", train="hf:other/books")
    assert "takes files from file:///somewhere/else.csv" in capsys.readouterr().err


def test_the_real_library_reads_a_subset_and_a_split_at_a_revision(tmp_path, monkeypatch):
    files = {f"{subset}.jsonl": json.dumps({"en": subset, "cs": "ž"}).encode() for subset in ("first", "second")}
    configs = [{"config_name": name[:-6], "data_files": [{"split": "extra", "path": name}]} for name in files]
    with serving("some/books", {"configs": configs}, files) as (address, requested):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        command = [sys.executable, "-m", "regraft", "preview", "hf:some/books", "--source-lang=en", "--target-lang=cs"]
        preview = subprocess.run(
            [*command, "data.subset=second", "data.split=extra", "data.revision=v1"],
            env=environment | {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path), "NO_PROXY": "127.0.0.1"},
            capture_output=True,
            text=True,
        )
    assert preview.stdout == '{"source": "second", "target": "ž"}\n', preview.stderr
    assert next(path for path in requested if "books" in path) == "/api/datasets/some/books/revision/v1"


def test_preview_prints_the_pairs_before_cleaning(saved, capsys):
    path = saved("a [1].csv", "en,cs,n\nž,ž,1\nb,,1\nc,d,2\n".encode("cp1250"))
    arguments = ["preview", str(path), "--source-lang", "en", "data.where.n=1", "--target-lang", "cs"]
    assert main([*arguments, "data.encoding=cp1250"]) == 0
    out, err = capsys.readouterr()
    assert out == '{"source": "ž", "target": "ž"}\n{"source": "b", "target": ""}\n'
    assert "2 pairs, read as csv (dropped: 1 not selected)" in err
    assert main(arguments) == 2
    assert re.search(r"line 2: not UTF-8.*data\.encoding", capsys.readouterr().err)
