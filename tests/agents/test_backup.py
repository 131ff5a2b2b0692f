import asyncio
import io
import json
import os
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from tests.agents.conftest import Talk
from tests.runtime_fixtures import eventually
from watchbill.agents import Runtime, Settings, TurnRequest, back_up, restore
from watchbill.agents.turns.once import KnownTurn
from watchbill.base.errors import WatchbillError
from watchbill.testing import Answer, call


def archive_of(path, members):
    with tarfile.open(path, "w:gz") as archive:
        for name, text in members.items():
            info = tarfile.TarInfo(name)
            if isinstance(text, tuple):
                info.type, info.linkname, text = text[0], str(text[1]), ""
            info.size = len(text)
            archive.addfile(info, io.BytesIO(text.encode()))
    return path


def state(server, session_id):
    paths = ["/channels", f"/sessions/{session_id}/messages", "/admin/secret-values/", "/admin/limits/", "/admin/tasks"]
    answers = [server.http.get(f"/api/v1{path}") for path in paths]
    assert all(answer.is_success for answer in answers)
    return [answer.json() for answer in answers]


def test_a_backup_restored_into_an_empty_home_gives_the_same(up, watchbill, model, config, workspace, tmp_path):
    (config / "bots/own.yaml").write_text("id: own")
    (workspace / "python").symlink_to("/usr/bin/python3")
    (workspace / "run.sh").touch(0o755)
    model.script = [call("file", operation="write", path="notes/née.md", content="Kept."), "Written."]
    server = up()
    session_id = server.chat("Take a note.")["session_id"]
    schedule = {"prompt": "Report.", "bot_id": "own", "scheduled_at": "+1d", "recurrence": "+1d"}
    assert server.http.post("/api/v1/admin/tasks", json=schedule).status_code == 201
    for value in ("the-first-value\n", "the-deploy-token\r\n"):
        assert watchbill("secret", "set", "DEPLOY_TOKEN", input=value).stdout == "Stored DEPLOY_TOKEN.\n"
    assert watchbill("budget", "set", "--bot", "own", "--usd", "2").stdout == "Set the limit bot-own-daily.\n"
    assert "$0.00 of $2" in watchbill("budget").stdout
    before = state(server, session_id)

    with closing(sqlite3.connect(config.parent / "in-use.db", isolation_level=None)) as live:
        live.executescript("PRAGMA journal_mode = wal; CREATE TABLE t AS SELECT 7")
        archive = watchbill("backup", tmp_path, "--json").json["path"]
    assert os.stat(archive).st_mode & 0o777 == 0o600
    assert "already exists" in watchbill("backup", archive, status=1).stderr
    assert "would be lost" in watchbill("restore", archive, status=1).stderr
    server.stop()

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WATCHBILL_HOME", str(new := tmp_path / "new home"))
        watchbill("restore", archive)
        server = up()
        assert state(server, session_id) == before
        model.script = ["It is the-deploy-token."]
        assert server.chat("Go on.")["response"] == "It is [REDACTED]."
        server.stop()
    assert (new / "workspaces/default/notes/née.md").read_text() == "Kept."
    assert os.readlink(new / "workspaces/default/python") == "/usr/bin/python3"
    assert os.access(new / "workspaces/default/run.sh", os.X_OK)
    with closing(sqlite3.connect(new / "in-use.db")) as copy:
        assert copy.execute("SELECT * FROM t").fetchall() == [(7,)]


@pytest.mark.anyio
async def test_an_unfinished_turn_goes_on_in_another_database_and_folder(database, model, config, tmp_path):
    (config / ".env").write_text("TIMEZONE=UTC")
    model.script = [Answer("Too late.", seconds=30), call("file", operation="write", path="a", content="a"), "Done."]
    async with Runtime.open(Settings.load()) as runtime:
        turn = await runtime.send(TurnRequest("Go."))
        await asyncio.to_thread(eventually, lambda: model.asked)
        await back_up(runtime.settings, tmp_path / "backup")

    (own := tmp_path / "own config").mkdir()
    (own / ".env").write_text("WORKSPACE_BASE_DIR=here")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WATCHBILL_HOME", str(tmp_path / "new"))
        with pytest.raises(WatchbillError, match="database has been used"):
            await restore(tmp_path / "backup", own)
        with psycopg.connect(database) as connection:
            connection.execute("DROP SCHEMA watchbill CASCADE; DROP EXTENSION vector")
        await restore(tmp_path / "backup", own)
        async with Runtime.open(Settings.load(own)) as runtime:
            assert (await KnownTurn(runtime, turn.id, turn.log.session, turn.request).outcome()).text == "Done."
    assert (own / "here/default/a").exists()
    assert (own / ".env.restored").read_text() == "TIMEZONE=UTC"


