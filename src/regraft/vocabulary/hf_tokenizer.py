"""Stock transformers tokenizers: reading one as a `Vocabulary`, writing one, and encoding with it."""

import base64
import json
import re
import shutil
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import tokenizers
from tokenizers import processors
from transformers import (
    AutoTokenizer,
    ByT5Tokenizer,
    M2M100Tokenizer,
    MarianTokenizer,
    MBartTokenizer,
    TokenizersBackend,
)
from transformers.convert_slow_tokenizer import bytes_to_unicode
from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES

from regraft.base.errors import InputError
from regraft.base.language_tags import tags_among
from regraft.base.records import Record
from regraft.config.schema import LONGEST_SENTENCE
from regraft.parents.families import FAMILIES, has_separate_tables, read_config, table_sizes
from regraft.parents.family import Family
from regraft.parents.files import TOKENIZER_FILES
from regraft.parents.prompt import Ids, Tokenizer
from regraft.vocabulary.chat import FRAME, ChatTokenizer
from regraft.vocabulary.chat_template import read_chat
from regraft.vocabulary.segmenter import SPACE, Segmenter, isolate
from regraft.vocabulary.spm import from_spm, to_spm
from regraft.vocabulary.tables import SIDES, Side, Vocabulary

# MarianTokenizer asks for it, and never calls it.
warnings.filterwarnings("ignore", "Recommended: pip install sacremoses")


class StockTokenizer:
    """An encoder-decoder's tokenizer as a prompt and the engine use it."""

    end_length, needs_instruction = 1, False

    def __init__(self, tokenizer: Any) -> None:
        self.stock = tokenizer
        languages = getattr(tokenizer, "lang_token_to_id", {})
        self.ids: Mapping[str, int] = piece_ids(tokenizer, "source") | languages
        self._language_ids = set(languages.values())  # M2M100's tokenizer need not count them as special
        self.max_length: int = tokenizer.model_max_length
        self.unknown = piece_ids(tokenizer, "target").get(tokenizer.unk_token)
        self._pieces = {index: piece for piece, index in self.ids.items()}

    def encode(self, text: str, side: str = "source") -> Ids:
        return encode(self.stock, [text], side)[0]

    def decode(self, ids: Ids, side: str = "target") -> str:
        if side == "source" and getattr(self.stock, "separate_vocabs", False):
            pieces, specials = [self._pieces[index] for index in ids], self.stock.all_special_tokens
            return str(self.stock.spm_source.decode_pieces([piece for piece in pieces if piece not in specials]))
        text_ids = [index for index in ids if index not in self._language_ids]
        return str(self.stock.decode(text_ids, skip_special_tokens=True))


def open_tokenizer(folder: Path) -> Tokenizer:
    """Return the tokenizer of a model of any family."""
    if not FAMILIES[read_config(folder)["model_type"]].is_decoder_only:
        return StockTokenizer(load_tokenizer(folder))
    if (folder / FRAME).exists():
        return ChatTokenizer.of_child(folder)
    vocabulary = read_vocabulary(folder)
    assert vocabulary.chat
    backend, end = _build_backend(vocabulary), vocabulary.token_by_role["eos_token"]
    backend.add_special_tokens(list(vocabulary.specials))
    return ChatTokenizer(backend, vocabulary.chat.frame, end, vocabulary.longest, is_child=False)


def load_tokenizer(folder: Path) -> Any:
    return AutoTokenizer.from_pretrained(folder, trust_remote_code=False, local_files_only=True)


def copy_tokenizer(source: Path, target: Path) -> None:
    target.mkdir(exist_ok=True)
    for path in (path for pattern in TOKENIZER_FILES for path in source.glob(pattern)):
        shutil.copyfile(path, target / path.name)


def encode(tokenizer: Any, texts: Sequence[str], side: str) -> list[list[int]]:
    """Return the ids of each text as the model reads or writes them, special tokens included."""
    arguments = {"text" if side == "source" else "text_target": list(texts)}
    ids: list[list[int]] = tokenizer(**arguments, return_attention_mask=False, verbose=False)["input_ids"]
    if side == "source" and not ends_source(tokenizer):
        # An empty source keeps its end token, because attention needs something to look at.
        return [sentence[:-1] or sentence for sentence in ids]
    tag = tokenizer.init_kwargs.get("tgt_lang")
    if tag and side == "target" and not isinstance(tokenizer, M2M100Tokenizer):
        # The tokenizer has one template, and that starts with the source's tag.
        tag_id = tokenizer.convert_tokens_to_ids(tag)
        return [[tag_id, *sentence[1:]] for sentence in ids]
    return ids


