"""What a run records of itself, the score step, and `regraft score`."""

import hashlib
import json
from itertools import islice

import pytest
import sacrebleu
import torch
from safetensors.torch import load_file
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from regraft.batches.batching import Updates
from regraft.batches.token_store import TokenizedPairs
from regraft.cli import main
from regraft.steps import score as score_step
from runs import read_record
from stock import lines
from tiny import KINDS
from toy import toy_pairs, write_lines

QUICK = "train.max_steps=4", "evaluate.max_length=4", "evaluate.beam=1", "export.enabled=false"


def score(capsys, model, data, *arguments, target="el"):
    capsys.readouterr()
    assert main(["score", str(model), str(data), "--source-lang", "en", "--target-lang", target, *arguments]) == 0
    return capsys.readouterr().out


def test_an_experiment_records_its_training_and_what_made_it(run_steps, toy, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    folders = run_steps("report", *QUICK, "train.tensorboard=true", "train.log_steps=2")
    experiment = tmp_path / "results" / "experiments" / "en-el"
    stats, pairs = read_record(experiment / "metrics.json")["train"], TokenizedPairs(folders["tokenize"], "train")
    batches = [
        side.padded(rows, -1)
        for rows in islice(Updates(pairs.widths, 128, 1).after(0), 4)
        for side in (pairs.source, pairs.target)
    ]
    padding = sum((batch == -1).sum() for batch in batches) / sum(batch.size for batch in batches)
    assert stats["padding_share"] == pytest.approx(padding, abs=1e-4)
    assert stats["tokens_per_second"] > 0 < stats["peak_memory_bytes"]

    layers, name = read_record(experiment / "layers.json"), "encoder.block.0.layer.0.SelfAttention.q"
    start = load_file(folders["remap"] / "model" / "model.safetensors")[f"{name}.weight"]
    expected = {"mean": start.mean(), "std": start.std(correction=0), "largest": start.abs().max()}
    assert (layers["first"]["step"], layers["last"]["step"]) == (1, 4)
    assert layers["first"]["weights"][f"{name}.weight"] == pytest.approx(
        {key: value.item() for key, value in expected.items()}, rel=1e-3
    )
    assert layers["last"]["gradients"][f"{name}.weight"]["std"] > 0 < layers["last"]["activations"][name]["std"]

    entries = [json.loads(line) for line in (experiment / "log.jsonl").read_text().splitlines()]
    events = EventAccumulator(str(folders["train"] / "tensorboard")).Reload().Scalars("loss")
    assert {event.step: event.value for event in events} == pytest.approx(
        {entry["step"]: entry["loss"] for entry in entries if "loss" in entry}
    )
    assert len(events) == 2

    provenance = read_record(experiment / "provenance.json")
    assert (provenance["precision"], provenance["steps"]["train"]["packages"]["torch"]) == ("fp32", torch.__version__)
    digest = hashlib.sha256(toy.with_suffix(".el").read_bytes()).hexdigest()
    assert provenance["steps"]["corpus"]["inputs"]["data.train target"] == {"file": "toy.el", "sha256": digest}


def test_a_further_metric_is_scored_from_the_text_files(shared_steps, tmp_path):
    folders = shared_steps("evaluate", *QUICK, "evaluate.dev=true", kind="marian")
    stats = score_step.score(folders["corpus"], folders["evaluate"], tmp_path, metrics=["ter"])
    for stem in ("dev", "test"):
        sources, outputs, references = (lines(folders["evaluate"] / f"{stem}.{end}") for end in ("src", "hyp", "ref"))
        scores = stats[stem]
        assert scores["ter"] == sacrebleu.corpus_ter(outputs, [references]).score
        assert scores["copying_the_source"]["ter"] == sacrebleu.corpus_ter(sources, [references]).score
        assert "ter" in scores["intervals"].keys() & scores["signatures"].keys()
        assert scores["outputs_cut"] == read_record(folders["evaluate"] / "stats.json")[stem]["outputs_cut"]


@pytest.mark.parametrize("kind", ["t5", "marian_separate", "nllb"])
def test_score_gives_the_dev_loss_and_sets_new_pieces_beside_inherited_ones(run_steps, parents, tmp_path, capsys, kind):
    dev = write_lines(tmp_path / "dev", toy_pairs(12, seed=5))
    run_steps("report", *QUICK, "parent.prefix=go: ", parent=parents[kind], dev=dev)
    experiment = tmp_path / "results" / "experiments" / "en-el"
    scores = json.loads(score(capsys, experiment, dev, "--json", "--max-tokens", "30"))
    assert scores["loss"] == pytest.approx(read_record(experiment / "metrics.json")["train"]["dev_loss"], rel=1e-4)
    for parts in (scores["pieces"], scores["origins"].values()):
        assert sum(part["count"] * part["loss"] for part in parts) == pytest.approx(scores["count"] * scores["loss"])
    origins = {piece["piece"]: piece["origin"] for piece in scores["pieces"]}
    assert (origins["</s>"], origins["▁γάτα"]) == ("inherited", "new")
    assert "inherited  '</s>'" in score(capsys, experiment, dev)


@pytest.mark.parametrize("kind", KINDS)
def test_score_of_any_parent_is_that_of_transformers(parents, tmp_path, capsys, kind):
    (tmp_path / "a.tsv").write_text("dog cat\thorse\nwater\tbread tree book\n")
    scores = json.loads(score(capsys, parents[kind], tmp_path / "a.tsv", "--json", target="de"))
    tags = {"m2m100": ("en", "de"), "nllb": ("eng_Latn", "deu_Latn"), "mbart": ("en_XX", "de_DE")}.get(kind, ())
    tokenizer = AutoTokenizer.from_pretrained(parents[kind], **dict(zip(("src_lang", "tgt_lang"), tags, strict=False)))
    batch = tokenizer(["dog cat", "water"], text_target=["horse", "bread tree book"], padding=True, return_tensors="pt")
    real = batch.labels != tokenizer.pad_token_id
    batch["labels"] = batch.labels.masked_fill(~real, -100)
    stock = AutoModelForSeq2SeqLM.from_pretrained(parents[kind])(**batch)
    assert (scores["count"], scores["loss"]) == (real.sum(), pytest.approx(stock.loss.item(), rel=1e-4))
    assert scores["perplexity"] == pytest.approx(stock.loss.exp().item(), rel=1e-3)
    assert scores["accuracy"] == pytest.approx(
        100 * (stock.logits.argmax(-1) == batch.labels)[real].float().mean().item()
    )
