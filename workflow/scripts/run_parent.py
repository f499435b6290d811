from regraft.config.schema import NetworkConfig
from regraft.workflow.call import Call, Stats, quick_import
from regraft.workflow.catalog import PARENT
from regraft.workflow.script import main


def run(call: Call) -> Stats:
    with quick_import():
        from regraft.steps.parent import make_parent

    return make_parent(
        hub=call.settings.get("hub"),
        revision=call.settings.get("revision"),
        network=NetworkConfig(**call.settings["network"]) if "network" in call.settings else None,
        translates="translates" in call.settings,
        files=call.files,
        train=call.inputs.get("train"),
        parent=call.inputs.get("parent"),
        corpus=call.inputs.get("corpus"),
        tokenize=call.inputs.get("tokenize"),
        other_steps=call.inputs_except("train", "parent", "corpus", "tokenize"),
        folder=call.folder,
        out=call.out,
    )


if __name__ == "__main__":
    main(PARENT, run)
