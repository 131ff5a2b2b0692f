import json
import tempfile
import threading
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.coord.repos import git
from watchbill.base.errors import ConflictError
from watchbill.coord import ForbiddenError, InvalidError, RequestConflictError, Space, SpaceStore

NOW = "2026-06-04T09:00:00.000Z"


@pytest.fixture
def space(tmp_path):
    return Space.open("Build Room", root=tmp_path, passport_id="alpha")


def contents(messages):
    return [message.content for message in messages]


def test_the_store_takes_plain_records_and_writes_seedrops_layout(tmp_path):
    store = SpaceStore.open(root=tmp_path)
    meta = {"schema_version": "1.0", "id": "smoke-room", "name": "Smoke Room", "lifecycle": "open", "created_at": NOW}
    meta |= {"members": [{"passport_id": "alpha", "joined_at": NOW}], "ended_at": None, "archived_at": None}
    message = {"schema_version": "1.0", "id": "message-1", "space_id": "smoke-room", "author_passport_id": "alpha"}
    message |= {"role": "agent", "created_at": NOW, "content": "Hello"}
    store.write_space_meta(meta)
    store.append_message(message)
    folder = tmp_path / ".seedrop/space/spaces/smoke-room"
    assert json.loads((folder / "meta.json").read_text()) == meta
    assert json.loads((folder / "messages.jsonl").read_text()) == message
    posted = Space.open("smoke-room", root=tmp_path, passport_id="alpha").post(content="Again")
    assert store.read_messages("smoke-room")[1:] == [posted]
    for wrong in ({"extra": 1}, {"created_at": "2026-02-30T00:00:00Z"}, {"space_id": "../.."}, {"content": ""}):
        with pytest.raises(InvalidError):
            store.append_message(message | wrong)


def test_members_and_lifecycle(tmp_path, space):
    assert space.meta.lifecycle == "open"
    beta = Space.open(" build room ", tmp_path, passport_id="beta")
    assert (beta.id, beta.meta.lifecycle) == (space.id, "active")
    beta.leave()
    with pytest.raises(ForbiddenError):
        beta.post("Still here?")
    assert [member.passport_id for member in space.members()] == ["alpha"]
    space.post("Last")
    space.end()
    with pytest.raises(ConflictError):
        space.post("Too late")
    with pytest.raises(ConflictError):
        Space.open(space.id, tmp_path, passport_id="gamma")
    assert contents(Space.load("Build Room", tmp_path, passport_id="alpha").messages()) == ["Last"]
    assert Space.open("Build Room", tmp_path, passport_id="alpha").messages() == []


def test_reading_by_cursor_by_id_and_from_the_end(space):
    posted = [space.post(str(number)) for number in range(5)]
    page = space.read(after="0", limit=2)
    assert page.messages == posted[:2]
    assert space.messages(after=page.cursor) == space.messages(after=posted[1].id) == space.messages(limit=3)
    assert space.messages(after=space.read(limit=1).cursor) == []
    for wrong in ("7", "99999", "-1", "nonsense"):
        with pytest.raises(InvalidError):
            space.read(after=wrong)


def test_a_wait_ends_with_the_next_message_or_its_time(space):
    space.post("Old")
    page = space.read(wait=0.02)
    assert page.messages == []
    threading.Timer(0.05, space.post, ["New"]).start()
    assert contents(space.messages(after=page.cursor, wait=30)) == ["New"]


def test_a_request_is_stored_once_even_when_the_index_is_lost(tmp_path, space):
    request_id = str(uuid.uuid4())
    first = space.post_with_receipt("Once", request_id=request_id)
    space.post("Between")
    assert space.post_with_receipt("Once", request_id=request_id)[:2] == (first.message, True)
    space.store.live_path.unlink()
    with pytest.raises(RequestConflictError):
        space.post_with_receipt("Other", request_id=request_id)
    beta = Space.open(space.id, tmp_path, passport_id="beta")
    assert not beta.post_with_receipt("Once", request_id=request_id).replayed


@given(st.lists(st.tuples(st.text(min_size=1).filter(lambda text: "\0" not in text), st.integers(0, 100)), max_size=5))
def test_torn_lines_harm_nothing(posts):
    with tempfile.TemporaryDirectory() as root:
        space, read, cursor = Space.open("room", root, passport_id="alpha"), [], "0"
        path = space.store.message_log(space.id).path
        for text, torn_length in posts:
            space.post(text)
            with path.open("ab") as file:
                file.write(path.read_bytes()[:torn_length])
            page = space.read(after=cursor)
            read, cursor = read + page.messages, page.cursor
        assert contents(read) == contents(space.messages(limit=9)) == [text for text, _ in posts]


def test_odd_lines_of_other_writers_are_read_and_bad_ones_reported(space, caplog):
    space.post("cut here")
    path = space.store.message_log(space.id).path
    line = path.read_bytes().strip()
    path.write_bytes(line.replace(b" here", rb"\ud83d") + b"\r\n\nnot json\n" + line)
    page = space.read()
    assert contents(page.messages) == ["cut\ufffd", "cut here"]
    assert "messages.jsonl" in caplog.text
    space.post("lone \udc80")
    assert contents(space.messages(after=page.cursor)) == ["lone \ufffd"]


@pytest.mark.parametrize("name", ["../../out", "/tmp/out", "..", "a\\b", "a\0b"])
def test_no_name_or_passport_reaches_outside_the_root(tmp_path, name):
    root = tmp_path / "a/b/root"
    space = Space.open(name, root, passport_id="alpha")
    with pytest.raises(InvalidError):
        Space.open("room", root, passport_id=name)
    assert list(tmp_path.rglob("meta.json")) == [root / ".seedrop/space/spaces" / space.id / "meta.json"]
    assert [path.name for path in tmp_path.rglob("*.jsonl")] == ["alpha.jsonl"]


def test_worktrees_share_the_main_ones_spaces(repo):
    git(repo, "worktree", "add", "-q", "../side")
    Space.open("room", repo, passport_id="alpha").post("Hello")
    assert contents(Space.open("room", repo.parent / "side", passport_id="beta").messages()) == ["Hello"]
