"""What `list` and `free` see and do, and what a launch may change in a results folder."""

import os
import re
import shlex
import shutil

import pytest
from filelock import FileLock

from regraft.base import signals
from regraft.base.errors import InputError
from regraft.base.step_folder import checkpoint_folder
from regraft.cli import main
from regraft.training.checkpoints import Checkpoints
from regraft.workflow import inventory, job
from regraft.workflow.catalog import KINDS
from regraft.workflow.launch import Launch
from regraft.workflow.plan import plan
from regraft.workflow.resume import fresh_start_warnings, resumed
from regraft.workflow.slurm import Retries
from regraft.workflow.sweep_plan import launch_for
from runs import run_here, snapshot

QUICK = "train.max_steps=6", "train.checkpoint_steps=2", "evaluate.max_length=5", "export.enabled=false"


@pytest.fixture
def results(tmp_path):
    return tmp_path / "results"


@pytest.fixture
def command(results, capsys):
    def command(*arguments):
        capsys.readouterr()
        assert main([*map(str, arguments), "--results", str(results)]) == 0
        return "".join(capsys.readouterr())

    return command


@pytest.fixture
def launch_of(configure, results):
    return lambda *overrides: launch_for([plan(configure(*QUICK, *overrides), results)["report"]])


@pytest.fixture
def stop_after_saving(monkeypatch):
    """Have the next training stop soon after its first checkpoint, as at a cluster's time limit."""

    def arm():
        def save(self, progress):
            monkeypatch.setattr(Checkpoints, "save", stock)
            stock(self, progress)
            os.kill(os.getpid(), signals.WARNING)

        stock = Checkpoints.save
        monkeypatch.setattr(Checkpoints, "save", save)

    return arm


def step_folders(results):
    return set(results.glob("steps/*/*/"))


def test_free_deletes_only_what_no_experiment_needs_and_only_when_told(run_steps, results, command):
    replaced, deleted = run_steps("report", *QUICK, "seed=2"), run_steps("report", *QUICK, "seed=3", "name=deleted")
    kept, unfinished = run_steps("report", *QUICK), run_steps("train", *QUICK, "seed=4", "name=unfinished")
    for name in ("deleted", "en-el-earlier-1"):
        shutil.rmtree(results / "experiments" / name)
    assert re.fullmatch(r"experiment.*\nen-el +finished +\d.*\nunfinished +waiting\n", command("list"))

    before, unneeded = snapshot(results), {*replaced.values(), *deleted.values()} - set(kept.values())
    offered = {line.split()[0] for line in command("free").splitlines()[:-1]}
    assert offered == {*map(str, unneeded), *(str(run["train"] / "checkpoints") for run in (kept, unfinished))}
    assert re.search(rf"{deleted['train']} .* the train step of a deleted run of deleted\n", command("free"))
    assert re.search(r"/checkpoints .* the checkpoints of the finished train step of en-el\n", command("free"))
    assert snapshot(results) == before
    command("free", "--yes")
    assert step_folders(results) == {*kept.values(), *unfinished.values()}
    assert not list(results.glob("steps/train/*/checkpoints"))

    with FileLock(unfinished["evaluate"] / ".lock"):
        assert "running evaluate" in command("list")
        assert "Every step is needed" in command("free", "--unfinished", "--yes")
    command("free", "--unfinished", "--yes")
    assert step_folders(results) == set(kept.values())


def test_free_leaves_all_that_a_live_launch_needs(run_steps, launch_of, results, command):
    run_steps("train", *QUICK, "name=trained")
    with launch_of("name=trained").live(results), launch_of("name=queued", "seed=2").live(results):
        with launch_of("name=queued", "seed=3").live(results):  # it takes the name from the other
            before = snapshot(results)
            assert "Every step is needed" in command("free", "--unfinished", "--yes")
            assert snapshot(results) == before
        shown = inventory.unneeded(results, unfinished=True)
        assert {folder.parent.name for folder in shown} == {"train", "evaluate", "score", "report"}
        with launch_of("name=late", "seed=3").live(results):  # it starts while `free` waits for a yes
            assert inventory.free(results, shown, unfinished=True) == [
                folder for folder in shown if folder.parent.name == "report"
            ]
    command("free", "--unfinished", "--yes")
    assert not step_folders(results)


