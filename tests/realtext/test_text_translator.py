"""Sentences, protected spans, checks and terms, on models that are plain functions of the text."""

import random
import re
from xml.etree import ElementTree

import pytest

from function_model import Function
from regraft.base.errors import InputError
from regraft.parents.direction import Direction
from regraft.realtext import shield
from regraft.realtext.checks import find_problems
from regraft.realtext.glossary import Glossary, read_glossary, uses_term
from regraft.realtext.spans import DEEPEST_CHOICE, find_spans
from regraft.realtext.text_translator import TextTranslator

WORDS = {"the": "das", "file": "Datei", "files": "Dateien", "open": "öffnen", "save": "sichern", "is": "ist"}
CHANGED = ["number lost", "number made up"]


def by_word(sentence):
    return re.sub(r"\w+", lambda word: WORDS.get(word[0].lower(), word[0]), sentence)


def translated(text, function=by_word, **options):
    [translation] = TextTranslator(Function(function), **options).translate([text])
    return translation


@pytest.mark.parametrize(
    "span",
    [
        *("%s", "%(name)s", "%1$s", "%-5.2f", "%lld", "%%", "%@", "%1", "%USER%", "%{count}", "${HOME}", "$HOME"),
        *("{}", "{0}", "{name!r:>{width}}", "{n, number}", "{ $user }", "{{ user.name }}", "{% if a %}", "[X7X]"),
        *('<a href="a>b">', "</a>", "<x2/>", "<0>", "&amp;", "<code>a b</code>", "`a b`", ":func:`open`", "``a`b``"),
        *("https://example.org/a_(b)?x=1&y=2", "www.example.org", "a.b+c@example.org", "/usr/bin/env", "~/notes"),
        *(r"C:\Program Files\a.exe", "docs/using.md", "is_staff", "__init__", "os.getcwd()", "--raw"),
        "{n, plural, =0 {no file} other {# files of {user}}}",
    ],
)
def test_a_span_is_found_whole(span):
    for text in (f"See {span}, then go.", f"See ({span}).", f"请看{span}。"):
        assert [found.text for found in find_spans(text)] == [span]


@pytest.mark.parametrize(
    "text", ["100% sure, 50%off", "a < b and c > d", "and/or, km/h, 1/2", "e.g. at 5 a.m. in the U.S.", "$5 & more"]
)
def test_prose_has_no_spans(text):
    assert find_spans(text) == []


@pytest.mark.parametrize(
    ("source", "seen", "output"),
    [
        (
            "  Open it.  Mr. Li is in.\n\nSave\t",
            ["Open it.", "Mr. Li is in.", "Save"],
            "  öffnen it.  Mr. Li ist in.\n\nsichern\t",
        ),
        ('"Go. Save it," he said.', ['"Go.', 'Save it," he said.'], '"Go. sichern it," he said.'),
        ('"Why?" is the word.', ['"Why?" is the word.'], '"Why?" ist das word.'),
        ("Click <b>Save</b>, <i>%s</i>.", ["Click X1 Save X2, X3."], "Click <b>sichern</b>, <i>%s</i>."),
        ("<p><b>Open it. Save</b></p>Go", ["Open it.", "Save", "Go"], "<p><b>öffnen it. sichern</b></p>Go"),
        ("{link}Open{/link} X1 at %dpx", ["X1 Open X2 at X3 px"], "{link}öffnen{/link} X1 at %dpx"),
        ("Dvořák is 😀 in 5 m² 🎉", ["X1 is X2 in 5 X3"], "Dvořák ist 😀 in 5 m² 🎉"),
        ("It’s “the file” now — op\xaden…", ['It\'s "the file" now - open'], "It's “das Datei” now — öffnen…"),
        ("The fu\u0308r file", ["The für file"], "das für Datei"),
        ("OPEN THE FILE {name}", ["Open the file X1"], "ÖFFNEN DAS DATEI {name}"),
        ("- 42 😀 %s https://example.org ", [], "- 42 😀 %s https://example.org "),
        ("\u200b", [], ""),
        (
            "Open {n, plural, one {the file} other {# files {g, select, x {#is} other {}}}}.",
            ["Open X1.", "the file", "X1 files X2", "X1 is"],
            "öffnen {n, plural, one {das Datei} other {# Dateien {g, select, x {#ist} other {}}}}.",
        ),
    ],
)
def test_the_model_sees_plain_sentences_and_the_rest_stays(source, seen, output):
    model = Function(by_word)
    [translation] = TextTranslator(model).translate([source])
    assert (model.seen, translation.text, translation.problems) == (seen, output, ())


