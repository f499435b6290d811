"""Times the data steps on generated corpora of two sizes. Run it alone: python benchmarks/scale.py FOLDER"""

import argparse
import contextlib
import os
import shutil
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import psutil
import sentencepiece
from generate import LANGUAGES, write_corpus

from regraft import PIPELINE
from regraft.config.compose import compose_translation
from regraft.planning.graph import Step
from regraft.vocabulary.hf_tokenizer import read_vocabulary
from regraft.vocabulary.spm import to_spm
from regraft.workflow.launch import LAUNCH_VARIABLE
from regraft.workflow.plan import plan
from regraft.workflow.sweep_plan import launch_for

DATA_STEPS = ("corpus", "vocab", "tokenize")
CORES = len(os.sched_getaffinity(0))


class Cost(NamedTuple):
    seconds: float
    gibibytes: float


def run(step: Step, results: Path, until: str | None = None) -> Cost:
    """Time a step's script as Snakemake runs it, with start-up. Memory is the peak PSS of all its processes."""
    script = PIPELINE / "workflow" / "scripts" / f"run_{step.name}.py"
    log, started, peak = results / step.folder / "log", time.monotonic(), 0
    with psutil.Popen([sys.executable, script, "--job", results / step.folder], stderr=subprocess.DEVNULL) as job:
        while job.poll() is None:
            if until and log.exists() and until in log.read_text():
                job.kill()
                break
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(each.memory_full_info().pss for each in (job, *job.children(recursive=True))))
            time.sleep(0.5)
        else:
            if job.returncode:
                sys.exit(f"{step.name} failed: see {log}")
    return Cost(time.monotonic() - started, peak / 2**30)


def sentencepiece_seconds(vocab: Path, stem: Path) -> float:
    """Time SentencePiece's batch encoding of the same text with the same pieces, without reading and storing."""
    model = to_spm(read_vocabulary(vocab / "tokenizer").sides["source"].segmenter)
    processor, seconds = sentencepiece.SentencePieceProcessor(model_proto=model), 0.0
    for language in LANGUAGES:
        with stem.with_suffix(f".{language}").open(encoding="utf-8") as file:
            while batch := [line.rstrip() for line in islice(file, 10_000)]:
                started = time.monotonic()
                processor.encode(batch, num_threads=CORES)
                seconds += time.monotonic() - started
    return seconds


def measure(folder: Path, pairs: int, parent: str) -> float:
    stem, results = folder / str(pairs), folder / "scale-results"
    if not stem.with_suffix(".cs").exists():
        write_corpus(stem, pairs)
    shutil.rmtree(results, ignore_errors=True)
    cfg = compose_translation(
        ["data.source_lang=en", "data.target_lang=cs", "train.log_steps=1"],
        {"data.train": str(stem), "parent.model": parent},
    )
    steps = plan(cfg, results)
    launch = launch_for([steps["report"]])
    os.environ[LAUNCH_VARIABLE] = launch.id
    with launch.live(results):
        costs = {name: run(steps[name], results) for name in ("parent", *DATA_STEPS, "remap")}
        costs["train, to its first update"] = run(steps["train"], results, until="update 1/")
    print(f"{pairs:,} pairs")
    for name, cost in costs.items():
        print(f"  {name:<28}{cost.seconds:8.1f} s{cost.gibibytes:7.2f} GiB")
    reference = sentencepiece_seconds(results / steps["vocab"].folder, stem)
    print(
        f"  {'SentencePiece':<28}{reference:8.1f} s; tokenize is {reference / costs['tokenize'].seconds:.0%} as fast",
        flush=True,
    )
    shutil.rmtree(results)
    return sum(costs[name].seconds for name in DATA_STEPS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the corpora and the results; it needs 25 GB")
    parser.add_argument("--pairs", type=int, nargs="+", default=[2_300_000, 23_000_000])
    parser.add_argument("--parent", default="google-t5/t5-small")
    args = parser.parse_args()
    args.folder.mkdir(exist_ok=True)
    totals = [measure(args.folder.absolute(), pairs, args.parent) for pairs in args.pairs]
    print(f"{', '.join(DATA_STEPS)} take {totals[-1] / totals[0]:.1f} times as long on the last as on the first")


if __name__ == "__main__":
    main()
