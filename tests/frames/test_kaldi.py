"""Kaldi itself writes the inputs and reads the outputs. `make test-conda` installs it from conda-forge."""

import re
import shutil
import subprocess

import numpy as np
import pytest

from runs import finish, read_record, start
from utterances import write_corpus

pytestmark = pytest.mark.conda


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    prefix, conda = tmp_path_factory.mktemp("kaldi") / "env", shutil.which("micromamba") or "conda"
    channel = "--override-channels", "--channel", "conda-forge"
    subprocess.run([conda, "create", "--yes", "--quiet", "--prefix", prefix, *channel, "kaldi=*=cpu*"], check=True)
    return prefix / "bin"


def test_kaldi_writes_the_inputs_and_scores_the_outputs_alike(programs, tmp_path):
    def kaldi(program, *arguments):
        done = subprocess.run([programs / program, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    settings = write_corpus(tmp_path)
    kaldi("copy-feats", "--compress", "ark:train.ark", "ark,scp:compressed.ark,train.scp")
    kaldi("copy-feats", "ark:dev.ark", "ark,t:dev.txt")
    kaldi("copy-feats", "--compress", "--compression-method=3", "ark:test.ark", "ark:two_bytes.ark")
    kaldi("ali-to-post", "ark:train.ali", "ark:train.post")
    kaldi("post-to-weights", "ark:train.post", "ark:train.weights")
    kaldi("copy-int-vector", "ark:dev.ali", "ark,t:dev.ali.txt")
    kaldi("ali-to-post", "ark:test.ali", "ark,t:test.post")
    settings += [
        *("frames.train.features=train.scp", "frames.dev.features=dev.txt", "frames.test.features=two_bytes.ark"),
        *("frames.train.alignments=null", "frames.train.posteriors=train.post", "frames.train.weights=train.weights"),
        *("frames.dev.alignments=dev.ali.txt", "frames.test.alignments=null", "frames.test.posteriors=test.post"),
    ]
    finish(start("regraft", "run", *settings, "train.max_steps=8", cwd=tmp_path))
    metrics = read_record(tmp_path / "results" / "experiments" / "frames" / "metrics.json")
    assert [metrics["corpus"][split]["utterances"] for split in ("train", "dev", "test")] == [60, 12, 12]
    assert 40 < metrics["test"]["frame_accuracy"] < 100

    # Kaldi cross-validates a network that only passes the posteriors on.
    identity = " ".join(map(str, np.arange(1, 6)))
    (tmp_path / "copy.nnet").write_text(f"<Nnet>\n<Copy> 5 5\n[ {identity} ]\n</Nnet>\n")
    posteriors = "ark:results/experiments/frames/test.ark"
    log = kaldi("nnet-train-perutt", "--cross-validate", "--use-gpu=no", posteriors, "ark:test.post", "copy.nnet")
    assert float(re.findall(r"AvgLoss: ([\d.]+)", log)[-1]) == pytest.approx(metrics["test"]["loss"], rel=1e-3)
    accuracy = float(re.findall(r"FRAME_ACCURACY >> ([\d.]+)", log)[-1])
    assert accuracy == pytest.approx(metrics["test"]["frame_accuracy"], abs=1e-2)
