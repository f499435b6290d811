"""On PYTHONPATH, this has Snakemake ask Slurm for its jobs' states twice a second.

The plugin waits ten seconds longer each time that no job has finished, and has no setting against that. So a job of 13
seconds would hold up the next one for 33.
"""

import sys

if "snakemake" in sys.orig_argv:
    import asyncio

    from snakemake_interface_executor_plugins.executors.remote import RemoteExecutor

    RemoteExecutor.sleep = lambda _: asyncio.sleep(0.5)
