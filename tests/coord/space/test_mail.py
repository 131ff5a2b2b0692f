import json
import os
import sqlite3
import subprocess
import threading
import time
import uuid
from contextlib import closing

import pytest

from watchbill.base.errors import NotFoundError
from watchbill.coord import ForbiddenError, Mentions, Notification, Presence, Space

POINTER = {"kind": "task", "ref": "t1"}


@pytest.fixture
def alpha(tmp_path):
    return Notification.open(tmp_path, passport_id="alpha")


@pytest.fixture
def beta(tmp_path):
    return Notification.open(tmp_path, passport_id="beta")


def test_a_notification_stays_until_it_is_acknowledged(alpha, beta):
    lapsed, sent = alpha.send("beta", POINTER, ttl_ms=1), alpha.send("beta", POINTER)
    time.sleep(0.002)
    assert (alpha.list(), beta.list()) == ([], [sent])
    assert beta.ack(sent.id[:8]) == beta.ack(sent.id)
    assert beta.ack(lapsed.id).acked_at
    assert beta.list() == []
    lines = beta.store.notification_log("beta").path.read_text().splitlines()
    assert [json.loads(line)["acked_at"] is None for line in lines] == [True, True, False, False]
    assert [record.id for record in beta.store.read_notifications("beta") if record.acked_at] == [lapsed.id, sent.id]
    with pytest.raises(NotFoundError):
        alpha.ack(sent.id)


def test_a_wait_ends_with_the_next_notification(alpha, beta):
    first = alpha.send("beta", POINTER)
    threading.Timer(0.05, alpha.send, ["beta", {"kind": "task", "ref": "t2"}]).start()
    assert [each.pointer.ref for each in beta.list(after=first.id, wait=30)] == ["t2"]


@pytest.mark.parametrize(("name", "hint"), [("betta", "'beta'"), ("BETA", "'beta'"), ("zzz", "Known: alpha, beta")])
def test_a_misspelt_recipient_is_refused(alpha, beta, name, hint):
    with pytest.raises(NotFoundError, match=hint):
        alpha.send(name, POINTER)


def test_a_passports_name_and_id_are_one_agent(tmp_path, alpha):
    (tmp_path / ".seedrop/id").mkdir()
    (tmp_path / ".seedrop/id/passport.json").write_text('{"agent_id": "a-7", "name": "Atlas", "issued_by": "boss"}')
    sent = alpha.send("Atlas", POINTER)
    assert Notification.open(tmp_path, passport_id="a-7").list() == [sent]
    assert Space.open("room", tmp_path, passport_id="Atlas").post("Hi").principal_chain == ["a-7", "boss"]


def test_mentions_are_delivered_once_and_outlive_the_database(tmp_path, beta):
    space, inbox = Space.open("room", tmp_path, passport_id="alpha"), Mentions.open(tmp_path, passport_id="beta")
    request_id = str(uuid.uuid4())
    for _ in range(2):
        receipt = space.post_with_receipt("@Beta, @beta. (@ghost) me@alpha.org", request_id=request_id)
        assert receipt.mentions == (["beta"], ["ghost"])
    space.post("Second, @beta")
    first, second = inbox.list()
    assert first.delivered_at
    acked = inbox.ack(first.id[:4], "deferred", note="Later")
    assert inbox.ack(first.id).acked_at == acked.acked_at
    with closing(sqlite3.connect(space.store.live_path)) as database:
        assert database.execute("SELECT count(*) FROM mentions").fetchone() == (2,)
    space.store.live_path.unlink()
    assert [(each.id, each.ack_result) for each in inbox.list()] == [(first.id, "done"), (second.id, None)]
    assert [each.id for each in inbox.list(wait=30)] == [second.id]


def test_names_in_any_script_can_be_mentioned(tmp_path, beta):
    space = Space.open("room", tmp_path, passport_id="zoë")
    assert space.post_with_receipt("请@beta看看, @Zoë and @andré").mentions == (["beta", "zoë"], ["andré"])


def test_a_ruined_database_is_made_anew(tmp_path, beta):
    Space.open("room", tmp_path, passport_id="alpha").post("@beta")
    beta.store.live_path.write_bytes(b"junk" * 2000)
    assert len(Mentions.open(tmp_path, passport_id="beta").list()) == 1


def test_presence(tmp_path):
    alpha, beta = (Presence.open(tmp_path, passport_id=name) for name in ("alpha", "beta"))
    room = Space.open("room", tmp_path, passport_id="alpha")
    session = alpha.register(space_id="room", working_on="parser")
    alpha.register()
    old = beta.acknowledge(str(uuid.uuid4()), "2020-01-01T01:00:00+01:00")
    assert beta.acknowledge(old.id, "2019-01-01T00:00:00Z").last_seen_at == "2020-01-01T00:00:00.000Z"
    assert [(each.online, each.duplicate_sessions) for each in beta.list()] == [(True, 2), (True, 2), (False, None)]
    assert [each.working_on for each in alpha.list(space_id=room.id)] == ["parser"]
    assert alpha.heartbeat(session.id).working_on is None
    for forbidden in (lambda: beta.heartbeat(session.id), lambda: beta.register(space_id="room")):
        with pytest.raises(ForbiddenError):
            forbidden()
    alpha.end(session.id)
    with pytest.raises(NotFoundError):
        alpha.heartbeat(session.id)


def test_what_was_listed_before_is_not_read_again(alpha, beta, caplog):
    first, second = alpha.send("beta", POINTER), alpha.send("beta", POINTER)
    beta.ack(first.id)
    assert beta.list() == [second]
    log = beta.store.notification_log("beta").path
    log.write_bytes(b"#" + log.read_bytes()[1:])
    third = alpha.send("beta", POINTER)
    assert (beta.list(), beta.list(after=first.id), beta.list(after=second.id)) == ([second, third],) * 2 + ([third],)
    assert not caplog.text


def test_notifications_outlive_their_index_and_follow_a_log_that_is_replaced(alpha, beta):
    first = alpha.send("beta", POINTER)
    log = beta.store.notification_log("beta").path
    backup = log.read_bytes()
    beta.ack(first.id)
    beta.store.live_path.unlink()
    assert beta.list() == []
    log.write_bytes(backup)
    assert beta.list() == [first]


def test_mentions_keep_their_order_when_one_is_acknowledged(tmp_path, beta):
    room, inbox = Space.open("room", tmp_path, passport_id="alpha"), Mentions.open(tmp_path, passport_id="beta")
    for number in range(3):
        room.post(f"@beta {number}")
    ids = [mention.id for mention in inbox.list()]
    inbox.ack(ids[0])
    assert [mention.id for mention in inbox.list(after=ids[0])] == ids[1:]


def test_a_store_that_is_read_only_can_be_read(tmp_path, alpha, beta):
    Space.open("room", tmp_path, passport_id="alpha").post("@beta look")
    Presence.open(tmp_path, passport_id="alpha").register()
    sent = alpha.send("beta", POINTER)
    for path in beta.store.folder, *beta.store.folder.rglob("*"):
        path.chmod(0o555)
    as_a_user = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (os.getuid() == 0)

    def run(*words):
        command = [*as_a_user, "seed-space", *words, "--agent", "beta", "--root", tmp_path]
        return subprocess.run(command, capture_output=True, text=True, timeout=60)

    assert sent.id in run("notifications").stdout
    assert "@beta look" in run("inbox").stdout
    assert "alpha" in run("presence").stdout
    assert "Permission denied" in run("register").stderr
