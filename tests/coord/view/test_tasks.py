import pytest

from watchbill.base.errors import ConflictError, NotFoundError
from watchbill.coord import ForbiddenError, InvalidError


def test_a_task_goes_from_open_to_done_in_its_owners_hands(alice, bob):
    id = alice.tasks.create("Write docs").id[:6]
    assigned = alice.tasks.assign(id, "bob", note="Please")
    assert (assigned.status, assigned.owner, assigned.assigned_by) == ("claimed", "bob", "alice")
    assert alice.tasks.update(id, description="By its assigner").description == "By its assigner"
    with pytest.raises(ForbiddenError):
        alice.tasks.start(id)
    with pytest.raises(ConflictError, match="bob"):
        alice.tasks.claim(id)
    assert bob.tasks.accept(id).assigned_note is None
    moves = (bob.tasks.start, bob.tasks.pause, bob.tasks.done)
    assert [move(id).status for move in moves] == ["in_progress", "blocked", "done"]
    with pytest.raises(ConflictError):
        bob.tasks.drop(id)


def test_a_task_that_is_given_up_is_open_to_all(alice, bob):
    id = alice.tasks.create("Fix").id
    alice.tasks.start(id)
    assert alice.tasks.pause(id, status="open").owner is None
    assert [task["task_id"] for task in bob.context()["active_tasks"]] == [id]
    bob.tasks.claim(id)
    assert bob.tasks.decline(id, reason="Busy").decline_reason == "Busy"
    assert alice.tasks.claim(id).decline_reason is None


def test_blockers_hold_a_task_back_and_cannot_form_a_cycle(alice):
    first = alice.tasks.create("First")
    second = alice.tasks.create("Second", blocked_by=[first.id[:8]])
    third = alice.tasks.create("Third", blocked_by=[second.id])
    with pytest.raises(InvalidError, match="cycle"):
        alice.tasks.update(first.id, blocked_by=[third.id])
    with pytest.raises(ConflictError, match=first.id[:8]):
        alice.tasks.start(second.id)
    alice.tasks.drop(first.id)
    assert alice.tasks.start(second.id).status == "in_progress"
    assert alice.tasks.update(third.id, replace_blocked_by=True).blocked_by is None


def test_the_same_key_and_title_give_the_same_task(alice):
    task = alice.tasks.create("Once", dedup_key="k")
    assert alice.tasks.create("Once", dedup_key="k") == task
    assert alice.tasks.create("Other", dedup_key="k") != task


@pytest.mark.parametrize("title", ["", "x" * 121, "😀" * 61])
def test_what_could_not_be_read_back_is_not_written(alice, title):
    with pytest.raises(InvalidError):
        alice.tasks.create(title)
    assert alice.tasks.family.read() == ([], [])


def test_an_id_is_never_a_path(alice):
    alice.init()
    with pytest.raises(NotFoundError):
        alice.tasks.get("../manifest")


def test_open_threads_become_tasks_once_with_seedrops_key(alice):
    id = "44444444-4444-4444-8444-444444444444"
    alice.log("m", "first", open_threads=["Add docs"], id=id)
    alice.log("m", "second", open_threads=["Add docs", "y" * 3000], id=id)
    alice.sync()
    docs, long = alice.tasks.all()
    assert (docs.dedup_key, docs.description) == ("thread:51bad4a40fa9", f"Open thread from packet {id}: Add docs")
    assert long.title == "y" * 99 + "…"
    assert [packet.summary for packet in alice.packets.all()] == ["second"]
