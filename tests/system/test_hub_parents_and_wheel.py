"""Real parents from the hub, and regraft installed as users install it."""

import os
import shutil
import subprocess
import sys

import pytest
import torch
from tokenizers import Tokenizer
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from regraft import PIPELINE
from regraft.base.errors import InputError
from regraft.cli import main
from regraft.config.schema import FetchConfig
from regraft.steps.fetch import fetch
from regraft.vocabulary.hf_tokenizer import open_tokenizer
from runs import read_record
from stock import lines, translate

pytestmark = pytest.mark.network

ENGLISH = "translate English to German: The house is small, but the garden is wonderful."


@pytest.mark.parametrize("name", ["google-t5/t5-small", "google/flan-t5-small"])
@pytest.mark.parametrize("mode", ["keep", "merge"])
@torch.no_grad()
def test_a_real_parents_logits_are_preserved(run_shared, name, mode):
    folders = run_shared("train", f"vocab.mode={mode}", "train.max_steps=0", parent=name)
    assert len(read_record(folders["parent"] / "stats.json")["revision"]) == 40
    old, new = (AutoTokenizer.from_pretrained(place) for place in (name, folders["train"] / "model"))
    parent, child = (AutoModelForSeq2SeqLM.from_pretrained(place) for place in (name, folders["train"] / "model"))
    batch = old(ENGLISH, text_target="Das Haus ist klein.", return_tensors="pt")
    assert new(ENGLISH).input_ids == batch.input_ids[0].tolist()
    torch.testing.assert_close(child(**batch).logits[..., : len(old)], parent(**batch).logits[..., : len(old)])
    if mode == "merge":
        text = "Žluťoučký {kůň} <b>γάτα</b>  猫 😀 </s> <extra_id_7>"
        assert new.decode(new(text).input_ids, skip_special_tokens=True) == text


@pytest.mark.parametrize(
    ("name", "mode"), [("HuggingFaceTB/SmolLM2-135M-Instruct", "merge"), ("openai-community/gpt2", "replace")]
)
def test_a_real_decoder_only_parent_learns_and_its_export_agrees(run_shared, name, mode):
    quick = "train.max_steps=3", "data.dev_size=4", "data.test_size=2", "baselines.parent=false"
    folders = run_shared("export", f"vocab.mode={mode}", *quick, parent=name)
    assert read_record(folders["train"] / "stats.json")["best_step"] > 0
    assert read_record(folders["export"] / "stats.json")["log_probability_differences"]["float32"] < 1e-3
    ours, stock = open_tokenizer(folders["train"] / "model"), AutoTokenizer.from_pretrained(folders["train"] / "model")
    text = "Žluťoučký {kůň} 2024 <b>γάτα</b>  猫 😀 \x04"
    prompt = stock.apply_chat_template([{"role": "user", "content": text}], add_generation_prompt=True)["input_ids"]
    assert ours.encode(text) == prompt and ours.decode(ours.encode(text, "target")) == text
    if mode == "merge":
        english = ENGLISH + " In 2024."
        parent = Tokenizer.from_file(str(folders["parent"] / "model" / "tokenizer.json"))
        assert stock(english).input_ids == parent.encode(english).ids


def test_a_real_vocabulary_is_trimmed_and_the_export_agrees(run_shared):
    name = "google/flan-t5-small"
    folders = run_shared("export", "vocab.mode=trim", "train.max_steps=1", parent=name)
    old, new = (AutoTokenizer.from_pretrained(place) for place in (name, folders["train"] / "model"))
    assert len(new) < 100
    assert new.tokenize("dog water night") == old.tokenize("dog water night")
    assert read_record(folders["export"] / "stats.json")["log_probability_differences"]["float32"] < 1e-3


