"""`regraft translate`: translates lines of text with a child."""

import argparse
import logging
import sys
from contextlib import nullcontext

from regraft.cli.arguments import absolute_path
from regraft.config.schema import SEARCH_PRECISIONS
from regraft.formats.text import line_chunks, open_bytes


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("regraft translate", description="Write one translated line for each line read.")
    parser.add_argument("model", metavar="MODEL", help="a child's model folder, or its experiment's folder")
    parser.add_argument(
        "file", metavar="FILE", nargs="?", default="-", help="UTF-8 text, perhaps compressed (default: stdin)"
    )
    parser.add_argument("--beam", metavar="N", type=int, help="default: the model's own")
    parser.add_argument("--precision", choices=SEARCH_PRECISIONS, default="fp32", help="of the search (default: fp32)")
    args = parser.parse_intermixed_args(arguments)
    logging.basicConfig(format="regraft: warning: %(message)s")
    with nullcontext(sys.stdin.buffer) if args.file == "-" else open_bytes(absolute_path(args.file)) as file:
        from regraft.inference.translator import Translator

        translator = Translator(args.model, beam=args.beam, precision=args.precision)
        for lines in line_chunks(file, "stdin" if args.file == "-" else args.file):
            sys.stdout.buffer.write("".join(f"{line}\n" for line in translator.translate(lines)).encode())
            sys.stdout.buffer.flush()
    return 0
