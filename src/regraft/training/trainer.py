"""Holds a translation model and its optimizer on one rank, makes its updates, and computes its loss on a set."""

import gc
import logging
import math
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import torch
from torch.nn.parallel import DistributedDataParallel

from regraft.base.errors import InputError
from regraft.batches.batching import Integers, make_batches
from regraft.batches.token_store import TokenizedPairs
from regraft.config.schema import USUAL_BATCH_TOKENS, USUAL_BETA1, TrainConfig
from regraft.models.hardware import (
    DTYPES,
    cache_few_kernels,
    choose_precision,
    keep_freed_memory,
    read_later,
    room_for_model,
    to_device,
    without_cudnn_attention,
)
from regraft.models.io import IGNORED_LABEL, Model, embedding_tables
from regraft.models.ranks import join_ranks
from regraft.parents.families import FAMILIES
from regraft.training.forward import Batch, choose_forward
from regraft.training.freezing import Freezing
from regraft.training.layer_stats import LayerRecorder
from regraft.training.lora import add_adapters
from regraft.training.memory import fits, tokens_that_fit
from regraft.training.optimizer import adamw, clip_and_step, default_rate
from regraft.training.sharding import gather_parameters, shard_parameters
from regraft.training.shards import local, local_rows
from regraft.training.updater import NOT_FINITE, OVERFLOW, Update

MAX_NAMED_PAIRS = 10
CAUTIOUS_MAX_TOKENS = 4096
"""This stands in for an unset `train.max_tokens` where running out of memory cannot be tried safely."""

log = logging.getLogger(__name__)


