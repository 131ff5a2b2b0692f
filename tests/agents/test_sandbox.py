import subprocess
import sys

import pytest

from tests.agents.conftest import Talk
from tests.runtime_fixtures import PROVIDER_KEY
from watchbill.agents import Runtime, Seams, Settings
from watchbill.base.errors import WatchbillError
from watchbill.testing import call

pytestmark = pytest.mark.anyio


async def test_a_command_gives_both_streams_and_its_status(use, workspace):
    (workspace / "sub").mkdir()
    result = await use("exec_command", command=r"pwd; printf 'bad \xff\0' >&2; exit 4", working_dir="sub")
    del result["duration_ms"]
    assert result == {"stdout": f"{workspace}/sub\n", "stderr": "bad \ufffd\ufffd", "exit_code": 4, "truncated": False}


async def test_a_command_has_no_secrets_capabilities_or_files_of_the_users(use, workspace, home, tmp_path):
    (home / ".netrc").write_text("password")
    (tmp_path / "other").write_text("other")
    script = f"env; grep CapEff /proc/self/status; cat ~/.netrc {tmp_path}/other; touch ~/new {tmp_path}/new mine"
    result = await use("exec_command", command=script)
    assert "API_KEY" not in result["stdout"]
    assert result["stdout"].endswith("CapEff:\t0000000000000000\n")
    assert not (home / "new").exists()
    assert [path.name for path in [*tmp_path.iterdir(), *workspace.iterdir()]] == ["other", "mine"]


async def test_a_key_that_lies_in_the_workspace_does_not_reach_the_model(use, talk, workspace):
    (workspace / "notes").write_text(PROVIDER_KEY)
    assert (await use("exec_command", command="cat notes"))["stdout"] == "[REDACTED]"
    assert await use("file", operation="read", path="notes") == "1\t[REDACTED]"
    assert PROVIDER_KEY not in talk.turn.transcript.read_text()


async def test_there_is_no_network_unless_it_is_granted(use, model, config):
    (config / "bots/online.yaml").write_text("local_tools: [exec_command]\nworkspace: {network: true}\n")
    connect = f"exec 3<>/dev/tcp/127.0.0.1/{model.url.rpartition(':')[2]}"
    assert (await use("exec_command", command=connect))["exit_code"] == 1
    assert (await use("exec_command", command=connect, bot_id="online"))["exit_code"] == 0


async def test_protected_names_can_be_neither_changed_nor_created(use, tmp_path):
    subprocess.run(
        "git init -q main && cd main && git commit -qm a --allow-empty && git worktree add -q ../tree",
        shell=True,
        cwd=tmp_path,
        check=True,
    )
    for folder in (tmp_path / "main", tmp_path / "tree"):
        attempts = ["git config a.b c", "mv .git moved", "mkdir -p .claude && touch .claude/x", "echo > .mcp.json"]
        script = "git log --format=%s; " + "; ".join(f"({attempt}) && echo done" for attempt in attempts)
        assert (await use("exec_command", cwd=folder, command=script))["stdout"] == "a\n"
        assert [path.name for path in folder.iterdir()] == [".git"]


async def test_a_projects_virtual_environment_runs_and_toolchains_are_read_only(use, workspace):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", workspace / ".venv"], check=True)
    script = f"python -c 'import sys; print(sys.prefix)'; pytest --version; test -w {sys.prefix}"
    result = await use("exec_command", command=script)
    assert result["stdout"].startswith(f"{workspace}/.venv\npytest ")
    assert result["exit_code"] == 1


async def test_floods_and_hangs_are_bounded(use, talk, config):
    (config / "bots/hasty.yaml").write_text("local_tools: [exec_command]\nworkspace: {timeout: 0.3}\n")
    flood = await use("exec_command", command="sleep 600 & seq 3000000")
    assert flood["truncated"]
    assert flood["stdout"].endswith("3000000\n")
    assert len(talk.transcript()[-3]["command"]["output"]) < 2**21 + 100
    hang = await use("exec_command", command="sleep 600", bot_id="hasty")
    assert (hang["exit_code"], hang["stderr"].strip()) == (None, "[The command was stopped after 0.3 seconds.]")


@pytest.mark.parametrize("approved", [False, True])
async def test_without_a_sandbox_each_command_needs_approval(database, model, workspace, monkeypatch, approved):
    class Person(Seams):
        async def approve(self, question):
            return approved and "touch ran" in question

    monkeypatch.setenv("WATCHBILL_SANDBOX", "off")
    model.script += [call("exec_command", command="touch ran"), "Done."]
    async with Runtime.open(Settings.load(), Person()) as runtime:
        await Talk(runtime).say("Go.")
    assert (workspace / "ran").exists() == approved
    assert ("was not approved" in model.asked[1].messages[-1].text) != approved


@pytest.fixture
def _tools_in_the_workspace(workspace, monkeypatch):
    monkeypatch.setenv("WATCHBILL_TOOL_DIRS", str(workspace / "tools"))


async def test_a_bot_cannot_write_python_that_the_server_would_load(_tools_in_the_workspace, use, workspace, config):
    assert "read-only" in (await use("file", operation="write", path="tools/mine.py", content=""))["error"]
    assert (await use("exec_command", command="mkdir -p tools; touch tools/mine.py"))["exit_code"] == 1
    assert not (workspace / "tools").exists()
    with pytest.raises(WatchbillError, match="may not work in the config folder"):
        await use("file", cwd=config, operation="list", path=".")
