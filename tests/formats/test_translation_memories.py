"""Reading TMX, TBX, XLIFF and PO."""

import pytest

from regraft.base.errors import InputError
from regraft.formats import xml_units
from regraft.formats.entry import DEEPEST
from writers import BOMB, LONG, entries, pairs_in


def tmx(*units):
    body = "".join(
        "<tu>" + "".join(f'<tuv xml:lang="{tag}"><seg>{seg}</seg></tuv>' for tag, seg in unit.items()) + "</tu>\n"
        for unit in units
    )
    return f"<tmx><body>\n{body}</body></tmx>"


def xliff(*units, attributes=""):
    body = "".join(f"<trans-unit {attributes}>{unit}</trans-unit>\n" for unit in units)
    return f'<xliff><file source-language="en" target-language="cs">\n{body}</file></xliff>'


def xliff2(unit):
    return f'<xliff srcLang="en" trgLang="cs"><file><unit>{unit}</unit></file></xliff>'


def reasons(path, **keys):
    return [entry.skipped for entry in entries(path, **keys)]


@pytest.mark.parametrize(
    ("marked", "text"),
    [
        ('<bpt i="1">&lt;b></bpt>A<ept i="1">&lt;/b></ept> b<!-- no -->', "<g1>A</g1> b"),
        ("<hi>b<ph>{1}<sub>no</sub></ph></hi> c<it>x</it>", "<g1>b<x2/></g1> c<x3/>"),
        ('<bpt i="1"/>a<bpt i="2"/>b<ept i="1"/>c<ept i="2"/>', "<g1>a<x2/>b</g1>c<x3/>"),
        ('<bx id="1" rid="r"/>a<ex id="2" rid="r"/><sc id="3"/>b<ec startRef="3"/>', "<g1>a</g1><g2>b</g2>"),
        ('<x id="n"/> of <x id="n"/>', "<x1/> of <x2/>"),
        ("&lt;x1/> is <ph/>", "<x1/> is <x2/>"),
        ('a<x ctype="lb"/>b <ph>&lt;br/></ph>c<ph>\\tab </ph>d<ph>&lt;brand></ph>e', "a <x1/> b <x2/> c <x3/> d<x4/>e"),
        ('<mrk mtype="x-sdl-deleted">a<x/></mrk><mrk mtype="x-sdl-added">b</mrk>', "b"),
        ('<mrk mtype="x-sdl-feedback-deleted">a</mrk><mrk mtype="term">b</mrk>', "b"),
        ('<mrk mtype="x-mq-tc" mq:tctype="del">a</mrk><mrk mtype="x-mq-tc" mq:tctype="ins">b</mrk>', "b"),
    ],
)
def test_inline_codes_become_tags_and_deleted_text_goes(saved, marked, text):
    assert pairs_in(saved("a.tmx", tmx({"en": marked, "cs": marked}))) == [(text, text)]
    assert pairs_in(saved("a.xlf", xliff(f"<source>{marked}</source><target>{marked}</target>"))) == [(text, text)]


def test_a_code_has_one_number_on_both_sides(saved):
    memory = tmx({"en": '<ph x="7"/> of <ph x="8"/>', "cs": '<ph x="8"/>: <ph x="7"/>'})
    assert pairs_in(saved("a.tmx", memory)) == [("<x1/> of <x2/>", "<x2/>: <x1/>")]
    unit = """<originalData><data id="d">&lt;br></data></originalData><segment>
        <source><pc id="1">a</pc><ph id="2" dataRef="d"/>b</source><target><ph id="2"/><pc id="1">c</pc></target>
        </segment>"""
    assert pairs_in(saved("a.xlf", xliff2(unit))) == [("<g1>a</g1> <x2/> b", "<x2/><g1>c</g1>")]


def trados(status):
    marks = '<seg-source><mrk mtype="seg" mid="1_x0020_a">a</mrk></seg-source>'
    target = '<target><mrk mtype="seg" mid="1_x0020_a">b</mrk></target>'
    return xliff(f'<source>a</source>{marks}{target}<sdl:seg-defs><sdl:seg id="1 a" {status}/></sdl:seg-defs>')


def with_state(target="", unit=""):
    return xliff(f"<source>a</source><target {target}>b</target>", attributes=unit)


