"""Sets experiments side by side: what they differ in, and whether their scores differ by more than chance."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

from regraft.base.errors import InputError
from regraft.base.records import Record, RecordFile
from regraft.config.schema import KEYS
from regraft.inference import metrics
from regraft.reports.experiments import Experiment, ScoredSet, titles_of

P_VALUES: RecordFile[dict[str, float]] = RecordFile("DIGEST.json")
LEVEL = 0.05
UNRELATED = (
    "name",
    "data.root",
    "slurm.",
    "export.",
    "baselines.",
    "evaluate.dev",
    "evaluate.samples",
    "score.metrics",
    "frames.write_posteriors",
)
"""The keys that cannot change a test score. Nor can those of `train` and `evaluate` that rerun nothing."""


class System(NamedTuple):
    name: str
    runs: list[dict[str, ScoredSet]]
    """The sets of each of its seeds, by stem."""

    def on(self, wanted: ScoredSet) -> list[ScoredSet]:
        """Return each run's translation of a set, or nothing if any run lacks it."""
        identity = wanted.identity
        found = [[scored for scored in run.values() if scored.identity == identity] for run in self.runs]
        return [matches[0] for matches in found] if all(found) else []


def table(experiments: Sequence[Experiment], results: Path) -> tuple[list[str], list[Record]]:
    """Return the settings that differ, and a row for each experiment, by test set and with the best first."""
    keys, rows = _differing(experiments), []
    scored_by, ranked_by = (titles_of((one.metrics["test"] for one in experiments), first) for first in (False, True))
    for number, group in enumerate(_grouped(experiments, lambda experiment: experiment.sets["test"].identity), 1):
        group.sort(key=lambda experiment: -experiment.score)
        over_seeds = {
            experiment: seeds
            for seeds in _grouped(group, lambda experiment: _all_but_the_seed(experiment, keys))
            for experiment in seeds
        }
        best = group[0]
        tests = {experiment: scored_like(best.sets["test"], experiment.sets["test"]) for experiment in group}
        for experiment, test in tests.items():
            tested = p_values(best.sets["test"], test, results, best.scored_by) if experiment is not best else {}
            row = {"name": experiment.name, "test_set": number} | {key: experiment.settings.get(key) for key in keys}
            row |= {f"dev_{name}": experiment.metrics.get("dev", {}).get(name) for name in ranked_by}
            by_seed = {other.settings["seed"]: tests[other].scores for other in over_seeds[experiment]}
            for name in scored_by:
                low, high = test.scores.get("intervals", {}).get(name, (None, None))
                values = [scores[name] for scores in by_seed.values() if name in scores]
                mean, spread = (fmean(values), stdev(values)) if len(values) > 1 else (None, None)
                figures = {"low": low, "high": high, "p": tested.get(name), "mean": mean, "spread": spread}
                row |= {name: test.scores.get(name)} | {f"{name}_{kind}": value for kind, value in figures.items()}
            train = experiment.metrics["train"]
            row |= {"seeds": len(by_seed), "updates": train["steps"], "training_seconds": train["seconds"]}
            rows.append(row | {"tested_against": best.name if tested else None})
    return keys, rows


def compare(first: System, second: System, results: Path) -> list[list[str]]:
    """Return a table of the sets that both were scored on, by each metric that either was scored with."""
    rows = [["set", "metric", first.name, second.name, "difference", "p", ""]]
    for one in first.runs[0].values():
        if not all(sides := [first.on(one), second.on(one)]):
            continue
        more = {name for side in sides for scored in side for name in scored.scores["signatures"]}
        sides = [[scored_like(one, scored, more) for scored in side] for side in sides]
        if all(len(side) == 1 for side in sides):
            tested = p_values(sides[0][0], sides[1][0], results, more)
        else:
            outputs = [[scored.outputs for scored in side] for side in sides]
            tested = metrics.paired_test_over_seeds(
                outputs[0], outputs[1], one.references, bleu_tokenizer=_bleu_tokenizer(one), more=more
            )
        for metric in metrics.chosen(more):
            a, b = ([scored.scores[metric.name] for scored in side] for side in sides)
            p = tested[metric.name]
            figures = [_mean_and_spread(a), _mean_and_spread(b), f"{fmean(b) - fmean(a):+.1f}", f"{p:.3f}"]
            rows.append([one.stem, metric.title, *figures, "significant" if p < LEVEL else "may be chance"])
    if len(rows) == 1:
        raise InputError(f"{first.name} and {second.name} share no test set. Give both the same one, with --test.")
    return rows


def p_values(first: ScoredSet, second: ScoredSet, results: Path, more: Collection[str] = ()) -> dict[str, float]:
    """Run the paired test. Its result is cached, because each new experiment rebuilds the table of all."""
    tokenizer = _bleu_tokenizer(first)
    texts = json.dumps([first.outputs, second.outputs, first.references, tokenizer, *sorted(more)])
    folder, file = results / ".paired", P_VALUES.named(f"{hashlib.sha256(texts.encode()).hexdigest()[:32]}.json")
    if (folder / file).exists():
        return file.read(folder)
    tested = metrics.paired_test(first.outputs, second.outputs, first.references, bleu_tokenizer=tokenizer, more=more)
    with suppress(OSError):  # the folder may be another user's
        file.write(folder, tested)
    return tested


def with_outputs(scored: ScoredSet, outputs: list[str]) -> ScoredSet:
    """Return the set as another system has translated it."""
    scores = metrics.score(
        outputs, scored.references, bleu_tokenizer=_bleu_tokenizer(scored), more=titles_of([scored.scores])
    )
    return scored._replace(outputs=outputs, scores=dict(scores))


def scored_like(first: ScoredSet, second: ScoredSet, more: Collection[str] = ()) -> ScoredSet:
    """Score the second set again if it lacks one of `more` metrics, or its BLEU has another tokenizer."""
    tokenizer = _bleu_tokenizer(first)
    if tokenizer == _bleu_tokenizer(second) and all(name in second.scores for name in more):
        return second
    scores = metrics.score(second.outputs, second.references, bleu_tokenizer=tokenizer, more=more)
    return second._replace(scores={**second.scores, **scores})


def _bleu_tokenizer(scored: ScoredSet) -> str:
    return metrics.bleu_tokenizer_in(scored.scores["signatures"])


def _mean_and_spread(values: Sequence[float]) -> str:
    return f"{fmean(values):.1f}" + (f" ± {stdev(values):.1f}" if len(values) > 1 else "")


def _differing(experiments: Sequence[Experiment]) -> list[str]:
    idle = [
        key for key, field in KEYS.items() if key.startswith(("train.", "evaluate.")) and not field.metadata["counts"]
    ]
    keys = dict.fromkeys(
        key for experiment in experiments for key in experiment.settings if not key.startswith((*UNRELATED, *idle))
    )
    return [key for key in keys if len({repr(experiment.settings.get(key)) for experiment in experiments}) > 1]


def _all_but_the_seed(experiment: Experiment, keys: Sequence[str]) -> str:
    """Describe all of an experiment but its seed. A file can change under one path, so its step's key counts too."""
    steps = [experiment.metrics["steps"].get(step) for step in ("corpus", "parent", "tokenize")]
    return repr([steps, [experiment.settings.get(key) for key in keys if key != "seed"]])


def _grouped(experiments: Sequence[Experiment], key: Callable[[Experiment], Hashable]) -> list[list[Experiment]]:
    groups = defaultdict(list)
    for experiment in experiments:
        groups[key(experiment)].append(experiment)
    return list(groups.values())
