from regraft.config.data_schema import SplitConfig
from regraft.config.datasets import DataSet
from regraft.config.schema import CleanConfig
from regraft.workflow.call import Call, Stats, quick_import
from regraft.workflow.catalog import CORPUS
from regraft.workflow.script import main


def run(call: Call) -> Stats:
    with quick_import():
        from regraft.steps.corpus import build_corpus

    return build_corpus(
        cfg=SplitConfig(**call.settings["cfg"]),
        clean=CleanConfig(**call.settings["clean"]),
        sets=[DataSet(**data) for data in call.settings["sets"]],
        reversed_sets=[DataSet(**data) for data in call.settings["reversed_sets"]],
        languages=call.settings["languages"],
        files=call.files,
        fetch=call.inputs.get("fetch"),
        folder=call.folder,
        out=call.out,
    )


if __name__ == "__main__":
    main(CORPUS, run)
