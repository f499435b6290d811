"""Sets experiments side by side: what they differ in, and whether their scores differ by more than chance."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

from regraft.base.errors import InputError
from regraft.base.records import RecordFile
from regraft.base.stems import is_dev
from regraft.config.keys import KEYS
from regraft.inference import metrics
from regraft.inference.metrics import Estimate, estimate_of, task_of, value_of
from regraft.inference.unseen import score_unseen, without_lines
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
    *(key for task in metrics.TASKS for key in task.output_keys),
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


Ranking = dict[Experiment, ScoredSet]
"""The experiments that were scored on the same test sentences, the best first."""


class Result(NamedTuple):
    """An experiment's figures by one metric. Each is None where it does not apply."""

    test: Estimate | None
    dev: Estimate | None
    p: float | None
    """That of the paired test against the best experiment on the same test set."""
    over_seeds: tuple[float, float] | None
    """The mean and the standard deviation."""


class Row(NamedTuple):
    """An experiment on its first test set. The others in that ranking may have the set under any stem."""

    experiment: Experiment
    test_set: int
    """Experiments that were scored on the same sentences have the same number."""
    seen: int
    results: dict[str, Result]
    seeds: int
    tested_against: str | None
    is_best: bool
    """No other experiment on its test set has a higher score, and there is another."""
    behind: float
    """By how much the best on its test set leads it."""


def rankings(experiments: Sequence[Experiment]) -> dict[Hashable, Ranking]:
    """Rank the experiments on each test set that has a score. The keys are the sets' `scored_sentences`."""
    by_sentences: dict[Hashable, Ranking] = defaultdict(dict)
    for experiment in experiments:
        for scored in experiment.sets.values():
            if not is_dev(scored.stem) and scored.scores["sentences"]:
                by_sentences[scored.scored_sentences].setdefault(experiment, scored)
    return {sentences: _ranked(sets) for sentences, sets in by_sentences.items()}


def table(experiments: Sequence[Experiment], results: Path) -> tuple[list[str], list[Row]]:
    """Return the settings that differ, and a row for each experiment, by test set and with the best first."""
    keys, names, by_sentences, rows = _differing(experiments), titles_of(experiments), rankings(experiments), []
    for number, (sentences, group) in enumerate(_grouped(experiments, _first_test_sentences).items(), 1):
        ranking = by_sentences.get(sentences, {})
        best, scores = next(iter(ranking), group[0]), {one: scored.scores for one, scored in ranking.items()}
        alike = _grouped(group, lambda experiment: _all_but_the_seed(experiment, keys))
        for experiment in [one for one in ranking if one in group] or group:
            is_tested = ranking and experiment is not best
            tested = p_values(ranking[best], ranking[experiment], results, titles_of([best])) if is_tested else {}
            by_seed = {one.settings["seed"]: scores.get(one) for one in alike[_all_but_the_seed(experiment, keys)]}
            by_metric = {}
            for name in names:
                values = [estimate.value for seed in by_seed.values() if (estimate := estimate_of(seed, name))]
                test, dev = (estimate_of(own, name) for own in (scores.get(experiment), experiment.scores.get("dev")))
                spread = (fmean(values), stdev(values)) if len(values) > 1 else None
                by_metric[name] = Result(test, dev, tested.get(name), spread)
            seen = experiment.scores["test"]["seen"] if "test" in experiment.scores else 0
            behind = _rank_score(ranking[best]) - _rank_score(ranking[experiment]) if ranking else 0.0
            against, is_best = best.name if tested else None, len(ranking) > 1 and not behind
            rows.append(Row(experiment, number, seen, by_metric, len(by_seed), against, is_best, behind))
    return keys, rows


def leads(rows: Sequence[Row]) -> Iterator[str]:
    """Say for each test set whether the best experiment's lead over the next could be chance."""
    for number in sorted({row.test_set for row in rows if row.tested_against}):
        second = next(row for row in rows if row.test_set == number and row.tested_against)
        metric, place = second.experiment.task.metrics[0], f" on test set {number}" if rows[-1].test_set > 1 else ""
        if not second.behind:
            yield f"{second.tested_against} and {second.experiment.name} share the best {metric.title}{place}."
        elif (p := second.results[metric.name].p) is not None:
            yield (
                f"{second.tested_against} has the best {metric.title}{place}. Its lead of {second.behind:.1f} over "
                f"{second.experiment.name} {'is unlikely to' if p < LEVEL else 'could'} be chance (p = {p:.3f})."
            )


