from regraft.config.schema import VocabConfig
from regraft.workflow.call import Call, Stats, quick_import
from regraft.workflow.catalog import VOCAB
from regraft.workflow.script import main


def run(call: Call) -> Stats:
    with quick_import():
        from regraft.steps.vocab import build_vocab

    return build_vocab(
        cfg=VocabConfig(**call.settings["cfg"]),
        prefix=call.settings["prefix"],
        languages=call.settings["languages"],
        lessons=call.settings["lessons"],
        files=call.files,
        corpus=call.inputs["corpus"],
        parent=call.inputs["parent"],
        monolingual=call.inputs.get("monolingual"),
        probe=call.inputs.get("probe"),
        out=call.out,
    )


if __name__ == "__main__":
    main(VOCAB, run)
