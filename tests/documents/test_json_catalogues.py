"""Filling and merging JSON and ARB catalogues."""

import json
import random
import re

import pytest

from regraft.base.errors import InputError
from regraft.base.plural_rules import plural_categories, plural_forms_of
from regraft.config.read_options import ReadOptions
from regraft.documents.filling import translate_messages
from regraft.documents.json_catalogue import JsonCatalogue
from regraft.documents.plurals import UNINFLECTED, UNKNOWN_FORMS
from regraft.formats.po import plural_rule
from regraft.realtext.spans import DEEPEST_CHOICE
from regraft.realtext.translation import Translation
from shouting import shout


def inflect(text):
    """Write after each number which one it was, as a model would inflect the noun for it."""
    return re.sub(r"(?<![=:])\b(\d+) (\w+)", lambda match: f"{match[0]}_{match[1]}", text)


@pytest.fixture
def opened(tmp_path):
    def opened(content, name="source.json", keep=(), **keys):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return JsonCatalogue(path, ReadOptions(**{"source_lang": "en", "target_lang": "cs"} | keys), keep)

    return opened


@pytest.fixture
def merged(opened, tmp_path):
    def merged(source, output, output_name="out.json", **keys):
        (path := tmp_path / output_name).parent.mkdir(exist_ok=True)
        path.write_bytes(json.dumps(output).encode() if isinstance(output, dict) else output)
        return opened(source, **keys).merged_into(path)

    return merged


def texts(document):
    return [message.text for message in document.messages]


def filled(document, translate=shout, withheld=()):
    return document.filled([None if text in withheld else Translation(translate(text), 1) for text in texts(document)])


def inflected(document):
    translations = translate_messages(
        document.messages, lambda requests: [Translation(inflect(each.text), 1) for each in requests]
    )
    return json.loads(document.filled(translations))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            '\ufeff{\r\n\t"z" : "a \\"b\\"", "n": 1.50,\r\n\t"a": {"list": ["c", null], "z": ""}}',
            '\ufeff{\r\n\t"z" : "A \\"B\\"", "n": 1.50,\r\n\t"a": {"list": ["C", null], "z": ""}}',
        ),
        (r'{"a": "\u017e"}', r'{"a": "\u017d"}'),
        (
            '{"hi": {"message": "hi", "description": "d", "placeholders": {"n": {"content": "x"}}}}',
            '{"hi": {"message": "HI", "description": "d", "placeholders": {"n": {"content": "x"}}}}',
        ),
        ('{"a": "b", "error": {"message": "c", "hint": "d"}}', '{"a": "B", "error": {"message": "C", "hint": "D"}}'),
        (
            '{"@@locale": "en", "a": "b", "@a": {"type": "text"}}',
            '{"@@locale": "cs", "a": "B", "@a": {"type": "text"}}',
        ),
        ('{"Open it": "", "Save": "Ulož"}', '{"Open it": "OPEN IT", "Save": "Ulož"}'),
        ('{"step_two": "a", "step_other": "b"}', '{"step_two": "A", "step_other": "B"}'),
    ],
    ids=["nested", "escapes", "Chrome", "not Chrome", "ARB", "texts as keys", "no plural"],
)
def test_a_json_catalogue_changes_only_in_its_texts(opened, before, after):
    assert filled(opened(before)).decode() == after


@pytest.mark.parametrize("keys", [["zero", "one", "other"], ["other", "zero", "one"]])
@pytest.mark.parametrize(("language", "forms"), [("pl", ["one", "few", "many"]), ("ja", []), ("de-AT", ["one"])])
def test_plural_keys_are_those_of_the_target_language(opened, keys, language, forms):
    catalogue = {f"dog_{key}": key for key in keys}
    after = filled(opened(json.dumps(catalogue, indent=4), target_lang=language)).decode()
    assert json.loads(after) == {
        f"dog_{form}": form.upper() if form in keys else "OTHER" for form in ["zero", *forms, "other"]
    }
    assert after == json.dumps(json.loads(after), indent=4)


