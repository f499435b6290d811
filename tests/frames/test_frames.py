"""Frame labelling, from Kaldi's tables to the pages."""

import csv
import gzip
import re
import runpy
import signal
import struct
from pathlib import Path

import kaldi_native_io as kaldi
import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from regraft.base.errors import InputError
from regraft.cli import main
from regraft.config.compose import compose
from regraft.frames.network import Network
from regraft.frames.store import Utterances
from regraft.frames.tables import open_table
from regraft.frames.trainer import FrameTrainer
from regraft.reports.summary import summary
from regraft.workflow.call import SCRIPTS
from regraft.workflow.plan import plan
from regraft.workflow.resume import resumed
from regraft.workflow.sweep_plan import launch_for
from runs import finish, read_record, restoring_signals_and_logs, run_here, start
from stock import lines
from utterances import PHONES, WIDTH, read_matrices, toy_utterances, write_corpus, write_table

DEV = toy_utterances("dev", 12)
FEATURES = {name: features for name, (features, _) in DEV.items()}
ALIGNMENTS = {name: [PHONES.index(label) + 1 for label in labels] for name, (_, labels) in DEV.items()}


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def settings(data):
    return write_corpus(data)


@pytest.fixture
def run(settings, tmp_path):
    """Run what a step needs. Return its folder, or for the report that of the experiment."""

    def run(last, *overrides, results=tmp_path / "results", config_dir=None):
        cfg = compose([*settings, *overrides], config_dir=config_dir)
        steps = plan(cfg, results, config_dir)
        run_here(launch_for([steps["report"]]), results, steps[last])
        return results / "experiments" / cfg.name if last == "report" else results / steps[last].folder

    with restoring_signals_and_logs():
        yield run


@pytest.fixture
def refusal(run, capsys):
    def refusal(last, *overrides):
        with pytest.raises((InputError, SystemExit)) as error:
            run(last, *overrides)
        return str(error.value) if error.type is InputError else capsys.readouterr().err

    return refusal


def stored(folder):
    return [(folder / f"dev.{part}").read_bytes() for part in ("json", "features", "targets")]


def test_a_network_learns_and_its_scores_follow_from_its_posteriors(run):
    experiment = run("report")
    scores, posteriors = read_record(experiment / "metrics.json")["dev"], read_matrices(experiment / "dev.ark")
    assert list(posteriors) == list(DEV)
    by_frame, labels = np.concatenate(list(posteriors.values())), np.concatenate(list(ALIGNMENTS.values()))
    losses, is_right = -np.log(by_frame[np.arange(len(labels)), labels]), by_frame.argmax(axis=1) == labels
    np.testing.assert_allclose(by_frame.sum(axis=1), 1, atol=1e-5)
    assert scores["frame_accuracy"] == pytest.approx(100 * is_right.mean())
    assert scores["frame_accuracy"] > 90
    assert scores["loss"] == pytest.approx(losses.mean(), rel=1e-4)
    assert scores["loss"] == pytest.approx(read_record(experiment / "metrics.json")["train"]["dev_loss"], rel=1e-4)
    for label, phone in enumerate(PHONES[:4], 1):
        own = labels == label
        expected = {"frames": own.sum(), "loss": losses[own].mean(), "frame_accuracy": 100 * is_right[own].mean()}
        assert scores["classes"][phone] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("bidirectional", [False, True])
@pytest.mark.filterwarnings("ignore:LSTM with projections")
def test_the_network_is_torchs_projected_lstm_whatever_the_padding(bidirectional):
    network = Network({"width": 3, "layers": 2, "cells": 7, "projection": 4, "bidirectional": bidirectional}, [*"abc"])
    reference = torch.nn.LSTM(3, 7, 2, proj_size=4, bidirectional=bidirectional)
    names = {"weight_ih": "input", "weight_hh": "recurrent", "weight_hr": "projection", "bias_ih": "bias"}
    tensors = {name: torch.zeros_like(tensor) for name, tensor in reference.state_dict().items()}
    for number, layer in enumerate(network.layers):
        for suffix, direction in zip(("", "_reverse"), layer, strict=False):
            tensors |= {f"{theirs}_l{number}{suffix}": getattr(direction, ours) for theirs, ours in names.items()}
    reference.load_state_dict(tensors)
    features, lengths = torch.randn(9, 3, 3), torch.tensor([4, 9, 1])
    together = network(features, lengths)
    for stream, length in enumerate(lengths):
        alone = network.output(reference(features[:length, stream])[0]).log_softmax(dim=1)
        torch.testing.assert_close(together[:length, stream], alone)


