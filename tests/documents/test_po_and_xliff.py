"""`regraft translate` on files: the command, PO and XLIFF. A stand-in translates, so that each byte can be foretold."""

import gzip
import io
import json
import os
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest

from regraft.cli import main
from shouting import before_and_after

CZECH = "nplurals=3; plural=(n == 1 ? 0 : n >= 2 && n <= 4 ? 1 : 2);"
PO = rf"""# A comment
msgid ""
msgstr ""
"Language: cs\n"
"Content-Type: text/plain; charset=UTF-8\n"
"Plural-Forms: {CZECH}\n"

#no space
#: a.py:1
«→# regraft: old translation (abcd67dd): ""
#, fuzzy
»#| msgid "Older"
msgctxt "menu"
msgid "Say \"hi\"\t\\"
msgstr "«→SAY \"HI\"\t\\»"

msgid   "Done"
msgstr "Ho"
"tovo, že"

#,«→ fuzzy,» python-format
msgid "%(n)s file in %(place)s"
msgid_plural "%(n)s files in %(place)s"
msgstr[0] "«→%(n)s FILE IN %(place)s»"
msgstr[1] "«→%(n)s FILES IN %(place)s"
msgstr[2] "%(n)s FILES IN %(place)s»"

«→#, fuzzy
»msgid "a dog"
msgid_plural "dogs"
msgstr[0] "p" "es"
msgstr[1] "«→DOGS»"
msgstr[2] "psů"

#, fuzzy
msgid "Guess"
msgstr "Odhad"

#, fuzzy
msgid "\nA line that is so long that the tools of gettext would wrap it, "
"as they do at column 79.\n"
msgstr ""«→
"\n"
"A LINE THAT IS SO LONG THAT THE TOOLS OF GETTEXT WOULD WRAP IT, AS THEY DO "
"AT COLUMN 79.\n"»

#~ msgid "Old"
#~ msgstr ""
"""
POT = r"""#, fuzzy
msgid ""
msgstr ""
"Language: «→LANGUAGE»\n"
"Content-Type: text/plain; charset=«CHARSET→UTF-8»\n"
"Plural-Forms: «nplurals=INTEGER; plural=EXPRESSION;→RULE»\n"

#,«→ fuzzy,» c-format
msgid "one file"
msgid_plural "%d files"
msgstr[0] ""
msgstr[1] ""
"""
XLIFF_UNIT = '<xliff><file target-language="{}"><trans-unit><source>a</source></trans-unit></file></xliff>'
SAVINGS = [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "cp1250"), ("\r", "utf-8")]


@pytest.mark.parametrize(("line_end", "encoding"), SAVINGS)
def test_po_gets_fuzzy_translations_and_keeps_every_other_byte(filled, capsys, line_end, encoding):
    marked = PO.replace("\n", line_end).replace("UTF-8", encoding.removesuffix("-sig"))
    before, after = (text.encode(encoding) for text in before_and_after(marked))
    assert filled("a.po", before) == after
    assert "6 translated, 0 flagged; left as they were: 1 already translated, 1 fuzzy, 1 obsolete" in (
        capsys.readouterr().err
    )
    assert filled("b.po", after) == after


@pytest.mark.parametrize(
    ("language", "count", "forms"),
    [
        ("de", 2, ["ONE FILE", "%d FILES"]),
        ("pt_BR", 3, ["ONE FILE", "%d FILES", "%d FILES"]),
        ("ru", 3, ["%d FILES"] * 3),  # the first form is also that of 21
        ("ja", 1, ["%d FILES"]),
        ("ar", 6, ["%d FILES", "ONE FILE", *["%d FILES"] * 4]),
    ],
)
def test_a_template_gets_its_language_and_that_languages_plural_forms(filled, model, language, count, forms):
    model.languages = "en", language.replace("_", "-")
    before, after = before_and_after(POT)
    result = filled("a.pot", before)
    head = re.sub(rf"nplurals={count}; plural=.*;", "RULE", result).partition("msgstr[0]")[0]
    assert head == after.replace("LANGUAGE", language).partition("msgstr[0]")[0]
    assert re.findall(r'msgstr\[\d\] "(.*)"', result) == forms


