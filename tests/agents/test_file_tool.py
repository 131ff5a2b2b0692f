import os

import pytest

from watchbill.agents import TurnRequest
from watchbill.testing import call

pytestmark = pytest.mark.anyio


async def test_write_append_read_list_and_delete(use, workspace):
    assert await use("file", operation="write", path="a/b.txt", content="één\n") == {"ok": True, "bytes": 6}
    await use("file", operation="append", path="/workspace/a/b.txt", content="two\nthree\n")
    await use("file", operation="mkdir", path="a/c")
    assert await use("file", operation="read", path=str(workspace / "a/b.txt")) == "1\téén\n2\ttwo\n3\tthree"
    paged = await use("file", operation="read", path="a/b.txt", offset="2", limit=1)
    assert paged == "2\ttwo\n[The file has 3 lines. Read on with offset 3.]"
    listed = await use("file", operation="list", path="a")
    assert [(entry["name"], entry["type"]) for entry in listed["entries"]] == [("b.txt", "file"), ("c", "dir")]
    assert "only files" in (await use("file", operation="delete", path="a"))["error"]
    await use("file", operation="delete", path="a/b.txt")
    assert not (workspace / "a/b.txt").exists()


async def test_edits_keep_the_rest_of_the_file_as_it_was(use, workspace):
    path = workspace / "f"
    for before, arguments, after in [
        (b"a a", {"find": "a", "replace": r"\1"}, rb"\1 a"),
        (b"a a", {"find": "a", "replace": "", "replace_all": True}, b" "),
        (
            b"\xef\xbb\xbfa\r\nb\r\ncaf\xe9",
            {"find": "a\nb", "replace": "a\nx\nb"},
            b"\xef\xbb\xbfa\r\nx\r\nb\r\ncaf\xe9",
        ),
        (b"if x:\n\treturn  1\n", {"find": "    return 1\n", "replace": "    return 2\n"}, b"if x:\n\treturn 2\n"),
    ]:
        path.write_bytes(before)
        path.chmod(0o755)
        assert (await use("file", operation="edit", path="f", **arguments))["ok"]
        assert (path.read_bytes(), path.stat().st_mode & 0o777) == (after, 0o755)


async def test_mistakes_are_explained_and_lose_nothing(use, workspace):
    (workspace / "f").write_text("keep")
    (workspace / "binary").write_bytes(b"\0\1")
    os.mkfifo(workspace / "pipe")
    for arguments, cause in [
        ({"operation": "write", "path": "f"}, "needs content"),
        ({"operation": "edit", "path": "f", "find": "keep"}, "needs find and replace"),
        ({"operation": "edit", "path": "f", "find": "gone", "replace": ""}, "is not in f"),
        ({"operation": "read", "path": "absent"}, "does not exist"),
        ({"operation": "read", "path": "binary"}, "binary"),
        ({"operation": "read", "path": "pipe"}, "not a file"),
        ({"operation": "write", "path": "f", "content": "x" * (2**20 + 1)}, "larger than"),
    ]:
        assert cause in (await use("file", **arguments))["error"]
    assert (workspace / "f").read_text() == "keep"


async def test_the_tool_stays_in_the_workspace_symlinks_included(use, workspace, tmp_path):
    (tmp_path / "secret").write_text("mine")
    (workspace / "door").symlink_to(tmp_path)
    (workspace / "dangling").symlink_to(tmp_path / "new")
    for path in [str(tmp_path / "secret"), "door/secret", "dangling", "../other/x", "/workspace/../etc/hostname"]:
        for operation in ("read", "write"):
            assert "outside" in (await use("file", operation=operation, path=path, content="x"))["error"]
    await use("file", operation="delete", path="door")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


async def test_git_the_view_and_harness_settings_are_read_only(use, workspace):
    (workspace / ".git").mkdir()
    (workspace / ".git/HEAD").write_text("ref")
    (workspace / "alias").symlink_to(".git")
    for path in [".git/HEAD", "alias/HEAD", "sub/.GIT/config", ".seedrop/view/x", ".claude/settings.json", ".mcp.json"]:
        assert "read-only" in (await use("file", operation="write", path=path, content="x"))["error"]
    assert await use("file", operation="read", path=".git/HEAD") == "1\tref"


async def test_watchbills_own_state_is_out_of_reach_of_a_workspace_that_holds_it(use, home, config):
    (config / ".env").write_text("API_KEY=hidden-from-bots")
    assert "outside" in (await use("file", cwd=home, operation="read", path="watchbill/config/.env"))["error"]
    assert (await use("exec_command", cwd=home, command="find watchbill -type f"))["stdout"] == ""


async def test_turns_that_append_to_one_file_at_once_lose_nothing(talk, model, workspace):
    def append_once(asked):
        line = asked.messages[0].text.split()[-1]
        return "Done." if len(asked.messages) > 1 else call("file", operation="append", path="log", content=f"{line} ")

    model.otherwise = append_once
    turns = [await talk.runtime.send(TurnRequest(str(number)), client_id=str(number)) for number in range(12)]
    for turn in turns:
        await turn.reply()
    assert sorted(map(int, (workspace / "log").read_text().split())) == list(range(12))