def as_text_from_windows(data):
    write_table(f"ark,t:{data}/other", ALIGNMENTS, kaldi.Int32VectorWriter)
    (data / "other").write_bytes(b"\xef\xbb\xbf" + (data / "other").read_bytes().replace(b"\n", b"\r\n").rstrip())
    return ["frames.dev.alignments=other"]


def as_gzip(data):
    (data / "ali.1.gz").write_bytes(gzip.compress((data / "dev.ali").read_bytes()))
    return ["frames.dev.alignments=ark:ali.1.gz"]


def as_script_with_ranges(data):
    wider = {name: np.pad(features, [(2, 0), (0, 1)]) for name, features in FEATURES.items()}
    write_table(f"ark,scp:{data}/wider.ark,{data}/feats.scp", wider)
    (data / "wider.ark").rename(data / "odd | name:1.ark")
    entries = zip(lines(data / "feats.scp"), wider.values(), strict=True)
    text = "".join(f"{line}[2:{len(matrix) - 1},0:{WIDTH - 1}]\r\n\n" for line, matrix in entries)
    (data / "feats.scp").write_text(text.replace(f"{data}/wider.ark", "odd | name:1.ark"))
    return ["frames.dev.features=feats.scp"]


def as_doubles(data):
    write_table(
        f"ark:{data}/other", {key: value.astype(float) for key, value in FEATURES.items()}, kaldi.DoubleMatrixWriter
    )
    return ["frames.dev.features='ark,s,cs:other'"]


def as_posteriors_in_another_order(data):
    posteriors = {name: [[(label, 1.0)] for label in labels] for name, labels in reversed(ALIGNMENTS.items())}
    write_table(f"ark,scp:{data}/post.ark,{data}/list", posteriors, kaldi.PosteriorWriter)
    return ["frames.dev.alignments=null", "frames.dev.posteriors=scp:list"]


@pytest.mark.parametrize(
    "rewrite", [as_text_from_windows, as_gzip, as_script_with_ranges, as_doubles, as_posteriors_in_another_order]
)
def test_each_form_of_a_table_gives_the_same_set(run, data, rewrite):
    assert stored(run("corpus", *rewrite(data))) == stored(run("corpus"))


def test_what_cannot_be_used_is_counted_with_its_reason(run, data):
    frames = np.ones((10, WIDTH), np.float32)
    features = dict.fromkeys(["whole", "trimmed", "unaligned", "unweighted", "uneven", "silent", "dev000"], frames)
    features |= {"long": np.ones((31, WIDTH), np.float32), "broken": frames * np.nan}
    alignments = {name: [1] * len(matrix) for name, matrix in features.items() if name != "unaligned"}
    alignments |= {"trimmed": [1] * 8, "uneven": [1] * 13, "unheard": [1]}
    weights = {name: np.full(len(matrix), name != "silent", np.float32) for name, matrix in features.items()}
    del weights["unweighted"]
    write_table(f"ark:{data}/train.ark", features)
    write_table(f"ark:{data}/train.ali", alignments, kaldi.Int32VectorWriter)
    write_table(f"ark:{data}/weights", weights, kaldi.FloatVectorWriter)
    folder = run("corpus", "frames.train.weights=weights", "frames.max_frames=30", "frames.length_tolerance=2")
    train = read_record(folder / "stats.json")["train"]
    assert (train["utterances"], train["frames"], train["trimmed"]) == (2, 18, 1)
    reasons = {
        "unaligned": "without targets",
        "unweighted": "without weights",
        "uneven": "with lengths that differ",
        "silent": "with nothing to learn",
        "dev000": "in dev or test",
        "long": "over 30 frames",
        "broken": "with features that are not finite",
        "unheard": "without features",
    }
    assert train["dropped"] == dict.fromkeys(reasons.values(), 1)
    assert lines(folder / "dropped.jsonl") == [
        f'{{"set":"train","utterance":"{name}","reason":"{reason}"}}' for name, reason in reasons.items()
    ]


