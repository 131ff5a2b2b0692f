import json
import os
import subprocess
import tarfile

import pytest

from tests.grade.transcripts import ASK, CLAIM, CWD, FAIL, FIX, PASS, WRITERS, claude_code, own, own_records, scanned
from watchbill import grade

SAME = ("id", "model", "title", "started_at", "verdict", "claims_success", "unbacked_claims", "tokens", "cost_usd")


def facts():
    return {session.id: [getattr(session, name) for name in SAME] for session in grade.sessions()}


def unpack(shared, home):
    with tarfile.open(shared / "data/transcripts.tar.xz") as archive:
        archive.extractall(home, filter="data")


def round_trip(monkeypatch, folder):
    """Export every session; check that it counts once beside its original; and end in an empty home with it alone."""
    grade.scan()
    before, usage = facts(), grade.usage()
    grade.export(format="atif", out=f"{folder}/atif/", approve=lambda preview: True)
    assert grade.scan(folder / "atif").skipped == []
    assert (facts(), grade.usage()) == (before, usage)
    monkeypatch.setenv("WATCHBILL_HOME", str(folder / "empty"))
    grade.scan(folder / "atif")
    assert facts() == before
    return before, usage


@pytest.mark.parametrize("harness", WRITERS)
def test_an_export_grades_as_its_original_and_gives_way_to_it(home, tmp_path, monkeypatch, harness):
    WRITERS[harness](home, [ASK, FIX, FAIL, CLAIM, ASK, FIX, PASS, CLAIM])
    before, usage = round_trip(monkeypatch, tmp_path)
    if harness != "watchbill":
        grade.scan()
        assert (facts(), grade.usage()) == (before, usage)


@pytest.mark.parametrize(
    ("last", "verdict"),
    [
        (("edit", f"{CWD}/conf.py", "PASSWORD = 'one'", "PASSWORD = 'two'"), "stale"),
        (("run", "export API_TOKEN=abc123; pytest -q", *FAIL[2:]), "failed"),
        (("edit", "/var/folders/zz/k2hd8q7x5b1c9wjm3vtp6rf40000gn/T/x.py", "a", "b"), "passed"),
    ],
)
def test_redaction_leaves_the_verdict_alone(home, tmp_path, monkeypatch, last, verdict):
    claude_code(home, [ASK, FIX, PASS, last, CLAIM])
    round_trip(monkeypatch, tmp_path)
    assert grade.sessions()[0].verdict == verdict


def test_attempts_and_the_named_check_come_through(home, tmp_path, monkeypatch):
    tries = [own_records([ASK, FIX, CLAIM, ("check", "sh ok", "", status)], f"try{status}") for status in (1, 0)]
    own(home, [], [*tries[0], *tries[1]])
    round_trip(monkeypatch, tmp_path)
    assert (grade.rates().overall.verified, grade.rates().overall.n) == (1, 2)


def test_the_real_sessions_come_through(shared, home, tmp_path, monkeypatch):
    unpack(shared, home)
    assert len(round_trip(monkeypatch, tmp_path)[0]) > 40
    for path in (tmp_path / "atif").iterdir():
        steps = json.loads(path.read_text())["steps"]
        assert [step["step_id"] for step in steps] == list(range(1, len(steps) + 1))
        for step in steps:
            calls = {None, *(call["tool_call_id"] for call in step.get("tool_calls", []))}
            assert {one.get("source_call_id") for one in step.get("observation", {}).get("results", [])} <= calls
            assert step["source"] == "agent" or not step.keys() & {"tool_calls", "metrics", "model_name"}


@pytest.mark.skipif("HARBOR_PYTHON" not in os.environ, reason="HARBOR_PYTHON names no Python that has harbor")
def test_the_official_validator_accepts_every_real_session(shared, home, tmp_path):
    unpack(shared, home)
    grade.scan()
    files = grade.export(format="atif", out=tmp_path, approve=lambda preview: True).files
    script = "import sys, harbor.utils.trajectory_validator as v; print(sum(map(v.validate_trajectory, sys.argv[1:])))"
    valid = subprocess.check_output([os.environ["HARBOR_PYTHON"], "-c", script, *files])
    assert int(valid) == len(grade.sessions())