class Trainer:
    """Implements `Updater` for translation. Each rank takes a shard of an update, and runs it in micro-batches."""

    def __init__(self, model: Model, cfg: TrainConfig, row_origins: Path | None = None, seed: int = 0) -> None:
        """Set up the training. `row_origins` is remap's `rows.jsonl`, and `seed` initializes any adapters."""
        self.cfg, self.ranks, self.shards_checkpoints = cfg, join_ranks(), cfg.shard
        self.device = self.ranks.device
        if cfg.shard:  # FSDP2's passing copies of whole matrices would fragment the heap, and undo what it saves
            keep_freed_memory(largest_block=2**20)
        else:
            keep_freed_memory()
        cache_few_kernels()
        self.precision = choose_precision(cfg.precision, self.device)
        self.merge_adapters = add_adapters(model, cfg, seed) if cfg.lora_rank else lambda: None
        self.model, self.forward = model, choose_forward(model, cfg)
        self.is_sharded = cfg.shard and self.ranks.count > 1
        """If so, this rank holds only some rows of each parameter, and takes part in every forward of the others."""
        with room_for_model("use more GPUs" if self.is_sharded else "set train.shard=true on several GPUs"):
            if self.is_sharded:
                shard_parameters(self.forward, model, self.ranks, self.precision)
            else:
                model.to(self.device)
        self.freezing = Freezing(self.model, cfg, row_origins)
        self.ddp_model: DistributedDataParallel | None = None
        """With several ranks that each hold the whole model, this wraps `forward` and all-reduces its gradients."""
        self.parameters = {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}
        self.family = FAMILIES[model.config.model_type]
        relative = bool(self.family.relative_lr) if cfg.relative_lr is None else cfg.relative_lr
        self.peak_rate = cfg.lr if isinstance(cfg.lr, float) else default_rate(model, relative)
        factors = {table: cfg.embedding_factor or 1.0 for table, _ in embedding_tables(model)}
        beta1 = USUAL_BETA1 if cfg.adam_beta1 is None else cfg.adam_beta1
        self.optimizer = adamw(model, cfg.weight_decay, relative, self.freezing.inherited_rows, factors, beta1)
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=self.precision == "fp16")
        self.batch_tokens = cfg.batch_tokens or USUAL_BATCH_TOKENS
        self.max_tokens = min(cfg.max_tokens or CAUTIOUS_MAX_TOKENS, self.batch_tokens)
        self._one = torch.ones((), device=self.device)

    @without_cudnn_attention()
    def prepare(self, pairs: TokenizedPairs, dev: TokenizedPairs) -> None:
        """Find how many tokens fit on the device, and set up DDP. Call this before the optimizer has any state."""
        if self.cfg.shard and not self.is_sharded:
            log.warning("train.shard=true saves no memory on one rank. Raise train.devices.")
        self._fit_into_memory(pairs.widths)
        with torch.no_grad():  # dev keeps its long pairs, and they had better fail now than at the first validation
            self._summed_loss(dev, self._micro_batches(dev, dev.rows)[-1])
        # DDP waits for every gradient, so the parameters that the trial batches did not use are frozen.
        self.freezing.trainable -= {parameter for parameter in self.parameters.values() if parameter.grad is None}
        self.optimizer.zero_grad()
        self.enter_phase(0)

    def enter_phase(self, done: int) -> None:
        """Freeze and unfreeze parameters for the update after `done` others, and rebuild DDP if any changed."""
        changed = self.freezing.enter_phase(done)
        if self.ranks.count > 1 and not self.is_sharded and (changed or not self.ddp_model):
            self.ddp_model = None
            gc.collect()  # the old wrapper removes its hooks only when it is collected
            self.ddp_model = _wrap_in_ddp(self.forward)

    @without_cudnn_attention()
    def update(self, pairs: TokenizedPairs, rows: Integers, rate: float, watched: bool = False) -> Callable[[], Update]:
        """Start an update on `rows`, and return a function that gives its result. Only that one waits for a GPU."""
        recorder = LayerRecorder(self.model) if watched and (self.ranks.is_first or self.is_sharded) else None
        loss_scale = self.scaler.scale(self._one)
        loss, padded_tokens = self.ranks.sum_on_device(self._accumulate_gradients(pairs, rows, loss_scale))
        self.scaler.unscale_(self.optimizer)
        self._mask_gradients()
        layers = recorder.close(self.ranks if self.is_sharded else None) if recorder else None
        failed = clip_and_step(self.optimizer, loss, rate, self.cfg.clip_norm)
        read_figures = read_later(torch.stack([loss, padded_tokens, failed, loss_scale]))
        self.scaler.update()
        self.optimizer.zero_grad()
        tokens = int(pairs.source.lengths(rows).sum() + pairs.target.lengths(rows).sum())

        def result() -> Update:
            loss, padded_tokens, failed, loss_scale = read_figures()
            # An overflow is no fault as long as the scaler can still lower its scale.
            reason = OVERFLOW if math.isfinite(loss) and loss_scale > 1 else NOT_FINITE
            return Update(rows, rate, loss, reason if failed else "", tokens, int(padded_tokens), layers)

        return result

    @torch.no_grad()
    @without_cudnn_attention()
    def loss(self, pairs: TokenizedPairs, sample: Integers | None = None) -> float:
        """Return the mean loss of a set's target tokens, without dropout or smoothing. Every rank must call this."""
        self.forward.eval()
        sample = pairs.rows if sample is None else sample
        shard = self._micro_batches(pairs, sample)[self.ranks.shard]
        idle_turns = [pairs.rows[:1]] * self._idle_turns(len(shard))
        losses = [self._summed_loss(pairs, rows).double() for rows in shard + idle_turns]
        [total] = self.ranks.sum(float(sum(losses[: len(shard)])))
        return total / int(pairs.target.lengths(sample).sum())

    @torch.no_grad()
    @without_cudnn_attention()
    def explain_failure(self, pairs: TokenizedPairs, rows: Integers) -> str:
        """Name the pairs whose loss is not finite, or all of `rows` if no single one is at fault, and the remedy."""
        self.forward.eval()
        failing = [row for row in rows if not self._summed_loss(pairs, np.array([row])).isfinite()]
        suspects = sorted(failing or rows)
        places = [pairs.place(row) for row in suspects[:MAX_NAMED_PAIRS]]
        if len(suspects) > MAX_NAMED_PAIRS:
            places.append("...")
        return f"{len(suspects)} of {len(rows)} pairs: {', '.join(places)}. {self.remedy}"

    def gather_model(self) -> None:
        """End the training, and leave the first rank a stock model without adapters. Every rank must call this."""
        self.optimizer.state.clear()
        if self.is_sharded:
            gather_parameters(self.model, self.ranks)
        if self.ranks.is_first:
            self.merge_adapters()

    @property
    def remedy(self) -> str:
        """Say what the user can do about a loss that is not finite."""
        return "Set train.precision to bf16 or fp32." if self.precision == "fp16" else "Lower train.lr."

    def _fit_into_memory(self, widths: Integers) -> None:
        """Set `max_tokens` so that the largest micro-batches fit, or fail before the first update."""
        cfg = self.cfg
        largest_shard = math.ceil(self.batch_tokens / self.ranks.count) + int(widths.max())
        if self.device.type == "cuda" and not cfg.max_tokens and not self.is_sharded:
            self.max_tokens = max(self.max_tokens, min(largest_shard, self.batch_tokens))
        wanted = min(self.max_tokens, largest_shard)
        if self.is_sharded:  # a rank cannot try again, while the others wait for it in the middle of a forward
            if not fits(self._try_batch, widths, wanted, cfg.max_sentences):
                raise InputError(
                    f"{wanted} tokens at once do not fit into the device's memory. Lower train.max_tokens, "
                    "set train.gradient_checkpointing=true, or use more GPUs."
                )
            return
        fitting = min(self.ranks.gather(tokens_that_fit(self._try_batch, widths, wanted, cfg.max_sentences)))
        if fitting < wanted:
            self.max_tokens = fitting
            log.warning("The device takes only %d tokens at once, so each update is divided further.", fitting)

    def _idle_turns(self, micro_batches: int) -> int:
        """Count the forwards that this rank must add to its own, so that the others get its rows of the parameters."""
        return max(self.ranks.gather(micro_batches)) - micro_batches if self.is_sharded else 0

    def _accumulate_gradients(self, pairs: TokenizedPairs, rows: Integers, loss_scale: torch.Tensor) -> torch.Tensor:
        """Run this rank's shard backward, and return its part of the loss and its count of padded tokens."""
        self.forward.train()
        micro_batches = self._micro_batches(pairs, rows[self.ranks.shard])
        padded_tokens = sum(_padded_tokens(pairs, micro_batch) for micro_batch in micro_batches)
        # Dividing by the labels of the whole update makes the gradient the same however the update is divided.
        label_weight = 1 / int(pairs.target.lengths(rows).sum())
        turns = [(micro_batch, label_weight) for micro_batch in micro_batches]
        # A rank without pairs must still join the others' communication, so it runs one that counts for nothing.
        turns += [(rows[:1], 0.0)] * max(self._idle_turns(len(turns)), 0 if turns else 1)
        totals = to_device(np.array([0, padded_tokens], np.float64), self.device)
        scale = loss_scale * self.ranks.count  # DDP and FSDP average the ranks' gradients, and their sum is wanted
        with torch.autocast(self.device.type, enabled=False):  # keeps autocast's cast parameters between micro-batches
            for number, (micro_batch, weight) in enumerate(turns, 1):
                with self.ddp_model.no_sync() if self.ddp_model and number < len(turns) else nullcontext():
                    loss = self._summed_loss(pairs, micro_batch, scale * weight)
                    loss.backward()
                totals[0] += loss.detach() / scale
        return totals

    def _mask_gradients(self) -> None:
        self.freezing.mask_gradients()
        if self.family.pad_is_start and (gradient := self.model.get_decoder().embed_tokens.weight.grad) is not None:
            rows, pad = local_rows(gradient), self.model.config.pad_token_id
            if pad in rows:
                local(gradient)[rows.index(pad)].zero_()  # a tied head gives it a gradient, despite `padding_idx`

    def _try_batch(self, count: int, width: int) -> None:
        """Run a dummy batch backward while holding as much memory as Adam's moments and DDP's buckets will take."""
        self.forward.train()
        copies = 3 if self.ranks.count > 1 and not self.is_sharded else 2
        reserved = [rows.new_empty(copies, *rows.shape) for rows in map(local, self.parameters.values())]
        ids = np.full((count, width), self.model.config.eos_token_id)
        if self.family.is_decoder_only:
            # The sides share the width, and what all rows start with would be computed only once.
            ids = np.tile(np.arange(count)[:, None] % 2, math.ceil(width / 2))
        self._run_forward(Batch(ids, ids, np.ones(ids.shape, np.float32)), self._one).backward()
        del reserved

    def _micro_batches(self, pairs: TokenizedPairs, rows: Integers) -> list[Integers]:
        return make_batches(rows, pairs.widths, self.max_tokens, self.cfg.max_sentences)

    def _summed_loss(self, pairs: TokenizedPairs, rows: Integers, scale: torch.Tensor | None = None) -> torch.Tensor:
        source = pairs.source.padded(rows, self.family.source_padding(self.model))
        labels = pairs.target.padded(rows, IGNORED_LABEL)
        return self._run_forward(Batch(source, labels, pairs.loss_weights(rows)), scale)

    def _run_forward(self, batch: Batch, scale: torch.Tensor | None) -> torch.Tensor:
        """Return the training loss times `scale`, or without a scale the plain loss, which bypasses DDP."""
        with torch.autocast(self.device.type, DTYPES.get(self.precision), enabled=self.precision in DTYPES):
            if scale is None:
                loss: torch.Tensor = self.forward(batch, 0.0, self._one)
            else:
                loss = (self.ddp_model or self.forward)(batch, self.cfg.label_smoothing or 0.0, scale)
        return loss


def _padded_tokens(pairs: TokenizedPairs, rows: Integers) -> int:
    return len(rows) * int(pairs.source.lengths(rows).max() + pairs.target.lengths(rows).max())


def _wrap_in_ddp(forward: torch.nn.Module) -> DistributedDataParallel:
    # torch is renaming `broadcast_buffers`, but older versions lack the new name.
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return DistributedDataParallel(forward, broadcast_buffers=False)
