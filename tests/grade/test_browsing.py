"""The queries that pages use."""

from tests.grade.transcripts import ASK, CLAIM, FAIL, FIX, PASS, claude_code, codex
from watchbill import grade

SECRET = "ghp_" + "a1B2" * 9


def test_counts_facets_and_the_latest_claims(home):
    claude_code(home, [ASK, FIX, FAIL, CLAIM])
    codex(home, [("user", "Add VAT"), FIX, PASS, CLAIM], name="s2", start=86_400)
    grade.scan()
    assert {name: n for name, n in grade.verdict_counts().items() if n} == {"failed": 1, "passed": 1}
    assert [session.id for session in grade.sessions(title="vat")] == ["s2"]
    assert [session.id for session in grade.sessions(unbacked=True)] == ["s1"]
    assert [claim.session_name for claim in grade.latest_claims()] == ["claude-code:s1"]
    assert grade.facets().harnesses == ["codex", "claude-code"]
    assert grade.working_folders(5) == ["/home/dev/shop"]
    assert [(row.n, row.verified) for row in grade.rates("day").rows] == [(1, 0), (1, 1)]


def test_a_stretch_holds_the_cited_step_and_no_piece_of_a_secret(home):
    looks = [("run", "cat keys", f"{'.' * number} {SECRET}\n" * 200, 0) for number in range(100)]
    claude_code(home, [ASK, FIX, *looks, FAIL, ("run", "pip install pytest", "", 0), CLAIM])
    grade.scan()
    first = grade.steps("s1")
    assert (first.earlier, first.later) == (None, len(first.steps))
    assert not any("a1B2" in step.text for step in first.steps)

    receipt = grade.show("s1").receipts[0]
    last = grade.steps("s1", cited=lambda place: place.line == receipt.line)
    assert (last.earlier, last.later) == (0, None)
    assert [(step.title, step.exit_code) for step in last.steps if step.cited] == [("pytest -q", 1)]
    assert [step.title for step in last.steps if step.check] == ["pytest -q"]
