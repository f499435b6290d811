"""Translating the pages of MkDocs and Docusaurus."""

import re

import markdown
import pytest
import yaml

from regraft.base.errors import InputError
from regraft.config.read_options import ReadOptions
from regraft.documents.kinds import kind_of, open_document
from regraft.realtext.translation import Translation

MKDOCS = """\
# «a title» { #kept .kept }

[TOC]

!!! note "«note»"

    «a paragraph»

    ???+ tip inline end "«a» *«title»*"
        «nested»

            kept as code

        ```sh
        kept
        ```
«right after it»

1. «an item»

    !!! warning ""

        «in a list»

=== "«first»"

    - «an item»

===+ "«second»"
    | «a cell» |
    |---|

«a term»
«another term»
:   «a definition»

    «its second paragraph»
: «a second one»

«press» ++ctrl+alt+del++ :material-check:{ .kept } «for» ==«marked»== «or» ^^«new»^^ H~2~O[^note] \\(a_b\\)
{: .kept }

[«a button»](kept.md){ .md-button target="_blank" } «and» [«a room»][package.Room] «or» [package.Room][]

--8<-- "kept.md"

--8<--
kept.md
also kept.md
--8<--

*[API]: «an expansion»

::: package.Room
    options:
      show_source: false

/// html | div.kept
///

/// note | «a title»
    open: true

«a body»
///

<div class="grid" markdown>
-   «a card»

    «its text»
</div>

<details>
  <summary>«a summary»</summary>
  <p>«some» <b>«bold»</b> «words» <code class="a">kept</code></p>
  <pre>
  kept
  </pre>
</details>

<img src="kept.png">
«a caption»

<div @click="kept">kept</div>

<div class="mermaid">graph kept</div>

[^note]: «note»

    «its second paragraph»
[^other]:
    «under its label»

«a paragraph»

    !!! note "kept as code"
"""
MDX = """\
import Tabs from '@theme/Tabs';
import {
  kept,
  alsoKept,
} from './kept';

export function Kept({children}) {
  const brace = '}';

return <p>Don't change {children}</p>;
}

export const Other = () => (

  <p>kept too</p>

);

## «a heading» {#kept}

## «another» {/* #also-kept */}

:::tip «a title»
«a body»
:::

::::note[«a» **«title»**]{.kept}

- «an item»
  :::info
  «nested»
  :::

::::

<Tabs
  values={[{label: 'kept', open: (a) => a > 1},

  ]}>
    <TabItem value="a">«one tab»</TabItem>
    <TabItem value="b">«another»</TabItem>
    <TabItem value="c">
        «an indented paragraph»
        - «an item right after it»

        - «an item»

        ```js
kept();
        ```
    </TabItem>
</Tabs>

{/* kept

over several lines */}

<!-- kept -->

«there are» {rooms.filter((room) => { return room.free; }).length} «rooms in» {the + house}

<Color on={() => kept}>«green»</Color> «and» <Icon name="kept" /> {/* kept */}

<details>
<summary>«a summary»</summary>
«a body»
</details>

<CodeBlock language="sh">
kept as code
</CodeBlock>
"""


@pytest.fixture
def opened(tmp_path):
    def opened(content, name="page.md"):
        (path := tmp_path / name).write_bytes(content.encode())
        return open_document(kind_of(path, ReadOptions()), path, ReadOptions())

    return opened


def in_capitals(text):
    return re.sub(r"<[^<>]*>|(\w+)", lambda match: match[0].upper() if match[1] else match[0], text)


def filled(document, translate=in_capitals):
    return document.filled([Translation(translate(message.text), 1.0) for message in document.messages]).decode()


def built(page):
    return markdown.markdown(page, extensions=["extra", "admonition", "toc"])


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("name", "marked"),
    [
        ("page.md", MKDOCS),
        ("page.md", MDX),
        ("page.mdx", MDX),
        ("page.mdx", "    «indented prose»\n"),
        ("page.md", "import A from 'a';\n\n    kept as code\n"),
        ("page.md", "«import the file»\n\n«export {it»\n\n«a == b, c++ or 10:30:45»\n\n{props.kept} «stays»\n"),
    ],
    ids=range(6),
)
def test_a_page_changes_only_in_its_prose(opened, name, marked, line_end):
    marked = marked.replace("\n", line_end)
    document = opened(re.sub("[«»]", "", marked), name)
    assert filled(document) == re.sub("«(.*?)»", lambda prose: prose[1].upper(), marked)


