"""Puts regraft's Snakemake profiles beneath the site's."""

import argparse
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from regraft import PIPELINE


def with_profiles(names: Sequence[str], flags: Sequence[str], temporary: Path) -> list[str]:
    """Return the user's `flags` with the named profiles before them. Of several profiles, the last one wins.

    The profiles are copied to the `temporary` folder, because Snakemake ignores one that has brackets in its path.
    """
    ours = [str(shutil.copytree(PIPELINE / "profiles" / name, temporary / name)) for name in names]
    parser = argparse.ArgumentParser("regraft run --", add_help=False, allow_abbrev=False)
    parser.add_argument("--profile", action="append")
    named, other_flags = parser.parse_known_args(flags)
    # Snakemake ignores this variable once any profile is named.
    sites = [name for name in named.profile or [os.environ.get("SNAKEMAKE_PROFILE")] if name and name != "none"]
    # A cluster job's threads must not be limited by the cores of this machine.
    cores = [] if sites or "slurm" in names else ["--cores=all"]
    return [*(f"--profile={profile}" for profile in (*ours, *sites)), "--workflow-profile=none", *cores, *other_flags]