@pytest.mark.anyio
async def test_what_is_no_whole_backup_of_a_known_version_changes_nothing(home, tmp_path):
    fields = {"watchbill": "1", "schema": 1, "postgres": 18, "created_at": "2031-01-01T00:00:00Z", "workspaces": "/w"}

    def manifest(**changes):
        return {"manifest.json": json.dumps({"format": "watchbill-backup", "version": 1} | fields | changes)}

    cut = archive_of(tmp_path / "cut", manifest() | {"home/a": "a"})
    cut.write_bytes(cut.read_bytes()[:-6])
    whole, link = manifest() | {"database.sql": ""}, tmp_path / "text"
    (tmp_path / "text").write_text("Hello.")
    for path, cause in {
        cut: "not a whole",
        tmp_path / "text": "not a whole",
        archive_of(tmp_path / "other", {"a": "a"}): "no manifest",
        archive_of(tmp_path / "climbing", manifest() | {"../climbed": "a"}): "outside",
        archive_of(tmp_path / "newer", manifest(version=2)): "later watchbill",
        archive_of(tmp_path / "migrated", manifest(schema=9999)): "later watchbill",
        archive_of(tmp_path / "soft", whole | {"config": (tarfile.SYMTYPE, tmp_path)}): "nothing that a backup holds",
        archive_of(tmp_path / "via", whole | {"home/a": (tarfile.SYMTYPE, tmp_path), "home/a/b": ""}): "outside",
        archive_of(tmp_path / "hard", whole | {"home/a": (tarfile.LNKTYPE, link)}): "outside",
        archive_of(tmp_path / "loose", whole | {"home/a": (tarfile.LNKTYPE, "b")}): "nothing that a backup holds",
        archive_of(tmp_path / "empty", manifest()): "no database",
        archive_of(tmp_path / "header", manifest() | {"n" * 2**21: ""}): "header is too long",
    }.items():
        with pytest.raises(WatchbillError, match=cause):
            await restore(path)
    assert os.listdir(home / "watchbill") == ["backup.lock"]


@pytest.mark.anyio
async def test_a_restore_that_was_cut_off_is_finished_by_the_next_and_not_used_meanwhile(
    database, model, workspace, tmp_path, monkeypatch
):
    model.otherwise = "Hi."
    for name in "abc":
        (workspace.parent / name).write_text(name)
    async with Runtime.open(Settings.load()) as runtime:
        await Talk(runtime).say("One")
        for name in ("backup", "other"):
            await back_up(runtime.settings, tmp_path / name)
    with psycopg.connect(database) as connection:
        connection.execute("DROP SCHEMA watchbill CASCADE")
    monkeypatch.setenv("WATCHBILL_HOME", str(new := tmp_path / "new"))
    rename = Path.rename

    def cut_off(source, target):
        assert Path(target).name != "b", "cut off"
        return rename(source, target)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(AssertionError, match="cut off"):
        patch.setattr(Path, "rename", cut_off)
        await restore(tmp_path / "backup")
    for use in (Runtime.open(Settings.load()).__aenter__(), restore(tmp_path / "other")):
        with pytest.raises(WatchbillError, match="has not finished"):
            await use
    await restore(tmp_path / "backup")
    async with Runtime.open(Settings.load()) as runtime:
        await Talk(runtime).say("Two")
    assert (len(model.asked[-1].messages), sorted(os.listdir(new / "workspaces"))) == (3, [*"abc", "default"])
