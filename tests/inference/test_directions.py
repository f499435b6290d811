"""Several directions in one child."""

import re

import pytest

from regraft.base.errors import InputError
from regraft.corpus.store import read_jsonl, read_pairs, read_parts
from regraft.parents.direction import Direction, choose_direction
from regraft.translate import Translator
from runs import read_record
from stock import lines, translate
from toy import LEARNS, toy_pairs, write_lines

QUICK = "train.max_steps=2", "evaluate.max_length=5", "evaluate.beam=1", "export.enabled=false"


@pytest.fixture
def shouted(tmp_path):
    """The toy task into a second language, `up`, which is English in capitals with each word reversed."""

    def write(name, count, seed):
        sources = [source for source, _ in toy_pairs(count, seed)]
        (tmp_path / f"{name}.en").write_text("".join(f"{source}\n" for source in sources))
        targets = (" ".join(word[::-1].upper() for word in source.split()) for source in sources)
        (tmp_path / f"{name}.up").write_text("".join(f"{target}\n" for target in targets))
        return tmp_path / name

    return (
        *(f"data.corpora.up={write('up', 200, 1)}", "data.corpora.up.target_lang=up"),
        *(f"data.devs.up={write('dev', 20, 2)}", "data.devs.up.target_lang=up"),
    )


def test_one_child_translates_both_ways_and_refuses_to_guess(run_steps, tmp_path):
    pairs = toy_pairs(900)
    settings = *LEARNS, "data.both_directions=true", "data.dev_size=10", "data.test_size=20"
    run_steps("report", *settings, parent=None, train=write_lines(tmp_path / "a", pairs))
    experiment = tmp_path / "results" / "experiments" / "en-el"
    metrics = read_record(experiment / "metrics.json")
    assert metrics["test"]["chrf"] > 70 < metrics["tests"]["reversed"]["chrf"]
    for stem in ("test", "test.reversed"):
        sources, outputs = (lines(experiment / f"{stem}.{suffix}")[:9] for suffix in ("src", "hyp"))
        assert translate(experiment / "model", sources) == outputs

    greek = lines(experiment / "test.ref")
    assert Translator(experiment, target_lang="en", raw=True).translate(greek) == lines(
        experiment / "test.reversed.hyp"
    )
    assert Translator(experiment, source_lang="el").languages == ("el", "en")
    with pytest.raises(InputError, match="Give the target language or the tag"):
        Translator(experiment).translate(["dog cat"])


def test_a_parent_with_language_tokens_gets_no_tags_and_refuses_to_guess_too(run_steps, parents, tmp_path):
    folders = run_steps("report", *QUICK, "data.both_directions=true", parent=parents["nllb"])
    assert {part.tag for part in read_parts(folders["corpus"])} == {None}
    experiment = tmp_path / "results" / "experiments" / "en-el"
    with pytest.raises(InputError, match="en to el and el to en"):
        Translator(experiment).translate(["dog cat"])
    reverse = Translator(experiment, target_lang="en", raw=True)
    assert reverse.translate(lines(experiment / "test.ref")) == lines(experiment / "test.reversed.hyp")


def test_no_sentence_of_dev_or_test_is_trained_on_in_reverse(run_steps, tmp_path):
    pairs = toy_pairs(60)
    (_, reference), *_ = test = pairs[50:57]
    train = write_lines(tmp_path / "train", [*pairs[:50], ("another source", reference.upper())])
    dev = write_lines(tmp_path / "dev", pairs[57:])
    corpus = run_steps(
        "corpus", "data.both_directions=true", train=train, dev=dev, test=write_lines(tmp_path / "t", test)
    )["corpus"]

    stored = list(read_pairs(corpus / "train.jsonl"))
    forward = [(source[6:], target) for source, target in stored if source.startswith("<2el> ")]
    backward = [(target, source[6:]) for source, target in stored if source.startswith("<2en> ")]
    assert backward == [pair for pair in forward if pair[0] != "another source"] != forward
    assert [(record["set"], record["reason"]) for record in read_jsonl(corpus / "dropped.jsonl")] == [
        ("train-reversed", "in dev or test")
    ]
    for stem in ("dev", "test"):
        swapped = [(f"<2en> {target}", source[6:]) for source, target in read_pairs(corpus / f"{stem}.jsonl")]
        assert list(read_pairs(corpus / f"{stem}.reversed.jsonl")) == swapped


