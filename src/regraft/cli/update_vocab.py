"""`regraft update-vocab`: the remapping alone."""

from regraft.cli.arguments import absolute_path
from regraft.cli.parser import Parser


def main(arguments: list[str]) -> int:
    parser = Parser(
        "regraft update-vocab",
        description="Rewrite a model for other vocabularies, without training. A CTranslate2 model is imported.",
        epilog="A FILE has a token on each line, or is a SentencePiece .model.",
    )
    parser.add_argument(
        "--model_dir",
        metavar="DIR",
        type=absolute_path,
        required=True,
        help="a transformers model with its tokenizer, a CTranslate2 folder, or an .argosmodel",
    )
    parser.add_argument("--output_dir", metavar="DIR", type=absolute_path, required=True, help="a new folder")
    for short, side in (("src", "source"), ("tgt", "target")):
        parser.add_argument(
            f"--{short}_vocab", metavar="FILE", type=absolute_path, help=f"the old {side} vocabulary, to check"
        )
        parser.add_argument(
            f"--new_{short}_vocab", metavar="FILE", type=absolute_path, help=f"the new {side} vocabulary"
        )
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
