"""The workflow through real Snakemake. The tests share one trained experiment."""

import json
import os
import re
import shlex
import shutil
import signal
from contextlib import chdir
from textwrap import dedent
from types import SimpleNamespace

import pytest
import sacrebleu

from regraft import PIPELINE, SNAKEFILE
from regraft.config.compose import compose
from regraft.workflow.plan import ALL_KINDS, plan
from regraft.workflow.sweep_plan import launch_for
from runs import AWKWARD, finish, finished_steps, read_record, read_until, run_ahead, snapshot, start
from stock import lines, translate
from toy import toy_pairs, write_lines

SETTINGS = [
    "data.source_lang=en",
    "data.target_lang=el",
    "parent.prefix=${go}: ",
    "vocab.size=8000",
    "train.max_steps=400",
    "train.batch_tokens=256",
    "train.lr=0.03",
    "train.dropout=0",
    "train.precision=fp32",
    "evaluate.max_length=12",
    "data.test_size=40",
    "baselines.parent=false",
]
PATHS = "data.train=data/toy", "parent.model=parent"


def launch(folder, *arguments):
    flags = ["--train", "data/toy", "--parent", "parent"]
    return start("regraft", "run", *SETTINGS[:3], *flags, *SETTINGS[3:], *arguments, cwd=folder)


def snakemake(folder, *flags, overrides=(), snakefile=SNAKEFILE, config=()):
    overrides = shlex.join([*SETTINGS, *overrides, *PATHS])
    return start("snakemake", "-s", snakefile, *flags, "--config", f"overrides={overrides}", *config, cwd=folder)


def steps_run(folder, process):
    """The names of the steps that a command did work in."""
    before = finished_steps(folder / "results")
    finish(process())
    return {step.parent.name for step in finished_steps(folder / "results") - before}


def rerun(folder, *arguments):
    return steps_run(folder, lambda: launch(folder, *arguments))


@pytest.fixture(scope="module")
def trained(tmp_path_factory, parents):
    """Trained and exported in this process, which has imported torch already. `regraft run` does the rest."""
    folder = tmp_path_factory.mktemp("workflow") / AWKWARD
    (folder / "data").mkdir(parents=True)
    write_lines(folder / "data" / "toy", toy_pairs(1500))
    shutil.copytree(parents["t5"], folder / "parent")
    run_ahead(folder, [*SETTINGS, *PATHS], "export")
    output = finish(launch(folder))
    return SimpleNamespace(folder=folder, output=output, experiment=folder / "results" / "experiments" / "en-el")


@pytest.fixture
def copied(trained, tmp_path):
    """Results and data in another place, with new modification times and no `.snakemake`."""
    ignore = shutil.ignore_patterns(".snakemake")
    return shutil.copytree(trained.folder, tmp_path / "copy", ignore=ignore, copy_function=shutil.copy)


@pytest.fixture
def code(copied, monkeypatch):
    """A copy of regraft, in a folder with brackets, which the commands now use."""
    for part in ("src", "config", "profiles", "workflow"):
        shutil.copytree(PIPELINE / part, copied / AWKWARD / part)
    shutil.copy(SNAKEFILE, copied / AWKWARD)
    monkeypatch.setenv("PYTHONPATH", str(copied / AWKWARD / "src"))
    return copied / AWKWARD


def test_the_child_learns_the_task(trained):
    metrics = read_record(trained.experiment / "metrics.json")
    outputs, references = lines(trained.experiment / "test.hyp"), lines(trained.experiment / "test.ref")
    assert metrics["test"]["chrf"] == sacrebleu.corpus_chrf(outputs, [references]).score > 90
    assert metrics["test"]["exact_match"] > 75
    assert f"chrF {metrics['test']['chrf']:.1f}" in trained.output
    assert metrics["verdict"][0] in trained.output
    assert str(trained.experiment / "model") in trained.output


def test_stock_transformers_gives_the_same_outputs(trained):
    sources, outputs = lines(trained.experiment / "test.src"), lines(trained.experiment / "test.hyp")
    assert translate(trained.experiment / "model", sources) == outputs


