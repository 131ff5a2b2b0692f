import base64
import json

import pytest

from watchbill.testing import Answer, call

pytestmark = pytest.mark.anyio

TOKEN = "ghp_" + "a1B2" * 9


def encoded(data):
    return base64.b64encode(data).decode()


async def test_images_files_and_audio_come_with_a_message(http, model, workspace):
    def read_the_file(asked):
        return call("file", operation="read", path=asked.messages[-1].text.split(", at ")[1].split("]")[0])

    model.script += ["How deep?", read_the_file, "Three metres."]
    body = {
        "attachments": [{"type": "image", "content": f"data:image/gif;base64,{encoded(b'GIF89a')}"}],
        "file_metadata": [
            {"filename": "../../depths.csv", "file_data": encoded(b"C4,3"), "size_bytes": 4, "posted_by": "ann"},
            {"filename": "far.pdf", "url": "https://files.example/far.pdf"},
        ],
        "audio_data": encoded(b"sound"),
    }
    answer = (await http.post("/chat", json=body)).json()
    session = answer.pop("session_id")

    assert answer == {"response": "Three metres.", "transcript": "How deep?", "client_actions": []}
    assert model.asked[1].messages[-1].media == ["image"]
    assert "far.pdf, at https://files.example/far.pdf" in model.asked[1].messages[-1].text
    assert model.asked[2].messages[-1].text == "1\tC4,3"
    assert [path.parent for path in workspace.parent.rglob("*depths.csv")] == [workspace / "attachments"]
    first = (await http.get(f"/api/v1/sessions/{session}/messages")).json()[0]
    assert (await http.get(f"/api/v1/attachments/{first['attachments'][2]['id']}/file")).content == b"C4,3"


async def test_bad_bodies_are_refused_before_anything_is_stored(http, model):
    for body, status, cause in [
        ({}, 400, "empty"),
        ({"message": "Hi", "bot_id": "nobody", "audio_data": "AAAA"}, 404, "no bot"),
        ({"attachments": [{"content": "not base64!"}]}, 400, "not base64"),
        ({"attachments": [{"content": "AAAA", "mime_type": "text/plain"}]}, 400, "no image"),
        ({"attachments": [{"content": "AAAA"}] * 21}, 422, "at most 20"),
        ({"audio_data": "AAAA", "audio_format": "../x"}, 400, "no audio format"),
    ]:
        response = await http.post("/chat", json=body)
        assert (response.status_code, cause in str(response.json()["detail"])) == (status, True)
    assert (await http.get("/api/v1/channels")).json() == []
    model.script.append(Answer("No", status=400))
    assert (await http.post("/chat", json={"message": "Hi"})).status_code == 502


async def test_secrets_in_a_message_are_pointed_out(http, model):
    async def check(message):
        return (await http.post("/chat/check-secrets", json={"message": message})).json()

    assert await check("Mail ann@example.com at 10.0.0.1") == {
        "has_secrets": False,
        "exact_matches": 0,
        "pattern_matches": [],
    }
    assert (await check(f"It is {model.key}"))["exact_matches"] == 1
    assert (await check(f"Use {TOKEN}"))["pattern_matches"] == [{"type": "github_token"}]

    model.script.append("Careful.")
    response = await http.post("/chat/stream", json={"message": f"Use {TOKEN}"})
    assert response.headers["content-type"].startswith("text/event-stream")
    first, *others = (json.loads(frame.removeprefix("data: ")) for frame in response.text.split("\n\n")[:-1])
    assert first == {"type": "secret_warning", "patterns": [{"type": "github_token"}]}
    assert all("session_id" in event for event in others)
    assert others[-1].keys() == {"type", "text", "tools_used", "client_actions", "correlation_id", "session_id"}


async def test_bots_are_listed(http, files):
    files({"bots/ear.yaml": "model: m\naudio_input: native"})
    listed = {bot["id"]: bot for bot in (await http.get("/bots")).json()}
    assert listed["ear"] == {"id": "ear", "name": "ear", "model": "m", "audio_input": "native"}
    assert listed["default"].keys() == {"id", "name", "model"}