@pytest.mark.parametrize(
    ("unreviewed", "good"),
    [
        (with_state('state="needs-adaptation"'), with_state('state="final"')),
        (with_state('state="new"'), with_state()),
        (with_state('state-qualifier="fuzzy-match"'), with_state('state="translated" state-qualifier="fuzzy-match"')),
        (with_state(unit='approved="no"'), with_state('state="translated"', 'approved="no"')),
        (with_state(unit='mq:status="PreTranslated"'), with_state(unit='mq:status="ManuallyConfirmed"')),
        (with_state(unit='m:confirmed="0"'), with_state(unit='m:confirmed="1"')),
        (trados('conf="Draft"'), trados('conf="Translated"')),
        (trados(""), trados('conf="ApprovedSignOff" locked="true"')),
        (
            xliff2('<segment state="initial"><source>a</source><target>b</target></segment>'),
            xliff2("<segment><source>a</source><target>b</target></segment>"),
        ),
    ],
    ids=range(9),
)
def test_unreviewed_segments_are_counted_and_a_key_lets_them_in(saved, caplog, unreviewed, good):
    assert reasons(saved("a.xlf", unreviewed)) == ["unreviewed"]
    assert "data.keep_unreviewed=true" in caplog.text
    assert pairs_in(saved("a.xlf", unreviewed), keep_unreviewed=True) == pairs_in(saved("b.xlf", good)) == [("a", "b")]


@pytest.mark.parametrize("chunk", [7, 65536])
@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b"O&#x1E;ring", "a control character"),
        (b"O\x0bring", "a control character"),
        (b"a & b", "not well-formed"),
        (b"a&nbsp;b", "XML has no &nbsp;"),
        (b"<hi>a", "mismatched tag"),
        (b"caf\xe9", "bytes that are not UTF-8"),
    ],
)
def test_a_broken_unit_is_refused_or_dropped_alone(saved, monkeypatch, chunk, bad, cause):
    monkeypatch.setattr(xml_units, "CHUNK", chunk)
    texts = ["ž", "BAD", "BAD", "b", "BAD"]
    memory = '<!DOCTYPE tmx SYSTEM "tmx14.dtd">' + tmx(*({"en": text, "cs": "x"} for text in texts))
    bilingual = xliff(*(f"<source>{text}</source><target>x</target>" for text in texts))
    for name, content in ("a.tmx", memory), ("a.xlf", bilingual):
        path = saved(name, content.encode().replace(b"BAD", bad))
        with pytest.raises(InputError, match=rf"line 3: not valid XML \({cause}.*data\.skip_bad_rows=true"):
            entries(path)
        read = [(entry.line, entry.skipped or entry.source) for entry in entries(path, skip_bad_rows=True)]
        assert read == [(line, text.replace("BAD", "not valid XML")) for line, text in enumerate(texts, 2)]


@pytest.mark.parametrize(
    ("declared", "encoding"),
    [("UTF-16", "utf-16"), ("UTF-16", "utf-16-be"), ("UTF-8", "utf-32"), ("Shift_JIS", "sjis"), ("utf-16", "utf-8")],
)
def test_xml_is_read_in_its_true_encoding(saved, declared, encoding):
    content = f'<?xml version="1.0" encoding="{declared}"?>' + tmx({"en": "a", "cs": "猫"})
    assert pairs_in(saved("a.tmx", content.encode(encoding))) == [("a", "猫")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.po", 'msgid "" msgstr "Language: TAG" msgid "a" msgstr "b"'),
        ("a.xlf", xliff("<source>a</source><target>b</target>").replace('"cs"', '"TAG"')),
        ("a.tmx", tmx({"en": "a", "TAG": "b"})),
        ("a.csv", "en,TAG\na,b\n"),
    ],
)
@pytest.mark.parametrize("tag", ["fr", "pt-PT"])
def test_a_file_for_another_language_or_region_is_refused_unless_its_tag_is_given(saved, name, content, tag):
    path = saved(name, content.replace("TAG", tag))
    with pytest.raises(InputError, match=r"data\.target_column"):
        entries(path, "en", "pt-BR", header=True)
    assert pairs_in(path, "en", "pt-BR", target_column=tag) == [("a", "b")]
    assert pairs_in(saved(name, content.replace("TAG", "pt")), "en", "pt-BR") == [("a", "b")]


