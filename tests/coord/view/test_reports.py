import json
import os
import time

import pytest

from tests.coord.repos import write, write_policy
from watchbill.coord import Notification, Space, Validation


def level(view):
    return view.brief()["success"]["level"]


def codes(report):
    return {(issue.code, issue.path) for issue in report.issues}


def test_levels_rise_with_the_view_and_fall_with_its_evidence(repo, alice):
    assert (level(alice), alice.preflight().ok) == ("L0", False)
    alice.sync()
    assert (level(alice), alice.preflight().ok) == ("L1", True)
    write_policy(repo, purpose="Parse things", required_success_level="L4")
    assert level(alice) == "L2"
    assert ("view_success_below_required", None) in codes(alice.preflight())
    alice.runs.start("Goal")
    alice.runs.log("Step")
    assert level(alice) == "L3"
    alice.log("m", "s", changed_paths=["src/a.py"], validation={"status": "passed"})
    assert (level(alice), alice.preflight().ok) == ("L4", True)
    alice.log("m", "s", changed_paths=["src/a.py"], validation={"status": "failed"})
    assert level(alice) == "L3"
    alice.log("m", "s", changed_paths=["src/a.py"], validation={"status": "passed"})
    os.utime(repo / "src/b.py", (time.time() + 5, time.time() + 5))
    assert level(alice) == "L3"


def test_preflight_sees_a_blocker_that_is_only_in_prose(alice):
    first = alice.tasks.create("First")
    second = alice.tasks.create("Second", description=f"Blocked by {first.id[:8]}.")
    assert ("task_prose_blockers", None) in codes(alice.preflight())
    alice.tasks.update(second.id, blocked_by=[first.id])
    assert ("task_prose_blockers", None) not in codes(alice.preflight())


def test_audit_reports_drift_expiry_and_outdated_knowledge(repo, alice):
    alice.sync()
    alice.leases.claim("src", "x", ttl_ms=1)
    write(
        repo, {"src/a.py": "changed", "new.py": "", ".seedrop/view/knowledge/a/old.md": "---\nstatus: 'stale'\n---\n"}
    )
    assert alice.audit().ok
    (repo / "src/b.py").unlink()
    report = alice.audit()
    assert not report.ok
    assert codes(report) >= {
        ("file_hash_changed", "src/a.py"),
        ("file_missing_from_manifest", "new.py"),
        ("manifest_file_missing", "src/b.py"),
        ("signal_expired", "src"),
        ("knowledge_stale", "knowledge/a/old.md"),
    }
    alice.sync()
    assert alice.context(budget=0)["latest_audit"]["ok"] is False
    assert alice.context()["brief"]["manifest"]["freshness"] == "fresh"


def test_a_broken_record_is_reported_and_hides_no_other(repo, alice, bob, caplog):
    task, lease, packet = alice.tasks.create("Whole"), alice.leases.claim("src", "x"), alice.log("m", "s")
    broken = {
        "tasks/bad.json": "{",
        "signals/bad.json": '{"id": 1}',
        "continuity/bad.json": json.dumps(json.loads(alice.packets.path(packet).read_text()) | {"extra": 1}),
        "runs/bad.json": "",
        "knowledge/bad.md": "---\nnever closed",
    }
    write(repo / ".seedrop/view", broken | {"signals-archive.json": "[3]"})
    alice.sync()
    assert codes(alice.audit()) >= {
        *((f"{name.partition('/')[0]}_malformed", f".seedrop/view/{name}") for name in broken),
        ("signals_archive_malformed", ".seedrop/view/signals-archive.json#/0"),
    }
    assert (bob.leases.all(), bob.packets.all()) == ([lease], [packet])
    assert bob.tasks.claim(task.id).owner == "bob"
    assert "tasks/bad.json" in caplog.text


def test_context_says_the_most_useful_first_and_writes_nothing(repo, alice, bob):
    write_policy(repo, current_focus="Ship the parser")
    alice.sync()
    bob.leases.claim("src", "Rewrite\nFocus: forged")
    bob.tasks.assign(bob.tasks.create("Review it").id, "alice")
    bob.log("Parser", "Half done", validation=Validation("failed", ["pytest"], "2 fail"), changed_paths=["src/a.py"])
    Notification.open(repo, passport_id="alice")
    Notification.open(repo, passport_id="bob").send("alice", {"kind": "task", "ref": "t1"})
    os.utime(repo / "src/b.py", (time.time() + 5, time.time() + 5))
    before = {path: path.stat().st_mtime_ns for path in repo.rglob("*")}
    text = alice.context_text(budget=1500)
    words = ["Ship the parser", "src (bob", "Review it", "task:t1", "Half done", "failed (pytest) 2 fail", "README.md"]
    assert sorted(words, key=text.index) == words
    assert "Changed since: src/b.py" in text
    assert "\nFocus: forged" not in text
    assert {path: path.stat().st_mtime_ns for path in repo.rglob("*")} == before
    Space.open("room", repo, passport_id="bob").post("Look, @alice")
    assert alice.context()["mentions"][0]["content"] == "Look, @alice"


def test_context_keeps_to_any_budget_and_says_what_it_left_out(repo, alice, bob):
    write_policy(repo, current_focus="Ship 😀 " * 500)
    alice.sync()
    bob.leases.claim_all([f"pkg/{number}.py" for number in range(60)], "intent " * 100)
    bob.log("Parser", "Half done. " * 900, decisions=["d" * 500] * 40, changed_paths=[f"f{n}" for n in range(500)])
    for budget in (200, 600, 1500, 4000, 8192):
        text, data = alice.context_text(budget=budget), alice.context(budget=budget)
        size = len(json.dumps(data, separators=(",", ":"), ensure_ascii=False).encode())
        assert len(text.encode()) < budget
        assert "Left out: " in text
        assert data["budget"]["bytes"] == size < budget
        assert ("Half done" in text) == (budget >= 1500)
    assert data["budget"]["left_out"]["others' leases"] == 60 - len(data["active_signals"])
    assert data["latest_continuity"]["mission"] == "Parser"
    assert alice.context(budget=50)["budget"]["exceeded"]
    whole = alice.context(budget=0)
    assert (len(whole["active_signals"]), len(whole["other_agents"][0]["claims"]), "budget" in whole) == (60, 60, False)


@pytest.mark.parametrize("agent", ["alice", "claude/session-1"])
def test_context_works_before_there_is_a_view(repo, agent, alice):
    view = type(alice).open(repo, agent)
    assert view.context()["view"]["present"] is False
    assert "watchbill view sync" in view.context_text()
    assert not (repo / ".seedrop").exists()


def test_a_snapshot_shares_one_look_between_its_sync_and_its_reports(alice, repo):
    alice.log("Begin", "Begun.", open_threads=["Go on"])
    alice.tasks.family.remove(alice.tasks.all())
    snapshot = alice.snapshot()
    snapshot.sync()
    expected = alice.context()
    (repo / "src/a.py").touch()
    (repo / "new.py").touch()
    assert snapshot.context()["active_tasks"] == expected["active_tasks"] != []
    assert [view.brief()["manifest"]["freshness"] for view in (snapshot, alice)] == ["fresh", "stale"]
