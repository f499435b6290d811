"""The `report` step: gathers a run's model, outputs and figures in `experiments/NAME`, and writes the pages."""

import json
import logging
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from filelock import FileLock

from regraft.base.records import Record, RecordFile
from regraft.base.step_folder import STATS
from regraft.base.storage import files_in, link_or_copy, scratch, write_text
from regraft.config.pins import as_comments, by_name, commit_pin, file_pins
from regraft.config.saving import as_yaml
from regraft.corpus.fingerprints import TRAINED_ON_FROM, merge_trained_on
from regraft.corpus.store import DROPPED, read_parts
from regraft.inference.decoded_sets import read_texts
from regraft.inference.metrics import paired_test
from regraft.inference.unseen import without_lines
from regraft.realtext.about import ABOUT
from regraft.reports.about import about_child
from regraft.reports.card import model_card
from regraft.reports.earlier import take_place
from regraft.reports.experiments import METRICS, PAGE, REPORT_LOCK, Experiment, scores_by_stem
from regraft.reports.pages.experiment import experiment_page
from regraft.reports.pages.overview import write_overview
from regraft.reports.summary import BASELINES

PROVENANCE: RecordFile[Record] = RecordFile("provenance.json")
DECODING: RecordFile[Record] = RecordFile("decoding.json")
COPIED = {"log.jsonl": "train", "layers.json": "train", "rows.jsonl": "remap"}
"""The files that are published as they are, each with its step."""
SPLITS = ("test", "tests", "dev", "devs")

log = logging.getLogger(__name__)


def report(name: str, config: Record, more: dict[str, Path], folder: Path, results: Path, out: Path) -> Record:
    """`more` are the folders of the experiment's other steps. Another experiment's `report` only has to exist."""
    steps = {role: path for role, path in more.items() if not role.startswith("report")}
    return publish(
        name, partial(_write_files, steps=steps, config=config, metrics=_metrics(steps, folder)), folder, results
    )


def publish(name: str, write_files: Callable[[Path], None], folder: Path, results: Path) -> Record:
    """Have an experiment's files written into a draft, put them in their place, and renew the overview."""
    experiments = results / "experiments"
    experiments.mkdir(exist_ok=True)
    with FileLock(results / REPORT_LOCK), scratch(experiments) as draft:
        write_files(draft)
        files = files_in(draft)
        if earlier := take_place(draft, experiments / name):
            log.info("the earlier result of %s is kept as %s", name, earlier.name)
        write_overview(results)
    return {"name": name, "published": files, "earlier": earlier and earlier.name}


def write_config(draft: Path, steps: dict[str, Path], config: Record, metrics: Record) -> None:
    """Write the config with its pins, and move each step's provenance out of `metrics` into a file of its own."""
    provenance = {role: metrics[role].pop("provenance", None) for role in steps if role in metrics}
    PROVENANCE.write(draft, {"precision": metrics["train"]["precision"], "steps": provenance})
    commits = _commits(config, metrics)
    _warn_of_other_commits(by_name(config.get("pins")), commits, metrics)
    settings = {key: value for key, value in config.items() if key != "pins"}
    write_text(draft / "config.yaml", as_yaml(settings) + as_comments(commits | file_pins(_digests(provenance))))


def _write_files(draft: Path, steps: dict[str, Path], config: Record, metrics: Record) -> None:
    write_config(draft, steps, config, metrics)
    _share_model(steps["train"] / "model", draft / "model")
    shutil.copyfile(steps["evaluate"] / "generation_config.json", draft / "model" / "generation_config.json")
    ABOUT.write(draft / "model", about_child(steps["corpus"], steps["tokenize"], steps["train"]))
    write_text(draft / "model" / "README.md", model_card(config, metrics, draft / "model"))
    if "export" in steps:
        _share_model(steps["export"] / "ctranslate2", draft / "ctranslate2")
        DECODING.write(draft / "ctranslate2", _decoding(config, steps))

    for file, role in (COPIED | dict.fromkeys(metrics["outputs"], "evaluate")).items():
        if (steps[role] / file).exists():
            shutil.copyfile(steps[role] / file, draft / file)
    with (draft / DROPPED).open("wb") as dropped:
        for step in (step for _, step in sorted(steps.items()) if (step / DROPPED).exists()):
            with (step / DROPPED).open("rb") as part:
                shutil.copyfileobj(part, dropped)
    merge_trained_on([steps[role] for role in TRAINED_ON_FROM if role in steps], draft)
    METRICS.write(draft, metrics)
    write_text(draft / PAGE, experiment_page(Experiment(draft), steps["tokenize"]))


def _commits(config: Record, metrics: Record) -> dict[str, str]:
    """Return the commit of all that the experiment itself took from the hub, by the name of its pin."""
    commits = dict(metrics.get("fetch", {}).get("revisions", {}))
    names = {
        "parent": config["parent"]["model"],
        "teacher": config["distill"]["teacher"],
        "reverse_model": config["backtranslate"]["model"],
    }
    for role, name in names.items():
        if role in metrics and metrics[role]["revision"] and metrics[role]["model"] == name:
            commits[name] = metrics[role]["revision"]
    return {commit_pin(source): commit for source, commit in commits.items()}


