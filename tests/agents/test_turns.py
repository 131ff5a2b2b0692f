import asyncio
import threading
from contextlib import contextmanager
from datetime import UTC, datetime

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from tests.agents.conftest import Talk
from tests.runtime_fixtures import eventually
from watchbill.agents import Runtime, Seams, SendBack, Settings, Tool, ToolResult, ToolSchema, TurnEnd, TurnRequest
from watchbill.agents.transcript import mend_transcripts
from watchbill.agents.turns.log import TurnLog
from watchbill.agents.turns.once import KnownTurn
from watchbill.base.errors import WatchbillError
from watchbill.testing import Answer, call

pytestmark = pytest.mark.anyio


def echo(asked):
    return Answer(f"re {asked.messages[-1].text.split()[-1]}", seconds=0.02)


async def until(probe):
    return await asyncio.to_thread(eventually, probe)


async def ends(talk, count):
    """Wait until the session has this many ended turns, and give their statuses."""
    async with asyncio.timeout(60):
        while True:
            entries = await talk.runtime.channels.history(talk.turn.session_id)
            if len(found := [entry.message.status for entry in entries if isinstance(entry.message, TurnEnd)]) >= count:
                return found
            await asyncio.sleep(0.02)


async def test_a_channels_turns_run_in_order_across_processes(talk, model):
    model.otherwise = echo
    async with Runtime.open(Settings.load()) as other:
        turns = [await (talk if n % 2 else Talk(other)).send(f"m{n}") for n in range(8)]
        assert [(await turn.reply()).text for turn in turns] == [f"re m{n}" for n in range(8)]
    said = [said.text.split()[-1] for said in model.asked[-1].messages]
    assert said == [f"m{n // 2}" for n in range(15)]
    assert [record["seq"] for record in talk.transcript()[1:]] == list(range(1, 25))


async def test_no_connection_is_held_while_the_model_works(talk, model):
    model.otherwise = Answer("Late.", seconds=600)
    for n in range(40):
        await Talk(talk.runtime, f"client {n}").send("Hello")
    await until(lambda: len(model.asked) == 40)
    assert len(await talk.runtime.channels.recent()) == 40


async def test_an_orphan_goes_on_from_its_log_and_runs_no_call_twice(database, model, workspace):
    model.script += [call("exec_command", command="echo ran >> count; sleep 600"), "It was interrupted."]
    async with Runtime.open(Settings.load()) as first:
        talk = Talk(first)
        await talk.send("Count.")
        await until(lambda: (workspace / "count").exists())
    async with Runtime.open(Settings.load()) as talk.runtime:
        assert await ends(talk, 1) == ["done"]
    assert "interrupted" in model.asked[1].messages[-1].text
    assert (workspace / "count").read_text() == "ran\n"


async def test_an_orphan_that_needs_its_own_process_is_closed(database, model):
    model.script.append(Answer("Late.", seconds=600))
    async with Runtime.open(Settings.load()) as first:
        talk = Talk(first)
        await talk.send("Work.", resumable=False)
        await until(lambda: model.asked)
    async with Runtime.open(Settings.load()) as talk.runtime:
        assert await ends(talk, 1) == ["failed"]
    assert len(model.asked) == 1


async def test_an_owner_that_wakes_late_writes_nothing(database, model):
    woken = asyncio.Event()

    class Paused(Seams):
        async def end_of_turn(self, turn):
            await woken.wait()
            return SendBack("From the old owner.")

    model.script.append("Once.")
    async with Runtime.open(Settings.load(), Paused(), adopt=False) as first:
        talk = Talk(first)
        turn = await talk.send("Hello")
        await until(lambda: len(turn.messages) == 2)
        with psycopg.connect(database) as connection:
            connection.execute("UPDATE watchbill.turns SET owner = 0, expires_at = now()")
        async with Runtime.open(Settings.load()):
            assert await ends(talk, 1) == ["done"]
        woken.set()
        with pytest.raises(WatchbillError, match=r"taken this turn over|stopped playing"):
            await turn.reply()
    assert [record["type"] for record in talk.transcript()] == ["session", "user", "assistant", "turn_end"]