def ends_source(tokenizer: Any) -> bool:
    """Tell whether the model reads an end token. The setting is regraft's own: transformers always adds one."""
    return bool(tokenizer.init_kwargs.get("ends_source", True))


def piece_ids(tokenizer: Any, side: str) -> dict[str, int]:
    """Return the id of each token in one side's table."""
    separate = side == "target" and getattr(tokenizer, "separate_vocabs", False)
    return dict(tokenizer.target_encoder if separate else tokenizer.get_vocab())


def bare_encoder(tokenizer: Any, side: str) -> Callable[[str], list[int]]:
    """Return a function that encodes one text without special tokens, and without the overhead of transformers."""
    if isinstance(tokenizer, M2M100Tokenizer):
        rows, unknown_row = dict(tokenizer.encoder), tokenizer.unk_token_id
        return lambda text: [rows.get(piece, unknown_row) for piece in tokenizer.sp_model.encode(text, out_type=str)]
    if not isinstance(tokenizer, MarianTokenizer):
        backend = tokenizer.backend_tokenizer
        backend.encode_special_tokens = tokenizer.split_special_tokens
        return lambda text: backend.encode(text, add_special_tokens=False).ids
    model = tokenizer.spm_source if side == "source" else tokenizer.spm_target
    ids = piece_ids(tokenizer, side)
    unknown_id = ids[tokenizer.unk_token]

    def encode_marian(text: str) -> list[int]:
        tags, text = tokenizer.remove_language_code(text)
        return [ids.get(piece, unknown_id) for piece in (*tags, *model.encode(text, out_type=str))]

    return encode_marian


def read_vocabulary(folder: Path, name: str | None = None, config: Record | None = None) -> Vocabulary:
    """Read a model's vocabulary from its folder. Messages call the model `name`.

    `config` stands in for the folder's `config.json`, and must have its defaults filled in.
    """
    config = config or read_config(folder)
    stock = load_tokenizer(folder)
    name = name or str(folder)
    family, separate = FAMILIES[config["model_type"]], has_separate_tables(config)
    if family.is_decoder_only:
        return _read_decoder_only(folder, stock, config, name)
    if isinstance(stock, MBartTokenizer):
        raise InputError(f"{name} has the tokenizer of mBART-25. Of the two, only mBART-50 works as a parent.")
    if separate != getattr(stock, "separate_vocabs", False):
        raise InputError(f"{name}: the model and its tokenizer disagree on whether the sides have separate tables.")
    segmenters, ids, specials = _read_sides(stock, name)
    tables = {side: _table(ids[side], rows, specials, name) for side, rows in table_sizes(config).items()}

    token_by_role = {"pad_token": stock.pad_token, "eos_token": stock.eos_token, "unk_token": stock.unk_token}
    if family.first_token != "none" or (isinstance(stock, MarianTokenizer) and stock.bos_token):
        token_by_role["bos_token"] = stock.bos_token or stock.cls_token  # mBART-50 has only the second name
    if missing := [role for role, token in token_by_role.items() if token not in ids["source"]]:
        raise InputError(f"{name}: the tokenizer has no {missing[0]}. Use the one that the model was trained with.")
    if (start_id := config.get("decoder_start_token_id")) is not None:
        decoder_start = tables["target"][start_id]
    else:
        decoder_start = token_by_role["eos_token" if "bos_token" in token_by_role else "pad_token"]
    return Vocabulary(
        family=family,
        sides={side: Side(segmenters[side], tables[side], _first_token(stock, family, side)) for side in SIDES},
        separate=separate,
        token_by_role=token_by_role,
        decoder_start=decoder_start,
        specials=[token for token in tables["source"] if token in specials],
        longest=min(LONGEST_SENTENCE, config.get("max_position_embeddings", LONGEST_SENTENCE)),
        ends_source=ends_source(stock),
    )