@pytest.mark.parametrize(
    ("code", "in_po", "in_xliff"),
    [("deu_Latn", "de", "de"), ("sr-Latn", "sr@latin", "sr-Latn"), ("zh-Hant", "zh_TW", "zh-Hant")],
)
def test_each_format_spells_the_language_in_its_own_way(filled, model, code, in_po, in_xliff):
    model.languages = "en", code
    assert f'"Language: {in_po}\\n"' in filled("a.pot", 'msgid "a" msgstr ""')
    assert f'target-language="{in_xliff}"' in filled("a.xlf", XLIFF_UNIT.replace(' target-language="{}"', ""))


@pytest.mark.parametrize(("code", "stated"), [("zh", "zh_TW"), ("sr", "sr@latin"), ("pt-BR", "pt_PT")])
def test_a_file_for_another_script_or_region_is_refused(filled, model, capsys, code, stated):
    model.languages = "en", code
    for name, text in ("a.po", 'msgid "" msgstr "Language: {}"\nmsgid "a" msgstr ""'), ("a.xlf", XLIFF_UNIT):
        assert filled(name, text.format(stated), into="", status=2) == ""
        assert stated in capsys.readouterr().err
        assert "A" in filled(name, text.format(stated), f"data.target_column={stated}")


def test_a_number_shows_the_model_which_plural_form_is_wanted(filled, model, capsys):
    before, _ = before_and_after(POT)
    czech = {"one file": "jeden soubor", "2 files": "2 soubory", "5 files": "5 souborů", "%d files": "souborů: %d"}
    model.translate = czech.get
    assert re.findall(r'\] "(.*)"', filled("a.pot", before)) == ["jeden soubor", "%d soubory", "%d souborů"]
    czech["2 files"] = "dva soubory"
    assert re.findall(r'\] "(.*)"', filled("a.pot", before)) == ["jeden soubor", "souborů: %d", "%d souborů"]
    assert "1 flagged (1 plural form not inflected)" in capsys.readouterr().err


def test_a_count_does_not_trade_places_with_another_unnumbered_placeholder(filled, model):
    model.translate = lambda text: "v %s jsou 2 soubory" if text.startswith("2") else text
    after = filled("a.pot", 'msgid "%d file in %s" msgid_plural "%d files in %s" msgstr[0] "" msgstr[1] ""')
    assert re.findall(r'\] "(.*)"', after) == ["%d file in %s", "%d files in %s", "%d files in %s"]


def test_plural_forms_that_are_not_known_are_asked_for(filled, model, tmp_path, capsys):
    model.languages = "en", "qu"
    plural = 'msgid "a dog" msgid_plural "%d dogs" msgstr[0] "" msgstr[1] ""'
    (tmp_path / "a.pot").write_text(plural)
    assert main(["translate", "model", "a.pot"]) == 2
    assert "the plural forms of qu are not known" in capsys.readouterr().err
    assert "%d DOGS" in filled("b.po", f'msgid "" msgstr "Language: qu\\nPlural-Forms: {CZECH}\\n"\n{plural}')
    assert "nplurals" not in filled("c.pot", 'msgid "a dog" msgstr ""')


def test_a_catalogue_gets_the_header_that_its_translations_need(filled, model):
    model.translate = lambda _: "猫"
    bare = filled("a.po", 'msgid "cat"\nmsgstr ""')
    assert all(field in bare for field in ("Language: cs", "charset=UTF-8", CZECH))
    latin = 'msgid "" msgstr "Language: en\\nContent-Type: text/plain; charset=latin1\\n"\n# é\nmsgid "cat" msgstr ""'
    converted = filled("b.po", latin.encode("latin1")).decode()
    assert all(part in converted for part in ("Language: cs", "charset=UTF-8", "# é", '"猫"'))
    model.translate = str.upper
    unstated = filled("c.po", 'msgid "é" msgstr ""'.encode("latin1"), "data.encoding=latin1").decode()
    assert "charset=UTF-8" in unstated and '"É"' in unstated


