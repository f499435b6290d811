"""`regraft doctor`, each of whose checks must notice a fault, and the commands on systems other than Linux."""

import subprocess
import sys
import time

import pytest
import torch

from regraft.cli.main import COMMANDS, main
from regraft.inference.torch_backends import Converted
from regraft.models import hardware
from regraft.training import forward
from regraft.workflow import doctor, doctor_task
from runs import finish, left_behind, start

SUBJECTS = ["system", "device", "precision", "forward", "training", "ranks", "decoding", "decoder-only"]
ON_ANOTHER_SYSTEM = """
import runpy, signal, sys
import importlib.metadata  # the standard library must load for the real system
sys.platform, sys.modules["fcntl"] = sys.argv[1], None
del signal.SIGURG
for sys.argv[1:] in [[command] for command in sys.argv[2:]]:
    try:
        runpy.run_module("regraft")
    except SystemExit as end:
        print(end.code)
"""


def verdicts(output):
    """Return each line's first word by its second, leaving out the closing line."""
    return {line.split()[1]: line.split()[0] for line in output.splitlines()[:-1]}


@pytest.fixture
def examine(monkeypatch, capsys):
    """Run the doctor on the CPU with pretend ranks, and return its exit status and output."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(hardware, "has_bf16", lambda _: False)
    monkeypatch.setattr(doctor, "run_on_ranks", lambda *_: {"error": 0.0, "backend": "gloo"})
    return lambda: (main(["doctor"]), capsys.readouterr().out)


def test_a_fault_in_decoding_alone_fails_those_checks_alone(examine, monkeypatch):
    monkeypatch.setattr(Converted, "best", lambda _, batches, settings: iter(batches[0]))
    status, output = examine()
    assert (status, verdicts(output)) == (1, dict.fromkeys(SUBJECTS, "ok") | dict.fromkeys(SUBJECTS[-2:], "FAILED"))
    assert output.endswith(
        "and ctranslate2 0. Install the versions in envs/requirements.txt.\nNot all is well: decoding, decoder-only.\n"
    )


def test_a_wrong_gradient_a_model_that_does_not_learn_and_ranks_that_hang_are_noticed(examine, monkeypatch):
    loss = forward.head_loss
    monkeypatch.setattr(forward, "head_loss", lambda *arguments: 1.1 * loss(*arguments))
    monkeypatch.setattr(doctor_task, "UPDATES", 2)
    monkeypatch.setattr(doctor, "RANKS_SECONDS", 0.05)
    monkeypatch.setattr(doctor, "run_on_ranks", lambda *_: time.sleep(60))
    status, output = examine()
    assert (status, output.splitlines()[-1]) == (1, "Not all is well: forward, training, ranks.")
    assert "off by 0.1 of its norm" in output
    assert "did not finish" in output


def test_an_unusable_gpu_is_explained_and_ends_the_checks(examine, monkeypatch):
    monkeypatch.setattr(doctor, "gpus_in_sight", lambda: 2)
    monkeypatch.setattr(hardware, "gpu_problem", lambda index: f"Number {index} is too old.")
    status, output = examine()
    assert (status, output.splitlines()[-1]) == (1, "Not all is well: GPU 0, GPU 1.")
    assert "Number 1 is too old. To use the CPU on purpose" in output


def test_a_ranks_traceback_is_shown_as_its_cause():
    def fail():
        raise RuntimeError('Rank 1 failed:\nTraceback:\n  File "a.py"\ntorch.DistBackendError: NCCL error\nmore')

    assert doctor._finding("ranks", fail).text == "Rank 1 failed: torch.DistBackendError: NCCL error"


def test_a_library_that_does_not_load_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, doctor.__name__, None)
    assert main(["doctor"]) == 1
    assert f"does not load (import of {doctor.__name__}" in capsys.readouterr().out


@pytest.mark.slow
def test_all_is_well_on_a_cpu(tmp_path):
    output = finish(start("regraft", "doctor", cwd=tmp_path, CUDA_VISIBLE_DEVICES=""))
    assert verdicts(output) == dict.fromkeys(SUBJECTS, "ok")
    assert "train.devices=2" in output
    assert "evaluate uses ctranslate2" in output
    assert not [*tmp_path.iterdir(), *left_behind(tmp_path, 5)]


@pytest.mark.slow
@pytest.mark.gpu
def test_all_is_well_on_the_gpus(tmp_path):
    output = finish(start("regraft", "doctor", cwd=tmp_path))
    assert f"train.devices={torch.cuda.device_count()} gives the gradient of one process, over nccl" in output


@pytest.mark.parametrize(("platform", "name"), [("darwin", "macOS"), ("win32", "Windows")])
def test_on_another_system_every_command_ends_in_one_line(platform, name):
    command = [sys.executable, "-c", ON_ANOTHER_SYSTEM, platform, *COMMANDS]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["2"] * len(COMMANDS)
    lines = result.stderr.splitlines()
    assert len(lines) == len(COMMANDS)
    assert all(line.startswith(f"regraft: error: regraft needs Linux, and this is {name}. Use") for line in lines)
