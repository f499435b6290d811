import contextlib
import logging
import re
import signal
import socket

import pytest
import torch
from omegaconf import OmegaConf

from regraft import PIPELINE
from regraft.config.compose import compose
from regraft.workflow import job
from regraft.workflow.graph import pending, prepare
from regraft.workflow.plan import plan
from tiny import KINDS, write_parent
from toy import toy_pairs, write_lines

torch.set_num_threads(1)  # tiny models gain nothing from more

FUNCTIONS = {
    script.stem.removeprefix("run_"): re.search(r'"(regraft\..*)"', script.read_text())[1]
    for script in (PIPELINE / "workflow" / "scripts").glob("run_*.py")
}


@pytest.fixture(autouse=True)
def offline(request, monkeypatch):
    if request.node.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    if not request.node.get_closest_marker("network"):
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
        monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("a test used the network"))


@pytest.fixture(scope="session")
def parents(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parents")
    return {kind: write_parent(folder / kind, kind) for kind in KINDS}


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
        prepare(steps["report"], results)
        with contextlib.chdir(results):
            for step in pending(steps[last], results):
                job.run(OmegaConf.load(step.folder / "config.yaml"), FUNCTIONS[step.name])
        return {name: results / step.folder for name, step in steps.items()}

    interrupt = signal.getsignal(signal.SIGINT)
    yield run_steps
    signal.signal(signal.SIGINT, interrupt)
    logger = logging.getLogger("regraft")
    logger.handlers, logger.propagate = [], True
