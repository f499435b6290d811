"""Freezing, LoRA, averaging, and choosing by chrF."""

import json

import pytest
import sacrebleu
import torch
from safetensors.torch import load_file
from test_train import interrupt, same, weights

from regraft.corpus.store import read_stored
from regraft.training.trainer import Trainer
from regraft.training.validation import Validator
from runs import read_record
from stock import lines

SHORT = "train.max_steps=6", "train.weight_decay=0.1"


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)  # CUDA's sums are not repeatable


def moved(folders):
    """The names of the tensors that the training changed, and of the rows' origins in any changed table."""
    before, after = load_file(folders["remap"] / "model" / "model.safetensors"), weights(folders)
    assert before.keys() <= after.keys()
    rows, found = list(read_stored(folders["remap"] / "rows.jsonl")), set()
    for name in (name for name in before if not torch.equal(before[name], after[name])):
        if any(part in name for part in ("shared", "embed_tokens", "lm_head")):
            own = [row for row in rows if row["table"] in ("joint", "source" if "encoder" in name else "target")]
            changed = zip(own, (before[name] != after[name]).any(dim=1), strict=True)
            found |= {"inherited" if row["origin"] == "parent" else "new" for row, differs in changed if differs}
        else:
            found.add(name.removeprefix("model."))
    return found


@pytest.mark.parametrize("kind", ["t5", "flan", "marian_separate"])
def test_a_first_phase_trains_only_the_new_rows(run_steps, parents, kind):
    assert moved(run_steps("train", *SHORT, "train.new_rows_steps=6", parent=parents[kind])) == {"new"}
    later = moved(run_steps("train", *SHORT, "train.new_rows_steps=5", parent=parents[kind]))
    assert {name.partition(".")[0] for name in later} == {"new", "inherited", "encoder", "decoder"}


@pytest.mark.parametrize("kind", ["t5", "bart"])
def test_a_pattern_freezes_its_tensors_but_never_the_new_rows(run_steps, parents, kind):
    def halves(*settings):
        found = moved(run_steps("train", *SHORT, "train.freeze=encoder.*", *settings, parent=parents[kind]))
        return {name.partition(".")[0] for name in found}

    assert halves() == halves("train.freeze_steps=6") == {"new", "decoder"}
    assert halves("train.freeze_steps=5") == {"new", "inherited", "encoder", "decoder"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["train.freeze=encodr.*"], "encodr.* matches no name. One is encoder."),
        (["train.lora_rank=2", "train.lora_layers=query"], "train.lora_layers: query matches no name"),
        (["train.freeze=*", "vocab.mode=keep"], "leaves nothing to train"),
        (["train.new_rows_steps=2", "vocab.mode=keep"], "adds no rows"),
    ],
)
def test_freezing_that_cannot_be_meant_is_refused(run_steps, capsys, settings, message):
    with pytest.raises(SystemExit):
        run_steps("train", *SHORT, *settings)
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(("kind", "layer"), [("t5", "q"), ("marian", "q_proj")])
def test_lora_gives_a_stock_model_whose_layers_moved_by_a_low_rank(run_steps, parents, tmp_path, capsys, kind, layer):
    settings = *SHORT, "train.lora_rank=2", f"train.lora_layers=*.{layer}", "evaluate.max_length=4"
    folders = run_steps("report", *settings, parent=parents[kind])
    layers = moved(folders) - {"new"}
    assert "new" in moved(folders)
    assert {name.split(".")[-2] for name in layers} == {layer}
    before, after = load_file(folders["remap"] / "model" / "model.safetensors"), weights(folders)
    assert not [name for name in after if "lora" in name]
    changes = [after[name] - before[name] for name in before if name.removeprefix("model.") in layers]
    assert {int(torch.linalg.matrix_rank(change, rtol=1e-3)) for change in changes} == {2}


@pytest.mark.parametrize(
    "settings",
    [
        ("train.lora_rank=2", "train.average_best=2"),
        ("train.new_rows_steps=2", "train.freeze=decoder.*", "train.freeze_steps=3", "train.best_by=chrf"),
    ],
)
def test_a_resumed_run_equals_an_unbroken_one(run_steps, configure, tmp_path, monkeypatch, settings):
    settings = *SHORT, *settings, "train.validate_steps=2", "train.checkpoint_steps=1", "train.dropout=0.2"
    unbroken = run_steps("train", *settings, results=tmp_path / "unbroken")
    interrupt(monkeypatch, Trainer, "update", 3)
    with pytest.raises(SystemExit):
        run_steps("train", *settings)
    assert same(weights(run_steps("train", *settings)), weights(unbroken))


def test_the_best_by_chrf_are_kept_and_averaged(run_steps, monkeypatch):
    figures, snapshots = iter([(9, 50), (1, 10), (8, 70), (2, 20), (7, 60), (3, 30), (5, 80)]), []

    def scripted(validator, _):
        snapshots.append({name: own.detach().clone() for name, own in validator.trainer.parameters.items()})
        return dict(zip(("dev_loss", "dev_chrf"), next(figures), strict=True))

    monkeypatch.setattr(Validator, "measure", scripted)
    folders = run_steps("train", *SHORT, "train.validate_steps=1", "train.best_by=chrf", "train.average_best=3")
    stats = read_record(folders["train"] / "stats.json")
    assert (stats["best_step"], stats["averaged_steps"], stats["dev_chrf"]) == (3, [1, 3, 5], 80)
    mean = {name: sum(snapshots[index][name] for index in (0, 2, 4)) / 3 for name in snapshots[0]}
    torch.testing.assert_close(weights(folders), mean)


def test_dev_chrf_is_that_of_a_greedy_evaluation(run_steps):
    settings = "train.max_steps=80", "train.lr=0.03", "train.best_by=chrf", "train.lora_rank=8"
    folders = run_steps("evaluate", *settings, "evaluate.beam=1", "evaluate.dev=true", "evaluate.max_length=7")
    outputs, references = (lines(folders["evaluate"] / f"dev.{suffix}") for suffix in ("hyp", "ref"))
    chrf = read_record(folders["train"] / "stats.json")["dev_chrf"]
    assert chrf == pytest.approx(sacrebleu.corpus_chrf(outputs, [references]).score)
    assert chrf > 20
    assert "max_length" not in json.loads((folders["train"] / "model" / "generation_config.json").read_text())
