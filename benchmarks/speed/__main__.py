"""Trains with regraft and its peers in turns, and prints their speeds. docs/speed.md has the method."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
import workload
from flops import matmul_flops
from transformers.utils.logging import disable_progress_bar
from turns import Task
from workload import Workload

from regraft.base.errors import InputError
from regraft.batches.batching import Updates
from regraft.batches.token_store import TokenizedPairs
from regraft.models.hardware import choose_precision, require_device

CORPORA = {"multi30k": ("en", "cs"), "pydocs-en-fr": ("en", "fr"), "made-up": ("en", "cs")}
"""The last is what benchmarks/generate.py writes."""
DECODER_ONLY_PARENT, INSTRUCTION = "HuggingFaceTB/SmolLM2-135M-Instruct", "Translate into Czech: "
GPU_BATCH_TOKENS = {"t5": 16384, "marian": 16384, "llama": 4096}
"""With these, all contenders fit into 80 GB at once."""
HEAD = "| Way | Pairs/s | Tokens/s | Share of matmul speed | Peak GiB | Fast is ahead by |\n|---|---|---|---|---|---|"


class Contender:
    """Runs one way of training in a process. Creating it takes the first turn, which warms up and is not counted."""

    def __init__(self, python: str, script: str, work: Workload, args: argparse.Namespace, *extra: str) -> None:
        updates = Updates(TokenizedPairs(work.folder, "train").widths, args.batch_tokens, 1).in_epoch(0)
        sizes = args.batch_tokens, round(len(work.lengths) / updates)
        task = Task(str(work.folder), *sizes, args.precision, args.dropout, args.updates, args.devices)
        self.work, self.turns = work, list[dict[str, Any]]()
        self.answer, self.log = (work.folder / f"{script}{''.join(extra)}.{kind}" for kind in ("json", "log"))
        torchrun = ["-m", "torch.distributed.run", "--standalone", f"--nproc-per-node={args.devices}"]
        ranks = torchrun if args.devices > 1 else []
        command = [python, *ranks, str(Path(__file__).with_name(script)), json.dumps(task), str(self.answer), *extra]
        environment = os.environ | ({"REGRAFT_RANKS": str(args.devices)} if ranks else {})
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=environment)
        self._result()

    def take_turn(self) -> None:
        os.write(self.process.stdin.fileno(), b"\n")  # type: ignore[union-attr]
        self.turns.append(self._result())

    def pairs_per_second(self) -> Any:
        """Return each turn's speed in pairs of average cost, since its actual pairs may be short or long by chance."""
        per_pair = self.work.useful_flops(self.work.lengths) / len(self.work.lengths)
        return self.flops_per_second() / per_pair

    def flops_per_second(self) -> Any:
        return np.array([self.work.useful_flops(np.array(turn["lengths"])) / turn["seconds"] for turn in self.turns])

    def _result(self) -> dict[str, Any]:
        while not self.answer.exists():
            if self.process.poll() is not None:
                sys.exit(self.log.read_text()[-3000:])
            time.sleep(0.1)
        figures = json.loads(self.answer.read_text())
        self.answer.unlink()
        return dict(figures)


