"""Times an experiment's real `train` step against bare updates and matrix products. docs/speed.md has the method."""

import argparse
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory, TemporaryFile

import numpy as np
import psutil
from flops import UsefulFlops, matmul_flops
from transformers.utils.logging import disable_progress_bar

from regraft.base.choices import Choices
from regraft.base.errors import InputError
from regraft.base.step_folder import CHECKPOINTS, STATS
from regraft.batches.batching import Integers
from regraft.config.compose import compose_translation
from regraft.config.schema import Config
from regraft.models.io import load_model
from regraft.planning.graph import Step
from regraft.training.choices import choose_settings, situation_of
from regraft.training.data import open_training_data
from regraft.training.epochs import choose_updates
from regraft.training.trainer import Trainer
from regraft.workflow.plan import plan

RESULTS = Path("results")
BARE_SECONDS = 2
"""A turn of bare updates lasts at least this long."""
HEAD = "| Way | Pairs/s | Share of matmul speed | Against bare updates |\n|---|---|---|---|"


class BareUpdates:
    """Makes the step's own updates, with the settings that it chooses, on a copy of its model and with nothing else."""

    def __init__(self, cfg: Config, step: Step) -> None:
        folders = {role: RESULTS / earlier.folder for role, earlier in step.inputs.items()}
        weights = step.settings["weights"], step.settings["loss_weights"]
        data = open_training_data(cfg.train, cfg.seed, cfg.mix, *weights, folders["tokenize"], {})
        situation = situation_of(folders["remap"], None, folders.get("corpus"))
        with TemporaryDirectory() as folder:
            train, self.data = choose_updates(cfg.train, situation, data, Path(folder), Choices())
        train = choose_settings(train, situation, self.data, Choices())
        self.trainer = Trainer(load_model(folders["remap"] / "model", train.dropout), train)
        self.trainer.prepare(self.data.pairs, self.data.dev)
        self._count, self._updates = UsefulFlops(self.trainer.model), self.data.updates.after(0)
        self.take_turn()  # to warm up

    def take_turn(self) -> float:
        """Return the useful FLOP/s of a few updates. As in the real loop, each result is read one update late."""
        done, unread, started = list[Integers](), [], time.perf_counter()
        while time.perf_counter() - started < BARE_SECONDS:
            done.append(next(self._updates))
            unread.append(self.trainer.update(self.data.pairs, done[-1], self.trainer.peak_rate / 10))
            if len(unread) > 1:
                unread.pop(0)()
        unread.pop()()
        return self.flops(np.concatenate(done)) / (time.perf_counter() - started)

    def flops(self, rows: Integers) -> float:
        pairs = self.data.pairs
        return self._count(np.column_stack([pairs.source.lengths(rows), pairs.target.lengths(rows)]))


def run_until(steps: list[str], overrides: list[str], turn: float | None = None) -> Iterator[float]:
    """Run regraft. Yield the seconds of each turn, and keep all its processes stopped until the next is asked for."""
    command = [sys.executable, "-m", "regraft", "run", *overrides, "--", "--until", *steps]
    with TemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        while process.returncode is None:
            started = time.perf_counter()
            with suppress(subprocess.TimeoutExpired):
                process.wait(turn)
            with _suspended():
                yield time.perf_counter() - started
        if process.returncode:
            log.seek(0)
            sys.exit(log.read().decode()[-3000:])


@contextmanager
def _suspended() -> Iterator[None]:
    children = psutil.Process().children(recursive=True)
    try:
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.suspend()
        yield
    finally:
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.resume()


def measure(overrides: list[str], turn: float) -> None:
    cfg = compose_translation(overrides)
    step = plan(cfg, RESULTS)["train"]
    folder = RESULTS / step.folder
    if step.inputs.keys() - {"remap", "tokenize", "corpus"}:
        raise InputError("This times one training at a fixed rate. Leave out train.lr=auto, tune and synthetic pairs.")
    if (folder / STATS).exists() or (folder / CHECKPOINTS).exists():
        raise InputError(f"This training has run before. Delete {folder}, or start in another folder.")
    list(run_until(["remap", "tokenize"], overrides))
    bare = BareUpdates(cfg, step)
    precision = bare.trainer.precision
    turns = [(seconds, matmul_flops(precision), bare.take_turn()) for seconds in run_until(["train"], overrides, turn)]
    seconds, matmul_rates, bare_rates = zip(*turns, strict=True)

    rows = np.concatenate(list(islice(bare.data.updates.after(0), STATS.read(folder)["steps"])))
    flops, matmul_rate, bare_rate = bare.flops(rows), fmean(matmul_rates), fmean(bare_rates)
    print(f"{len(rows):,} pairs in {sum(seconds):,.0f} s and {len(turns)} turns, in {precision}")
    print(f"Matrix products: {matmul_rate / 1e9:.0f} ± {np.std(matmul_rates) / 1e9:.0f} GFLOP/s\n\n{HEAD}")
    for way, rate in ("The whole step", flops / sum(seconds)), ("Bare updates", bare_rate):
        print(f"| {way} | {len(rows) * rate / flops:.1f} | {rate / matmul_rate:.0%} | {rate / bare_rate:.0%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for regraft run")
    parser.add_argument("--turn", type=float, default=40, help="seconds for which the step runs between its pauses")
    args = parser.parse_intermixed_args()
    disable_progress_bar()
    try:
        measure(args.overrides, args.turn)
    except InputError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
