from regraft.config.datasets import DataSet
from regraft.config.schema import FetchConfig
from regraft.workflow.call import Call, Stats, quick_import
from regraft.workflow.catalog import FETCH
from regraft.workflow.script import main


def run(call: Call) -> Stats:
    with quick_import():
        from regraft.steps.fetch import fetch

    return fetch(
        cfg=FetchConfig(**call.settings["cfg"]) if call.settings["cfg"] else None,
        hub=[DataSet(**data) for data in call.settings["hub"]],
        out=call.out,
    )


if __name__ == "__main__":
    main(FETCH, run)
