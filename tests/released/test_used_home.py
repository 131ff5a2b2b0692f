"""A home that each release backed up is restored, answers as it did, and goes on with its work."""

import json
import shutil

import pytest

from tests.fleet.processes import serving
from tests.released import SAMPLES
from tests.released.used_home import ADMIN, SECRET, ask, members
from tests.runtime_fixtures import eventually
from watchbill import fleet
from watchbill.fleet.nodes.invitations import Invitation, redeem
from watchbill.fleet.nodes.roster import read_roster
from watchbill.loop.stored import name_for
from watchbill.testing import call


def as_much_as(before, now):
    """What `now` has of the keys that `before` had: a later release may answer with more."""
    if isinstance(before, dict) and isinstance(now, dict):
        return {key: as_much_as(before[key], now[key]) for key in before.keys() & now.keys()}
    if isinstance(before, list) and isinstance(now, list) and len(before) == len(now):
        return list(map(as_much_as, before, now))
    return now


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_a_used_home(sample, tmp_path, home, watchbill, database, model, up, monkeypatch):
    shutil.unpack_archive(sample, tmp_path)
    repo, then = tmp_path / "shop", json.loads((tmp_path / "answers.json").read_text())
    watchbill("restore", "backup.tar.gz")
    server = up()

    for question, before in then["answers"].items():
        now = server.http.get(question).json() if question.startswith("/") else ask(repo, question)
        assert as_much_as(before, json.loads(json.dumps(now).replace(str(home), then["home"]))) == before, question
    assert [(row.model, row.n, row.verified) for row in fleet.read_outcomes()] == [("claude-sonnet-4-6", 1, 0)]

    model.script += [call("file", operation="read", path="log.txt"), "It is calm."]
    body = {"message": "And the sea?", "bot_id": "pilot", "client_id": "bridge"}
    server.http.post("/chat", json=body, headers={"Authorization": f"Bearer {then['key']}"}).raise_for_status()
    seen = [message.text for message in model.asked[-1].messages]
    assert ("High water is at noon." in seen, "Calm." in seen[-1]) == (True, True)
    assert server.http.post("/chat/check-secrets", json={"message": SECRET}).json()["exact_matches"] == 1

    model.otherwise, run = "Gone.", f"{ADMIN}/workflow-runs/{then['run']}"
    server.http.post(f"{run}/steps/1/approve").raise_for_status()
    eventually(lambda: server.http.get(run).json()["status"] == "complete")

    assert "weakened" in watchbill("view", "context", cwd=repo).stdout
    (note,) = (home / "watchbill/weakened").glob("*.json")  # It is named for its repo's path, which is another here.
    note.rename(note.with_stem(name_for(bytes(repo))))
    assert "weakened a test" in watchbill("run", "Again", "--verify", "pytest", cwd=repo, status=1).stderr

    watchbill("fleet", "detach", "lab")  # Its port is no longer ours to call.
    check_machines(then["machines"], model, monkeypatch)


def check_machines(then, model, monkeypatch):
    """The words that first started the daemon start it again. Were it to join anew, it would find only the model."""
    accepted = Invitation.parse(then["accepted"])._replace(address=model.url.removeprefix("http://"))
    with serving("daemon", "--join", str(accepted), FLEET_NAME="bridge") as bridge:
        assert members(bridge) == then["fleet"]
    assert list(then["fleet"]["keys"]) == ["bridge", "laptop"]
    assert read_roster().entry(then["removed"]).removed
    with monkeypatch.context() as patch:
        patch.setattr("time.time", lambda: then["invited_at"])
        redeem(Invitation.parse(then["unspent"]).secret)
