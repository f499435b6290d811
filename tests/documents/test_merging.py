"""`regraft translate -o OUT` where OUT exists: what people have put there stays, and its gaps are filled."""

import io
import os
import subprocess

import openpyxl
import pytest
from openpyxl.styles import Font

from shouting import before_and_after

TEMPLATE = r"""msgid ""
msgstr "Content-Type: text/plain; charset=UTF-8\n"

#: new.py:1
msgid "first"
msgstr ""

msgid "reviewed"
msgstr ""

msgctxt "menu"
msgid "reviewed"
msgstr ""

msgid "edited"
msgstr ""

msgid "a gap"
msgstr ""

msgid "done in the input"
msgstr "hotovo"

msgid "done in both"
msgstr "vstup"

msgid "cat"
msgid_plural "cats"
msgstr[0] ""
msgstr[1] ""

msgid "back again"
msgstr ""
"""
CATALOGUE = r"""# Our own header
msgid ""
msgstr ""
"Last-Translator: Q\n"
"Language: cs\n"
"Content-Type: text/plain; charset=UTF-8\n"
"Plural-Forms: nplurals=3; plural=(n == 1 ? 0 : n >= 2 && n <= 4 ? 1 : 2);\n"
«→
#: new.py:1
#, fuzzy
msgid "first"
msgstr "FIRST"
»
# Agreed with the team
msgid "reviewed"
msgstr "zkontro" "lováno"
«→
#, fuzzy
msgctxt "menu"
msgid "reviewed"
msgstr "REVIEWED"
»
#, fuzzy
msgid "edited"
msgstr "upraveno"

msgid "gone"
msgstr "pryč"

# A question
«→#, fuzzy
»msgid "a gap"
msgstr "«→A GAP»"

# A note
msgid "done in the input"
msgstr "«→hotovo»"

msgid "done in both"
msgstr "výstup"

«→# »msgid "cat"
«→# »msgstr "kočka"«→
#, fuzzy
msgid "cat"
msgid_plural "cats"
msgstr[0] "CAT"
msgstr[1] "CATS"
msgstr[2] "CATS"»

«#~ →»msgid "back again"
«#~ →»msgstr "zpět"
"""


@pytest.mark.parametrize(("line_end", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "cp1250")])
def test_a_catalogue_keeps_all_that_people_wrote(filled, model, capsys, line_end, encoding):
    marked = CATALOGUE.replace("\n", line_end).replace("UTF-8", encoding.removesuffix("-sig"))
    before, after = (text.encode(encoding) for text in before_and_after(marked))
    assert filled("a.po", TEMPLATE.encode(), into=before).decode(encoding) == after.decode(encoding)
    assert sorted(set(model.seen)) == ["a gap", "cat", "cats", "first", "reviewed"]
    counts = "3 already translated, 1 fuzzy, 1 only in the output, 1 translated differently in the input"
    assert counts in capsys.readouterr().err
    model.loaded = False
    assert filled("a.po", TEMPLATE.encode(), into=after) == after
    assert not model.loaded


@pytest.mark.slow
def test_msgfmt_accepts_a_merged_catalogue(filled):
    merged = filled("a.po", TEMPLATE, into=before_and_after(CATALOGUE)[0])
    subprocess.run(["msgfmt", "--use-fuzzy", "--check", "-o", os.devnull, "-"], input=merged, text=True, check=True)


def test_flags_name_the_line_of_the_input(filled, caplog):
    filled("a.po", 'msgid "a" msgstr ""\nmsgid "odd" msgstr ""\n', into='\n\n\n\nmsgid "a" msgstr "b"\n')
    assert "a.po, line 2: far too long" in caplog.text


def po(charset, *messages):
    header = f'msgid "" msgstr "Language: cs\\nContent-Type: text/plain; charset={charset}\\n"'
    return "\n\n".join([header, *messages])


def test_a_named_encoding_corrects_only_the_charset_that_the_input_states(filled):
    given, own = po("latin1", 'msgid "ž" msgstr ""').encode("cp1250"), 'msgid "ž" msgstr "č"'
    for before in po("UTF-8", own).encode(), po("latin1", own).encode("cp1250"):
        assert filled("a.po", given, "data.encoding=cp1250", into=before) == before