def race(entries: dict[str, tuple[Any, ...]], args: argparse.Namespace) -> None:
    with ExitStack() as stack:
        contenders = {}
        for name, (python, script, work, *extra) in entries.items():
            contenders[name] = Contender(python, script, work, args, *extra)
            stack.enter_context(contenders[name].process)
        rates = [matmul_flops(args.precision)]
        for _ in range(args.repeats):
            for contender in contenders.values():
                contender.take_turn()
            rates.append(matmul_flops(args.precision))
    rate = args.devices * np.mean(rates) if torch.cuda.is_available() else np.mean(rates)
    print(f"Matrix products: {_spread(np.array(rates) / 1e9, 0)} GFLOP/s\n\n{HEAD}")
    fast = contenders["regraft, fast"].pairs_per_second().mean()
    for name, contender in contenders.items():
        pairs, tokens_per_pair = contender.pairs_per_second(), contender.work.lengths.sum(axis=1).mean()
        cells = [
            name,
            _spread(pairs, 1),
            f"{pairs.mean() * tokens_per_pair:,.0f}",
            f"{contender.flops_per_second().mean() / rate:.0%}",
            f"{contender.turns[-1]['peak'] / 2**30:.2f}",
            f"{fast / pairs.mean():.2f}×",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def _spread(values: Any, digits: int) -> str:
    return f"{values.mean():,.{digits}f} ± {values.std(ddof=1):,.{digits}f}"


def _entries(folder: Path, texts: workload.Texts, pieces: Any, shape: str, args: argparse.Namespace) -> dict[str, Any]:
    parent = args.parent if shape == "t5" else None
    child = workload.child(folder / "child", texts, pieces, shape, parent, args.dropout)
    entries: dict[str, Any] = {
        f"regraft, {way}": (sys.executable, "with_regraft.py", child, way) for way in ("fast", "reference")
    }
    if find_spec("accelerate"):
        entries["Trainer"] = sys.executable, "with_trainer.py", child
        if shape == "llama" and args.parent:
            for name, instruction in {"vocabulary": None, "vocabulary and chat template": INSTRUCTION}.items():
                whole = workload.unchanged_decoder(folder / name, texts, DECODER_ONLY_PARENT, instruction)
                entries[f"Trainer, the parent's {name}"] = sys.executable, "with_trainer.py", whole
        elif parent:
            whole = workload.unchanged(folder / "parent", texts, parent, args.dropout)
            entries["Trainer, the parent's vocabulary"] = sys.executable, "with_trainer.py", whole
    else:
        print("The Trainer is left out, as it needs accelerate.")
    if args.eole and args.devices == 1 and shape != "llama":
        entries["Eole"] = args.eole, "with_eole.py", child
    else:
        print("Eole is left out. It runs with --eole, on one device, for encoder-decoders.")
    return entries


def main() -> None:
    on_gpu = torch.cuda.is_available()
    parser = argparse.ArgumentParser("python benchmarks/speed", description=__doc__)
    parser.add_argument("root", type=Path, help="the folder of the corpora")
    parser.add_argument("--eole", metavar="PYTHON", help="the Python of an environment with Eole")
    parser.add_argument("--corpora", nargs="+", choices=CORPORA, default=["multi30k", "pydocs-en-fr"])
    parser.add_argument("--shapes", nargs="+", choices=workload.SHAPES, default=list(workload.SHAPES))
    parser.add_argument(
        "--parent", default="google-t5/t5-small", help="t5-small's name or folder; '' for a new network"
    )
    parser.add_argument("--precision", choices=["auto", "fp32", "bf16"], default="auto")
    parser.add_argument("--dropout", type=float, default=0.1)
    parser.add_argument("--devices", type=int, default=max(1, torch.cuda.device_count()))
    parser.add_argument("--batch-tokens", type=int, help="default: 1,024 on a CPU, and more on a GPU")
    parser.add_argument("--updates", type=int, default=30 if on_gpu else 3, help="in a turn")
    parser.add_argument("--repeats", type=int, default=4, help="turns of each contender")
    args = parser.parse_args()
    disable_progress_bar()
    try:
        args.precision = choose_precision(args.precision, require_device())
    except InputError as error:
        sys.exit(str(error))
    given_tokens = args.batch_tokens
    for corpus in args.corpora:
        texts = workload.read_texts(args.root / corpus / "train", CORPORA[corpus])
        pieces = workload.learn_pieces(texts)
        for shape in args.shapes:
            args.batch_tokens = given_tokens or (GPU_BATCH_TOKENS[shape] * args.devices if on_gpu else 1024)
            print(f"\n{corpus}, {shape}, {args.precision}, {args.batch_tokens:,} tokens an update", flush=True)
            with tempfile.TemporaryDirectory() as folder:
                race(_entries(Path(folder), texts, pieces, shape, args), args)


if __name__ == "__main__":
    main()
