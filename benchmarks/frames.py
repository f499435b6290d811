"""Measures frame labelling on the spoken digits: its speed beside Kaldi's, and what a parent is worth."""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import kaldi_native_io

TURNS = 3
KALDI_NETWORK = """\
<BlstmProjected> <InputDim> 23 <OutputDim> 128 <CellDim> 128
<BlstmProjected> <InputDim> 128 <OutputDim> 128 <CellDim> 128
<AffineTransform> <InputDim> 128 <OutputDim> 21 <BiasMean> 0.0 <BiasRange> 0.0 <ParamStddev> 0.1
<Softmax> <InputDim> 21 <OutputDim> 21
"""
CHILD_UTTERANCES = 100


def regraft(folder: Path, *arguments: str) -> None:
    command = [sys.executable, "-m", "regraft", "run", "experiment=digits", "data.root=.", *arguments]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def speed(folder: Path, kaldi: Path) -> None:
    """Take turns at some epochs each. Kaldi starts a program for each epoch, and times that itself."""

    def run(program: str, *arguments: str, threads: int = 1) -> str:
        environment = os.environ | {"OMP_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": str(threads)}
        command = [str(kaldi.absolute() / program), *arguments]
        return subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True, text=True).stderr

    (folder / "proto").write_text(KALDI_NETWORK)
    run("nnet-initialize", "proto", "start")
    run("compute-cmvn-stats", "ark:digits/train.feats.ark", "cmvn")
    run("apply-cmvn", "--norm-vars", "cmvn", "ark:digits/train.feats.ark", "ark:features")
    run("ali-to-post", "ark:digits/train.phones.ark", "ark:targets")
    options = "--use-gpu=no", "--num-streams=20", "--momentum=0.9", "--learn-rate=4e-5"
    speeds: dict[str, list[float]] = {}
    for turn in range(TURNS):
        for threads in (1, len(os.sched_getaffinity(0))):
            files = "ark:features", "ark:targets", "start", "trained"
            log = run("nnet-train-multistream-perutt", *options, *files, threads=threads)
            speeds.setdefault(f"Kaldi, threads: {threads}", []).append(float(re.findall(r"fps ?([\d.]+)", log)[-1]))
        regraft(folder, "train.epochs=3", f"seed={turn}")
        metrics = json.loads((folder / "results/experiments/digits/metrics.json").read_bytes())
        speeds.setdefault("regraft", []).append(metrics["train"]["frames_per_second"])
    for name, figures in speeds.items():
        print(f"{name}: {median(figures):,.0f} frames a second ({min(figures):,.0f} to {max(figures):,.0f})")


def transfer(folder: Path, epochs: int) -> None:
    """Train a parent on the digits 0 to 6. Then train on a few utterances of 7 to 9, from it and from a new network."""
    regraft(folder, "name=parent", *write_subset(folder, "low", "0123456", None))
    child = [*write_subset(folder, "high", "789", CHILD_UTTERANCES), f"train.epochs={epochs}"]
    for start in ("name=moved parent.experiment=parent", "name=new"):
        regraft(folder, *start.split(), *child, "train.validate_steps=10", "seed=1,2,3")
    subprocess.run([sys.executable, "-m", "regraft", "compare", "new", "moved"], cwd=folder, check=True)


def write_subset(folder: Path, name: str, digits: str, train_size: int | None) -> list[str]:
    """Write the alignments of some digits, numbered by a table of only their phones. Return the config's keys."""
    phones = dict(enumerate(line.split()[0] for line in (folder / "digits/phones.txt").read_text().splitlines()))
    sets = {}
    for split in ("train", "dev", "test"):
        with kaldi_native_io.SequentialInt32VectorReader(f"ark:{folder}/digits/{split}.phones.ark") as reader:
            sets[split] = [(utterance, labels) for utterance, labels in reader if utterance.split("_")[1] in digits]
    used = sorted({label for _, labels in sets["train"] for label in labels})
    sets["train"] = random.Random(0).sample(sets["train"], train_size or len(sets["train"]))
    (folder / f"{name}.txt").write_text("".join(f"{phones[label]} {row}\n" for row, label in enumerate(used)))
    for split, alignments in sets.items():
        lines = (
            " ".join([utterance, *(str(used.index(label)) for label in labels)]) for utterance, labels in alignments
        )
        (folder / f"{name}.{split}.ark").write_text("".join(f"{line}\n" for line in lines))
    return [f"frames.symbols={name}.txt", *(f"frames.{split}.alignments={name}.{split}.ark" for split in sets)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("digits", type=Path, help="the folder with phones.txt and the archives")
    parser.add_argument("--kaldi", type=Path, help="the folder of Kaldi's programs: measure speed, and not transfer")
    parser.add_argument("--epochs", type=int, default=6, help="of the trainings on 7 to 9 (default: 6)")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        (Path(temporary) / "digits").symlink_to(args.digits.absolute())
        if args.kaldi:
            speed(Path(temporary), args.kaldi)
        else:
            transfer(Path(temporary), args.epochs)


if __name__ == "__main__":
    main()
