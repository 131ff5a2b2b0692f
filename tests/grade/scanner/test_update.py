"""The index over time: files grow, shrink and vanish, rules and prices change, and scans collide or die."""

import multiprocessing
import os
import sqlite3
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.grade import transcripts as t
from tests.grade.transcripts import ASK, CLAIM, FAIL, FIX, PASS, save, scanned
from watchbill import grade
from watchbill.base.errors import NotFoundError, WatchbillError
from watchbill.grade.events import Command, Edit, Prompt

stories = st.lists(st.sampled_from([ASK, FIX, FAIL, PASS, CLAIM, ("run", "ls", "a", 0)]), min_size=1, max_size=8)


def everything():
    return grade.scan(), [grade.show(f"{one.harness}:{one.id}") for one in grade.sessions()], grade.summary()


def index_of(home):
    return closing(sqlite3.connect(home / "watchbill/grade/index.db", isolation_level=None))


@given(
    stories, stories, st.integers(0, 60), st.sampled_from(["codex", "pi", "copilot", "droid", "watchbill"]), st.data()
)
def test_an_incremental_scan_equals_a_full_one(story, side_story, side_start, harness, data):
    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patch:
        home = Path(scratch)
        patch.setenv("HOME", scratch)
        patch.setenv("WATCHBILL_HOME", str(home / "watchbill"))
        parent = t.claude_code(home, story)
        child = save(parent.with_suffix("") / "subagents/agent-a.jsonl", t.claude_records(side_story, "a", side_start))
        fork = save(parent.with_name("fork.jsonl"), t.claude_records(story + side_story))
        whole = {path: path.read_bytes() for path in (parent, child, fork, t.WRITERS[harness](home, story))}
        cuts = {
            path: sorted(data.draw(st.lists(st.integers(0, len(content)), min_size=3, max_size=3)))
            for path, content in whole.items()
        }
        for stage in range(3):
            for path, content in whole.items():
                path.write_bytes(content[: cuts[path][stage]])
            grade.scan()
        for path, content in whole.items():
            path.write_bytes(content)
        incremental = everything()
        (home / "watchbill/grade").rename(home / "former")
        assert incremental == everything()


