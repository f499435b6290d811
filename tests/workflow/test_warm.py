"""A step that is forked from the warm process behaves as its script does alone."""

import json
import os
import signal
import subprocess
import sys
from importlib.util import find_spec

import psutil
import pytest

from regraft.workflow.launch import Job
from regraft.workflow.warm import ADDRESS_VARIABLE, server

DESCRIBE = """
import json, os, sys, tempfile
torch = sys.modules.get("torch")
threads = torch and torch.get_num_threads()
print(json.dumps([threads, sys.argv[1:], os.getcwd(), dict(os.environ), tempfile.gettempdir()]))
print("on stderr", file=sys.stderr)
sys.exit(65)
"""
WAIT = """
import os, sys, time
from regraft.base import signals
with signals.deferred():
    print(os.getpid(), flush=True)
    while not signals.received:
        time.sleep(0.01)
    sys.exit(int(signals.received[0]))
"""


def job(**fields):
    return Job(
        step="frames_remap", key="key", folder="key", settings={}, hashed_settings={}, inputs={}, files={}, **fields
    )


@pytest.fixture(scope="module")
def warm():
    """The environment of a launch whose server is up."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(ADDRESS_VARIABLE, "")
        with server.serving([job(uses_gpus=True)]):
            yield dict(os.environ)


def client(script, folder, environment):
    (folder / "step.py").write_text(script)
    command = [sys.executable, "-m", "regraft.workflow.warm.client", "step.py", "--job", "steps/ü/key"]
    return subprocess.Popen(command, cwd=folder, env=environment, stdout=-1, stderr=-1, text=True)


def test_the_step_has_torch_already_and_everything_else_from_its_client(warm, tmp_path):
    environment = warm | {"OMP_NUM_THREADS": "3", "TMPDIR": str(tmp_path), "ODD": "\udcff\n"}
    with client(DESCRIBE, tmp_path, environment) as process:
        out, err = process.communicate()
    threads, arguments, cwd, variables, temporary = json.loads(out)
    assert (process.returncode, err) == (65, "on stderr\n")
    assert (threads, arguments, cwd, temporary) == (3, ["--job", "steps/ü/key"], str(tmp_path), str(tmp_path))
    assert variables.items() >= environment.items()
    assert variables.keys() & server.SAFE_TO_FORK == environment.keys() & server.SAFE_TO_FORK


def test_without_a_server_the_script_runs_alone(tmp_path):
    with client(DESCRIBE, tmp_path, os.environ | {ADDRESS_VARIABLE: f"regraft-gone-{os.getpid()}"}) as process:
        out, _ = process.communicate()
    assert (process.returncode, json.loads(out)[:2]) == (65, [None, ["--job", "steps/ü/key"]])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGURG])
def test_a_signal_to_the_client_reaches_the_step(warm, tmp_path, number):
    with client(WAIT, tmp_path, warm) as process:
        assert int(process.stdout.readline()) != process.pid
        process.send_signal(number)
        assert process.wait(30) == number


def test_a_killed_client_leaves_no_step_behind(warm, tmp_path):
    with client(WAIT, tmp_path, warm) as process:
        process.stdout.readline()
        process.kill()
        assert process.communicate(timeout=30) == ("", "")  # the pipes close only when the step is gone too


def test_a_killed_step_fails_its_client(warm, tmp_path):
    with client(WAIT, tmp_path, warm) as process:
        os.kill(int(process.stdout.readline()), signal.SIGKILL)
        assert process.wait(30) == 128 + signal.SIGKILL


def test_a_step_that_gets_a_gpu_runs_alone_and_others_outlive_the_server(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text(
        "class cuda: device_count = lambda: 1\nset_num_threads = get_num_threads = lambda *_: 1"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv(ADDRESS_VARIABLE, "")
    monkeypatch.setitem(server.MODULES, "frames_remap", "torch")
    with server.serving([job(uses_gpus=True)]), client(DESCRIBE, tmp_path, os.environ) as process:
        assert json.loads(process.communicate()[0])[0] is None
    before = set(psutil.Process().children())
    with server.serving([job()]):
        process = client(WAIT, tmp_path, os.environ)
        assert int(process.stdout.readline()) != process.pid
    with process:
        assert {child.pid for child in set(psutil.Process().children()) - before} == {process.pid}
        process.terminate()
        assert process.wait(30) == signal.SIGTERM


def test_each_module_to_import_exists():
    assert all(map(find_spec, server.MODULES.values()))
