"""The length that a training gets where the user sets none."""

import pytest

from regraft.training import epochs
from regraft.training.choices import Situation
from regraft.training.epochs import batch_tokens_for, epochs_for
from regraft.training.trainer import Trainer
from runs import read_record
from toy import toy_pairs, write_lines
from trainings import interrupt, same

GRAFT = Situation(new_rows=0.7, is_t5=True, adapts=None, scarcity="")
SCARCE = GRAFT._replace(scarcity="few")
ADAPTS = GRAFT._replace(new_rows=0.0, adapts=True)


@pytest.mark.parametrize(
    ("situation", "updates_per_epoch", "on_cpu", "on_gpu"),
    [
        (GRAFT, 1, 12, 12),
        (GRAFT, 20, 5, 5),
        (GRAFT, 63, 2, 2),
        (GRAFT._replace(is_t5=False), 63, 5, 5),
        (GRAFT, 480, 5, 5),
        (GRAFT, 1500, 2, 5),
        (GRAFT, 10_000, 1, 5),
        (GRAFT, 40_000, 0.5, 1.5),
        (GRAFT, 4_000_000, 0.005, 0.1),
        (SCARCE, 108, 12, 12),
        (SCARCE, 300, 10, 12),
        (ADAPTS, 1, 3, 3),
        (ADAPTS, 950, 1, 3),
    ],
)
def test_the_epochs_fit_the_corpus_and_the_device(situation, updates_per_epoch, on_cpu, on_gpu):
    assert [epochs_for(situation, updates_per_epoch, 1024, has_gpu)[0] for has_gpu in (False, True)] == [on_cpu, on_gpu]


def test_larger_updates_do_not_make_a_training_longer():
    assert epochs_for(GRAFT, 5000, 8192, False) == epochs_for(GRAFT, 40_000, 1024, False)


def test_a_pass_that_is_cut_short_says_how_much_is_left_out():
    assert "so 75.0% of it is left out" in epochs_for(GRAFT, 80_000, 1024, False)[1]


def test_a_training_that_resumes_where_less_would_be_chosen_keeps_its_length(training, monkeypatch):
    monkeypatch.setattr(epochs, "epochs_for", lambda *_: (0.5, "on a GPU"))
    unbroken, resumed = training("marian").run(), training("marian", checkpoint_steps=2)
    interrupt(monkeypatch, Trainer, "update", 4)
    with pytest.raises(KeyboardInterrupt):
        resumed.run()
    monkeypatch.setattr(epochs, "epochs_for", lambda *_: (0.3, "on a CPU"))
    assert "resuming after update" in resumed.run().log
    assert (resumed.stats["steps"], resumed.stats["choices"]["train.epochs"]["value"]) == (7, 0.5)
    assert same(resumed.parameters, unbroken.parameters)


@pytest.mark.parametrize(
    ("updates", "warmup", "gpus", "tokens"),
    [
        (100_000, 15, 0, 1024),
        (10, 15, 1, 1024),
        (1999, 15, 1, 1024),
        (2850, 15, 1, 2048),
        (2850, 4000, 1, 1024),
        (100_000, 15, 1, 16384),
        (100_000, 15, 3, 49152),
    ],
)
def test_a_gpu_gets_larger_updates_while_enough_of_them_are_left(updates, warmup, gpus, tokens):
    assert batch_tokens_for(updates, warmup, gpus)[0] == tokens


def test_a_chosen_size_of_update_gives_the_model_of_a_set_one_also_after_a_resume_elsewhere(training, monkeypatch):
    given = training("marian", epochs=1, batch_tokens=256).run()
    resumed = training("marian", epochs=1, batch_tokens=None, checkpoint_steps=2)
    monkeypatch.setattr(epochs, "batch_tokens_for", lambda *_: (256, "on a GPU"))
    interrupt(monkeypatch, Trainer, "update", 4)
    with pytest.raises(KeyboardInterrupt):
        resumed.run()
    monkeypatch.setattr(epochs, "batch_tokens_for", lambda *_: (1024, "on a CPU"))
    assert resumed.run().stats["choices"]["train.batch_tokens"]["value"] == 256
    assert same(resumed.parameters, given.parameters)


@pytest.mark.parametrize(("passes", "dropout", "smoothing"), [(2, 0.0, 0.0), (3, 0.05, 0.0), (4, 0.1, 0.1)])
def test_many_passes_get_more_dropout_and_smoothing(training, passes, dropout, smoothing):
    chosen = training("marian", epochs=passes, batch_tokens=1024).run()
    given = training("marian", epochs=passes, batch_tokens=1024, dropout=dropout, label_smoothing=smoothing).run()
    assert chosen.stats["choices"].keys() - given.stats["choices"].keys() == {"train.dropout", "train.label_smoothing"}
    assert "train.epochs" not in chosen.stats["choices"]
    assert same(chosen.parameters, given.parameters)


def test_a_corpus_that_the_mix_repeats_counts_as_seen_that_often(run_steps, tmp_path):
    small = write_lines(
        tmp_path / "small", [(f"{source} now", f"{target} τώρα") for source, target in toy_pairs(20, 5)]
    )
    mixed = f"data.corpora.small={small}", "mix.mode=weights", "train.epochs=0.25", "train.batch_tokens=1024"
    assert read_record(run_steps("train", *mixed)["train"] / "stats.json")["choices"]["train.dropout"]["value"] == 0.1
