"""The command line: parse, call, print."""

import sys


def main() -> None:
    if sys.argv[1:2] == ["hook"]:  # It runs before each edit, and loading click would be a third of its time.
        from watchbill.cli.hook import answer

        answer(sys.argv[2:])
        return
    from watchbill.cli.root import root

    root(prog_name="watchbill")