def test_sentences_are_spaced_as_the_target_is():
    chinese = {"Hi.": "你好。", "Bye.": "再见。"}
    english = {target: source for source, target in chinese.items()}
    assert translated("Hi. Bye.", chinese.get).text == "你好。再见。"
    assert TextTranslator(Function(english.get, "你好再见。"), "zh").translate(["你好。再见。"])[0].text == "Hi. Bye."


@pytest.mark.parametrize("language", ["eng_Latn", "en-GB", "qaa", "xx", None])
def test_any_language_code_gives_sentences(language):
    model = Function(by_word)
    TextTranslator(model, language).translate(["It is open. So is the file."])
    assert model.seen == ["It is open.", "So is the file."]


@pytest.mark.parametrize("text", ["the file, " * 30 + "ends", "file " * 50 + "%s", "a1" * 100])
def test_a_sentence_that_is_too_long_is_divided(text):
    assert translated(text, str).text == text


def test_whatever_the_model_writes_each_span_comes_once_and_in_a_fit_order():
    source = 'Open <a href="x">the <b>%s</b> file</a> of %d, or <i>save {name}</i> at https://example.org now.'
    rng = random.Random(0)

    def garble(sentence):
        words = [*sentence.split(), *rng.sample(["X1", "X9", "72", "%s", "{a}", "<u>", "%", "{", "</a>"], 2)]
        return " ".join(rng.choices(words, k=rng.randrange(len(words) + 1)))

    def shuffle(sentence):
        return " ".join(rng.sample(sentence.split(), len(sentence.split())))

    for function in (garble, shuffle, lambda _: "", lambda _: "ja " * 50):
        for translation in TextTranslator(Function(function)).translate([source] * 25):
            spans = [span.text for span in find_spans(translation.text) if span.kind != "address"]
            assert sorted(spans) == sorted(span.text for span in find_spans(source) if span.kind != "address")
            assert translation.text.count("https://example.org") == 1
            assert re.findall("%.?", translation.text) == ["%s", "%d"]
            assert ElementTree.fromstring(f"<r>{translation.text}</r>").find("a/b") is not None


def test_a_failed_output_gives_way_to_another_hypothesis_or_another_search():
    assert translated("Open {a} now", lambda _: ["Jetzt öffnen", "X1 jetzt öffnen"]).text == "{a} jetzt öffnen"
    assert translated("Open {a} now", lambda text: text.replace("X1", "it"))[:3:2] == ("Open {a} now", ())
    assert translated("It is 2,200,112.50", lambda text: text.replace("112", "12"))[:3:2] == ("It is 2,200,112.50", ())
    both = "Open the file, and then save the other one of them in the same folder too"
    assert translated(both, lambda text: by_word(text.partition(",")[0] + "," * text.endswith(","))).text == by_word(
        both
    )


def test_what_still_fails_is_flagged_and_doubted():
    good, looping = translated("Open the file"), translated("Open the file", lambda _: "Öffne " + "die Datei " * 20)
    assert looping[:3:2] == ("Öffne die Datei", ("loop",))
    assert 0 < looping.confidence < good.confidence < 1
    assert translated("Open the file", lambda _: "")[:3] == ("Open the file", 0, ("empty",))
    assert translated("Open %s now", lambda text: re.sub(r"X1|71", "", text)).problems == ("translated in pieces",)
    assert translated("你好")[:3] == ("你好", 0, ("the model cannot read it",))


