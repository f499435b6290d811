"""A published config.yaml names the commit and the files that its run read."""

import hashlib
import shutil
from types import SimpleNamespace

import pytest

from regraft.base.errors import InputError
from regraft.base.step_folder import STATS
from regraft.config.compose import compose
from regraft.workflow.plan import plan
from runs import read_record
from toy import toy_pairs, write_lines

QUICK = "train.max_steps=0", "data.test_size=2", "evaluate.beam=1", "evaluate.max_length=3", "export.enabled=false"
FIRST, SECOND = "a" * 40, "b" * 40


@pytest.fixture
def hub(parents, tmp_path, monkeypatch):
    """Stand in for a hub whose model has two commits."""
    hub = SimpleNamespace(newest=FIRST)
    for commit in (FIRST, SECOND):
        shutil.copytree(parents["t5"], tmp_path / commit)
    for function in ("regraft.workflow.plan_model.hub_config", "regraft.steps.parent.hub_snapshot"):
        monkeypatch.setattr(function, lambda _, revision: tmp_path / (revision or hub.newest))
    return hub


def share(tmp_path):
    """Make the finished run's config the experiment file `shared`, and return its text."""
    (tmp_path / "experiment").mkdir(exist_ok=True)
    published = tmp_path / "results" / "experiments" / "en-el" / "config.yaml"
    return shutil.copyfile(published, tmp_path / "experiment" / "shared.yaml").read_text()


def test_a_run_from_a_shared_config_takes_the_pinned_commit(run_steps, hub, tmp_path):
    first = run_steps("report", *QUICK, parent="org/model")
    assert f"# pin: commit of org/model = {FIRST}\n" in share(tmp_path)
    hub.newest = SECOND
    again = {"parent": None, "train": None, "config_dir": tmp_path}
    here = run_steps("parent", "experiment=shared", **again)
    assert here["parent"] == first["parent"], "nothing is fetched again where the pin was made"

    def commit_elsewhere(*overrides):
        folder = run_steps("parent", "experiment=shared", *overrides, results=tmp_path / "other", **again)["parent"]
        return read_record(folder / "stats.json")["revision"]

    assert commit_elsewhere("pins=null") == SECOND
    assert commit_elsewhere() == FIRST
    assert commit_elsewhere("parent.model=org/another") == SECOND

    run_steps("report", "experiment=shared", f"parent.revision={SECOND}", **again)
    warnings = read_record(tmp_path / "results" / "experiments" / "en-el" / "metrics.json")["warnings"]
    assert f"The commit of org/model is {SECOND}, and the config pins {FIRST}. Give that as its revision." in warnings
    assert FIRST not in share(tmp_path)


def test_a_run_from_a_shared_config_refuses_files_that_differ(run_steps, parents, tmp_path):
    data = write_lines(tmp_path / "a", toy_pairs(60))
    run_steps("report", *QUICK, train=data)
    assert hashlib.sha256((tmp_path / "a.en").read_bytes()).hexdigest() in share(tmp_path)

    def planned(*overrides):
        return plan(compose(["experiment=shared", *overrides], config_dir=tmp_path), tmp_path / "results")["corpus"].key

    pinned = planned()
    with pytest.raises(InputError, match=r"pins: parent config\.json, parent model\.safetensors\."):
        planned(f"parent.model={parents['flan']}")
    (tmp_path / "a.en").write_text((tmp_path / "a.en").read_text().replace("dog", "cat"))
    with pytest.raises(InputError, match=r"pins: data\.train source\. .* add pins=null"):
        planned()
    assert planned("pins=null") != pinned


def test_a_data_set_on_the_hub_is_fetched_at_its_pinned_commit(configure, tmp_path):
    def fetch(*overrides):
        return plan(configure(*overrides, train="hf:some/books"), tmp_path)["fetch"]

    def pin(commit):
        return f"pins=commit of data.train = {commit}"

    newest = fetch()
    assert [data.revision for data in fetch(pin(FIRST)).settings["hub"]] == [FIRST]
    assert [data.revision for data in fetch(pin(FIRST), "data.revision=v2").settings["hub"]] == ["v2"]
    STATS.write(tmp_path / newest.folder, {"revisions": {"data.train": FIRST}, "outputs": []})
    assert fetch(pin(FIRST)).key == newest.key != fetch(pin(SECOND)).key


def test_a_pin_needs_a_name_and_a_value():
    with pytest.raises(InputError, match="pins must be a list of NAME = VALUE"):
        compose(["pins=abc"])