@pytest.mark.slow
def test_the_launcher_works_from_a_folder_with_brackets(copied, code):
    assert rerun(copied, "name=other") == {"report"}

    (code / "Snakefile").write_text("raise SystemExit('this very Snakefile')")
    assert "this very Snakefile" in finish(launch(copied, "name=third"), code=1)


@pytest.mark.slow
def test_what_reruns_and_what_does_not(copied):
    assert rerun(copied) == set()
    assert rerun(copied, "train.max_tokens=64", "train.checkpoint_steps=7") == set()
    assert rerun(copied, "evaluate.beam=1") == {"evaluate", "score", "report"}
    assert rerun(copied) == {"report"}  # only to put the first model back under the experiment's name
    of_baseline = {"vocab", "remap", "tokenize", "evaluate", "score"}  # of a parent that turns out to be lost
    assert rerun(copied, "baselines.parent=null") == of_baseline | {"report"}

    with (copied / "data" / "toy.el").open("a") as file:
        file.write(" ")
    notice, *steps = finish(launch(copied, "-n")).splitlines()
    assert "the earlier result is kept as en-el-earlier-" in notice
    planned = [line.split()[0] for line in steps]
    assert planned == [
        "corpus",
        "probe",
        "vocab",
        "remap",
        "tokenize",
        "train",
        "evaluate",
        "score",
        "export",
        "report",
    ]


@pytest.mark.slow
def test_a_deleted_output_is_made_again_alone_and_a_forced_step_with_all_after_it(copied):
    next(copied.glob("results/steps/corpus/*/dropped.jsonl")).unlink()  # one that Snakemake does not know of
    shutil.rmtree(copied / "results" / "experiments")
    assert rerun(copied, "--", "--forcerun", "score") == {"corpus", "score", "report"}
    assert "finished in" in next(copied.glob("results/steps/score/*/attempt.log")).read_text()


@pytest.mark.slow
def test_snakemake_alone_shares_the_plan_and_reads_the_users_configs(copied):
    assert "Nothing to be done" in finish(snakemake(copied))
    (copied / "configs" / "experiment").mkdir(parents=True)
    (copied / "configs" / "experiment" / "mine.yaml").write_text("name: a {b}")
    output = finish(snakemake(copied, config=["experiment=mine", "config_dir=configs"]))
    assert str(copied / "results" / "experiments" / "a {b}" / "model") in output
    assert "is kept as en-el-earlier-1" in finish(snakemake(copied, "-n", overrides=["seed=2"]))
    assert "takes no --config" in finish(launch(copied, "--", "--config", "overrides=seed=2"), code=1)
    assert "Did you mean train.epochs?" in finish(snakemake(copied, overrides=["train.epoch=1"]), code=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "shown"),
    [
        (["--summary"], r"steps/train/\w{16}/history.json\t.*\ttrain\t.*\tmissing"),
        (["--report", "run.html"], "Report created"),
        (["-n", "--forceall"], r"train +1"),
    ],
)
def test_snakemake_shows_the_workflow_and_changes_nothing(copied, flags, shown):
    before = snapshot(copied / "results")
    assert re.search(shown, finish(snakemake(copied, *flags, overrides=["seed=2", "train.devices=2"])))
    assert snapshot(copied / "results") == before
    assert (copied / "run.html").exists() == ("--report" in flags)


def test_the_rule_graph_in_the_docs_is_current(tmp_path, parents):
    config = f"overrides=parent.model={parents['t5']}"
    graph = finish(start("snakemake", "-s", SNAKEFILE, "--rulegraph", "mermaid-js", "--config", config, cwd=tmp_path))
    docs = (PIPELINE / "docs" / "snakemake.md").read_text()
    names = dict(re.findall(r"(id\d+)\[(\w+)]", graph))
    edges = {(names[start], names[end]) for start, end in re.findall(r"(id\d+) --> (id\d+)", graph)}
    drawn = {
        (start, end)
        for starts, end in re.findall(r"(?m)^ +([\w &]+) --> (\w+)$", docs)
        for start in starts.split(" & ")
    }
    assert edges and drawn == edges
    assert not (tmp_path / "results").exists()


