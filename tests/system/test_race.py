"""The benchmark of the time to a good model."""

import sys
from importlib import import_module
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from regraft import PIPELINE


@pytest.fixture
def race(monkeypatch):
    monkeypatch.syspath_prepend(PIPELINE / "benchmarks" / "race")
    names = "heat", "peers", "plain_command", "scoring", "standings", "stopwatch", "tasks"
    return SimpleNamespace(**{name: import_module(name) for name in names})


@pytest.mark.parametrize(("rate", "batch"), [(0.009, 8), (0.001, 16), (0.001 / 9, 64)])
def test_tuning_ends_at_the_best_setting_and_tries_its_neighbours(race, monkeypatch, rate, batch):
    def loss(_, setting, *rest):
        return max(setting.rate / rate, rate / setting.rate) + max(setting.batch / batch, batch / setting.batch)

    monkeypatch.setattr(race.peers.Peer, "run", loss)
    losses = race.peers.Peer("python", "script", "fp32", race.peers.Setting(0.001, 16)).tune(PIPELINE, PIPELINE, 1)
    assert min(losses, key=losses.get) == pytest.approx((rate, batch))
    rates, batches = zip(*losses, strict=True)
    assert min(rates) < 0.9 * rate < rate * 1.1 < max(rates) and min(batches) < batch < max(batches)


def test_no_trial_has_a_batch_beyond_the_memory(race, monkeypatch):
    monkeypatch.setattr(race.peers.Peer, "run", lambda _, setting, *rest: 1 / min(setting.batch, 1000))
    peer = race.peers.Peer("python", "script", "fp32", race.peers.Setting(0.001, 8), largest_batch=20)
    assert {setting.batch for setting in peer.tune(PIPELINE, PIPELINE, 1)} == {8, 16, 20}


def test_a_peers_rate_and_snapshots_follow_the_clock(race, tmp_path):
    clock = tmp_path / race.heat.CLOCK
    clock.write_text("20")
    pace, found = race.heat.Pace(race.heat.Heat(tmp_path, tmp_path, "", "", "fp32", 1, 1, 120, [30, 40, 120])), []
    for seconds in 22.5, 25, 72.5, 72.5, 121:
        clock.write_text(str(seconds))
        snapshot = pace.due_snapshot()
        found.append((round(pace.share_of_rate(0), 6), snapshot and snapshot.name, pace.is_over()))
    assert found == [(0.5, None, False), (1, None, False), (0.5, "72", False), (0.5, None, False), (0, "121", True)]


def test_the_table_says_when_each_reaches_the_best_of_a_peer_and_the_plot_has_every_point(race):
    curves = {"trainer": [(2, 10.0), (30, 41.0), (60, 40.0)], "regraft": [(2, 30.0), (4, 41.0), (9, 50.0)]}
    results = {name: {"curve": curve, "gflops": 100} for name, curve in (curves | {"eole": [(60, 55.0)]}).items()}
    head, _, ours, trainer, _ = (row[2:-2].split(" | ")[1:] for row in race.standings.table(results).split("\n"))
    assert head[2:4] == ["Minutes to 41.0", "Minutes to 55.0"]
    assert (ours, trainer) == (["50.0", "9", "4", "", "100"], ["41.0", "30", "30", "", "100"])
    lines = ElementTree.fromstring(race.standings.plot({"multi30k": results})).iterfind(".//{*}polyline")
    ours, trainer, _ = ([point.split(",") for point in line.get("points").split()] for line in lines)
    assert ours[0][0] == trainer[0][0] and ours[1][1] == trainer[1][1] and float(ours[2][1]) < float(ours[0][1])


@pytest.mark.slow
def test_the_trainer_and_regraft_leave_snapshots_that_can_be_scored(race, parents, toy, tmp_path, monkeypatch):
    corpus, texts = tmp_path / "my corpus", tmp_path / "texts"
    corpus.mkdir()
    for language in "en", "el":
        lines = toy.with_name(f"{toy.name}.{language}").read_text().splitlines(keepends=True)
        for split, part in {"dev": lines[:5], "test": lines[5:10], "train": lines[10:]}.items():
            (corpus / f"{split}.{language}").write_text("".join(part))
    task = race.tasks.Task(corpus.name, "en", "el", "to Greek: ", "A toy", root=tmp_path, parent=str(parents["t5"]))
    task.write_texts(texts)
    monkeypatch.setattr(race.scoring, "LONGEST_OUTPUT", 8)

    setting = race.peers.Setting(0.01, 8)
    trainer = race.peers.Peer(sys.executable, "trainer_heat.py", "fp32", setting, task.parent, task.prefix)
    assert 0 < trainer.run(setting, texts, tmp_path / "trainer", 1, [1]) < 100
    assert len(race.scoring.curve(tmp_path / "trainer", texts, race.scoring.translate_with_regraft)) == 1

    stock, quick = task._overrides(), ["train.max_steps=60", "evaluate.max_length=4", "train.batch_tokens=128"]
    monkeypatch.setattr(race.tasks.Task, "_overrides", lambda _: [*stock, *quick])
    race.plain_command.run_with_snapshots(task, tmp_path / "regraft", [600])
    checkpoint, result = race.scoring.curve(tmp_path / "regraft", texts, race.scoring.translate_with_regraft)
    assert checkpoint[0] <= result[0] and checkpoint[1] == result[1]
