"""A message's syntax survives its translation, as its format's own parser sees it."""

import re
import string

import pytest
from docutils.core import publish_doctree

from function_model import Function
from regraft.realtext.syntax import (
    AMPERSAND,
    BRACES,
    DOLLARS,
    MESSAGE_FORMAT,
    PLAIN,
    PRINTF,
    RST,
    UNDERSCORE,
    syntax_of_catalogue,
    syntax_of_flags,
)
from regraft.realtext.text_translator import TextTranslator
from regraft.realtext.translation import Request


def backwards(sentence):
    """Spell each word backwards, so that whatever reaches the model is changed. Stand-ins are copied."""
    return re.sub(r"<[^<>]+>|X\d+|([A-Za-z]+)", lambda word: word[0][::-1].lower() if word[1] else word[0], sentence)


@pytest.fixture(params=[False, True], ids=["letters", "pieces"])
def translated(request):
    def translated(text, *syntax, function=backwards):
        model = Function(function, readable="é")
        [translation] = TextTranslator(model, taught_pieces=request.param).translate([Request(text, frozenset(syntax))])
        assert not translation.problems
        return translation.text

    return translated


@pytest.mark.parametrize(
    "span",
    [
        *("$NAME$", "%<count>d", "%<PRIu64>", ":attribute", "@:menu.settings", "@.lower:terms", r"\(name)", r"\u00e9"),
        *("b99e830", "123e4567-e89b-12d3-a456-426614174000", "x86abi64", "dd/MM/yyyy", "Ctrl+Shift+P", "&&"),
        *("|project|", "Registration_", "[#note]_"),
    ],
)
def test_a_name_comes_back_exactly(translated, span):
    assert translated(f"Open {span} now") == f"nepo {span} won"


@pytest.mark.parametrize(
    ("text", "syntax", "expected"),
    [
        ("Pay $$5 to $2 for v$VERSION$", DOLLARS, "yap $$5 ot $2 rof v$VERSION$"),
        ("Get 50%off now", PRINTF, "teg 50%off won"),
        ("Get 50%off now", BRACES, "teg 50%ffo won"),
        (r"Not now\nTry later", BRACES, r"ton won\nyrt retal"),
        ("{0} No room|{1} One room|[2,*] :count rooms", BRACES, "{0} on moor|{1} eno moor|[2,*] :count smoor"),
        ("No room | {n} rooms", BRACES, "on moor | {n} smoor"),
        ("{{PLURAL:$1|one room|$1 rooms}}", DOLLARS, "{{PLURAL:$1|eno moor|$1 smoor}}"),
    ],
)
def test_the_syntax_settles_what_could_be_prose(translated, text, syntax, expected):
    assert translated(text, syntax) == expected


@pytest.mark.parametrize("pattern", ["dd/MM/yyyy", "MMM D, YYYY", "h:mm a", "F j, Y", "%b %e, %Y at %H:%M"])
def test_a_date_pattern_is_unchanged(translated, pattern):
    assert translated(pattern) == pattern


@pytest.mark.parametrize(
    ("syntax", "expected"),
    [((MESSAGE_FORMAT,), "l''élément l''{0}"), ((), "l'élément l’{0}"), ((BRACES,), "l'élément l'{0}")],
)
def test_an_apostrophe_never_starts_a_quotation(translated, syntax, expected):
    output = translated("the item of {0}", *syntax, function=lambda text: "l'élément l'" + text.split()[-1])
    assert output == expected
    assert [name for _, name, _, _ in string.Formatter().parse(output)] == ["0"]


@pytest.mark.parametrize("syntax", [(MESSAGE_FORMAT,), ()])
def test_doubled_apostrophes_stay_doubled(translated, syntax):
    assert translated("Open ''{folder}'' now", *syntax) == "nepo ''{folder}'' won"


@pytest.mark.parametrize(
    ("text", "syntax", "expected"),
    [
        ("&File", (), "eli&f"),
        ("Save &As...", (), "ev&as sa..."),
        ("E&xit", (AMPERSAND,), "ti&xe"),
        ("_Open", (), "nep_o"),
        ("Pre_view", (UNDERSCORE,), "wei_verp"),
        ("&Find && replace\tCtrl+H", (AMPERSAND,), "dni&f && ecalper\tCtrl+H"),
        ("Ask R&D now", (AMPERSAND,), "ksa r&d won"),
    ],
)
def test_a_label_is_translated_without_its_accelerator_and_gets_one(translated, text, syntax, expected):
    assert translated(text, *syntax) == expected


def test_an_accelerator_follows_a_label_in_chinese(translated):
    assert translated("&Open...", function=lambda _: "打开...") == "打开(&O)..."


@pytest.mark.parametrize(
    "function", [backwards, lambda text: re.sub(r" ?\b[A-Za-z]{2,}\b ?", lambda word: chr(0x4E00 + word.start()), text)]
)
def test_restructured_text_keeps_its_tree_and_has_its_words_translated(translated, function):
    def tree(text):
        document = publish_doctree(f"{text}\n\n.. |name| replace:: a\n", settings_overrides={"report_level": 5})
        return [(node.tagname, node.get("refuri")) for node in document.findall() if node.tagname != "#text"]

    text = "See `the list <https://example.org>`_ of **all** big |name| and ``None`` now."
    output = translated(text, RST, function=function)
    assert tree(output) == tree(text)
    assert "list" not in output and "all" not in output and "``None``" in output


def test_a_wrapped_sentence_is_translated_whole_and_wrapped_again():
    model = Function(lambda text: backwards(text) + " erom dna erom")
    text = "The form of this event will be\nclosed when the limit is met.\nName: any\n"
    [translation] = TextTranslator(model).translate([text])
    assert model.seen[0] == "The form of this event will be closed when the limit is met."
    *lines, last, _ = translation.text.split("\n")
    assert len(lines) == 3 and max(map(len, lines)) <= 30 and last.startswith("eman")


def test_flags_and_other_messages_name_the_syntax():
    assert syntax_of_flags(["fuzzy", "java-format", "c-format"]) == {MESSAGE_FORMAT, PRINTF}
    assert syntax_of_catalogue(["&File", "See :ref:`a`", "Hi $USER$"]) == {AMPERSAND, RST, DOLLARS}
    assert syntax_of_catalogue(["R&D", "Tom &amp; Jerry", "user_name", "It costs $1."]) == PLAIN
