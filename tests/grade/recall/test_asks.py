import pytest

from tests.grade.transcripts import ASK, FIX, PASS, claude_code
from watchbill import grade

WHY = ("user", "Why is the invoice total wrong?")


def asked(home, *steps, **options):
    claude_code(home, steps)
    grade.scan()
    return [(ask.question, ask.status, ask.answer) for ask in grade.asks("s1", **options)]


@pytest.mark.parametrize(
    ("replies", "status", "answer"),
    [
        ([("say", "Let me look."), PASS, ("say", "Done. It is rounded twice.")], "answered", "It is rounded twice."),
        ([("say", "Because of tax. Fixing."), FIX, ("say", "Fixed.")], "answered", "Because of tax. Fixing."),
        ([("say", "The invoice total omits tax."), FIX, ("say", "Fixed.")], "answered", "The invoice total omits tax."),
        ([("say", "Which one do you mean?"), ASK], "flagged_back_to_user", "Which one do you mean?"),
        ([("say", "I'll check the logs."), PASS], "no_reply_yet", None),
        ([ASK, ("say", "The discount is fixed now.")], "no_reply_yet", None),
        ([("user", "go on"), ("say", "The invoice total omits tax.")], "answered", "The invoice total omits tax."),
    ],
)
def test_what_came_of_a_question(home, replies, status, answer):
    assert asked(home, WHY, *replies) == [(WHY[1], status, answer)]


@pytest.mark.parametrize(
    "prompt",
    [
        "Fetch https://example.com/a?b=1 and parse it",
        "Use `a ? b : c` and `Option?` here",
        "Fix this:\n```\nwhy is it so?\n```",
        "> Is this quoted?\nReply to that review",
        "Implement the plan:\n" + "- Is this step needed? We shall see.\n" * 60 + "Go.",
    ],
)
def test_what_only_looks_like_a_question(home, prompt):
    assert asked(home, ("user", prompt), ("say", "Done.")) == []


def test_the_agents_questions_count_when_flagged_or_still_open(home, watchbill):
    steps = [
        ("user", "how do we round prices"),
        ("say", "We round prices half up. Want me to change that?"),
        ASK,
        ("say", "Is it the tax? Let me see."),
        FIX,
        ("say", "Fixed.\n- ⚑ Refunds may need the same change"),
        ("user", "Leave refunds"),
        ("say", "Which do you prefer?\n1. Squash\n2. Rebase"),
    ]
    assert [ask[:2] for ask in asked(home, *steps)] == [
        ("Which do you prefer?", "flagged_back_to_user"),
        ("⚑ Refunds may need the same change", "answered"),
        ("how do we round prices", "answered"),
    ]
    assert [ask["question"] for ask in watchbill("grade", "asks", "--unanswered", "--json").json] == [
        "Which do you prefer?"
    ]
    assert "half up" in watchbill("grade", "asks", "s1").stdout
