"""The `report` step: gathers a run's model, outputs and figures in `experiments/NAME`, and writes the pages."""

import json
import logging
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, cast

from filelock import FileLock

from regraft.base.choices import agreed
from regraft.base.records import Record, RecordFile
from regraft.base.stems import Splits, by_split, by_stem, is_dev
from regraft.base.step_folder import read_stats
from regraft.base.storage import files_in, link_or_copy, scratch, write_text
from regraft.config.keys import by_dotted_key
from regraft.config.pins import as_comments, by_name, commit_pin, file_pins
from regraft.config.saving import as_yaml
from regraft.corpus.fingerprints import TRAINED_ON_FROM, merge_trained_on
from regraft.corpus.near_repeats import near_repeats
from regraft.corpus.store import DROPPED, read_parts, untagged_records
from regraft.inference.decoded_sets import EvaluateStats, Texts, read_texts, without_tag
from regraft.inference.metrics import chrf, paired_test, value_of
from regraft.inference.unseen import without_lines
from regraft.realtext.about import ABOUT
from regraft.realtext.memory import MEMORY
from regraft.reports.about import about_child
from regraft.reports.card import model_card
from regraft.reports.earlier import take_place
from regraft.reports.experiments import METRICS, PAGE, REPORT_LOCK, Experiment
from regraft.reports.pages.experiment import experiment_page
from regraft.reports.pages.overview import write_overview
from regraft.reports.records import (
    Change,
    CorpusStats,
    ExportStats,
    JobStats,
    Metrics,
    NearRepeats,
    ReportStats,
    SetScores,
    TestedChange,
    counts_by_stem,
    parent_won,
)
from regraft.reports.summary import BASELINES
from regraft.reports.verdict import verdict

PROVENANCE: RecordFile[Record] = RecordFile("provenance.json")
DECODING: RecordFile[Record] = RecordFile("decoding.json")
COPIED = {"log.jsonl": "train", "layers.json": "train", "rows.jsonl": "remap"}
"""The files that are published as they are, each with its step."""
BASELINE_ROLES = {f"{step}_{name}" for step in ("evaluate", "score") for name in BASELINES}
"""Of these steps, only the scores are published."""
MODEL_KEYS = {
    "parent": ("parent", "model"),
    "teacher": ("distill", "teacher"),
    "reverse_model": ("backtranslate", "model"),
}
"""The config key that names the model of each role."""

log = logging.getLogger(__name__)


def report(name: str, config: Record, inputs: dict[str, Path], folder: Path, results: Path, out: Path) -> ReportStats:
    """`inputs` are the folders of the experiment's other steps. Another experiment's `report` only has to exist."""
    steps = {role: path for role, path in inputs.items() if not role.startswith("report")}
    write_files = partial(_write_files, steps=steps, asked=config, metrics=_metrics(steps, folder), results=results)
    return publish(name, write_files, folder, results)


def publish(name: str, write_files: Callable[[Path], None], folder: Path, results: Path) -> ReportStats:
    """Have an experiment's files written into a draft, put them in their place, and renew the overview."""
    experiments = results / "experiments"
    experiments.mkdir(exist_ok=True)
    with FileLock(results / REPORT_LOCK), scratch(experiments) as draft:
        write_files(draft)
        files = files_in(draft)
        if earlier := take_place(draft, experiments / name):
            log.info("the earlier result of %s is kept as %s", name, earlier.name)
        write_overview(results)
    return {"name": name, "published": files, "earlier": earlier.name if earlier else None}


def write_config(draft: Path, steps: dict[str, Path], config: Record, metrics: Metrics) -> None:
    """Write the config with its pins, and the steps' provenance."""
    provenance = {role: stats["provenance"] for role, stats in _published_stats(steps).items()}
    PROVENANCE.write(draft, {"precision": metrics["train"]["precision"], "steps": provenance})
    commits = _commits(config, metrics)
    _warn_of_other_commits(by_name(config.get("pins")), commits, metrics)
    settings = {key: value for key, value in config.items() if key != "pins"}
    write_text(draft / "config.yaml", as_yaml(settings) + as_comments(commits | file_pins(_digests(provenance))))


