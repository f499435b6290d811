from regraft.config.schema import EvaluateConfig
from regraft.workflow.call import Call, Stats, quick_import
from regraft.workflow.catalog import EVALUATE
from regraft.workflow.script import main


def run(call: Call) -> Stats:
    with quick_import():
        from regraft.steps.evaluate import evaluate

    return evaluate(
        cfg=EvaluateConfig(**call.settings["cfg"]),
        files=call.files,
        corpus=call.inputs["corpus"],
        tokenize=call.inputs["tokenize"],
        train=call.inputs.get("train"),
        remap=call.inputs.get("remap"),
        probe=call.inputs.get("probe"),
        out=call.out,
    )


if __name__ == "__main__":
    main(EVALUATE, run)