REVIEW = 'state="needs-review-translation" state-qualifier="mt-suggestion"'
XLIFF_1 = f"""<?xml version='1.0' encoding='UTF-8'?>
<!-- že -->
<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
<file source-language = 'en' original="a>b"«→ target-language="cs"»><body>
  <trans-unit id="1">
    <source>Tom &amp; <g id='1' >Jerry</g ><x id="2" ctype="lb"/>ran
      home</source>«→
    <target {REVIEW}>TOM &amp; <g id='1' >JERRY</g ><x id="2" ctype="lb"/>RAN HOME</target>»
    <note>&#169;</note>
  </trans-unit>
  <trans-unit id="2"><source><bpt id="1">&lt;b></bpt>a<ept id="1">&lt;/b></ept></source><target«/→ {REVIEW}»>«→\
<bpt id="1">&lt;b></bpt>A<ept id="1">&lt;/b></ept></target>»</trans-unit>
  <trans-unit id="3"><source>copy</source><target «state='new'→{REVIEW}»>«copy→COPY»</target></trans-unit>
  <trans-unit id="4"><source xml:space="preserve"><![CDATA[a
  < b]]> <mrk mtype="protected">c</mrk></source>«→<target xml:space="preserve" {REVIEW}>A
  &lt; B <mrk mtype="protected">c</mrk></target>»</trans-unit>
  <trans-unit id="5" approved="yes"><source>done</source><target state="final">hotovo</target></trans-unit>
  <trans-unit id="6"><source>stale</source><target state="needs-translation">staré</target></trans-unit>
  <trans-unit id="7" approved="yes"><source>the</source><target/></trans-unit>
  <group translate="no"><trans-unit id="8"><source>name</source></trans-unit></group>
</body></file>
<file source-language="en" target-language="de"><body><trans-unit id="9"><source>x</source></trans-unit></body></file>
</xliff>"""
DRAFT = 'state="initial" subState="regraft:machine-translated"'
XLIFF_2 = f"""<x:xliff xmlns:x="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en"«→ trgLang="cs"»>
<x:file id="f"><x:unit id="1">
  <x:segment«→ {DRAFT}»><x:source><x:pc id="1">a<x:cp hex="0007"/></x:pc><x:ph id="2"/></x:source>«→\
<x:target><x:pc id="1">A<x:cp hex="0007"/></x:pc><x:ph id="2"/></x:target>»</x:segment>
  <x:ignorable><x:source> </x:source></x:ignorable>
  <x:segment «state="initial"→{DRAFT}»><x:source>b</x:source><x:target order="1">«b→B»</x:target></x:segment>
  <x:segment state="final"><x:source>c</x:source><x:target>c</x:target></x:segment>
</x:unit></x:file></x:xliff>"""
VENDORS = f"""<xliff xmlns:sdl="sdl" xmlns:mq="mq"><file source-language="en-US" target-language="cs-CZ">
<trans-unit><source>a. b.</source><seg-source><g id="1"><mrk mtype="seg" mid="1">a.</mrk></g> \
<mrk mtype="seg" mid="2">b.</mrk></seg-source>«→<target {REVIEW}><g id="1"><mrk mtype="seg" mid="1">A.</mrk></g> \
<mrk mtype="seg" mid="2"></mrk></target>»
  <sdl:seg-defs><sdl:seg id="1"«→ conf="Draft" origin="mt"»/><sdl:seg id="2" locked="true"/></sdl:seg-defs></trans-unit>
<trans-unit><source>c. d.</source><seg-source><mrk mtype="seg" mid="3">c.</mrk><mrk mtype="seg" mid="4">d.</mrk>
  </seg-source><target«→ {REVIEW}»><mrk mtype="seg" mid="3">x.</mrk><mrk mtype="seg" mid="4"« /→>D.</mrk»></target>
</trans-unit>
<trans-unit mq:status="«NotStarted→MachineTranslated»"><source>e</source><target«→ {REVIEW}»>«→E»</target></trans-unit>
<trans-unit mq:status="NotStarted" mq:locked="locked"><source>f</source><target></target></trans-unit>
</file></xliff>"""


@pytest.mark.parametrize("marked", [XLIFF_1, XLIFF_2, VENDORS], ids=["1.2", "2", "Trados and memoQ"])
@pytest.mark.parametrize(("line_end", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "utf-16")])
def test_xliff_gets_targets_to_review_and_keeps_every_other_byte(filled, marked, line_end, encoding):
    before, after = (text.encode(encoding) for text in before_and_after(marked.replace("\n", line_end)))
    assert filled("a.xlf", before).decode(encoding) == after.decode(encoding)
    assert filled("b.xlf", after) == after


