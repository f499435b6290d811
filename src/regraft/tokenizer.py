"""Builds the child's tokenizer so that stock `AutoTokenizer` loads it exactly as it was saved."""

import json
import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
from transformers import AutoTokenizer, TokenizersBackend

from regraft.errors import InputError
from regraft.schema import LONGEST_SENTENCE

Scores = dict[str, float]
"""Pieces in the order of their ids, with their log-probabilities."""

SPACE = "▁"
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
LITERAL_SPACE_MARK = "\ufdd0"
"""Stands for a `▁` in the user's text, which would come back as a space. Unicode reserves it for internal use."""


def load_tokenizer(folder: Path) -> Any:
    return AutoTokenizer.from_pretrained(folder, trust_remote_code=False, local_files_only=True)


def copy_tokenizer(source: Path, target: Path) -> None:
    target.mkdir(exist_ok=True)
    for path in source.glob("tokenizer*.json"):
        shutil.copyfile(path, target / path.name)


def kept(parent: Any) -> TokenizersBackend:
    backend = Tokenizer.from_str(parent.backend_tokenizer.to_str())
    backend.no_padding()
    backend.no_truncation()
    return _finish(backend, parent, parent.all_special_tokens)


def replaced(parent: Any, specials: list[str], learnt: Scores) -> TokenizersBackend:
    return _finish(_lossless(dict.fromkeys([*specials, *BYTES], 0.0) | learnt, parent.unk_token), parent, specials)


def merged(parent: Any, learnt: Scores) -> TokenizersBackend:
    """The parent's pieces at their ids, and then the learnt ones that it lacks."""
    model = json.loads(parent.backend_tokenizer.to_str())["model"]
    if model["type"] != "Unigram":
        raise InputError(f"vocab.mode=merge needs a unigram parent, and this one is {model['type']}. Use replace.")
    known = dict(model["vocab"])
    floor = min(known.values())
    scores = {piece: known.get(piece, floor) for piece in parent.convert_ids_to_tokens(range(len(parent)))}
    # Below all of the parent's scores, a new piece cannot break up a word that the parent has whole.
    added = dict.fromkeys(BYTES, floor) | {piece: floor + score / 100 for piece, score in learnt.items()}
    scores |= {piece: score for piece, score in added.items() if piece not in scores}
    return _finish(_lossless(scores, parent.unk_token), parent, parent.all_special_tokens)


def _lossless(scores: Scores, unknown: str) -> Tokenizer:
    """No normalisation, every space kept, and bytes for the characters that have no piece."""
    backend = Tokenizer(models.Unigram(list(scores.items()), list(scores).index(unknown), byte_fallback=True))
    backend.normalizer = normalizers.Sequence(
        [normalizers.Replace(SPACE, LITERAL_SPACE_MARK), normalizers.Prepend(" ")]
    )
    backend.pre_tokenizer = pre_tokenizers.Metaspace(SPACE, prepend_scheme="never")
    backend.decoder = decoders.Sequence(
        [
            decoders.Replace(SPACE, " "),
            decoders.ByteFallback(),
            decoders.Fuse(),
            decoders.Replace(LITERAL_SPACE_MARK, SPACE),
            decoders.Strip(" ", left=1),
        ]
    )
    return backend


def _finish(backend: Tokenizer, parent: Any, specials: Iterable[str]) -> TokenizersBackend:
    # Special tokens and bytes are pieces like any other, so the model would find `</s>` or `<0x41>` in a user's
    # text. Cutting their first character off prevents that.
    names = dict.fromkeys(re.sub(r"\d+", r"\\d+", re.escape(token)) for token in specials)
    cut = pre_tokenizers.Split(Regex(f"(?={'|'.join(names)}|<0x[0-9A-F]{{2}}>)."), "isolated")
    backend.pre_tokenizer = pre_tokenizers.Sequence([backend.pre_tokenizer, cut] if backend.pre_tokenizer else [cut])
    end = parent.eos_token
    backend.post_processor = processors.TemplateProcessing(
        single=["$A", end], pair=["$A", end, "$B", end], special_tokens=[(end, backend.token_to_id(end))]
    )
    named = {"pad_token": parent.pad_token, "eos_token": end, "unk_token": parent.unk_token}
    # `T5Tokenizer` would rebuild the backend on loading, and lose the byte fallback.
    return TokenizersBackend(
        tokenizer_object=backend,
        extra_special_tokens=[token for token in specials if token not in named.values()],
        split_special_tokens=True,
        clean_up_tokenization_spaces=False,
        model_max_length=LONGEST_SENTENCE,
        model_input_names=["input_ids", "attention_mask"],
        **named,
    )
