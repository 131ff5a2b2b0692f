import asyncio
import os
import signal

import psutil
import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from tests.agents.conftest import Talk
from watchbill.agents import Runtime, Settings
from watchbill.base.errors import WatchbillError

pytestmark = pytest.mark.anyio


def postmaster(folder):
    return psutil.Process(int((folder / "postgres/data/postmaster.pid").read_text().split()[0]))


async def test_the_embedded_server_is_shared_private_and_stopped_by_its_last_user(model, home, monkeypatch):
    folder = home / ("deep, with spaces and é " * 4).strip()
    monkeypatch.setenv("WATCHBILL_HOME", str(folder))
    monkeypatch.setenv("DATABASE_URL", "postgresql://127.0.0.1:1/the-users-own-application")
    model.otherwise = "Hi."
    async with Runtime.open(Settings.load()) as first:
        server = postmaster(folder)
        async with Runtime.open(Settings.load()) as second:
            await Talk(second).say("One")
        await Talk(first).say("Two")
        assert postmaster(folder) == server
        assert server.net_connections("inet") == []
    assert not server.is_running()
    async with Runtime.open(Settings.load()) as third:
        await Talk(third).say("Three")
    assert len(model.asked[-1].messages) == 5


async def test_what_was_answered_survives_a_killed_server(model, home):
    model.otherwise = "Hi."
    async with Runtime.open(Settings.load()) as runtime:
        await Talk(runtime).say("One")
        server = postmaster(home / "watchbill")
        os.kill(server.pid, signal.SIGKILL)
        server.wait()
    data = home / "watchbill/postgres/data"
    for left_by_a_crash in ("", f"{os.getpid()}\n{data}\n"):
        (data / "postmaster.pid").write_text(left_by_a_crash)
        async with Runtime.open(Settings.load()) as runtime:
            await Talk(runtime).say("Again")
    assert len(model.asked[-1].messages) == 5

    (data / "PG_VERSION").write_text("99\n")
    with pytest.raises(WatchbillError, match="needs PostgreSQL 99, was written by a later"):
        async with Runtime.open(Settings.load()):
            pass


async def test_a_server_that_is_killed_in_use_is_started_again(model, home):
    model.otherwise = "Hi."
    async with Runtime.open(Settings.load()) as runtime:
        await Talk(runtime).say("One")
        killed = postmaster(home / "watchbill")
        killed.kill()
        heard = asyncio.Event()
        runtime.notices.on("anything", lambda _: heard.set())  # Listeners are told when the connection is back.
        await heard.wait()
        await Talk(runtime).say("Two")
        server = postmaster(home / "watchbill")
    assert (server != killed, server.is_running(), len(model.asked[-1].messages)) == (True, False, 3)


async def test_the_schema_is_our_own_and_a_newer_one_is_refused(database):
    async with Runtime.open(Settings.load()):
        pass
    with psycopg.connect(database, autocommit=True) as connection:
        assert connection.execute("SELECT '[3,4]'::public.vector <-> '[0,0]'").fetchone() == (5,)
        assert connection.execute("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'").fetchone() == (0,)
        connection.execute("INSERT INTO watchbill.migrations (version) VALUES (999)")
    with pytest.raises(WatchbillError, match=r"version 999, was written by a later"):
        async with Runtime.open(Settings.load()):
            pass


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql+asyncpg://me:hunter2@/x?host={tmp}", "cannot be used"),
        ("postgresql://me:a@/hunter2@/x?host={tmp}", "cannot be used"),
        ("mysql://me:hunter2@/x", "not a PostgreSQL"),
    ],
)
async def test_a_wrong_url_is_explained_without_its_password(monkeypatch, tmp_path, url, cause):
    monkeypatch.setenv("WATCHBILL_DATABASE_URL", url.format(tmp=tmp_path))
    with pytest.raises(WatchbillError, match=cause) as raised:
        async with Runtime.open(Settings.load()):
            pass
    assert "DATABASE_URL" in str(raised.value)
    assert "hunter2" not in str(raised.value)


async def test_a_database_of_the_users_own_is_told_what_it_lacks(database, model, monkeypatch):
    async def refusal(**parts):
        monkeypatch.setenv("WATCHBILL_DATABASE_URL", make_conninfo(database, **parts))
        with pytest.raises(WatchbillError) as raised:
            async with Runtime.open(Settings.load()):
                pass
        return str(raised.value)

    model.otherwise, name = "Hi.", conninfo_to_dict(database)["dbname"]
    with psycopg.connect(database, autocommit=True) as admin:
        admin.execute(f"CREATE ROLE {name} LOGIN")
        admin.execute(
            f"CREATE DATABASE {name}_ascii ENCODING SQL_ASCII LOCALE 'C' LOCALE_PROVIDER libc TEMPLATE template0"
        )
        assert "--encoding=UTF8" in await refusal(dbname=f"{name}_ascii")
        assert "superuser run `CREATE EXTENSION vector`" in await refusal(user=name)
        admin.execute("CREATE SCHEMA extensions; CREATE EXTENSION vector SCHEMA extensions")
        assert "the database's owner" in await refusal(user=name)
        admin.execute(f"ALTER DATABASE {name} OWNER TO {name}; GRANT USAGE ON SCHEMA extensions TO {name}")
    async with Runtime.open(Settings.load()) as runtime:
        assert await Talk(runtime).say("Hello") == "Hi."