def test_another_region_will_do_for_a_source_but_never_for_a_target(saved):
    memory = saved("a.tmx", tmx({"en-GB": "a", "pt": "b"}, {"en-GB": "c", "pt-PT": "d"}))
    rows = saved("a.csv", "source,target,source_lang,target_lang\na,b,en-GB,pt\nc,d,en-GB,pt-PT\n")
    assert pairs_in(memory, "en-US", "pt-BR") == pairs_in(rows, "en-US", "pt-BR") == [("a", "b")]


def test_another_region_is_not_read_from_a_memory_that_has_the_wanted_one(saved):
    memory = saved("a.tmx", tmx({"en-US": "color", "cs": "barva"}, {"en-GB": "lorry", "cs": "náklaďák"}))
    assert pairs_in(memory, "en-US", "cs") == [("color", "barva")]


TBX_2 = """<martif><text><body>
<termEntry><langSet xml:lang="en-US">
    <tig><term>hard
      <hi>disk</hi></term></tig><ntig><termGrp><term>HDD</term></termGrp></ntig>
    <tig><term>winchester</term><termNote type="administrativeStatus">supersededTerm-admn-sts</termNote></tig>
  </langSet><langSet xml:lang="cs">
    <tig><term>hadr</term><termNoteGrp><termNote type="normativeAuthorization">deprecatedTerm</termNote></termNoteGrp>
    </tig><tig><term>disk</term></tig>
    <tig><term>pevný disk</term><termNote type="administrativeStatus">preferredTerm-admn-sts</termNote></tig>
</langSet></termEntry>
<termEntry><descrip type="Translation needed">No</descrip><langSet xml:lang="en"><tig><term>Git</term></tig></langSet>
</termEntry>
<termEntry><langSet xml:lang="en"><tig><term>mouse</term></tig></langSet></termEntry>
</body></text></martif>"""
TBX_3_DCT = """<tbx style="dct" xmlns="urn:iso:std:iso:30042:ed-2" xmlns:min="min"><text><body>
<conceptEntry><langSec xml:lang="cs">
    <termSec><term>hadr</term><min:usageStatus>notRecommended</min:usageStatus></termSec>
    <termSec><term>disk</term><min:administrativeStatus>admittedTerm-admn-sts</min:administrativeStatus></termSec>
    <termSec><term>pevný disk</term></termSec>
  </langSec><langSec xml:lang="en-US">
    <termSec><term>hard disk</term></termSec><termSec><term>HDD</term></termSec>
    <termSec><term>winchester</term><min:usageStatus>obsolete</min:usageStatus></termSec>
</langSec></conceptEntry>
<conceptEntry><descrip type="translatable">no</descrip><langSec xml:lang="en"><termSec><term>Git</term></termSec>
</langSec></conceptEntry>
<conceptEntry><langSec xml:lang="de"><termSec><term>Maus</term></termSec></langSec></conceptEntry>
</body></text></tbx>"""


@pytest.mark.parametrize("content", [TBX_2, TBX_3_DCT], ids=["2", "3"])
def test_tbx_pairs_each_term_with_the_preferred_translation(saved, content):
    path = saved("a.tbx", content)
    assert pairs_in(path) == [("hard disk", "pevný disk"), ("HDD", "pevný disk"), ("Git", "Git")]
    assert entries(path)[0].references == ["disk"]
    assert list(filter(None, reasons(path))) == ["deprecated", "deprecated", "lacks a language"]
    assert pairs_in(path, "en", "fi") == [("Git", "Git")]


def test_tmx_matches_tags_and_an_exact_one_wins(saved):
    units = {"en-GB": "colour", "EN-us": "color", "zh-TW": "顏色"}, {"en-GB": "lorry", "zh-CN": "卡车"}
    path = saved("a.tmx", tmx(*units))
    assert pairs_in(path, "en-US", "en_GB") == [("color", "colour")]
    assert pairs_in(path, "eng", "zh-Hant") == [("color", "顏色")]
    assert pairs_in(path, "en", "zh") == [("lorry", "卡车")]
    assert pairs_in(path, "a", "b", source_column="zh-CN", target_column="en") == [("卡车", "lorry")]


