"""Stock transformers tokenizers: reading one as a `Vocabulary`, writing one, and encoding with it."""

import base64
import json
import re
import shutil
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tokenizers import processors
from transformers import AutoTokenizer, M2M100Tokenizer, MarianTokenizer, MBartTokenizer, TokenizersBackend

from regraft.base.errors import InputError
from regraft.base.records import Record
from regraft.config.schema import LONGEST_SENTENCE
from regraft.parents.families import FAMILIES, has_separate_tables, read_config, table_sizes
from regraft.parents.files import TOKENIZER_FILES
from regraft.vocabulary.segmenter import Segmenter, isolate
from regraft.vocabulary.spm import from_spm, to_spm
from regraft.vocabulary.tables import SIDES, Side, Vocabulary

# MarianTokenizer asks for it, and never calls it.
warnings.filterwarnings("ignore", "Recommended: pip install sacremoses")


def load_tokenizer(folder: Path) -> Any:
    return AutoTokenizer.from_pretrained(folder, trust_remote_code=False, local_files_only=True)


def copy_tokenizer(source: Path, target: Path) -> None:
    target.mkdir(exist_ok=True)
    for path in (path for pattern in TOKENIZER_FILES for path in source.glob(pattern)):
        shutil.copyfile(path, target / path.name)


def encode(tokenizer: Any, texts: Sequence[str], side: str) -> list[list[int]]:
    """The ids that a child is given or must give, special tokens included."""
    given = {"text" if side == "source" else "text_target": list(texts)}
    ids: list[list[int]] = tokenizer(**given, return_attention_mask=False, verbose=False)["input_ids"]
    if side == "target" and (tag := tokenizer.init_kwargs.get("tgt_lang")):
        # The tokenizer has one template, and that starts with the source's tag.
        first = tokenizer.convert_tokens_to_ids(tag)
        return [[first, *sentence[1:]] for sentence in ids]
    return ids


def piece_ids(tokenizer: Any, side: str) -> dict[str, int]:
    separate = side == "target" and getattr(tokenizer, "separate_vocabs", False)
    return dict(tokenizer.target_encoder if separate else tokenizer.get_vocab())


def bare_encoder(tokenizer: Any, side: str) -> Callable[[str], list[int]]:
    """The same ids for one text, without the special tokens and without the cost of transformers' wrapping."""
    if not isinstance(tokenizer, MarianTokenizer):
        backend = tokenizer.backend_tokenizer
        backend.encode_special_tokens = tokenizer.split_special_tokens
        return lambda text: backend.encode(text, add_special_tokens=False).ids
    model = tokenizer.spm_source if side == "source" else tokenizer.spm_target
    ids = piece_ids(tokenizer, side)
    unknown = ids[tokenizer.unk_token]

    def marian(text: str) -> list[int]:
        tag, text = tokenizer.remove_language_code(text)
        return [ids.get(piece, unknown) for piece in (*tag, *model.encode(text, out_type=str))]

    return marian


def read_vocabulary(folder: Path, name: str | None = None, config: Record | None = None) -> Vocabulary:
    """From a folder with a tokenizer, and a whole `config`, or else its own. Messages call the model `name`."""
    config, stock, name = config or read_config(folder), load_tokenizer(folder), name or str(folder)
    family, separate = FAMILIES[config["model_type"]], has_separate_tables(config)
    if isinstance(stock, MBartTokenizer):
        raise InputError(f"{name} has the tokenizer of mBART-25. Of the two, only mBART-50 works as a parent.")
    if separate != getattr(stock, "separate_vocabs", False):
        raise InputError(f"{name}: the model and its tokenizer disagree on whether the sides have separate tables.")
    segmenters, ids, specials = _read_sides(stock, name)
    tables = {side: _table(ids[side], rows, specials, name) for side, rows in table_sizes(config).items()}

    named = {"pad_token": stock.pad_token, "eos_token": stock.eos_token, "unk_token": stock.unk_token}
    if family.first_token != "none":
        named["bos_token"] = stock.bos_token or stock.cls_token  # mBART-50 has only the second name
    if missing := [role for role, token in named.items() if token not in ids["source"]]:
        raise InputError(f"{name}: the tokenizer has no {missing[0]}. Use the one that the model was trained with.")
    tags = [stock.init_kwargs.get(key) or getattr(stock, key, None) for key in ("src_lang", "tgt_lang")]
    tags = [getattr(stock, "lang_code_to_token", {}).get(tag, tag) for tag in tags]
    firsts = {"none": [None, None], "bos": [stock.bos_token] * 2, "language": tags}[family.first_token]
    start = config.get("decoder_start_token_id")
    return Vocabulary(
        family,
        {side: Side(segmenters[side], tables[side], first) for side, first in zip(SIDES, firsts, strict=True)},
        separate,
        named,
        start=named["eos_token" if "bos_token" in named else "pad_token"] if start is None else tables["target"][start],
        specials=[token for token in tables["source"] if token in specials],
        longest=min(LONGEST_SENTENCE, config.get("max_position_embeddings", LONGEST_SENTENCE)),
    )


