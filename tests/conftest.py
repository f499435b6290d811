import logging
import os
import socket
from functools import partial

import pytest

from regraft.config.compose import compose
from regraft.inference import metrics
from regraft.workflow.call import quick_import
from regraft.workflow.plan import plan
from regraft.workflow.sweep_plan import launch_for
from runs import restoring_signals_and_logs, run_here
from toy import toy_pairs, write_lines

PLUGINS = ["shouting", "trainings"]
LONGEST_FIRST = ["system", "workflow", "training"]
"""The folders with the longest files. A worker that started one of these last would keep the others waiting."""


def pytest_configure(config):
    """Only `-m gpu` sees the machine's GPUs. The other tests rely on a CPU's repeatable sums and on its defaults."""
    if config.option.markexpr != "gpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.hookimpl(wrapper=True)
def pytest_collection(session):
    """torch is imported no sooner than this, because the workers start only once xdist's controller has loaded."""
    if session.config.pluginmanager.has_plugin("dsession"):
        return (yield)
    with quick_import():  # which also keeps every later garbage collection out of the imported modules
        import torch

        torch.set_num_threads(1)  # tiny models gain nothing from more
        for name in PLUGINS:
            session.config.pluginmanager.import_plugin(name)
        return (yield)


def pytest_collection_modifyitems(items):
    places = {folder: place for place, folder in enumerate(LONGEST_FIRST)}
    items.sort(key=lambda item: places.get(item.path.parent.name, len(places)))


@pytest.fixture(autouse=True)
def offline(request, monkeypatch):
    import torch

    if request.node.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("there is no GPU, or make test-gpu was not used")
    monkeypatch.setattr(os, "fsync", lambda _: None)  # no test cuts the power, and waiting for the disk adds up
    if not request.node.get_closest_marker("network"):
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
        monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("a test used the network"))


@pytest.fixture(autouse=True)
def one_thread_afterwards():
    """A test that loads CTranslate2 itself changes torch's threads, and with them the rounding in later tests."""
    import torch

    yield
    torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def only_warnings_logged():
    """A command or a job that an earlier test ran has lowered the level."""
    logging.getLogger("regraft").setLevel(logging.NOTSET)


@pytest.fixture(scope="session", autouse=True)
def remembered_bootstraps():
    """Many tests score the same toy outputs, and each bootstrap takes a tenth of a second."""
    results, bootstrap = {}, metrics._bootstrap

    def remembered(*arguments):
        if (key := repr(arguments)) not in results:
            results[key] = bootstrap(*arguments)
        return results[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(metrics, "_bootstrap", remembered)
        yield


@pytest.fixture(scope="session")
def parents(tmp_path_factory):
    """The folder of a tiny model of each kind, which is written when it is first asked for."""
    from tiny_decoders import DECODERS, write_decoder

    from tiny import write_parent

    folder = tmp_path_factory.mktemp("parents")

    class Parents(dict):
        def __missing__(self, kind):
            return self.setdefault(kind, (write_decoder if kind in DECODERS else write_parent)(folder / kind, kind))

    return Parents()


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    return write_lines(tmp_path_factory.mktemp("data") / "toy", toy_pairs(400))


@pytest.fixture
def configure(parents, toy):
    def configure(*overrides, parent=parents["t5"], train=toy, config_dir=None, **splits):
        flags = {"parent.model": parent, "data.train": train} | {
            f"data.{split}": path for split, path in splits.items()
        }
        base = ["data.source_lang=en", "data.target_lang=el", "train.batch_tokens=128", "train.precision=fp32"]
        return compose([*base, *overrides], {key: str(path) for key, path in flags.items() if path}, config_dir)

    return configure


@pytest.fixture
def run_steps(configure, tmp_path):
    """Run what the step `last` needs in this process, without Snakemake, and return all folders by name."""

    def run_steps(last, *overrides, results=tmp_path / "results", **paths):
        steps = plan(configure(*overrides, **paths), results, paths.get("config_dir"))
        run_here(launch_for([steps["report"]]), results, steps[last])
        return {name: results / step.folder for name, step in steps.items()}

    with restoring_signals_and_logs():
        yield run_steps


@pytest.fixture
def run_shared(run_steps, tmp_path_factory):
    """Run steps in a results folder in which earlier tests may have finished some of them."""
    return partial(run_steps, results=tmp_path_factory.getbasetemp() / "shared-results")