def _as_run(config: Record, metrics: Metrics) -> Record:
    """Return the config with what the steps chose, so that a run from it chooses nothing anew.

    But the parent competes only with a model whose vocabulary and layers are left to regraft. If it won, they stay so.
    """
    config = deepcopy(config)
    for key, choice in metrics["choices"].items():
        section, name = key.split(".")
        if section in ("vocab", "remap") and parent_won(metrics):
            continue
        config[section][name] = choice["value"]
        if section == "evaluate":
            config["baselines"]["usual_search"] = sorted({name, *(config["baselines"]["usual_search"] or ())})
    config["baselines"]["parent"] = "parent" in metrics["baselines"]
    return config


def _write_files(draft: Path, steps: dict[str, Path], asked: Record, metrics: Metrics, results: Path) -> None:
    config = _as_run(asked, metrics)
    write_config(draft, steps, config, metrics)
    _share_model(steps["train"] / "model", draft / "model")
    shutil.copyfile(steps["evaluate"] / "generation_config.json", draft / "model" / "generation_config.json")
    about = about_child(steps["corpus"], steps["tokenize"], steps["train"])
    if limits := read_stats(steps["evaluate"], EvaluateStats).get("confidence"):
        about["confidence"] = limits
    ABOUT.write(draft / "model", about)
    if (steps["corpus"] / MEMORY).exists():
        shutil.copytree(steps["corpus"] / MEMORY, draft / MEMORY, copy_function=_link_array)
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
    experiment = Experiment(draft, config["name"])
    experiment.metrics["verdict"] = verdict(experiment, dict(by_dotted_key(asked)), results)
    METRICS.write(draft, experiment.metrics)
    write_text(draft / "model" / "README.md", model_card(config, experiment.metrics, draft / "model"))
    write_text(draft / PAGE, experiment_page(experiment, steps["tokenize"]))


def _commits(config: Record, metrics: Metrics) -> dict[str, str]:
    """Return the commit of all that the experiment itself took from the hub, by the name of its pin."""
    commits = dict(metrics.get("fetch", {}).get("revisions", {}))
    for role, (section, key) in MODEL_KEYS.items():
        model: Any = metrics.get(role)
        if model and model["revision"] and model["model"] == config[section][key]:
            commits[model["model"]] = model["revision"]
    return {commit_pin(source): commit for source, commit in commits.items()}


def _digests(provenance: Record) -> dict[str, dict[str, str]]:
    """Return the SHA-256 of the user's files, by step and then by role."""
    files = {step: record["inputs"] for step, record in provenance.items()}
    return {step: {role: file["sha256"] for role, file in by_role.items()} for step, by_role in files.items()}


def _warn_of_other_commits(pinned: dict[str, str], commits: dict[str, str], metrics: Metrics) -> None:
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


def _link_array(source: str, target: str) -> None:
    (link_or_copy if source.endswith(".npy") else shutil.copyfile)(Path(source), Path(target))


def _decoding(config: Record, steps: dict[str, Path]) -> Record:
    """Return what CTranslate2 needs to decode as `generate` does, and has no place for."""
    settings = json.loads((steps["evaluate"] / "generation_config.json").read_bytes())
    options = {"beam_size": config["evaluate"]["beam"], "length_penalty": settings.get("length_penalty", 1.0)}
    if "max_new_tokens" in settings:  # a decoder-only model, which CTranslate2 runs as a generator
        options |= {"max_length": settings["max_new_tokens"], "include_prompt_in_result": False}
    else:  # transformers counts the start token too
        options |= {"max_decoding_length": settings["max_length"] - 1, "max_input_length": 0}
    if pieces := settings.get("no_repeat_ngram_size"):
        options["no_repeat_ngram_size"] = pieces
    if first := read_stats(steps["export"], ExportStats)["target_prefix"]:
        options["suppress_sequences"] = [first * 2]
    return {"prefix": config["parent"]["prefix"], "target_prefix": first, "options": options}


