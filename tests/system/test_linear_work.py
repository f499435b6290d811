"""No text makes the work grow with the square of its length. Work is counted in steps, so no clock has a say."""

import re
from pathlib import Path
from random import Random

import pytest
from loop_work import CountingCopy
from pattern_work import Use, slow_input, uses_in

import regraft
from regraft.config.datasets import DataSet
from regraft.documents.markdown_inline import EXTENSION
from regraft.realtext import sentences, stand_ins
from regraft.realtext.sentence_translator import Hypothesis

BITS = (
    *("a", "Word ", "1", "2.5", " ", ". ", ", ", " – ", "“", "'", "''", "\n", "\r", "猫", "。", "😀", "X1", "-", "_"),
    *("%s", "%", "{a}", "{", "}", "{n, plural, other {", "}}", "#", "<b>", "</b>", "<br>", "*", "`", "[", "](x)"),
)


def test_every_pattern_in_the_source_takes_linear_work():
    uses = uses_in(Path(regraft.__file__).parent)
    assert len(uses) > 150
    # These are handed to `re` in a variable, or are tried at each position by a parser.
    handed = [sentences.SENTENCE_END, sentences.CLAUSE_END, *stand_ins._WRITTEN_AS.values()]
    handed += [text for each in (stand_ins.LETTERS, stand_ins.NUMBERS) for text in (each.pattern, each.lookalike)]
    uses |= {Use(text): text for text in handed} | {Use(EXTENSION.pattern, re.VERBOSE): "EXTENSION"}
    assert {place: text for use, place in uses.items() if (text := slow_input(use))} == {}


@pytest.mark.parametrize(
    ("use", "is_slow"),
    [
        (Use(r"%[-+#0']*(?:\d+|\*)?[a-z]"), True),
        (Use(r"%[-+#0']*+(?:\d+|\*)?[a-z]"), False),
        (Use(r"\r*\n"), True),
        (Use(r"\r*\n", method="match"), False),
        (Use(r"(?<!\r)\r*\n"), False),
        (Use(r"(a+)+b", method="fullmatch"), True),
        (Use(r"<!--.*?-->"), True),
        (Use(r"<!--.{0,500}?-->"), False),
    ],
)
def test_the_search_for_slow_inputs_tells_slow_patterns_from_quick_ones(use, is_slow):
    assert bool(slow_input(use)) == is_slow


@pytest.fixture(scope="module")
def counting():
    documents = (f"regraft.documents.{name}" for name in ("markdown", "paragraphs"))
    return CountingCopy("regraft.realtext.text_translator", "regraft.documents.html_text", *documents)


class Echo:
    def translate(self, sentences, *, no_repeats=False):
        return [[Hypothesis(sentence, -0.1)] for sentence in sentences]

    def can_read(self, char):
        return char.isascii()

    def fits(self, sentence):
        return len(sentence) <= 60


def growing_texts(count):
    """Yield pairs of units. A text is a word, the first many times, a word, the second as often, and a word."""
    yield from [("a – ", ""), ("<b>", "</b>"), ("<b>", "</i>"), ("<b>Go</b>. ", ""), ("{n, plural, x {a}} ", "")]
    rng = Random(0)
    for _ in range(count):
        yield "".join(rng.choices(BITS, k=rng.randint(1, 3))), "".join(rng.choices(BITS, k=rng.randint(0, 1)))


def too_slow(counting, function, count, repeats):
    """Return the units for which four times the text takes far more than four times the work."""

    def work(first, second, times):
        return counting.work_of(function, f"Go {first * times}on{second * times} now")

    return [units for units in growing_texts(count) if work(*units, 4 * repeats) > 6.5 * work(*units, repeats)]


def test_the_translator_takes_linear_work_around_the_model(counting):
    translator = counting.modules[0].TextTranslator(Echo())
    assert too_slow(counting, lambda text: translator.translate([text]), count=15, repeats=60) == []


def test_markup_and_paragraphs_take_linear_work(counting, tmp_path):
    _, html_text, markdown, paragraphs = counting.modules

    def fill(text):
        html_text.HtmlText(text)
        (file := tmp_path / "text").write_bytes(text.encode())
        for kind in (markdown.Markdown, paragraphs.Paragraphs):
            document = kind(file, DataSet(key="data", path=str(file)))
            document.filled([Hypothesis(f"{message.text}!", 0) for message in document.messages])

    assert too_slow(counting, fill, count=15, repeats=60) == []