@pytest.mark.parametrize(
    ("output", "written"),
    [
        ("<x2/>猫<g1>b</g1> <x3/>\a", '<x id="2"/>&#29483;<g id="1">b</g> &lt;x3/&gt; '),
        ("</g1>a<g1><x2/>", 'a<g id="1"></g><x id="2"/>'),
        ("<g1>a", 'a<g id="1"></g><x id="2"/>'),
    ],
)
def test_xliff_stays_valid_whatever_the_model_writes(filled, model, output, written):
    model.translate = lambda _: output
    unit = '<trans-unit><source><g id="1">a</g><x id="2"/></source></trans-unit>'
    result = filled("a.xlf", f'<?xml version="1.0" encoding="latin1"?><xliff><file>{unit}</file></xliff>')
    assert f">{written}</target>" in result


@pytest.mark.parametrize("name", ["news.en", "news.en-GB", "news.eng", "test.src", "notes.TXT", "news", "news.en.gz"])
def test_lines_are_flagged_counted_and_ranked(model, tmp_path, capsys, caplog, name):
    text = b"a long line\n\nodd\nok\n"
    (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    assert main(["translate", "model", name, "--confidence", "worst.jsonl"]) == 0
    output, summary = capsys.readouterr()
    assert output == "A LONG LINE\n\nODD\nOK\n" and summary.endswith("3 translated, 1 flagged (1 far too long)\n")
    assert f"{name}, line 3: far too long" in caplog.text
    ranked = [json.loads(line) for line in (tmp_path / "worst.jsonl").read_text().splitlines()]
    assert [record["line"] for record in ranked] == [3, 1, 4]
    assert ranked[0] == {"line": 3, "confidence": 0.25, "problems": ["far too long"], "source": "odd", "target": "ODD"}


def test_keys_say_how_a_file_is_read(filled):
    assert filled("a.data", "že".encode("cp1250"), "data.format=lines", "data.encoding=cp1250") == "ŽE\n".encode()
    assert "CART.ITEM4" in filled("a.csv", FILES["keys.csv"].decode(), "data.skip_checks=keys")
    broken = 'msgid "a" msgstr "b\nmsgid "c" msgstr ""'
    assert filled("a.po", broken, "data.skip_bad_rows=true").endswith('"b\n#, fuzzy\nmsgid "c" msgstr "C"')


FILES = {
    "a.en": b"a\n",
    "a.docx": b"PK",
    "a.srt": b"1",
    "a.ts": b"<TS/>",
    "a.po.gz": gzip.compress(b""),
    "latin.en": b"a\n\xe8\n",
    "empty.po": b"",
    "cut.po": b'msgid "a"\nmsgstr "',
    "de.po": b'msgid "" msgstr "Language: de"',
    "de.xlf": b'<xliff srcLang="en" trgLang="de"><unit/></xliff>',
    "cut.xlf": b"<xliff><file>",
    "keys.csv": b"en\n" + b"".join(b"cart.item%d\n" % number for number in range(5)),
    "terms.en": b"a\n",
    "terms.cs": b"b\n",
    "page.md": b"a\n",
    "a.pot": b'msgid "a" msgstr ""',
    "model/config.json": b"{}",
}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.docx", "does not translate .docx files"),
        ("a.srt", "does not translate .srt files"),
        ("a.ts", "does not translate .ts files"),
        ("a.po.gz", "Unpack it"),
        ("a.em", "Did you mean a.en"),
        ("latin.en", "line 2: not UTF-8"),
        ("empty.po", "has no messages"),
        ("cut.po", "line 2: not valid PO"),
        ("de.po", "a catalogue for de, and the model translates into cs"),
        ("de.xlf", "translates en to de, and not en to cs"),
        ("cut.xlf", "it ends too early"),
        ("a.en a.cs", "Name the file to write with -o"),
        ("a.en train.lr=1", "takes only the keys"),
        ("a.en -o a.en", "The output is the same file as the input"),
        ("a.en -o hard.en", "same file as the input"),
        ("soft.en -o a.en", "same file as the input"),
        ("-o a.en", "same file as the input"),
        ("a.en --glossary de.po -o de.po", "same file as the glossary"),
        ("a.en --glossary terms -o terms.cs --overwrite", "The output is the same file as the glossary"),
        ("a.en --glossary terms.en --glossary de.po --confidence terms.cs", "same file as the glossary"),
        ("a.en -o model/config.json --overwrite", "same file as a part of the model"),
        ("keys.csv", "most sources look like keys, such as cart.item0"),
        ("a.en --keep a", "--keep names keys of a JSON catalogue"),
        ("a.en -o terms.cs", "terms.cs exists, and someone may have edited it"),
        ("page.md -o terms.cs", "or add --overwrite"),
        ("a.en --paragraphs -o terms.cs", "or add --overwrite"),
        ("a.en --confidence de.po --overwrite", "de.po holds something else"),
        ("a.pot -o de.po", "de.po is a catalogue for de"),
        ("a.pot -o cut.po", "Or add --overwrite, which discards all that cut.po holds"),
        ("a.en -o new --confidence new", "--confidence is the same file as the output"),
        ("a.en -o a.xlf", "the output will be lines"),
        ("a.en -o .", "is a folder"),
        ("a.en -o no/a.cs", "There is no folder"),
    ],
)
def test_a_bad_file_is_refused_before_the_model_loads(model, tmp_path, monkeypatch, capsys, arguments, message):
    (tmp_path / "model").mkdir()
    for name, content in FILES.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "hard.en").hardlink_to("a.en")
    (tmp_path / "soft.en").symlink_to("a.en")
    with (tmp_path / "a.en").open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert main(["translate", "model", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert not model.loaded
    left = {str(path.relative_to(tmp_path)): path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert left == FILES | dict.fromkeys(["hard.en", "soft.en"], b"a\n")


def test_an_output_is_whole_or_as_it_was(model, tmp_path, monkeypatch):
    def translate_then_stop():
        yield b"a\n"
        raise KeyboardInterrupt

    (old := tmp_path / "old.cs").write_text("old")
    old.chmod(0o640)
    (tmp_path / "link.cs").symlink_to(old)
    chunks = translate_then_stop()
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=SimpleNamespace(read1=lambda _: next(chunks))))
    assert main(["translate", "model", "-o", "link.cs", "--overwrite"]) == 130
    assert (model.seen, old.read_text()) == (["a"], "old")
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(b"b")))
    assert main(["translate", "model", "-o", "link.cs", "--overwrite"]) == 0
    assert (old.read_text(), old.stat().st_mode & 0o777) == ("B\n", 0o640)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link.cs", "old.cs"]


