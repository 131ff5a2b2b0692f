from statistics import mean

import pytest

from tests.loop.closing.simulation import CASES, simulate
from watchbill import fleet
from watchbill.agents import Runtime, Settings, TurnRequest
from watchbill.fleet import Outcomes
from watchbill.loop.auto import choose
from watchbill.loop.served import Served


def row(model, verified, n, usd, **more):
    return Outcomes(model=model, verified=verified, n=n, cost_usd=usd, **more)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([row("dear", 90, 100, 50), row("cheap", 50, 100, 5)], "cheap"),
        ([row("lucky", 1, 1, 0.05), row("known", 80, 100, 8)], "known"),
        ([row("useless", 0, 50, 0.01), row("dear", 1, 2, 9)], "dear"),
        ([row("unpriced", 9, 10, None, unpriced_tokens=10**6), row("priced", 9, 10, 1)], "priced"),
        ([row("poor", 2, 10, 0, runtime="ollama"), row("good", 9, 10, 0, runtime="ollama")], "good"),
    ],
)
def test_the_rule(rows, expected):
    assert choose(rows, 3).row.model == expected


def test_auto_with_escalation_halves_the_cost_where_prices_are_far_apart_and_loses_where_they_are_not():
    def share(case):
        runs = [simulate(CASES[case], seed) for seed in range(20)]
        assert all(by_auto == by_strongest for _, by_auto, by_strongest in runs)
        return mean(share for share, _, _ in runs)

    assert share("far apart in price") <= 0.5
    assert share("close in price, hard tasks") > 1


@pytest.mark.anyio
async def test_auto_takes_only_a_model_that_can_be_had_and_otherwise_says_why_not(database, model, config):
    (config / ".env").write_text("DEFAULT_MODEL=usual\n")
    (config / "bots" / "thrifty.yaml").write_text("name: Thrifty\nmodel: auto\n")
    gone = row("not/pulled", 9, 10, 0.001, runtime="llama.cpp", system="another-machine")
    fleet.save_outcomes([row("another-harness", 9, 10, 0.01), gone, row("scripted", 9, 10, 1)])
    model.otherwise = "Hello."

    async with Served() as seams, Runtime.open(Settings.load(), seams) as runtime:

        async def reason(task_class=None):
            turn = await runtime.send(TurnRequest("Hi", "thrifty", task_class=task_class))
            await turn.reply()
            return turn.model_reason

        assert "auto chose scripted for the class general: scripted had 9 of 10 verified (low" in await reason()
        assert "auto took the default, usual: for the class docs, there is no data" in await reason("docs")
        (fleet.registry_folder() / "outcomes" / "bad.yaml").write_text("rows: []")
        assert "bad.yaml: this is not an outcome table" in await reason()
    assert [asked.body["model"] for asked in model.asked] == ["scripted", "usual", "usual"]
