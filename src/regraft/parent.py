"""The `parent` step: a copy of the parent that later steps can trust, in safetensors and fp32."""

import logging
from fnmatch import filter as matching
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

from regraft.errors import InputError
from regraft.locate import SIDE_FILES, WEIGHTS, hub_errors, model_files
from regraft.models import load_model, save_model
from regraft.storage import Record, files_in
from regraft.tokenizer import load_tokenizer

log = logging.getLogger(__name__)


def copy_parent(
    out: Path, hub: str | None = None, revision: str | None = None, files: dict[str, Path] | None = None
) -> Record:
    """From the hub by name, or else from the `files` of a folder."""
    folder = (files or model_files(str(_download(str(hub), revision))))["config.json"].parent
    name = hub or str(folder)
    try:
        model, tokenizer = load_model(folder), load_tokenizer(folder)
    except InputError:
        raise
    except Exception as error:  # each file's parser has errors of its own
        reason = str(error).strip().partition("\n")[0].partition(". ")[0]
        raise InputError(f"{name} does not load ({type(error).__name__}: {reason}). Copy or save it again.") from None
    if len(tokenizer) > model.config.vocab_size:
        raise InputError(
            f"{name}: the tokenizer has {len(tokenizer):,} pieces, and the model only {model.config.vocab_size:,} "
            "rows. Use the tokenizer that the model was trained with."
        )
    if getattr(model.config, "decoder_start_token_id", None) is None:
        model.config.decoder_start_token_id = tokenizer.pad_token_id
    # The parent's decoding habits are not the child's, and need not even be valid.
    model.generation_config = type(model.generation_config)()
    save_model(model, out / "model")
    tokenizer.save_pretrained(out / "model")
    log.info("%s has %s weights and %s pieces", name, f"{model.num_parameters():,}", f"{len(tokenizer):,}")
    return {"model": name, "revision": folder.name if hub else None, "weights": model.num_parameters()}


def _download(name: str, revision: str | None) -> Path:
    """The snapshot's folder in the hub's cache, which is named after its commit."""
    log.info("fetching %s", name)
    disable_progress_bars()
    with hub_errors(name):
        for weights in WEIGHTS:
            folder = Path(snapshot_download(name, revision=revision, allow_patterns=[*SIDE_FILES, weights]))
            if matching(files_in(folder), weights):
                break
    return folder
