"""A model that OpenNMT-tf has really trained. It needs TensorFlow 2.13, and so gets an environment of its own."""

import os
import random
import shlex
import subprocess
import sys

import numpy as np
import pytest
import yaml

from regraft.base.errors import InputError
from regraft.cli import main
from regraft.parents.files import model_files
from regraft.translate import Translator
from runs import read_record
from stock import lines, load
from toy import LEXICON, toy_pairs, write_lines

pytestmark = [pytest.mark.network, pytest.mark.skipif(sys.version_info >= (3, 12), reason="TensorFlow 2.13 is older")]

PACKAGES = "OpenNMT-tf==2.32.0", "tensorflow-cpu==2.13.1"
MODEL = """
import opennmt

def model():
    source, target = (opennmt.inputters.WordEmbedder(embedding_size=64) for _ in range(2))
    return opennmt.models.Transformer(source, target, num_layers=(2, 1), num_units=64, num_heads=4, ffn_inner_dim=128)
"""
READ_TABLES = """
import sys, numpy, tensorflow
checkpoint = tensorflow.train.load_checkpoint(sys.argv[1])
names = [name for name in checkpoint.get_variable_to_shape_map() if "OPTIMIZER" not in name]
parts = dict(source="features_inputter/embedding", target="labels_inputter/embedding")
parts |= dict(output="output_layer/kernel", bias="output_layer/bias")
tensors = {key: checkpoint.get_tensor(name) for key, part in parts.items() for name in names if part in name}
numpy.savez(sys.argv[1] + "/tables.npz", **tensors)
"""
MARKERS = ["<blank>", "<s>", "</s>"]
NEW_LEXICON = {"sun": "ήλιος", "sea": "θάλασσα", **dict(list(LEXICON.items())[:2:-1])}


@pytest.fixture(scope="module")
def opennmt(tmp_path_factory):
    """Train a model with a vocabulary for each side, and return its folder with a function that runs commands there."""
    folder, environment = tmp_path_factory.mktemp("opennmt"), tmp_path_factory.mktemp("environment")
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)

    def run(program, *arguments):
        variables = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "2"}
        subprocess.run([environment / "bin" / program, *arguments], cwd=folder, env=variables, check=True)

    run("pip", "install", "--quiet", "--no-compile", *PACKAGES)
    write_lines(folder / "train", toy_pairs(2000))
    write_lines(folder / "test", [*toy_pairs(2050)[2000:], ("dog unicorn cat", "σκύλος μονόκερος γάτα")])
    for name, lexicon in (("old", LEXICON), ("new", NEW_LEXICON)):
        for side, words in (("source", lexicon), ("target", lexicon.values())):
            (folder / f"{name}.{side}").write_text("".join(f"{word}\n" for word in [*MARKERS, *words]))
    config = {
        "model_dir": "run",
        "data": {"train_features_file": "train.en", "train_labels_file": "train.el"}
        | {"source_vocabulary": "old.source", "target_vocabulary": "old.target"},
        "params": {"optimizer": "Adam", "learning_rate": 0.002, "beam_width": 1},
        "train": {"batch_size": 64, "batch_type": "examples", "max_step": 400, "sample_buffer_size": 2000},
        "infer": {"batch_size": 16},
    }
    (folder / "config.yml").write_text(yaml.safe_dump(config))
    (folder / "model.py").write_text(MODEL)
    run("onmt-main", "--config", "config.yml", "--model", "model.py", "--seed", "1", "train")

    with pytest.raises(InputError, match="a checkpoint of OpenNMT-tf") as refusal:
        model_files(str(folder / "run"))
    run(*shlex.split(str(refusal.value).splitlines()[1].replace("TRAINING_CONFIG", "config")))
    return folder, run


def update_vocab(folder, output, *flags):
    assert main(["update-vocab", f"--model_dir={folder / 'ct2_model'}", f"--output_dir={output}", *flags]) == 0
    return output


def test_the_import_gives_opennmts_translations(opennmt, tmp_path):
    folder, run = opennmt
    run("onmt-main", "--config", "config.yml", "infer", "--features_file", "test.en", "--predictions_file", "test.hyp")
    expected = lines(folder / "test.hyp")
    assert sum(map(str.__eq__, expected, lines(folder / "test.el"))) > 40, "it has learnt the task"
    assert (
        Translator(update_vocab(folder, tmp_path / "model"), raw=True).translate(lines(folder / "test.en")) == expected
    )


@pytest.mark.parametrize("mode", ["merge", "replace"])
def test_new_vocabularies_give_opennmts_rows_and_train_on(opennmt, run_steps, tmp_path, mode):
    folder, run = opennmt
    flags = ["--src_vocab", "new.source", "--tgt_vocab", "new.target"]
    if mode == "merge":  # OpenNMT-tf 2 only replaces, so it is given the merged lists
        for side in ("source", "target"):
            merged = dict.fromkeys(lines(folder / f"old.{side}") + lines(folder / f"new.{side}"))
            (folder / f"merge.{side}").write_text("".join(f"{word}\n" for word in merged))
        flags = [flag.replace("new", "merge") for flag in flags]
    run("onmt-main", "--config", "config.yml", "update_vocab", "--output_dir", mode, *flags)
    run("python", "-c", READ_TABLES, mode)
    theirs = np.load(folder / mode / "tables.npz")

    files = {"src": "source", "tgt": "target"}
    ours = [
        f"--{new}{flag}_vocab={folder}/{new[:3] or 'old'}.{side}"
        for flag, side in files.items()
        for new in ("", "new_")
    ]
    child = update_vocab(folder, tmp_path / "child", f"--mode={mode}", *ours)
    model, source_ids, target_ids = load(child)
    tables = {
        "source": (model.get_encoder().embed_tokens.weight, theirs["source"]),
        "target": (model.get_decoder().embed_tokens.weight, theirs["target"]),
        "output": (model.lm_head.weight, theirs["output"].T),
        "bias": (model.final_logits_bias[0], theirs["bias"]),
    }
    for name, (table, expected) in tables.items():
        side, ids, listed = ("source", source_ids, flags[1]) if name == "source" else ("target", target_ids, flags[3])
        words, old_words = [*lines(folder / listed), "<unk>"], [*lines(folder / f"old.{side}"), "<unk>"]
        assert len(ids) == len(words)
        for row, word in enumerate(words):
            if word in old_words:
                assert np.array_equal(table[ids.get(word, ids.get(f"▁{word}"))].detach(), expected[row]), (name, word)

    rng = random.Random(0)
    sentences = {tuple(rng.sample(sorted(NEW_LEXICON), 3)) for _ in range(600)}
    pairs = [(" ".join(words), " ".join(map(NEW_LEXICON.get, words))) for words in sorted(sentences)]
    settings = "vocab.mode=keep", "train.max_steps=150", "train.lr=0.002", "train.batch_tokens=256"
    folders = run_steps("report", *settings, parent=child, train=write_lines(tmp_path / "new", pairs))
    assert read_record(folders["report"].parents[2] / "experiments/en-el/metrics.json")["test"]["exact_match"] > 90
