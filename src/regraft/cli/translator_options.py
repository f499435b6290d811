"""The options of the commands that load a `Translator`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from regraft.config.schema import SEARCH_PRECISIONS
from regraft.parents.direction import Direction, choose_direction
from regraft.realtext.pair_files import Role, locate

if TYPE_CHECKING:
    from regraft.inference.memories import Memories
    from regraft.inference.translator import Translator


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", metavar="MODEL", help="an experiment's name or folder, a model's folder, or a name on the hub"
    )
    parser.add_argument("--results", metavar="DIR", default="results", help="has the experiments (default: results)")


def add_translator_options(parser: argparse.ArgumentParser, bare: bool = False) -> None:
    """With `bare`, the bare model is the default."""
    add_model_arguments(parser)
    group = parser.add_argument_group("how to translate")
    group.add_argument(
        "--glossary", metavar="FILE", action="append", help="terms to use: TBX, or any table; may be repeated"
    )
    group.add_argument(
        "--memory", metavar="FILE", action="append", help="a file or folder of translations to reuse; later ones win"
    )
    group.add_argument("--no-memory", action="store_true", help="reuse nothing, not even the training pairs")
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
    """Return the files that the translator reads, by what they are. `args.model` must have been opened."""
    given: dict[Role, list[str]] = {"glossary": args.glossary or [], "memory": args.memory or []}
    return {"a part of the model": args.model.files()} | {
        f"the {role}": [file for path in paths for file in locate(role, path, source_lang, target_lang)[1].values()]
        for role, paths in given.items()
    }


def search_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the options that decide on a translation, apart from the files that are read."""
    names = "source_lang", "target_lang", "tag", "raw", "beam", "samples", "precision"
    return {name: getattr(args, name) for name in names} | {"memory": False if args.no_memory else args.memory}


def load_memories(args: argparse.Namespace) -> "Memories":
    """Return those that the translator will have, without loading the model."""
    from regraft.inference.memories import Memories

    direction = choose_direction(args.model.directions, Direction(args.source_lang, args.target_lang, args.tag))
    is_off = args.no_memory or args.raw
    return Memories({} if is_off else args.model.memory(), () if is_off else args.memory or (), direction)


def load_translator(args: argparse.Namespace) -> "Translator":
    from regraft.inference.translator import Translator  # slow, so it waits until the arguments have been checked

    return Translator(args.model, glossary=args.glossary, results=args.results, **search_options(args))