def test_dev_loses_the_utterances_that_are_tested(run, refusal, data):
    write_table(f"ark:{data}/two.ali", dict([*ALIGNMENTS.items()][:2]), kaldi.Int32VectorWriter)
    stats = read_record(run("corpus", "frames.test.features=dev.ark", "frames.test.alignments=two.ali") / "stats.json")
    assert (stats["test"]["utterances"], stats["dev"]["utterances"], stats["dev"]["dropped"]) == (2, 10, {"in test": 2})
    said = refusal("corpus", "frames.test.features=dev.ark", "frames.test.alignments=dev.ali")
    assert "(dropped: 12 in test). Give each set utterances of its own" in said


def test_weights_and_soft_targets_give_the_weighted_cross_entropy(run, data):
    posteriors = {name: [[(label, 0.75), (0, 0.25)] for label in labels] for name, labels in ALIGNMENTS.items()}
    weights = {name: np.arange(len(labels), dtype=np.float32) % 3 for name, labels in ALIGNMENTS.items()}
    write_table(f"ark:{data}/post", posteriors, kaldi.PosteriorWriter)
    write_table(f"ark:{data}/weights", weights, kaldi.FloatVectorWriter)
    dev = "frames.dev.alignments=null", "frames.dev.posteriors=post", "frames.dev.weights=weights"
    experiment = run("report", *dev, "train.max_steps=0")
    by_frame = np.concatenate(list(read_matrices(experiment / "dev.ark").values()))
    labels, frame_weights = (np.concatenate(list(table.values())) for table in (ALIGNMENTS, weights))
    losses = -0.75 * np.log(by_frame[np.arange(len(labels)), labels]) - 0.25 * np.log(by_frame[:, 0])
    metrics = read_record(experiment / "metrics.json")
    for loss in (metrics["dev"]["loss"], metrics["train"]["dev_loss"]):
        assert loss == pytest.approx(np.average(losses, weights=frame_weights), rel=1e-4)
    is_right = by_frame.argmax(axis=1) == labels
    assert metrics["dev"]["frame_accuracy"] == pytest.approx(100 * is_right[frame_weights > 0].mean())


@pytest.mark.parametrize(("streams", "max_frames"), [(4, 8000), (20, 45)])
def test_an_update_keeps_to_its_streams_and_frames(run, monkeypatch, streams, max_frames):
    updates, update = [], FrameTrainer.update
    monkeypatch.setattr(FrameTrainer, "update", lambda *call: updates.append(call[2]) or update(*call))
    limits = f"frames.streams={streams}", f"frames.max_frames={max_frames}"
    run("train", *limits, "train.epochs=1")
    lengths = Utterances(run("corpus", *limits), "train").lengths
    assert sorted(np.concatenate(updates)) == list(range(60))
    assert all(len(rows) <= streams and len(rows) * lengths[rows].max() <= max_frames for rows in updates)
    assert sum(len(rows) * lengths[rows].max() for rows in updates) < 1.15 * lengths.sum()


@pytest.mark.parametrize("specifier", ["ark:touch {} |", "| touch {}", "ark:-", "scp:feats.scp"])
def test_a_command_is_refused_and_never_run(refusal, data, specifier):
    (data / "feats.scp").write_text(f"dev000 dev.ark:7\ndev001 touch {data}/ran |  \n")
    message = refusal("corpus", f"frames.dev.features='{specifier.format(data / 'ran')}'")
    assert "is a command or a stream" in message
    assert ("feats.scp, line 2" if "scp" in specifier else "frames.dev.features") in message
    assert not (data / "ran").exists()


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("dev.ark", lambda old: old[:-9], "cut off near the utterance dev011"),
        ("dev.ark", lambda old: old[: old.index(b"dev004") + 3], "cut off near the utterance dev003"),
        ("dev.ark", lambda old: old + old, "has the utterance dev000 twice"),
        ("dev.ark", lambda old: b"dev000 1 2 3\n", "is not a table of matrices"),
        ("dev.ark", lambda old: b"", "leaves no utterance (dropped: 12 without features)"),
        ("test.ark", lambda old: b"test000 [ 1 2 ]\n", "test000 has 2 values a frame, and others 5"),
        ("dev.ali", lambda old: b"dev000 1 17\n", "dev000 has the label 17, which frames.symbols lacks"),
        ("dev.ali", lambda old: b"dev000 1 -1\n", "dev000 has the label -1"),
        ("dev.ali", lambda old: b"dev000 sil a\n", "is not a table of vectors of whole numbers"),
        ("phones.txt", lambda old: old + b"a 9\n", "line 6: a or 9 is taken already"),
        ("phones.txt", lambda old: b"sil\n", "line 1: write a symbol and its number"),
        ("phones.txt", lambda old: b"sil 4000000000\n", "below 100,000"),
    ],
)
def test_a_faulty_file_gets_its_cause(refusal, data, file, damage, message):
    (data / file).write_bytes(damage((data / file).read_bytes()))
    said = refusal("corpus")
    assert message in said
    assert file in said