async def test_cancelling_stops_the_command_and_the_queue_from_any_process(talk, model, workspace):
    model.script += [call("exec_command", command="touch started; sleep 600"), "Here."]
    running, queued = await talk.send("Sleep."), await talk.send("Never.")
    await until(lambda: (workspace / "started").exists())
    async with Runtime.open(Settings.load()) as other:
        assert sorted(await other.cancel(running.log.session.channel_id)) == ["queued", "running"]
    for turn in (running, queued):
        with pytest.raises(WatchbillError, match="cancelled"):
            await turn.reply()
    assert await talk.say("Still there?") == "Here."


@pytest.mark.parametrize(
    ("paths", "code", "calls"),
    [
        ("abcdefghijklmnopq", "max_iterations", 15),
        ("a" * 9, "tool_loop_detected", 3),
        ("ab" * 9, "tool_loop_detected", 6),
    ],
)
async def test_endless_calls_end_in_an_answer(talk, model, workspace, paths, code, calls):
    for path in paths:
        (workspace / path).touch()
    steps = iter(paths)
    model.otherwise = lambda asked: (
        "I give up." if asked.body.get("tool_choice") else call("file", operation="read", path=next(steps))
    )
    assert await talk.say("Search.") == "I give up."
    assert [event["code"] for event in await talk.events("warning")] == [code]
    assert len(await talk.events("tool_start")) == calls


async def test_seams_add_tools_and_context_refuse_calls_and_send_back(database, model, workspace):
    async def depth(turn, arguments):
        return ToolResult("3.2")

    class Harbour(Seams):
        def extra_tools(self, turn):
            return [Tool(ToolSchema("depth", "Depth in metres.", {"type": "object"}), depth)]

        async def extra_context(self, turn):
            return "The tide is out."

        async def before_tool(self, turn, use):
            if use.writes:
                raise WatchbillError(f"{use.writes[0].name} is taken.")

        async def end_of_turn(self, turn):
            return None if turn.messages[-1].text.endswith("m.") else SendBack("Give the unit.")

    model.script += [call("depth"), call("file", operation="write", path="a", content=""), "3.2", "3.2 m."]
    async with Runtime.open(Settings.load(), Harbour()) as runtime:
        assert await Talk(runtime).say("How deep?") == "3.2 m."
    said = [said.text for said in model.asked[-1].messages if said.role != "assistant"]
    assert "The tide is out." in said[0]
    assert said[1:] == ["3.2", '{"error":"a is taken."}', "Give the unit."]
    assert not (workspace / "a").exists()


@pytest.mark.parametrize("kept", [0, 0.5, 0.99])
async def test_a_short_transcript_is_written_again_from_the_log(talk, model, kept):
    model.script += [call("exec_command", command="echo out; exit 3"), "Three.", "Yes."]
    await talk.say("Run it.")
    whole = talk.turn.transcript.read_bytes()
    talk.turn.transcript.write_bytes(whole[: int(len(whole) * kept)])
    await talk.say("Sure?")
    assert talk.turn.transcript.read_bytes().startswith(whole)
    header, _, _, result, *_ = talk.transcript()
    assert result["command"] == {"text": "echo out; exit 3", "cwd": header["cwd"], "output": "out\n", "exit_code": 3}
    assert (header["format"], header["version"]) == ("watchbill-transcript", 1)


async def test_history_is_paged_from_its_end(talk, model):
    model.otherwise = echo
    for n in range(3):
        await (await talk.send(f"m{n}")).reply()
    await ends(talk, 3)
    for before, page in {None: [6, 7, 8, 9], 6: [2, 3, 4, 5], 2: [1], 1: [], 99: [6, 7, 8, 9]}.items():
        entries = await talk.runtime.channels.history(talk.turn.session_id, limit=4, before=before)
        assert [entry.seq for entry in entries] == page


@contextmanager
def outage(database):
    name = conninfo_to_dict(database)["dbname"]
    with psycopg.connect(database, dbname="postgres", autocommit=True) as server:
        server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        server.execute("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = %s", [name])
        yield
        server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")


