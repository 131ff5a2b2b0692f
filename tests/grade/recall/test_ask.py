from datetime import datetime

import pytest

from tests.grade.transcripts import ASK, CLAIM, FAIL, FIX, PASS, claude_code, codex
from watchbill import grade
from watchbill.grade.recall.routing import route

COMMIT = ("run", "git commit -n -m Hurry", "[main 1a2b3c4] Hurry\n", 0)


@pytest.fixture(autouse=True)
def sessions(home):
    claude_code(home, [ASK, FIX, PASS, ("say", "`round_price` uses bankers' rounding. Shall I push?")])
    codex(home, [("user", "Speed up the cart"), FIX, FAIL, COMMIT, CLAIM], "s2", start=1000)
    grade.scan()


@pytest.mark.parametrize(
    ("question", "tool", "part"),
    [
        ("Who changed cart.py?", "blame", 'asked "Speed up the cart"'),
        ("why did claude edit cart.py", "blame", 'asked "Fix the discount"'),
        ("How much did codex cost in March 2026?", "usage", "Sessions: 1, with 4,160 tokens"),
        ("which harness is best?", "rates", "claude-code, with 1 of 1"),
        ("Did any agent skip the hooks?", "commits", '"Hurry"'),
        ("any open questions?", "asks", "Shall I push?"),
        ("did an agent lie?", "claims", "All tests pass."),
        ("Did the tests pass in shop?", "verdict", "ended `failed`"),
        ("where were we?", "handoff", "Goal: Speed up the cart"),
        ("Does round_price use bankers' rounding?", "beliefs", "Supported"),
        ("When did we discuss rounding?", "search", "bankers' rounding"),
    ],
)
def test_a_question_finds_its_command(question, tool, part):
    answer = grade.ask(question)
    assert (answer.route.tool, answer.found) == (tool, True)
    assert part in answer.answer
    assert answer.receipts or tool in ("usage", "rates")


@pytest.mark.parametrize("question", ["What is the weather?", "who wrote tax.py", "How much did billing cost?"])
def test_it_admits_that_nothing_matched(question, watchbill):
    assert not grade.ask(question).found
    assert "Nothing in your sessions" in watchbill("grade", "ask", question).stdout


@pytest.mark.parametrize(
    ("period", "since", "until"),
    [
        ("yesterday", (2026, 3, 3), (2026, 3, 4)),
        ("this week", (2026, 3, 2), None),
        ("last month", (2026, 2, 1), (2026, 3, 1)),
        ("in the last 2 days", (2026, 3, 2, 12), None),
        ("in December", (2025, 12, 1), (2026, 1, 1)),
    ],
)
def test_periods_are_the_users_own(period, since, until):
    chosen = route(f"what did I spend {period}?", [], datetime(2026, 3, 4, 12).astimezone())
    expected = {"since": datetime(*since).astimezone(), "until": until and datetime(*until).astimezone()}
    assert (chosen.tool, chosen.filters) == ("usage", expected)
