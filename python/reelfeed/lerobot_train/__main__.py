from __future__ import annotations

import re
import sys
from importlib import metadata

from .._errors import Error
from ._options import USAGE, take_flags

# It replaces some of the trainer's own functions, and repeats the order of its sampler.
_FITTING_VERSIONS = r"0\.7\.[1-9]\d*"


def _check_version() -> None:
    try:
        found = f"LeRobot {metadata.version('lerobot')} is installed"
    except metadata.PackageNotFoundError:
        found = "LeRobot is not installed"
    if not re.fullmatch(rf"LeRobot {_FITTING_VERSIONS}(\W.*)? is installed", found):
        sys.exit(
            f"reelfeed: {found}, and this needs 0.7.1 or a later 0.7: "
            "pip install 'lerobot[training]~=0.7.1'"
        )


def main() -> None:
    try:
        flags, sys.argv[1:] = take_flags(sys.argv[1:])
    except Error as error:
        sys.exit(f"reelfeed: {error}")
    if {"-h", "--help"} & {*sys.argv}:
        print(USAGE)
    _check_version()
    from ._run import Run  # which imports LeRobot

    Run(flags).main()


if __name__ == "__main__":
    main()
