import re
from uuid import uuid4

import httpx2
import psycopg
import pytest

from watchbill.agents import create_app

pytestmark = pytest.mark.anyio

KEYS = "/api/v1/admin/api-keys"


@pytest.fixture
def admin_key(monkeypatch):
    monkeypatch.setenv("WATCHBILL_ADMIN_API_KEY", "the-admin-key")
    return "the-admin-key"


async def statuses(http, key):
    headers = {"Authorization": f"Bearer {key}"}
    return [(await http.get(path, headers=headers)).status_code for path in ("/bots", KEYS)]


async def test_a_stored_key_has_its_scope_until_it_is_revoked(http, database):
    made = (await http.post(KEYS, json={"name": "phone"})).json()
    key, path = made["full_key"], f"{KEYS}/{made['key']['id']}"
    assert (key[:4], await statuses(http, key), await statuses(http, key[:-1])) == ("ask_", [200, 403], [401, 401])
    with psycopg.connect(database) as connection:
        stored = connection.execute("SELECT body::text FROM watchbill.definitions").fetchone()[0]
    assert key not in stored + (await http.get(KEYS)).text

    for change, expected in [
        ({"scopes": ["admin"]}, [200, 200]),
        ({"expires_at": "2001-01-01T00:00:00"}, [401, 401]),
        ({"expires_at": None}, [200, 200]),
        ({"is_active": False}, [401, 401]),
        ({"is_active": True}, [200, 200]),
    ]:
        assert (await http.put(path, json=change)).status_code == 200
        assert await statuses(http, key) == expected
    assert (await http.delete(path)).status_code == 204
    assert await statuses(http, key) == [401, 401]
    assert (await http.post(KEYS, json={"name": "x", "scopes": ["root"]})).status_code == 422


async def test_the_admin_key_replaces_the_servers_on_admin_routes(admin_key, http, talk):
    assert await statuses(http, talk.runtime.settings.server_key()) == [200, 403]
    assert await statuses(http, admin_key) == [200, 200]


async def test_every_route_refuses_what_the_openapi_document_says_it_does(http):
    chat_key = {"Authorization": f"Bearer {(await http.post(KEYS, json={'name': 'chat'})).json()['full_key']}"}
    del http.headers["Authorization"]
    document = (await http.get("/openapi.json")).json()
    named = set(re.findall(r"#/components/schemas/([^']+)", str(document)))
    assert named <= document["components"]["schemas"].keys()
    assert document["components"]["schemas"]["ProviderDefinition"]["properties"]["api_key"]["writeOnly"]

    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            url, scopes = (
                re.sub(r"\{.*?\}", str(uuid4()), path),
                {name for by in operation.get("security", ()) for name in by},
            )
            assert scopes or not path.startswith(("/api/", "/chat", "/v1/")), path
            if scopes:
                assert (await http.request(method, url)).status_code == (401 if path.startswith("/v1/") else 422), path
            if scopes == {"admin"}:
                assert (await http.request(method, url, headers=chat_key)).status_code == 403, path


async def test_replies_have_the_fields_that_the_document_gives_them(http, talk, model):
    model.script.append("Hello.")
    await talk.say("Hi")
    await http.post(KEYS, json={"name": "phone"})
    await http.post("/api/v1/admin/providers", json={"id": "p", "provider_type": "ollama", "base_url": model.url})
    document = (await http.get("/openapi.json")).json()

    for name in ("channels", "admin/providers", "admin/api-keys", "admin/traces", "admin/carapaces", "admin/skills"):
        reply = document["paths"][f"/api/v1/{name}"]["get"]["responses"]["200"]
        item = reply["content"]["application/json"]["schema"]["items"]
        item = document["components"]["schemas"].get(item.get("$ref", "").rpartition("/")[2], item)
        readable = {key for key, field in item["properties"].items() if not field.get("writeOnly")}
        assert (await http.get(f"/api/v1/{name}")).json()[0].keys() == readable, name


async def test_every_reply_and_body_of_our_own_is_described(http):
    document = (await http.get("/openapi.json")).json()
    undescribed = [
        path
        for path, operations in document["paths"].items()
        for operation in operations.values()
        for status, reply in operation["responses"].items()
        if status in ("200", "201") and reply.get("content") == {"application/json": {"schema": {}}}
    ]
    assert undescribed == []
    assert set(re.findall(r"#/components/schemas/([\w-]+)", str(document))) <= document["components"]["schemas"].keys()
    body = document["paths"]["/api/v1/admin/tasks"]["post"]["requestBody"]
    assert body["content"]["application/json"]["schema"]["$ref"].endswith("/TaskOrder")


@pytest.fixture
def _rationed(monkeypatch):
    monkeypatch.setenv("WATCHBILL_RATE_LIMIT_ENABLED", "true")
    monkeypatch.setenv("WATCHBILL_RATE_LIMIT_CHAT", "2 / Hour")


async def test_a_key_over_its_rate_is_told_when_to_come_back(_rationed, http):
    note = {"message": "Noted", "passive": True}
    replies = [await http.post("/chat", json=note) for _ in range(3)]
    assert [reply.status_code for reply in replies] == [200, 200, 429]
    assert 0 < int(replies[2].headers["Retry-After"]) <= 3600
    other = {"Authorization": f"Bearer {(await http.post(KEYS, json={'name': 'phone'})).json()['full_key']}"}
    assert (await http.post("/chat", json=note, headers=other)).status_code == 200


@pytest.mark.parametrize(
    "fields",
    ['"integration_config": ' + '{"a": ' * 300 + "1" + "}" * 300, '"model_params": {"temperature": NaN}'],
    ids=["deep", "nan"],
)
async def test_what_cannot_be_stored_is_refused(http, fields):
    reply = await http.post("/api/v1/admin/bots", content=f"{{{fields}}}", headers={"Content-Type": "application/json"})
    assert reply.status_code in (400, 422)
    assert (await http.get("/api/v1/admin/bots")).json()["total"] == 3


async def test_a_machine_that_guesses_keys_is_shut_out_and_a_stale_client_is_not(admin_key, talk):
    app, right, generated = create_app(talk.runtime), admin_key, talk.runtime.settings.server_key()

    async def last_status(address, keys):
        transport = httpx2.ASGITransport(app, client=(address, 1))  # No connection is made.
        async with httpx2.AsyncClient(transport=transport, base_url="http://localhost") as http:
            return [await http.get("/bots", headers={"Authorization": f"Bearer {key}"}) for key in keys][-1].status_code

    guesses = [*(f"guess-{number}" for number in range(20)), right]
    assert await last_status("192.0.2.1", guesses) == 429
    assert await last_status("192.0.2.1", [generated]) == 200
    assert await last_status("192.0.2.2", ["stale"] * 25 + [right]) == 200
    assert await last_status("127.0.0.1", guesses) == 200
