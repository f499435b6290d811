"""`regraft align`: makes sentence pairs of two translated documents, or of two folders of them."""

import argparse
import json
import logging
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from regraft.base.errors import InputError
from regraft.base.paths import nearest
from regraft.base.records import Record
from regraft.cli.arguments import data_path, show_log
from regraft.cli.outputs import check_distinct, refuse_to_replace, whole_file
from regraft.cli.parser import Parser
from regraft.cli.preview import ESCAPES, opened
from regraft.config.compose import compose_translation
from regraft.config.data_schema import is_encoding
from regraft.config.datasets import sets_of
from regraft.config.read_options import ReadOptions
from regraft.corpus.edits import edited
from regraft.parallel.aligner import Alignment, Texts, align_documents
from regraft.parallel.reading import Sentence, joined, paired_files, read_sentences

MOST_KNOWN_PAIRS = 50_000
NAMED_FILES = 3

Document = tuple[list[Sentence], list[Sentence]]

log = logging.getLogger(__name__)


def main(arguments: list[str]) -> int:
    args = _parse(arguments)
    show_log()
    languages = args.source_lang, args.target_lang
    files = _files(args.source, args.target, languages)
    inputs = {
        "a document": [path for pair in files for path in pair],
        "--train": [Path(args.train)] if args.train else [],
    }
    check_distinct(inputs, {"the output": args.output})
    if not args.overwrite:
        refuse_to_replace(args.output)
    with whole_file(args.output) as output:
        documents = _read(files, languages, args)
        texts = [
            ([each.text for each in sources], [each.text for each in targets])
            for sources, targets in documents.values()
        ]
        alignments = align_documents(texts, _known_pairs(args.train, languages))
        _report(documents, alignments)
        for (paths, document), alignment in zip(documents.items(), alignments, strict=True):
            name = {"file": paths[0].relative_to(args.source).as_posix()} if args.source.is_dir() else {}
            for record in _records(document, alignment):
                line = json.dumps(record | name, ensure_ascii=False).translate(ESCAPES)
                output.write(f"{line}\n".encode(errors="replace"))
    return 0


def _parse(arguments: list[str]) -> argparse.Namespace:
    def path(text: str) -> Path:
        return Path(text).expanduser()

    parser = Parser("regraft align", description="Make sentence pairs of documents that translate each other.")
    parser.add_argument("source", metavar="SOURCE", type=path, help="plain text, Markdown or HTML, or a folder of such")
    parser.add_argument("target", metavar="TARGET", type=path, help="its translation, or a folder with the same names")
    parser.add_argument("--source-lang", metavar="L", required=True)
    parser.add_argument("--target-lang", metavar="L", required=True)
    parser.add_argument("--sentences", action="store_true", help="each line is one sentence already")
    parser.add_argument("--train", metavar="PAIRS", type=data_path, help="pairs to learn word translations from too")
    parser.add_argument("--encoding", help="of text without a byte-order mark; default: UTF-8")
    parser.add_argument("-o", "--output", metavar="OUT.jsonl", type=path, required=True)
    parser.add_argument("--overwrite", action="store_true", help="replace OUT if it exists")
    args = parser.parse_args(arguments)
    if args.encoding and not is_encoding(args.encoding):
        raise InputError(f"--encoding: {args.encoding} is unknown. Name one such as cp1252 or utf-16.")
    return args


def _files(source: Path, target: Path, languages: Sequence[str]) -> list[tuple[Path, Path]]:
    for path in (path for path in (source, target) if not path.exists()):
        raise InputError(f"There is no {path}. {nearest(path, 'Check the name.')}")
    if source.is_dir() != target.is_dir() or (not source.is_dir() and source.samefile(target)):
        raise InputError("Give two different files, or two folders.")
    if not source.is_dir():
        return [(source, target)]
    pairs, alone = paired_files((source, target), languages)
    if not pairs:
        raise InputError(f"No document in {source} has one of its name in {target}. Give translations the same names.")
    if alone:
        log.warning("Files without a partner, which are left out: %d, such as %s.", len(alone), _some(alone))
    return pairs


def _read(
    files: Sequence[tuple[Path, Path]], languages: Sequence[str], args: argparse.Namespace
) -> dict[tuple[Path, Path], Document]:
    data, documents = _Options(encoding=args.encoding), {}
    for paths in files:
        sources, targets = (read_sentences(paths[side], data, languages[side], args.sentences) for side in (0, 1))
        if not (sources and targets):
            log.warning("%s has no text, and is left out with its partner.", paths[bool(sources)])
        elif [each.text for each in sources] == [each.text for each in targets]:
            log.warning("%s is an untranslated copy, and is left out.", paths[1])
        else:
            documents[paths] = sources, targets
    if not documents:
        raise InputError("There is nothing to align. Give documents and their translations.")
    return documents


class _Options(ReadOptions):
    def option(self, name: str) -> str:
        return f"--{name}"


def _known_pairs(path: str | None, languages: Sequence[str]) -> Texts:
    if not path:
        return (), ()
    flags = {"data.train": path, "data.source_lang": languages[0], "data.target_lang": languages[1]}
    with opened(sets_of(compose_translation([], flags).data)[0], None) as (data, entries):
        usable = (each for each in edited(entries, data) if each.source and each.target and not each.skipped)
        pairs = list(islice(usable, MOST_KNOWN_PAIRS))
    if not pairs:
        raise InputError(f"--train: no pairs in {path}. Look at it with regraft preview.")
    log.info("learning from the first %s pairs of %s too", f"{len(pairs):,}", Path(path).name)
    return [each.source for each in pairs], [each.target for each in pairs]


def _report(documents: dict[tuple[Path, Path], Document], alignments: Sequence[Alignment]) -> None:
    """Count what is left out, and refuse to write no pairs."""
    if unrelated := [paths for paths, found in zip(documents, alignments, strict=True) if not len(found.links)]:
        problem = f"{_some([f'{source} and {target}' for source, target in unrelated])} seem to be no translations"
        if len(unrelated) == len(documents):
            raise InputError(f"{problem} of each other. If they are, give some pairs as --train, or longer documents.")
        log.warning("%s of each other. Such documents, which are left out: %d.", problem, len(unrelated))
    left_out = []
    for side in 0, 1:
        total = sum(len(document[side]) for document in documents.values())
        linked = sum(int((found.links[:, 2 * side + 1] - found.links[:, 2 * side]).sum()) for found in alignments)
        left_out.append(f"{total - linked:,} of {total:,}")
    pairs = sum(len(found.links) for found in alignments)
    log.info("%s pairs; without a partner are %s source sentences and %s target sentences", f"{pairs:,}", *left_out)


def _records(document: Document, alignment: Alignment) -> Iterator[Record]:
    for link, score in zip(alignment.links.tolist(), alignment.scores.tolist(), strict=True):
        sides = {"source": document[0][link[0] : link[1]], "target": document[1][link[2] : link[3]]}
        texts = {side: joined([each.text for each in sentences]) for side, sentences in sides.items()}
        lines = {f"{side}_lines": sorted({n for each in found for n in each.lines}) for side, found in sides.items()}
        yield {**texts, "score": round(score, 3), **lines}


def _some(names: Sequence[object]) -> str:
    return "; ".join(map(str, names[:NAMED_FILES]))