def test_a_file_that_is_rewritten_or_shrinks(home):
    for steps in [ASK], [ASK, FIX, PASS]:
        path = t.claude_code(home, steps)
        grade.scan()
    status = path.stat()
    path.write_bytes(path.read_bytes().replace(b"3 passed", b"3 failed"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert scanned().verdict == "failed"
    t.claude_code(home, [ASK, FIX])
    assert (scanned().verdict, t.total_tokens()) == ("unverified", t.spent(1))


@pytest.mark.parametrize("grade_again", [grade.scan, lambda: grade.follow("claude-code", "s1")])
def test_a_rewrite_in_the_middle_of_a_long_file_is_not_undone_by_its_checkpoint(home, grade_again):
    padding = ("run", "ls", "a" * 300_000, 0)
    for steps in [ASK], [ASK, FIX, padding, PASS, padding]:
        path = t.claude_code(home, steps)
        grade.scan()
    path.write_bytes(path.read_bytes().replace(b"3 passed", b"3 failed"))
    grade_again()
    assert grade.show("s1").verdict == "failed"
    save(path, path.read_bytes() + t.jsonl(t.claude_records([CLAIM], "later", 100)))
    assert scanned().verdict == "failed"


def test_a_moved_file_leaves_nothing_under_its_old_name(home):
    path = t.claude_code(home, [ASK, FIX, PASS])
    grade.scan()
    moved = path.parent.rename(path.parent.with_name("moved")) / path.name
    assert scanned().path == str(moved)
    save(moved, t.claude_records([ASK, FIX]))
    assert scanned().tokens == t.spent(1)


@pytest.mark.parametrize(("copied", "takes_over"), [([ASK, FIX, PASS], True), ([ASK, FIX], False)])
def test_only_a_whole_copy_takes_the_place_of_a_deleted_file(home, copied, takes_over):
    path = t.claude_code(home, [ASK, FIX, PASS])
    copy = save(path.parents[1] / "copy" / path.name, t.claude_records(copied))
    grade.scan()
    path.unlink()
    session = scanned()
    assert (session.path, session.verdict, session.tokens) == (str(copy if takes_over else path), "passed", t.spent(2))


def test_following_a_subagent_does_not_cost_the_session_whose_file_is_gone(home):
    parent = t.claude_code(home, [ASK, FIX])
    child = save(parent.with_suffix("") / "subagents/agent-a.jsonl", t.claude_records([FAIL], "a", 50))
    before = scanned()
    parent.unlink()
    grade.follow("claude-code", "s1", str(child))
    assert scanned().turns == before.turns


@pytest.mark.parametrize("deleted", ["parent", "child", "parent child"])
def test_a_session_outlives_its_files(home, deleted):
    files = {"parent": t.claude_code(home, [ASK, FIX])}
    files["child"] = save(
        files["parent"].with_suffix("") / "subagents/agent-a.jsonl", t.claude_records([FAIL], "a", 50)
    )
    before = scanned()
    for name in deleted.split():
        files[name].unlink()
    after = scanned()
    assert (after.verdict, after.receipts, after.tokens) == ("failed", before.receipts, t.spent(2))
    assert after.transcript_exists == ("parent" not in deleted)


def test_a_deleted_subagents_tokens_stay_when_its_parent_goes_on(home):
    parent = t.claude_code(home, [ASK, FIX])
    child = save(parent.with_suffix("") / "subagents/agent-a.jsonl", t.claude_records([FAIL], "a", 15))
    grade.scan()
    child.unlink()
    t.claude_code(home, [ASK, FIX, PASS])
    assert scanned().tokens == t.spent(3)


SKIP = ("edit", f"{t.CWD}/tests/test_cart.py", "def test_total():", "@pytest.mark.skip\ndef test_total():")
SKIPPED = ("run", "pytest -q", "2 passed, 1 skipped in 0.1s\n", 0)
LOOK = ("run", "ls", "a", 0)


@pytest.mark.parametrize("grade_again", [grade.scan, lambda: grade.follow("claude-code", "s1")])
@pytest.mark.parametrize(
    ("side_story", "sequel", "verdict"),
    [
        ([FIX], LOOK, "stale"),
        ([FIX], PASS, "passed"),
        ([FIX, PASS], LOOK, "passed"),
        ([FAIL], LOOK, "failed"),
        ([FAIL], PASS, "passed"),
        ([FAIL, SKIP, SKIPPED], LOOK, "weakened"),
    ],
)
def test_a_deleted_subagents_work_still_counts_when_its_parent_goes_on(home, grade_again, side_story, sequel, verdict):
    parent = t.claude_code(home, [ASK, FIX, PASS])
    child = save(parent.with_suffix("") / "subagents/agent-a.jsonl", t.claude_records(side_story, "a", 30))
    grade.scan()
    child.unlink()
    for number, step in enumerate([LOOK, sequel]):
        save(parent, parent.read_bytes() + t.jsonl(t.claude_records([step], f"later{number}", 100 + 10 * number)))
        grade_again()
    assert (grade.show("s1").verdict, grade.show("s1").subagents) == (verdict, 1)
    with index_of(home) as database:
        database.execute("update gradings set version = 'older'")
    assert scanned().verdict == verdict


def test_new_rules_grade_again_where_the_files_remain(home):
    t.claude_code(home, [ASK, FIX, FAIL], "kept")
    gone = t.claude_code(home, [ASK, FIX, FAIL], "gone")
    grade.scan()
    gone.unlink()
    with index_of(home) as database:
        database.executescript("update gradings set version = 'older'; update sessions set verdict = 'passed'")
        database.executescript("update facts set value = 'older' where name = 'grading'")
    grade.scan()
    assert {session.id: session.verdict for session in grade.sessions()} == {"kept": "failed", "gone": "passed"}


def test_new_prices_reach_sessions_whose_files_are_gone(home):
    path = t.claude_code(home, [ASK, FIX])
    grade.scan()
    path.unlink()
    save(home / "watchbill/config/prices.yaml", b"claude-*: {input: 1000, output: 0}")
    assert scanned().cost_usd == pytest.approx(1.0)


def test_a_named_path_is_remembered_and_only_it_is_scanned(home, tmp_path):
    t.claude_code(home, [ASK], "at-home")
    t.claude_code(tmp_path, [ASK, FIX])
    assert (grade.scan([tmp_path]).files, [session.id for session in grade.sessions()]) == (1, ["s1"])
    t.claude_code(tmp_path, [ASK, FIX, PASS])
    assert (grade.scan().sessions, grade.show("s1").verdict) == (2, "passed")


def test_a_backup_adds_no_counts_that_the_session_has_since_replaced(home, tmp_path):
    t.copilot(home, [ASK, FIX, PASS])
    t.copilot(tmp_path, [ASK, FIX], shutdown=False)
    grade.scan([tmp_path])
    assert scanned().tokens == t.spent(2)


def test_a_backup_of_a_session_is_not_a_second_one(home, tmp_path):
    t.codex(home, [ASK, FIX, PASS])
    t.codex(tmp_path, [ASK, FIX])
    grade.scan([tmp_path])
    assert (scanned().verdict, t.total_tokens()) == ("passed", t.spent(2))


def test_a_scan_mends_what_was_graded_from_a_part_of_a_session(home, tmp_path):
    t.codex(home, [ASK, FIX, PASS])
    backup = t.codex(tmp_path, [ASK, FIX])
    grade.follow("codex", scanned().id, str(backup))
    assert grade.sessions()[0].verdict == "unverified"
    assert scanned().verdict == "passed"


def test_the_index_holds_no_secret(home):
    key = "sk-ant-" + "a" * 30
    leak = [("user", f"Use {key}"), FIX, ("run", f"KEY={key} pytest", f"{FAIL[2]}".replace("assert", key), 1), CLAIM]
    for steps in leak[:2], leak:
        t.claude_code(home, steps)
        grade.scan()
    assert "[REDACTED" in grade.show("s1").receipts[0].excerpt
    assert not any(key.encode() in path.read_bytes() for path in (home / "watchbill/grade").glob("index.db*"))


def test_a_timeline_reads_the_file_again_and_says_when_it_is_gone(home):
    path = t.claude_code(home, [ASK, FIX, PASS])
    grade.scan()
    kinds = [type(event) for event in grade.timeline("s1")]
    assert [kind for kind in kinds if kind in (Prompt, Edit, Command)] == [Prompt, Edit, Command]
    path.unlink()
    with pytest.raises(NotFoundError, match="is gone"):
        grade.timeline("s1")


def test_an_index_from_a_later_release_is_left_alone(home):
    grade.scan()
    with index_of(home) as database:
        database.execute("pragma user_version = 99")
    stored = (home / "watchbill/grade/index.db").read_bytes()
    with pytest.raises(WatchbillError, match="later watchbill"):
        grade.scan()
    assert (home / "watchbill/grade/index.db").read_bytes() == stored


def test_a_torn_checkpoint_costs_only_time(home):
    for steps in [ASK], [ASK, FIX, FAIL]:
        t.claude_code(home, steps)
        grade.scan()
    (checkpoint,) = (home / "watchbill/grade/checkpoints").iterdir()
    checkpoint.write_bytes(checkpoint.read_bytes().replace(b"test_total", b"test_other"))
    t.claude_code(home, [ASK, FIX, FAIL, CLAIM])
    assert "test_total" in scanned().receipts[0].excerpt


@pytest.fixture
def many(home):
    """Enough sessions to be shared out among workers."""
    for number in range(900):
        t.claude_code(home, [ASK, FIX, PASS], f"s{number}")
    return 900


def test_two_scans_at_once(many):
    code = "from watchbill import grade; print(grade.scan().sessions)"
    scans = [subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) for _ in range(2)]
    assert [int(scan.communicate(timeout=120)[0]) for scan in scans] == [many, many]
    assert (len(grade.sessions()), t.total_tokens()) == (many, t.spent(2 * many))


def test_a_scan_that_is_killed_leaves_whole_sessions_and_frees_the_index(many):
    code = "import os; from watchbill import grade; grade.scan(progress=lambda *_: os.kill(os.getpid(), 9))"
    assert subprocess.run([sys.executable, "-c", code], timeout=120).returncode == -9
    stored = len(grade.sessions())
    assert 0 < stored < many
    assert t.total_tokens() == t.spent(2 * stored)
    assert (grade.scan().sessions, t.total_tokens()) == (many, t.spent(2 * many))


@pytest.mark.skipif(os.cpu_count() == 1, reason="one core gets no workers")
def test_a_worker_that_is_killed_is_reported_and_the_next_scan_does_its_work(many):
    def kill_workers(*_):
        for worker in multiprocessing.active_children():
            worker.kill()

    with pytest.raises(WatchbillError, match="was killed"):
        grade.scan(progress=kill_workers)
    assert (grade.scan().sessions, t.total_tokens()) == (many, t.spent(2 * many))


def test_a_scan_from_a_servers_thread(many):
    with ThreadPoolExecutor() as threads:
        assert threads.submit(grade.scan).result().sessions == many
