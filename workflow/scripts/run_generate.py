from regraft.config.schema import CleanConfig, GenerateConfig
from regraft.workflow.call import Call, Stats, quick_import
from regraft.workflow.catalog import GENERATE
from regraft.workflow.script import main


def run(call: Call) -> Stats:
    with quick_import():
        from regraft.steps.generate import generate

    return generate(
        cfg=GenerateConfig(**call.settings["cfg"]),
        clean=CleanConfig(**call.settings["clean"]),
        languages=call.settings["languages"],
        backwards=call.settings["backwards"],
        prefix=call.settings["prefix"],
        tag=call.settings["tag"],
        corpus=call.inputs["corpus"],
        model=call.inputs["model"],
        monolingual=call.inputs.get("monolingual"),
        folder=call.folder,
        out=call.out,
    )


if __name__ == "__main__":
    main(GENERATE, run)
