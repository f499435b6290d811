"""What a file tells the translator: each message's syntax and context, and the translations that are approved."""

import json

import pytest

from regraft.documents.document import Count, Message
from regraft.documents.filling import translate_messages
from regraft.realtext.syntax import AMPERSAND, DOLLARS, MESSAGE_FORMAT
from regraft.realtext.translation import EXACT, IN_CONTEXT, Request, Translation

PO = """\
msgid ""
msgstr "Language: cs\\nPlural-Forms: nplurals=2; plural=n != 1;\\n"

msgctxt "menu"
msgid "&Open"
msgstr "&Otevřít"

msgid "file"
msgid_plural "files"
msgstr[0] "soubor"
msgstr[1] "soubory"

#, fuzzy
msgid "Guess"
msgstr "Odhad"

#, java-format
msgctxt "title"
msgid "Item {0}"
msgstr ""

#~ msgid "Old"
#~ msgstr "Starý"
"""
XLIFF = """\
<xliff version="1.2"><file source-language="en" target-language="cs"><body>
<trans-unit id="1" approved="yes"><source>Invoice</source><target>Faktura</target></trans-unit>
<trans-unit id="2"><source>Guess</source><target state="needs-review-translation">Odhad</target></trans-unit>
<trans-unit id="3"><source>Paid</source>
<alt-trans match-quality="100%" origin="MT"><target>stroj</target></alt-trans>
<alt-trans match-quality="100%"><target>Placeno</target></alt-trans>
<alt-trans match-quality="85%"><source>Paid in</source><target>Placeno v</target></alt-trans></trans-unit>
<trans-unit id="4" maxwidth="8" size-unit="char"><source>Edit <g id="1">all</g></source></trans-unit>
<trans-unit id="5" maxwidth="8" size-unit="char"><source>Edit booking</source></trans-unit>
<trans-unit id="6" maxwidth="8"><source>Edit in pixels</source></trans-unit>
</body></file></xliff>
"""


def test_a_catalogue_gives_its_flags_its_contexts_and_what_is_not_fuzzy(model, filled):
    filled("a.po", PO)
    assert model.requests == [Request("Item {0}", frozenset({MESSAGE_FORMAT, AMPERSAND}), "title")]
    assert model.remembered == [("&Open", "&Otevřít", "menu"), ("file", "soubor", "[0]"), ("files", "soubory", "[1]")]


@pytest.mark.parametrize("flag", ["--no-memory", "--raw"])
def test_nothing_is_reused_without_a_memory(model, filled, flag):
    filled("a.po", PO, flag)
    assert model.seen and not model.remembered


def test_xliff_gives_its_reviewed_targets_and_full_matches_and_a_text_too_wide_is_flagged(model, filled, caplog):
    filled("a.xlf", XLIFF)
    assert model.remembered == [("Invoice", "Faktura", "1"), ("Paid", "Placeno", "3")]
    assert caplog.messages == ["a.xlf, line 9: longer than its place allows"]


def test_json_gives_its_keys_and_a_table_its_filled_rows(model, filled):
    filled("messages.json", json.dumps({"greet": {"message": "Hello $1"}}))
    assert model.requests == [Request("Hello $1", frozenset({DOLLARS}), "greet.message")]
    filled("a.csv", "en,cs\nYes,Ano\nNo,\n")
    assert model.remembered == [("Yes", "Ano", "")]


@pytest.mark.parametrize(("match", "expected"), [(IN_CONTEXT, "%d approved"), (EXACT, "%d inflected")])
def test_a_plural_form_takes_only_a_match_of_the_same_form(match, expected):
    def translate(requests):
        found = {"%d files": Translation("%d approved", 1, match=match), "5 files": Translation("5 inflected", 1)}
        return [found[request.text] for request in requests]

    assert translate_messages([Message(1, "%d files", Count("%d", 5))], translate)[0].text == expected