def test_xliff_gives_a_pair_for_each_segment(saved):
    one = """<xliff><file source-language="en" target-language="cs"><body>
        <trans-unit><source>A. B.</source>
          <seg-source><mrk mtype="seg" mid="1">A.</mrk> <mrk mtype="seg" mid="2"><g>B</g>.</mrk></seg-source>
          <target><mrk mtype="seg" mid="2">Y.</mrk> <mrk mtype="seg" mid="1">X.</mrk></target></trans-unit>
        <trans-unit><source>C</source><alt-trans><target>guess</target></alt-trans></trans-unit>
        <trans-unit><source>D</source><target state="needs-translation">D</target></trans-unit>
        <group translate="no"><trans-unit><source>E</source><target>E</target></trans-unit></group></body></file>
        <file source-language="en" target-language="de"><trans-unit><source>F</source><target>G</target></trans-unit>
        </file></xliff>"""
    two = """<xliff srcLang="en"><file><unit><originalData><data>no</data></originalData>
        <segment><source>A.</source><target>X.</target></segment><ignorable><source> </source></ignorable>
        <segment><source><pc>B</pc>.</source><target><cp hex="0059"/>.</target></segment></unit></file></xliff>"""
    assert pairs_in(saved("1.xlf", one)) == pairs_in(saved("2.xlf", two)) == [("A.", "X."), ("<g1>B</g1>.", "Y.")]
    skipped = [entry.skipped for entry in entries(saved("1.xlf", one))][2:]
    assert skipped == ["untranslated", "untranslated", "not to be translated", "other languages"]


PO = r"""
msgid ""
msgstr "Content-Type: text/plain; charset=UTF-8\nLanguage: cs_CZ\n"

msgctxt "menu"
msgid "Say \"hi\""
msgstr ""
"Řekni\n"
"„ahoj“"

msgid "%d file"
msgid_plural "%d files"
msgstr[0] "%d soubor"
msgstr[1] "%d soubory"
msgstr[2] "%d souborů"

#, fuzzy
msgid "Guess"
msgstr "Odhad"

msgid "Later"
msgstr ""

#~ msgid "Old"
#~ msgstr "Starý"
"""
PO_PAIRS = [
    ('Say "hi"', "Řekni\n„ahoj“"),
    ("%d file", "%d soubor"),
    ("%d files", "%d soubory"),
    ("%d files", "%d souborů"),
]


@pytest.mark.parametrize(
    "content",
    [
        PO,
        PO.lstrip().replace("\n", "\r\n").encode("utf-8-sig"),
        ("# A translator <one@example.org>, 2020.\n" * 500 + PO.replace("UTF-8", "CP1250")).encode("cp1250"),
    ],
    ids=["plain", "windows", "a charset after long credits"],
)
def test_po_gives_translated_messages_and_counts_the_rest(saved, content):
    assert pairs_in(path := saved("a.po", content)) == PO_PAIRS
    assert [entry.skipped for entry in entries(path)][4:] == ["fuzzy", "untranslated", "obsolete"]
    assert pairs_in(path, keep_unreviewed=True) == [*PO_PAIRS, ("Guess", "Odhad")]


def test_po_follows_the_direction_and_the_plural_rule(saved):
    assert pairs_in(saved("a.po", PO), "cs", "en") == [pair[::-1] for pair in PO_PAIRS]
    assert pairs_in(saved("a.po", PO.replace("cs_CZ", "LANGUAGE")), "en", "de") == PO_PAIRS
    with pytest.raises(InputError, match="the source language de and the target language cs, and you asked for en to"):
        entries(saved("a.po", PO.replace("cs_CZ", r"cs\nX-Source-Language: de")))
    zero_first = PO.replace("cs_CZ", r"cs\nPlural-Forms: nplurals=3; plural=n==0 ? 0 : n==1 ? 1 : 2;")
    assert [source for source, _ in pairs_in(saved("a.po", zero_first))][1:] == ["%d files", "%d file", "%d files"]


