"""Finds an experiment's sets and files: from its config, or from the input folders of a script run by hand."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from regraft.base.errors import InputError
from regraft.base.step_folder import STATS, is_finished
from regraft.config.datasets import DataSet, sets_of
from regraft.config.pins import by_name, commit_pin
from regraft.config.schema import Config
from regraft.corpus.store import main_languages, read_parts
from regraft.formats.locate import locate_set
from regraft.parents.families import read_config
from regraft.planning.graph import Step
from regraft.planning.planner import Planner
from regraft.workflow.catalog import CORPUS, FETCH, MONOLINGUAL, PARENT, REPORT, Kind
from regraft.workflow.plan_model import check_against_parent, fitted_to, stored_model
from regraft.workflow.plan_sets import Setup, inherited_corpora, inherited_test_set


def setup_for(planner: Planner, cfg: Config, kinds: Sequence[Kind]) -> Setup:
    """Find the sets, and the files that these steps read. No other file has to exist."""
    sets = sets_of(cfg.data, bool(cfg.fetch.package))
    replayed = inherited_corpora(cfg, sets, planner.results) if cfg.parent.inherit else []
    if FETCH not in kinds and CORPUS not in kinds:
        return planner.with_files(Setup(cfg, sets=[*sets, *(data for data, _ in replayed)]), kinds)
    located = [*(locate_set(data, cfg.data.root) for data in sets), *replayed]
    if cfg.parent.inherit:
        located.append(inherited_test_set(cfg, planner.results))
    paths = {f"{data.key} {role}": path for data, files in located for role, path in files.items()}
    sets = _at_pinned_commits(cfg, [data for data, _ in located], planner.results)
    return planner.with_files(Setup(cfg, {"corpus": planner.described(paths)}, sets=sets), kinds)


def setup_by_hand(planner: Planner, cfg: Config, kind: Kind, inputs: Mapping[str, Path]) -> Setup:
    setup = replace(setup_for(planner, _with_facts_of_inputs(cfg, inputs), [kind]), tries_parent="probe" in inputs)
    if kind is FETCH and not kind.is_wanted(setup):
        raise InputError("The config names no data to fetch. Give a path such as data.train=hf:NAME.")
    if kind is MONOLINGUAL and not kind.is_wanted(setup):
        raise InputError("The config names no text. Give data.monolingual=FILE.")
    if not setup.sets and "corpus" in inputs:
        setup = replace(setup, sets=_stored_corpora(inputs["corpus"]))
    parent = stored_model(Step(PARENT), inputs["parent"]) if "parent" in inputs else None
    if parent:
        check_against_parent(setup.cfg, parent, setup.sets)
    if "remap" in inputs and "remap" in kind.optional_inputs:
        setup = replace(setup, baseline="remapped")
    return setup if kind is REPORT else fitted_to(parent, setup)


def _at_pinned_commits(cfg: Config, sets: list[DataSet], results: Path) -> list[DataSet]:
    """Give each set on the hub its pinned commit, unless it names a revision."""
    pins = by_name(cfg.pins)
    commits = {data.key: pins.get(commit_pin(data.key)) for data in sets if data.on_hub and not data.revision}
    if not (pinned := {key: commit for key, commit in commits.items() if commit}):
        return sets
    # Where the pins were made, the newest revisions are stored and are those commits, so nothing runs again.
    stored = results / FETCH.step(Setup(cfg, sets=sets), {}).folder
    if is_finished(stored) and pinned.items() <= STATS.read(stored)["revisions"].items():
        return sets
    return [replace(data, revision=pinned.get(data.key, data.revision)) for data in sets]


def _with_facts_of_inputs(cfg: Config, inputs: Mapping[str, Path]) -> Config:
    """The languages and the prefix were settled by earlier steps, so they need not be given again."""
    if "corpus" in inputs:
        source, target = main_languages(inputs["corpus"])
        data = replace(cfg.data, source_lang=source, target_lang=target)
        swapped = [part for part in read_parts(inputs["corpus"], "train") if part.is_reversed]
        if swapped and not sets_of(data):  # a config that names the sets says this itself
            tags = data.language_tags if swapped[0].tag else False
            data = replace(data, both_directions=True, language_tags=tags)
        cfg = replace(cfg, name=cfg.name or replace(cfg, data=data).default_name, data=data)
    if "vocab" in inputs:
        prefix = read_config(inputs["vocab"] / "tokenizer").get("prefix") or ""
        if cfg.parent.prefix not in (None, prefix):
            raise InputError(f"parent.prefix: inputs.vocab was made with {prefix!r}. Give that, or leave the key out.")
        cfg = replace(cfg, parent=replace(cfg.parent, prefix=prefix))
    return cfg


def _stored_corpora(corpus: Path) -> list[DataSet]:
    """Describe the training corpora as far as later steps ask about them."""
    return [
        DataSet(
            key=f"data.corpora.{part.name}", source_lang=part.languages[0], target_lang=part.languages[1], tag=part.tag
        )
        for part in read_parts(corpus, "train")
        if not part.is_reversed
    ]