def test_corpora_into_several_languages_get_tags_and_each_dev_set_counts(run_steps, shouted, tmp_path):
    run_steps("report", *QUICK, *shouted, "evaluate.dev=true")
    experiment = tmp_path / "results" / "experiments" / "en-el"
    assert all(source.startswith("<2el> ") for source in lines(experiment / "test.src"))
    assert all(source.startswith("<2up> ") for source in lines(experiment / "dev.up.src"))
    metrics = read_record(experiment / "metrics.json")
    start = metrics["train"]["start"]
    assert start["dev_loss"] == pytest.approx((start["dev_losses"]["dev"] + start["dev_losses"]["dev.up"]) / 2)
    assert (metrics["devs"]["up"]["sentences"], metrics["tests"]) == (20, {})
    assert Translator(experiment, target_lang="up").languages == ("en", "up")

    trained_on = {source[6:] for source, _ in read_pairs(run_steps("corpus", *shouted)["corpus"] / "train.jsonl")}
    assert trained_on.isdisjoint(lines(tmp_path / "dev.en"))


def test_tuning_goes_on_from_the_multilingual_model_with_the_own_pair_alone(run_steps, shouted):
    untuned = run_steps("train", *QUICK, *shouted)
    folders = run_steps("train", *QUICK, *shouted, "tune.epochs=0.1", "tune.lr=0.001")
    assert folders["train_all"] == untuned["train"]
    before, after = (read_record(folders[role] / "stats.json") for role in ("train_all", "train"))
    assert after["pairs_per_epoch"] == before["pairs_per_epoch"] | {"up": 0}
    history = read_record(folders["train_all"] / "history.json")["history"]
    [best] = [entry for entry in history if "dev_loss" in entry and entry["step"] == before["best_step"]]
    assert after["start"] == {"dev_loss": pytest.approx(best["dev_losses"]["dev"])}
    assert after["lr"] == 0.001


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["data.language_tags=false"], "nothing tells the model which. Set data.language_tags=true"),
        (["data.tag=<a>"], "nothing tells the model which. Give them different tags"),
        (["data.both_directions=true", "data.tests.reversed=hf:a/b"], "needed for the other direction"),
        (["tune.lr=0.1"], "tune.lr does nothing without tune.epochs"),
        (["tune.epochs=1", "data.train.weight=0", "data.dev=a", "data.test=a"], "no corpus is from en to el"),
    ],
)
def test_directions_that_cannot_work_are_refused(run_steps, shouted, overrides, message):
    with pytest.raises(InputError, match=re.escape(message)):
        run_steps("corpus", *shouted, *overrides)


@pytest.mark.parametrize(
    ("trained", "wanted"), [("pt-BR", "pt-PT"), ("zh", "zh_TW"), ("zho_Hant", "zh"), ("sr", "sr@latin")]
)
def test_a_child_reads_another_region_or_script_and_does_not_write_it(trained, wanted):
    with pytest.raises(InputError, match=f"and not anything to {wanted}"):
        choose_direction([Direction("en", trained)], Direction(None, wanted))
    assert choose_direction([Direction("en", trained)], Direction(None, wanted, "")).target == wanted
    assert choose_direction([Direction(trained, "en")], Direction(wanted, None)) == (wanted, "en", None)


def test_the_direction_of_a_region_is_chosen_in_any_spelling():
    trained = [Direction("en", target, f"<2{target}>") for target in ("pt", "pt-BR")]
    assert [choose_direction(trained, Direction(None, code)).tag for code in ("pt_BR", "por")] == ["<2pt-BR>", "<2pt>"]


@pytest.mark.parametrize(("other", "tags"), [("el-CY", {"<2el-GR>", "<2el-CY>"}), ("ell_Grek", {None})])
def test_corpora_for_two_regions_get_tags(run_steps, tmp_path, other, tags):
    table = tmp_path / "pairs.tsv"
    table.write_text("source\ttarget\n" + "".join(f"{source}\t{target}\n" for source, target in toy_pairs(100)))
    regions = "data.target_lang=el-GR", f"data.corpora.b={table}", f"data.corpora.b.target_lang={other}"
    folders = run_steps("corpus", *regions, train=table)
    assert {part.tag for part in read_parts(folders["corpus"], "train")} == tags
