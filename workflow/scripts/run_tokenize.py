from regraft.config.schema import AugmentConfig, TokenizeConfig
from regraft.workflow.call import Call, Stats, quick_import
from regraft.workflow.catalog import TOKENIZE
from regraft.workflow.script import main


def run(call: Call) -> Stats:
    with quick_import():
        from regraft.steps.tokenize import tokenize

    return tokenize(
        cfg=TokenizeConfig(**call.settings["cfg"]),
        max_dropped=call.settings["max_dropped"],
        skip=call.settings["skip"],
        augment=AugmentConfig(**call.settings["augment"]) if call.settings["augment"] else None,
        corpus=call.inputs["corpus"],
        vocab=call.inputs["vocab"],
        out=call.out,
    )


if __name__ == "__main__":
    main(TOKENIZE, run)
