"""Training a decoder-only model: the packed forward, resuming, and parents that are too large."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from tiny_decoders import DECODERS
from transformers import AutoModelForCausalLM

from regraft.base.errors import InputError
from regraft.batches.token_store import TokenizedPairs
from regraft.config.schema import TrainConfig
from regraft.models.io import IGNORED_LABEL, load_model
from regraft.parents.decoder_only import PADDING
from regraft.parents.families import estimate_parameter_count, read_config
from regraft.training import lora
from regraft.training.fast.decoder_only import PackedBatch
from regraft.training.forward import Batch, FastDecoderOnly, Reference
from regraft.training.priming import prime_output_layer
from regraft.training.trainer import Trainer
from trainings import interrupt, same

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
LENGTHS = [9, 7, 14, 6, 14], [3, 11, 1, 8, 2]


def uneven_batch(shared):
    """All sources start with `shared` equal ids."""
    rng, sides = np.random.default_rng(0), []
    for lengths, filler in zip(LENGTHS, (PADDING, IGNORED_LABEL), strict=True):
        ids = rng.integers(0, 30, (len(lengths), max(lengths)))
        ids[:, :shared] = ids[0, :shared]
        sides.append(np.where(np.arange(max(lengths)) < np.array(lengths)[:, None], ids, filler))
    return Batch(*sides, rng.random(sides[1].shape, np.float32))


def loss_and_gradients(model, compute_loss):
    (loss := compute_loss()).backward()
    return {"loss": loss.detach()} | {name: parameter.grad for name, parameter in model.named_parameters()}


def loss_of_each_pair_alone(model, batch):
    """Use the model as transformers documents it."""
    total = 0
    for source, labels, weights, *lengths in zip(*batch, *LENGTHS, strict=True):
        ids = torch.tensor([*source[: lengths[0]], *labels[: lengths[1]]], device=model.device)
        logits = model(ids[None]).logits[0, lengths[0] - 1 : -1]
        losses = torch.nn.functional.cross_entropy(logits, ids[lengths[0] :], reduction="none", label_smoothing=0.1)
        total += losses @ torch.tensor(weights[: lengths[1]], device=model.device)
    return total


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", DECODERS)
def test_both_forwards_give_the_loss_and_gradients_of_each_pair_alone(parents, kind, device):
    one = torch.ones((), device=device)
    for shared, checkpointing in (0, False), (9, True):
        batch, models = uneven_batch(shared), [load_model(parents[kind], 0.0).to(device).train() for _ in range(3)]
        expected = loss_and_gradients(models[0], lambda: loss_of_each_pair_alone(models[0], batch))  # noqa: B023
        for forward, model in zip((FastDecoderOnly, Reference), models[1:], strict=True):
            found = loss_and_gradients(model, lambda: forward(model, checkpointing)(batch, 0.1, one))  # noqa: B023
            torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-4)


def test_neither_padding_nor_a_second_copy_of_the_shared_start_is_computed():
    packed = PackedBatch(*uneven_batch(4)[:2], torch.device("cpu"))
    assert len(packed.ids) == sum(LENGTHS[0]) + sum(LENGTHS[1]) - 5 - 4 * 4
    assert len(packed.predicting) == sum(LENGTHS[1])


@pytest.mark.parametrize("kind", ["smollm", "gemma2"])
def test_a_model_in_training_still_translates_as_before(parents, kind):
    before, after = load_model(parents[kind]), FastDecoderOnly(load_model(parents[kind]), False).model
    ids = torch.tensor([[0, 0, 5, 6], [7, 8, 9, 4]])
    settings = {"attention_mask": ids > 0, "max_new_tokens": 12, "do_sample": False}
    assert torch.equal(after.generate(ids, **settings), before.generate(ids, **settings))


@pytest.mark.parametrize("kind", ["smollm", "llama3", "gpt2"])
def test_priming_brings_the_loss_down_before_any_update(training, kind):
    inputs = training(kind).inputs
    model, pairs = load_model(inputs["remap"] / "model"), TokenizedPairs(inputs["tokenize"], "train")
    trainer = Trainer(model, TrainConfig(precision="fp32"))
    before = trainer.loss(pairs)
    prime_output_layer(model, pairs)
    assert trainer.loss(pairs) < before - 1.5


def test_a_resumed_training_equals_an_unbroken_one(training, monkeypatch):
    settings = {"max_steps": 6, "checkpoint_steps": 2, "dropout": 0.1}
    unbroken, broken = training("smollm", **settings).run(), training("smollm", **settings)
    interrupt(monkeypatch, Trainer, "update", 5)
    with pytest.raises(KeyboardInterrupt):
        broken.run()
    assert unbroken.stats["best_step"] and same(broken.run().parameters, unbroken.parameters)


@pytest.mark.parametrize("kind", ["llama3", "gpt2"])
def test_a_parent_that_does_not_fit_gets_adapters_and_keeps_them_on_resuming(training, monkeypatch, kind):
    run = training(kind, max_steps=4, checkpoint_steps=2, warmup_steps=1)
    needs = lora.footprint(run.inputs["remap"] / "model", has_new_rows=True, in_bf16=False)
    with monkeypatch.context() as patch:
        patch.setattr(lora, "_memory", lambda _: needs.whole)
        interrupt(patch, Trainer, "update", 3)
        with pytest.raises(KeyboardInterrupt):
            run.run()
    assert run.run().stats["choices"]["train.lora_rank"]["value"] == 32
    before = load_file(run.inputs["remap"] / "model" / "model.safetensors")
    changed = {name for name, tensor in run.parameters.items() if not torch.equal(tensor, before[name].float())}
    assert any("mlp" in name for name in changed) and not any("norm" in name or "ln_" in name for name in changed)


def test_a_parent_that_cannot_fit_stops_with_the_sum():
    eight_billion = lora.Footprint(8 * 10**9, 128 * 10**9, 30 * 10**9)
    assert lora.rank_for(eight_billion, 200 * 2**30) is None
    assert lora.rank_for(eight_billion, 80 * 2**30)["value"] == 32
    with pytest.raises(InputError, match=r"has 24\.0 GiB.*takes 119\.2 GiB.*LoRA takes 27\.9 GiB.*train\.shard=true"):
        lora.rank_for(eight_billion, 24 * 2**30)


def test_adapters_leave_a_bf16_parent_in_bf16_from_the_hub_to_the_child(training):
    run = training("llama3", max_steps=2, warmup_steps=1, lora_rank=2, precision="bf16", batch_tokens=32)
    for step in ("parent", "remap"):
        assert {each.dtype for each in load_file(run.inputs[step] / "model/model.safetensors").values()} == {
            torch.bfloat16
        }
    trainer = Trainer(lora.load_for_training(run.inputs["remap"] / "model", run.cfg), run.cfg)
    assert {parameter.dtype for parameter in trainer.parameters.values()} == {torch.float32}
    assert trainer.model.model.layers[0].mlp.up_proj.weight.dtype == torch.bfloat16
    assert {each.dtype for each in run.run().parameters.values()} == {torch.bfloat16}
    whole = lora.load_for_training(run.inputs["remap"] / "model", TrainConfig(precision="bf16"))
    assert {parameter.dtype for parameter in whole.parameters()} == {torch.float32}


@pytest.mark.parametrize("kind", ["smollm", "qwen3", "gpt2"])
def test_the_plan_knows_the_size_from_the_config(parents, kind):
    size = AutoModelForCausalLM.from_pretrained(parents[kind]).num_parameters()
    config = read_config(parents[kind])
    assert estimate_parameter_count(config) == pytest.approx(size - 1024 * 32 * (kind == "gpt2"), rel=0.03)
