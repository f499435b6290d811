"""What the corpus step drops as noise."""

import json

import pytest
from made_up import sentence_pairs

from regraft.corpus import noise
from regraft.parallel.noise import judge
from runs import read_record
from toy import write_lines

CLEAN = sentence_pairs(900)


def noisy(pairs):
    """Give every third pair the target of another."""
    return [(source, pairs[row - 300][1] if row % 3 == 0 else target) for row, (source, target) in enumerate(pairs)]


def dropped(steps, reason):
    records = map(json.loads, (steps["corpus"] / "dropped.jsonl").read_text().splitlines())
    return {record["line"] for record in records if record["reason"] == reason}


def test_unrelated_and_foreign_pairs_are_dropped_counted_and_listed(run_steps, tmp_path):
    foreign = [
        (sentence_pairs(1, 5)[0][0], "σκύλος γάτα άλογο σπίτι νερό ψωμί"),
        *((target, source) for source, target in sentence_pairs(9, 2)),
    ]
    train = write_lines(tmp_path / "train", [*noisy(CLEAN), *foreign])
    steps = run_steps("corpus", "data.tag=<a>", "clean.max_ratio=null", train=train)
    unrelated = dropped(steps, "no translation") - set(range(901, 911))
    assert len(unrelated & set(range(1, 901, 3))) > 285 and len(unrelated - set(range(1, 901, 3))) < 6
    assert dropped(steps, "wrong language") == set(range(901, 911))
    assert read_record(steps["corpus"] / "stats.json")["train"]["dropped"]["wrong language"] == 10
    assert not dropped(run_steps("corpus", "clean.noise=false", train=train), "no translation")


def test_clean_pairs_stay_and_so_do_those_of_a_task_that_cannot_be_aligned():
    sources, targets = zip(*CLEAN, strict=True)
    # Each word is inflected at its start, and so is hardly ever seen twice.
    inflected = [" ".join(f"{targets[row - 1][:4]}{word}" for word in text.split()) for row, text in enumerate(targets)]
    for side in targets, inflected, targets[::-1]:
        found = judge(sources, side)
        assert (found.is_unrelated | found.is_foreign).mean() < 0.01


@pytest.mark.parametrize(("is_noisy", "blocks"), [(False, 2), (True, 3)])
def test_a_large_corpus_is_judged_whole_only_if_it_has_noise(run_steps, tmp_path, monkeypatch, is_noisy, blocks):
    judged = []
    monkeypatch.setattr(noise, "BLOCK_PAIRS", 600)
    monkeypatch.setattr(noise, "TRIED_BLOCKS", 2)
    monkeypatch.setattr(noise, "judge", lambda sources, targets: judged.append(sources) or judge(sources, targets))
    pairs = [*(noisy(CLEAN) if is_noisy else CLEAN), *sentence_pairs(600, 4)]
    run_steps("corpus", "clean.max_ratio=null", train=write_lines(tmp_path / "train", pairs))
    assert [source for block in judged for source in block] == [source for source, _ in pairs[: 500 * blocks]]
