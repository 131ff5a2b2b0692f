import json
import shutil

import pytest

from tests.conftest import move_home
from tests.grade.transcripts import ASK, CLAIM, FAIL, FIX, PASS, claude_code, claude_records, save, spent, total_tokens
from watchbill import grade
from watchbill.base.errors import NotFoundError, WatchbillError
from watchbill.base.node_key import key_id

STORY = [ASK, FIX, FAIL, CLAIM]


@pytest.fixture
def exported(tmp_path):
    """Write a session on another machine, and export all that it has."""

    def export(machine, steps=STORY, start=0, calls=None):
        with pytest.MonkeyPatch.context() as patch:
            move_home(patch, tmp_path / machine)
            save(tmp_path / machine / ".claude/projects/p/s1.jsonl", claude_records(steps, calls or machine, start))
            grade.scan()
            path = tmp_path / f"{machine}-{len(steps)}.json"
            grade.export(format="json", out=path, approve=lambda preview: True)
            return path, key_id()

    return export


def counts(result):
    return result.added, result.updated, result.unchanged


def test_a_merged_session_is_whole_and_merging_twice_changes_nothing(exported, watchbill):
    path, node = exported("laptop")

    assert watchbill("grade", "merge", path, "--json").json == {
        "key_id": node,
        "added": 1,
        "updated": 0,
        "unchanged": 0,
    }
    first = grade.show("s1")
    assert counts(grade.merge(path)) == (0, 0, 1)
    grade.scan()

    assert grade.show("s1") == first
    assert (first.node, first.verdict, first.tokens, len(first.claims)) == (node, "failed", spent(3), 1)
    assert first.cost_usd > 0 and grade.rates().overall.n == 1
    assert "Fix the discount" in grade.handoff("s1").text
    assert grade.blame("cart.py") and grade.search("discount")


def test_equal_ids_on_two_machines_stay_apart(exported, home):
    claude_code(home, [ASK, FIX, PASS, CLAIM], start=500)
    grade.scan()
    (one, node), (two, _) = exported("laptop"), exported("server", start=900)
    grade.merge(one)
    grade.merge(two)
    assert (len(grade.sessions()), total_tokens()) == (3, spent(9))
    assert (grade.show("claude-code:s1").verdict, grade.show(f"claude-code:s1@{node}").verdict) == ("passed", "failed")
    with pytest.raises(NotFoundError, match="3 sessions"):
        grade.show("s1")


def test_a_transcript_that_both_machines_hold_counts_once(exported, home):
    path, _ = exported("laptop", calls="s1")
    grade.merge(path)
    claude_code(home, STORY)
    grade.scan()
    assert counts(grade.merge(path)) == (0, 0, 1)
    assert ([session.node for session in grade.sessions()], total_tokens()) == ([""], spent(3))


def test_only_a_later_state_replaces_a_session(exported):
    (early, _), (late, _) = exported("laptop"), exported("laptop", [*STORY, ASK, FIX, PASS])
    assert [counts(grade.merge(path)) for path in (early, late, early)] == [(1, 0, 0), (0, 1, 0), (0, 0, 1)]
    assert (grade.show("s1").verdict, total_tokens()) == ("passed", spent(5))


def test_a_machines_own_export_changes_nothing_or_restores_a_lost_index(home, tmp_path):
    claude_code(home, STORY)
    grade.scan()
    grade.export(format="json", out=tmp_path / "own.json", approve=lambda preview: True)
    assert counts(grade.merge(tmp_path / "own.json")) == (0, 0, 1)
    shutil.rmtree(home / "watchbill/grade")
    assert counts(grade.merge(tmp_path / "own.json")) == (1, 0, 0)
    grade.scan()
    assert (grade.show("s1").transcript_exists, total_tokens()) == (True, spent(3))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:-40], "damaged"),
        (lambda text: "[]", "not a JSON export"),
        (lambda text: text.replace('"version":1', '"version":2'), "later watchbill"),
        (lambda text: text.replace("v1:sha256:", "laptop"), "key_id"),
        (lambda text: text.replace('"input":100', f'"input":{10**18}'), "out of range"),
        (lambda text: text.replace('"line":1,', f'"line":{2**63},'), "out of range"),
        (lambda text: text.replace('"score":0.', '"score":-1e30'), "out of range"),
        (lambda text: text.replace('"notes":', '"x":' + "[" * 100_000), "damaged"),
        (lambda text: text.replace('"verdict":"failed"', '"verdict":"fine"'), "verdict"),
        (lambda text: text.replace('"started_at":"2026', '"started_at":"0001'), "out of range"),
    ],
)
def test_a_bad_file_is_refused_whole(exported, damage, cause):
    path, _ = exported("laptop")
    path.write_text(damage(path.read_text()))
    with pytest.raises(WatchbillError, match=cause):
        grade.merge(path)
    assert grade.sessions() == []


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(2**40)
    with pytest.raises(WatchbillError, match="larger than 512 MiB"):
        grade.merge(file.name)


def test_a_session_of_a_harness_that_this_release_lacks_can_be_searched(exported):
    path, _ = exported("laptop")
    path.write_text(path.read_text().replace('"harness":"claude-code"', '"harness":"newer"'))
    grade.merge(path)
    assert grade.search("discount")[0].origin.harness == "newer"


def test_a_later_state_of_a_merged_session_is_searched_again(exported):
    grade.merge(exported("laptop")[0])
    assert not grade.search("invoice")
    grade.merge(exported("laptop", [*STORY, ("user", "Now print the invoice."), CLAIM])[0])
    assert grade.search("invoice")


def test_a_file_as_an_editor_saves_it_is_the_same(exported):
    path, _ = exported("laptop")
    grade.merge(path)
    path.write_text(json.dumps(json.loads(path.read_text()), indent=2), encoding="utf-8-sig", newline="\r\n")
    assert counts(grade.merge(path)) == (0, 0, 1)
