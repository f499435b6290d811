"""Divides a model's parameters among the ranks with FSDP2, and gathers them again."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

from regraft.models.hardware import DTYPES
from regraft.models.io import LINEAR, Model
from regraft.models.ranks import Ranks
from regraft.parents.families import family_of
from regraft.training.shards import whole


def shard_parameters(forward: nn.Module, model: Model, ranks: Ranks, precision: str) -> None:
    """Leave each rank some rows of every parameter. The model comes from the CPU, one block at a time.

    `forward` is the module that calls `model`. From now on, all ranks must call it equally often.
    """
    mesh = init_device_mesh(ranks.device.type, (ranks.count,))
    # Autocast would keep its own copy of each whole matrix for the backward pass, so they arrive in its type.
    as_autocast = MixedPrecisionPolicy(DTYPES.get(precision), reduce_dtype=torch.float32, cast_forward_inputs=False)
    for stack in family_of(model).stacks(model):
        for block in _linear_blocks(stack):
            fully_shard(block, mesh=mesh, mp_policy=as_autocast)
    # The norms and the tables are left. They stay in fp32, and tied tensors must be in one group.
    # Without resharding, a validation would leave them whole, and out of reach of the checkpoints.
    fully_shard(forward, mesh=mesh, reshard_after_forward=True)


def _linear_blocks(module: nn.Module) -> Iterator[nn.Module]:
    """Yield the largest modules whose parameters all belong to linear layers, such as one attention."""
    for child in module.children():
        owners = [layer for layer in child.modules() if list(layer.parameters(recurse=False))]
        if owners and all(isinstance(layer, LINEAR) for layer in owners):
            yield child
        else:
            yield from _linear_blocks(child)


@torch.no_grad()
def gather_parameters(model: nn.Module, ranks: Ranks) -> None:
    """Give the first rank's model whole parameters on the CPU, tied as before. Every rank must call this."""
    gathered: dict[Tensor, nn.Parameter] = {}
    for parameter in model.parameters():
        values = whole(parameter)
        if ranks.is_first:
            gathered[parameter] = nn.Parameter(values.cpu(), parameter.requires_grad)
    if ranks.is_first:
        for name, parameter in list(model.named_parameters(remove_duplicate=False)):
            owner, _, attribute = name.rpartition(".")
            setattr(model.get_submodule(owner), attribute, gathered[parameter])
