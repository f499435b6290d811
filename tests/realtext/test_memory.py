"""The translation memory: its index, its order of precedence, and what the translator makes of a match."""

import random

import pytest
from rapidfuzz.distance import Levenshtein

from function_model import Function
from regraft.realtext import checks
from regraft.realtext.augment import Augmenter
from regraft.realtext.glossary import Glossary
from regraft.realtext.memory import Memory
from regraft.realtext.memory_index import MemoryIndex
from regraft.realtext.stand_ins import PIECES
from regraft.realtext.text_translator import TextTranslator
from regraft.realtext.translation import EXACT, IN_CONTEXT, NEAR, Approved, Request


def index(*pairs):
    return MemoryIndex.of(Approved(*pair) for pair in pairs)


def translated(request, memory, **options):
    model = Function(lambda text: text.partition(" ||")[0].upper())
    [translation] = TextTranslator(model, memory=memory, taught_pieces=True, **options).translate([request])
    return translation, model.seen


def test_the_nearest_match_is_that_of_a_full_search(tmp_path):
    rng, words = random.Random(0), [f"w{number}" for number in range(300)]
    sources = [rng.choices(words, range(300, 0, -1), k=rng.randint(4, 12)) for _ in range(2000)]
    index(*((" ".join(source), "any") for source in sources)).save(tmp_path / "index")
    memory = Memory([MemoryIndex.load(tmp_path / "index")])
    for source in sources[::40]:
        query = [*source[:2], "new", *source[3:]]
        best = max(Levenshtein.normalized_similarity(query, other) for other in sources)
        assert memory.near(" ".join(query)).similarity == pytest.approx(best)


def test_one_word_in_common_is_no_match_and_an_empty_memory_has_none():
    memory = Memory([index(("Fixed text", "a"), ("Width", "b"), ("删除这个文件", "c")), index()])
    assert memory.near("Alt text") is memory.near("") is memory.exact("width") is None
    assert memory.near("width").pair.target == "b" and memory.near("删除那个文件").pair.target == "c"


def test_the_context_decides_first_and_then_the_later_file():
    own = index(("Open", "Abrir"), ("Open", "Abierto", "state"), ("Open", "Abre", "order"))
    assert Memory([own]).exact("Open").target == "Abrir"
    memory = Memory([own], [index(("Open", "first")), index(("Open", "second"))])
    assert [memory.exact("Open", context).target for context in ("state", "", "other")] == ["Abierto", *["second"] * 2]


def test_a_held_out_source_finds_neither_itself_nor_a_respelling():
    memory = Memory([index(("Open the file", "a"), ("open the  FILE", "b"), ("Open the door", "c"))])
    hiding = memory.without(["Open the file"])
    assert hiding.exact("Open the file") is None and hiding.near("Open the file").pair.target == "c"


def test_an_exact_match_comes_back_letter_for_letter_without_the_model():
    memory = Memory([index(("Full screen", "Pantalla\xa0completa ✓", "menu"))])
    translation, seen = translated(" Full screen\n", memory)
    assert (translation.text, translation.match, seen) == (" Pantalla\xa0completa ✓\n", EXACT, [])
    assert translated(Request("Full screen", context="menu"), memory)[0].match == IN_CONTEXT


def test_a_match_that_asks_for_another_placeholder_is_flagged():
    translation, _ = translated("Hi %(name)s", Memory([index(("Hi %(name)s", "Hola %(nombre)s"))]))
    assert translation.problems == (checks.OTHER_PLACEHOLDER,)


def test_a_sentence_of_a_longer_text_is_reused():
    translation, seen = translated(
        "Saved <b>%s</b> here. Go on.", Memory([index(("Saved <b>%s</b> here.", "<b>%s</b> ok."))])
    )
    assert (translation.text, seen) == ("<b>%s</b> ok. GO ON.", ["Go on."])


def test_the_glossary_overrules_the_childs_own_pairs_but_not_the_users():
    pairs, glossary = [index(("One room", "Una sala"))], Glossary([("room", "aula")])
    assert translated("One room", Memory(own=pairs), glossary=glossary)[0].match == ""
    translation, _ = translated("One room", Memory(given=pairs), glossary=glossary)
    assert (translation.text, translation.problems) == ("Una sala", (checks.TERM_MISSING,))


def test_a_near_match_is_shown_as_in_training_and_only_to_a_child_that_was_taught_it():
    pair = "Delete the file {new} now", "Borra ya {new}"
    memory = Memory([index(pair, ("Delete the file %(old)s now", "Quita ya %(old)s"))])
    shown = "Delete the file <x1/> now || Quita ya <x1/>"
    model = Function(lambda _: "Borra ya todo <x1/>")
    options = {"memory": memory.without(pair[:1]), "taught_pieces": True}
    [translation] = TextTranslator(model, taught_matches=True, **options).translate(pair[:1])
    assert (model.seen, translation.text, translation.match) == ([shown], "Borra ya todo {new}", NEAR)
    trained_on, _ = Augmenter.learn([pair], notation=PIECES).change(pair, None, ["matches"], random.Random(0), memory)
    assert trained_on == (shown, "Borra ya <x1/>")
    assert not TextTranslator(model, **options).translate(pair[:1])[0].match
