"""The scripts in `workflow/scripts`, run by hand."""

import runpy
import subprocess
import sys

import pytest
import yaml

from regraft.workflow.call import SCRIPTS
from regraft.workflow.catalog import KINDS
from regraft.workflow.plan import ALL_KINDS
from runs import AWKWARD, finish, read_record, start
from toy import LEARNS, toy_pairs

DATA = "data.source_lang=en", "data.target_lang=el"
TRAINING = "train.max_steps=8", "train.batch_tokens=128", "train.precision=fp32", "train.dropout=0.2"


@pytest.fixture
def script(monkeypatch, tmp_path, capsys, run_steps):  # `run_steps` puts the signals and the logger back
    def script(step, *arguments, status=0):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [f"run_{step}.py", *map(str, arguments)])
        try:
            runpy.run_path(str(SCRIPTS / f"run_{step}.py"), run_name="__main__")
            assert status == 0
        except SystemExit as ended:
            assert ended.code == status, capsys.readouterr().err
        return "".join(capsys.readouterr())

    return script


def chain(run, settings):
    """Run every step, each with its settings, into a folder of its name."""
    for step, kind in KINDS.items():
        if step not in ("fetch", "monolingual", "denoising", "generate"):
            roles = [*kind.inputs, *{"evaluate": ["train"], "report": ["export"]}.get(step, [])]
            run(step, *(f"inputs.{role}={role}" for role in roles), f"out={step}", *settings(step))


def assert_same_results(by_hand, experiment):
    for file in ("model/model.safetensors", "test.hyp", "ctranslate2/model.bin"):
        assert (by_hand / "report" / "experiments" / "en-el" / file).read_bytes() == (experiment / file).read_bytes()
    assert read_record(by_hand / "score" / "stats.json")["test"] == read_record(experiment / "metrics.json")["test"]


@pytest.mark.parametrize("parent", ["nllb", "new"])
def test_scripts_that_get_only_their_own_keys_give_the_workflows_results(
    script, run_steps, parents, toy, tmp_path, parent
):
    named = (
        ["network.layers=1", "network.width=16", "~parent.model"]
        if parent == "new"
        else [f"parent.model={parents[parent]}"]
    )
    settings = {
        "corpus": [*DATA, f"data.train={toy}"],
        "parent": named,
        "vocab": ["parent.prefix=${go}: "],
        "train": TRAINING,
        "evaluate": ["evaluate.max_length=5"],
    }
    chain(script, lambda step: settings.get(step, ()))
    run_steps("report", *(key for keys in settings.values() for key in keys), parent=None)
    assert_same_results(tmp_path, tmp_path / "results" / "experiments" / "en-el")


@pytest.mark.slow
def test_scripts_in_processes_of_their_own_give_what_snakemake_does(parents, toy, tmp_path):
    (folder := tmp_path / AWKWARD).mkdir()
    settings = *DATA, f"data.train={toy}", f"parent.model={parents['t5']}", *TRAINING, "evaluate.max_length=5"

    def run(step, *arguments):
        subprocess.run([sys.executable, SCRIPTS / f"run_{step}.py", *arguments], cwd=folder, check=True)

    chain(run, lambda _: settings)
    assert not list(folder.rglob(".snakemake"))
    finish(start("regraft", "run", *settings, cwd=folder))
    assert_same_results(folder, folder / "results" / "experiments" / "en-el")


@pytest.mark.parametrize("step", ALL_KINDS)
def test_each_step_has_a_script_with_help_and_a_module_of_its_name(script, step):
    text = script(step, "--help")
    assert all(f"inputs.{role}=FOLDER" in text for role in ALL_KINDS[step].inputs)
    assert f"usage: run_{step}.py" in text
    module = step.replace("_", ".") if step.startswith("frames") else f"steps.{step}"
    assert f"from regraft.{module} import" in (SCRIPTS / f"run_{step}.py").read_text()


