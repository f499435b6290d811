"""The arguments that several commands share."""

import argparse
import logging
from pathlib import Path

from regraft.cli.parser import Parser
from regraft.config.compose import compose_translation
from regraft.config.data_schema import HUB, DataConfig
from regraft.config.overrides import check_repeats


def data_path(text: str) -> str:
    return text if text.startswith(HUB) else str(absolute_path(text))


def absolute_path(text: str) -> Path:
    return Path(text).expanduser().absolute()


def results_parser(command: str, description: str) -> argparse.ArgumentParser:
    parser = Parser(f"regraft {command}", description=description)
    parser.add_argument(
        "--results",
        metavar="DIR",
        type=lambda text: Path(text).expanduser(),
        default="results",
        help="default: results",
    )
    return parser


def add_set_arguments(parser: argparse.ArgumentParser, keys: str, meaning: str) -> None:
    parser.add_argument("file", metavar="FILE", type=data_path, help="a data path, as for regraft run")
    parser.add_argument("overrides", nargs="*", metavar=keys, help=meaning)


def parse_with_set(parser: argparse.ArgumentParser, arguments: list[str]) -> tuple[argparse.Namespace, DataConfig]:
    add_set_arguments(parser, "data.KEY=VALUE", "how to read it")
    parser.add_argument("--source-lang", metavar="L")
    parser.add_argument("--target-lang", metavar="L")
    args = parser.parse_intermixed_args(arguments)
    flags = {"data.train": args.file, "data.source_lang": args.source_lang, "data.target_lang": args.target_lang}
    flags = {key: value for key, value in flags.items() if value}
    check_repeats(args.overrides, flags)
    show_log()
    return args, compose_translation(args.overrides, flags).data


def show_log() -> None:
    logging.basicConfig(format="regraft: %(message)s")
    logging.getLogger("regraft").setLevel(logging.INFO)
