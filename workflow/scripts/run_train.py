from regraft.config.schema import MixConfig, TrainConfig
from regraft.workflow.call import Call, Stats, quick_import
from regraft.workflow.catalog import TRAIN
from regraft.workflow.script import main


def run(call: Call) -> Stats:
    with quick_import():
        from regraft.steps.train import train

    return train(
        cfg=TrainConfig(**call.settings["cfg"]),
        seed=call.settings["seed"],
        mix=MixConfig(**call.settings["mix"]),
        weights=call.settings["weights"],
        loss_weights=call.settings["loss_weights"],
        devs=call.settings["devs"],
        remap=call.inputs["remap"],
        tokenize=call.inputs["tokenize"],
        corpus=call.inputs.get("corpus"),
        probe=call.inputs.get("probe"),
        trials=call.inputs.get("trials"),
        start=call.inputs.get("start"),
        parent_remap=call.inputs.get("parent_remap"),
        parent_tokenize=call.inputs.get("parent_tokenize"),
        further=call.inputs_except(*TRAIN.inputs, *TRAIN.optional_inputs),
        folder=call.folder,
        out=call.out,
    )


if __name__ == "__main__":
    main(TRAIN, run)
