from datetime import UTC, datetime, timedelta
from itertools import combinations
from uuid import uuid4

import pytest

from tests.agents.conftest import Talk
from watchbill.agents import ModelError, Runtime, Settings
from watchbill.agents.traces.reports import TraceFilter
from watchbill.testing import Answer, call

pytestmark = pytest.mark.anyio

TOKEN = "ghp_" + "a1B2" * 9


async def test_a_turn_is_traced_with_its_cost_and_without_secrets(talk, model, api, workspace):
    (workspace / "keys.txt").write_text(f"{model.key} {TOKEN}")
    model.script += [Answer("Busy", status=503), call("file", operation="read", path="keys.txt"), f"It is {TOKEN}."]
    await talk.say("Read it.", model="claude-sonnet-4-6")

    response = await api.get(f"/admin/traces/{talk.turn.id}")
    assert (model.key in response.text, TOKEN in response.text) == (False, False)
    events = [event for event in response.json()["events"] if event["event_type"] != "context_budget"]
    kinds = [event["event_type"] for event in events]
    assert kinds == ["llm_retry", "token_usage", "tool_call", "token_usage", "response", "turn"]
    tokens = model.asked[2].tokens
    expected = {"provider_id": "openai", "model": "claude-sonnet-4-6", "iteration": 2, "prompt_tokens": tokens}
    assert events[3]["data"].items() >= expected.items()
    assert events[3]["data"]["response_cost"] == talk.transcript()[-2]["cost_usd"]
    assert (events[3]["client_id"], events[3]["session_id"]) == ("test", str(talk.turn.session_id))

    [made] = (await api.get("/tool-calls", params={"tool_name": "file"})).json()
    expected = {"tool_type": "local", "iteration": 1, "error": None, "correlation_id": str(talk.turn.id)}
    assert made.items() >= (expected | {"arguments": {"operation": "read", "path": "keys.txt"}}).items()
    assert (await api.get("/tool-calls", params={"bot_id": "another"})).json() == []
    assert (await api.get(f"/admin/traces/{uuid4()}")).status_code == 404


async def test_usage_is_summed_and_an_unknown_price_is_never_nought(talk, model, api):
    assert (await api.get("/admin/usage/summary")).json()["total"]["cost_usd"] is None
    model.script += ["One.", "Two.", Answer("No", status=400)]
    await talk.say("One", model="claude-sonnet-4-6")
    cost = talk.transcript()[-2]["cost_usd"]
    await talk.say("Two", model="nobody-sells-this")
    with pytest.raises(ModelError):
        await talk.say("Three")

    summary = (await api.get("/admin/usage/summary")).json()
    total = summary["total"]
    assert (total["calls"], total["unpriced_calls"], total["cost_usd"]) == (2, 1, pytest.approx(cost))
    assert total["tokens"]["input"] == model.asked[0].tokens + model.asked[1].tokens
    assert summary["by_model"]["nobody-sells-this"]["cost_usd"] is None
    assert summary["by_provider"] == {"openai": total}
    assert (await api.get("/admin/usage/summary", params={"after": "2999-01-01"})).json()["total"]["calls"] == 0
    turns = (await api.get("/admin/traces", params={"limit": 2})).json()
    assert [(turn["status"], turn["usage"]["calls"]) for turn in turns] == [("failed", 0), ("done", 1)]


async def test_no_name_of_a_model_is_too_long_to_be_counted(talk, model):
    model.otherwise = "Yes."
    await talk.say("Hello", model="".join(uuid4().hex for _ in range(200)))
    assert await talk.runtime.budgets.status()
    assert (await talk.runtime.reports.usage()).total.calls == 1


async def test_traces_outlive_their_process_but_not_their_bounds(database, model, monkeypatch):
    model.otherwise = "Yes."

    async def turns_kept_after_one_more():
        async with Runtime.open(Settings.load()) as runtime:
            await Talk(runtime).say("Hello")
        async with Runtime.open(Settings.load()) as runtime:
            kept = await runtime.reports.turns()
            await runtime.database.rows("UPDATE trace_events SET created_at = created_at - interval '50 days'")
            return len(kept)

    assert [await turns_kept_after_one_more() for _ in range(4)] == [1, 2, 3, 3]  # Ages count from the turn before.
    monkeypatch.setenv("WATCHBILL_TRACE_MAX_EVENTS", "1")
    assert await turns_kept_after_one_more() == 1


async def test_a_turn_under_a_clock_that_was_behind_costs_no_earlier_turn_its_trace(database, model):
    model.otherwise = "Yes."
    for days_ago in (2, 30, 0):
        async with Runtime.open(Settings.load()) as runtime:
            await (talk := Talk(runtime)).say("Hello")
            kept = await runtime.reports.turns()
            dated = f"UPDATE trace_events SET created_at = now() - interval '{days_ago} days'"
            await runtime.database.rows(f"{dated} WHERE correlation_id = '{talk.turn.id}'")
    assert len(kept) == 3


async def test_usage_between_any_two_times_is_that_of_the_calls_between_them(talk, model):
    model.otherwise = "Yes."
    await talk.say("Hello", model="claude-sonnet-4-6")
    one = (await talk.runtime.reports.usage()).total
    times = [datetime(2021, 3, 1, tzinfo=UTC) + timedelta(hours=6 * n) for n in range(16)]
    await talk.runtime.database.rows(
        """INSERT INTO trace_events (correlation_id, session_id, channel_id, bot_id, event_type, data, created_at)
        SELECT gen_random_uuid(), session_id, channel_id, 'old', event_type, data, time
        FROM trace_events, unnest(%(times)s) time WHERE event_type = 'token_usage'""",
        {"times": times},
    )
    for after, before in combinations(times[::3], 2):
        for among in ({"bot_id": "old"}, {"channel_id": talk.turn.channel.id}, {"session_id": talk.turn.session_id}):
            total = (await talk.runtime.reports.usage(TraceFilter(after=after, before=before, **among))).total
            calls = sum(after <= time < before for time in times)
            assert (total.calls, total.tokens["total"]) == (calls, calls * one.tokens["total"])
            assert total.cost_usd == pytest.approx(calls * one.cost_usd)
    await talk.runtime.database.rows("DELETE FROM trace_events")
    assert [day.calls for day in (await talk.runtime.reports.usage()).by_day.values()] == [4, 4, 4, 4, 1]
    for channel_id, calls in ((talk.turn.channel.id, 17), (uuid4(), 0)):
        assert (await talk.runtime.reports.usage(TraceFilter(channel_id=channel_id))).total.calls == calls
