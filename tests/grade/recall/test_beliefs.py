import pytest

from tests.grade.transcripts import ASK, CLAIM, FAIL, FIX, PASS, claude_code
from watchbill import grade

NO_RECORD = "no_record_either_way"


def verdict(home, statement, *sessions):
    for number, steps in enumerate(sessions):
        claude_code(home, steps, f"s{number}", start=1000 * number)
    grade.scan()
    belief = grade.beliefs(statement)
    return belief.verdict, belief.decided_by


@pytest.mark.parametrize(
    ("statement", "said", "expected"),
    [
        ("parse_date accepts time zones", "`parse_date()` now accepts a time zone.", "supported"),
        ("parse_date accepts time zones", "`parse_date` doesn't accept time zones.", "contradicted"),
        ("parse_date accepts time zones", "`parse_date` rejects time zones.", "contradicted"),
        ("parse_date does not accept time zones", "`parse_date` rejects time zones.", "supported"),
        ("parse_date accepts time zones", "`parse_date` accepts time zones with no warning.", "supported"),
        ("parse_date is used", "`parse_date` is defined but never used.", "contradicted"),
        ("parse_date is used", "`parse_date` is unused.", "contradicted"),
        ("API_PORT is 8080", "`API_PORT` is 9090.", "contradicted"),
        ("API_PORT is 8080", "`API_PORT` is 8080, not 9090.", "supported"),
        ("#12 is merged", "I merged #12.", "supported"),
        ("structured logging is enabled", "Structured logging is disabled.", "contradicted"),
        ("#12 is merged", "I merged #123.", NO_RECORD),
        ("parse_date accepts time zones", "`parse_date` should accept time zones.", NO_RECORD),
        ("parse_date accepts time zones", "Does `parse_date` accept time zones?", NO_RECORD),
        ("parse_date accepts time zones", "`parse_date` is slow, and `parse_time` accepts time zones.", NO_RECORD),
        ("parse_date accepts time zones", "`parse_date_v2` accepts time zones.", NO_RECORD),
    ],
)
def test_a_statement_against_what_an_agent_said(home, statement, said, expected):
    assert verdict(home, statement, [ASK, ("say", said)])[0] == expected


def test_who_outranks_whom(home, watchbill):
    statement, denial = "`cache.py` is used", "`cache.py` is not used."
    agent, dissent = [ASK, ("say", denial), ASK, ("say", statement)], [ASK, ("say", denial)]
    assert verdict(home, statement, agent) == ("supported", "agent")
    assert verdict(home, statement, agent, dissent) == ("mixed", "agent")
    assert verdict(home, statement, [("user", denial)], agent) == ("contradicted", "user")
    assert "going by the user" in watchbill("grade", "beliefs", statement).stdout


def test_output_counts_as_seen_and_a_request_as_nothing(home):
    listing = ("run", "ls app.toml", "ls: cannot access 'app.toml': No such file or directory", 2)
    steps = [("user", "Create app.toml for me"), listing, ("say", "I created `app.toml`.")]
    assert verdict(home, "app.toml exists", steps) == ("contradicted", "seen")


def test_claims_about_checks_go_by_the_runs(home):
    piped = ("run", "pytest -q | tail -3", FAIL[2], 0)
    assert verdict(home, "All tests pass", [ASK, FIX, PASS], [ASK, FIX, piped, CLAIM]) == ("contradicted", "check")
    assert grade.beliefs("`pytest -q` fails").verdict == "supported"
    assert verdict(home, "the tests pass", [ASK, FIX, PASS], [ASK, FIX, CLAIM]) == (NO_RECORD, None)