def write_vocabulary(vocabulary: Vocabulary, folder: Path) -> None:
    """Write the tokenizer's files so that the stock `AutoTokenizer` loads them with no change of behaviour."""
    settings = {
        **vocabulary.token_by_role,
        "split_special_tokens": not vocabulary.chat,  # a user's `</s>` is text, but a chat template's is not
        "clean_up_tokenization_spaces": False,
        "model_max_length": vocabulary.longest,
    }
    folder.mkdir(parents=True, exist_ok=True)
    writers = {"TokenizersBackend": _write_backend, "MarianTokenizer": _write_marian, "M2M100Tokenizer": _write_m2m100}
    writers[vocabulary.tokenizer_class](vocabulary, settings, folder)


def _read_decoder_only(folder: Path, stock: Any, config: Record, name: str) -> Vocabulary:
    """The pieces and rules come from `tokenizer.json` itself, because the families' classes rebuild it with changes."""
    file = folder / "tokenizer.json"
    backend = tokenizers.Tokenizer.from_file(str(file)) if file.exists() else stock.backend_tokenizer
    ids = backend.get_vocab()
    specials = {token.content for token in backend.get_added_tokens_decoder().values() if token.special}
    specials |= ids.keys() & stock.all_special_tokens
    chat, end = read_chat(folder, stock, specials, name)
    if end not in ids:
        raise InputError(f"{name}: the tokenizer has no eos_token. Use the one that the model was trained with.")
    own = {role: getattr(stock, role) for role in ("pad_token", "unk_token", "bos_token")}
    token_by_role = dict.fromkeys(("eos_token", "pad_token", "unk_token"), end)
    token_by_role |= {role: token for role, token in own.items() if token in ids}
    segmenter = _read_backend(backend, specials, name)
    side = Side(segmenter.restricted(segmenter.scores), _table(ids, config["vocab_size"], specials, name))
    positions = config.get("n_positions") or config.get("max_position_embeddings", LONGEST_SENTENCE)
    return Vocabulary(
        family=FAMILIES[config["model_type"]],
        sides=dict.fromkeys(SIDES, side),
        separate=False,
        token_by_role=token_by_role,
        decoder_start=end,
        specials=[token for token in side.table if token in specials],
        longest=min(LONGEST_SENTENCE, positions // 2),  # source and target share the positions
        chat=chat,
    )


def _first_token(stock: Any, family: Family, side: str) -> str | None:
    """Return the token that the tokenizer puts before the text of one side."""
    if not family.has_language_tokens:
        return stock.bos_token if family.first_token == "bos" else None
    key = "src_lang" if side == "source" else "tgt_lang"
    code: str | None = stock.init_kwargs.get(key) or getattr(stock, key, None)
    return getattr(stock, "lang_code_to_token", {}).get(code, code)


def _read_sides(stock: Any, name: str) -> tuple[dict[str, Segmenter], dict[str, Mapping[str, int]], set[str]]:
    """Return each side's segmenter, each side's ids, and the special tokens."""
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
        segmenter = from_spm(stock.sp_model.serialized_model_proto())
        ids = dict(stock.encoder) | stock.lang_token_to_id
        specials |= stock.lang_token_to_id.keys()
    elif isinstance(stock, ByT5Tokenizer):
        segmenter, ids = _read_byt5(stock, specials)
    else:
        segmenter, ids = _read_backend(stock.backend_tokenizer, specials, name), stock.get_vocab()
    return dict.fromkeys(SIDES, segmenter), dict.fromkeys(SIDES, ids), specials


def _read_byt5(stock: Any, specials: set[str]) -> tuple[Segmenter, dict[str, int]]:
    """Read ByT5's tokenizer as a byte-level BPE without merges, which gives the same ids."""
    ids = {letter: stock.offset + byte for byte, letter in sorted(bytes_to_unicode().items())}
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    rules = {"normalizer": None, "pre_tokenizer": byte_level, "decoder": byte_level}
    segmenter = Segmenter(dict.fromkeys(ids, 0.0), merges=[], stock_rules=rules)
    added = stock.added_tokens_encoder
    return segmenter.keeping_whole([token for token in added if token not in specials]), ids | added


def _read_backend(backend: Any, specials: set[str], name: str) -> Segmenter:
    """Read the segmenter out of a tokenizer of the `tokenizers` library."""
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
        adds_space=SPACE in "".join(backend.encode("a").tokens),
        stock_rules={part: saved[part] for part in ("normalizer", "pre_tokenizer", "decoder")},
    )


