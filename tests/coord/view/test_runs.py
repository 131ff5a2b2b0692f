import json
import subprocess

import pytest

from tests.coord.repos import age, git, write
from watchbill.base.errors import ConflictError
from watchbill.coord import ForbiddenError, InvalidError, LeaseConflictError


def test_a_run_is_journalled_and_handed_off(alice, bob):
    task = alice.tasks.create("Parser")
    run = alice.runs.start("Fix the parser", task_id=task.id, claim=["src/a.py"]).run
    assert alice.runs.start("Another").run == run
    assert alice.tasks.get(task.id).related_runs == [run.id]
    alice.runs.log("Edited", changed_paths=["./src/a.py", "src/a.py"])
    alice.runs.decide("Keep the API")
    alice.runs.thread("Add docs")
    alice.runs.verify("pytest", "passed")
    with pytest.raises(ForbiddenError):
        bob.runs.log("Mine now", run_id=run.id)
    note = "n" * 150
    assert alice.runs.finish(handoff_to="bob", handoff_note=note).status == "completed"
    [handoff] = bob.tasks.all(owner="bob")
    assert handoff.title == f"Handoff from alice: {note[:99]}…"
    assert (
        handoff.description == f"{note}\nChanged paths: src/a.py\nValidation: pytest → passed\nOpen threads: Add docs"
    )
    assert alice.leases.all() == []
    assert alice.brief()["manifest"]["freshness"] == "fresh"


def test_a_run_takes_all_its_leases_or_does_not_start(alice, bob):
    bob.leases.claim("src/b.py", "x")
    with pytest.raises(LeaseConflictError):
        alice.runs.start("Goal", claim=["README.md", "src"])
    assert (alice.runs.all(), bob.leases.others()) == ([], [])
    assert "bob" in alice.runs.start("Goal", claim=["README.md", "src"], force=True).warnings[0]
    assert [lease.target for lease in bob.leases.others()] == ["README.md"]


@pytest.mark.parametrize("logged", ["src/a.py", "src/moved.py", "new/deep/file.py", "new", None])
def test_uncommitted_work_cannot_be_called_complete(repo, alice, logged):
    alice.runs.start("Goal")
    git(repo, "mv", "src/a.py", "src/moved.py")
    write(repo, {"new/deep/file.py": ""})
    alice.runs.log("Step", changed_paths=[logged] if logged else [])
    with pytest.raises(ConflictError, match="committed"):
        alice.runs.finish()
    with pytest.raises(InvalidError, match="cause"):
        alice.runs.finish("failed")
    assert alice.runs.finish("blocked", cause="Needs review").cause == "Needs review"


def test_idle_runs_are_swept(alice, bob):
    idle = alice.runs.start("Idle", claim=["src"]).run
    bob.runs.start("Busy")
    age(alice.runs.family.path(idle), updated_at="2020-01-01T00:00:00.000Z")
    assert [(run.id, run.status, run.swept) for run in bob.runs.sweep()] == [(idle.id, "failed", True)]
    assert bob.leases.all() == []


def test_a_dead_process_does_not_keep_a_run_locked(alice):
    run = alice.runs.start("Goal").run
    with subprocess.Popen(["true"]) as dead:
        lock = alice.runs.family.folder / f"{run.id}.json.lock"
    lock.write_text(json.dumps({"pid": dead.pid, "created_at": run.started_at, "target": "x"}))
    assert alice.runs.decide("On").decisions == ["On"]
    assert not lock.exists()
