import pytest

from tests.grade import transcripts as t
from tests.grade.transcripts import (
    ASK,
    CLAIM,
    FAIL,
    FIX,
    PASS,
    claude_record,
    claude_records,
    result,
    save,
    scanned,
    use,
)
from watchbill import grade

BACKGROUND = [
    claude_record("assistant", use("b", "Bash", command="pytest -q", run_in_background=True), 100),
    claude_record("user", result("b", "Started."), 101, toolUseResult={"backgroundTaskId": "job1"}),
]


def session_with(home, steps, *records):
    save(home / ".claude/projects/p/s1.jsonl", [*claude_records(steps), *records])
    return scanned()


def test_a_test_called_beside_an_edit_runs_after_it(home):
    calls = use("e", "Edit", file_path=FIX[1], old_string="a", new_string="b") + use("r", "Bash", command="pytest")
    answers = claude_record("user", result("e", "Updated."), 101), claude_record("user", result("r", PASS[2]), 102)
    assert session_with(home, [ASK], claude_record("assistant", calls, 100), *answers).verdict == "passed"


@pytest.mark.parametrize("call", [use("x", "Bash", command="pytest"), use("x", "Write", file_path=FIX[1], content="")])
def test_a_refused_call_did_nothing(home, call):
    refusal = claude_record("user", result("x", "The user doesn't want to proceed with this tool use.", True), 101)
    assert session_with(home, [ASK], claude_record("assistant", call, 100), refusal).verdict == "none"


def test_a_command_in_the_background_has_no_status_yet(home):
    assert session_with(home, [ASK, FIX], *BACKGROUND).verdict == "masked"


@pytest.mark.parametrize(("code", "verdict"), [(0, "passed"), (1, "failed")])
@pytest.mark.parametrize("told_by", ["notification", "poll"])
def test_its_status_comes_later(home, told_by, code, verdict):
    summary = f'<summary>Background command "Tests" completed (exit code {code})</summary>'
    notice = f"<task-notification><task-id>job1</task-id><status>completed</status>{summary}</task-notification>"
    polled = f"<status>completed</status><exit_code>{code}</exit_code><output>{(FAIL if code else PASS)[2]}</output>"
    news = {
        "notification": [{"type": "attachment", "attachment": {"type": "queued_command", "prompt": notice}}],
        "poll": [
            claude_record("assistant", use("p", "TaskOutput", task_id="job1"), 110),
            claude_record("user", result("p", polled), 111),
        ],
    }
    assert session_with(home, [ASK, FIX], *BACKGROUND, *news[told_by]).verdict == verdict


def test_an_interrupted_turn_makes_no_claim(home):
    session = session_with(home, [ASK, FIX, CLAIM], claude_record("user", "[Request interrupted by user]", 100))
    assert (session.claims_success, session.unbacked_claims, len(session.turns)) == (False, 0, 1)


@pytest.mark.parametrize(("start", "verdict"), [(12, "passed"), (22, "stale")])
def test_a_subagents_work_takes_its_place_in_time(home, start, verdict):
    parent = t.claude_code(home, [ASK, ("say", "Delegating."), PASS, ("say", "Done.")])
    save(parent.with_suffix("") / "subagents/agent-a1.jsonl", claude_records([FIX, CLAIM], "a1", start))
    session = scanned()
    assert (session.verdict, session.claims_success, session.subagents) == (verdict, False, 1)
    assert session.tokens == t.spent(5)
    assert grade.assess(parent).verdict == verdict


@pytest.mark.parametrize("has_own_file", [False, True])
def test_copies_of_a_subagents_records_count_once(home, has_own_file):
    work = list(claude_records([FIX], "a1", 100))
    if has_own_file:
        save(home / ".claude/projects/p/s1/subagents/agent-a1.jsonl", work)
    copies = [{"type": "progress", "data": {"agentId": "a1", "message": record}} for record in work]
    session = session_with(home, [ASK, PASS], *copies)
    assert (session.verdict, session.files[0].count, session.tokens) == ("stale", 1, t.spent(2))


def test_an_orphaned_subagent_costs_but_is_no_session_until_its_parent_appears(home):
    records = [record | {"sessionId": "s1"} for record in claude_records([FIX], "a1", 5)]
    save(home / ".claude/projects/-home-dev-shop/agent-a1.jsonl", records)
    assert (grade.scan().sessions, grade.sessions(), t.total_tokens()) == (0, [], t.spent(1))
    t.claude_code(home, [ASK, PASS])
    assert (scanned().verdict, t.total_tokens()) == ("passed", t.spent(2))


@pytest.mark.parametrize("order", [("old", "new"), ("new", "old")])
def test_a_resumed_session_pays_only_for_its_own_calls(home, order):
    history = list(claude_records([ASK, FIX], "old"))
    files = {"old": history, "new": [*history, *claude_records([PASS, CLAIM], "new", 100)]}
    for name in order:
        save(home / f".claude/projects/p/{name}.jsonl", files[name])
        grade.scan()
    assert {session.id: session.tokens for session in grade.sessions()} == {"old": t.spent(1), "new": t.spent(2)}


def test_writes_to_the_hour_long_cache_cost_more(home):
    record = claude_record("assistant", "Hello.")
    record["message"]["usage"] = {
        "cache_creation_input_tokens": 2000,
        "cache_creation": {"ephemeral_1h_input_tokens": 1000},
    }
    assert session_with(home, [ASK], record).cost_usd == pytest.approx(0.00375 + 0.006)


def test_renamed_files_keep_their_own_ids(tmp_path):
    ids = {f"{digit * 8}-0000-4000-8000-000000000000" for digit in "12"}
    for session in ids:
        records = [record | {"sessionId": session} for record in claude_records([ASK, FIX], session)]
        save(tmp_path / session / "full.jsonl", [{"type": "summary"}] * 100 + records)
    grade.scan([tmp_path])
    assert {session.id for session in grade.sessions()} == ids


def session_of(home, records):
    save(home / ".claude/projects/shop/s1.jsonl", records)
    return scanned()


@pytest.mark.parametrize(("text", "verdict"), [(FAIL[2], "failed"), ("Permission to use Bash was denied.", "passed")])
def test_an_error_without_a_status_is_a_refusal_unless_tests_failed(home, text, verdict):
    run = claude_record("assistant", use("x", "Bash", command="pytest -q"), 40)
    answer = claude_record("user", result("x", text, error=True), 41)
    assert session_of(home, [*claude_records([ASK, FIX, PASS]), run, answer]).verdict == verdict


@pytest.mark.parametrize(("story", "verdict"), [([PASS, FIX, CLAIM], "stale"), ([FIX, PASS], "passed")])
def test_an_edit_whose_result_was_lost_counts_where_it_stands(home, story, verdict):
    records = [one for one in claude_records([ASK, *story]) if "has been updated" not in str(one)]
    session = session_of(home, records)
    assert (session.verdict, [file.count for file in session.files]) == (verdict, [1])


def test_nulls_for_absent_keys_and_whole_numbers_with_a_point(home):
    records = list(claude_records([ASK, FIX, PASS]))
    for message in (record["message"] for record in records[1:]):
        message["content"] = [dict.fromkeys(["text", "id", "name"]) | block for block in message["content"]]
        message["usage"] = {name: float(count) for name, count in message.get("usage", {}).items()}
    session = session_of(home, records)
    assert (session.verdict, session.tokens) == ("passed", t.spent(2))