def _table(ids: Mapping[str, int], rows: int, specials: set[str], name: str) -> list[str]:
    """List the token of each row.

    Spare rows after the last token are left out. So are special tokens after the last row, such as BART's <mask>.
    """
    if any(index >= rows and token not in specials for token, index in ids.items()):
        raise InputError(
            f"{name}: the tokenizer has {len(ids):,} pieces, and the model only {rows:,} rows. "
            "Use the tokenizer that the model was trained with."
        )
    tokens = {index: token for token, index in ids.items() if index < rows}
    return [tokens.get(index, f"<unused {index}>") for index in range(max(tokens) + 1)]


def _write_backend(vocabulary: Vocabulary, settings: Record, folder: Path) -> None:
    """Write a generic `tokenizer.json`.

    The families' tokenizer classes rebuild their backend on loading, and would lose byte fallback and new tags.
    """
    source, target = (vocabulary.sides[side] for side in SIDES)
    backend = _build_backend(vocabulary)
    if chat := vocabulary.chat:
        front, back = [chat.opening] if chat.opening else [], []
        settings = settings | {"chat_template": chat.template}
        FRAME.write(folder, chat.frame)
    else:
        front, back = [source.first_token] if source.first_token else [], [vocabulary.token_by_role["eos_token"]]
    backend.post_processor = processors.TemplateProcessing(
        single=[*front, "$A", *back],
        pair=[*front, "$A", *back, "$B", *back],
        special_tokens=[(token, source.ids[token]) for token in [*front, *back]],
    )
    if vocabulary.family.has_language_tokens:
        settings = settings | {"src_lang": source.first_token, "tgt_lang": target.first_token}
    without_role = [token for token in vocabulary.specials if token not in vocabulary.token_by_role.values()]
    TokenizersBackend(
        tokenizer_object=backend,
        extra_special_tokens=without_role,
        model_input_names=["input_ids", "attention_mask"],
        **settings,
    ).save_pretrained(folder)


def _build_backend(vocabulary: Vocabulary) -> tokenizers.Tokenizer:
    source = vocabulary.sides["source"]
    backend = source.segmenter.build(source.table, vocabulary.token_by_role["unk_token"])
    if source.segmenter.looks_words_up:
        # The model would find `</s>` or `<0x41>` in a user's text, unless their first character is cut off.
        patterns = dict.fromkeys(re.sub(r"\d+", r"\\d+", re.escape(token)) for token in vocabulary.specials)
        isolate(backend, f"(?={'|'.join(patterns)}|<0x[0-9A-F]{{2}}>).")
    return backend


def _write_marian(vocabulary: Vocabulary, settings: Record, folder: Path) -> None:
    """Write a SentencePiece model for each side, and a file of ids for each table."""
    for name, side in vocabulary.sides.items():
        (folder / f"{name}.spm").write_bytes(to_spm(side.segmenter))
    for group, file in zip(vocabulary.side_groups, ("vocab.json", "target_vocab.json"), strict=False):
        (folder / file).write_text(json.dumps(vocabulary.sides[group[0]].ids))
    settings = settings | {"tokenizer_class": "MarianTokenizer", "separate_vocabs": vocabulary.separate}
    if not vocabulary.ends_source:
        settings["ends_source"] = False
    (folder / "tokenizer_config.json").write_text(json.dumps(settings, indent=2))


def _write_m2m100(vocabulary: Vocabulary, settings: Record, folder: Path) -> None:
    """Write M2M100's own files. Its class numbers one of its fixed lists of tags after the pieces."""
    source, target = (vocabulary.sides[side] for side in SIDES)
    tags = tags_among(vocabulary.specials)
    codes = {tag: tag.strip("_") for tag in tags}
    (folder / "sentencepiece.bpe.model").write_bytes(to_spm(source.segmenter))
    (folder / "vocab.json").write_text(
        json.dumps({token: row for token, row in source.ids.items() if token not in codes})
    )
    settings = settings | {
        "tokenizer_class": "M2M100Tokenizer",
        "language_codes": next(name for name, known in FAIRSEQ_LANGUAGE_CODES.items() if known == [*codes.values()]),
        "additional_special_tokens": tags,
        "src_lang": codes[str(source.first_token)],
        "tgt_lang": codes[str(target.first_token)],
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(settings, indent=2))
