"""A toy task of frame labelling, written as Kaldi's tables."""

import kaldi_native_io
import numpy as np

PHONES = ["sil", "a", "b", "c", "d", "e"]
WIDTH = 5
SOUNDS = dict(zip(PHONES, np.random.default_rng(0).normal(40, 9, (len(PHONES), WIDTH)), strict=True))
"""The mean features of each phone. They are far from normalised."""
SMALL = "frames.cells=8", "frames.projection=4", "frames.layers=1", "frames.streams=6", "train.lr=0.03"


def toy_utterances(name, count, phones=PHONES[:4]):
    """Return the features and the phone of each frame, by utterance."""
    rng, utterances = np.random.default_rng(list(name.encode())), {}
    for number in range(count):
        labels = [str(phone) for phone in rng.choice(phones, rng.integers(2, 5)) for _ in range(rng.integers(2, 6))]
        features = np.array([SOUNDS[label] for label in labels]) + rng.normal(0, 2, (len(labels), WIDTH))
        utterances[f"{name}{number:03}"] = features.astype(np.float32), labels
    return utterances


def write_table(specifier, values, writer=kaldi_native_io.FloatMatrixWriter):
    with writer(specifier) as table:
        for utterance, value in values.items():
            table.write(utterance, value)


def read_matrices(path):
    with kaldi_native_io.SequentialFloatMatrixReader(f"ark:{path}") as table:
        return {utterance: matrix.copy() for utterance, matrix in table}


def write_corpus(folder, phones=PHONES[:4], sizes=(60, 12, 12)):
    """Write a symbol table and three sets, and return the settings that name them."""
    folder.mkdir(parents=True, exist_ok=True)
    symbols = ["<eps>", *phones]
    (folder / "phones.txt").write_text("".join(f"{symbol} {number}\n" for number, symbol in enumerate(symbols)))
    settings = ["recipe=frames", f"data.root={folder}", "frames.symbols=phones.txt"]
    for split, size in zip(("train", "dev", "test"), sizes, strict=True):
        utterances = toy_utterances(split, size, phones)
        write_table(f"ark:{folder}/{split}.ark", {name: features for name, (features, _) in utterances.items()})
        alignments = {name: [*map(symbols.index, labels)] for name, (_, labels) in utterances.items()}
        write_table(f"ark:{folder}/{split}.ali", alignments, kaldi_native_io.Int32VectorWriter)
        settings += [f"frames.{split}.features={split}.ark", f"frames.{split}.alignments={split}.ali"]
    return [*settings, *SMALL]
