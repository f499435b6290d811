"""A project's folder as training data: its catalogues are found, and joined by key."""

import json

import pytest

from regraft.cli import main
from regraft.formats.layouts import find_catalogues
from writers import write_tree

PO = 'msgid "Open the door"\nmsgstr "{}"\n'
JSON = '{{"menu": {{"open": "{}"}}}}'
ANDROID = '<resources><string name="open">{}</string></resources>'
LAYOUTS = [
    ("locale/django.pot", "locale/{}/LC_MESSAGES/django.po", PO),
    ("po/app.pot", "po/{}.po", PO),
    ("locales/en/common.json", "locales/{}/common.json", JSON),
    ("src/i18n/en.json", "src/i18n/{}.json", JSON),
    ("i18n/app.en.json", "i18n/app.{}.json", JSON),
    ("_locales/en/messages.json", "_locales/{}/messages.json", '{{"open": {{"message": "{}", "description": "x"}}}}'),
    ("res/values/strings.xml", "res/values-{}/strings.xml", ANDROID),
    ("messages.properties", "messages_{}.properties", "open = {}\n"),
    ("l10n/app_en.arb", "l10n/app_{}.arb", '{{"open": "{}", "@open": {{"description": "A button"}}}}'),
    ("locales/en-US/main.ftl", "locales/{}/main.ftl", "open = {}\n"),
]


def pairs_in(folder, capsys, target="cs"):
    assert main(["preview", str(folder), "--source-lang=en", f"--target-lang={target}"]) == 0
    return [(each["source"], each["target"]) for each in map(json.loads, capsys.readouterr().out.splitlines())]


@pytest.mark.parametrize(("source", "target", "text"), LAYOUTS)
def test_each_layout_gives_the_pairs_of_its_language_alone(tmp_path, capsys, source, target, text):
    translations = {target.format("cs"): "Otevři dveře", target.format("de"): "Öffne die Tür"}
    texts = translations | {source: "" if source.endswith(".pot") else "Open the door"}
    files = {name: text.format(each) for name, each in texts.items()}
    write_tree(tmp_path, files | {f"node_modules/x/{name}": text.format("foreign") for name in files})
    assert pairs_in(tmp_path, capsys) == [("Open the door", "Otevři dveře")]
    [catalogue] = find_catalogues(tmp_path, "en", "fi").catalogues
    assert catalogue == (tmp_path / source, tmp_path / target.format("fi"))


@pytest.mark.parametrize(
    ("source", "language", "target"),
    [
        ("values/strings.xml", "pt-BR", "values-pt-rBR/strings.xml"),
        ("values/strings.xml", "sr-Latn", "values-b+sr+Latn/strings.xml"),
        ("values/strings.xml", "id", "values-in/strings.xml"),
        ("messages.properties", "pt-BR", "messages_pt_BR.properties"),
        ("po/app.pot", "sr-Latn", "po/sr@latin.po"),
        ("locales/en/app.json", "pt_BR", "locales/pt-BR/app.json"),
        ("_locales/en/messages.json", "pt-BR", "_locales/pt_BR/messages.json"),
    ],
)
def test_a_new_catalogue_spells_its_language_as_the_platform_does(tmp_path, source, language, target):
    write_tree(tmp_path, {source: ""})
    assert [each.target for each in find_catalogues(tmp_path, "en", language).catalogues] == [tmp_path / target]


def test_another_region_is_left_out_and_counted(tmp_path, capsys, caplog):
    write_tree(tmp_path, {f"{code}/LC_MESSAGES/app.po": PO.format(code) for code in ("es_ES", "es_MX", "fr")})
    assert pairs_in(tmp_path, capsys, "es") == [("Open the door", "es_ES")]
    assert find_catalogues(tmp_path, "en", "es").left_out == {"for another region": 1, "not of this pair": 1}
    assert pairs_in(tmp_path, capsys, "es-MX") == [("Open the door", "es_MX")]


def test_a_template_that_few_languages_translate_gets_no_new_catalogue(tmp_path):
    files = [f"{code}/LC_MESSAGES/all.po" for code in ("cs", "de", "es", "fi", "fr")]
    write_tree(tmp_path, dict.fromkeys([*files, "all.pot", "part.pot", "de/LC_MESSAGES/part.po"], ""))
    for language, templates in {"cs": ["all.pot"], "de": ["all.pot", "part.pot"]}.items():
        assert [each.source.name for each in find_catalogues(tmp_path, "en", language).catalogues] == templates


def test_keys_are_joined_in_any_order_and_a_further_plural_form_takes_other(tmp_path, capsys):
    source = {"dog_one": "One dog", "dog_other": "Many dogs", "new": "Not translated"}
    target = {"gone": "Pryč", "dog_few": "Psi", "dog_one": "Pes", "dog_other": "Psů"}
    write_tree(tmp_path, {"en.json": json.dumps(source), "cs.json": json.dumps(target)})
    assert pairs_in(tmp_path, capsys) == [("Many dogs", "Psi"), ("One dog", "Pes"), ("Many dogs", "Psů")]


def test_a_folder_without_the_pair_is_refused(tmp_path, capsys):
    write_tree(tmp_path, {"de.po": PO.format("Tür")})
    assert main(["preview", str(tmp_path), "--source-lang=en", "--target-lang=cs"]) == 2
    assert "has no catalogues from en to cs" in capsys.readouterr().err
