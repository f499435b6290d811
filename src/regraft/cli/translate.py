"""`regraft translate`: translates lines of text with a child, or fills a catalogue, table or document."""

import argparse
import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import IO

from regraft.base.errors import InputError
from regraft.base.paths import nearest
from regraft.cli.outputs import check_distinct, whole_file
from regraft.cli.parser import Parser
from regraft.cli.translator_options import add_translator_options, load_translator
from regraft.config.datasets import DataSet, sets_of
from regraft.documents.document import Document, Message
from regraft.documents.kinds import KIND_OF_SUFFIX, LINES, kind_of, open_document
from regraft.documents.review import Review
from regraft.formats.text import OPENERS, line_chunks, open_bytes
from regraft.inference.directions import model_languages
from regraft.realtext.translation import Translation

READING_KEYS = (
    *("format", "encoding", "source_column", "target_column", "where"),
    *("header", "delimiter", "quoting", "skip_bad_rows", "subset"),
)
MESSAGES_AT_ONCE = 500
"""A document's progress is shown, and its failed checks are flagged, after each so many messages."""


def main(arguments: list[str]) -> int:
    args = _parse(arguments)
    logging.basicConfig(format="regraft: warning: %(message)s")
    if args.file and (args.file.is_dir() or not args.file.exists()):
        raise InputError(f"{args.file} is not a file. {nearest(args.file.absolute(), 'Check the path.')}")
    check_distinct(
        {"the input": args.file or sys.stdin.buffer, "the glossary": args.glossary and _path(args.glossary)},
        {"the output": args.output or sys.stdout.buffer, "--confidence": args.confidence},
    )
    data = _reading_keys(args)
    kind = _kind(args, data)
    document = None if kind == LINES else open_document(kind, args.file, replace(data, format=kind))
    review = Review(str(args.file or "stdin"), keeps_all=bool(args.confidence))
    with ExitStack() as files:
        output = files.enter_context(whole_file(args.output))
        ranking = files.enter_context(whole_file(args.confidence)) if args.confidence else None
        if document:
            output.write(document.filled(list(_translate_document(document, args, review))))
        else:
            _translate_lines(args, data, output, review)
        output.flush()
        if ranking:
            ranking.write(review.ranking())
    if document or not args.raw:
        print(f"regraft: {review.summary(document.skipped if document else {})}", file=sys.stderr)
    return 0


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = Parser(
        "regraft translate",
        description="Write one translated line for each line read, or fill what is untranslated in a file.",
    )
    add_translator_options(parser)
    parser.add_argument(
        "file",
        metavar="FILE",
        nargs="?",
        default="-",
        help=f"lines of text, perhaps compressed, or one of {' '.join(KIND_OF_SUFFIX)} (default: lines from stdin)",
    )
    parser.add_argument("overrides", nargs="*", metavar="data.KEY=VALUE", help="how to read it, as for regraft preview")
    parser.add_argument("-o", "--output", metavar="OUT", type=_path, help="default: stdout")
    parser.add_argument("--paragraphs", action="store_true", help="FILE is plain text with blank lines between them")
    parser.add_argument(
        "--confidence", metavar="FILE", type=_path, help="list the translations there as JSON Lines, the worst first"
    )
    args = parser.parse_intermixed_args(arguments)
    if args.file.startswith("data.") and "=" in args.file and not Path(args.file).exists():
        args.file, args.overrides = "-", [args.file, *args.overrides]
    args.file = _path(args.file)
    return args


def _path(text: str) -> Path | None:
    return None if text == "-" else Path(text).expanduser()


def _reading_keys(args: argparse.Namespace) -> DataSet:
    data = DataSet(key="data.train")
    for override in args.overrides:
        if "=" not in override:
            raise InputError(f"{override}: translate takes one FILE. Name the file to write with -o.")
        if override.partition("=")[0].split(".")[:2] not in (["data", key] for key in READING_KEYS):
            raise InputError(f"{override}: translate takes only the keys data.{', data.'.join(READING_KEYS)}.")
    if args.overrides:
        from regraft.config.compose import compose  # slow, and most files need no key

        stand_ins = {"data.train": "FILE", "data.source_lang": "src", "data.target_lang": "tgt"}
        [data] = sets_of(compose(args.overrides, stand_ins).data)
    source, target = model_languages(args.model, args.source_lang, args.target_lang, args.tag)
    return replace(data, path=str(args.file), source_lang=source, target_lang=target)


def _kind(args: argparse.Namespace, data: DataSet) -> str:
    """Return the kind of the input. Refuse an output whose name promises another."""
    kind = "paragraphs" if args.paragraphs else data.format
    if args.file:
        kind = kind_of(args.file, replace(data, format=kind))
    elif (kind := kind or LINES) != LINES:
        raise InputError(f"Only lines can come from stdin, and not {kind}. Name the file.")
    suffix = args.output.suffix.lower() if args.output else ""
    is_renamed = not args.file or suffix != args.file.suffix.lower()
    if suffix in OPENERS or (is_renamed and KIND_OF_SUFFIX.get(suffix, kind) != kind):
        raise InputError(f"{args.output}: the output will be {kind}, as the input is, and not {suffix}. Rename it.")
    if kind == "xlsx" and not args.output and sys.stdout.isatty():
        raise InputError("A workbook cannot be shown in a terminal. Name the file to write with -o.")
    return kind


def _translate_lines(args: argparse.Namespace, data: DataSet, output: IO[bytes], review: Review) -> None:
    def chunks() -> Iterator[list[str]]:
        with open_bytes(args.file) if args.file else nullcontext(sys.stdin.buffer) as file:
            yield from line_chunks(file, str(args.file or "stdin"), data)

    if args.file and args.file.is_file():
        for _ in chunks():  # a bad file is refused before the model loads
            pass
    translator, lines_done = load_translator(args), 0
    for chunk in chunks():
        lines = [" ".join(line.splitlines()) for line in chunk]
        if args.raw and not args.confidence:
            texts = translator.translate(chunk)
        else:
            translations = translator.translate_checked([line if line.strip() else "" for line in lines])
            for number, (line, translation) in enumerate(zip(lines, translations, strict=True), lines_done + 1):
                review.add(Message(number, line), translation)
            texts = [translation.text for translation in translations]
        lines_done += len(lines)
        output.write("".join(f"{text}\n" for text in texts).encode())
        output.flush()


def _translate_document(document: Document, args: argparse.Namespace, review: Review) -> Iterator[Translation]:
    # These are imported here, so that lines start sooner.
    from tqdm.contrib.logging import tqdm_logging_redirect  # type: ignore[import-untyped]

    from regraft.documents.filling import translate_messages
    from regraft.formats.reading import warn_of_keys

    if not (messages := document.messages):
        return
    warn_of_keys(args.file, "sources", [message.text for message in messages])
    translator = load_translator(args)
    with tqdm_logging_redirect(total=len(messages), unit=" messages", leave=False, disable=None) as progress:
        for start in range(0, len(messages), MESSAGES_AT_ONCE):
            batch = messages[start : start + MESSAGES_AT_ONCE]
            for message, translation in zip(
                batch, translate_messages(batch, translator.translate_checked), strict=True
            ):
                review.add(message, translation)
                yield translation
            progress.update(len(batch))
