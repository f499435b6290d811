"""Which corpora count as scarce."""

import random
import string

import pytest

from regraft.corpus import scarcity
from regraft.corpus.scarcity import find_scarcity
from toy import LEXICON, toy_pairs, write_lines

CHINESE = dict(zip(LEXICON, "狗猫马房水包树书夜路火奶", strict=True))


def new_word(rng):
    return "".join(rng.choices(string.ascii_lowercase, k=9))


def long_sentences(words):
    rng = random.Random(0)
    sources = [rng.choices(sorted(LEXICON), k=words) for _ in range(200)]
    return [(" ".join(source), " ".join(map(LEXICON.get, source))) for source in sources]


@pytest.fixture
def reason_for(run_steps, tmp_path):
    def reason_for(pairs, *overrides):
        train = write_lines(tmp_path / "pairs", pairs)
        found = find_scarcity(run_steps("corpus", "data.skip_checks=[language]", *overrides, train=train)["corpus"])
        return found and found.reason

    return reason_for


def test_short_sentences_of_common_words_are_not_scarce(reason_for):
    assert reason_for(toy_pairs(200)) is None
    assert reason_for(long_sentences(17), "data.tag=<one> <two>") is None, "a tag is no part of a sentence"


@pytest.mark.parametrize("side", [0, 1])
def test_pairs_that_lack_many_of_devs_words_on_either_side_are_scarce(reason_for, side):
    rng, pairs = random.Random(0), [list(pair) for pair in long_sentences(4)]
    for pair in pairs:
        pair[side] += f" {new_word(rng)} {new_word(rng)}"
    assert reason_for(pairs) == "the pairs are few, and lack 33% of dev's words in one language"


def test_a_sentence_without_spaces_is_not_one_new_word(reason_for):
    assert reason_for([(source, "".join(map(CHINESE.get, source.split()))) for source, _ in toy_pairs(200)]) is None


def test_long_sentences_are_scarce_unless_there_is_much_text(reason_for, monkeypatch):
    assert reason_for(long_sentences(20)) == "the pairs are few, for sentences of 20 words"
    monkeypatch.setattr(scarcity, "MOST_BYTES", 10_000)
    assert reason_for(long_sentences(20)) is None
