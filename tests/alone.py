"""Run each part's tests with the other three parts removed: python -m tests.alone [PART...]"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import watchbill

PARTS = ["agents", "coord", "fleet", "grade"]


def copy_with_only(part, folder):
    """A copy of the package that lacks the other parts. Gives the PYTHONPATH that puts it first."""
    package = Path(watchbill.__file__).parent

    def others(parent, names):
        return [name for name in PARTS if name != part] if Path(parent) == package else []

    shutil.copytree(package, Path(folder, "watchbill"), ignore=others)
    return str(folder)


def passes_alone(part):
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"PYTHONPATH": copy_with_only(part, folder)}
        command = [sys.executable, "-m", "pytest", "-q", "--tb=line", Path(__file__).with_name(part)]
        return subprocess.run(command, env=environment).returncode == 0


if __name__ == "__main__":
    failed = [part for part in sys.argv[1:] or PARTS if not passes_alone(part)]
    sys.exit(f"These do not pass alone: {', '.join(failed)}" if failed else 0)
