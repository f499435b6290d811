"""Packs a child for Argos Translate, which LibreTranslate runs on."""

import json
import re
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

from regraft.base.errors import InputError
from regraft.base.language_codes import hub_code, weblate_code
from regraft.base.languages import language_of
from regraft.parents.families import read_config
from regraft.parents.model_folder import ModelFolder
from regraft.vocabulary.hf_tokenizer import read_vocabulary
from regraft.vocabulary.spm import to_spm

OWN_CODES = {"zh-Hans": "zh", "zh-Hant": "zt", "pt-BR": "pb"}


def write_package(model: ModelFolder, file: IO[bytes]) -> None:
    vocabulary, [direction, *others] = read_vocabulary(model.path), model.directions
    segmenter = vocabulary.sides["source"].segmenter
    reasons = {
        "it needs a prompt or a tag before each source, and Argos adds none": (
            read_config(model.path).get("prefix")
            or direction.tag
            or vocabulary.chat
            or vocabulary.family.has_language_tokens
        ),
        "it has several directions, and a package has one": others,
        "its pieces are bytes, and Argos needs a SentencePiece model": segmenter.byte_level,
        "it has no CTranslate2 export beside it": not (model.export / "model.bin").exists(),
    }
    if reason := next((reason for reason, holds in reasons.items() if holds), None):
        raise InputError(
            f"This model cannot be an Argos package: {reason}. "
            "`regraft serve` answers LibreTranslate's API with any model."
        )
    (source, from_name), (target, to_name) = map(_code_and_name, direction[:2])
    metadata = {"package_version": "1.0", "argos_version": "1.9.0", "from_code": source, "from_name": from_name}
    config = json.loads((model.export / "config.json").read_bytes())
    ends_source = json.loads((model.path / "tokenizer_config.json").read_bytes()).get("ends_source", True)
    folder = re.sub(r"\W", "_", f"regraft_{source}_{target}")
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as package:
        package.writestr(f"{folder}/metadata.json", json.dumps(metadata | {"to_code": target, "to_name": to_name}))
        package.writestr(f"{folder}/README.md", (model.path / "README.md").read_bytes())
        package.writestr(f"{folder}/sentencepiece.model", to_spm(segmenter))
        # Argos hands over a source's bare pieces.
        package.writestr(f"{folder}/model/config.json", json.dumps(config | {"add_source_eos": ends_source}))
        for path in (model.export / "model.bin", *sorted(model.export.glob("*_vocabulary.json"))):
            package.write(path, f"{folder}/model/{path.name}")


def _code_and_name(label: str | None) -> tuple[str, str]:
    label = str(label)
    language = language_of(label)
    return OWN_CODES.get(weblate_code(label)) or hub_code(
        label
    ) or label, language.display_name() if language else label
