"""The command line: parse, call, print."""


def main() -> None:
    from watchbill.cli.root import root

    root(prog_name="watchbill")