@pytest.mark.slow
@pytest.mark.parametrize("language", ["cs", "ru", "ja", "ar", "fr", "pl", "sr@latin"])
def test_msgfmt_accepts_a_filled_catalogue(filled, model, language):
    model.languages = "en", language
    for marked in POT, PO.replace("Language: cs", f"Language: {language}"):
        result = filled("a.po", before_and_after(marked)[0])
        for flags in [], ["--use-fuzzy"]:
            check = ["msgfmt", "--check", *flags, "-o", os.devnull, "-"]
            checked = subprocess.run(check, input=result, capture_output=True, text=True)
            assert checked.returncode == 0, checked.stderr


@pytest.mark.slow
def test_translate_toolkit_sees_that_the_new_translations_need_review(filled):
    from translate.storage import po, xliff, xliff2

    for name, marked, store, expected in [
        ("a.po", PO, po.pofile, {'SAY "HI"\t\\': True, "Hotovo, že": False}),
        ("a.xlf", XLIFF_1, xliff.xlifffile, {"COPY": True, "hotovo": False}),
        ("a.xlf", XLIFF_2, xliff2.Xliff2File, {"B": True, "c": False}),
    ]:
        units = store.parsestring(filled(name, before_and_after(marked)[0].encode())).units
        assert expected.items() <= {str(unit.target): bool(unit.isfuzzy()) for unit in units}.items()


@pytest.mark.parametrize(
    ("name", "marked", "arguments"),
    [
        ("a.csv", "en,cs\ndog,«→DOG»\n", []),
        ("a.tsv", "en\tcs\ndog\t«→DOG»\n", []),
        ("a.json", '{"pet": "«dog→DOG»"}', []),
        ("a.json", '{"a": "dog", "b": "«cat→CAT»", "c": "cow"}', ["--keep", "a", "--keep", "c"]),
        ("a.md", "# «dog→DOG»\n", []),
        ("a.txt", "«dog→DOG»\n\n«cat→CAT»\n", ["--paragraphs"]),
    ],
)
def test_each_kind_of_document_is_reached_by_its_name(filled, name, marked, arguments):
    before, after = before_and_after(marked)
    assert filled(name, before, *arguments) == after