@pytest.mark.parametrize(
    ("page", "texts"),
    [
        ("Press ++a++ or ==this== [link](a){ .b }\n{: .c }", ["Press <x1/> or <g2>this</g2> <g4>link</g4>"]),
        ("Term\n:   One\nsentence.\nNext\n:   Two.", ["Term", "One sentence.", "Next", "Two."]),
        ("<A>One.</A><A>Two.</A>\n\n<Ab>Red</Ab> is {b c}.", ["One.", "Two.", "<g1>Red</g1> is <x3/>."]),
    ],
)
def test_the_translator_gets_whole_sentences_with_tags_for_their_markup(opened, page, texts):
    assert [message.text for message in opened(page).messages] == texts


@pytest.mark.parametrize(
    "translation",
    ['a "b" c', "a {: .b }", "a <b> & c", "!!! note", ": a", "[TOC]", "*[a]: b", "[^a]: b", "a ~b~ $c$", "a #"],
)
@pytest.mark.parametrize("page", ['!!! note "x"\n    x', "# x", "x\n===", "x\n\nx\n:   x", "<p>x</p>"])
def test_mkdocs_shows_a_translation_as_it_is(opened, page, translation):
    def shown(page):
        return re.sub(r' id="[^"]*"', "", built(page))

    def characters(html):
        return re.sub(r"&#(\d+);", lambda number: chr(int(number[1])), html).replace("&quot;", '"')

    in_html = translation.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    after = characters(shown(filled(opened(page), lambda _: translation)))
    assert after.replace("&lt;b>", "&lt;b&gt;") == shown(page).replace("x", in_html)


@pytest.mark.parametrize(
    ("page", "translation", "after"),
    [
        ("a", "b {c <d", r"b \{c &lt;d"),
        ("a", "b {c} <D/>", r"b \{c} &lt;D/>"),
        ("a", "{ https://example.org/b_c", r"\{ https://example.org/b_c"),
        ("a", "import b", "&#105;mport b"),
        ("a", "::: b", "&#58;:: b"),
        ("a", "b :c: ==d== ++e++", "b &#58;c: &#61;=d&#61;= &#43;+e&#43;+"),
        (":::tip[a]", "b] c", r":::tip[b\] c]"),
        ("==a== b", "猫<g1>犬</g1>猫", "猫<mark>犬</mark>猫"),
    ],
)
@pytest.mark.parametrize("name", ["page.md", "page.mdx"])
def test_a_translation_adds_no_syntax(opened, name, page, translation, after):
    assert filled(opened(page, name), lambda _: translation) == after


@pytest.mark.parametrize("explicit", ["", "# Other {#other}\n"])
def test_links_to_the_headings_of_a_page_still_work(opened, explicit):
    page = f"""{explicit}# Café & `bar`\n# Use\n# Use\n# Not linked\nOld\n---\n# Styled {{ .a }}
[a](#cafe-bar) [b](page.md#use_1) <a href="#old">c</a> [d]\n\n[d]: #styled"""
    after = filled(opened(page), lambda text: f"ein {text}")
    ids = set(re.findall(r'id="(.*?)"', built(after)))
    assert {"cafe-bar", "use_1", "old", "styled"} <= ids and "not-linked" not in ids


def test_a_heading_keeps_the_id_that_docusaurus_gave_it(opened):
    page = "## Café & bar\n## Use\n## Use\n[](#caf%C3%A9--bar) [](#use-1)"
    after = filled(opened(page, "page.mdx"), lambda _: "x")
    assert after.splitlines()[:3] == ['## x<a id="café--bar"></a>', "## x", '## x<a id="use-1"></a>']


@pytest.mark.parametrize("translation", ["plain words", 'a: "b" #c', "no", "- ž", "12"])
def test_the_title_and_description_are_translated_as_yaml(opened, translation):
    page = "---\nid: kept\ntitle: 'A' # kept\ndescription: >\n  Two\n  lines\nog:\n  title: kept\n---\n"
    document = opened(page)
    assert [(message.line, message.text) for message in document.messages] == [(3, "A"), (4, "Two lines")]
    after = yaml.safe_load(filled(document, lambda _: translation).removesuffix("---\n"))
    assert after == {"id": "kept", "title": translation, "description": translation, "og": {"title": "kept"}}


@pytest.mark.parametrize("matter", ["---\ntitle: a: [\n---", "---\ntitle: &a b\nc: *a\n---", '+++\ntitle = "a"\n+++'])
def test_other_front_matter_stays(opened, matter):
    assert not opened(matter).messages


def test_mdx_with_an_open_brace_is_refused(opened):
    with pytest.raises(InputError, match=r"line 3: a \{ is never closed"):
        opened("a\n\n{b\n\nc", "page.mdx")
