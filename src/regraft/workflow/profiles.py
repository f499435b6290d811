"""Puts regraft's Snakemake profiles beneath the site's."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from regraft import PIPELINE


def with_profiles(names: Sequence[str], flags: Sequence[str], temporary: Path) -> list[str]:
    """Return the user's `flags` with the named profiles before them. Of several profiles, the last one wins.

    The profiles are copied to the `temporary` folder, because Snakemake ignores one that has brackets in its path.
    """
    profiles = [str(shutil.copytree(PIPELINE / "profiles" / name, temporary / name)) for name in names]
    flags = [part for flag in flags for part in (flag.split("=", 1) if flag.startswith("--profile=") else [flag])]
    if "--profile" not in flags:
        # Snakemake ignores this variable once any profile is named.
        profiles += filter(None, [os.environ.get("SNAKEMAKE_PROFILE")])
    elif flags[(place := flags.index("--profile")) + 1 :][:1] == ["none"]:
        del flags[place : place + 2]
    return [*(f"--profile={profile}" for profile in profiles if profile != "none"), "--workflow-profile=none", *flags]