def write_vocabulary(vocabulary: Vocabulary, folder: Path) -> None:
    """As files that stock `AutoTokenizer` loads exactly as they were meant."""
    settings = {
        **vocabulary.named,
        "split_special_tokens": True,  # a user's `</s>` is text
        "clean_up_tokenization_spaces": False,
        "model_max_length": vocabulary.longest,
    }
    folder.mkdir(exist_ok=True)
    (_write_marian if vocabulary.family.two_sided else _write_backend)(vocabulary, settings, folder)


def _read_sides(stock: Any, name: str) -> tuple[dict[str, Segmenter], dict[str, Mapping[str, int]], set[str]]:
    """Each side's segmenter and ids, and the special tokens."""
    specials = {
        *stock.all_special_tokens,
        *(str(token) for token in stock.added_tokens_decoder.values() if token.special),
    }
    if isinstance(stock, MarianTokenizer):
        models = [model.serialized_model_proto() for model in (stock.spm_source, stock.spm_target)]
        segmenters = {model: from_spm(model) for model in set(models)}
        sides = {side: segmenters[model] for side, model in zip(SIDES, models, strict=True)}
        return sides, {side: piece_ids(stock, side) for side in SIDES}, specials
    if isinstance(stock, M2M100Tokenizer):
        segmenter, ids = from_spm(stock.sp_model.serialized_model_proto()), dict(stock.encoder) | stock.lang_token_to_id
        specials |= stock.lang_token_to_id.keys()
    else:
        segmenter, ids = _read_backend(stock.backend_tokenizer, specials, name), stock.get_vocab()
    return dict.fromkeys(SIDES, segmenter), dict.fromkeys(SIDES, ids), specials


def _read_backend(backend: Any, specials: set[str], name: str) -> Segmenter:
    saved = json.loads(backend.to_str())
    model = saved["model"]
    if model["type"] not in ("Unigram", "BPE"):
        raise InputError(f"{name} has a {model['type']} tokenizer. Only unigram and BPE tokenizers work.")
    scores = dict(model["vocab"]) if model["type"] == "Unigram" else dict.fromkeys(model["vocab"], 0.0)
    added = [token["content"] for token in saved["added_tokens"] if token["content"] not in specials]
    charsmap = re.search(r'"precompiled_charsmap": "([^"]*)"', json.dumps(saved["normalizer"]))
    return Segmenter(
        {piece: score for piece, score in scores.items() if piece not in specials} | dict.fromkeys(added, 0.0),
        merges=[tuple(merge) for merge in model["merges"]] if model["type"] == "BPE" else None,
        whole=tuple(added),
        whole_words=model.get("ignore_merges", False),
        byte_fallback=model["byte_fallback"],
        charsmap=base64.b64decode(charsmap[1]) if charsmap else b"",
        squeezes_spaces=backend.encode("a  a").ids == backend.encode("a a").ids,
        stock_rules={part: saved[part] for part in ("normalizer", "pre_tokenizer", "decoder")},
    )


def _table(ids: Mapping[str, int], rows: int, specials: set[str], name: str) -> list[str]:
    """Spare rows after the last token are left out, and so are special tokens after the last row, as BART's <mask>."""
    if any(index >= rows and token not in specials for token, index in ids.items()):
        raise InputError(
            f"{name}: the tokenizer has {len(ids):,} pieces, and the model only {rows:,} rows. "
            "Use the tokenizer that the model was trained with."
        )
    tokens = {index: token for token, index in ids.items() if index < rows}
    return [tokens.get(index, f"<unused {index}>") for index in range(max(tokens) + 1)]


def _write_backend(vocabulary: Vocabulary, settings: Record, folder: Path) -> None:
    """The families' own classes rebuild their backend on loading, and would lose byte fallback and new tags."""
    source, target = (vocabulary.sides[side] for side in SIDES)
    backend = source.segmenter.build(source.table, vocabulary.named["unk_token"])
    if source.segmenter.looks_words_up:
        # The model would find `</s>` or `<0x41>` in a user's text, unless their first character is cut off.
        names = dict.fromkeys(re.sub(r"\d+", r"\\d+", re.escape(token)) for token in vocabulary.specials)
        isolate(backend, f"(?={'|'.join(names)}|<0x[0-9A-F]{{2}}>).")
    front, end = [source.first] if source.first else [], vocabulary.named["eos_token"]
    backend.post_processor = processors.TemplateProcessing(
        single=[*front, "$A", end],
        pair=[*front, "$A", end, "$B", end],
        special_tokens=[(token, source.ids[token]) for token in [*front, end]],
    )
    if vocabulary.family.first_token == "language":
        settings = settings | {"src_lang": source.first, "tgt_lang": target.first}
    TokenizersBackend(
        tokenizer_object=backend,
        extra_special_tokens=[token for token in vocabulary.specials if token not in vocabulary.named.values()],
        model_input_names=["input_ids", "attention_mask"],
        **settings,
    ).save_pretrained(folder)


def _write_marian(vocabulary: Vocabulary, settings: Record, folder: Path) -> None:
    for name, side in vocabulary.sides.items():
        (folder / f"{name}.spm").write_bytes(to_spm(side.segmenter))
    for group, file in zip(vocabulary.groups, ("vocab.json", "target_vocab.json"), strict=False):
        (folder / file).write_text(json.dumps(vocabulary.sides[group[0]].ids))
    settings = settings | {"tokenizer_class": "MarianTokenizer", "separate_vocabs": vocabulary.separate}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings, indent=2))
