"""A child that has pieces for its stand-ins gives each back once, in a valid nesting."""

import random
import re
from xml.etree import ElementTree

import pytest

from function_model import Function
from regraft.realtext import checks
from regraft.realtext.glossary import Glossary
from regraft.realtext.text_translator import TextTranslator


def translated(text, function, score=lambda output: 0, **options):
    model = Function(function, score=score)
    [translation] = TextTranslator(model, taught_pieces=True, **options).translate([text])
    return translation, model.seen


def test_placeholders_and_pairs_of_tags_have_pieces_of_their_own():
    translation, seen = translated("Ask <a href='x'>our %s team</a> or <b>%(name)s</b>, X1.", str)
    assert seen == ["Ask <g1> our <x1/> team </g1> or <x2/>, X1."]
    assert translation.text == "Ask <a href='x'>our %s team</a> or <b>%(name)s</b>, X1."
    assert not translation.was_retried


def test_the_best_output_with_all_stand_ins_is_taken_from_the_beam():
    translation, _ = translated("Open {name} now", lambda _: ["Jetzt auf", "Jetzt <x1/> <x1/> auf", "Jetzt <x1/> auf"])
    assert (translation.text, translation.problems, translation.was_retried) == ("Jetzt {name} auf", (), False)


def test_a_lost_stand_in_goes_where_the_model_finds_it_likeliest_and_is_flagged():
    translation, seen = translated("Open {name} now", lambda _: "Jetzt mach auf", lambda text: "mach <x1/>" in text)
    assert (translation.text, translation.problems) == ("Jetzt mach {name} auf", (checks.PLACED,))
    assert len(seen) == 1 and translation.was_retried and not translation.is_broken


@pytest.mark.parametrize("seed", range(30))
def test_any_order_of_stand_ins_is_made_valid(seed):
    rng = random.Random(seed)

    def scrambled(sentence):
        names = re.findall(r"<[^<>]+>", sentence)
        parts = ["eins", "zwei", "drei", "vier", "sechs", "acht", *rng.choices(names, k=len(names))]
        return " ".join(rng.sample(parts, len(parts)))

    translation, _ = translated("Use <a>one <b>two</b> %s</a> or %d more", scrambled, lambda _: rng.random())
    root = ElementTree.fromstring(f"<p>{translation.text}</p>")
    assert [(node.tag, len(node)) for node in root.iter()] == [("p", 1), ("a", 1), ("b", 0)]
    assert root[0][0].text.strip() and re.findall("%.", translation.text) == ["%s", "%d"]


def test_a_sentence_with_more_spans_than_there_are_pieces_is_translated_in_parts():
    text = ", ".join(f"a {{{number}}}" for number in range(14))
    assert translated(text, lambda sentence: sentence.replace("a", "b"))[0].text == text.replace("a", "b")


@pytest.mark.parametrize(
    ("beam", "language", "text", "problems"),
    [
        (["Todas aula", "Todas las aulas"], "es", "Todas las aulas", ()),
        (["Todas aula"], "es", "Todas aula", (checks.TERM_NOT_INFLECTED,)),
        (["aulas todas"], "es", "Aulas todas", ()),
        (["Semua aula"], "id", "Semua aula", ()),
    ],
)
def test_a_term_is_inflected_or_flagged(beam, language, text, problems):
    options = {"glossary": Glossary([("room", "aula")]), "taught_terms": True, "target_language": language}
    translation, seen = translated("All rooms", lambda _: beam, **options)
    assert (seen, translation.text, translation.problems) == (["All [ rooms = aula ]"], text, problems)


def test_a_term_in_a_sentence_that_is_left_in_english_does_not_count_as_used():
    def stops_at_terms(sentence):
        return "Esa sala es libre" if "room" in sentence else sentence.replace("is free", "es libre")

    translation, _ = translated("The room is free", stops_at_terms, glossary=Glossary([("room", "aula")]))
    assert (translation.text, translation.problems) == ("Esa sala es libre", (checks.TERM_MISSING,))
