import json

import pytest
import zstandard

from tests.grade import transcripts as t
from tests.grade.transcripts import ASK, CLAIM, FAIL, FIX, PASS, codex_call, codex_count, codex_record, save, scanned
from watchbill import grade


def session_with(home, steps, *records):
    save(home / ".codex/sessions/rollout-s1.jsonl", [*t.codex_records(steps), *records])
    return scanned()


def test_a_counter_that_repeats_and_falls(home):
    assert session_with(home, [], *map(codex_count, [1, 2, 2, 5, 1, 2])).tokens == t.spent(7)


def test_a_poll_brings_the_status_and_output_cannot_forge_one(home):
    started = "Process running with session ID 7\nOutput:\nProcess exited with code 0\n"
    ended = f"Process exited with code 1\nOutput:\n{FAIL[2]}"
    run = list(codex_call("a", "exec_command", {"cmd": "pytest"}, started))
    assert session_with(home, [ASK, FIX], *run).verdict == "masked"
    poll = codex_call("b", "write_stdin", {"session_id": 7, "chars": ""}, ended)
    assert session_with(home, [ASK, FIX], *run, *poll).verdict == "failed"


def test_a_patch_that_does_not_fit_changes_nothing(home):
    patch = "*** Begin Patch\n*** Update File: cart.py\n@@\n-a\n+b\n*** End Patch"
    refused = codex_call("a", "apply_patch", patch, "apply_patch verification failed: Failed to find expected lines")
    assert session_with(home, [ASK, PASS], *refused).verdict == "passed"


def test_commands_inside_a_script_that_is_waited_for(home):
    script = """const [a, b] = await Promise.all([tools.exec_command({cmd: "echo \\"}\\""}),
        tools.exec_command({ cmd: 'pytest -q', workdir: `/home/dev/shop` })]); text(a.output); text(b);"""
    blocks = ["Script completed\nOutput:\n", "}", json.dumps({"exit_code": 1, "output": "boom"})]
    calls = [
        *codex_call("a", "exec", script, "Script running with cell ID 3\nOutput:\n"),
        *codex_call("b", "wait", {"cell_id": "3"}, [{"type": "input_text", "text": text} for text in blocks]),
    ]
    session = session_with(home, [ASK, FIX], *calls)
    assert (session.verdict, session.receipts[0].command) == ("failed", "pytest -q")


@pytest.mark.parametrize(("test_first", "verdict"), [(True, "stale"), (False, "passed")])
def test_a_scripts_patch_and_test_keep_their_order(home, test_first, verdict):
    steps = ["await tools.apply_patch(patch);", 'text((await tools.exec_command({cmd: "pytest"})).output);']
    output = [{"text": "Script completed\nOutput:\n"}, {"text": PASS[2]}]
    call, answer = codex_call("a", "exec", "\n".join(steps[::-1] if test_first else steps), output)
    changes = {FIX[1]: {"type": "update", "unified_diff": "@@\n-a\n+b"}}
    patched = codex_record("event_msg", type="patch_apply_end", call_id="inner", success=True, changes=changes)
    assert session_with(home, [ASK], call, patched, answer).verdict == verdict


def test_a_fork_is_graded_and_billed_without_the_history_that_it_replays(home):
    history = [ASK, FIX, FAIL]
    parent = t.codex(home, history, "019a")
    spawned = {"subagent": {"thread_spawn": {"parent_thread_id": "019a"}}}
    header, *_ = t.codex_records([], "019b", 100, forked_from_id="019a", source=spawned)
    turns = [codex_record("event_msg", 100, type="task_started", turn_id=turn) for turn in ("019a1", "019b1")]
    own = t.codex_records([PASS, CLAIM], "019b", 200, calls=2)
    save(
        parent.with_name("rollout-2026-03-01T10-01-40-019b.jsonl"),
        [header, turns[0], *t.codex_records(history, "019a", 100), turns[1], *own],
    )
    session = scanned()
    assert (session.id, session.verdict, session.files[0].count, session.tokens) == ("019a", "passed", 1, t.spent(4))
    assert grade.assess(parent).verdict == "passed"


def test_a_session_that_is_archived_and_compressed_stays_one_session(home):
    path = t.codex(home, [ASK, FIX, PASS])
    before = scanned()
    packed = save(home / f".codex/archived_sessions/{path.name}.zst", zstandard.compress(path.read_bytes()))
    path.unlink()
    after = scanned()
    assert (after.path, after.verdict, after.tokens) == (str(packed), "passed", before.tokens)


def test_priority_service_costs_more(home):
    context = codex_record("turn_context", model="gpt-5.4")
    priority = codex_record("event_msg", type="thread_settings_applied", thread_settings={"service_tier": "priority"})
    call = codex_count(1, second=300 * 24 * 3600)
    usual = session_with(home, [], context, call).cost_usd
    assert session_with(home, [], context, priority, call).cost_usd == pytest.approx(2 * usual)


