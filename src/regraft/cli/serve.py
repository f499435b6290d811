"""`regraft serve`: answers LibreTranslate's API with a child."""

import argparse
import os
from importlib.util import find_spec

from regraft.base.errors import InputError
from regraft.cli.arguments import show_log
from regraft.cli.parser import Parser
from regraft.cli.translator_options import add_translator_options, load_translator
from regraft.serving.limits import Limits

KEY_VARIABLE = "REGRAFT_API_KEY"
EXTRA_MODULES = ("starlette", "hypercorn", "python_multipart")


def main(arguments: list[str]) -> int:
    args = _parser().parse_args(arguments)
    if not all(map(find_spec, EXTRA_MODULES)):
        raise InputError('serve needs an extra. Run: pip install "regraft[serve]", or ".[serve]" in a checkout')
    if args.api_key == "":  # an unset shell variable must not open the server to all
        raise InputError(f"The API key is empty. Give one, or leave out --api-key and {KEY_VARIABLE}.")
    limits = Limits(args.max_characters, args.max_queue)
    from regraft.serving.api import Api
    from regraft.serving.server import listen, serve

    show_log()
    with listen(args.host, args.port, may_be_public=bool(args.api_key or args.allow_anyone)) as listener:
        translator = load_translator(args)
        source, target = translator.languages
        if not source or not target:
            raise InputError(f"{args.model} does not name its languages. Give --source-lang and --target-lang.")
        api = Api(translator.translate_checked, source, target, limits, args.api_key, args.raw)
        serve(api, listener, args.allow_anyone)
    return 0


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
