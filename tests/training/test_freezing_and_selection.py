"""Freezing, LoRA, averaging, and choosing by chrF."""

import json

import pytest
import sacrebleu
import torch
from safetensors.torch import load_file

from regraft.base.step_folder import CHECKPOINTS, checkpoint_folder
from regraft.corpus.store import read_jsonl
from regraft.inference.torch_backends import Generate
from regraft.training.checkpoints import Checkpoints
from regraft.training.trainer import Trainer
from regraft.training.validation import Validator
from runs import read_record
from stock import lines
from trainings import interrupt, same, saved_parameters

SHORT = {"max_steps": 6, "weight_decay": 0.1}
SHORT_OVERRIDES = [f"train.{key}={value}" for key, value in SHORT.items()]
SHORTER = SHORT | {"max_steps": 3}
EVERYTHING = {"new", "inherited", "encoder", "decoder"}


def changed(remap, after):
    """Name the tensors that a training changed. For a table, give the origins of its changed rows instead."""
    before = saved_parameters(remap)
    assert before.keys() <= after.keys()
    rows, names = list(read_jsonl(remap / "rows.jsonl")), set()
    for name in (name for name in before if not torch.equal(before[name], after[name])):
        if any(part in name for part in ("shared", "embed_tokens", "lm_head")):
            table = [row for row in rows if row["table"] in ("joint", "source" if "encoder" in name else "target")]
            differences = zip(table, (before[name] != after[name]).any(dim=1), strict=True)
            names |= {"inherited" if row["origin"] == "parent" else "new" for row, differs in differences if differs}
        else:
            names.add(name.removeprefix("model."))
    return names


def changed_parts(run):
    return {name.partition(".")[0] for name in changed(run.inputs["remap"], run.run().parameters)}


@pytest.mark.parametrize("kind", ["t5", "flan", "marian_separate"])
def test_a_first_phase_trains_only_the_new_rows(training, kind):
    assert changed_parts(training(kind, **SHORTER, new_rows_steps=3)) == {"new"}
    assert changed_parts(training(kind, **SHORTER, new_rows_steps=2)) == EVERYTHING


@pytest.mark.parametrize("kind", ["t5", "bart"])
def test_a_pattern_freezes_its_tensors_but_never_the_new_rows(training, kind):
    for freeze_steps, expected in {None: {"new", "decoder"}, 3: {"new", "decoder"}, 2: EVERYTHING}.items():
        assert changed_parts(training(kind, **SHORTER, freeze=["encoder.*"], freeze_steps=freeze_steps)) == expected


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["train.freeze=encodr.*"], "encodr.* matches no name. One is encoder."),
        (["train.lora_rank=2", "train.lora_layers=query"], "train.lora_layers: query matches no name"),
        (["train.freeze=*", "vocab.mode=keep"], "leaves nothing to train"),
        (["train.new_rows_steps=2", "vocab.mode=keep"], "adds no rows"),
    ],
)
def test_freezing_that_cannot_be_meant_is_refused(shared_steps, capsys, settings, message):
    with pytest.raises(SystemExit):
        shared_steps("train", *SHORT_OVERRIDES, *settings)
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(("kind", "layer"), [("t5", "q"), ("marian", "q_proj")])
def test_lora_gives_a_stock_model_whose_layers_moved_by_a_low_rank(shared_steps, kind, layer):
    settings = *SHORT_OVERRIDES, "train.lora_rank=2", f"train.lora_layers=*.{layer}", "evaluate.max_length=4"
    folders = shared_steps("report", *settings, kind=kind)
    before, after = saved_parameters(folders["remap"]), saved_parameters(folders["train"])
    names = changed(folders["remap"], after)
    assert "new" in names
    assert {name.split(".")[-2] for name in names - {"new"}} == {layer}
    assert not [name for name in after if "lora" in name]
    changes = [after[name] - before[name] for name in before if name.removeprefix("model.") in names]
    assert {int(torch.linalg.matrix_rank(change, rtol=1e-3)) for change in changes} == {2}