def test_each_plural_form_is_translated_with_a_number_of_its_own(opened):
    document = opened('{"dogs": {"one": "a dog", "other": "{{count}} dogs"}}')
    czech = {"a dog": "pes", "2 dogs": "2 psi", "5 dogs": "5 psů", "{{count}} dogs": "{{count}} psa"}
    translations = translate_messages(
        document.messages, lambda asked: [Translation(czech[each.text], 1) for each in asked]
    )
    forms = json.loads(document.filled(translations))["dogs"]
    assert forms == {"one": "pes", "few": "{{count}} psi", "many": "{{count}} psa", "other": "{{count}} psů"}


def test_an_icu_plural_gets_the_forms_of_the_target_language(opened):
    message = "{g, select, other {{n, plural, =0{none} one{# dog} other{# dogs}}}}."
    after = json.loads(filled(opened(json.dumps({"a": message}), target_lang="pl"), str))
    assert after["a"] == message.replace("other{#", "few {# dogs} many {# dogs} other{#")


def random_value(rng, depth=0):
    if depth < 3 and rng.random() < 0.4:
        values = [random_value(rng, depth + 1) for _ in range(rng.randint(0, 4))]
        return values if rng.random() < 0.3 else {f'k"é{index}': value for index, value in enumerate(values)}
    return rng.choice([f'text, "{rng.random()}": é', f"other {rng.random()}]", 1.5, None, True])


def without_some_keys(value, rng):
    if not isinstance(value, dict):
        return value
    return {key: without_some_keys(child, rng) for key, child in value.items() if key == "é" or rng.random() < 0.6}


@pytest.mark.parametrize(
    "style", [{}, {"indent": 2}, {"indent": "\t", "ensure_ascii": False}, {"separators": (",", ":")}], ids=str
)
def test_new_keys_are_written_where_and_as_the_json_module_would(merged, style):
    rng = random.Random(0)
    for _ in range(30):
        source = {str(index): random_value(rng) for index in range(5)} | {"é": "last"}
        whole = json.loads(re.sub("text|other|last", lambda word: word[0].upper(), json.dumps(source)))
        part = json.dumps(without_some_keys(whole, rng), **style).replace("\n", "\r\n")
        document = merged(json.dumps(source, indent=7), part.encode())
        after = filled(document, lambda text: re.sub("text|other", lambda word: word[0].upper(), text))
        assert after.decode() == json.dumps(whole, **style).replace("\n", "\r\n")


ENTRY = {"message": "Go on", "description": "A button"}


@pytest.mark.parametrize(
    ("catalogue", "translated", "skipped"),
    [
        ({"a": {"title": "Log in", "message": "Name"}, "b": {"message": "Again"}}, ["Log in", "Name", "Again"], {}),
        ({"a": {"b": ENTRY}, "c": ENTRY, "d": "Stop"}, ["Go on", "Go on", "Stop"], {"in notes": 2}),
        ({"toast": ENTRY, "b": "Save", "c": "Stop"}, ["Go on", "A button", "Save", "Stop"], {}),
        ({"a": {"defaultMessage": "Go", "description": {"x": "y"}}, "b": "Stop"}, ["Go", "Stop"], {"in notes": 1}),
        ({"description": ENTRY, "message": ENTRY}, ["Go on", "Go on"], {"in notes": 2}),
        ({"@user": "Mention", "@app/ui": {"a": "Save"}}, ["Mention", "Save"], {}),
        ({"a": "Go", "@a": {"type": "text"}, "@metadata": {"authors": ["Ann"]}}, ["Go"], {"in notes": 2}),
        ({"a": "Go", "a___DESCRIPTION": "A button", "$schema": "x"}, ["Go"], {"in notes": 2}),
        ({"a": "Save it", "Room list": "All rooms", "A note": ""}, ["Save it", "All rooms"], {"empty": 1}),
        ({"Room list": "The room list", "A note": ""}, ["The room list"], {"empty": 1}),
        ({"Save": "", "Cancel": ""}, ["Save", "Cancel"], {}),
        ({"Open it": "", "Save it": "Ulož to"}, ["Open it"], {"already translated": 1}),
        ({"nav.home": "", "title": ""}, [], {"empty": 2}),
        ({"a": " ", "b": "\xa0", "c": "\u200b", "d": "{{n}}/%s", "e": "https://a.org"}, [], {"without words": 5}),
    ],
    ids=range(14),
)
def test_each_text_is_translated_or_counted_under_its_reason(opened, catalogue, translated, skipped):
    document = opened(catalogue)
    assert (texts(document), document.skipped) == (translated, skipped)


