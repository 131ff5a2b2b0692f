"""Real worker processes, and what can happen to them. STORM_TASKS=1000 gives the storm its full size."""

import asyncio
import json
import os
import random
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.agents.unattended.conftest import Work, soon
from watchbill.agents import Runtime, Settings, Trigger, working
from watchbill.agents.database.connection import DatabaseError
from watchbill.agents.database.embedded import embedded_postgres
from watchbill.base.errors import WatchbillError
from watchbill.testing import Answer, call

pytestmark = pytest.mark.anyio

MARK = """
from app.tools.registry import register

@register
async def mark(name: str) -> str:
    "Note that this ran."
    with open({path!r}, "a") as file:
        file.write(name + "\\n")
    return "marked"
"""
GATED = "params: {v: {}}\nsteps: [{prompt: build}, {prompt: 'ship{{v}}', requires_approval: true}]"
STEPS = "params: {name: {}}\nsteps:\n" + "".join(
    f"  - {{type: tool, tool_name: mark, tool_args: {{name: '{{{{name}}}}-{n}'}}, on_failure: 'retry:2'}}\n"
    for n in "abc"
)


@pytest.fixture
def marks(files, tmp_path, model):
    """The model calls `mark` once for each task, with its prompt. Gives how often the tool ran for each name."""
    path = tmp_path / "marks"
    path.touch()
    files({"tools/mark.py": MARK.format(path=str(path)), "bots/default.yaml": "local_tools: [mark]"})

    def answer(asked):
        name = asked.messages[0].text.splitlines()[-1]
        return Answer(f"did {name}", seconds=0.1) if asked.messages[-1].role == "tool" else call("mark", name=name)

    model.otherwise = answer
    return lambda: Counter(path.read_text().split())


async def rows(work, statement):
    while True:
        try:
            return await work.runtime.database.rows(statement)
        except DatabaseError:
            await asyncio.sleep(0.1)


async def ended(work, least):
    while (await rows(work, "SELECT count(*) FROM tasks WHERE completed_at IS NOT NULL"))[0][0] < least:
        await asyncio.sleep(0.05)


