"""Run the named rows, or all. A row is a module here with `measure(scratch: Path) -> Iterable[Comparison]`."""

import os
import platform
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from bench.harness import isolate

ROWS = [
    "turn",
    "crowd",
    "prefix",
    "pickup",
    "pages",
    "start",
    "scan",
    "rescan",
    "post",
    "sync",
    "hook",
    "retrieval",
    "retrieval_scale",
    "gateway",
    "tokens",
    "sweep",
]
BY_NAME_ONLY = ["soak"]


def main() -> None:
    rows = sys.argv[1:] or ROWS
    if unknown := set(rows) - {*ROWS, *BY_NAME_ONLY}:
        sys.exit(f"No such row: {', '.join(unknown)}. The rows are: {', '.join(ROWS + BY_NAME_ONLY)}.")
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for row in rows:
        with tempfile.TemporaryDirectory(prefix="watchbill-bench-") as scratch:
            isolate(Path(scratch))
            for comparison in import_module(f"bench.{row}").measure(Path(scratch)):
                print(f"{row}: {comparison}", flush=True)


if __name__ == "__main__":
    main()
