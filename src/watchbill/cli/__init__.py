"""The command line: parse, call, print."""

import atexit
import gc
import sys

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main() -> None:
    # By default the collector would run dozens of times during the imports, and over everything again at the exit.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    try:
        if sys.argv[1:2] == ["hook"]:  # It runs before each edit, and loading click would be a third of its time.
            from watchbill.cli.hook import answer

            answer(sys.argv[2:])
        else:
            from watchbill.cli.root import root

            root(prog_name="watchbill")
    except KeyboardInterrupt:  # During the imports.
        sys.exit(130)