def integers(*values):
    return b"".join(struct.pack("<bi", 4, value) for value in values)


def read_table(kind, archive, offset=None):
    """Read an archive, or through a script its value at `offset`."""
    key, script = f"frames.dev.{kind}", archive.with_suffix(".scp")
    script.write_text(f"second archive:{offset}\n")
    files = {key: archive if offset is None else script, f"{key} archive": archive}
    with open_table(key, offset is not None, files, archive.parent) as entries:
        return {name: np.array(value) for name, value in entries}


@pytest.mark.parametrize("through_script", [False, True])
@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("features", b"\0BFM " + integers(2**31 - 1, 2**31 - 1)),
        ("features", b"\0BDM " + integers(3, 5)),
        ("features", b"\0BFM " + integers(-9, -1)),
        ("features", b"\0BFM " + integers(2**30, 0)),
        ("features", b"\0BCM " + struct.pack("<ffii", 0, 1, 1, 20)),
        ("features", b"\0BCM2 " + struct.pack("<ffii", 0, 1, 2**15, 2**15)),
        ("features", b"\0BCM3 " + struct.pack("<ffii", 0, 1, 2**16, 2**16)),
        ("features", b"[ " + b"1 " * 99 + b"\n1" * 99 + b" ]"),
        ("weights", b"\0BFV " + integers(2**31 - 1)),
        ("weights", b"\0BDV " + integers(13)),
        ("alignments", b"\0B" + integers(2**31 - 1)),
        ("posteriors", b"\0B" + integers(10**7)),
        ("posteriors", b"\0B" + integers(2, 0, 2**31 - 1)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_size_that_the_file_cannot_hold_never_reaches_the_library(tmp_path, monkeypatch, kind, value, through_script):
    monkeypatch.setattr(kaldi.table_types._SequentialTableReader, "__init__", lambda *_: pytest.fail("it was opened"))
    start = b"first [ 1 2 ]\nsecond "
    (tmp_path / "huge.ark").write_bytes(start + value + bytes(100))
    with pytest.raises(InputError, match=r"huge\.ark is damaged or cut off near the utterance second"):
        read_table(kind, tmp_path / "huge.ark", len(start) if through_script else None)


@pytest.mark.parametrize("method", ["kSpeechFeature", "kTwoByteAuto", "kOneByteAuto"])
def test_the_sizes_of_compressed_matrices_are_followed_to_the_last_byte(tmp_path, method):
    with kaldi.CompressedMatrixWriter(f"ark:{(archive := tmp_path / 'small.ark')}") as table:
        for name, matrix in FEATURES.items():
            table.write(name, matrix, getattr(kaldi.CompressionMethod, method))
    for name, matrix in read_table("features", archive).items():
        np.testing.assert_allclose(matrix, FEATURES[name], atol=0.5)
    archive.write_bytes(archive.read_bytes()[:-1])
    with pytest.raises(InputError, match="near the utterance dev011, whose size"):
        read_table("features", archive)


@pytest.mark.parametrize("place", [10**18, "7[0:2000000000]", "7[0:1,0:2000000000]"])
def test_a_script_that_points_beyond_its_data_is_refused(tmp_path, place):
    write_table(f"ark:{tmp_path}/dev.ark", FEATURES)
    with pytest.raises(InputError, match=r"dev\.scp"):
        read_table("features", tmp_path / "dev.ark", place)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.lora_rank=4", "train.lora_rank has no effect on frames"),
        ("vocab.mode=keep", "vocab.mode has no effect on frames"),
        ("data.train=pairs.tsv", "data.train has no effect on frames"),
        ("train.lr=auto", "Sweep the rate"),
        ("parent.model=google-t5/t5-small", "or none for a new network"),
        ("parent.experiment=example", "example is for translation, and this experiment for frames"),
        ("frames.dev.posteriors=dev.ali", "one of frames.dev.alignments and frames.dev.posteriors"),
        ("frames.train.features=null", "Set frames.train.features"),
        ("frames.symbols=null", "frames.symbols is not set"),
    ],
)
def test_a_faulty_setting_is_refused_before_any_step(settings, tmp_path, override, message):
    kept = [setting for setting in settings if not setting.startswith(override.partition("=")[0])]
    with pytest.raises(InputError, match=message):
        plan(compose([*kept, override]), tmp_path)