def test_free_counts_a_shared_file_only_with_its_last_name(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    first.mkdir()
    second.mkdir()
    (first / "weights").write_bytes(b"x" * 100)
    (second / "weights").hardlink_to(first / "weights")
    assert inventory.sizes([first]) == {first: 0}
    assert sum(inventory.sizes([first, second]).values()) == 100


def test_list_and_compare_write_nothing_that_they_need(run_steps, stop_after_saving, results, command, monkeypatch):
    for name, beam in {"a": 1, "b": 2}.items():
        run_steps("report", *QUICK, f"name={name}", f"evaluate.beam={beam}")
    stop_after_saving()
    with pytest.raises(SystemExit):
        run_steps("train", *QUICK, "name=c", "seed=2", "train.log_steps=1")
    shutil.rmtree(results / ".paired")

    def read_only(stock, writes):
        def refusing(path, *arguments, **options):
            if str(path).startswith(str(results)) and writes(*arguments, **options):
                raise OSError(30, "Read-only file system")
            return stock(path, *arguments, **options)

        return refusing

    before = snapshot(results)  # root may write whatever the permissions say, so the refusals are patched in
    monkeypatch.setattr(os, "open", read_only(os.open, lambda flags, *_, **__: flags & (os.O_RDWR | os.O_WRONLY)))
    monkeypatch.setattr(os, "mkdir", read_only(os.mkdir, lambda *_: True))
    assert re.search(r"a +finished.*\nb +finished.*\nc +stopped in train \(3/6\)", command("list"))
    assert "chrF" in command("compare", "a", "b")
    assert snapshot(results) == before


def test_a_later_launch_leaves_a_queued_job_its_devices(launch_of, results):
    first, second = launch_of("train.devices=4", "slurm.account=a"), launch_of()
    with first.live(results):
        frozen = {path: path.read_bytes() for path in results.glob("steps/*/*/config.yaml")}
        with second.live(results):
            queued = [job for job in Launch.read(results / ".launches", first.id).jobs.values() if job.step == "train"]
    assert [(job.devices, job.slurm["account"]) for job in queued] == [(4, "a")]
    assert {path: path.read_bytes() for path in results.glob("steps/*/*/config.yaml")} == frozen


def test_retries_count_from_the_present_launch_and_go_on_while_a_job_gets_further(tmp_path, capsys):
    for update in (10, 20, 30):
        checkpoint_folder(tmp_path / "checkpoints", update).mkdir(parents=True)
    (tmp_path / "log").write_text("".join(f"resuming after update {update}\n" for update in (10, 20, 30)))
    stuck = Retries(tmp_path)
    assert [stuck.allows_another(attempts) for attempts in (1, 2, 3)] == [True, True, False]
    assert "without getting further" in capsys.readouterr().err

    moving = Retries(tmp_path)
    for attempts in range(1, 9):
        checkpoint_folder(tmp_path / "checkpoints", 30 + attempts).mkdir()
        assert moving.allows_another(attempts)
    for attempts in range(9, 14):
        (tmp_path / "checkpoints" / f"monolingual-{attempts:09}.json").touch()
        assert moving.allows_another(attempts)
    (tmp_path / "failed").write_text("the reason")
    assert not moving.allows_another(14)


def test_a_forced_training_is_discarded_once_so_that_its_retry_resumes(
    run_steps, launch_of, stop_after_saving, results, capsys
):
    folders, launch = run_steps("report", *QUICK), launch_of()
    [training] = [job for job in launch.jobs.values() if job.step == "train"]
    launch = launch.forcing([training.folder])
    stop_after_saving()
    with pytest.raises(SystemExit):
        job.run(training, launch, results)
    assert [job.step for job in launch.pending(results)] == ["train", "evaluate", "score", "report"]
    job.run(training, launch, results)
    assert re.findall(r"resuming after update (\d+)", (folders["train"] / "log").read_text()) == ["3"]


@pytest.mark.parametrize("change", ["settings", "method"])
def test_a_stopped_run_can_be_finished_after_an_upgrade(
    run_steps, configure, stop_after_saving, results, command, tmp_path, toy, parents, monkeypatch, change
):
    unbroken = run_steps("train", *QUICK, results=tmp_path / "unbroken")["train"]
    stop_after_saving()
    with pytest.raises(SystemExit):
        run_steps("train", *QUICK)
    same_command = [
        *("run", "-n", "--train", toy, "--parent", parents["t5"], "data.source_lang=en", "data.target_lang=el"),
        *("train.batch_tokens=128", "train.precision=fp32", *QUICK),
    ]
    assert "warning" not in command(*same_command)

    if change == "method":
        for name in ("vocab", "train"):
            monkeypatch.setitem(vars(KINDS[name]), "version", 99)
    else:  # as a new recommended value in config/ would
        (tmp_path / "new" / "vocab").mkdir(parents=True)
        (tmp_path / "new" / "vocab" / "base.yaml").write_text("{mode: merge, size: 500}")
        same_command += ["--config-dir", tmp_path / "new"]
    warning, remedy = re.search(r"(regraft: warning.*)\n +(.*)", command(*same_command)).groups()
    assert "stopped after update 3" in warning

    # The new run takes the name, and `free` still leaves the stopped one alone.
    run_steps("corpus", *QUICK, config_dir=tmp_path / "new" if change == "settings" else None)
    command("free", "--yes")
    _, _, _, key, _, folder = shlex.split(remedy)
    launch = resumed(key, ["train.log_steps=1"], results)
    assert [job.step for job in launch.pending(results)] == ["train", "evaluate", "score", "report"]
    run_here(launch, results)
    weights = "model/model.safetensors"
    assert (results / "experiments" / "en-el" / weights).read_bytes() == (unbroken / weights).read_bytes()
    assert "resuming after update 3" in (results / unbroken.relative_to(tmp_path / "unbroken") / "log").read_text()
    assert folder == str(results)
    assert main(["run", "--resume", key, "train.lr=1", "--results", folder]) == 2


def test_a_run_that_stopped_after_its_training_is_not_given_up_in_silence(run_steps, launch_of, results):
    run_steps("train", *QUICK)
    assert not list(fresh_start_warnings(launch_of("evaluate.beam=2"), results))
    [warning] = fresh_start_warnings(launch_of("train.lr=0.02"), results)
    assert "stopped after its training" in warning
    pending = resumed(warning.split("--resume ")[1].split()[0], [], results).pending(results)
    assert [job.step for job in pending] == ["evaluate", "score", "report"]

    [report], [vocab] = ((results / "steps" / step).iterdir() for step in ("report", "vocab"))
    shutil.rmtree(vocab)
    with pytest.raises(InputError, match=f"{vocab.name} is not whole"):
        resumed(report.name, [], results)