def _digests(provenance: Record) -> dict[str, dict[str, str]]:
    """Return the SHA-256 of the user's files, by step and then by role."""
    files = {step: (record or {}).get("inputs", {}) for step, record in provenance.items()}
    return {step: {role: file["sha256"] for role, file in by_role.items()} for step, by_role in files.items()}


def _warn_of_other_commits(pinned: dict[str, str], commits: dict[str, str], metrics: Record) -> None:
    """Only a `revision` that the user has set leads to another commit, which is known once it has been fetched."""
    for name, commit in commits.items():
        if pinned.get(name, commit) != commit:
            warning = f"The {name} is {commit}, and the config pins {pinned[name]}. Give that as its revision."
            log.warning("%s", warning)
            metrics["warnings"].append(warning)


def _share_model(source: Path, target: Path) -> None:
    """Copy a model's folder. The weights are linked, and the small files, which users may edit, are not."""
    weights = [path for path in source.iterdir() if path.suffix in (".safetensors", ".bin")]
    ignored = shutil.ignore_patterns(*(path.name for path in weights))
    shutil.copytree(source, target, ignore=ignored, copy_function=shutil.copyfile)
    for path in weights:
        link_or_copy(path, target / path.name)
        # safetensors makes files that only their owner can read, and a rule that reads the model goes by its time.
        with suppress(PermissionError):  # it may be another user's
            shutil.copymode(target / "config.json", target / path.name)
            os.utime(target / path.name)


def _decoding(config: Record, steps: dict[str, Path]) -> Record:
    """Return what CTranslate2 needs to decode as `generate` does, and has no place for."""
    settings = json.loads((steps["evaluate"] / "generation_config.json").read_bytes())
    options = {
        "beam_size": config["evaluate"]["beam"],
        "length_penalty": settings.get("length_penalty", 1.0),
        "max_decoding_length": settings["max_length"] - 1,  # transformers counts the start token too
        "max_input_length": 0,
    }
    if pieces := settings.get("no_repeat_ngram_size"):
        options["no_repeat_ngram_size"] = pieces
    if first := STATS.read(steps["export"])["target_prefix"]:
        options["suppress_sequences"] = [first * 2]
    return {"prefix": config["parent"]["prefix"], "target_prefix": first, "options": options}


def _metrics(steps: dict[str, Path], folder: Path) -> Record:
    """Return the content of `metrics.json`: the scores, and then each step's statistics under its role."""
    stats = {role: STATS.read(path) for role, path in steps.items()}
    baselines = {}
    for name in (name for name in BASELINES if f"score_{name}" in stats):
        baselines[name] = pop_sets(stats.pop(f"score_{name}"))
        stats.pop(f"evaluate_{name}", None)
    scores, _ = pop_sets(stats["score"]), pop_sets(stats["evaluate"])
    compared = {"baselines": baselines, "forgetting": _forgetting(scores, baselines.get("parent"), stats["corpus"])}
    if "parent" in baselines:
        compared["against_parent"] = _against_parent(scores, baselines["parent"], steps)
    return scores | compared | gathered_metrics(stats, "evaluate", steps | {"report": folder})


def gathered_metrics(stats: dict[str, Record], writer: str, folders: dict[str, Path]) -> Record:
    """Return the steps' statistics, with all warnings, each step's key, and the outputs of the step `writer`."""
    warnings = [warning for record in stats.values() for warning in record.pop("warnings")]
    outputs = [name for name in stats[writer]["outputs"] if name.startswith(("dev.", "test."))]
    for record in stats.values():
        del record["outputs"]
    keys = {role: path.name for role, path in folders.items()}
    return stats | {"warnings": warnings, "outputs": outputs, "steps": keys}


def pop_sets(stats: Record) -> Record:
    """Take the entries about the scored sets out of a step's statistics."""
    return {split: stats.pop(split) for split in SPLITS if split in stats}


def _against_parent(child: Record, parent: Record, steps: dict[str, Path]) -> Record:
    """Return each set's change in chrF from the untouched parent, and the p-value of the paired test."""
    before, after, changes = scores_by_stem(parent), scores_by_stem(child), {}
    for part in read_parts(steps["corpus"]):
        if part.stem in after and after[part.stem]["sentences"]:
            old, new = (read_texts(steps[role], part.stem) for role in ("evaluate_parent", "evaluate"))
            seen = after[part.stem].get("seen_lines", ())
            first, second, *references = (
                without_lines(texts, seen) for texts in (old.outputs, new.outputs, *new.references)
            )
            p_values = paired_test(first, second, references)
            changes[part.stem] = {"change": after[part.stem]["chrf"] - before[part.stem]["chrf"], "p": p_values["chrf"]}
    return changes


def _forgetting(child: Record, parent: Record | None, corpus: Record) -> Record:
    after = scores_by_stem(child)
    return {
        stem: {
            name: {"parent": before[name], "child": after[stem][name], "change": after[stem][name] - before[name]}
            for name in ("chrf", "bleu")
        }
        for stem, before in (scores_by_stem(parent) if parent else {}).items()
        if corpus[stem].get("parent_task") and before["sentences"]
    }
