"""The `report` step: gathers a run's model, outputs and figures in `experiments/NAME`, and writes the pages."""

import json
import logging
import shutil
from pathlib import Path
from typing import Any

from filelock import FileLock
from omegaconf import OmegaConf

from regraft.base.records import Record, RecordFile
from regraft.base.step_folder import STATS
from regraft.base.storage import files_in, move, remove, scratch, write_text
from regraft.corpus.fingerprints import TRAINED_ON, gather
from regraft.corpus.store import DROPPED
from regraft.reports.card import model_card
from regraft.reports.experiments import METRICS, PAGE, Experiment, made_by, scores_by_stem
from regraft.reports.pages.experiment import experiment_page
from regraft.reports.pages.overview import write_overview

PROVENANCE: RecordFile[Record] = RecordFile("provenance.json")
DECODING: RecordFile[Record] = RecordFile("decoding.json")
OUTPUTS = [f"{split}.{suffix}" for split in ("dev", "test") for suffix in ("src", "ref", "hyp")]
COPIED = {"log.jsonl": "train", "layers.json": "train", "rows.jsonl": "remap"}
OWN_FILES = [
    METRICS.name,
    PAGE,
    "config.yaml",
    "model",
    "ctranslate2",
    DROPPED,
    TRAINED_ON,
    PROVENANCE.name,
    *COPIED,
    *OUTPUTS,
]
"""What a later run under the same name replaces, with further test sets' files. All else is the user's."""

log = logging.getLogger(__name__)


def report(name: str, folder: Path, out: Path, report: Path | None = None, **steps: Path) -> Record:
    """`steps` are the folders of the experiment's other steps. A parent experiment's `report` only has to exist."""
    metrics = _metrics(steps, folder)
    made = {step: metrics[step].pop("provenance", None) for step in steps if step in metrics}
    config: Any = OmegaConf.to_container(OmegaConf.load(folder / "experiment.yaml"), resolve=True)
    results = folder.parents[2]
    experiments = results / "experiments"
    experiments.mkdir(exist_ok=True)
    with FileLock(folder.parent / ".lock"), scratch(experiments) as draft:
        # Without the permissions: safetensors makes files that only their owner can read.
        shutil.copytree(steps["train"] / "model", draft / "model", copy_function=shutil.copyfile)
        shutil.copy(steps["evaluate"] / "generation_config.json", draft / "model")
        shutil.copy(folder / "experiment.yaml", draft / "config.yaml")
        for output in metrics["outputs"]:
            shutil.copyfile(steps["evaluate"] / output, draft / output)
        for file, step in COPIED.items():
            if (steps[step] / file).exists():
                shutil.copyfile(steps[step] / file, draft / file)
        PROVENANCE.write(draft, {"precision": metrics["train"]["precision"], "steps": made})
        with (draft / DROPPED).open("wb") as dropped:
            for step in ("corpus", "tokenize"):
                with (steps[step] / DROPPED).open("rb") as part:
                    shutil.copyfileobj(part, dropped)
        gather([steps["parent"], steps["corpus"]], draft)
        if "export" in steps:
            shutil.copytree(steps["export"] / "ctranslate2", draft / "ctranslate2")
            DECODING.write(draft / "ctranslate2", _decoding(config, steps))
        write_text(draft / "model" / "README.md", model_card(config, metrics))
        METRICS.write(draft, metrics)
        write_text(draft / PAGE, experiment_page(Experiment(draft), steps["tokenize"]))
        files = files_in(draft)

        experiment = experiments / name
        experiment.mkdir(exist_ok=True)
        if made_by(experiment) not in (None, folder.name):
            log.info("replacing the earlier run in %s; its steps stay, so going back to it is quick", experiment)
        # The metrics go first and come back last, so a folder that has them is whole.
        earlier = METRICS.read(experiment).get("outputs", []) if (experiment / METRICS).exists() else []
        own_files = list(dict.fromkeys([*OWN_FILES, *(Path(name).name for name in earlier), *metrics["outputs"]]))
        for own in own_files:
            remove(experiment / own)
        for own in reversed(own_files):
            if (draft / own).exists():
                move(draft / own, experiment / own)
        write_overview(results)
    return {"name": name, "published": files}


def _decoding(config: Record, steps: dict[str, Path]) -> Record:
    """What CTranslate2 needs to decode as `generate` does, and has no place for."""
    settings = json.loads((steps["evaluate"] / "generation_config.json").read_bytes())
    options = {
        "beam_size": config["evaluate"]["beam"],
        "length_penalty": settings.get("length_penalty", 1.0),
        "max_decoding_length": settings["max_length"] - 1,  # transformers counts the start token too
        "max_input_length": 0,
    }
    if first := STATS.read(steps["export"])["target_prefix"]:
        options["suppress_sequences"] = [first * 2]
    return {"prefix": config["parent"]["prefix"], "target_prefix": first, "options": options}


def _metrics(steps: dict[str, Path], folder: Path) -> Record:
    stats = {step: STATS.read(path) for step, path in steps.items()}
    baselines = {step.partition("_")[2]: _scores(stats.pop(step)) for step in steps if "_" in step}
    warnings = [warning for record in stats.values() for warning in record.pop("warnings")]
    outputs = [name for name in stats["evaluate"]["outputs"] if name.startswith(("dev.", "test."))]
    for record in stats.values():
        del record["outputs"]
    scores = _scores(stats["evaluate"])
    keys = {step: path.name for step, path in (steps | {"report": folder}).items()}
    compared = {"baselines": baselines, "forgetting": _forgetting(scores, baselines.get("parent"), stats["corpus"])}
    return scores | compared | stats | {"warnings": warnings, "outputs": outputs, "steps": keys}


def _scores(evaluation: Record) -> Record:
    """Takes them out of an evaluation's statistics."""
    return {split: evaluation.pop(split) for split in ("test", "tests", "dev") if split in evaluation}


def _forgetting(child: Record, parent: Record | None, corpus: Record) -> Record:
    after = scores_by_stem(child)
    return {
        stem: {
            name: {"parent": before[name], "child": after[stem][name], "change": after[stem][name] - before[name]}
            for name in ("chrf", "bleu")
        }
        for stem, before in (scores_by_stem(parent) if parent else {}).items()
        if corpus[stem].get("parent_task")
    }
