"""The `regraft` command. Each subcommand imports its own code, so that `run` starts without torch."""

import argparse
import json
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path

from regraft.base.errors import InputError, in_plain_words, reasons, suggest
from regraft.cli import results
from regraft.config.compose import compose
from regraft.config.data_schema import HUB, SPLITS, DataConfig
from regraft.config.datasets import sets_of
from regraft.config.schema import SEARCH_PRECISIONS
from regraft.config.sweeps import compose_sweep
from regraft.formats.text import line_chunks, open_bytes
from regraft.parents.files import hub_snapshot, model_files
from regraft.workflow.launcher import launch

RUN_EXAMPLES = """\
examples:
  regraft run
  regraft run --train data/train data.source_lang=en data.target_lang=cs train.epochs=1
  regraft run train.lr=0.005,0.01 seed=1,2
  regraft run --config-dir configs experiment=mine -- --cores 4

A data PATH is a file (TSV, CSV, xlsx, JSON, Parquet, TMX, XLIFF or PO), the stem of two
line-aligned files (train for train.en and train.cs), a saved Hugging Face data set, or
hf:NAME. Arguments after -- go to Snakemake.
"""


def main(argv: Sequence[str] | None = None) -> int:
    commands = {
        "run": _run,
        "list": results.list_experiments,
        "compare": results.compare,
        "free": results.free,
        "preview": _preview,
        "score": _score,
        "translate": _translate,
        "update-vocab": _update_vocab,
    }
    parser = argparse.ArgumentParser("regraft", description="Move a translation model to a new language or domain.")
    parser.add_argument("--version", action="version", version=version("regraft"))
    parser.add_argument("command", choices=commands, help="run trains a child; COMMAND --help says more of each")
    arguments = list(sys.argv[1:] if argv is None else argv)
    command = parser.parse_args(arguments[:1]).command
    try:
        return commands[command](arguments[1:])
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError) as error:
        print(f"regraft: error: {in_plain_words(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        advice = " The same command goes on from the last checkpoint." if command == "run" else ""
        print(f"\nregraft: interrupted.{advice}", file=sys.stderr)
        return 130


def _run(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "regraft run",
        description="Train and score a child model. Without data or an experiment, run the example.",
        epilog=RUN_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="a config key or group to set")
    parser.add_argument("--train", metavar="PATH", type=_data_path, help="the training pairs")
    parser.add_argument("--dev", metavar="PATH", type=_data_path, help="the dev pairs (default: split off)")
    parser.add_argument("--test", metavar="PATH", type=_data_path, help="the test pairs (default: split off)")
    parser.add_argument("--parent", metavar="MODEL", help="a folder or hub name (default: google-t5/t5-small)")
    parser.add_argument("--results", metavar="DIR", type=_path, default="results", help="default: results")
    parser.add_argument("--config-dir", metavar="DIR", type=_path, help="a folder of your own config groups")
    parser.add_argument("--slurm", action="store_true", help="run each step as a job on a Slurm cluster")
    parser.add_argument("-n", "--dry-run", action="store_true", help="list the steps that would run")
    end = arguments.index("--") if "--" in arguments else len(arguments)
    args, unknown = parser.parse_known_intermixed_args(arguments[:end])
    if unknown:
        names = [f"--{name.replace('_', '-')}" for name in vars(args)]
        raise InputError(
            f"{unknown[0]} is not a flag. {suggest(unknown[0], names, 'Flags for Snakemake go after --.')}"
        )
    given = {f"data.{split}": getattr(args, split) for split in SPLITS} | {"parent.model": args.parent}
    configs = compose_sweep(
        args.overrides, {key: str(value) for key, value in given.items() if value is not None}, args.config_dir
    )
    return launch(configs, args.results, args.config_dir, args.dry_run, args.slurm, arguments[end + 1 :])


def _preview(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("regraft preview", description="Print a file's pairs as they are read, uncleaned.")
    _, data = _parse_with_set(parser, arguments)
    from regraft.cli.preview import preview

    preview(sets_of(data)[0], data.root)
    return 0


def _score(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("regraft score", description="Give a model's loss on a data set, piece by piece.")
    parser.add_argument("model", metavar="MODEL", help="an experiment's folder, a model's folder, or a name on the hub")
    parser.add_argument("--prefix", metavar="TEXT", help="put before each source (default: the model's own)")
    parser.add_argument("--pieces", metavar="N", type=int, default=10, help="to show of each origin (default: 10)")
    parser.add_argument("--json", action="store_true", help="print all figures and all pieces as JSON")
    parser.add_argument("--max-tokens", metavar="N", type=int, default=2048, help="at once (default: 2048)")
    args, data = _parse_with_set(parser, arguments)
    folder = _path(args.model) / "model" if (_path(args.model) / "model").is_dir() else _path(args.model)
    if not model_files(str(folder) if folder.exists() else args.model, key="MODEL"):
        folder = hub_snapshot(args.model, None)
    from regraft.cli.preview import opened

    with opened(sets_of(data)[0], data.root) as (own, entries):
        from regraft.inference.piece_loss import as_table, score_model

        scores = score_model(folder, own, entries, args.prefix, max(1, args.max_tokens))
    print(f"{scores['pairs']:,} pairs{reasons(scores['skipped'])}", file=sys.stderr)
    print(json.dumps({"format": 1} | scores, indent=2) if args.json else as_table(scores, args.pieces))
    return 0


def _parse_with_set(parser: argparse.ArgumentParser, arguments: list[str]) -> tuple[argparse.Namespace, DataConfig]:
    parser.add_argument("file", metavar="FILE", type=_data_path, help="a data path, as for regraft run")
    parser.add_argument("overrides", nargs="*", metavar="data.KEY=VALUE", help="how to read it")
    parser.add_argument("--source-lang", metavar="L")
    parser.add_argument("--target-lang", metavar="L")
    args = parser.parse_intermixed_args(arguments)
    flags = {"data.train": args.file, "data.source_lang": args.source_lang, "data.target_lang": args.target_lang}
    logging.basicConfig(format="regraft: %(message)s")
    logging.getLogger("regraft").setLevel(logging.INFO)
    return args, compose(args.overrides, {key: value for key, value in flags.items() if value}).data


def _translate(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("regraft translate", description="Write one translated line for each line read.")
    parser.add_argument("model", metavar="MODEL", help="a child's model folder, or its experiment's folder")
    parser.add_argument(
        "file", metavar="FILE", nargs="?", default="-", help="UTF-8 text, perhaps compressed (default: stdin)"
    )
    parser.add_argument("--beam", metavar="N", type=int, help="default: the model's own")
    parser.add_argument("--precision", choices=SEARCH_PRECISIONS, default="fp32", help="of the search (default: fp32)")
    args = parser.parse_intermixed_args(arguments)
    logging.basicConfig(format="regraft: warning: %(message)s")
    with nullcontext(sys.stdin.buffer) if args.file == "-" else open_bytes(_path(args.file)) as file:
        from regraft.inference.translator import Translator

        translator = Translator(args.model, beam=args.beam, precision=args.precision)
        for lines in line_chunks(file, "stdin" if args.file == "-" else args.file):
            sys.stdout.buffer.write("".join(f"{line}\n" for line in translator.translate(lines)).encode())
            sys.stdout.buffer.flush()
    return 0


def _update_vocab(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "regraft update-vocab",
        description="Rewrite a model for other vocabularies, without training.",
        epilog="A FILE has a token on each line, or is a SentencePiece .model.",
    )
    parser.add_argument("--model_dir", metavar="DIR", type=_path, required=True, help="the model, with its tokenizer")
    parser.add_argument("--output_dir", metavar="DIR", type=_path, required=True, help="a new folder")
    for short, side in (("src", "source"), ("tgt", "target")):
        parser.add_argument(f"--{short}_vocab", metavar="FILE", type=_path, help=f"the old {side} vocabulary, to check")
        parser.add_argument(f"--new_{short}_vocab", metavar="FILE", type=_path, help=f"the new {side} vocabulary")
    parser.add_argument("--mode", choices=["merge", "replace"], default="merge", help="default: merge")
    inits = ["subword", "mean", "random", "zeros"]
    parser.add_argument("--init", choices=inits, default="subword", help="how new rows start (default: subword)")
    args = parser.parse_args(arguments)
    old, new = (
        {side: path for side, path in {"source": source, "target": target}.items() if path}
        for source, target in ((args.src_vocab, args.tgt_vocab), (args.new_src_vocab, args.new_tgt_vocab))
    )
    from regraft.steps.update_vocab import update_vocab

    for file, rows in update_vocab(args.model_dir, args.output_dir, old, new, args.mode, args.init).items():
        print(f"{args.output_dir / file}: kept {rows['kept']}, added {rows['added']}, dropped {rows['dropped']}")
    return 0


def _data_path(text: str) -> str:
    return text if text.startswith(HUB) else str(_path(text))


def _path(text: str) -> Path:
    return Path(text).expanduser().absolute()
