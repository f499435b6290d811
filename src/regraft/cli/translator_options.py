"""The options of the commands that load a `Translator`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from regraft.config.schema import SEARCH_PRECISIONS
from regraft.parents.files import NON_WEIGHT_FILES, WEIGHT_PATTERNS
from regraft.realtext.about import ABOUT
from regraft.realtext.glossary import locate_glossary

if TYPE_CHECKING:
    from regraft.inference.translator import Translator

MODEL_FILES = (
    *(*WEIGHT_PATTERNS, *NON_WEIGHT_FILES, "generation_config.json", ABOUT.name, "README.md"),
    *("../ctranslate2/*", "../metrics.json"),  # of its experiment
)


def add_translator_options(parser: argparse.ArgumentParser, bare: bool = False) -> None:
    """With `bare`, the bare model is the default."""
    parser.add_argument("model", metavar="MODEL", help="a child's model folder, or its experiment's folder")
    group = parser.add_argument_group("how to translate")
    group.add_argument(
        "--glossary", metavar="FILE", action="append", help="terms to use: TBX, or any table; may be repeated"
    )
    group.add_argument("--source-lang", metavar="L", help="default: the one that the model was trained on")
    group.add_argument("--target-lang", metavar="L", help="default: the one that the model was trained on")
    group.add_argument("--tag", metavar="TEXT", help="put before each sentence (default: the one used in training)")
    if bare:
        group.add_argument("--delivered", dest="raw", action="store_false", help="as regraft translate does")
    else:
        group.add_argument("--raw", action="store_true", help="the bare model: no splitting, protection or checks")
    group.add_argument("--beam", metavar="N", type=int, help="default: the model's own")
    group.add_argument("--samples", metavar="N", type=int, help="choose among N samples, in place of beam search")
    group.add_argument("--precision", choices=SEARCH_PRECISIONS, default="fp32", help="of the search (default: fp32)")


def files_read(args: argparse.Namespace, source_lang: str | None, target_lang: str | None) -> dict[str, list[Path]]:
    """Return the files that the translator reads, by what they are."""
    folder = Path(args.model).expanduser()
    model = folder / "model" if (folder / "model").is_dir() else folder
    model_files = [path for pattern in MODEL_FILES for path in sorted(model.glob(pattern)) if path.is_file()]
    glossaries = [locate_glossary(path, source_lang, target_lang) for path in args.glossary or ()]
    return {"a part of the model": model_files, "the glossary": [p for _, files in glossaries for p in files.values()]}


def load_translator(args: argparse.Namespace) -> "Translator":
    from regraft.inference.translator import Translator  # slow, so it waits until the arguments have been checked

    return Translator(
        args.model,
        beam=args.beam,
        precision=args.precision,
        raw=args.raw,
        glossary=args.glossary,
        source_lang=args.source_lang,
        target_lang=args.target_lang,
        tag=args.tag,
        samples=args.samples,
    )