def compare(first: System, second: System, results: Path) -> list[list[str]]:
    """Return a table of the sets that both were scored on, by each metric that either was scored with.

    Both are scored anew, without the sentences that either has seen in training.
    """
    rows = [["set", "metric", first.name, second.name, "difference", "p", ""]]
    for one in first.runs[0].values():
        if not all(sides := [first.on(one), second.on(one)]):
            continue
        seen = {line for side in sides for scored in side for line in scored.seen_lines}
        label = with_seen_count(one.stem, len(seen))
        if len(seen) == len(one.sources):
            rows.append([label, *[""] * 5, "no sentence is left"])
            continue
        wanted = {name for side in sides for scored in side for name in scored.scores["signatures"]}
        sides = [[_scored_again(scored, seen, _bleu_tokenizer(one), wanted) for scored in side] for side in sides]
        if all(len(side) == 1 for side in sides):
            tested = p_values(sides[0][0], sides[1][0], results, wanted)
        else:
            outputs = [[without_lines(scored.outputs, seen) for scored in side] for side in sides]
            references = [without_lines(texts, seen) for texts in one.references]
            tested = metrics.paired_test_over_seeds(
                outputs[0], outputs[1], references, bleu_tokenizer=_bleu_tokenizer(one), wanted=wanted
            )
        for metric in metrics.chosen(wanted):
            a, b = ([value_of(scored.scores, metric.name) for scored in side] for side in sides)
            p = tested[metric.name]
            figures = [_mean_and_spread(a), _mean_and_spread(b), f"{fmean(b) - fmean(a):+.1f}", f"{p:.3f}"]
            rows.append([label, metric.title, *figures, "significant" if p < LEVEL else "may be chance"])
    if len(rows) == 1:
        raise InputError(f"{first.name} and {second.name} share no test set. Give both the same one, with --test.")
    return rows


def with_seen_count(text: str, seen: int) -> str:
    """Add to a set's name, or to its score, how many sentences are left out. Without a score, that was all of them."""
    if not seen:
        return text
    return f"{text} without {seen:,} seen" if text else f"all {seen:,} seen"


def p_values(first: ScoredSet, second: ScoredSet, results: Path, wanted: Collection[str] = ()) -> dict[str, float]:
    """Run the paired test on the sentences that neither has seen in training.

    Its result is cached, because each new experiment rebuilds the table of all.
    """
    tokenizer, seen = _bleu_tokenizer(first), {*first.seen_lines, *second.seen_lines}
    texts = [without_lines(column, seen) for column in (first.outputs, second.outputs, *first.references)]
    digest = hashlib.sha256(json.dumps([texts, tokenizer, *sorted(wanted)]).encode()).hexdigest()
    folder, file = results / ".paired", P_VALUES.named(f"{digest[:32]}.json")
    if (folder / file).exists():
        return file.read(folder)
    tested = metrics.paired_test(texts[0], texts[1], texts[2:], bleu_tokenizer=tokenizer, wanted=wanted)
    with suppress(OSError):  # the folder may be another user's
        file.write(folder, tested)
    return tested


def _ranked(sets: dict[Experiment, ScoredSet]) -> Ranking:
    """Put the best first. A set whose BLEU has another tokenizer than the best's is scored again."""
    ranked = sorted(sets.items(), key=lambda entry: _rank_score(entry[1]), reverse=True)
    tokenizer = _bleu_tokenizer(ranked[0][1])
    return {
        one: scored if _bleu_tokenizer(scored) == tokenizer else _scored_again(scored, scored.seen_lines, tokenizer)
        for one, scored in ranked
    }


def _rank_score(scored: ScoredSet) -> float:
    return value_of(scored.scores, task_of(scored.scores).metrics[0].name)


def _first_test_sentences(experiment: Experiment) -> Hashable:
    return experiment.sets["test"].scored_sentences if "test" in experiment.sets else None


def _scored_again(scored: ScoredSet, seen: Collection[int], tokenizer: str, wanted: Collection[str] = ()) -> ScoredSet:
    scores = score_unseen(scored.outputs, scored.references, seen, bleu_tokenizer=tokenizer, wanted=wanted)
    return scored._replace(scores={**scored.scores, **scores})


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
    return [key for key in keys if len({repr(experiment.used.get(key)) for experiment in experiments}) > 1]


def _all_but_the_seed(experiment: Experiment, keys: Sequence[str]) -> str:
    """Describe all of an experiment but its seed. A file can change under one path, so its step's key counts too.

    What regraft chose may follow from the seed, and does not count.
    """
    steps = [experiment.metrics["steps"].get(step) for step in ("corpus", "parent", "tokenize")]
    asked = experiment.settings | dict.fromkeys(experiment.metrics["choices"])
    return repr([steps, [asked.get(key) for key in keys if key != "seed"]])


def _grouped(
    experiments: Sequence[Experiment], key: Callable[[Experiment], Hashable]
) -> dict[Hashable, list[Experiment]]:
    groups = defaultdict(list)
    for experiment in experiments:
        groups[key(experiment)].append(experiment)
    return groups
