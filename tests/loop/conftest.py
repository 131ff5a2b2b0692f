import subprocess

import pytest

from tests.loop.sessions import Session
from watchbill.coord import WorkspaceView


@pytest.fixture
def repo(tmp_path):
    """A git repo with a real bug, and a real pytest suite that shows it. Commands run in it."""
    (tmp_path / "calc.py").write_text("def add(a, b):\n    return a - b\n")
    (tmp_path / "test_calc.py").write_text(
        "from calc import add\n\n\ndef test_zero():\n    assert add(0, 0) == 0\n\n\n"
        "def test_add():\n    assert add(2, 3) == 5\n"
    )
    subprocess.run("git init -q && git add . && git commit -qm Start", shell=True, cwd=tmp_path, check=True)
    return tmp_path


@pytest.fixture
def session(repo, home):
    """Opens a session of a harness in the repo."""
    return lambda harness="claude-code", **options: Session(repo, home, harness, **options)


@pytest.fixture
def view(repo):
    return WorkspaceView.open(repo, agent="colleague")
