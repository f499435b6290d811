"""Writes tiny CTranslate2 models with random weights, laid out as the toolkits' converters lay them out."""

from dataclasses import dataclass, field

import ctranslate2
import numpy as np
import sentencepiece
from ctranslate2.specs import common_spec, model_spec, transformer_spec

from tiny import train_spm
from toy import LEXICON, toy_pairs

WIDTH, HEADS, INNER = 16, 2, 24


@dataclass
class Layout:
    before: list[str]
    """The special tokens before the others. `<unk>` comes last unless it is among them."""
    text: str = "words"
    """What splits it: spaces (`words`), `one` SentencePiece model with a shared vocabulary, or `two`.

    With `joint`, two models share a vocabulary, and the folder has only the source's, as Argos packs OPUS-MT.
    """
    tied: tuple[str, ...] = ()
    """Which of `source` and `output` use the target's embeddings."""
    positions: int | None = None
    biases: bool = True
    scaled: bool = True
    starts_from_zero: bool = False
    network: dict = field(default_factory=dict)
    config: dict = field(default_factory=dict)


OPENNMT_TF, FAIRSEQ = ["<blank>", "<s>", "</s>"], ["<s>", "<pad>", "</s>", "<unk>"]
POST_NORM = {"pre_norm": False}
LAYOUTS = {
    "opennmt-tf": Layout(OPENNMT_TF),
    "opennmt-tf post-norm": Layout(
        OPENNMT_TF, "two", network=POST_NORM, config={"add_source_bos": True, "add_source_eos": True}
    ),
    "opennmt-py": Layout(["<unk>", "<blank>", "<s>", "</s>"], "one", ("source", "output"), 5000, biases=False),
    "eole": Layout(
        ["<unk>", "<blank>", "<s>", "</s>"],
        "one",
        ("source", "output"),
        90,
        scaled=False,
        network={"activation": common_spec.Activation.GELU},
        config={"add_source_bos": True},
    ),
    "marian": Layout(
        ["</s>", "<unk>"],
        "one",
        ("source", "output"),
        512,
        starts_from_zero=True,
        network=POST_NORM | {"activation": common_spec.Activation.SWISH},
        config={"add_source_eos": True},
    ),
    "fairseq": Layout(
        FAIRSEQ,
        "two",
        ("output",),
        200,
        network=POST_NORM,
        config={"add_source_eos": True, "decoder_start_token": "</s>"},
    ),
    "fairseq pre-norm": Layout(FAIRSEQ, "one", ("source",), 200, config={"decoder_start_token": "</s>"}),
}


def write_converted(folder, layout, quantization=None):
    folder.mkdir(parents=True)
    source, target = _vocabularies(folder, layout)
    spec, rng = transformer_spec.TransformerSpec.from_config((2, 1), HEADS, **layout.network), np.random.default_rng(0)

    def draw(*shape):
        return rng.normal(0, 0.3, shape).astype(np.float32)

    def fill(part, path, value):
        *_, owner, name = ["", *path.split("/")]
        is_attention = "attention" in path
        rows = {"linear_0": INNER, "linear_0_noact": INNER}.get(owner, WIDTH) if not is_attention else WIDTH
        if is_attention:
            stacked = {"self_attention/linear_0": 3, "/attention/linear_1": 2}
            rows *= next((count for key, count in stacked.items() if key in path), 1)
        if name == "weight":
            part.weight = draw(rows, INNER if "ffn/linear_1" in path else WIDTH)
        elif name == "bias" and layout.biases:
            part.bias = draw(rows)
        elif name == "encodings" and layout.positions:
            part.encodings = draw(layout.positions, WIDTH)
        elif value is None:
            setattr(part, name, draw(WIDTH) + (name == "gamma"))

    model_spec.visit_spec(spec, fill)
    spec.decoder.embeddings.weight = table = draw(len(target), WIDTH)
    for embeddings in spec.encoder.embeddings:
        embeddings.weight = table if "source" in layout.tied else draw(len(source), WIDTH)
        spec.register_source_vocabulary(source)
    spec.decoder.projection.weight = table if "output" in layout.tied else draw(len(target), WIDTH)
    if layout.biases:
        spec.decoder.projection.bias = draw(len(target))
    spec.encoder.scale_embeddings = spec.decoder.scale_embeddings = layout.scaled
    spec.decoder.start_from_zero_embedding = layout.starts_from_zero
    spec.register_target_vocabulary(target)
    for key, value in layout.config.items():
        setattr(spec.config, key, value)
    spec.validate()
    spec.optimize(quantization)
    spec.save(str(folder))
    return folder


def split(folder, side, text):
    """Split a text as the model's own toolkit would."""
    for model in (folder / f"{side}.spm", folder / "sentencepiece.model"):
        if model.exists():
            return sentencepiece.SentencePieceProcessor(str(model)).encode(text, out_type=str)
    return text.split()


def log_probabilities(folder, layout, pairs):
    """Return CTranslate2's own log-probability of each target token of some pairs of texts."""
    by_caller = layout.config.get("decoder_start_token") == "</s>" and not layout.config.get("add_source_eos")
    sources = [split(folder, "source", source) + ["</s>"] * by_caller for source, _ in pairs]
    targets = [split(folder, "target", target) for _, target in pairs]
    scored = ctranslate2.Translator(str(folder), compute_type="float32", intra_threads=1).score_batch(sources, targets)
    return np.concatenate([result.log_probs for result in scored])


def _vocabularies(folder, layout):
    english, greek = zip(*toy_pairs(100), strict=True)
    if layout.text == "words":
        sides = [[*LEXICON, "the", "a", "cats"], [*LEXICON.values()]]
    elif layout.text == "one":
        sides = [_write_spm(folder / "sentencepiece.model", english + greek, 70)] * 2
    elif layout.text == "joint":
        greek_pieces = _write_spm(folder / "sentencepiece.model", greek, 40)
        sides = [greek_pieces + _write_spm(folder / "sentencepiece.model", english, 30)] * 2
    else:
        sides = [_write_spm(folder / "source.spm", english, 30), _write_spm(folder / "target.spm", greek, 40)]
    return [list(dict.fromkeys([*layout.before, *tokens, "<unk>"])) for tokens in sides]


def _write_spm(path, texts, size):
    path.write_bytes(train_spm(texts, vocab_size=size)[0])
    model = sentencepiece.SentencePieceProcessor(str(path))
    ordinary = (index for index in range(len(model)) if not model.is_control(index) and not model.is_unknown(index))
    return sorted(map(model.id_to_piece, ordinary))
