import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.grade import transcripts as t
from tests.grade.transcripts import ASK, CLAIM, FAIL, FIX, PASS, save, scanned
from watchbill import grade
from watchbill.base.tokens import Tokens
from watchbill.grade.index.database import connect


def test_geminis_twin_of_lines_takes_over_and_the_last_form_of_a_message_wins(home):
    document = t.gemini(home, [ASK, FIX])
    ask, fix, run = t.gemini_messages([ASK, FIX, PASS])
    lines = [{"sessionId": "s1", "projectHash": "ab"}, {"$set": {"messages": [ask, fix]}}, run | {"toolCalls": []}, run]
    twin = save(document.with_suffix(".jsonl"), [*lines, {"$rewindTo": "m2"}])
    session = scanned()
    assert (session.path, session.verdict, session.tokens) == (str(twin), "passed", t.spent(2))


def test_what_gemini_wraps_round_prompts_and_results_is_not_taken_for_them(home):
    steps = [("user", "<session_context>Linux</session_context>"), ("user", "<hook_context>Hi</hook_context>\nMend it")]
    messages = list(t.gemini_messages([*steps, FIX, ("run", "make test", "", 2), ("user", "watchbill: You said so")]))
    result = messages[3]["toolCalls"][0]["result"][0]["functionResponse"]["response"]
    result["output"] = (
        f"<untrusted_context>\n{result['output']}\n</untrusted_context>\n\n<hook_context>Hi</hook_context>"
    )
    save(home / ".gemini/tmp/shop/chats/session.jsonl", [{"sessionId": "s1", "projectHash": "ab"}, *messages])
    session = scanned()
    assert (session.verdict, session.title) == ("failed", "Mend it")
    assert [turn.from_user for turn in session.turns] == [True, False]


def test_a_half_written_document_leaves_the_session_as_it_was(home):
    path = t.gemini(home, [ASK, FIX, FAIL])
    before = scanned()
    path.write_bytes(path.read_bytes()[:200])
    assert [skipped.path for skipped in grade.scan().skipped] == [str(path)]
    assert grade.show("s1") == before


def test_opencodes_database_is_followed_as_it_grows(home):
    t.opencode(home, [ASK, PASS])
    assert scanned().verdict == "passed"
    t.opencode(home, [FIX], "child", parent="s1", start=100)
    assert (scanned().verdict, t.total_tokens()) == ("stale", t.spent(2))


def test_opencodes_two_stores_hold_one_session(home):
    storage = home / ".local/share/opencode/storage"
    save(storage / "session/p/s1.json", [{"id": "s1", "directory": t.CWD, "time": {"created": 1, "updated": 1}}])
    for number, (message, part) in enumerate(t.opencode_messages([ASK, FIX])):
        save(storage / f"message/s1/s1_{number}.json", [message])
        save(storage / f"part/s1_{number}/p.json", [part])
    assert scanned().verdict == "unverified"
    t.opencode(home, [ASK, FIX, PASS])
    assert (scanned().verdict, t.total_tokens()) == ("passed", t.spent(2))


def test_opencode_2_takes_over_from_the_old_tables_and_a_fork_has_only_its_own_work(home):
    def work(name, arguments, **metadata):
        state = {"status": "completed", "input": arguments, "content": [{"text": "Done."}], "metadata": metadata}
        tokens = {"input": 100, "output": 30, "reasoning": 10, "cache": {"read": 900}}
        parts = [{"type": "tool", "name": name, "state": state}]
        return "assistant", {"model": {"id": t.MODEL, "providerID": "anthropic"}, "tokens": tokens, "content": parts}

    messages = [
        ("user", {"text": ASK[1]}),
        work("edit", {"path": "cart.py", "oldString": "a", "newString": "b"}),
        work("shell", {"command": "pytest | tail", "background": True}, shellID="sh_1"),
        ("synthetic", {"metadata": {"shellID": "sh_1", "exit": 0}, "text": f'<shell id="sh_1">\n{FAIL[2]}</shell>'}),
    ]
    with closing(sqlite3.connect(t.opencode(home, [ASK]))) as database, database:
        database.executescript(
            "create table session_v2 (id, parent_id, fork_session_id, directory, time_created, time_updated);"
            "create table session_message (id, session_id, type, seq, time_created, time_updated, data);"
        )
        for name, origin, start in ("s1", None, 1), ("fork", "s1", 9):
            database.execute("insert into session_v2 values (?, null, ?, ?, ?, 9)", [name, origin, t.CWD, start])
            for seq, (kind, data) in enumerate(messages, 1):
                row = f"{name}{seq}", name, kind, seq, seq, json.dumps(data)
                database.execute("insert into session_message values (?, ?, ?, ?, ?, 9, ?)", row)
    assert grade.scan().skipped == []
    found = {one.id: (one.verdict, one.title, one.model, one.tokens) for one in grade.sessions()}
    assert found == {"s1": ("failed", ASK[1], t.MODEL, t.spent(2)), "fork": ("none", "", None, Tokens())}