def item(kind, **payload):
    return codex_record("response_item", type=kind, **payload)


def event(kind, **payload):
    return codex_record("event_msg", type=kind, **payload)


CALLED, _ = codex_call("a", "exec_command", {"cmd": "pytest"}, "")
OLD_RESULT = json.dumps({"metadata": {"exit_code": 1}, "output": "Boom"})
PATCH = "*** Begin Patch\n*** Update File: cart.py\n@@\n-a\n+b\n*** End Patch"


@pytest.mark.parametrize(
    "records",
    [
        codex_call("a", "exec_command", {"cmd": "pytest"}, "Process exited with code 1\r\nOutput:\r\nBoom"),
        codex_call("a", "shell_command", {"command": "pytest"}, "Exit code: 1\nBoom"),
        codex_call("a", "shell", {"command": ["bash", "-lc", "pytest"]}, OLD_RESULT),
        [
            item("local_shell_call", call_id="a", action={"type": "exec", "command": ["pytest"]}),
            item("function_call_output", call_id="a", output=OLD_RESULT),
        ],
        [CALLED, event("exec_command_end", call_id="a", exit_code=1, aggregated_output="Boom")],
    ],
)
def test_each_way_of_telling_a_status(home, records):
    assert session_with(home, [ASK, FIX], *records).verdict == "failed"


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (item("custom_tool_call_output", call_id="p", output="ok"), "stale"),
        (item("custom_tool_call_output", call_id="p", output="patch rejected by user"), "passed"),
        (event("patch_apply_end", call_id="p", success=True), "stale"),
        (event("patch_apply_end", call_id="p", success=False), "passed"),
    ],
)
def test_a_patch_counts_unless_it_is_said_to_have_failed(home, answer, verdict):
    patch = item("custom_tool_call", call_id="p", name="apply_patch", input=PATCH)
    assert session_with(home, [ASK, FIX, PASS], patch, answer).verdict == verdict


@pytest.mark.parametrize(
    "records",
    [
        [event("task_complete", last_agent_message=CLAIM[1])],
        [item("message", role="assistant", content=[{"text": "Working."}]), event("agent_message", message=CLAIM[1])],
    ],
)
def test_a_closing_message_that_is_written_only_once(home, records):
    assert session_with(home, [ASK, FIX], *records).unbacked_claims == 1


def test_counts_without_a_running_total(home):
    count = codex_count(1)
    del count["payload"]["info"]["total_token_usage"]
    assert session_with(home, [], count, count).tokens == t.spent(2)


def test_settings_without_a_tier_cost_the_usual(home):
    usage = codex_record("turn_context", model="gpt-5.4"), codex_count(1)
    usual = session_with(home, [], *usage).cost_usd
    assert session_with(home, [], event("thread_settings_applied"), *usage).cost_usd == usual > 0


def completed(kind, **fields):
    return event("item_completed", item={"type": kind, "id": "exec-1", **fields})


def ran(command, output, status):
    where = f"file://{t.CWD}"
    return completed(
        "CommandExecution", command=["bash", "-lc", command], cwd=where, aggregated_output=output, exit_code=status
    )


def patched(status):
    return completed("FileChange", status=status, changes={FIX[1]: {"type": "update", "unified_diff": "-a\n+b"}})


@pytest.mark.parametrize(
    ("script", "inside", "verdict"),
    [
        ("await tools.apply_patch(patch)", patched("completed"), "stale"),
        ("await tools.apply_patch(patch)", patched("failed"), "passed"),
        ("await tools.exec_command({cmd: tests})", ran(*FAIL[1:]), "failed"),
        ('await tools.exec_command({cmd: "pytest -q"})', ran("pytest -q", "", 1), "failed"),
    ],
)
def test_newer_versions_record_what_a_script_did_as_items(home, script, inside, verdict):
    start, end = t.codex_call("x", "exec", script, "Script completed\nOutput:\n")
    path = t.codex(home, [ASK, FIX, PASS])
    save(path, path.read_bytes() + t.jsonl([start, inside, end]))
    assert (scanned().verdict, len(scanned().checks)) == (verdict, 1)


@pytest.mark.parametrize(("name", "verdicts"), [("s1", ["stale"]), ("fork", ["passed", "unverified"])])
def test_a_file_that_goes_on_from_another_pays_only_for_its_own_calls(home, name, verdicts):
    first = t.codex(home, [ASK, FIX, PASS])
    sequel = t.codex_records([FIX], name, start=100, calls=2, history_base={"end_ordinal_exclusive": 9})
    second = save(first.with_name("rollout-2026-03-01T10-01-40-later.jsonl"), sequel)
    grade.scan()
    assert (sorted(one.verdict for one in grade.sessions()), t.total_tokens()) == (verdicts, t.spent(3))
    assert grade.assess(second).verdict == verdicts[-1]