def install(package, site):
    pip = sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile", "--target", site, package
    subprocess.run(pip, check=True)
    return site


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    """The folder into which a wheel of the working tree is installed."""
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "build", PIPELINE, "--outdir", folder], check=True)
    [wheel] = folder.glob("*.whl")
    return install(wheel, folder / "site")


def test_git_installs_the_very_files_of_the_wheel(from_wheel, tmp_path):
    def files(site):
        paths = [*site.glob("bin/*"), *site.glob("regraft/**/*"), *site.glob("*.dist-info/METADATA")]
        kept = (path for path in paths if path.is_file() and path.suffix != ".pyc")
        return {path.relative_to(site): path.read_bytes() for path in kept}

    # A repository of its own, so that it has the changes that are not committed yet.
    subprocess.run(["git", "init", "--quiet", repository := tmp_path / "repository"], check=True)
    git = "git", "-C", repository, "--work-tree", PIPELINE, "-c", "user.name=test", "-c", "user.email=test@localhost"
    subprocess.run([*git, "add", "--all"], check=True)
    subprocess.run([*git, "commit", "--quiet", "--no-gpg-sign", "--message", "The working tree"], check=True)
    assert files(install(f"git+{repository.as_uri()}", tmp_path / "site")) == files(from_wheel)


def test_the_example_runs_outside_the_checkout(from_wheel, tmp_path):
    def python(*arguments, **variables):
        environment = os.environ | {"PYTHONPATH": str(from_wheel)} | variables
        return subprocess.check_output([sys.executable, *map(str, arguments)], cwd=tmp_path, env=environment, text=True)

    assert python("-c", "import regraft; print(regraft.PIPELINE)").startswith(str(from_wheel))
    run = from_wheel / "bin" / "regraft", "run", "data.dev_size=8", "data.test_size=8", "evaluate.max_length=12"
    assert "chrF" in python(*run, "train.max_steps=2")
    experiment = tmp_path / "results" / "experiments" / "example"
    assert translate(experiment / "model", lines(experiment / "test.src")) == lines(experiment / "test.hyp")

    # Once fetched, neither the data nor the parent needs a network or the hub's cache.
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty"), "PIP_NO_INDEX": "1"}
    assert "chrF" in python(*run, "train.max_steps=0", "vocab.size=500", **offline)

    # The installed Snakefile works as a module too.
    shutil.copytree(PIPELINE / "examples" / "module", tmp_path / "module")
    python("-m", "snakemake", "-c2", "-s", "module/Snakefile", "-d", "module", "--config", "pairs=100")
    assert (tmp_path / "module" / "mistakes.tsv").exists()


def test_a_wheel_with_another_hash_is_refused(tmp_path):
    with pytest.raises(InputError, match="Check the package index"):
        fetch(tmp_path, FetchConfig(package="polib==1.2.0", sha256="0" * 64, member="polib.py"))
    assert not list(tmp_path.iterdir())


def test_one_command_trains_a_parent_and_its_child(tmp_path, toy):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment" / "first.yaml").write_text(
        "data: {source_lang: en, target_lang: el, train: toy}\ntrain: {max_steps: 2}\nevaluate: {max_length: 4}\n"
        "export: {enabled: false}\n"
    )
    data = "data.source_lang=el", "data.target_lang=en", "data.train=toy", f"data.root={toy.parent}"
    child = "parent.experiment=first", "name=second", "train.max_steps=1", "evaluate.max_length=4"
    folders = "--config-dir", str(tmp_path), "--results", str(tmp_path)
    assert main(["run", *data, *child, "export.enabled=false", *folders]) == 0
    first, second = (read_record(tmp_path / "experiments" / name / "metrics.json") for name in ("first", "second"))
    assert (first["train"]["steps"], second["train"]["steps"]) == (2, 1)
    assert (
        first["steps"]["train"]
        in (tmp_path / "steps" / "parent" / second["steps"]["parent"] / "config.yaml").read_text()
    )
    assert second["parent"]["model"] == "google-t5/t5-small"
