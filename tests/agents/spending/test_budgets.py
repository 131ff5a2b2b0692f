import asyncio
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta

import pytest

from tests.agents.conftest import Talk
from watchbill.agents import BudgetError, ModelError, RunBudget, Runtime, Settings, TurnRequest
from watchbill.base.errors import WatchbillError
from watchbill.testing import Answer, call

pytestmark = pytest.mark.anyio

PRICED = "gpt-4o"
LOOK = call("file", operation="list", path=".")


async def limit(api, **fields):
    response = await api.post("/admin/limits/", json=fields)
    assert response.status_code == 201, response.text
    return response.json()["id"]


async def status(runtime, budget_id, run=None):
    return next(status for status in await runtime.budgets.status(run) if status.id == budget_id)


async def test_a_limit_counts_what_was_spent_before_it_and_binds_only_its_own_bot(talk, model, api):
    model.otherwise = "Hello."
    await talk.say("Hi.", model=PRICED)
    answer = talk.turn.messages[1]
    own = await limit(api, scope_type="bot", scope_value="default", period="daily", limit_usd=answer.cost_usd)

    with pytest.raises(BudgetError, match="Today's budget for the bot 'default' is spent"):
        await talk.say("Again.", model=PRICED)
    assert [event["code"] for event in await talk.events("error")] == ["usage_limit_exceeded"]
    assert len(model.asked) == 1
    nearest = (await api.get("/admin/limits/status")).json()[0]
    assert (nearest["id"], nearest["share"], nearest["spent_tokens"]) == (own, pytest.approx(1), answer.usage.total)
    assert nearest["spent_usd"] == pytest.approx(answer.cost_usd)
    assert await talk.say("Hi.", bot_id="engineer", model=PRICED) == "Hello."

    await api.put(f"/admin/limits/{own}", json={"enabled": False})
    assert await talk.say("Again.", model=PRICED) == "Hello."


async def one_call(talk):
    """A cap in tokens with room for one short call and its estimate, and not for a second."""
    await Talk(talk.runtime, "measure").say("Go.")
    return (await talk.runtime.reports.usage()).total.tokens["total"] * 3 // 2 + 500


async def test_no_call_is_made_that_would_cross_a_cap_and_a_runs_turns_share_one(talk, model):
    model.script, model.otherwise = ["Done.", LOOK], "Done."
    run = RunBudget("one", tokens=await one_call(talk))
    with pytest.raises(BudgetError, match=r"This run's budget has too little left .* [\d,]+ of [\d,]+ tokens"):
        await talk.say("Go.", budget=run)
    with pytest.raises(BudgetError):
        await talk.say("Go on.", budget=run)
    assert len(model.asked) == 2
    assert 0 < (await status(talk.runtime, "run", run)).share < 1
    assert await Talk(talk.runtime, "another").say("Go.", budget=RunBudget("two", tokens=run.tokens)) == "Done."


async def test_the_default_cap_holds_for_an_unknown_price_and_spares_attended_turns(
    database, model, config, monkeypatch
):
    monkeypatch.setenv("WATCHBILL_BUDGET_DAY_USD", "0.02")
    model.otherwise = "Done."
    async with Runtime.open(Settings.load()) as runtime:
        with pytest.raises(BudgetError, match=r"(?s)unattended work has too little.*unknown price.*BUDGET_DAY_USD"):
            for _ in range(100):
                await Talk(runtime).say("Go.", model="home-made", unattended=True)
        assert await Talk(runtime).say("Go.", model="home-made") == "Done."
        day = await status(runtime, "unattended")
    assert (day.spent_usd, day.unpriced_tokens) == (0, day.spent_tokens)
    assert 0.5 < day.share <= 1


async def test_workers_see_each_others_calls_in_flight(talk, model):
    model.script, model.otherwise = ["Done."], Answer("Done.", seconds=0.3)
    request = TurnRequest("Go.", budget=RunBudget("shared", tokens=await one_call(talk)))
    async with Runtime.open(Settings.load()) as other:
        turns = await asyncio.gather(*(runtime.send(request) for runtime in [talk.runtime, other] * 4))
        outcomes = await asyncio.gather(*(turn.reply() for turn in turns), return_exceptions=True)
    assert sum(isinstance(outcome, BudgetError) for outcome in outcomes) == 7
    [answered] = [turn for turn in turns if len(turn.messages) == 3]
    assert len(model.asked) == 2
    assert (await status(talk.runtime, "run", request.budget)).spent_tokens == answered.messages[1].usage.total


async def test_a_refused_call_costs_nothing(talk, model):
    model.otherwise = Answer("No.", status=400)
    with pytest.raises(ModelError):
        await talk.say("Go.", unattended=True)
    assert (await status(talk.runtime, "unattended")).spent_tokens == 0


async def test_a_new_day_starts_afresh_but_not_a_new_month(talk, model, files, monkeypatch):
    class Clock:
        time = datetime(2031, 5, 4, 12, tzinfo=UTC)
        now = classmethod(lambda cls, zone: cls.time)

    monkeypatch.setattr("watchbill.agents.spending.budgets.datetime", Clock)
    model.otherwise = "Done."
    files({"limits/cap.yaml": f"scope_type: Model\nscope_value: m\nlimit_tokens: {await one_call(talk)}"})
    for days, allowed in [(0, True), (0, False), (1, True), (-1, False)]:
        Clock.time += timedelta(days=days)
        with nullcontext() if allowed else pytest.raises(BudgetError, match=r"cap\.yaml"):
            await talk.say("Go.", model="m")
    Clock.time += timedelta(days=2)
    files({"limits/cap.yaml": "scope_type: all\nperiod: monthly\nlimit_tokens: 1"})
    with pytest.raises(BudgetError, match="This month's"):
        await talk.say("Go.", model="m")


async def test_a_limit_that_limits_nothing_is_refused(api):
    for fields in (
        {"scope_type": "all"},
        {"scope_type": "bot", "limit_usd": 1},
        {"scope_type": "all", "limit_usd": -1},
    ):
        assert (await api.post("/admin/limits", json=fields)).status_code == 400
    assert (await api.get("/admin/limits")).json() == []


async def test_a_bot_that_repeats_a_failing_call_is_stopped_with_the_reason(talk, model):
    missing = call("file", operation="read", path="missing.txt")
    model.script = [LOOK, missing, LOOK, missing, LOOK, missing]
    with pytest.raises(WatchbillError, match=r"same call failed 3 times\. file .*missing.txt does not exist"):
        await talk.say("Go.", unattended=True)

    model.script = [missing] * 3 + ["I cannot find it."]
    assert await talk.say("Go.") == "I cannot find it."
    assert "does not exist" in (await talk.events("warning"))[0]["message"]


async def test_a_call_that_fails_between_changes_is_no_loop(talk, model):
    check = call("file", operation="read", path="missing.txt")
    edits = [call("file", operation="write", path="a.txt", content=str(number)) for number in range(3)]
    model.script = [step for edit in edits for step in (edit, check)] + ["Done."]
    assert await talk.say("Go.", unattended=True) == "Done."
