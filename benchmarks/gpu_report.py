"""Runs regraft doctor, all GPU tests and two benchmarks, offline, and writes what they print into one file."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import TextIO

from generate import write_corpus

from regraft.models.hardware import gpus_in_sight
from regraft.workflow.provenance import provenance

ROOT = Path(__file__).absolute().parents[1]
PAIRS, WORDS = 30_000, 200_000
"""Much less text would not give the benchmark's 8,000 pieces."""
SMALL_BENCHMARK = ["--shapes", "t5", "--batch-tokens", "128", "--updates", "1", "--repeats", "2"]
SMALL_COSTS = ["--batch-tokens", "32", "--updates", "1", "--sentences", "2", "--pieces", "2"]


def show(text: str, report: TextIO) -> None:
    """Write at once, so that a run that is cut off leaves what it has found."""
    for stream in (sys.stdout, report):
        print(text, end="", file=stream, flush=True)


def run_part(title: str, arguments: list[str], report: TextIO) -> bool:
    """Run Python with these arguments, and tell whether it succeeded."""
    show(f"\n## {title}\n\n```\n", report)
    started = time.monotonic()
    with subprocess.Popen(
        [sys.executable, *arguments],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            show(line, report)
    show(f"```\n\nExit status {process.returncode}, after {time.monotonic() - started:.0f} s.\n", report)
    return process.returncode == 0


def write_report(report: TextIO, gpus: int, small: bool) -> bool:
    """Run every part, also after one has failed, and tell whether all succeeded."""
    about = provenance()
    versions = ", ".join(f"{name} {version}" for name, version in about["packages"].items())
    show(f"# GPU report\n\nCommit {about['code'].get('revision', 'unknown')}, on {about['hardware']['cpu']}.\n", report)
    show(f"{versions}.\n", report)
    if not gpus:
        show("\n**There is no GPU here. The GPU tests are skipped, and all figures are the CPU's.**\n", report)
    if small:
        show("\nThis is the small form, whose speeds mean nothing.\n", report)
    with tempfile.TemporaryDirectory() as corpora:
        (folder := Path(corpora, "made-up")).mkdir()
        write_corpus(folder / "train", PAIRS, WORDS)
        benchmark = ["benchmarks/speed", corpora, "--corpora", "made-up", "--parent", ""]
        parts = {
            "Doctor": ["-m", "regraft", "doctor"],
            "GPU tests": ["-m", "pytest", "-m", "gpu", "-q", "-ra", "--tb=short"],
            "Costs": ["benchmarks/speed/costs.py", str(folder / "train"), *(SMALL_COSTS if small else [])],
            "Training benchmark": benchmark + (SMALL_BENCHMARK if small else []),
        }
        failed = [title for title, arguments in parts.items() if not run_part(title, arguments, report)]
    show(f"\nFailed: {', '.join(failed)}.\n" if failed else "\nNo part failed.\n", report)
    return not failed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default="results/gpu-report.md", help="default: %(default)s")
    parser.add_argument("--small", action="store_true", help="only a few tiny updates in the benchmark; needs no GPU")
    args = parser.parse_args()
    gpus = gpus_in_sight()
    if not gpus and not args.small:
        sys.exit("There is no GPU here. Add --small to try the report on the CPU.")
    os.environ.update(HF_HUB_OFFLINE="1", USE_HUB_KERNELS="0", PYTHONUNBUFFERED="1")
    if args.small:  # on a busy machine, torch's threads spend most of a tiny update waiting for each other
        os.environ["OMP_NUM_THREADS"] = "1"
    try:
        args.out.parent.mkdir(parents=True, exist_ok=True)
        with args.out.open("w", encoding="utf-8") as report:
            succeeded = write_report(report, gpus, args.small)
    except OSError as error:
        sys.exit(f"{error}. Name a file that can be written with --out.")
    print(f"The report is in {args.out}.")
    sys.exit(not succeeded)


if __name__ == "__main__":
    main()
