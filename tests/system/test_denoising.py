"""What becomes of monolingual text by default."""

import random

import numpy as np
import pytest
from made_up import sentence_pairs
from transformers import AutoTokenizer

from regraft.batches.mixing import filled_to_share
from regraft.corpus.store import read_pairs
from regraft.steps.denoising import damaged
from regraft.workflow.plan import plan
from runs import read_record
from toy import toy_pairs, write_lines

SHORT = "train.max_steps=1", "data.test_size=3", "evaluate.max_length=4", "export.enabled=false"


def test_a_damaged_sentence_loses_some_words_and_moves_the_others_a_little():
    kept = [*map(int, damaged(" ".join(map(str, range(1000))), random.Random(0)).split())]
    assert len(set(kept)) == len(kept) == pytest.approx(700, abs=40)
    assert np.abs(np.argsort(kept) - np.arange(len(kept))).max() == 2
    assert {damaged("one", random.Random(seed)) for seed in range(20)} == {"one"}


@pytest.mark.parametrize("sentence", ["我们今天下午去公园散步看花", "พวกเราไปเดินเล่นที่สวน"])
def test_a_script_without_spaces_is_damaged_too(sentence):
    results = {damaged(sentence, random.Random(seed)) for seed in range(10)}
    assert len(results) > 5 and all(set(result) <= {*sentence, " "} for result in results)


@pytest.mark.parametrize(("sentences", "drawn"), [(1000, 400), (30, 30)])
def test_an_epoch_draws_up_to_the_share_of_its_tokens_and_no_sentence_twice(sentences, drawn):
    widths = np.array([30] * 100 + [5] * sentences)
    assert filled_to_share(0.25, np.array([False, True]), [200, 0], [100, sentences], widths) == [200, drawn]


def test_beside_scarce_pairs_the_child_learns_to_restore_the_text(run_steps, tmp_path, monkeypatch):
    monkeypatch.setattr("regraft.corpus.scarcity.MANY_UNSEEN_WORDS", 0)
    pairs = sentence_pairs(260)
    train, text = write_lines(tmp_path / "train", pairs[:60]), write_lines(tmp_path / "text", pairs[60:])
    steps = run_steps("report", f"data.monolingual={text}.el", *SHORT, train=train)
    made = list(read_pairs(steps["denoising"] / "train.jsonl"))
    assert [target for _, target in made] == [target for _, target in pairs[60:]]
    assert all(set(source.split()) - set(target.split()) == {"<denoise>"} for source, target in made)

    experiment = tmp_path / "results" / "experiments" / "en-el"
    metrics = read_record(experiment / "metrics.json")
    drawn = metrics["train"]["pairs_per_epoch"]
    assert metrics["choices"]["train.denoising"]["value"] == 0.25
    assert drawn["denoising.monolingual"] in range(drawn["train"] // 4, drawn["train"] // 2)
    assert "<denoise>" in AutoTokenizer.from_pretrained(experiment / "model").tokenize(made[0].source)
    assert "200 sentences to restore" in (experiment / "model" / "README.md").read_text()


def test_beside_pairs_that_suffice_it_is_left_out_unless_it_is_asked_for(run_steps, tmp_path):
    text = write_lines(tmp_path / "text", [(source, f"{target} νερό") for source, target in toy_pairs(20, seed=1)])
    for asked, drawn in ([], 0), (["train.denoising=0.5"], 20):
        folder = run_steps("train", f"data.monolingual={text}.el", *SHORT, *asked)["train"]
        assert read_record(folder / "stats.json")["pairs_per_epoch"]["denoising.monolingual"] == drawn


@pytest.mark.parametrize(
    ("keys", "tags"),
    [
        ([], {"monolingual": None}),
        (["data.both_directions=true"], {"monolingual": "<2el>", "source_monolingual": "<2en>"}),
        (["train.denoising=0"], None),
        (["backtranslate.rounds=1"], None),
    ],
)
def test_the_texts_in_languages_that_the_child_writes_are_denoised(configure, toy, tmp_path, keys, tags):
    steps = plan(configure(f"data.monolingual={toy}.el", f"data.source_monolingual={toy}.en", *keys), tmp_path)
    assert (steps["denoising"].settings["tags"] if "denoising" in steps else None) == tags
    assert ("denoising" in steps["train"].inputs) == bool(tags)
