import asyncio
import json

import pytest

from tests.runtime_fixtures import eventually
from watchbill.agents import Bot, Carapace, Client, Runtime, Settings, announced
from watchbill.base.errors import LaterReleaseError

pytestmark = pytest.mark.anyio


async def test_a_definition_is_created_used_changed_and_deleted(api, talk, model):
    skill = {"id": "crew/knots", "name": "Knots", "content": "Use a bowline."}
    assert (await api.post("/admin/skills", json=skill)).status_code == 201
    await api.post(
        "/carapaces", json={"id": "deck", "includes": ["qa"], "skills": [{"id": "crew/knots", "mode": "pinned"}]}
    )
    created = (await api.post("/admin/bots", json={"id": "mate", "carapaces": ["deck"], "name": "Mate"})).json()
    assert created["source_type"] == "manual"
    assert (await api.get("/admin/carapaces/deck/resolve")).json()["resolved_ids"] == ["qa", "deck"]

    await api.put("/admin/skills/crew/knots", json={"content": "Use a cleat hitch."})
    assert (await api.put("/admin/bots/mate", json=created | {"model": "m"})).json()["name"] == "Mate"
    model.script.append("Aye.")
    await talk.say("Tie up", bot_id="mate")
    assert "# Knots\n\nUse a cleat hitch." in model.asked[0].system

    assert (await api.delete("/admin/bots/mate")).status_code == 204
    assert (await api.get("/admin/bots/mate")).status_code == 404
    assert (await api.get("/admin/bots")).json()["total"] == 3


async def test_files_are_read_only_and_built_ins_can_be_replaced_and_restored(api, files):
    files({"bots/pilot.yaml": "name: Pilot"})
    for response, status, cause in [
        (await api.put("/admin/bots/pilot", json={"name": "X"}), 409, "pilot.yaml"),
        (await api.post("/admin/bots", json={"id": "pilot"}), 409, "already exists"),
        (await api.delete("/admin/bots/default"), 409, "ships with watchbill"),
        (await api.post("/admin/bots", json={"id": "x", "modle": "m"}), 400, "Did you mean 'model'"),
        (await api.post("/admin/bots", json={"id": "../x"}), 400, "id: "),
    ]:
        assert (response.status_code, cause in response.text) == (status, True), response.text
    assert (await api.put("/admin/bots/default", json={"name": "Mine"})).json()["local_tools"] == [
        "file",
        "exec_command",
    ]
    await api.delete("/admin/bots/default")
    assert (await api.get("/admin/bots/default")).json()["name"] == "Assistant"


async def test_another_process_hears_of_a_change(api):
    async with Runtime.open(Settings.load()) as other:
        await api.post("/admin/carapaces", json={"id": "new"})
        assert await asyncio.to_thread(eventually, lambda: "new" in other.catalogue.all(Carapace))


async def test_a_channel_is_configured_bound_searched_and_deleted(api, talk, model):
    channel = (await api.post("/channels", json={"name": "Pier", "model_override": "m", "private": False})).json()
    route = f"/channels/{channel['id']}"
    config = (await api.patch(f"{route}/config", json={"max_iterations": 3, "model_override": None})).json()
    assert (config["max_iterations"], config["model_override"], config["name"]) == (3, "", "Pier")
    assert "max_iterations" in (await api.patch(f"{route}/config", json={"max_iteration": 3})).json()["detail"]

    await api.post(f"{route}/integrations", json={"integration_type": "slack", "client_id": "test"})
    model.script.append("The HERON is at C4.")
    await talk.say("Where is it?")
    assert str(talk.turn.channel.id) == channel["id"]
    added = (await api.post(f"{route}/messages", json={"content": "100% sure?"})).json()
    assert (await api.get(f"/sessions/{added['session_id']}/messages")).json()[-1]["id"] == added["message_id"]
    for words, found in [("heron", "The HERON is at C4."), ("%", "100% sure?")]:
        assert [hit["content"] for hit in (await api.get(f"{route}/messages/search", params={"q": words})).json()] == [
            found
        ]

    await api.post(f"{route}/reset")
    back = await api.post(f"{route}/switch-session", json={"session_id": added["session_id"]})
    assert back.json()["new_session_id"] == added["session_id"]
    assert (await api.delete(route)).status_code == 204
    assert (await api.get(f"/sessions/{added['session_id']}/messages")).status_code == 404


