from regraft.config.datasets import DataSet
from regraft.config.schema import CleanConfig
from regraft.workflow.call import Call, Stats, quick_import
from regraft.workflow.catalog import MONOLINGUAL
from regraft.workflow.script import main


def run(call: Call) -> Stats:
    with quick_import():
        from regraft.steps.monolingual import read_monolingual

    return read_monolingual(
        texts=[DataSet(**data) for data in call.settings["texts"]],
        clean=CleanConfig(**call.settings["clean"]),
        split_seed=call.settings["split_seed"],
        files=call.files,
        corpus=call.inputs["corpus"],
        out=call.out,
    )


if __name__ == "__main__":
    main(MONOLINGUAL, run)
