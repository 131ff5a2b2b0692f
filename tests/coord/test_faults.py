"""A disk that fills, a clock that jumps, what a crash leaves, and files of a later release."""

import json
import os
import resource
import time
from contextlib import contextmanager

import pytest

from tests.coord.repos import write
from watchbill.base.errors import MachineError, WatchbillError
from watchbill.coord import InvalidError, LeaseConflictError, Mentions, Notification, Presence, Space

MINUTE, HOUR, YEAR = 60, 3600, 365 * 24 * 3600


@pytest.fixture
def clock(monkeypatch):
    """Set the clock this many seconds from the true time."""
    true_ns = time.time_ns
    return lambda seconds: monkeypatch.setattr(time, "time_ns", lambda: true_ns() + seconds * 10**9)


@contextmanager
def files_of_at_most(size):
    """The kernel refuses to write past this size, as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_lease_outstays_a_clock_that_is_set_back_by_one_lifetime_at_most(alice, bob, clock):
    clock(YEAR)
    alice.leases.claim("src", "Mine")
    for seconds in 0, HOUR - MINUTE:
        clock(seconds)
        with pytest.raises(LeaseConflictError):
            bob.leases.claim("src", "Mine now")
    clock(HOUR + MINUTE)
    assert "Took over" in bob.leases.claim("src", "Mine now").warnings[0]


def test_leases_that_lapse_as_the_clock_leaps_come_back_unless_taken_over(alice, bob, clock):
    alice.leases.claim_all(["src/a.py", "src/b.py"], "Mine")
    clock(2 * HOUR)
    bob.leases.claim("src/b.py", "Mine now")
    alice.leases.keep_alive(MINUTE * 1000)
    assert {lease.target: lease.owner for lease in bob.leases.all()} == {"src/a.py": "alice", "src/b.py": "bob"}


@pytest.mark.parametrize("ahead", [HOUR, YEAR])
def test_the_handoff_written_last_is_the_last_though_the_clock_was_set_back(alice, clock, ahead):
    for seconds, mission in (ahead, "First"), (0, "Second"), (0, "Third"):
        clock(seconds)
        alice.log(mission, "Done.")
    assert [packet.mission for packet in alice.packets.all()] == ["First", "Second", "Third"]


def test_a_session_seen_in_the_future_is_offline_until_it_is_seen_again(tmp_path, clock):
    presence = Presence.open(tmp_path, passport_id="alice")
    clock(YEAR)
    session = presence.register()
    clock(0)
    assert [each.online for each in presence.list()] == [False]
    presence.acknowledge(session.id, session.last_seen_at)
    assert [each.online for each in presence.list()] == [True]


def test_a_post_that_does_not_fit_is_refused_by_name_and_leaves_no_trace(tmp_path, caplog):
    space = Space.open("room", tmp_path, passport_id="alice")
    space.post("First")
    with files_of_at_most(1000), pytest.raises(OSError, match=r"messages\.jsonl"):
        space.post("x" * 2000)
    space.post("Second")
    assert [message.content for message in space.messages()] == ["First", "Second"]
    assert caplog.text == ""


def test_on_a_full_disk_mail_is_still_read_and_presence_names_the_disk(tmp_path):
    Space.open("room", tmp_path, passport_id="alice").post("@alice hello")
    Notification.open(tmp_path, passport_id="alice").send("alice", {"kind": "note", "ref": "lunch"})
    with files_of_at_most(0):
        assert len(Mentions.open(tmp_path, passport_id="alice").list()) == 1
        assert len(Notification.open(tmp_path, passport_id="alice").list()) == 1
        with pytest.raises(MachineError, match="has space"):
            Presence.open(tmp_path, passport_id="alice").register()


def test_a_run_whose_ending_failed_can_be_ended_again_with_one_handoff(alice):
    alice.runs.start("Split the parser", claim=["src"])
    alice.runs.log("x" * 5000)
    with files_of_at_most(4000), pytest.raises(OSError, match="runs/"):
        alice.runs.finish(handoff_to="bob")
    assert alice.runs.finish(handoff_to="bob").status == "completed"
    assert [task.owner for task in alice.tasks.all()] == ["bob"]
    assert (alice.leases.all(), len(alice.leases.read_archive()[0])) == ([], 1)


def test_a_space_that_a_crash_left_half_made_is_cleared(tmp_path):
    kept = Space.open("kept", tmp_path, passport_id="alice")
    write(kept.store.folder, {"spaces/half-1a2b3c4d/.draft.tmp": "{"})
    made = Space.open("half", tmp_path, passport_id="alice")
    assert set(os.listdir(kept.store.folder / "spaces")) == {kept.id, made.id}


def test_input_that_would_stall_or_break_its_readers_is_refused_or_bounded(alice, bob):
    space = Space.open("room", alice.root, passport_id="alice")
    with pytest.raises(InvalidError, match="over 64 levels"):
        space.post("Deep", metadata=json.loads('{"a":' * 65 + "1" + "}" * 65))
    assert len(space.post_with_receipt(" ".join(f"@n{n}" for n in range(500))).mentions.unknown) == 100
    alice.leases.claim("{a,b}" * 6 + "*a" * 100 + "x.py", "Tangled")
    with pytest.raises(LeaseConflictError):
        bob.leases.claim("*{a,b}" * 6 + "*a" * 100 + "y.md", "Tangled too")


def test_a_record_that_is_huge_or_no_file_is_named_and_never_read(alice):
    task = alice.tasks.create("Fine")
    folder = alice.tasks.family.folder
    os.mkfifo(folder / "pipe.json")
    (folder / "folder.json").mkdir()
    with (folder / "huge.json").open("wb") as file:
        file.truncate(2**34)
    assert alice.tasks.all() == [task]
    assert [error.path.name for error in alice.broken_records()] == ["folder.json", "huge.json", "pipe.json"]


@pytest.mark.parametrize("name", ["manifest.json", "policy.json"])
def test_a_sync_refuses_a_later_releases_file_untouched(alice, name):
    write(alice.workspace.own_view, {name: (text := '{"schema_version": "2.0", "new": 1}')})
    with pytest.raises(WatchbillError, match="later watchbill"):
        alice.sync()
    assert (alice.workspace.own_view / name).read_text() == text


@pytest.mark.parametrize("family", ["continuity", "runs", "tasks", "handoffs"])
def test_a_later_releases_record_is_named_and_left_alone(alice, family):
    write(alice.workspace.own_view, {f"{family}/new.json": (text := '{"schema_version": "2.0", "new": 1}')})
    alice.sync()
    [error] = alice.broken_records()
    assert ("later watchbill" in error.cause, error.path.read_text()) == (True, text)


def test_a_later_releases_lines_in_a_space_are_kept(tmp_path, caplog):
    space = Space.open("room", tmp_path, passport_id="alice")
    messages, mentions = space.store.message_log(space.id).path, space.store.folder / "mentions.jsonl"
    messages.write_text(later := '{"schema_version": "2.0"}\n')
    mentions.write_text('{"version": 2}\n')
    assert [space.post("Hello")] == space.messages()
    assert "later watchbill" in caplog.text
    assert messages.read_text().startswith(later)
    with pytest.raises(WatchbillError, match="later watchbill"):
        Mentions.open(tmp_path, passport_id="alice").list()
    assert mentions.read_text() == '{"version": 2}\n'
