"""Runs the panel of plain commands, or another table of docs/measurements.md. After a stop, it goes on."""

import argparse
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from regraft.base.step_folder import CHECKPOINTS
from regraft.workflow import inventory

STARTS = "align", "subword", "random", "merge", "keep", "scratch"
LOCALES = "fi_FI", "uk_UA", "ko_KR", "ja_JP"
SETTINGS = (
    "train.lr=0.005",
    "train.lr=0.02",
    "train.dropout=0",
    "vocab.size=2000",
    "vocab.size=4000",
    "train.new_rows_steps=30",
    "train.lora_rank=16",
)
TASKS = "chinese", "hausa", "pydocs", "replay", "tico"


def plain_run(folder: str, source: str, target: str, suffix: str = "") -> str:
    """Name the data and the languages, and nothing that could help the model."""
    sets = " ".join(f"data.{split}.path={folder}/{split}{suffix}" for split in ("train", "dev", "test"))
    return f"{sets} data.source_lang={source} data.target_lang={target} name={Path(folder).name} evaluate.dev=true"


def with_all_text(language: str, *corpora: str) -> str:
    folder = f"americasnlp/{language}"
    further = [f"data.corpora.{name}={folder}/{name}" for name in corpora]
    run = plain_run(folder, "es", language).replace(f"name={language}", f"name={language}-all")
    return " ".join([run, *further, f"data.monolingual={folder}/mono.{language}"])


def short_run(task: str, setting: str) -> str:
    return f"experiment=short_{task} {setting} name=short_{task}+{setting}"


def held_out_language(locale: str, start: str) -> str:
    return (
        f"experiment=short_indico start={start} name=indico_{locale}+start={start} data.target_lang={locale[:2]} "
        f"fetch.member=indico/translations/{locale}/LC_MESSAGES/messages-all.po"
    )


FIRST_PAIRS = "data.train.drop_lines=[301-16555] data.dev.drop_lines=[101-1000] data.test.drop_lines=[201-1000]"
HELD_OUT = [plain_run("markup-en-fr", "en", "fr", ".jsonl"), plain_run("tatoeba-en-zh", "en", "zh")]
"""No rule may be tuned on these."""
PANEL = [  # the quick ones first
    "experiment=example",
    plain_run("pydocs-en-fr", "en", "fr").replace("name=pydocs-en-fr", f"name=pydocs-300 {FIRST_PAIRS}"),
    plain_run("tatoeba-en-id", "en", "id"),
    *HELD_OUT,
    plain_run("americasnlp/cni", "es", "cni"),
    plain_run("pydocs-en-fr", "en", "fr"),
    plain_run("mafand-en-hau", "en", "hau", ".jsonl"),
    plain_run("multi30k", "en", "cs"),
]
TABLES = {
    "panel": PANEL,
    "americasnlp": [
        with_all_text("shp", "bible", "religious"),
        with_all_text("cni", "bible"),
        with_all_text("aym", "constitution"),
    ],
    "headline": ["experiment=headline"],
    "starts": [short_run(task, f"start={start}") for task in ("czech", "greek") for start in STARTS],
    "languages": [held_out_language(locale, start) for locale in LOCALES for start in ("align", "random")],
    "settings": [short_run("czech", setting) for setting in ("start=align", *SETTINGS)],
    "tasks": [f"experiment=short_{task}" for task in TASKS],
}
"""The overrides of each run, by table. Tables that have a run in common train it once."""


def regraft(command: str, results: Path, arguments: Sequence[str] = ()) -> None:
    if status := subprocess.call([sys.executable, "-m", "regraft", command, "--results", str(results), *arguments]):
        sys.exit(status)


def measure(runs: Sequence[str], overrides: Sequence[str], results: Path) -> None:
    """Run one after the other. A finished training's checkpoints are most of its size, so they are deleted."""
    for number, run in enumerate(runs, 1):
        print(f"Run {number} of {len(runs)}: {run}", flush=True)
        regraft("run", results, [*run.split(), *overrides])
        inventory.free(results, results.glob(f"steps/train/*/{CHECKPOINTS}"), unfinished=False)
    regraft("list", results)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other arguments, such as data.root=corpora, go to each `regraft run`."
    )
    parser.add_argument("--table", action="append", choices=TABLES, help="default: panel; may be repeated")
    parser.add_argument("--results", metavar="DIR", type=Path, default="results/quality", help="default: %(default)s")
    args, overrides = parser.parse_known_args()
    runs = dict.fromkeys(run for table in args.table or ["panel"] for run in TABLES[table])
    try:
        measure(list(runs), overrides, args.results)
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
