"""What the corpus step says of how its corpora resemble dev."""

from regraft.corpus.resemblance import describe_resemblance
from regraft.corpus.store import StoredSet, as_line
from toy import write_lines

DEV = ["The dog sleeps.", "The cat eats."]


def describe(folder, **corpora):
    parts = []
    for name, targets in {"dev": DEV, **corpora}.items():
        lines = b"".join(as_line({"source": "x", "target": target}) for target in targets)
        parts.append(StoredSet(name, name, name, ["xx", "en"], end=(folder / f"{name}.jsonl").write_bytes(lines)))
    return list(describe_resemblance(parts[1:], parts[0], folder))


def test_corpora_are_compared_by_as_many_words_of_each(tmp_path):
    assert describe(tmp_path, pets=["A dog eats.", "The cat drinks."], law=["The court shall rule today."] * 30) == [
        "pets: 6 of its words cover 83% of dev's; a sentence has 3 words, against 3",
        "law: 6 of its words cover 33% of dev's; a sentence has 5 words, against 3",
    ]


def test_a_lone_corpus_is_mentioned_only_for_its_case(tmp_path):
    assert not describe(tmp_path, train=["A bird sings."], emptied=[], signs=["?!"])
    assert describe(tmp_path, train=["A bird sings.", "a fish swims"]) == [
        'train: unlike dev, 50% of its sentences have no capital letter, as "a fish swims"'
    ]


def test_the_step_says_it(run_steps, tmp_path):
    dev = write_lines(tmp_path / "dev", [("the old dog", "Ο γέρος σκύλος")])
    assert "train: unlike dev, 100%" in (run_steps("corpus", dev=dev)["corpus"] / "log").read_text()
