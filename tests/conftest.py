"""Every test runs in a scratch home, with no provider's or harness's variables, and shares one folder of downloads."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.runtime_fixtures"]

CHECKOUT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
FOREIGN = re.compile(
    r"(WATCHBILL|ANTHROPIC|OPENAI|LITELLM|LLM|AWS|SEEDROP|CLAUDE|CODEX|GEMINI|OPENCODE|PI|COPILOT|FACTORY|MSWEA|XDG)_"
    r"|GIT_(?!SSL)|HF_(HOME|TOKEN)$"
)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


def move_home(patch, folder):
    patch.setenv("HOME", str(folder))
    patch.setenv("WATCHBILL_HOME", str(folder / "watchbill"))


def isolate(patch):
    cache = os.environ.get("WATCHBILL_CACHE") or str(CHECKOUT / ".cache")
    for name in filter(FOREIGN.match, list(os.environ)):
        patch.delenv(name)
    patch.setenv("WATCHBILL_CACHE", cache)
    patch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
    for role in ("AUTHOR", "COMMITTER"):
        patch.setenv(f"GIT_{role}_NAME", "test")
        patch.setenv(f"GIT_{role}_EMAIL", "test@example.com")


@pytest.fixture(scope="session", autouse=True)
def _clean_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        isolate(patch)
        move_home(patch, tmp_path_factory.mktemp("home"))
        yield


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """This test's own `HOME`. `WATCHBILL_HOME` is the folder `watchbill` in it."""
    folder = tmp_path_factory.mktemp("home")
    move_home(monkeypatch, folder)
    return folder


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def shared():
    """The folder of outside samples, which is not part of the repository."""
    folder = CHECKOUT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the outside samples (../shared) are absent")
    return folder


@pytest.fixture
def watchbill(tmp_path):
    """Run the real command, and check its exit status. With `--json`, the result's `json` is what it printed."""

    def run(*args, status=0, cwd=tmp_path, input="", program="watchbill"):
        command = [BIN / program, *map(str, args)]
        result = subprocess.run(command, cwd=cwd, input=input, capture_output=True, text=True, timeout=300)
        assert result.returncode == status, result.stdout + result.stderr
        assert "Traceback" not in result.stderr, result.stderr
        result.json = json.loads(result.stdout) if "--json" in args and result.stdout else None
        return result

    return run
