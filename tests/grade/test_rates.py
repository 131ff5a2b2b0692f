import pytest

from tests.grade.transcripts import ASK, CLAIM, FAIL, FIX, MODEL, PASS, START, claude_code, codex, own, own_records
from watchbill import grade
from watchbill.base.errors import UsageError

RED = ("check", *FAIL[1:])
GREEN = ("check", *PASS[1:])


def test_failures_count_in_the_cost_and_idle_or_inherited_attempts_are_set_apart(home):
    claude_code(home, [ASK, FIX, PASS, CLAIM], "verified")
    claude_code(home, [ASK, FIX, FAIL, CLAIM], "failed")
    claude_code(home, [ASK, FIX, CLAIM], "untested")
    claude_code(home, [ASK, PASS, CLAIM], "idle")
    claude_code(home, [ASK, FAIL, ("edit", "/home/dev/shop/other.py", "x", "y"), FAIL], "inherited")
    grade.scan()
    costs = {session.id: session.cost_usd for session in grade.sessions()}

    (row,) = grade.rates().rows

    assert (row.key, row.n, row.verified, row.rate, row.thin) == (MODEL, 3, 1, 0.3333, True)
    assert row.interval == (0.0615, 0.7923)
    assert row.cost_per_verified_usd == pytest.approx(costs["verified"] + costs["failed"] + costs["untested"])
    assert (row.no_change.n, row.no_change.cost_usd) == (1, pytest.approx(costs["idle"]))
    assert (row.inherited.n, row.inherited.cost_usd) == (1, pytest.approx(costs["inherited"]))
    assert not grade.rates(min_n=3).rows[0].thin


def test_with_no_success_there_is_no_cost_per_outcome(home):
    claude_code(home, [ASK, FIX, CLAIM])
    grade.scan()
    row = grade.rates().overall
    assert (row.rate, row.interval[0], row.cost_per_verified_usd) == (0, 0, None)


def test_each_attempt_of_a_session_counts_under_its_own_model_and_class(home):
    weak = [one | {"model": "gpt-5-mini"} for one in own_records([ASK, RED, FIX, CLAIM, RED], "first")]
    idle = [one | {"model": "gpt-5-mini"} for one in own_records([ASK, RED, CLAIM, RED], "second")]
    strong = own_records([ASK, RED, FIX, CLAIM, GREEN], "third")
    own(home, [], [record | {"task_class": "bugfix"} for record in (*weak, *idle, *strong)])
    grade.scan()

    assert [(row.key, row.verified, row.n) for row in grade.rates().rows] == [("gpt-5-mini", 0, 2), (MODEL, 1, 1)]
    (row,) = grade.rates("task_class").rows
    assert (row.key, row.n, row.cost_usd) == ("bugfix", 3, pytest.approx(grade.sessions()[0].cost_usd))
    assert grade.rates(model="mini").overall.n == 2


def test_groups_and_filters(home, watchbill):
    claude_code(home, [ASK, FIX, PASS, CLAIM])
    codex(home, [ASK, FIX, FAIL], "later", start=86_400)

    rows = watchbill("grade", "rates", "--by", "harness", "--json").json["rows"]

    assert {row["key"]: row["rate"] for row in rows} == {"claude-code": 1, "codex": 0}
    assert grade.rates("repo", since=START.replace(day=2, hour=0)).rows[0].n == 1
    assert "1 of 2" in watchbill("grade", "rates").stdout
    with pytest.raises(UsageError, match="cannot be grouped"):
        grade.rates("colour")