@pytest.mark.parametrize(
    "recipe",
    [
        {"lora_rank": 2, "average_best": 2},
        {"new_rows_steps": 2, "freeze": ["decoder.*"], "freeze_steps": 3, "best_by": "chrf"},
    ],
)
def test_a_resumed_run_equals_an_unbroken_one(training, monkeypatch, recipe):
    settings = SHORT | recipe | {"validate_steps": 2, "checkpoint_steps": 1, "dropout": 0.2}
    unbroken, resumed = training(**settings).run(), training(**settings)
    interrupt(monkeypatch, Trainer, "update", 3)
    with pytest.raises(KeyboardInterrupt):
        resumed.run()
    assert same(resumed.run().parameters, unbroken.parameters)


@pytest.mark.parametrize(("of_mean", "steps", "chrf"), [(80, [1, 3, 5], 80), (69, [3], 70)])
def test_the_best_by_chrf_are_averaged_unless_the_best_alone_is_better(training, monkeypatch, of_mean, steps, chrf):
    run = training(**SHORT, validate_steps=1, best_by="chrf", average_best=3)
    figures, snapshots = iter([(9, 0), (9, 50), (1, 10), (8, 70), (2, 20), (7, 60), (3, 30), (5, of_mean)]), []

    def scripted(validator, _):
        snapshots.append({name: tensor.detach().clone() for name, tensor in validator.trainer.parameters.items()})
        return dict(zip(("dev_loss", "dev_chrf"), next(figures), strict=True))

    monkeypatch.setattr(Validator, "measure", scripted)
    stats = run.run().stats
    assert (stats["best_step"], stats.get("averaged_steps", [3]), stats["dev_chrf"]) == (3, steps, chrf)
    mean = {name: sum(snapshots[index][name] for index in steps) / len(steps) for name in snapshots[0]}
    torch.testing.assert_close(run.parameters, mean)


@pytest.mark.parametrize("kind", ["t5", "marian"])
def test_dev_is_translated_by_a_converted_copy_that_leaves_the_training_alone(training, monkeypatch, kind):
    monkeypatch.delattr(Generate, "_generate")

    def last_parameters(best_by):
        run = training(kind, **SHORT, best_by=best_by, validate_steps=3).run()
        return load_file(checkpoint_folder(run.folder / CHECKPOINTS, SHORT["max_steps"]) / Checkpoints.PARAMETERS)

    assert same(last_parameters("chrf"), last_parameters("loss"))


@pytest.mark.parametrize("adapters", [[], ["train.lora_rank=8"]])
def test_dev_chrf_is_that_of_a_greedy_evaluation(shared_steps, monkeypatch, adapters):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    settings = "train.max_steps=40", "train.warmup_steps=4", "train.lr=0.03", "train.best_by=chrf", *adapters
    folders = shared_steps("evaluate", *settings, "evaluate.beam=1", "evaluate.dev=true", "evaluate.max_length=7")
    outputs, references = (lines(folders["evaluate"] / f"dev.{suffix}") for suffix in ("hyp", "ref"))
    chrf = read_record(folders["train"] / "stats.json")["dev_chrf"]
    assert chrf == pytest.approx(sacrebleu.corpus_chrf(outputs, [references]).score)
    assert chrf > 20
    assert "max_length" not in json.loads((folders["train"] / "model" / "generation_config.json").read_text())


@pytest.mark.parametrize(
    ("settings", "steps"), [(["train.epochs=9"], 7), (["train.epochs=0.01"], 1), (["train.max_steps=8"], 8)]
)
def test_a_step_limit_shortens_only_the_epochs(shared_steps, settings, steps):
    folders = shared_steps("train", "train.step_limit=7", *settings, kind="marian")
    assert read_record(folders["train"] / "stats.json")["steps"] == steps