def _metrics(steps: dict[str, Path], folder: Path) -> Metrics:
    scores = _scores(steps["score"])
    baselines = {name: _scores(steps[role]) for name in BASELINES if (role := f"score_{name}") in steps}
    baselines = {name: of_baseline for name, of_baseline in baselines.items() if of_baseline}
    of_parent = {stem: before for stem, before in baselines.get("parent", {}).items() if before["sentences"]}
    counts = counts_by_stem(read_stats(steps["corpus"], CorpusStats))
    texts = {stem: _untagged_texts(steps, stem) for stem in scores}
    return {
        **gather_metrics(scores, steps, "evaluate", folder),
        "baselines": {name: by_split(of_baseline) for name, of_baseline in baselines.items()},
        "forgetting": {
            stem: {name: _change(before, scores[stem], name) for name in ("chrf", "bleu")}
            for stem, before in of_parent.items()
            if counts[stem].get("parent_task")
        },
        "against_parent": {
            stem: _tested_change(
                read_texts(steps["evaluate_parent"], stem).outputs, before["chrf"], texts[stem], scores[stem]
            )
            for stem, before in of_parent.items()
        },
        "against_copying": {
            stem: _tested_change(texts[stem].sources, own["copying_the_source"]["chrf"], texts[stem], own)
            for stem, own in scores.items()
            if own["sentences"] and not is_dev(stem)
        },
        "near_repeats": _near_repeats(texts["test"], scores["test"]["seen_lines"], steps["corpus"]),
    }


def gather_metrics(scores: Mapping[str, SetScores], steps: dict[str, Path], writer: str, folder: Path) -> Metrics:
    """Return the `metrics.json` of any task, without baselines. The step `writer` has the files of the scored sets."""
    stats = _published_stats(steps)
    figures: dict[str, Record] = {}
    for role, of_step in stats.items():
        told_elsewhere = {*JobStats.__annotations__, *(Splits.__annotations__ if role in (writer, "score") else ())}
        figures[role] = {key: value for key, value in of_step.items() if key not in told_elsewhere}
    metrics = {
        **by_split(scores),
        "baselines": {},
        "forgetting": {},
        "against_parent": {},
        "against_copying": {},
        "near_repeats": None,
        "verdict": [],
        "choices": agreed(of_step.get("choices", {}) for of_step in figures.values()),
        **figures,
        "warnings": [warning for of_step in stats.values() for warning in of_step["warnings"]],
        "outputs": [name for name in stats[writer]["outputs"] if name.startswith(("dev.", "test."))],
        "steps": {role: path.name for role, path in (steps | {"report": folder}).items()},
    }
    return cast(Metrics, metrics)


def _published_stats(steps: dict[str, Path]) -> dict[str, JobStats]:
    return {role: read_stats(path, JobStats) for role, path in steps.items() if role not in BASELINE_ROLES}


def _scores(score: Path) -> dict[str, SetScores]:
    return by_stem(read_stats(score, Splits[SetScores]))


def _change(before: SetScores, after: SetScores, metric: str) -> Change:
    parent, child = value_of(before, metric), value_of(after, metric)
    return {"parent": parent, "child": child, "change": child - parent}


def _untagged_texts(steps: dict[str, Path], stem: str) -> Texts:
    texts = read_texts(steps["evaluate"], stem)
    tags = [f"{part.tag} " for part in read_parts(steps["corpus"]) if part.tag]
    return texts._replace(sources=[without_tag(source, tags) for source in texts.sources])


def _tested_change(rival: Sequence[str], rival_chrf: float, texts: Texts, scores: SetScores) -> TestedChange:
    """Return a set's change in chrF from the `rival` outputs, and the p-value of the paired test."""
    first, second, *references = (
        without_lines(column, scores["seen_lines"]) for column in (rival, texts.outputs, *texts.references)
    )
    return {"change": scores["chrf"] - rival_chrf, "p": paired_test(first, second, references, only_first=True)["chrf"]}


def _near_repeats(texts: Texts, seen: list[int], corpus: Path) -> NearRepeats:
    parts = read_parts(corpus, "train")
    training = (record["source"] for part in parts for record in untagged_records(corpus, part, parts))
    lines = sorted(set(near_repeats(texts.sources, training)) - set(seen))
    outputs, *references = (without_lines(column, lines + seen) for column in (texts.outputs, *texts.references))
    return {"lines": lines, "chrf_without": chrf(outputs, references) if outputs else None}
