"""The options of every job that say how to start and how to report."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

MASTER = re.compile(r"local(\[(\*|[1-9]\d*)(, *\d+)?\])?|local-cluster\[.+\]|yarn|\w+://.+")
COMMON_OPTIONS: dict[str, dict[str, Any]] = {
    "--master": {
        "metavar": "URL",
        "help": "run on Spark, with this master (default: Spark only where the job needs it)",
    },
    "--json": {"action": "store_true", "help": "print the result as JSON"},
    "--result-file": {
        "metavar": "PATH",
        "help": "write the exit status, message and result there as JSON, also on failure",
    },
    "--verbose": {"action": "store_true", "help": "show Spark's warnings, and error traces"},
}
_WITHOUT_A_JOB = {"-h", "--help", "--version"}


@dataclass(frozen=True)
class CommonOptions:
    job: str | None
    master: str | None
    json: bool
    verbose: bool
    result_file: str | None
    other_arguments: Sequence[str]

    @classmethod
    def find(cls, arguments: Sequence[str]) -> Self:
        """Pick out these options. This never fails, so they also apply to usage errors."""
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        parser.add_argument("--master", nargs="?")
        parser.add_argument("--result-file", nargs="?")
        found, other_arguments = parser.parse_known_args(arguments)
        return cls(
            job=other_arguments[0] if other_arguments else None,
            master=found.master if MASTER.fullmatch(found.master or "") else None,
            json="--json" in other_arguments,
            verbose="--verbose" in other_arguments,
            result_file=None if _WITHOUT_A_JOB.intersection(other_arguments) else found.result_file,
            other_arguments=other_arguments[1:],
        )
