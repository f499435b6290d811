"""What the rules need under `--sdm conda`."""

import uuid
from pathlib import Path

import yaml

from regraft import PACKAGE, PIPELINE
from regraft.base.storage import write_text


def write_environment(folder: Path) -> Path:
    """Return the environment's file. With `folder` on its path, that environment imports this very regraft.

    Snakemake copies the file away from `requirements.txt`, and makes a new environment only when the file changes.
    So the pins are written into it.
    """
    environment = yaml.safe_load((PIPELINE / "envs" / "conda.yaml").read_bytes())
    pins = (PIPELINE / "envs" / "requirements.txt").read_text().splitlines()
    environment["dependencies"][-1]["pip"] = [pin for pin in pins if not pin.startswith("#")]
    write_text(folder / "environment.yaml", yaml.safe_dump(environment))
    link = folder / f".{uuid.uuid4().hex}"
    link.symlink_to(PACKAGE)
    link.replace(folder / "regraft")
    return folder / "environment.yaml"
