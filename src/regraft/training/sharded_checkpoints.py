"""Checkpoints of `train.shard`, in which each rank writes its own rows, and which any number of ranks can read."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path

import torch
from torch.distributed.checkpoint.api import CheckpointException
from torch.distributed.checkpoint.hf_storage import HuggingFaceStorageReader, HuggingFaceStorageWriter
from torch.distributed.checkpoint.state_dict_loader import load
from torch.distributed.checkpoint.state_dict_saver import save

from regraft.base.storage import files_in, move, scratch
from regraft.training.checkpoints import CHECKSUMS, PROGRESS, Checkpoints, checksum
from regraft.training.optimizer import new_state
from regraft.training.progress import Progress
from regraft.training.shards import local

FILE_BYTES = 2**28
"""The ranks' files for one group of tensors hold about this much together. The writer copies a file in memory."""


class ShardedCheckpoints(Checkpoints):
    """Uses torch.distributed.checkpoint with its safetensors storage, because its own format has pickles."""

    PARAMETERS, OPTIMIZER = "weights", "optimizer"

    def save(self, progress: Progress) -> None:
        """Write a checkpoint. The training waits for it, since a copy to write from would take much memory."""
        progress.loss_scaler = self.trainer.scaler.state_dict()
        with self._explaining_failure(), scratch(self.folder) if self.ranks.is_first else nullcontext(Path()) as draft:
            draft = self.ranks.broadcast(draft)
            self._write_tensors(self.trainer.parameters, draft / self.PARAMETERS)
            self._write_tensors(self._optimizer_state(), draft / self.OPTIMIZER)
            if self.ranks.is_first:
                PROGRESS.write(draft, asdict(progress))
            names = self.ranks.broadcast(files_in(draft))
            parts = self.ranks.gather({name: checksum(draft / name) for name in names[self.ranks.shard]})
            if self.ranks.is_first:
                CHECKSUMS.write(draft, {name: value for part in parts for name, value in part.items()})
                move(draft, self._path(progress.step))
                self._prune(progress)
        self._last_saved = time.monotonic()

    @torch.no_grad()
    def load_parameters(self, *steps: int) -> None:
        parameters = self.trainer.parameters
        if len(steps) == 1:
            self._read_tensors(parameters, self._path(steps[0]) / self.PARAMETERS)
            return
        shards = [local(parameter) for parameter in parameters.values()]
        totals = [torch.zeros(shard.shape, dtype=torch.float64) for shard in shards]
        for step in steps:
            self.load_parameters(step)
            for total, shard in zip(totals, shards, strict=True):
                total += shard.cpu()
        for total, shard in zip(totals, shards, strict=True):
            shard.copy_(total / len(steps))

    def _load_optimizer(self, step: int) -> None:
        folder = self._path(step) / self.OPTIMIZER
        stored = HuggingFaceStorageReader(str(folder)).read_metadata().state_dict_metadata
        for name, parameter in self.trainer.parameters.items():
            if f"{name}/step" in stored:  # one that has been frozen so far has no state
                self.trainer.optimizer.state[parameter] = new_state(parameter)
        self._read_tensors(self._optimizer_state(), folder)

    def _write_tensors(self, tensors: Mapping[str, torch.Tensor], folder: Path) -> None:
        file_numbers, size = {}, 0
        for name, tensor in tensors.items():
            file_numbers[name] = 1 + size // FILE_BYTES
            size += tensor.numel() * tensor.element_size()
        writer = HuggingFaceStorageWriter(str(folder), file_numbers, save_distributed=True)
        with _raising_first_cause():
            save(dict(tensors), storage_writer=writer, process_group=self.ranks.group)

    def _read_tensors(self, tensors: Mapping[str, torch.Tensor], folder: Path) -> None:
        with _raising_first_cause():
            load(dict(tensors), storage_reader=HuggingFaceStorageReader(str(folder)), process_group=self.ranks.group)


@contextmanager
def _raising_first_cause() -> Iterator[None]:
    """Raise the error of the first rank that failed. torch gives every rank all of them, in a BaseException."""
    try:
        yield
    except CheckpointException as error:
        raise error.failures[min(error.failures)][0] from None