async def test_a_channels_files_are_kept_inside_its_folder(api):
    route = f"/channels/{(await api.post('/channels', json={})).json()['id']}/workspace/files"
    for name in ("plan é.md", "archive/old.md", "data/a.csv"):
        await api.put(f"{route}/content", params={"path": name}, json={"content": f"{name}\n"})
    assert (await api.get(f"{route}/content", params={"path": "plan é.md"})).json()["content"] == "plan é.md\n"
    await api.delete(route, params={"path": "data/a.csv"})
    listed = [(file["path"], file["section"]) for file in (await api.get(route)).json()["files"]]
    assert listed == [("archive/old.md", "archive"), ("plan é.md", "active")]
    for name in ("../../x.md", "/tmp/x.md", "", "a\0b", "archive"):
        assert (await api.put(f"{route}/content", params={"path": name}, json={"content": ""})).status_code == 400


def test_the_commands_list_and_show_the_prompt(up, database, model, watchbill):
    up()
    assert "engineer    Engineer" in watchbill("list", "bots").stdout
    shown = watchbill("prompt", "Review this", "--bot", "engineer").stdout
    for part in ("careful software engineer", "get_skill", "Review this", "carapaces  ", "in a window of 128,000"):
        assert part in shown
    assert watchbill("list", "channels", "--json").json == []


async def test_a_channel_can_be_sent_back_as_it_was_read(api):
    channel = (await api.post("/channels", json={"client_id": "pier"})).json() | {"name": "Pier"}
    assert (await api.put(f"/channels/{channel['id']}", json=channel)).json() == channel
    for length, status in [(500, 200), (501, 400)]:
        assert (await api.put(f"/channels/{channel['id']}", json={"name": "x" * length})).status_code == status


async def test_two_changes_at_once_both_stand(api):
    await api.post("/admin/bots", json={"id": "pilot"})
    await asyncio.gather(*(api.put("/admin/bots/pilot", json={key: "new"}) for key in ("name", "model")))
    assert (await api.get("/admin/bots/pilot")).json().items() >= {"name": "new", "model": "new"}.items()


async def test_two_processes_changes_both_stand(api, talk):
    await api.post("/admin/bots", json={"id": "pilot"})
    async with Runtime.open(Settings.load()) as other:
        ours, theirs = talk.runtime.catalogue.update, other.catalogue.update
        await asyncio.gather(ours(Bot, "pilot", {"name": "new"}), theirs(Bot, "pilot", {"model": "new"}))
    [(stored,)] = await talk.runtime.database.rows("SELECT body FROM definitions")
    assert stored.items() >= {"name": "new", "model": "new"}.items()


async def test_a_change_does_not_bring_back_what_another_process_has_just_deleted(api, talk):
    await api.post("/admin/bots", json={"id": "pilot"})
    await talk.runtime.database.rows("DELETE FROM definitions")
    assert (await api.put("/admin/bots/pilot", json={"name": "new"})).status_code == 404


async def test_a_change_never_lands_on_another_definition(api):
    for name in ("pilot", "mate"):
        await api.post("/admin/bots", json={"id": name, "name": name})
    await api.put("/admin/bots/pilot", json={"ID": "mate", "Name": "new"})
    assert [(await api.get(f"/admin/bots/{name}")).json()["name"] for name in ("pilot", "mate")] == ["new", "mate"]


async def test_a_later_releases_definition_is_refused_untouched(api, talk):
    rows, body = talk.runtime.database.rows, {"id": "new", "audio_input": "telepathy"}
    await rows("INSERT INTO definitions (kind, id, body) VALUES ('bots', 'new', %(body)s)", {"body": json.dumps(body)})
    await api.post("/admin/bots", json={"id": "old"})
    assert "later watchbill" in (await api.put("/admin/bots/new", json={"name": "N"})).text
    assert (await api.post("/admin/bots", json={"id": "new"})).status_code == 409
    assert await rows("SELECT body FROM definitions WHERE id = 'new'") == [(body,)]


def test_a_later_releases_server_is_not_spoken_to(home):
    with announced("http://127.0.0.1:1", "key"):
        (home / "watchbill/servers/1.json").write_text('{"version": 2}')
        with pytest.raises(LaterReleaseError):
            Client.find()