def test_a_file_named_for_the_target_holds_translations_of_its_keys(opened):
    assert opened({"Save it": "Ulož to"}, "cs.json").skipped == {"already translated": 1}
    assert texts(opened({"Save it": "Keep this", "A note": ""}, "en/app.json")) == ["Keep this"]


def test_settings_and_date_patterns_stay_and_words_that_look_like_them_do_not(opened):
    settings = ["ltr", "en", "pt-BR", "#ff00aa", "Ctrl+Shift+S", "MMM d, yyyy", "h:mm a", "Y-m-d", "EEEE", "yyyyMMdd"]
    settings += ["sans-serif-medium", "com.example.app/.Main"]
    settings += ["MMMM Do [at] HH:mm", "d 'of' MMMM"]
    words = ["Add", "Mass", "no", "to", "mm", "A to Z", "AM", "SUMMARY", "Alt text", "Sign-in", "to-do", "MM days"]
    document = opened({"settings": settings, "words": words})
    assert (texts(document), document.skipped) == (words, {"settings or date patterns": len(settings)})
    assert json.loads(filled(document))["settings"] == settings


def test_keys_are_left_alone_by_pattern(opened):
    catalogue = {"menu": {"icon": "tree", "title": "Go"}, "brands": {"a": ["Acme"]}, "dog_other": "{{count}} dogs"}
    document = opened(catalogue, keep=["*.icon", "brands", "dog_*"])
    assert document.skipped == {"named by --keep": 3}
    assert json.loads(filled(document)) == catalogue | {"menu": {"icon": "tree", "title": "GO"}}
    with pytest.raises(InputError, match=r"--keep menu.ikon: .* has no such key. Did you mean menu.icon\?"):
        opened(catalogue, keep=["menu.ikon"])


@pytest.mark.parametrize("language", ["ja", "ru"])
@pytest.mark.parametrize(
    "catalogue",
    [
        {"gender_one": "Female", "gender_other": "Other"},
        {"step_one": "Pick a room", "step_two": "Pick a date", "step_other": "Any of {{count}} more"},
        {"title": "Guests", "other": "{{count}} others"},
    ],
)
def test_keys_that_only_look_like_a_plural_stay(opened, catalogue, language):
    assert inflected(opened(catalogue, target_lang=language)) == catalogue


@pytest.mark.parametrize("singular", ["One file", "file"])
@pytest.mark.parametrize(("plural", "separator"), [("{{count}} files", "_"), ("%d files", ".")])
def test_the_form_of_one_gets_the_count_where_it_serves_21(opened, singular, plural, separator):
    catalogue = {f"a{separator}one": singular, f"a{separator}other": plural}
    forms = {"one": f"{plural}_21", "few": f"{plural}_2", "many": f"{plural}_5", "other": plural}
    assert inflected(opened(catalogue, target_lang="ru")) == {f"a{separator}{key}": forms[key] for key in forms}
    assert inflected(opened(catalogue, target_lang="de")) == catalogue


def test_a_form_that_no_number_can_show_is_counted(opened):
    document = opened({"a_one": "person", "a_other": "people"}, target_lang="pl")
    assert (texts(document), document.skipped) == (["person", *["people"] * 3], {UNINFLECTED: 2})


def test_a_plural_in_the_keys_is_translated_without_its_suffix(opened):
    document = opened({"{{count}} dogs_one": "pes", "{{count}} dogs_other": ""}, target_lang="pl")
    forms = {"one": "pes", "few": "{{count}} dogs_2", "many": "{{count}} dogs_5", "other": "{{count}} dogs"}
    assert inflected(document) == {f"{{{{count}}}} dogs_{key}": text for key, text in forms.items()}