def test_a_file_that_replaces_a_default_may_hold_keys_of_translation(settings, tmp_path):
    (tmp_path / "train").mkdir()
    (tmp_path / "train" / "base.yaml").write_text("batch_tokens: 77\nwarmup_steps: 7\n")
    assert compose(settings, config_dir=tmp_path).train.warmup_steps == 7
    with pytest.raises(InputError, match="batch_tokens has no effect on frames"):
        compose([*settings, "train=gpu"], config_dir=tmp_path)


def test_a_key_follows_the_settings_and_the_archives_behind_a_script(settings, data, tmp_path):
    write_table(f"ark,scp:{data}/dev.ark,{data}/dev.scp", FEATURES)

    def keys(*overrides):
        steps = plan(compose([*settings, "frames.dev.features=dev.scp", *overrides]), tmp_path)
        return {role: step.key for role, step in steps.items()}

    before = keys()
    first_changed = {
        "corpus": ["frames.length_tolerance=0", "frames.max_frames=99", "frames.test.weights=dev.ali"],
        "remap": ["frames.layers=3", "frames.cells=9", "frames.projection=3", "frames.bidirectional=false", "seed=2"],
        "train": ["frames.streams=2", "train.dropout=0.4"],
        "score": ["frames.write_posteriors=false"],
        None: ["train.devices=2", "frames.dev.alignments=ark:dev.ali"],
    }
    for role, overrides in first_changed.items():
        for override in overrides:
            assert next((role for role, key in keys(override).items() if key != before[role]), None) == role, override
    write_table(f"ark:{data}/dev.ark", {name: features + 1 for name, features in FEATURES.items()})
    assert keys()["corpus"] != before["corpus"]


def test_a_model_moves_to_another_phone_set_by_symbol(run, tmp_path):
    parent = load_file(run("report", "name=parent") / "model" / "model.safetensors")
    child_data = [*write_corpus(tmp_path / "child", ["e", "c", "sil"]), "parent.experiment=parent"]
    folder = run("remap", *child_data)
    child = load_file(folder / "model" / "model.safetensors")
    for name, tensor in parent.items():
        assert torch.equal(child[name][[0, 2, 3]], tensor[[0, 4, 1]]) if "output" in name else child[name].equal(tensor)
    stats = read_record(folder / "stats.json")
    assert (stats["added"], stats["dropped"]) == (["e"], ["a", "b"])
    assert read_record(run("report", *child_data) / "metrics.json")["test"]["classes"]["e"]["frame_accuracy"] > 80


def test_a_parent_is_cross_validated_without_a_training_set(run, refusal, data):
    parent = run("report", "name=parent")
    only_dev = [f"frames.{split}.{kind}=null" for split in ("train", "test") for kind in ("features", "alignments")]
    child = run("report", *only_dev, f"parent.model={parent}")
    assert (child / "dev.ark").read_bytes() == (parent / "dev.ark").read_bytes()
    metrics = read_record(child / "metrics.json")
    assert (metrics["train"]["steps"], metrics["dev"]) == (0, read_record(parent / "metrics.json")["dev"])
    assert ("test" in metrics, list(child.glob("test.*")), metrics["warnings"]) == (False, [], [])
    assert "Dev scores by class" in (child / "report.html").read_text()
    assert not re.search("^test ", summary(child), re.MULTILINE)
    [row] = (row for row in csv.DictReader(lines(child.parents[1] / "report.csv")) if row["name"] == child.name)
    assert (row["frame_accuracy"], float(row["dev_frame_accuracy"])) == ("", metrics["dev"]["frame_accuracy"])
    assert main(["list", f"--results={child.parents[1]}"]) == main(["compare", str(child), f"{parent}/dev.hyp"]) == 0
    write_table(f"ark:{data}/dev.ark", {name: features[:, :3].copy() for name, features in FEATURES.items()})
    assert "the parent's had 5" in refusal("remap", *only_dev, f"parent.model={parent}")