def test_the_docs_give_each_rules_resources():
    page = (PIPELINE / "docs" / "cluster.md").read_text()
    rules = "".join(path.read_text() for path in (PIPELINE / "workflow" / "rules").glob("*.smk"))
    written = r"rule (\w+):\n(?: .*\n)*? +threads: \D*(\d+).*\n +resources: mem_mb=(\d+), runtime=(\d+)"
    documented = set(re.findall(r"(?m)^\| `(\w+)` \| (\d+) \| (\d+) \| (\d+) \|$", page))
    assert documented == set(re.findall(written, rules))
    assert {name for name, *_ in documented} == ALL_KINDS.keys() - {"fetch"}


def test_the_dag_changes_nothing_and_shows_every_input_that_the_plan_gives(copied, parents, toy):
    """A rule that left one out could start before that input is made."""
    (configs := copied / "configs" / "experiment").mkdir(parents=True)
    (copied / "mono").write_text("νερό\n")
    models = {"teacher": str(parents["marian"]), "reverse": str(parents["flan"])}
    data = {"train": str(toy), "source_lang": "en", "target_lang": "el", "monolingual": "mono"}
    first = {
        "data": data | {"source_monolingual": "mono", "both_directions": True},
        "parent": {"model": str(parents["t5"])},
        "distill": {"teacher": models["teacher"]},
        "backtranslate": {"model": models["reverse"], "rounds": 2},
        "train": {"lr": "auto", "best_by": "chrf", "devices": 2},
        "baselines": {"parent": True, "remapped": True},
    }
    (configs / "first.yaml").write_text(json.dumps(first))
    second = {"data": data, "parent": {"experiment": "first", "model": None}, "train": {"lr": "auto"}}  # it denoises
    (configs / "second.yaml").write_text(json.dumps(second))
    flags = "--dag", "--config", "experiment=second", "config_dir=configs"
    before = snapshot(copied / "results")
    graph = finish(start("snakemake", "-s", SNAKEFILE, *flags, cwd=copied))
    assert snapshot(copied / "results") == before
    assert re.search(r'label = "train\\nkey: \w{16}"', graph)
    with chdir(copied):
        cfg = compose(["experiment=second"], config_dir=configs.parent)
        jobs = launch_for([plan(cfg, copied / "results", configs.parent)["report"]]).jobs
    keys = dict(re.findall(r'(\d+)\[label = "\w+\\nkey: (\w+)"', graph))
    edges = {(keys[start], keys[end]) for start, end in re.findall(r"(\d+) -> (\d+)", graph) if end in keys}
    assert edges == {(jobs[folder].key, job.key) for job in jobs.values() for folder in job.inputs.values()}


def test_a_dry_run_with_flags_changes_nothing_and_obeys_the_sites_profile(copied):
    (copied / "site").mkdir()
    profile = {
        "cores": 5,
        "default-resources": {"slurm_partition": "theirs"},
        "set-resources": {"train": {"runtime": 7}},
    }
    (copied / "site" / "config.yaml").write_text(json.dumps(profile))
    [training] = copied.glob("results/steps/train/*/")
    (training / "stats.json").rename(training / "failed")
    before = snapshot(copied / "results")
    changes = "train.devices=2", "evaluate.beam=2", "baselines.parent=true"
    output = finish(launch(copied, *changes, "-n", "--", "--profile", "site"))
    assert snapshot(copied / "results") == before
    [job] = re.findall(r"rule train:.*?resources:[^\n]*", output, re.DOTALL)
    assert {"threads: 5", "runtime=7", "slurm_partition=theirs", "gres=gpu:2"} <= set(re.split(r"\n +|, ", job))
    assert sorted(re.findall(r"priority: (\S+)", output)) == ["-1", "1"]  # the parent's evaluation, and the child's


@pytest.mark.slow
def test_paths_after_the_dashes_start_from_the_users_folder(copied):
    finish(launch(copied, "--", "--report", "run.html"))
    assert (copied / "run.html").exists()