@pytest.mark.parametrize(
    ("name", "language", "before", "after", "uninflected"),
    [
        ("a.arb", "es", "=0{none} =1{a dog} other{{n} dogs}", None, 0),
        ("a.json", "es", "=1{a dog} other{# dogs}", None, 0),
        ("a.arb", "ru", "=1{a dog} other{{n} dogs}", "one {{n} dogs_21} RUSSIAN other{{n} dogs}", 0),
        ("a.arb", "ru", "=1{{n} dog} other{{n} dogs}", "=1{{n} dog} RUSSIAN other{{n} dogs}", 0),
        ("a.json", "ru", "=1{a dog} other{{n} dogs}", "=1{a dog} one {{n} dogs_21} RUSSIAN other{{n} dogs}", 0),
        ("a.json", "ru", "one{a dog} other{{n} dogs}", "one {{n} dogs_21} RUSSIAN other{{n} dogs}", 0),
        ("a.arb", "lv", "=0{none} one{# dog} other{# dogs}", "one{# dog} zero {# dogs_10} other{# dogs_2}", 0),
        ("a.json", "cs", "offset:1 one{he} other{# men}", "offset:1 one{he} few {# men_2} other{# men_5}", 0),
        ("a.json", "pl", "one{dog} other{dogs}", None, 2),
    ],
)
def test_an_added_icu_form_is_translated_with_its_number_or_else_left_to_other(
    opened, name, language, before, after, uninflected
):
    document = opened({"a": f"See {{n, plural, {before}}}."}, name, target_lang=language)
    after = (after or before).replace("RUSSIAN", "few {{n} dogs_2} many {{n} dogs_5}")
    assert inflected(document) == {"a": f"See {{n, plural, {after}}}."}
    assert document.skipped[UNINFLECTED] == uninflected


def test_added_forms_follow_their_plural_when_the_translation_moves_it(opened):
    cats, dogs = (f"{{{name}, plural, one {{a pet}} other {{# {name}}}}}" for name in ("cats", "dogs"))
    document = opened({"a": f"{cats} and {dogs}"}, target_lang="pl")
    after = json.loads(filled(document, lambda text: " i ".join(text.split(" and ")[::-1])))["a"]
    assert re.findall(r"\w+(?=, plural)|(?<=few {# )\w+", after) == ["dogs", "dogs", "cats", "cats"]


def test_nested_plurals_do_not_multiply_and_too_many_are_refused(opened):
    def nested(depth):
        return "{n, plural, other {# go " * depth + "}}" * depth

    document = opened({"a": nested(DEEPEST_CHOICE)}, target_lang="ar")
    assert len(filled(document, str)) < 2 * len(nested(DEEPEST_CHOICE))
    assert document.skipped == {UNINFLECTED: 5 * (DEEPEST_CHOICE - 1)}
    for depth in (DEEPEST_CHOICE + 1, 500):
        with pytest.raises(InputError, match=rf"source.json, line 2: a has .* over {DEEPEST_CHOICE} deep. Divide"):
            opened(f'{{\n"a": "{nested(depth)}"}}')


@pytest.mark.parametrize(
    ("language", "counts"),
    [("sr-Latn", (1, 21)), ("pt-BR", (0, 1)), ("pt-PT", (1,)), ("pt-AO", (1,)), ("arz", (1,)), ("tg", (0, 1))],
)
def test_a_region_script_or_dialect_has_its_plural_rule(language, counts):
    rule = plural_rule(plural_forms_of(language))
    assert tuple(count for count in range(22) if rule(count) == rule(1)) == counts
    assert tuple(count for count in range(22) if count in plural_categories(language)["one"]) == counts


@pytest.mark.parametrize("language", ["qu", "cni", "tgt"])
def test_a_language_without_known_plural_rules_gets_none_made_up(opened, language):
    catalogue = {"a_one": "a dog", "a_other": "{{count}} dogs", "b": "{n, plural, one {a dog} other {# dogs}}"}
    document = opened(catalogue, target_lang=language)
    assert (inflected(document), document.skipped) == (catalogue, {UNKNOWN_FORMS: 2})
    assert not plural_forms_of(language)


