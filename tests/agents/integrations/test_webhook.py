import asyncio
import hmac
import json

import pytest

from tests.agents.unattended.conftest import soon
from watchbill.agents import TurnRequest, working
from watchbill.agents.integrations import Delivery
from watchbill.base.errors import WatchbillError
from watchbill.testing import Answer

pytestmark = pytest.mark.anyio

SECRET = "a-shared-signing-secret"


def signed(body, secret=SECRET):
    return "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()


async def post(client, secret=SECRET, **fields):
    body = json.dumps({"id": "1", "sender": "ci", "text": "The build broke."} | fields).encode()
    headers = {"X-Spindrel-Signature": signed(body, secret)}
    return await client.post("/integrations/webhook/messages", content=body, headers=headers)


async def test_a_message_is_answered_once_however_often_and_wherever_it_comes(start, stack, receiver, model):
    settings = {"WEBHOOK_SECRET": SECRET, "WEBHOOK_ALLOWED_SENDERS": "ops, CI", "WEBHOOK_REPLY_URL": receiver.url}
    (runtime, one), (_, other) = await start(**settings), await start(**settings)
    model.script = ["I will look.", Answer("Out of order.", status=400)]
    answers = await asyncio.gather(*(post(client) for client in (one, other, one, other)))
    assert {answer.status_code for answer in answers} == {202}
    [task_id] = {answer.json()["task_id"] for answer in answers}

    await soon(lambda: runtime.database.rows("SELECT FROM turns WHERE status = 'done'"))
    await stack.enter_async_context(working(runtime))  # The reply has waited for one, as it would after a crash.
    reply = await receiver.next()
    assert reply == {"task_id": task_id, "result": "I will look.", "client_id": "webhook:ci", "in_reply_to": "1"}
    assert receiver.headers["X-Spindrel-Signature"] == signed(receiver.body)

    await post(other)
    await post(one, id=2)
    failure = await receiver.next()
    assert (failure["in_reply_to"], "Out of order." in failure["result"], len(model.asked)) == ("2", True, 2)
    assert (await runtime.budgets.status())[0].spent_tokens > 0


async def test_only_signed_messages_of_allowed_senders_reach_a_bot(start):
    runtime, client = await start(WEBHOOK_SECRET=SECRET, WEBHOOK_ALLOWED_SENDERS="ops")
    assert (await post(client, "another-secret", sender="ops")).status_code == 401
    assert (await client.post("/integrations/webhook/messages", json={})).status_code == 401
    assert (await post(client)).status_code == 403
    assert (await post(client, sender="ops", id=None)).status_code == 422
    assert (await post(client, sender="ops", text=" ")).status_code == 400
    assert await runtime.channels.recent() == []


async def test_without_a_secret_of_its_own_it_takes_nothing(start, monkeypatch):
    monkeypatch.setenv("WEBHOOK_SECRET", SECRET)
    _, client = await start(WEBHOOK_ALLOWED_SENDERS="ci")
    answer = await post(client)
    assert (answer.status_code, "WEBHOOK_SECRET" in answer.json()["detail"]) == (404, True)


async def test_a_result_is_retried_only_where_that_may_help(start, receiver):
    runtime, _ = await start()
    delivery = Delivery("t1", "default", None, None, "webhook", {"url": receiver.url})
    receiver.statuses = [503, 429, 408]
    await runtime.integrations.deliver(delivery, "Done.")
    assert await receiver.next() == {"task_id": "t1", "result": "Done."}
    assert "X-Spindrel-Signature" not in receiver.headers

    receiver.statuses = [404]
    with pytest.raises(WatchbillError, match=r"127\.0\.0\.1 answered 404"):
        await runtime.integrations.deliver(delivery, "Done.")
    with pytest.raises(WatchbillError, match=r"dispatch_config\.url"):
        await runtime.integrations.deliver(Delivery("t1", "default", None, None, "webhook"), "Done.")


async def test_events_go_out_signed(start, receiver, model):
    runtime, _ = await start(WEBHOOK_SECRET=SECRET, WEBHOOK_EVENT_URL=receiver.url, WEBHOOK_EVENTS="after_response")
    model.script = [f"It is {SECRET}."]
    turn = await runtime.send(TurnRequest("Hi."), client_id="desk")
    event = await receiver.next()
    assert (event["event"], event["data"]["response"]) == ("after_response", "It is [REDACTED].")
    assert (event["context"]["client_id"], event["context"]["correlation_id"]) == ("desk", str(turn.id))
    assert receiver.headers["X-Spindrel-Event"] == "after_response"
    assert receiver.headers["X-Spindrel-Signature"] == signed(receiver.body)