def test_a_new_message_that_the_output_cannot_hold_is_refused_before_the_model_loads(filled, model, capsys):
    before = po("latin1", 'msgid "a" msgstr "b"')
    assert filled("a.po", po("UTF-8", 'msgid "猫" msgstr ""'), into=before, status=2) == before
    assert "cannot hold the '猫'" in capsys.readouterr().err and not model.loaded


def test_overwrite_starts_anew(filled):
    assert filled("a.csv", "en\na\n", "--overwrite", into="en,cs\na,mine\n") == "en,cs\na,A\n"
    assert filled("a.md", "a\n", "--overwrite", into="mine\n") == "A\n"


def test_an_output_that_is_saved_during_the_work_stays(filled, model, tmp_path, capsys):
    def translate_while_someone_saves(text):
        (tmp_path / "out-a.csv").write_text("en,cs\na,mine\nb,\n")
        return text.upper()

    model.translate = translate_while_someone_saves
    assert filled("a.csv", "en\na\nb\n", into="en,cs\na,\nb,\n", status=2) == "en,cs\na,mine\nb,\n"
    assert "was saved by someone else" in capsys.readouterr().err
    model.loaded = False
    assert filled("a.csv", "en\na\nb\n", into="en,cs\na,mine\nb,\n") == "en,cs\na,mine\nb,B\n"
    assert not model.loaded


NEW = '<target state="needs-review-translation" state-qualifier="mt-suggestion">{}</target>'.format


def unit(name, source, rest=""):
    return f'<trans-unit id="{name}"><source>{source}</source>{rest}</trans-unit>'


def xliff(*parts, original="app"):
    body = "".join(f"\n  {part}" for part in parts)
    return f'<xliff><file original="{original}" target-language="cs"><body>{body}\n</body></file></xliff>'


MINE = '<target state="final">moje</target><note>why</note>'


@pytest.mark.parametrize(
    ("given", "before", "after"),
    [
        pytest.param(
            [unit("a", "a"), unit("b", "b  c"), unit("d", "d"), unit("e", "e")],
            [unit("b", "b\n c", MINE), unit("gone", "gone", MINE), unit("e", "e", "<target/>")],
            [
                *(unit("a", "a", NEW("A")), unit("b", "b\n c", MINE), unit("d", "d", NEW("D"))),
                *(unit("gone", "gone", MINE), unit("e", "e", NEW("E"))),
            ],
            id="new units and gaps",
        ),
        pytest.param(
            [unit("a", "a"), f'<group id="g" translate="no">{unit("b", "b")}{unit("c", "c")}</group>', unit("d", "d")],
            [unit("a", "a", MINE), unit("c", "c", MINE)],
            [
                unit("a", "a", MINE),
                f'<group id="g" translate="no">{unit("b", "b")}</group>',
                unit("c", "c", MINE),
                unit("d", "d", NEW("D")),
            ],
            id="a new group",
        ),
        pytest.param(
            [unit("a", 'a <x id="new"/>')],
            [unit("a", 'a <x id="o--ld"/>', MINE)],
            [
                "<!-- Replaced by the next unit: {} -->".format(unit("a", 'a <x id="o- -ld"/>', MINE))
                + unit("a", 'a <x id="new"/>', NEW('A <x id="new"/>'))
            ],
            id="a changed source",
        ),
        pytest.param(
            [unit(1, "new"), unit(2, "a"), unit(3, "b")],
            [unit(1, "a", "<target>x</target>"), unit(2, "b", MINE)],
            [unit(1, "new", NEW("NEW")), unit(2, "a", "<target>x</target>"), unit(3, "b", MINE)],
            id="running numbers",
        ),
        pytest.param(
            [unit("a", "a", "<target>input</target>"), unit("b", "b", "<target>input</target>")],
            [unit("a", "a", "<note>why</note>"), unit("b", "b", MINE)],
            [
                f"<!-- Replaced by the next unit: {unit('a', 'a', '<note>why</note>')} -->"
                + unit("a", "a", "<target>input</target>"),
                unit("b", "b", MINE),
            ],
            id="translated in the input",
        ),
    ],
)
def test_xliff_keeps_all_that_people_wrote(filled, given, before, after):
    before, after = (xliff(*parts, original="renamed") for parts in (before, after))
    assert filled("a.xlf", xliff(*given), into=before) == after
    assert filled("a.xlf", xliff(*given), into=after) == after


