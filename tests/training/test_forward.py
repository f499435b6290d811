"""The fast forward against transformers' output."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from regraft.config.schema import TrainConfig
from regraft.models.io import IGNORED_LABEL, load_model
from regraft.training.fast import fused
from regraft.training.fast.dropout import DropoutMasks
from regraft.training.fast.packing import Layout
from regraft.training.forward import LAYOUTS, Batch, Fast, Reference, choose_forward
from tiny import KINDS

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def uneven_batch(model, seed=0):
    rng, pad = np.random.default_rng(seed), model.config.pad_token_id
    sides = []
    for lengths, filler in (([9, 1, 14, 6, 14], pad), ([3, 11, 1, 8, 2], IGNORED_LABEL)):
        ids = rng.integers(3, 30, (len(lengths), max(lengths)))
        sides.append(np.where(np.arange(max(lengths)) < np.array(lengths)[:, None], ids, filler))
    return Batch(*sides, rng.random(sides[1].shape, np.float32))


def perturbed_model(folder, dropout, device="cpu"):
    """Load a model with noise on its norms and biases, whose initial ones and zeros would hide a mix-up."""
    model = load_model(folder, dropout)
    model.get_encoder().layerdrop = 0.0  # as the step `parent` leaves it
    torch.manual_seed(0)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn_like(parameter) * (parameter.ndim == 1)
    return model.to(device)


def loss_and_gradients(forward, smoothing=0.1, seed=0):
    model = forward.train().model
    model.zero_grad()
    torch.manual_seed(seed)
    loss = forward(uneven_batch(model), smoothing, torch.tensor(0.05, device=model.device))
    loss.backward()
    return {"loss": loss.detach()} | {
        name: parameter.grad for name, parameter in model.named_parameters() if parameter.grad is not None
    }


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("smoothing", [0.0, 0.1])
@pytest.mark.parametrize("kind", KINDS)
def test_the_loss_and_every_gradient_are_those_of_transformers(parents, monkeypatch, kind, smoothing, device):
    monkeypatch.setattr(fused, "LOGITS_AT_ONCE", 1)
    monkeypatch.setattr(fused, "MIN_CHUNK_TOKENS", 7)
    model = perturbed_model(parents[kind], 0.0, device)
    fast, stock = (
        loss_and_gradients(forward(model, gradient_checkpointing=False), smoothing) for forward in (Fast, Reference)
    )
    torch.testing.assert_close(fast, stock, rtol=1e-3, atol=2e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_the_padding_that_a_gpu_keeps_changes_no_gradient(parents, monkeypatch, kind):
    forward = Fast(perturbed_model(parents[kind], 0.0), gradient_checkpointing=False)
    packed = loss_and_gradients(forward, 0.1)
    monkeypatch.setitem(LAYOUTS, "cpu", Layout)
    torch.testing.assert_close(loss_and_gradients(forward, 0.1), packed, rtol=1e-3, atol=2e-5)


@pytest.mark.parametrize("kind", ["t5", "flan", "marian", "nllb"])
def test_dropout_follows_the_seed_also_where_layers_are_computed_again(parents, kind):
    model = perturbed_model(parents[kind], 0.3)
    once = loss_and_gradients(Fast(model, gradient_checkpointing=False))
    torch.testing.assert_close(loss_and_gradients(Fast(model, gradient_checkpointing=True)), once)
    assert loss_and_gradients(Fast(model, gradient_checkpointing=False), seed=1)["loss"] != once["loss"]


@pytest.mark.parametrize("kind", ["t5", "flan", "marian", "mbart"])
def test_dropout_stands_where_transformers_has_it(parents, monkeypatch, kind):
    """With masks that scale every value alike, a dropout that is missing or has another rate changes the loss."""
    model = perturbed_model(parents[kind], 0.3)
    model.set_attn_implementation("eager")
    monkeypatch.setattr(DropoutMasks, "like", lambda _, values, rate: torch.full_like(values, 1 / (1 - rate)))
    monkeypatch.setattr(torch.nn.functional, "dropout", lambda values, p, *_, **__: values / (1 - p))
    fast, stock = (loss_and_gradients(forward(model, gradient_checkpointing=False)) for forward in (Fast, Reference))
    torch.testing.assert_close(fast, stock, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_no_operation_would_make_the_host_wait_for_a_gpu(parents, kind):
    """Those that do return a number, or a tensor whose shape depends on the values, such as by a boolean index."""
    waiting, tags = [], {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
            if tags.intersection(operation.tags):
                waiting.append(operation)
            return operation(*arguments, **keywords or {})

    forward = Fast(perturbed_model(parents[kind], 0.0), gradient_checkpointing=False)
    with Watch():
        forward(uneven_batch(forward.model), 0.1, torch.tensor(1.0)).backward()
    assert not waiting


@pytest.mark.parametrize("kind", ["t5", "marian", "smollm"])
def test_attention_avoids_the_slow_fused_kernel_of_the_cpu(parents, kind):
    names, model = set(), load_model(parents[kind], 0.0)
    batch = Batch(np.array([[3, 4, 5]]), np.array([[6, 7]]), np.ones((1, 2), np.float32))

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
            names.add(operation.__name__)
            return operation(*arguments, **keywords or {})

    with Watch(), torch.no_grad():
        choose_forward(model, TrainConfig())(batch, 0.0, torch.tensor(1.0))
    assert "_softmax.default" in names
    assert not any("attention" in name for name in names)


@pytest.mark.parametrize("kind", ["t5", "marian"])
def test_the_gradient_of_a_tied_table_is_never_copied(parents, kind):
    forward = Fast(perturbed_model(parents[kind], 0.0), gradient_checkpointing=False)
    table, tables = forward.model.get_output_embeddings().weight, []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
            result = operation(*arguments, **keywords or {})
            if isinstance(result, torch.Tensor) and result.shape == table.shape:
                tables.append(result.untyped_storage())
            return result

    with Watch():
        loss_and_gradients(forward)
    assert {storage.data_ptr() for storage in tables} == {table.data_ptr(), table.grad.data_ptr()}


def test_masks_have_their_rate_are_unrelated_and_do_not_depend_on_earlier_ones():
    values, used = torch.ones(300, 1000), DropoutMasks()
    used.like(torch.ones(5_000_000), 0.2)
    drawn = []
    for masks in (DropoutMasks(), used):
        torch.manual_seed(0)
        drawn.append(torch.stack([masks.like(values, 0.2).flatten() for _ in range(4)]))
    assert torch.equal(*drawn)
    assert drawn[0].unique().tolist() == [0, 1.25]
    assert drawn[0].mean().item() == pytest.approx(1, abs=0.005)
    torch.testing.assert_close(drawn[0].corrcoef(), torch.eye(4), rtol=0, atol=0.01)


def test_the_relu_with_dropout_has_the_gradient_of_its_two_steps():
    torch.manual_seed(0)
    values, upstream = torch.randn(50, 20, requires_grad=True), torch.randn(50, 20)
    mask = DropoutMasks().like(values, 0.3)
    outputs = fused.ReluDropout.apply(values * 1, mask, 0.3), values.relu() * mask
    torch.testing.assert_close(
        *([output, *torch.autograd.grad((output * upstream).sum(), values)] for output in outputs)
    )
