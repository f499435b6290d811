"""`regraft serve`: answers LibreTranslate's API with a child."""

import argparse
import logging
import os
from contextlib import suppress
from importlib.util import find_spec

from regraft.base.errors import InputError
from regraft.cli.arguments import show_log
from regraft.cli.parser import Parser
from regraft.cli.translator_options import add_translator_options, load_translator
from regraft.parents.direction import Direction, choose_direction
from regraft.parents.model_folder import open_model
from regraft.serving.limits import Limits

KEY_VARIABLE = "REGRAFT_API_KEY"
EXTRA_MODULES = ("starlette", "hypercorn", "python_multipart")
MEMORY_NOTE = (
    "%s to %s answers from a memory of %s pairs, whose translations its users can see. --no-memory turns it off."
)

log = logging.getLogger(__name__)


def main(arguments: list[str]) -> int:
    args = _parser().parse_args(arguments)
    if not all(map(find_spec, EXTRA_MODULES)):
        raise InputError('serve needs an extra. Run: pip install "regraft[serve]", or ".[serve]" in a checkout')
    if args.api_key == "":  # an unset shell variable must not open the server to all
        raise InputError(f"The API key is empty. Give one, or leave out --api-key and {KEY_VARIABLE}.")
    limits = Limits(args.max_characters, args.max_queue)
    from regraft.serving.api import Api
    from regraft.serving.directions import ServedDirection
    from regraft.serving.server import listen, serve

    show_log()
    with listen(args.host, args.port, may_be_public=bool(args.api_key or args.allow_anyone)) as listener:
        args.model = open_model(name := args.model, args.results)
        first, *others = _directions(args.model.directions, Direction(args.source_lang, args.target_lang, args.tag))
        args.source_lang, args.target_lang = first.source, first.target
        loaded, served = load_translator(args), []
        for translator in (loaded, *map(loaded.for_direction, others)):
            source, target = translator.languages
            if not source or not target:
                raise InputError(f"{name} does not name its languages. Give --source-lang and --target-lang.")
            if pairs := len(translator.memories.for_tag()):
                log.info(MEMORY_NOTE, source, target, f"{pairs:,}")
            served.append(ServedDirection(source, target, translator.translate_checked))
        serve(Api(served, limits, args.api_key, args.raw), listener, args.allow_anyone)
    return 0


def _directions(trained: list[Direction], wanted: Direction) -> list[Direction]:
    """Return a direction for each pair of languages that the model was trained in, and that the flags leave open."""
    pairs = []
    for direction in trained:
        with suppress(InputError):  # the flags name other languages
            pairs.append(choose_direction([direction], wanted)[:2])
    directions = [Direction(*pair, wanted.tag) for pair in dict.fromkeys(pairs) if all(pair)]
    return directions if len(directions) > 1 else [wanted]


def _parser() -> argparse.ArgumentParser:
    parser = Parser("regraft serve", description="Answer LibreTranslate's /translate and /languages.")
    add_translator_options(parser)
    parser.add_argument("--host", metavar="H", default="127.0.0.1", help="default: %(default)s, for this machine alone")
    parser.add_argument("--port", metavar="N", type=int, default=5000, help="0 takes a free one (default: %(default)s)")
    parser.add_argument(
        "--api-key",
        metavar="KEY",
        default=os.environ.get(KEY_VARIABLE),
        help=f"refuse to translate without it (default: ${KEY_VARIABLE}, which other users cannot see)",
    )
    parser.add_argument("--allow-anyone", action="store_true", help="serve other machines although there is no key")
    parser.add_argument(
        "--max-characters", metavar="N", type=int, default=Limits.characters, help="in a request (default: %(default)s)"
    )
    parser.add_argument(
        "--max-queue", metavar="N", type=int, default=Limits.queue, help="unanswered requests (default: %(default)s)"
    )
    return parser