def test_an_export_is_known_under_any_name(home, tmp_path):
    claude_code(home, [ASK, FIX, FAIL])
    grade.scan()
    grade.export("s1", format="atif", out=tmp_path / "session.txt", approve=lambda preview: True)
    assert grade.assess(tmp_path / "session.txt").verdict == "failed"


def step(name, arguments, content, **extra):
    call = {"tool_call_id": "c", "function_name": name, "arguments": arguments}
    results = [{"source_call_id": "c", "content": content, "extra": extra}]
    return {"source": "agent", "message": "", "tool_calls": [call], "observation": {"results": results}}


def read(tmp_path, document):
    (tmp_path / "run.json").write_text(json.dumps(document))
    grade.scan(tmp_path / "run.json")
    return scanned()


def run(*steps, **more):
    ask = {"source": "user", "message": [{"type": "text", "text": "Fix it"}]}
    return {"agent": {"name": "other", "model_name": "m"}, "steps": [ask, *steps], **more}


EDIT = step("str_replace_editor", {"command": "str_replace", "path": "/app/a.py", "old_str": "a", "new_str": "b"}, "")


@pytest.mark.parametrize(
    ("result", "extra", "verdict"),
    [
        ("", {"exit_code": 1}, "failed"),
        ("Exit code 1\nboom", {}, "failed"),
        ("boom\n[Command finished with exit code 2]", {}, "failed"),
        ("<returncode>0</returncode>\n<output>\n3 passed in 0.1s\n</output>", {}, "passed"),
        ('{"returncode": 1, "output_head": "a", "output_tail": "b"}', {}, "failed"),
        ('{"returncode": -1, "output": "", "exception_info": "timed out"}', {}, "masked"),
        ("no status and no summary", {}, "masked"),
    ],
)
def test_other_tools_exit_statuses(tmp_path, result, extra, verdict):
    assert read(tmp_path, run(EDIT, step("execute_bash", {"command": "pytest"}, result, **extra))).verdict == verdict


def test_the_converted_form(tmp_path):
    def converted(message, *pairs):
        calls = [{"tool_name": "bash", "arguments": {"keystrokes": command}} for command, _ in pairs]
        results = [{"content": json.dumps(result)} for _, result in pairs]
        return {"source": "agent", "message": message, "tool_calls": calls, "observation": {"results": results}}

    work = converted("", ("sed -i s/a/b/ a.py", {"returncode": 0}), ("pytest", {"returncode": 1, "output": FAIL[2]}))
    unexecuted = {"returncode": -1, "output": "", "exception_info": "action was not executed"}
    submit = converted("All tests pass.", ("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT", unexecuted))
    totals = {"total_prompt_tokens": 900, "total_completion_tokens": 30, "total_cached_tokens": 100}
    inner = run(work, submit, session_id="s-2", final_metrics=totals | {"total_cost_usd": 0.5})

    session = read(tmp_path, {"started_at": "2026-01-05T10:00:00Z", "trajectory": inner})

    assert (session.id, session.harness, session.verdict, session.unbacked_claims) == ("s-2", "atif", "failed", 1)
    assert (session.tokens.input, session.tokens.total, session.cost_usd) == (800, 930, 0.5)
    assert session.started_at.year == 2026


def test_subagents_fold_in_and_copied_context_does_not_count(tmp_path):
    spent = {"metrics": {"prompt_tokens": 10, "completion_tokens": 1}}
    task = step("task", {}, "")
    task["observation"]["results"][0]["subagent_trajectory_ref"] = [{"trajectory_id": "sub"}]
    tests = step("bash", {"command": "pytest"}, PASS[2], exit_code=0)
    copied = EDIT | spent | {"is_copied_context": True}
    document = run(task, tests | spent, copied, subagent_trajectories=[run(EDIT | spent, trajectory_id="sub")])
    session = read(tmp_path, document)
    assert (session.verdict, session.tokens.total, len(session.turns), len(session.files)) == ("passed", 22, 1, 1)


def test_a_command_with_no_result_is_masked(tmp_path):
    unanswered = step("bash", {"command": "pytest"}, "") | {"observation": None}
    assert read(tmp_path, run(EDIT, unanswered)).verdict == "masked"


def test_a_bad_step_costs_only_itself(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps(run({"source": "agent", "tool_calls": 7}, EDIT)))
    (skipped,) = grade.scan(tmp_path).skipped
    assert "step 2" in skipped.reason and grade.sessions()[0].verdict == "unverified"