@pytest.mark.parametrize(
    ("source", "output", "problems"),
    [
        ("It costs 2,200,112.50 at 5 pm", "Es kostet 2 200 112,50 um 17:00 Uhr", []),
        ("Room 12", "غرفة ١٢", []),
        ("About 500,000 people", "约50万人", []),
        ("Take 365 pills", "Nimm Pillen", ["number lost"]),
        ("Take 3 pills", "Nimm drei Pillen", ["number missing or in words"]),
        ("Take twenty-five pills", "Nimm 25 Pillen", ["number written differently"]),
        ("Take the pills", "Nimm 365 Pillen", ["number made up"]),
        ("It is 1.5 m", "Es ist 1,5 m", []),
        ("It is 12,34,567.25", "Es ist 1.234.567,25", []),
        ("It is 1.5 m", "Es ist 5.1 m", CHANGED),
        ("It is 1.5 m", "Es ist 15 m", CHANGED),
        ("It is 1.05 m", "Es ist 1,5 m", CHANGED),
        ("It is 0.125 m", "Es ist 125 m", ["number lost"]),
        ("Version 1.2.3", "Version 3.2.1", CHANGED),
        ("It is 16:9", "Es ist 9:16", CHANGED),
        ("It is 1/2", "Es ist 2/1", ["number written differently"]),
        ("On 3/12/2020", "Am 12.03.2020", []),
        ("At 5.30pm", "À 17 h 30", ["number written differently"]),
        ("It is 1.5 billion", "Son 1500 millones", ["number written differently"]),
        ("It is -5 °C", "Es ist 5 °C", ["sign of a number changed"]),
        ("It is 5 °C", "Es ist −5 °C", ["sign of a number changed"]),
        ("It is -$5", "Es ist –5 $", []),
        ("It is -5 °C", "现在零下5度", []),
        ("From 5 to 10, in COVID 19", "Von 5 -10, bei COVID-19", []),
        ("Take 30 pills at once", "一次吃30片", []),
        ("Take 30 pills at once", "一次吃三十片", []),
        ("Take 30 pills at once", "一次吃3片", CHANGED),
        ("Take 30 pills at once", "一次吃三片", ["number lost"]),
        ("一次吃三十片", "Take 3 pills at once", ["number made up"]),
        ("Take 365 pills at once", "一次吃药片", ["number lost"]),
        ("About 500,000 people", "约60万人", CHANGED),
        ("About 5 million in 2020", "二〇二〇年约500万", []),
        ("About 12,305 people", "约一万二千三百零五人", []),
        ("About 120,000,000 people", "약 1억 2000만 명", []),
        ("A photographer takes pictures", "Ein Fotograf fotografiert", ["repeated words"]),
        ("That is funny", "Qué risa, jajajaja", ["repeated words"]),
        ("Use a, b or c", "Usa      a,   b o c", []),
        ("The file", "La archiv" + "o" * 16, ["loop"]),
        ("Take 30 pills", "Nimm 3 Pillen", ["number lost", "number made up"]),
        ("No, no, no, no!", "Nein, nein, nein, nein!", []),
        ("The name of the file", "El nombre de la de la de la", ["loop"]),
        ("Please bring the sales figures for March", "Bitte", ["far too short"]),
        ("Please bring the sales figures for March", "请带上三月的销售数据", []),
        ("Yes", "Das Parlament hat heute abgestimmt", ["far too long"]),
        ("Yes", ".", ["empty"]),
    ],
)
def test_checks(source, output, problems):
    assert find_problems(output, source) == problems


@pytest.mark.parametrize(
    ("source", "function", "is_broken"),
    [
        ("Open 3 files", lambda text: re.sub(r"\d+", "drei", by_word(text)), False),
        ("Open 3 files", lambda text: re.sub(r"\d+ ", "", by_word(text)), True),
        ("Open 30 files", lambda _: "Öffne 3 Dateien", True),
        ("It is quite open", lambda _: "Es ist ziemlich ziemlich offen", False),
        ("It is quite open", lambda _: "Es ist ziemlich ziemlich ziemlich ziemlich", True),
        ("Open the file", lambda _: "Öffne die Datei %s", False),
    ],
)
def test_only_what_is_surely_wrong_is_broken(source, function, is_broken):
    translation = translated(source, function)
    assert translation.problems and translation.is_broken == is_broken


def test_a_doubted_repeat_is_not_cut_and_doubts_are_preferred_to_a_broken_output():
    assert translated("A photographer works", lambda _: "Ein Fotograf fotografiert").text == "Ein Fotograf fotografiert"
    beam = ["Öffne 365 Dateien", "Öffne drei Dateien %s"]
    assert translated("Open 3 files", lambda _: beam).text == "Öffne drei Dateien"


@pytest.mark.parametrize("trace", ["LaTeX1", "X1s", "LaTeX1 X1", "X1 LaTeX2", "X1 X2", "X12", "файлX1"])
def test_a_stand_in_counts_only_as_a_whole_word(trace):
    translation = translated("Open %s now", lambda text: by_word(text).replace("X1", trace))
    assert translation[:3:2] == ("öffnen %s now", ())


