"""`regraft doctor`: says what this machine will do, and whether all is well."""

from regraft.base.errors import gist
from regraft.cli.parser import Parser


def main(arguments: list[str]) -> int:
    description = "Try this machine's devices on a tiny model, offline. The exit status is 1 if a check fails."
    Parser("regraft doctor", description=description).parse_args(arguments)
    try:
        from regraft.workflow.doctor import examine
    except (ImportError, OSError) as error:  # as when torch misses one of CUDA's libraries
        print(f"FAILED A library does not load ({gist(error)}). Install regraft again, into a new environment.")
        return 1

    failed = []
    for finding in examine():
        print(f"{'ok' if finding.is_well else 'FAILED':<7}{finding.subject:<10} {finding.text}", flush=True)
        if not finding.is_well:
            failed.append(finding.subject)
    print(f"Not all is well: {', '.join(failed)}." if failed else "All is well.")
    return int(bool(failed))