@pytest.mark.slow
def test_a_forced_training_starts_from_its_first_update(copied):
    before = finished_steps(copied / "results")
    output = finish(snakemake(copied, "--forcerun", "train"))
    assert "update 10/400" in output
    assert "resuming" not in output
    redone = {step.parent.name for step in finished_steps(copied / "results") - before}
    assert redone == {"train", "evaluate", "score", "export", "report"}


USERS_WORKFLOW = """\
from regraft import SNAKEFILE

module transfer:
    snakefile: SNAKEFILE
    config: config

use rule * from transfer as transfer_*

rule count:
    input:
        "results/experiments/other/test.hyp",
        "results/experiments/other/model",
        "results/experiments/en-el/config.yaml"
    output: "count.txt"
    retries: 1
    params: word=config["word"]
    shell: "if mkdir tried; then exit 1; fi; echo {params.word} $(wc -l < {input[0]}) > {output}"
"""


def test_a_users_rule_reads_an_experiment_and_keeps_its_retries_folder_and_config(copied):
    (copied / "Snakefile").write_text(USERS_WORKFLOW)

    def count():
        return snakemake(copied, "count", "-c2", snakefile="Snakefile", overrides=["name=other"], config=["word=lines"])

    assert steps_run(copied, count) == {"report"}
    assert (copied / "count.txt").read_text() == "lines 40\n"
    assert (copied / "tried").exists()
    assert (copied / "results" / "experiments" / "other" / "model" / "model.safetensors").exists()


@pytest.mark.slow
def test_the_example_workflow_survives_a_kill_and_follows_a_change_in_its_data(tmp_path):
    folder = shutil.copytree(PIPELINE / "examples" / "module", tmp_path / "module")
    read_until(killed := start("snakemake", "-c2", cwd=folder), "update 200/300")
    os.killpg(killed.pid, signal.SIGKILL)
    killed.communicate()
    finish(start("snakemake", "--unlock", cwd=folder))
    assert "resuming after update" in finish(start("snakemake", "-c2", "--rerun-incomplete", cwd=folder))
    metrics = read_record(folder / "results" / "experiments" / "numbers" / "metrics.json")
    assert metrics["test"]["chrf"] > 80
    assert len(lines(folder / "mistakes.tsv")) == 100 - round(metrics["test"]["exact_match"])
    assert "Nothing to be done" in finish(start("snakemake", "-c2", cwd=folder))

    finish(start("snakemake", "-c2", "--config", "pairs=200", cwd=folder))
    assert len(lines(folder / "results" / "experiments" / "numbers" / "test.hyp")) == 10
    assert len(lines(folder / "mistakes.tsv")) <= 10


def test_a_deleted_experiment_is_published_again(copied):
    shutil.rmtree(copied / "results" / "experiments")
    before = finished_steps(copied / "results")
    run_ahead(copied, [*SETTINGS, *PATHS], "report")
    assert [step.parent.name for step in finished_steps(copied / "results") - before] == ["report"]
    assert (copied / "results" / "experiments" / "en-el" / "model" / "model.safetensors").exists()


def test_bad_data_ends_the_run_with_its_message(copied):
    with (copied / "data" / "toy.el").open("a") as file:
        file.write("one more\n")
    output = finish(launch(copied), code=1)
    assert re.search(r"toy\.en has 1,500 lines and .*toy\.el has 1,501", output)
    assert len(output.splitlines()) <= 3


@pytest.mark.slow
def test_the_docs_walk_through_adding_a_step_works(copied, code):
    walk = (PIPELINE / "docs" / "architecture.md").read_text().partition("## Adding a step")[2]
    script, declaration, rule = map(dedent, re.findall(r"```\w+\n(.*?) *```", walk, re.DOTALL)[:3])

    (code / "workflow/scripts/run_copies.py").write_text(script)
    catalog, rules = code / "src/regraft/workflow/catalog.py", code / "workflow/rules/evaluate.smk"
    catalog.write_text(catalog.read_text().replace("SCORE, EXPORT)", f"SCORE, EXPORT, {declaration})"))
    rules.write_text(f"{rules.read_text()}\n\n{rule}")

    assert rerun(copied) == {"copies", "report"}
    assert read_record(copied / "results" / "experiments" / "en-el" / "metrics.json")["copies"]["copies"] == 0
