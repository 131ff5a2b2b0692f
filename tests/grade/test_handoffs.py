import pytest

from tests.grade.transcripts import ASK, CLAIM, CWD, FAIL, FIX, PASS, claude_code
from watchbill import grade
from watchbill.base.errors import UsageError

KEY = "sk-" + "a1B2" * 8
COMMIT = ("run", "git commit -m 'Fix the sum'", "[main 1a2b3c4] Fix the sum\n 1 file changed\n", 0)
CLOSING = """All tests pass.

```
I decided to quote this.
```

## Next steps
- Port the change to `invoice.py`

Want me to open a PR?"""
STORY = [
    ("user", "/model"),
    ("user", f"Fix the discount; the key is {KEY}"),
    ("say", "I decided to round in `total` because prices are floats. Reading it now."),
    FIX,
    ("user", "Never touch the tax table."),
    FAIL,
    ("say", CLOSING),
]


def texts(brief):
    return {title: [line.text for line in lines] for title, lines in brief.sections.items()}


def test_a_handoff_gives_the_evidence_and_outlives_the_transcript(home, watchbill):
    path = claude_code(home, STORY)
    lines = path.read_text().splitlines()
    grade.scan()
    path.unlink()

    brief = grade.handoff("s1")

    said = texts(brief)
    assert said["Goal"] == ["Fix the discount; the key is [REDACTED_API_KEY]"]
    assert said["State"][0].startswith("failed") and said["State"][-1] == "To settle it, run `pytest -q`"
    assert said["Files changed"] == ["cart.py"]
    assert said["Last checks"] == ["`pytest -q`: failed"]
    assert said["Decisions"] == [
        "The user: Never touch the tax table.",
        "I decided to round in `total` because prices are floats.",
    ]
    assert said["Loose ends"][0].startswith('Unbacked claim: "All tests pass."')
    assert said["Loose ends"][1:] == [
        "No commit was made in this session.",
        "It said: Port the change to `invoice.py`",
        "It said: Want me to open a PR?",
    ]
    assert "1 failed" in lines[brief.sections["Last checks"][0].line - 1]
    assert all(line.endswith("]") for line in brief.text.splitlines() if line.startswith("- "))
    assert watchbill("grade", "handoff", "s1").stdout == brief.text
    assert "/home/dev" not in watchbill("grade", "handoff", "s1", "--json").stdout


def test_outdated_checks_give_way_and_an_unpushed_commit_is_a_loose_end(home):
    claude_code(home, [ASK, ("run", "pytest tests/test_cart.py", *FAIL[2:]), FIX, PASS, COMMIT, CLAIM])
    grade.scan()
    said = texts(grade.handoff("s1"))
    assert said["Last checks"] == ["`pytest -q`: passed"]
    assert said["Loose ends"] == ["No push follows the last commit in this session."]
    assert said["Commits"] == ["1a2b3c4 Fix the sum (passed then)"]


@pytest.mark.parametrize("budget", [150, 151, 230, 400, 1000])
def test_the_budget_holds_and_what_is_left_out_is_counted(home, budget):
    edits = [("edit", f"{CWD}/模块/part_{number}.py", "a", "b") for number in range(200)]
    for number in range(4):
        claude_code(home, [("user", "修复折扣 " * 300), *edits, *STORY], f"s{number}", start=10_000 * number)
    grade.scan()

    brief = grade.handoff("s1", budget=budget)

    assert len(brief.text.encode()) <= 3 * budget
    assert len(brief.sections.get("Files changed", [])) + brief.left_out["Files changed"] == 201
    assert brief.text.splitlines()[0].endswith("failed")
    together = "\n".join(one.text for one in grade.carry_forward(budget=budget))
    assert 0 < len(together.encode()) <= 3 * budget


def test_a_budget_too_small_is_refused():
    with pytest.raises(UsageError, match="150 or more"):
        grade.handoff("s1", budget=10)


def test_carry_forward_takes_a_repos_latest_sessions_that_did_something(home, watchbill):
    for number in range(4):
        claude_code(home, [ASK, FIX, PASS, CLAIM], f"s{number}", start=1000 * number)
    claude_code(home, [("user", "/exit")], "empty", start=9000)

    briefs = watchbill("grade", "carry-forward", "--repo", "shop", "--json").json

    assert [brief["session_id"] for brief in briefs] == ["s3", "s2", "s1"]
    assert [brief.session_id for brief in grade.carry_forward(repo=CWD, limit=1, exclude="s3")] == ["s2"]
    assert "No session was found in this repo" in watchbill("grade", "carry-forward").stdout


def test_a_decision_is_found_in_any_letter_case(home):
    claude_code(home, [("user", "Fix the discount"), ("say", "Decision: round once. Chose cents rather than floats.")])
    grade.scan()
    assert texts(grade.handoff("s1"))["Decisions"] == ["Decision: round once.", "Chose cents rather than floats."]
