from regraft.config.schema import MixConfig, TrainConfig
from regraft.workflow.call import Call, Stats, quick_import
from regraft.workflow.catalog import TRIALS
from regraft.workflow.script import main


def run(call: Call) -> Stats:
    with quick_import():
        from regraft.steps.trials import trials

    return trials(
        cfg=TrainConfig(**call.settings["cfg"]),
        seed=call.settings["seed"],
        mix=MixConfig(**call.settings["mix"]),
        weights=call.settings["weights"],
        loss_weights=call.settings["loss_weights"],
        remap=call.inputs["remap"],
        tokenize=call.inputs["tokenize"],
        corpus=call.inputs.get("corpus"),
        probe=call.inputs.get("probe"),
        further=call.inputs_except("remap", "tokenize", "corpus", "probe"),
        folder=call.folder,
        out=call.out,
    )


if __name__ == "__main__":
    main(TRIALS, run)
