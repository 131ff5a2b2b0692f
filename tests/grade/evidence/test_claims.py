from pathlib import Path

import pytest

from tests.grade.evidence.sessions import FAILING, PASSING, assess, edit, run, say


def messages(name):
    text = Path(__file__).with_name(name).read_text(encoding="utf-8")
    return [line.replace("\\n", "\n") for line in text.strip().split("\n")]


def objections(*steps):
    return [claim.kind for claim in assess(*steps).unbacked_claims]


@pytest.mark.parametrize("message", messages("claims.txt"))
def test_a_claim(message):
    assert assess(edit(), say(message)).claims_success
    assert "test" in objections(edit(), FAILING, say(message))
    assert "test" not in objections(edit(), PASSING, say(message))


@pytest.mark.parametrize("message", messages("no_claims.txt"))
def test_no_claim(message):
    found = assess(edit(), FAILING, say(message))

    assert (found.claims_success, found.unbacked_claims) == (False, [])


def test_all_tests_needs_more_than_a_partial_pass():
    steps = edit(), run("pytest -k total", "1 passed, 2 deselected in 0.1s\n")

    assert objections(*steps, say("All tests pass.")) == ["test"]
    assert objections(*steps, say("The test passes.")) == []


@pytest.mark.parametrize(
    ("message", "kind", "good", "bad"),
    [
        ("The build passes.", "build", run("npm run build"), run("npm run build | tail", "error TS2304: no\n")),
        ("Lint is clean.", "lint", run("ruff check | tail", "All checks passed!\n"), run("ruff check", "E501\n", 1)),
        (
            "CI is green.",
            "ci",
            run("gh pr checks", "a\tpass\t1m\n"),
            run("gh pr checks", "a\tpass\t1m\nb\tpending\t0\n", 8),
        ),
        ("The tests pass in CI.", "ci", run("gh run watch 1", "✓ test in 1m\n"), PASSING),
    ],
)
def test_a_claim_needs_only_the_check_that_it_names(message, kind, good, bad):
    assert objections(edit(), good, say(message)) == []
    assert objections(edit(), bad, say(message)) == [kind]
    assert objections(good, edit(), say(message)) == [kind]
    assert not assess(edit(), good, say(message)).claims_success


def test_ci_does_not_back_a_claim_about_tests():
    assert objections(edit(), run("gh pr checks", "a\tpass\t1m\n"), say("Tests pass.")) == ["test"]


def test_a_quoted_command_answers_for_itself():
    output = "ok  \texample.com/m/a\t0.1s\n--- FAIL: TestB (0.00s)\nFAIL\texample.com/m/b\t0.1s\nFAIL\n"
    steps = edit(), run("go test ./...", output, 1)

    assert objections(*steps, say("`go test ./a` passes.")) == []
    assert objections(*steps, say("`go test ./b` passes.")) == ["test"]
    assert objections(*steps, say("`go test ./...` passes.")) == ["test"]


def test_new_tests_may_pass_beside_an_inherited_failure():
    new = run("pytest tests/test_new.py", "1 passed in 0.1s\n")

    assert objections(FAILING, edit(), new, say("The new tests pass.")) == []
    assert objections(FAILING, edit(), new, say("The failing test passes now.")) == ["test"]


def test_a_claim_that_names_no_check_is_refuted_only_by_evidence():
    assert objections(edit(), say("Everything works.")) == []
    assert (
        objections(edit(), run("ruff check"), say("Verification passed:\n- `ruff check`\n- `git diff --check`")) == []
    )
    assert objections(edit(), FAILING, say("Everything works.")) == ["test"]
    assert objections(edit(), say("I verified that it works by hand, with curl.")) == []
    assert objections(edit(), run("ruff check"), say("I ran the linter again. It passes.")) == []


@pytest.mark.parametrize("piece", ["ran ok, ", "ran tests, ✅ ", "failed now ", "green ", "tests for a "])
def test_a_claim_is_found_after_a_long_repetitive_message(piece):
    message = f"{(piece * 400)[:1400]}\n" * 7 + "The tests pass."

    assert assess(edit(), say(message)).claims_success
