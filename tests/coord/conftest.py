import json
import subprocess
from contextlib import ExitStack
from functools import partial

import pytest

from tests.coord.repos import git, write
from watchbill.coord import WorkspaceView


@pytest.fixture
def repo(tmp_path):
    """A git repo with one commit."""
    root = tmp_path.resolve() / "repo"
    write(root, {"README.md": "hello\n", "pyproject.toml": "", "src/a.py": "a = 1\n", "src/b.py": "b = 1\n"})
    git(root, "init", "-q")
    git(root, "add", "-A")
    git(root, "commit", "-qm", "First")
    return root


@pytest.fixture
def alice(repo):
    return WorkspaceView.open(root=repo, agent="alice")


@pytest.fixture
def bob(repo):
    return WorkspaceView.open(root=repo, agent="bob")


@pytest.fixture
def seed_space(watchbill):
    return partial(watchbill, program="seed-space")


@pytest.fixture
def serve(tmp_path):
    """Start `seed-space serve` on a free port, and give what it announces. It must end cleanly on SIGTERM."""
    with ExitStack() as stack:

        def stop(process):
            process.terminate()
            assert process.wait(10) == 0

        def start(*arguments):
            command = ["seed-space", "serve", "--root", tmp_path, "--port", "0", "--json", *arguments]
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
            stack.callback(stop, process)
            return json.loads(process.stdout.readline())

        yield start