@pytest.mark.parametrize(
    ("before", "language", "after"),
    [
        ({"@@locale": "en"}, "deu_Latn", {"@@locale": "de"}),
        ({"@@locale": "en_US"}, "pt-BR", {"@@locale": "pt_BR"}),
        ({"locale": "en", "translations": {}}, "srp_Latn", {"locale": "sr-Latn", "translations": {}}),
        ({"en": {"a": "Go"}}, "pt_BR", {"pt-BR": {"a": "GO"}}),
    ],
)
def test_the_language_is_spelt_as_the_format_wants(opened, merged, before, language, after):
    assert json.loads(filled(opened(before, target_lang=language))) == after
    assert json.loads(filled(merged(before, before, target_lang=language))) == after
    assert not merged(before, after, target_lang=language).messages


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"a": "bad", "b": "ok"}, {"b": "OK"}),
        ({"a": {"b": "ok", "c": "bad"}, "d": {"e": "bad"}}, {"a": {"b": "OK"}}),
        ({"a": {"message": "bad", "description": "d"}, "b": {"message": "ok"}}, {"b": {"message": "OK"}}),
        ({"bad one": "", "ok then": ""}, {"bad one": "", "ok then": "OK THEN"}),
        ({"a": ["bad", "ok", {"b": "bad one"}]}, {"a": ["bad", "OK", {"b": "bad one"}]}),
        ({"a": {"one": "ok", "other": "{count} bad"}}, {"a": {"one": "OK", "other": "{count} bad"}}),
        ({"a_one": "ok", "a_other": "{count} bad"}, {"a_one": "OK"}),
        ({"locale": "en", "translations": {"1": "bad"}}, {"locale": "de", "translations": {}}),
    ],
    ids=["flat", "nested", "Chrome", "texts as keys", "list", "plural object", "plural keys", "Angular"],
)
def test_a_withheld_text_leaves_a_gap_that_the_next_run_fills(opened, merged, before, after):
    document = opened(json.dumps(before, indent=2), target_lang="de")
    bad = [text for text in texts(document) if "bad" in text]
    first = filled(document, withheld=bad)
    assert json.loads(first) == after
    second = merged(before, first, target_lang="de")
    assert texts(second) == bad
    assert filled(second, withheld=bad) == first
    assert filled(second) == filled(document)


def test_a_text_is_withheld_with_any_of_its_plural_forms(opened):
    document = opened({"a": "{n, plural, one {a dog} other {# dogs}}", "b": "ok"}, target_lang="pl")
    assert filled(document, withheld=["{n, plural, other {# dogs}}"]) == b'{"b": "OK"}'


def test_a_merge_keeps_all_that_people_wrote(merged):
    source = {"@@locale": "en", "a": "Save", "new": "New", "@new": {"description": "d"}, "b": "Stop", "c": "Go"}
    source |= {"brand": "Acme on the go", "dir": "ltr", "sep": " "}
    before = '\ufeff{\r\n\t"@@locale" : "cs_CZ",\r\n\t"b" : "",\r\n\r\n\t"old" : "Star\\u00e9",\r\n\t"a" : "Ulož",\r\n'
    before += '\t"c" : null,\r\n\t"brand" : "Acme on the go",\r\n\t"dir" : "rtl"\r\n}\r\n'
    after = before.replace('""', '"STOP"').replace("null", '"GO"').replace('"rtl"', '"rtl",\r\n\t"sep" : " "')
    after = after.replace('"Ulož",', '"Ulož",\r\n\t"new" : "NEW",')
    document = merged(source, before.encode("utf-16-le"))
    assert filled(document).decode("utf-16-le") == after
    again = merged(source, after.encode("utf-16-le"))
    assert filled(again).decode("utf-16-le") == after
    assert again.skipped == {
        "already translated": 4,
        "the same as their source": 1,
        "settings or date patterns": 1,
        "without words": 1,
        "only in the output": 1,
    }