@pytest.mark.parametrize(
    ("source", "written", "output"),
    [
        ("Open %s now", "现在打开X1吧", "现在打开%s吧"),
        ("Open %s now", "เปิดX1ตอนนี้", "เปิด%sตอนนี้"),
        ("Open %s now", "지금 X1을 여세요", "지금 %s을 여세요"),
        ("Make it %dpx wide", "Mach es X1px breit", "Mach es %dpx breit"),
        ("Open %s in LaTeX2e", "Öffne X1 in X2", "Öffne %s in LaTeX2e"),
    ],
)
def test_a_stand_in_may_touch_letters_where_the_script_or_the_source_has_it_so(source, written, output):
    assert translated(source, lambda _: written)[:3:2] == (output, ())


@pytest.mark.parametrize(
    ("languages", "source", "seen", "written", "output"),
    [
        (("en", "tr"), "CANCEL NOW", "Cancel now", "Şimdi iptal ılık", "ŞİMDİ İPTAL ILIK"),
        (("en", "azj_Latn"), "CANCEL", "Cancel", "imtina", "İMTİNA"),
        (("en", "el"), "DELETE", "Delete", "Διαγραφή ή Μάιος, ταΐζω ένα", "ΔΙΑΓΡΑΦΗ Ή ΜΑΪΟΣ, ΤΑΪΖΩ ΕΝΑ"),
        (("en", "ga"), "OF IRELAND", "Of ireland", "na hÉireann", "NA hÉIREANN"),
        (("en", "es"), "CAN I GO", "Can I go", "Puedo ir aquí", "PUEDO IR AQUÍ"),
        (("tr-TR", "en"), "İŞİ KALDIR", "İşi kaldır", "Lift it", "LIFT IT"),
        (("el", "en"), "ΝΕΟΣ ΦΑΚΕΛΟΣ", "Νεος φακελος", "New folder", "NEW FOLDER"),
        (("zh", "en"), "使用 HTTP 下载", "使用 HTTP 下载", "Download by HTTP", "Download by HTTP"),
    ],
)
def test_capitals_follow_each_sides_language(languages, source, seen, written, output):
    model = Function(lambda _: written, readable=source + seen)
    [translation] = TextTranslator(model, languages[0], target_language=languages[1]).translate([source])
    assert (model.seen[0], translation.text) == (seen, output)


@pytest.mark.parametrize(
    ("source", "written", "output"),
    [
        ("Open the {name}", "Ouvre l'X1", "Ouvre l’{name}"),
        ("Open the {0} now", "Ouvre 'X1' d'ici", "Ouvre ‘{0}’ d'ici"),
        ("Open ''{name}'' now", "Ouvre X1 d'ici", "Ouvre ''{name}'' d'ici"),
        ("Open the ''{name}''", "Ouvre l'X1", "Ouvre l’''{name}''"),
        ("{n, plural, other {Open the # now}}", "Ouvre l'X1 un po'", "{n, plural, other {Ouvre l’# un po’}}"),
        ("Open '{name}' now", "Ouvre 'X1' ici", "Ouvre '{name}' ici"),
        ("Open the %s now", "Ouvre l'X1 un po'", "Ouvre l'%s un po'"),
    ],
)
def test_no_new_apostrophe_quotes_a_brace(source, written, output):
    assert translated(source, lambda _: written).text == output


@pytest.mark.parametrize("depth", [DEEPEST_CHOICE + 1, 20, 2000])
def test_a_text_that_is_nested_too_deeply_is_broken_and_fails_no_other(depth):
    def nested(levels, word):
        return "{n, plural, other {" * levels + word + "}}" * levels

    texts = ["Open", nested(depth, "save"), nested(DEEPEST_CHOICE, "save")]
    first, deep, last = TextTranslator(Function(by_word)).translate(texts)
    assert (first.text, last.text) == ("öffnen", nested(DEEPEST_CHOICE, "sichern"))
    assert deep.is_broken and deep[:3:2] == (texts[1], ("plurals and selects nested over 8 deep",))


def test_a_text_with_too_many_placeholders_is_broken_and_fails_no_other(monkeypatch):
    monkeypatch.setattr(shield, "LAST_MARK", shield.FIRST_MARK + 5)
    many, other = TextTranslator(Function(by_word)).translate(["Open %s" * 7, "Open %s"])
    assert many.is_broken and other[:3:2] == ("öffnen %s", ())


