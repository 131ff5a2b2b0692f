"""Seedrop's own published examples."""

import json
import shutil

import pytest

from watchbill.coord import WorkspaceView, ensure_passport
from watchbill.coord.records import write_record


@pytest.fixture
def view(shared, tmp_path):
    shutil.copytree(shared / "data/seedrop/seedrop-dir", tmp_path / ".seedrop", copy_function=shutil.copyfile)
    return WorkspaceView.open(tmp_path, "next-agent")


def stored(view):
    return {path: json.loads(path.read_text()) for path in (view.root / ".seedrop").rglob("*.json")}


def test_every_file_loads_and_survives_a_rewrite(view):
    before = stored(view)
    for family in (view.packets, view.legacy_handoffs, view.runs.family, view.tasks.family):
        [record] = family.all()
        family.save(record)
    write_record(view.manifest.path, view.manifest.read())
    assert ensure_passport(path=view.root / ".seedrop/id/passport.json").name == "Atlas"
    assert view.policy().required_success_level == "L4"
    assert stored(view) == before


def test_audit_misses_only_the_listed_files(view):
    errors = [(issue.code, issue.path) for issue in view.audit().issues if issue.severity == "error"]
    assert errors == [("manifest_file_missing", "README.md"), ("manifest_file_missing", "space/src/view.ts")]


def test_a_pending_handoff_becomes_one_task_that_stays_declined(view):
    before = stored(view)
    assert view.sync().workspace_id == "seedrop-example"
    [task] = view.tasks.all(status="claimed", owner="next-agent")
    assert task.dedup_key == "handoff:22222222-2222-4222-8222-222222222222"
    assert task.related_runs == ["11111111-1111-4111-8111-111111111111"]
    view.tasks.decline(task.id)
    view.sync()
    assert [each.status for each in view.tasks.all()] == ["done", "open"]
    assert {check.id: check.status for check in view.preflight().checks}["legacy_pending_handoffs"] == "pass"
    assert [path for path, content in before.items() if stored(view)[path] != content] == [view.manifest.path]