def test_cfg_job_shows_the_composed_config_and_runs_nothing(script, tmp_path):
    shown = yaml.safe_load(script("train", "--cfg", "job", "inputs.remap=a", "out=b", "train=gpu", "~train.patience"))
    assert (shown["train"]["batch_tokens"], shown["train"]["patience"]) == (8192, 5)
    assert (shown["inputs"], shown["out"]) == ({"remap": str(tmp_path / "a")}, str(tmp_path / "b"))
    assert not list(tmp_path.iterdir())


def test_a_script_refuses_what_would_fail_or_lose_work(script, toy, tmp_path):
    data = *DATA, f"data.train={toy}"
    script("corpus", *data, "out=corpus")
    assert "finished already" in script("corpus", *data, "out=corpus")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "train.jsonl").write_text("notes")
    for step, arguments, message in [
        ("corpus", [*data, "out=corpus", "data.split_seed=1"], "a run with other settings or inputs"),
        ("corpus", [*data, "out=mine"], "holds other files"),
        ("corpus", data, "out=FOLDER"),
        ("corpus", [*data, "out=x", "out=y"], "out is given twice"),
        ("corpus", [*data, "out=x", "data.train=other"], "data.train is given twice"),
        ("corpus", [*data, "out=x", "--config-dir=a", "--config-dir=b"], "--config-dir is given twice"),
        ("fetch", [*data, "out=x"], "no data to fetch"),
        ("vocab", ["inputs.corpus=corpus", "out=x"], "inputs.parent=FOLDER is missing"),
        ("vocab", ["inputs.corpos=corpus", "out=x"], "Did you mean corpus?"),
        ("vocab", ["inputs.corpus=corpos", "out=x"], "is not a folder. Did you mean corpus?"),
        ("vocab", ["inputs.parent=corpus", "out=x"], "Give the out folder of run_parent.py"),
        ("vocab", ["vocab.sise=9"], "Did you mean vocab.size?"),
    ]:
        assert message in script(step, *arguments, status=2)
    assert (tmp_path / "mine" / "train.jsonl").read_text() == "notes"
    assert not (tmp_path / "x").exists()


def test_scripts_read_the_workflows_folders_and_refuse_ids_of_another_vocabulary(script, run_steps, tmp_path):
    first, second = (run_steps("train", "train.max_steps=0", f"vocab.mode={mode}") for mode in ("replace", "merge"))
    model, tokens = f"inputs.remap={first['remap']}", f"inputs.tokenize={first['tokenize']}"
    for inputs in ([f"inputs.tokenize={second['tokenize']}"], [tokens, f"inputs.extra={second['tokenize']}"]):
        assert "different vocabularies" in script("train", model, *inputs, "out=x", status=2)
    script("train", model, tokens, f"inputs.extra={first['tokenize']}", "out=x", *TRAINING)
    assert read_record(tmp_path / "x" / "stats.json")["pairs_per_epoch"] == {"train": 360, "extra.train": 360}


@pytest.mark.slow
def test_scripts_back_translate_as_the_workflow_does(script, run_steps, tmp_path):
    (tmp_path / "mono").write_text("".join(f"{target} νερό\n" for _, target in toy_pairs(30, seed=1)))
    text = f"data.monolingual={tmp_path / 'mono'}"
    keys = *LEARNS, "train.max_steps=120", "generate.max_length=12", "backtranslate.rounds=1", text
    steps = run_steps("train", *keys, parent=None)
    given = {role: f"inputs.{role}={steps[role]}" for role in ("corpus", "vocab", "remap", "tokenize")}
    script("monolingual", given["corpus"], "out=text", text)
    script(
        "generate",
        given["corpus"],
        f"inputs.model={steps['train_round1']}",
        "inputs.monolingual=text",
        "out=pairs",
        *keys,
    )
    script("tokenize", "inputs.corpus=pairs", given["vocab"], "out=ids")
    for file in ("train.source.ids", "train.target.ids"):
        assert (tmp_path / "ids" / file).read_bytes() == (steps["tokenize_round1"] / file).read_bytes()