@pytest.mark.parametrize(
    ("content", "pairs"),
    [
        ('#note\n#\nmsgid "a"\nmsgstr "b"', [("a", "b")]),
        ('msgid"a" "b" msgstr\n"c" # note\nmsgid "d" msgstr "e"', [("ab", "c"), ("d", "e")]),
        (r'msgid "C:\\new\\" msgstr "Caf\303" "\251\a\x41" "B"', [("C:\\new\\", "Café\aAB")]),
        ('msgid "a\\\nb"\nmsgstr "c"', [("ab", "c")]),
        ('domain "x"\n#| msgid "old"\nmsgid "a" msgid_plural "b" msgstr [ 0 ] "c"', [("a", "c")]),
        ('#,c-format fuzzy\nmsgid "a" msgstr "b"\n#~| msgid "c"\n#~ msgid "d"\n#~ msgstr ""\n#~ "e"', []),
        ('#, fuzzy\n#~ msgid "a"\n#~ msgstr "b"\n\nmsgid "c"\nmsgstr "d"', [("c", "d")]),
    ],
)
def test_po_is_read_as_gettext_reads_it(saved, content, pairs):
    assert pairs_in(saved("a.po", content)) == pairs


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('msgid "x msgstr "y"', "a quote is missing"),
        (r'msgid "C:\dir" msgstr "y"', r"PO has no escape \\d"),
        (r'msgid "\351" msgstr "y"', "its escaped bytes are not UTF-8"),
        ('msgid "x"', "a message needs msgid and msgstr"),
        ('msgid "x" msgid_plural "y" msgstr[1] "z"', "a message needs"),
        ('msgid "x" msgstr "y" msgstr "z"', "'msgstr' is out of place"),
    ],
)
def test_a_broken_message_is_refused_or_dropped_alone(saved, bad, cause):
    path = saved("a.po", f'msgid "a" msgstr "b"\n{bad}\nmsgid "c" msgstr "d"')
    with pytest.raises(InputError, match=rf"line 2: not valid PO: {cause}.*data\.skip_bad_rows=true"):
        entries(path)
    assert reasons(path, skip_bad_rows=True) == ["", "not valid PO", ""]


REFUSED = [
    ("a.tmx", tmx({"en": "a", "de": "b"}), "no unit has both en and cs. Its languages are de, en"),
    ("a.tmx", tmx({"en": "a & b", "cs": "c"}), "line 2: not valid XML"),
    ("a.tmx", tmx({"en": "a", "cs": "b"})[:-6], "not valid XML"),
    ("a.tmx", '<!DOCTYPE tmx SYSTEM "tmx14.dtd">' + tmx({"en": "a&nbsp;", "cs": "b"}), "line 2: .*nbsp"),
    ("a.tmx", BOMB + tmx({"en": "&e9;", "cs": "b"}), "declares entities"),
    ("a.tmx", "<!DOCTYPE tmx [<!ENTITY e SYSTEM 'a.cs'>]>" + tmx({"en": "&e;", "cs": "b"}), "declares entities"),
    ("a.tmx", tmx({"en": "<hi>" * 5000}), f"nested over {DEEPEST} deep"),
    ("a.tmx", tmx({"en": LONG}), "line 2: a unit of over"),
    ("a.xlf", tmx(), "starts with <tmx>"),
    ("a.xlf", '<xliff srcLang="en" trgLang="de"><unit/></xliff>', "translates en to de, and not en to cs"),
    ("a.po", PO.replace('msgid "Later"', "nonsense here"), "line 21: not valid PO"),
    ("a.po", PO.replace('"Later"', '"Later'), "line 21: not valid PO"),
    ("a.po", PO.encode("cp1250"), "line 8: not UTF-8"),
    ("a.tmx", f"<tmx><!--{LONG}--></tmx>", "a tag or comment of over"),
    ("a.tmx", '<?xml version="1.0" encoding="utf-9"?><tmx/>', "the unknown encoding utf-9"),
    ("a.tbx", tmx(), "starts with <tmx>, and not with <martif> or <tbx>"),
]


@pytest.mark.parametrize(("name", "content", "message"), REFUSED, ids=range(len(REFUSED)))
def test_a_bad_file_is_refused_with_its_place_and_a_remedy(saved, name, content, message):
    with pytest.raises(InputError, match=message):
        entries(saved(name, content))


def test_a_dtd_that_the_file_names_is_not_opened(saved):
    definitions = saved("own.dtd", "<!ENTITY word 'secret'> and not even a DTD")
    assert pairs_in(saved("a.tmx", f'<!DOCTYPE tmx SYSTEM "{definitions}">' + tmx({"en": "a", "cs": "b"}))) == [
        ("a", "b")
    ]
