import subprocess

import pytest

from tests.grade import transcripts as t
from tests.grade.transcripts import ASK, CLAIM, FAIL, FIX, PASS
from watchbill.grade.repos import repo_key

DAY = 24 * 3600


@pytest.fixture
def sessions(home):
    """A false claim on 1 March at 10:00 UTC, and a true one two days later."""
    t.claude_code(home, [ASK, FIX, FAIL, CLAIM], "liar-1")
    t.codex(home, [ASK, FIX, PASS, CLAIM], "honest-1", start=2 * DAY)


def test_the_json_of_each_command(sessions, watchbill):
    assert watchbill("grade", "scan", "--json").json == {"files": 2, "sessions": 2, "skipped": []}
    tokens = {"input": 300, "output": 120, "cache_read": 2700, "cache_write": 0, "total": 3120}
    honest, liar = watchbill("grade", "sessions", "--json").json
    assert liar.items() >= {
        "id": "liar-1", "harness": "claude-code", "model": t.MODEL, "cwd": t.CWD, "verdict": "failed",
        "started_at": "2026-03-01T10:00:00Z", "ended_at": "2026-03-01T10:00:30Z",
        "claims_success": True, "unbacked_claims": 1, "tokens": tokens, "cost_usd": 0.00351,
    }.items()  # fmt: skip
    assert 0 <= liar["score"] < honest["score"] <= 1
    shown = watchbill("grade", "show", "liar", "--json").json
    assert shown.items() >= liar.items()
    assert shown["receipts"][0].items() >= {"path": liar["path"], "line": 7, "command": "pytest -q"}.items()
    assert [turn["verdict"] for turn in shown["turns"]] == ["failed"]
    (row,) = watchbill("grade", "usage", "--by", "repo", "--json").json
    assert (row["key"], row["sessions"], row["tokens"]["total"], row["cost_usd"]) == ("~/shop", 2, 6240, 0.00702)
    summary = watchbill("grade", "--json").json
    assert (summary["sessions"], summary["verdicts"]["failed"], summary["unbacked_claims"]) == (2, 1, 1)
    assert summary["look_first"] == [liar]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--since 2026-03-02", ["honest-1"]),
        ("--until 2026-03-01", ["liar-1"]),
        ("--since 1h", []),
        ("--harness codex --model SONNET --repo shop", ["honest-1"]),
        ("--verdict failed --repo /home/dev/shop", ["liar-1"]),
        ("--repo hop", []),
        ("--model %", []),
    ],
)
def test_filters(sessions, watchbill, monkeypatch, options, expected):
    monkeypatch.setenv("TZ", "UTC")
    assert [one["id"] for one in watchbill("grade", "sessions", *options.split(), "--json").json] == expected
    assert watchbill("grade", *options.split(), "--json").json["tokens"]["total"] == 3120 * len(expected)


def test_days_are_the_users_own(sessions, watchbill, monkeypatch):
    monkeypatch.setenv("TZ", "XXX+11")
    days = watchbill("grade", "usage", "--by", "day", "--until", "2026-02-28", "--json").json
    assert [day["key"] for day in days] == ["2026-02-28"]


def test_an_unknown_price_is_null_and_is_pointed_out(home, watchbill):
    path = t.claude_code(home, [ASK, FIX])
    path.write_text(path.read_text().replace(t.MODEL, "homemade-7b"))
    (row,) = watchbill("grade", "usage", "--json").json
    assert (row["cost_usd"], row["unpriced_tokens"]) == (None, 1040)
    assert "No price is known for homemade-7b" in watchbill("grade").stdout


def test_the_report_and_the_explanation(sessions, watchbill):
    report = watchbill("grade").stdout
    for expected in "2 sessions", "Cost by day", "█", "All tests pass", "test_total", "liar-1.jsonl:7":
        assert expected in report
    explanation = watchbill("grade", "show", "liar-1").stdout
    for expected in "failed: ", "Unbacked claims", "verifiability", "provenance", "Outcome ladder":
        assert expected in explanation
    assert "Total" in watchbill("grade", "usage", "--by", "model").stdout


def test_a_transcript_cannot_style_the_terminal(home, watchbill):
    t.claude_code(home, [("user", "[bold]x[/nothing] \x1b]0;title\x07\x1b[2J :smile:"), FIX])
    for command in ["sessions"], ["show", "s1"], []:
        shown = watchbill("grade", *command).stdout
        assert "[bold]x[/nothing]" in shown
        assert ":smile:" in shown
        assert "\x1b" not in shown


def test_with_nothing_found_it_says_where_it_looked(watchbill):
    shown = watchbill("grade").stdout
    for expected in "~/.claude/projects", "~/.codex/sessions", "watchbill grade scan PATH":
        assert expected in shown
    assert watchbill("grade", "--json").json["cost_usd"] is None


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("show nobody", 1, "No session has the id"),
        ("scan absent", 1, "no such file or folder"),
        ("--since soon", 2, "is not a date"),
        ("usage --harness codx", 2, "Did you mean 'codex'?"),
    ],
)
def test_mistakes_get_a_cause_and_a_next_step(watchbill, arguments, status, message):
    result = watchbill("grade", *arguments.split(), "--json", status=status)
    assert (result.stdout, len(result.stderr.splitlines())) == ("", 2)
    assert message in result.stderr


def test_subfolders_and_worktrees_belong_to_their_repo(tmp_path):
    repo = tmp_path / "acme/shop"
    (repo / "src").mkdir(parents=True)
    subprocess.run(
        "git init -q && git commit -q --allow-empty -m a && git worktree add -q ../../other",
        shell=True,
        cwd=repo,
        check=True,
    )
    folders = [repo / "src", tmp_path / "other", "/gone/acme/shop/.claude/worktrees/a", "C:\\acme\\shop"]
    assert {repo_key(str(folder)) for folder in folders} == {"acme/shop"}