def test_a_fork_of_pi_pays_only_for_its_own_calls(home):
    t.pi(home, [ASK, FIX], "parent")
    t.pi(home, [ASK, FIX, PASS, CLAIM], "fork", start=60)
    grade.scan()
    assert {session.id: session.tokens for session in grade.sessions()} == {"parent": t.spent(1), "fork": t.spent(2)}


def test_copilot_has_only_output_counts_until_it_shuts_down(home):
    t.copilot(home, [ASK, FIX, PASS], shutdown=False)
    assert (scanned().tokens, scanned().tokens_partial) == (Tokens(output=80), True)
    t.copilot(home, [ASK, FIX, PASS])
    assert (scanned().tokens, scanned().tokens_partial) == (t.spent(2), False)


def copilot_counts(calls):
    return {"inputTokens": 1000 * calls, "outputTokens": 40 * calls, "cacheReadTokens": 900 * calls}


@pytest.mark.parametrize(("replies", "stated"), [(3, 3), (3, 4), (1, 1), (1, 2), (0, 1)])
def test_copilots_second_shutdown_counts_from_the_resume_or_from_the_start(home, replies, stated):
    shutdown = "session.shutdown", {"modelMetrics": {t.MODEL: {"usage": copilot_counts(stated)}}}
    t.copilot(home, [ASK, FIX], [*[("assistant.message", {"outputTokens": 40})] * replies, shutdown])
    assert scanned().tokens == t.spent(1 + replies)


def test_copilots_records_of_each_call_need_no_shutdown(home):
    calls = [("session.usage_record", {"usage": copilot_counts(1)})] * 2
    shutdown = "session.shutdown", {"modelMetrics": {t.MODEL: {"usage": copilot_counts(2)}}}
    t.copilot(home, [ASK], [*calls, shutdown, calls[0]], shutdown=False)
    assert (scanned().tokens, scanned().tokens_partial) == (t.spent(3), False)


def test_copilots_slow_command_ends_in_a_later_read(home):
    waiting = "<command with shellId: 4 is still running after 30 seconds. Use read_bash to continue waiting.>"
    more = [
        *t.copilot_call("a", "bash", {"command": "pytest"}, waiting),
        *t.copilot_call("b", "read_bash", {"shellId": "4"}, f"{FAIL[2]}<exited with exit code 1>"),
    ]
    t.copilot(home, [ASK, FIX], more)
    assert scanned().verdict == "failed"


def test_our_check_is_a_test_and_each_run_is_an_attempt(home):
    failing, passing = ("check", "grep -q x f", "", 1), ("check", "grep -q x f", "", 0)
    runs = [*t.own_records([ASK, FIX, CLAIM, failing], "a1"), *t.own_records([ASK, FIX, FIX, CLAIM, passing], "a2")]
    t.own(home, [], runs)
    session = scanned()
    assert (session.verdict, session.claims_success, session.unbacked_claims) == ("passed", True, 1)
    with connect() as database:
        query = "select id, verdict, sum(output) from attempts a join spend s on s.attempt = a.id group by id"
        assert database.execute(query).fetchall() == [("a1", "failed", 80), ("a2", "passed", 120)]


def test_a_transcript_from_a_later_watchbill_is_skipped_with_the_reason(home):
    t.own(home, [ASK], version=2)
    (skipped,) = grade.scan().skipped
    assert "format version 2" in skipped.reason


def test_mini_swe_agents_runs_stay_apart_though_each_overwrites_the_last(home, monkeypatch):
    """Recorded from mini-swe-agent 2.4.6 and the scripted model, less its prompts and the raw replies."""
    recording = Path(__file__).with_name("mini.traj.json").read_bytes()
    monkeypatch.setenv("MSWEA_GLOBAL_CONFIG_DIR", str(home / "mini"))
    path = save(home / "mini/last_mini_run.traj.json", recording)
    session = scanned()
    assert (session.verdict, session.claims_success, session.title) == ("passed", True, "Fix the total")
    assert (session.tokens, len(session.turns), len(session.recoveries)) == (Tokens(5751, 56), 1, 1)
    path.write_bytes(recording.replace(b"Fix the total", b"Fix it again"))
    grade.scan()
    assert len(grade.sessions()) == 2