def test_a_new_unit_gets_the_line_ends_of_the_output_and_is_flagged_at_its_line_in_the_input(filled, caplog):
    given = xliff(unit("a", "a"), unit("b", "odd", "\n<note>why</note>"))
    after = filled("a.xlf", given, into=("\n\n" + xliff(unit("a", "a", MINE))).replace("\n", "\r\n"))
    assert "ODD" in after and after.count("\n") == after.count("\r\n")
    assert "a.xlf, line 3: far too long" in caplog.text


def test_xliff_2_gets_a_new_file(filled, capsys):
    def file(name, target="", state=""):
        segment = f"<segment{state}><source>{name}</source>{target and f'<target>{target}</target>'}</segment>"
        return f'<file id="{name}"><unit id="1">{segment}</unit></file>'

    root = '<xliff srcLang="en" trgLang="cs">{}</xliff>'.format
    draft = file("b", "B", ' state="initial" subState="regraft:machine-translated"')
    assert filled("a.xlf", root(file("a") + file("b")), into=root(file("a", "x"))) == root(file("a", "x") + draft)
    assert filled("a.xlf", xliff(unit("a", "a")), into=root(file("a", "x")), status=2) == root(file("a", "x"))
    assert "units of one kind" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("given", "marked"),
    [
        ("en\na\nb\nc\nd\n", "en,cs\n«→a,A\n»b,mine\n«→c,C\n»gone,mine\nd,«→D»\n"),
        ("a\nb\nc", "«→a,A\n»b,mine«→\nc,C»"),
        ("key,en\nk,a\nl,a\n", "key,en,cs\n«→k,a,A\n»l,a,mine\n"),
        ("en,key\na,k\na,l\n", "en,key,cs\n«→a,k,A\n»a,l,mine\n"),
        ("key,en\nk,new\n", "key,en,cs\nk,«old,→new,NEW»\n"),
        ("en,note\na,x\nb,y\n", "\ufeffcs;by;en;note\r\nmine;Q;a;changed\r\n«→B;;b;y\r\n»"),
        ('en\na\n"b, c"\n', '"en","cs"\n"a","mine"\n«→"b, c","B, C"\n»'),
        ("en,cs\na,input\nb,input\nc,input\n", "en,cs\na,«→input»\nb,mine\n«→c,input\n»"),
        ("en\na\nb\n", "en,de«→,cs»\na,x«→,A\nb,,B»\n"),
    ],
    ids=[
        "rows",
        "no header",
        "ids",
        "equal sources",
        "new source",
        "saved by Excel",
        "quotes",
        "both",
        "a new language",
    ],
)
def test_a_table_keeps_all_that_people_wrote(filled, given, marked):
    before, after = before_and_after(marked)
    assert filled("a.csv", given, into=before) == after
    assert filled("a.csv", given, into=after) == after


def test_a_translation_does_not_pass_for_that_of_a_changed_source(filled, capsys):
    before = "key,en,cs\nk,old,mine\n"
    assert filled("a.csv", "key,en\n\nk,new\n", into=before, status=2) == before
    assert "out-a.csv, line 2: the source differs from that in a.csv, line 3" in capsys.readouterr().err


def test_a_workbook_keeps_all_that_people_wrote(filled):
    def saved(rows, style=None):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        if style:
            book.active[style].font = Font(bold=True)
        book.save(content := io.BytesIO())
        return content.getvalue()

    given = saved([["number", "en"], [1, "new"], [2, "a"], [3, "b"], [4, "c"], [6, "z"]])
    own = [("number", "en", "cs", "by"), (2, "a", "mine", "Q"), (3, "b", None, None), (4, "c", "=C2", None)]
    merged = filled("a.xlsx", given, into=saved(own, style="B5"))
    own[2] = (3, "b", "B", None)
    assert list(openpyxl.load_workbook(io.BytesIO(merged), read_only=True).active.values) == [
        *own,
        (1, "new", "NEW", None),
        (6, "z", "Z", None),
    ]
    assert openpyxl.load_workbook(io.BytesIO(merged)).active["B5"].font.bold
    assert filled("a.xlsx", given, into=merged) == merged