async def test_every_task_ends_once_through_kills_a_pause_and_a_database_restart(marks, files, worker, home, tmp_path):
    count, chance = int(os.environ.get("STORM_TASKS", 60)), random.Random(6)
    files({"workflows/steps.yaml": STEPS, ".env": "WORKER_CONCURRENCY=4"})
    async with Runtime.open(Settings.load(), adopt=False) as runtime:
        work, workers = Work(runtime), [worker() for _ in range(3)]
        runs = [await work.workflows.trigger("steps", Trigger(params={"name": f"run{n}"})) for n in range(count // 20)]
        tasks = [await work.add(f"task{n}") for n in range(count)]
        for process in workers:
            process.ready()

        await ended(work, count // 10)
        paused = workers.pop()
        paused.send_signal(signal.SIGSTOP)
        for share in (0.2, 0.4) if count < 200 else (0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8):
            await ended(work, count * share)
            if share == 0.4:
                postmaster = int((home / "watchbill/postgres/data/postmaster.pid").read_text().split()[0])
                os.kill(postmaster, signal.SIGQUIT)  # As a crash: no checkpoint.
                await asyncio.sleep(0.2)
                async with embedded_postgres():
                    continue
            workers.pop(chance.randrange(len(workers))).kill()
            workers.append(worker())
            await asyncio.to_thread(workers[-1].ready)
        await ended(work, count * 0.85)
        paused.send_signal(signal.SIGCONT)

        await ended(work, count + 3 * len(runs))
        assert [(await work.tasks.get(task.id)).result for task in tasks] == [f"did {task.prompt}" for task in tasks]
        ends = await rows(work, "SELECT count(*) FROM messages WHERE body ->> 'type' = 'turn_end' GROUP BY turn_id")
        assert ends == [(1,)] * (count + 3 * len(runs))
        assert set(marks().values()) == {1}
        # A call that was cut off is reported as such. Every other one ran.
        cut_off = await rows(work, "SELECT FROM messages WHERE body ->> 'output' LIKE '%was interrupted%'")
        assert len(marks()) + len(cut_off) >= len(ends)
        assert all([(await work.workflows.wait(run.id)).completed_at for run in runs])
        for process in (*workers, paused):  # This process must be PostgreSQL's last user, or nothing would stop it.
            process.kill()
            process.wait()
    assert "Traceback" not in (tmp_path / "workers.log").read_text()


async def test_a_paused_workers_task_moves_and_sigterm_drains(database, marks, model, worker):
    async with Runtime.open(Settings.load(), adopt=False) as runtime:
        work, paused = Work(runtime), worker()

        def pause_it(asked):
            paused.send_signal(signal.SIGSTOP)
            return call("mark", name="stale")

        model.script.append(pause_it)
        task = await work.add("moved")
        await soon(lambda: asyncio.sleep(0, model.asked))
        await rows(work, "UPDATE turns SET expires_at = now(); UPDATE workers SET expires_at = now()")  # 30 s pass.
        other = worker()
        assert (await work.tasks.wait(task.id)).result == "did moved"
        paused.send_signal(signal.SIGCONT)

        def stop_them(asked):
            for process in (paused, other):
                process.terminate()
            return Answer("drained", seconds=0.5)

        model.script.append(stop_them)
        task = await work.add("last")
        assert [await asyncio.to_thread(process.wait) for process in (paused, other)] == [0, 0]
        assert (await work.tasks.get(task.id)).result == "drained"
        assert marks() == {"moved": 1}


@pytest.mark.parametrize("drain_seconds", ["0", "600"])
async def test_a_task_that_outlasts_the_drain_or_our_patience_goes_on_elsewhere(
    database, marks, model, monkeypatch, drain_seconds
):
    monkeypatch.setenv("WATCHBILL_WORKER_DRAIN_SECONDS", drain_seconds)
    model.script += [call("mark", name="slow"), Answer("Too late.", seconds=60)]
    async with Runtime.open(Settings.load()) as runtime, working(runtime) as hurry:
        task = await Work(runtime).add("slow")
        await soon(lambda: asyncio.sleep(0, len(model.asked) == 2))
        asyncio.get_running_loop().call_later(0.1, hurry)
    async with Runtime.open(Settings.load()) as runtime, working(runtime):
        assert (await runtime.tasks.wait(task.id)).result == "did slow"
    assert marks() == {"slow": 1}


async def test_a_worker_that_lacks_the_others_key_or_files_is_told(desk, api, monkeypatch, caplog):
    await desk.runtime.database.rows(f"INSERT INTO workers VALUES ({desk.runtime.notices.owner}, 'infinity', '/far')")
    async with Runtime.open(Settings.load()) as runtime, working(runtime):
        assert "WORKSPACE_BASE_DIR" in caplog.text

    await api.post("/admin/secret-values/", json={"name": "TOKEN", "value": "the-deploy-token"})
    monkeypatch.setenv("WATCHBILL_ENCRYPTION_KEY", "another")
    with pytest.raises(WatchbillError, match="Set ENCRYPTION_KEY"):
        async with Runtime.open(Settings.load()) as runtime, working(runtime):
            pass


def test_a_gate_survives_a_restart_and_an_upgrade(database, marks, files, up, watchbill, tmp_path, monkeypatch):
    def command(*args):
        return json.loads(watchbill(*args, "--json").stdout)

    files({"workflows/ship.yaml": GATED})
    server = up()
    run = command("workflow", "run", "ship", "v=2", "--wait")
    assert (run["status"], run["awaiting"]) == ("awaiting_approval", "ship2")
    later = command("task", "add", "later", "--every", "1d")
    server.process.kill()
    server.stop()

    # The next release: another version, other source for the jobs, and one more migration.
    package = Path(sys.modules["watchbill"].__file__).parent
    subprocess.run(["cp", "-a", package, tmp_path], check=True)
    for name, text in [("__init__.py", '__version__ = "99.0"'), ("agents/jobs/engine.py", "Engine.is_new = True")]:
        with (tmp_path / "watchbill" / name).open("a") as file:
            file.write(text)
    (tmp_path / "watchbill/agents/database/migrations/999_next.sql").write_text("ALTER TABLE tasks ADD note text")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert up().http.get("/health").json()["version"] == "99.0"

    assert "ship2" in watchbill("workflow", "show", run["id"]).stdout
    assert command("workflow", "approve", run["id"], "--wait")["status"] == "complete"
    assert [task["id"] for task in command("task", "list", "--status", "active")] == [later["id"]]
    for words in [("task", "list"), ("task", "show", later["id"])]:
        assert later["id"] in watchbill(*words).stdout
    assert run["id"] in watchbill("workflow", "runs").stdout and "ship" in watchbill("workflow", "list").stdout
    assert marks() == {"build": 1, "ship2": 1}


def test_a_turn_does_not_load_dbos():
    code = "import sys, watchbill.loop.up; sys.exit('dbos' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
