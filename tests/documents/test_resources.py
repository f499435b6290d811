"""Android's strings, Java's properties, Fluent and HTML, as `translate` fills them and as training reads them."""

import json

import pytest
from fluent.syntax import ast, parse
from lxml import etree

from regraft.cli import main
from writers import write_tree

ANDROID = r"""<?xml version="1.0" encoding="utf-8"?>
<resources xmlns:xliff="urn:oasis:names:tc:xliff:document:1.2">
    <string name="app" translatable="false">My app</string>
    <color name="red">#f00</color>
    <!-- On the button -->
    <string name="quit">Don\'t quit \"now\"\nor &amp; later</string>
    <string name="hello">Hello <b>dear</b> <xliff:g id="name" example="Bob">%s</xliff:g></string>
    <string name="link">@string/quit</string>
    <string name="none">@null</string>
    <plurals name="dogs">
        <item quantity="one">%d dog</item>
        <item quantity="other">%d dogs</item>
    </plurals>
    <string-array name="sizes">
        <item>Small one</item>
        <item>Large one</item>
    </string-array>
    <!-- The last -->

    <string name="lines">One line<br/>and another</string>
</resources>
"""
FLUENT = """-brand = Fire app
# On the button
save = Save the file
    .title = Keep it
    .accesskey = s
dogs =
    { $count ->
        [one] One dog
       *[other] Many dogs
    }
"""
SAMPLES = {
    "values/strings.xml": ("values-cs/strings.xml", '<resources><string name="a">One</string>{}</resources>'),
    "messages.properties": ("messages_cs.properties", "a = One\n{}"),
    "en/app.ftl": ("cs/app.ftl", "a = One\n{}"),
}


def text_of(root, path):
    return "".join(root.find(path).itertext())


def test_android_keeps_its_escapes_markup_comments_and_order(filled):
    output = filled("strings.xml", ANDROID)
    root = etree.fromstring(output.encode())
    assert [each.get("name") for each in root.findall("*")] == ["quit", "hello", "dogs", "sizes", "lines"]
    assert root.find("*/br") is not None and root.find("string-array").getnext().text.strip() == "The last"
    assert text_of(root, "*[@name='quit']") == r"DON\'T QUIT \"NOW\"\nOR & LATER"
    assert 'HELLO <b>DEAR</b> <xliff:g id="name" example="Bob">%s</xliff:g>' in output and "On the button" in output
    assert [item.get("quantity") for item in root.find("plurals").findall("item")] == ["one", "few", "many", "other"]
    assert text_of(root, "plurals/item[@quantity='few']") == "%d DOGS"
    assert [item.text for item in root.find("string-array").findall("item")] == ["SMALL ONE", "LARGE ONE"]


def test_fluent_keeps_terms_and_access_keys_and_gets_the_languages_plurals(filled):
    output = filled("app.ftl", FLUENT)
    brand, save, dogs = parse(output).body
    assert brand.value.elements[0].value == "Fire app" and save.comment.content.startswith("On the button")
    assert [each.value.elements[0].value for each in save.attributes] == ["KEEP IT", "s"]
    assert [each.key.name for each in dogs.value.elements[0].expression.variants] == ["one", "few", "many", "other"]


def test_a_translation_adds_no_syntax_to_fluent(filled, model):
    model.translate = lambda _: "a { b }\n[c] *d\n.e = f"
    [entry] = parse(filled("app.ftl", "key = Some text\n")).body
    assert isinstance(entry, ast.Message) and not entry.attributes


@pytest.mark.parametrize(("comment", "value"), [("# plain", r"\u017elu\u0165"), ("# café", "žluť")])
def test_properties_are_ascii_if_their_source_is(filled, model, comment, value):
    model.translate = lambda _: "žluť"
    output = filled("messages.properties", f"{comment}\r\nsave.mnemonic = S\r\nmy\\ key = Some \\\r\n    text\r\n")
    assert model.seen == ["Some text"] and output.startswith(comment) and output.endswith(f"my\\ key = {value}\r\n")


@pytest.mark.parametrize("source", SAMPLES)
def test_an_output_keeps_its_bytes_and_only_what_people_touched_is_trained_on(model, tmp_path, capsys, source):
    target, template = SAMPLES[source]
    entry = '<string name="{}">{}</string>' if source.endswith(".xml") else "{} = {}\n"
    new = entry.format("b", "Second text") + entry.format("c", "Third text") + entry.format("d", "A bad text")
    write_tree(tmp_path, {source: template.format(new), target: (old := template.format("").replace("One", "Jedna"))})
    assert main(["translate", "model", "."]) == 3
    output = (tmp_path / target).read_text()
    assert output.startswith(old.removesuffix("</resources>")) and "THIRD TEXT" in output and "BAD" not in output
    assert main(["translate", "model", "."]) == 3 and (tmp_path / target).read_text() == output

    (tmp_path / target).write_text(output.replace("SECOND TEXT", "Druhý text"))
    capsys.readouterr()
    assert main(["preview", ".", "--source-lang=en", "--target-lang=cs"]) == 0
    assert [json.loads(line)["target"] for line in capsys.readouterr().out.splitlines()] == ["Jedna", "Druhý text"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("strings.xml", "<resources>\n<string>", "strings.xml, line 2: not a valid android file"),
        ("pom.xml", "<project/>", "its root is <project>"),
        ("app.ftl", "a = b\nc = { d\n", "app.ftl, line 2: not a valid fluent file"),
        ("Localizable.strings", '"a" = "b";', "Convert it to PO or XLIFF"),
        ("en.yml", "a: b", "Convert it to PO or XLIFF"),
    ],
)
def test_a_bad_or_unknown_file_is_refused_without_an_offer_of_lines(model, tmp_path, capsys, name, text, message):
    (tmp_path / name).write_text(text)
    assert main(["translate", "model", name]) == 2
    error = capsys.readouterr().err
    assert message in error and "format=lines" not in error


def test_a_tag_that_the_bare_model_loses_is_refused(model, tmp_path, capsys):
    (tmp_path / "strings.xml").write_text(ANDROID)
    model.translate = lambda text: text.replace("<b>", "")
    assert main(["translate", "model", "strings.xml", "--raw"]) == 2 and "--raw" in capsys.readouterr().err


def test_android_reads_no_other_file_through_an_entity(model, tmp_path, capsys):
    doctype = f'<!DOCTYPE resources [<!ENTITY x SYSTEM "file://{tmp_path}/other.txt">]>'
    strings = f'{doctype}<resources><string name="a">See the &x; here</string></resources>'
    write_tree(tmp_path, {"other.txt": "private", "strings.xml": strings})
    main(["translate", "model", "strings.xml"])
    assert "private" not in "".join([*capsys.readouterr(), *model.seen]).lower()


def test_html_changes_only_in_its_text_and_its_language(filled):
    page = "<!doctype html>\n<html lang={}><title>{}</title><script>go(1<2)</script>\n<p class=a>{} <b>{}</b>\n"
    assert filled("page.html", page.format("en", "Home", "Tom &amp; a", "dog")) == page.format(
        "cs", "HOME", "TOM &amp; A", "DOG"
    )


def test_html_keeps_its_stated_charset(filled, model):
    model.translate = lambda text: f"{text} ž"
    page = b'<meta charset="iso-8859-1"><p>Caf\xe9 open%s</p>'
    assert filled("page.html", page % b"") == page % b" &#382;"


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_fluent_keeps_its_line_ends(filled, line_end):
    assert filled("app.ftl", FLUENT.replace("\n", line_end)) == filled("app.ftl", FLUENT).replace("\n", line_end)