def test_a_sentence_that_the_model_copies_is_translated_by_clauses_or_flagged():
    def copies_long_ones(sentence):
        return sentence if len(sentence) > 25 else by_word(sentence)

    by_clauses = translated("Now open the file, and save the files", copies_long_ones, may_copy=False)
    assert (by_clauses.text, by_clauses.problems) == ("Now öffnen das Datei, and sichern das Dateien", ())
    one_clause = "Now open the file and save the files"
    assert translated(one_clause, copies_long_ones, may_copy=False).problems == ("left untranslated",)
    assert translated(one_clause, copies_long_ones, may_copy=True).problems == ()
    assert translated("Please close this window", str, may_copy=False).is_broken
    assert translated("Bank of New York Mellon Trust Company", str, may_copy=False).problems == ()


def test_a_short_copy_is_passed_over_or_doubted():
    assert translated("Some error", lambda text: [text, "Ein Fehler"], may_copy=False).text == "Ein Fehler"
    copy = translated("Some error", str, may_copy=False)
    assert (copy.problems, copy.is_broken) == (("same as the source",), False)
    assert translated("error", lambda text: [text, "Fehler"], may_copy=False).text == "error"


@pytest.mark.parametrize(
    ("source", "target", "changes"),
    [
        ("en", "de", True),
        ("eng_Latn", "pt-BR", True),
        ("en", "en_GB", False),
        ("sr-Cyrl", "sr-Latn", False),
        ("buggy", "fixed", False),
        ("en", None, False),
    ],
)
def test_only_a_change_of_language_rules_out_a_copy(source, target, changes):
    assert Direction(source, target).changes_language == changes


def test_terms_are_found_inflected_and_the_longest_wins():
    pairs = [("Data", "Daten"), ("data flow", "Datenfluss"), ("copy", "kopieren"), ("car", "Auto"), ("IT", "EDV")]
    text = "It copies data-flows, data and a card to IT."
    found = [(text[term.start : term.end], term.targets[0]) for term in Glossary(pairs).find(text)]
    assert found == [("copies", "kopieren"), ("data-flows", "Datenfluss"), ("data", "Daten"), ("IT", "EDV")]
    assert Glossary([("kniha", "book")], "cs").find("v knihách, s knihou")[-1][:2] == (13, 19)
    assert Glossary([("文件", "file")], "zh").find("打开文件夹")[0][:2] == (2, 4)
    assert uses_term("Die Speicherressourcen", "Speicher") and uses_term("Er hat es erstellt", "erstellen")
    assert not uses_term("Kleid", "Ei") and not uses_term("Der Platz", "Speicher")


@pytest.mark.parametrize(
    ("function", "taught"),
    [
        (by_word, False),
        (lambda text: by_word(text.replace("Akte", "Ordner")), False),
        (lambda text: by_word(re.sub(r"\[ \w+ = (\w+) \]", r"\1", text)), True),
        (by_word, True),
    ],
    ids=["copies", "translates the term away", "was taught", "copies the brackets"],
)
def test_terms_are_used(function, taught):
    glossary = Glossary([("file", "Akte"), ("Open Office", "Open Office")])
    translation = translated("Open the file in Open Office", function, glossary=glossary, taught_terms=taught)
    assert translation[:3:2] == ("öffnen das Akte in Open Office", ())


def test_a_term_that_is_kept_never_reaches_the_model():
    model = Function(by_word)
    TextTranslator(model, glossary=Glossary([("Open Office", "Open Office")])).translate(["Save it in Open Office"])
    assert model.seen == ["Save it in X1"]


def test_an_output_that_lacks_a_character_is_passed_over_or_flagged():
    assert translated("Open it", lambda _: ["<unk>ffne es", "Mach es auf"])[:3:2] == ("Mach es auf", ())
    assert translated("Open it", lambda _: "<unk>ffne es").problems == ("character that the model cannot write",)


def test_a_term_that_the_model_never_writes_is_flagged():
    assert translated("The file", lambda _: "Die Datei", glossary=Glossary([("file", "Akte")])).problems == (
        "term not used",
    )


def test_a_glossary_is_any_table(tmp_path):
    (tmp_path / "terms.csv").write_text("\ufeffEnglish,German\r\nfile,Akte\r\nfile,Datei\r\nGit,Git\r\n")
    terms = read_glossary(tmp_path / "terms.csv", "en", "de").find("Git files, git")
    assert [term[2:4] for term in terms] == [(("Git",), True), (("Akte", "Datei"), False)]
    with pytest.raises(InputError, match=r"terms\.csv"):
        read_glossary(tmp_path / "terms.csv", "en", "fr")