def test_a_merge_adds_the_plural_forms_and_list_items_that_are_missing(merged):
    source = {"a_one": "a dog", "a_other": "{{count}} dogs", "months": ["April", "May"]}
    document = merged(source, {"a_one": "pies", "a_other": "psa", "months": ["April"]}, target_lang="pl")
    assert list(inflected(document).items()) == [
        *[("a_one", "pies"), ("a_few", "{{count}} dogs_2"), ("a_many", "{{count}} dogs_5"), ("a_other", "psa")],
        ("months", ["April", "May"]),
    ]
    assert texts(document) == ["{{count}} dogs", "{{count}} dogs", "May"]


def test_a_new_text_brings_the_notes_that_the_output_needs_or_keeps(merged):
    arb = {"a": "Go", "@a": {}, "b": "Stop", "@b": {}}
    assert json.loads(filled(merged(arb, {"a": "Jdi"}))) == {"a": "Jdi", "b": "STOP"}
    assert list(json.loads(filled(merged(arb, {"a": "Jdi", "@a": {}})))) == list(arb)
    entry = {"message": "HI $N$", "placeholders": {"n": {"content": "$1"}}}
    assert json.loads(filled(merged({"a": entry | {"description": "d"}}, {"a": {"message": ""}}))) == {"a": entry}


SENTENCES = {"a": "Save the file", "b": "Open the file", "c": "Close the file", "d": "Stop"}


def test_a_copy_of_the_source_is_filled_but_for_what_someone_translated(merged):
    assert texts(merged(SENTENCES, SENTENCES)) == [*SENTENCES.values()]
    begun = merged(SENTENCES, SENTENCES | {"a": "Ulož"})
    assert json.loads(filled(begun, withheld=["Stop"])) == {"a": "Ulož", "b": "OPEN THE FILE", "c": "CLOSE THE FILE"}
    assert not merged(SENTENCES, SENTENCES | {"a": "Ulož", "b": "Otevři"}).messages
    assert not merged(SENTENCES, SENTENCES | {"d": "Halt"}, source_lang="en-US", target_lang="en-GB").messages


def test_an_output_gets_the_translations_that_the_input_has(merged):
    document = merged({"Open it": "", "Save it": "Ulož", "Stop it": "Stůj"}, {"Open it": "Otevři", "Save it": ""})
    assert json.loads(filled(document)) == {"Open it": "Otevři", "Save it": "Ulož", "Stop it": "Stůj"}


@pytest.mark.parametrize(
    ("output", "name", "message"),
    [
        (b'{"a": ', "out.json", "out.json, line 1: not valid JSON"),
        (b"[]", "out.json", "a catalogue is one object"),
        (b"1", "out.json", "a catalogue is one object"),
        ({"@@locale": "fr"}, "out.json", "is for fr, and the model translates into cs"),
        ({"@@locale": "en", "a": {"b": "Jdi"}}, "out.json", "is for en"),
        ({"a": {"b": "Va"}}, "app_fr.json", "is for fr"),
        ({"@@locale": "cs_Cyrl"}, "out.json", "is for cs_Cyrl"),
        ({"a": "Jdi"}, "out.json", "line 1: a is not an object"),
        ({"a": {"b": ["Jdi"]}}, "out.json", "line 1: b is not a text"),
        ({"a.b": "Jdi"}, "out.json", "line 1: a.b is not nested as it is in the input"),
    ],
)
def test_an_output_that_cannot_be_merged_is_refused(merged, output, name, message):
    with pytest.raises(InputError, match=message):
        merged({"a": {"b": "Go"}}, output, name, name="app_en.json")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"en": "a"}]', "line 1: a catalogue is one object"),
        ('{"a": "b"}\n{"a": "c"}', "line 2: a catalogue is one object"),
        ('{"a": "b",\n// note\n}', "line 2: not valid JSON"),
        ('{"a": "b"', "line 1: not valid JSON"),
        ('{"en": {"a": "b"}, "cs": {"a": "c"}}', "holds several languages"),
        ('{"@@locale": "cs", "a": "b"}', "is for cs. Give the catalogue for en"),
        ('{"a":' * 500, "nested over 100 deep"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_filled_is_refused(opened, content, message):
    with pytest.raises(InputError, match=message):
        opened(content)
