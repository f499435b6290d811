"""Times what decides regraft's defaults for a GPU: an update by its size, a checkpoint, and both ways to decode."""

import argparse
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from copy import deepcopy
from functools import partial
from pathlib import Path

import numpy as np
import workload
from transformers.utils.logging import disable_progress_bar

from regraft.batches.batching import Updates, make_batches
from regraft.batches.token_store import TokenizedPairs
from regraft.config.schema import TrainConfig
from regraft.inference.backend import MAX_TOKENS, Backend, SearchSettings
from regraft.inference.torch_backends import Converted, Generate
from regraft.models.io import load_model
from regraft.training.checkpoints import Checkpoints
from regraft.training.progress import Progress
from regraft.training.trainer import Trainer

REPEATS = 3


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median_seconds(work: Callable[[], object]) -> float:
    return float(np.median([seconds_of(work) for _ in range(REPEATS)]))


def time_updates(trainer: Trainer, pairs: TokenizedPairs, count: int) -> float:
    batches = Updates(pairs.widths, trainer.batch_tokens, seed=1).after(0)
    trainer.prepare(pairs, pairs)
    return median_seconds(lambda: [trainer.update(pairs, next(batches), 1e-4) for _ in range(count)][-1]()) / count


def time_checkpoints(trainer: Trainer, folder: Path) -> None:
    with closing(Checkpoints(folder, trainer)) as checkpoints:
        for step, name in enumerate(["The first checkpoint", "The next"], 1):
            stall = seconds_of(partial(checkpoints.save, Progress(step=step)))
            rest = seconds_of(checkpoints.wait)
            print(f"\n{name} stops the updates for {stall:.3f} s, and is on the disk {rest:.1f} s later.")


def time_decoding(trainer: Trainer, pairs: TokenizedPairs, sentences: int, pieces: int) -> None:
    """An untrained model never ends an output, so each has so many `pieces`."""
    model = trainer.model.eval()
    backends: list[Backend] = [Generate(model)]
    try:
        seconds = seconds_of(lambda: backends.append(Converted(deepcopy(model), "fp32")))
        print(f"\nSetting up CTranslate2 takes {seconds:.1f} s.\n")
    except (ValueError, RuntimeError) as error:
        print(f"\nCTranslate2 is left out: {error}\n")

    def search(backend: Backend, count: int, beam: int) -> None:
        batches = make_batches(pairs.rows[:count], pairs.widths, MAX_TOKENS[backend.device_type] // beam)
        end = model.config.eos_token_id
        settings = SearchSettings(num_beams=beam, max_length=pieces + 1, early_stopping=True, eos_token_id=end)
        list(backend.best([[pairs.source[row] for row in rows] for rows in batches], settings))

    cases = {"One sentence, beam 4": (1, 4), f"{sentences:,}, beam 4": (sentences, 4), "Greedy": (sentences, 1)}
    print(f"| Seconds | {' | '.join(cases)} |\n|---|---|---|---|")
    for backend in backends:
        cells = [f"{median_seconds(partial(search, backend, *case)):.2f}" for case in cases.values()]
        print(f"| {backend.name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stem", type=Path, help="of the files STEM.en and STEM.cs")
    parser.add_argument("--batch-tokens", type=int, nargs="+", default=[1024, 4096, 16384, 32768])
    parser.add_argument("--updates", type=int, default=10, help="in each timing")
    parser.add_argument("--sentences", type=int, default=1000)
    parser.add_argument("--pieces", type=int, default=25, help="in each output")
    args = parser.parse_args()
    disable_progress_bar()
    texts = workload.read_texts(args.stem, ["en", "cs"])
    with tempfile.TemporaryDirectory() as name:
        folder = workload.child(Path(name), texts, workload.learn_pieces(texts), "t5", None, 0.1).folder
        pairs = TokenizedPairs(folder, "train")
        print("| Tokens an update | Milliseconds |\n|---|---|")
        for tokens in args.batch_tokens:
            trainer = Trainer(load_model(folder / "model"), TrainConfig(batch_tokens=tokens))
            print(f"| {tokens:,} | {1000 * time_updates(trainer, pairs, args.updates):.0f} |", flush=True)
        time_checkpoints(trainer, folder / "checkpoints")
        time_decoding(trainer, pairs, args.sentences, args.pieces)


if __name__ == "__main__":
    main()
