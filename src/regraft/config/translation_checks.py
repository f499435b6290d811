"""Refuses keys of translation that contradict each other, or that lack another."""

from operator import attrgetter

from regraft.base.errors import InputError
from regraft.config.datasets import check_set, check_sets, sets_of
from regraft.config.directions import back_translation_rounds
from regraft.config.schema import USUAL_PIECES, Config, VocabConfig

NEEDS = {
    "train.freeze_steps": "train.freeze",
    "train.lora_layers": "train.lora_rank",
    "backtranslate.model": "data.monolingual",
    "backtranslate.prefix": "backtranslate.model",
    "distill.prefix": "distill.teacher",
    "tune.lr": "tune.epochs",
}
"""The keys that do nothing without another."""


def check_translation(config: Config, needs_data: bool) -> None:
    fetched = all(vars(config.fetch).values())
    if config.data.train or config.data.corpora or fetched:
        check_sets(config.data, fetched)
    elif needs_data:
        raise InputError("There are no training pairs. Name them with --train PATH, or choose an experiment=NAME.")
    elif config.data.source_lang and config.data.target_lang:
        for data in sets_of(config.data):
            check_set(data)
    for key, needs in NEEDS.items():
        if attrgetter(key)(config) and not attrgetter(needs)(config):
            raise InputError(f"{key} does nothing without {needs}. Set that too.")
    _check_generation(config, fetched)
    _check_minutes(config)
    _check_parent(config)
    _check_vocab(config.vocab)


def _check_generation(config: Config, fetched: bool) -> None:
    if not config.distill.real_pairs and not config.distill.teacher:
        raise InputError("A student needs a teacher. Name an experiment, a folder or a hub model in distill.teacher.")
    if config.tune.epochs:
        languages = config.data.source_lang, config.data.target_lang
        corpora = [data for data in sets_of(config.data, fetched) if data.is_trained_on]
        if corpora and all(data.languages != languages for data in corpora):
            raise InputError("tune.epochs: no corpus is from {} to {}. Add one, or unset it.".format(*languages))


def _check_minutes(config: Config) -> None:
    """Several trainings would each get a number of updates, and a published config has room for one."""
    trains_to_back_translate = back_translation_rounds(config) > bool(config.backtranslate.model)
    if config.train.minutes and config.train.max_steps is None and (config.tune.epochs or trains_to_back_translate):
        cause = "tune.epochs" if config.tune.epochs else "back-translation"
        raise InputError(f"train.minutes is for one training, and {cause} makes several. Set train.epochs instead.")


def _check_parent(config: Config) -> None:
    parent, network = config.parent, config.network
    if not (parent.model or parent.experiment or network.layers or config.distill.teacher):
        raise InputError("There is no parent. Name one with --parent MODEL, or choose parent=scratch_tiny.")
    if parent.inherit and not parent.experiment:
        raise InputError("parent.inherit needs a finished run to inherit from. Name it with parent.experiment=NAME.")
    if not network.layers:
        return
    if parent.model or parent.experiment:
        raise InputError("A new network has no parent.model or parent.experiment. Choose one kind of parent.")
    if network.width % network.heads or network.width % 2:
        raise InputError(f"network.width={network.width} must be even, and a multiple of network.heads.")
    if config.vocab.mode not in (None, "replace") or config.vocab.side != "both":
        raise InputError("A new network has no vocabulary to keep. Use vocab.mode=replace and vocab.side=both.")


def _check_vocab(vocab: VocabConfig) -> None:
    for key, side in {"file": vocab.side, "source_file": "source", "target_file": "target"}.items():
        if getattr(vocab, key) and (vocab.mode in ("keep", "trim") or vocab.side not in ("both", side)):
            raise InputError(f"vocab.{key} is not read where that side is kept or trimmed. Use replace or merge.")
    extra = len(vocab.extra_tokens.split())
    size = vocab.size or USUAL_PIECES
    if vocab.mode not in ("keep", "trim") and size < 280 + 2 * extra:
        raise InputError(f"vocab.size={size} leaves no room beside {extra} extra tokens. Raise it.")