def test_a_published_config_is_a_parent_that_joins_the_run(run, tmp_path):
    first = run("report", "name=first")
    (tmp_path / "configs" / "experiment").mkdir(parents=True)
    (tmp_path / "configs" / "experiment" / "first.yaml").write_bytes((first / "config.yaml").read_bytes())
    places = {"results": tmp_path / "elsewhere", "config_dir": tmp_path / "configs"}
    child = run("report", "parent.experiment=first", "train.max_steps=0", **places)
    for repeated in (child, child.with_name("first")):
        assert (repeated / "test.ark").read_bytes() == (first / "test.ark").read_bytes()


def test_a_stopped_run_ends_as_an_unbroken_one(run, tmp_path, monkeypatch):
    unbroken, results, update = run("report"), tmp_path / "stopped", FrameTrainer.update
    calls = iter(range(1000))

    def stopping(*call):
        if next(calls) == 14:
            signal.raise_signal(signal.SIGINT)
        return update(*call)

    monkeypatch.setattr(FrameTrainer, "update", stopping)
    with pytest.raises(SystemExit):
        run("report", results=results)
    [report] = (results / "steps" / "report").iterdir()
    run_here(resumed(report.name, [], results), results)
    assert next(calls) == read_record(unbroken / "metrics.json")["train"]["steps"], "no update was made twice"
    weights = Path("model", "model.safetensors")
    assert (results / "experiments" / "frames" / weights).read_bytes() == (unbroken / weights).read_bytes()


def test_both_tasks_share_the_comparisons(run, run_steps, tmp_path, capsys):
    results = tmp_path / "results"
    run_steps("report", "train.max_steps=1", "evaluate.max_length=3", "export.enabled=false")
    for seed in (1, 2):
        trained = run("report", f"seed={seed}", f"name='trained+seed={seed}'")
    run("report", "train.max_steps=0", "name=untrained")
    rows = {row["name"]: row for row in csv.DictReader(lines(results / "report.csv"))}
    assert float(rows["untrained"]["frame_accuracy_p"]) < 0.05
    assert (rows["untrained"]["chrf"], rows["en-el"]["frame_accuracy"], rows["trained+seed=1"]["seeds"]) == (
        "",
        "",
        "2",
    )
    assert "best frame accuracy" in (results / "report.html").read_text()
    assert "Test scores by class" in (trained / "report.html").read_text()

    capsys.readouterr()
    for command in (["list"], ["compare", "untrained", "trained"], ["compare", "untrained", f"{trained}/test.hyp"]):
        assert main([*command, f"--results={results}"]) == 0
    listed, *compared = capsys.readouterr().out.split("\nset ")
    assert "dev frame accuracy" in listed
    assert [table.count("significant") for table in compared] == [2, 1], "on dev and test, and then on test alone"


def test_the_scripts_by_hand_give_the_workflows_posteriors(run, settings, tmp_path, monkeypatch):
    inputs = {"data": [], "remap": ["data"], "train": ["data", "remap"], "score": ["data", "train"]}
    for step, needed in inputs.items():
        folders = [f"inputs.frames_{name}={tmp_path / 'hand' / name}" for name in needed]
        monkeypatch.setattr("sys.argv", ["script", *settings, *folders, f"out={tmp_path / 'hand' / step}"])
        runpy.run_path(str(SCRIPTS / f"run_frames_{step}.py"), run_name="__main__")
    assert (tmp_path / "hand" / "score" / "test.ark").read_bytes() == (run("score") / "test.ark").read_bytes()


@pytest.mark.slow
def test_a_sweep_on_two_ranks_trains_as_one_rank_does(run, settings, tmp_path):
    exact = "train.dropout=0", "train.max_steps=12", "frames.streams=1,5"
    output = finish(start("regraft", "run", *settings, *exact, "train.devices=2", "--results=ranks", cwd=tmp_path))
    assert "test frame accuracy" in output
    for streams in (1, 5):  # with one stream, a rank has none
        experiment = tmp_path / "ranks" / "experiments" / f"frames+frames.streams={streams}"
        assert read_record(experiment / "metrics.json")["train"]["ranks"] == 2
        alone = run("train", *exact[:2], f"frames.streams={streams}")
        weights = (load_file(folder / "model" / "model.safetensors") for folder in (experiment, alone))
        torch.testing.assert_close(*weights, atol=1e-3, rtol=0)