@pytest.mark.parametrize("long", [False, True])
async def test_a_calls_result_outlasts_an_outage_and_no_peer_takes_the_turn(database, model, caplog, monkeypatch, long):
    running, away = asyncio.Event(), asyncio.Event()

    async def depth(turn, arguments):
        running.set()
        await away.wait()
        return ToolResult("3.2")

    class Harbour(Seams):
        def extra_tools(self, turn):
            return [Tool(ToolSchema("depth", "Depth in metres.", {"type": "object"}), depth)]

    model.script += [call("depth"), echo]
    if long:
        monkeypatch.setattr("watchbill.agents.database.connection._LONG_OUTAGE_SECONDS", 0)
    async with Runtime.open(Settings.load()), Runtime.open(Settings.load(), Harbour()) as runtime:
        talk = Talk(runtime)
        turn = await talk.send("How deep?")
        await running.wait()
        await runtime.database.rows("SELECT")
        with outage(database):
            away.set()
            await until(lambda: "database cannot be used" in caplog.text)
            if long:
                with pytest.raises(WatchbillError, match="turn then goes on"):
                    await turn.reply()
        if not long:
            assert (await turn.reply()).text == "re 3.2"
        await until(lambda: talk.transcript()[-1]["type"] == "turn_end")
    assert (talk.transcript()[-2]["text"], len(model.asked)) == ("re 3.2", 2)


async def test_a_fallbacks_answer_outlasts_an_outage(database, model, caplog, monkeypatch):
    monkeypatch.setenv("WATCHBILL_LLM_MAX_RETRIES", "0")
    monkeypatch.setenv("WATCHBILL_LLM_FALLBACK_MODEL", "spare")
    away = threading.Event()
    model.script, model.otherwise = [Answer("Down.", status=503), lambda asked: away.wait(60) and "Spare."], "Again."
    async with Runtime.open(Settings.load()) as runtime:
        turn = await Talk(runtime).send("Hello")
        await until(lambda: len(model.asked) == 2)
        with outage(database):
            away.set()
            await until(lambda: "database cannot be used" in caplog.text)
        assert ((await turn.reply()).text, len(model.asked)) == ("Spare.", 2)


async def test_an_append_whose_answer_was_lost_can_be_made_again(talk, model):
    model.script.append("Hi.")
    await talk.say("Hello")
    before = talk.transcript()
    *_, end = await talk.runtime.channels.history(talk.turn.session_id)
    await talk.turn.log.append(end.seq - 1, end.time, [end.message])
    assert talk.transcript() == before


async def test_whoever_waits_for_a_turn_lets_its_owner_come_back_from_an_outage(database, talk, model, monkeypatch):
    monkeypatch.setattr("watchbill.agents.database.notices._GRACE_SECONDS", 600)
    model.otherwise, runtime, back = "Hi.", talk.runtime, asyncio.Event()
    session = await runtime.channels.session(await runtime.channels.open("default", client_id="test"))
    runtime.notices.on("anything", lambda _: back.set())
    with outage(database):
        pass
    await back.wait()

    request, has_no_lock_yet = runtime.placed(TurnRequest("Hello")), 1
    theirs = await TurnLog.enqueue(runtime.database, has_no_lock_yet, session, request)
    waiting = asyncio.create_task(KnownTurn(runtime, theirs.id, session, request).outcome())
    await asyncio.wait([waiting], timeout=0.3)
    await theirs.append(0, datetime.now(UTC), [request.as_message(), TurnEnd("done")])
    assert ((await waiting).status, model.asked) == ("done", [])


async def test_a_transcript_that_cannot_be_written_stops_no_turn_and_is_mended(talk, model, caplog):
    model.otherwise = "Hi."
    await talk.say("One")
    path, later = talk.turn.transcript, b'{"type":"session","format":"watchbill-transcript","version":2}\n'
    whole = path.read_bytes()
    path.write_bytes(later)
    assert await talk.say("Two") == "Hi."
    await mend_transcripts(talk.runtime.database)
    assert (path.read_bytes(), "later watchbill" in caplog.text) == (later, True)

    path.unlink()
    path.mkdir()
    assert await talk.say("Three") == "Hi."
    with pytest.raises(WatchbillError, match="Is a directory"):  # No verdict may rest on it.
        _ = talk.turn.transcript

    path.rmdir()
    path.write_bytes(whole[:-5])
    await mend_transcripts(talk.runtime.database)
    assert path.read_bytes().startswith(whole) and path.read_bytes().count(b"turn_end") == 3
