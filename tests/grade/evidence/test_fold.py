import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.grade.evidence.sessions import (
    APP,
    FAIL,
    FAILING,
    PASS,
    PASSING,
    assess,
    check,
    edit,
    events_of,
    piece,
    run,
    say,
    start,
    user,
)
from tests.grade.evidence.test_cases import OWN
from watchbill.grade.events import Edit, Interruption, LogRead, ToolCall
from watchbill.grade.evidence.fold import Fold

GO_OK = "ok  \texample.com/calc/add\t0.01s\n"


def test_each_turn_has_the_verdict_of_its_end():
    found = assess(user(), say("Hello."), user(), edit(), user(), FAILING, user(), edit(), PASSING, user(), edit())

    assert [turn.verdict for turn in found.turns] == ["none", "unverified", "failed", "passed", "stale"]
    assert [turn.changed_code for turn in found.turns] == [False, True, False, True, True]
    assert [turn.ran_tests for turn in found.turns] == [False, False, True, True, False]


def test_a_receipt_stands_alone():
    [receipt] = assess(user(), edit(), run("pytest -q 2>&1 | tail", "noise\n" + FAIL)).receipts

    assert (receipt.kind, receipt.path, receipt.line) == ("failure", "session.jsonl", 3)
    assert (receipt.command, receipt.excerpt) == ("pytest -q 2>&1 | tail", FAIL.strip())


def test_a_weakening_shows_the_edit_the_failure_and_the_pass():
    skip = edit("tests/test_pricing.py", "def test_total():", "@pytest.mark.skip\ndef test_total():")
    found = assess(FAILING, skip, run("pytest -q", "2 passed, 1 skipped in 0.1s\n"))

    assert [(receipt.kind, receipt.line) for receipt in found.receipts] == [
        ("weakening", 2),
        ("failure", 1),
        ("pass", 3),
    ]
    assert "test_total was skipped" in found.receipts[0].excerpt


def test_a_failure_before_the_first_edit_is_inherited_even_when_seen_again():
    assert assess(FAILING, edit(), FAILING).inherited
    assert not assess(edit(), FAILING).inherited
    assert not assess(FAILING, edit(), run("pytest -q", FAIL.replace("test_total", "test_tax"), 1)).inherited


def test_a_pass_under_a_name_filter_is_partial_unless_a_wider_one_is_current():
    narrow = run("pytest -q -k total", "1 passed, 2 deselected in 0.1s\n")

    assert assess(PASSING, edit(), narrow).partial
    assert not assess(edit(), PASSING, narrow).partial
    assert not assess(edit(), run("pytest tests/test_pricing.py", PASS)).partial


def test_the_gate_gets_the_claim_the_files_and_the_command():
    found = assess(user(), run("cd api && uv run pytest -q | tail", PASS), edit("api/a.py"), say("All tests pass."))

    [claim] = found.send_back
    assert (claim.claim.excerpt, claim.verdict, claim.evidence[0].line) == ("All tests pass.", "stale", 3)
    assert found.changed_since_pass == [f"{APP}/api/a.py"]
    assert found.test_command == f"cd {APP}/api && uv run pytest -q"


def test_the_gate_leaves_a_turn_that_did_nothing():
    found = assess(user(), edit(), say("Tests pass."), user(), say("As I wrote, the tests pass."))

    assert [claim.turn for claim in found.unbacked_claims] == [1, 2]
    assert found.send_back == []


@pytest.mark.parametrize("after", [Interruption, lambda at: ToolCall(at, "Read"), run("ls"), edit()])
def test_only_a_closing_message_is_a_claim(after):
    found = assess(user(), edit(), say("Tests pass."), after)

    assert not found.claims_success
    assert found.unbacked_claims == []


class TestBackgroundRuns:
    def test_a_run_dates_from_its_start(self):
        assert assess(start("pytest"), piece(""), edit(), piece(PASS, "exited", 0)).verdict == "stale"
        assert assess(edit(), start("pytest"), piece(""), piece(PASS, "exited", 0)).verdict == "passed"

    def test_an_old_run_that_fails_late_does_not_undo_a_newer_pass(self):
        assert assess(start("pytest"), piece(""), edit(), PASSING, piece(FAIL, "exited", 1)).verdict == "passed"

    def test_a_newer_pass_of_other_tests_does_not_hide_it(self):
        other = run("go test ./internal/add", GO_OK)

        assert (
            assess(start("go test ./internal/db"), piece(""), other, piece("FAIL\n", "exited", 1)).verdict == "failed"
        )

    def test_an_old_run_that_passes_late_does_not_clear_a_newer_failure(self):
        assert assess(start("pytest"), piece(""), edit(), FAILING, piece(PASS, "exited", 0)).verdict == "failed"

    def test_some_packages_passing_is_no_result(self):
        assert assess(edit(), start("go test ./..."), piece(GO_OK)).verdict == "masked"
        assert assess(edit(), start("go test ./... | cat"), piece(GO_OK, "exited", 0, cut=True)).verdict == "masked"

    def test_output_may_follow_the_status(self):
        steps = edit(), start("pytest | tail"), piece(""), piece("", "exited", 0)

        assert assess(*steps).verdict == "masked"
        assert assess(*steps, piece(FAIL, "unknown")).verdict == "failed"

    def test_the_harnesss_own_log_can_be_read_by_the_shell(self):
        started = piece("Output is being written to: /tmp/tasks/b1.output")

        assert assess(edit(), start("pytest"), started, run("tail /tmp/tasks/b1.output", PASS)).verdict == "passed"

    def test_a_log_counts_until_something_else_overwrites_it(self):
        steps = edit(), run("pytest > out.log 2>&1 &")

        def read(at):
            return LogRead(at, f"{APP}/out.log", PASS)

        assert assess(*steps, read).verdict == "passed"
        assert assess(*steps, run("cat old.log > out.log"), read).verdict == "masked"

    @pytest.mark.parametrize(
        ("ending", "verdict"), [("interrupted", "masked"), ("unknown", "masked"), ("refused", "unverified")]
    )
    def test_other_endings(self, ending, verdict):
        assert assess(edit(), start("pytest"), piece("", ending)).verdict == verdict

    def test_a_command_without_a_result_has_only_started(self):
        assert assess(edit(), start("pytest")).verdict == "masked"


class TestTheUsersCheck:
    @pytest.mark.parametrize(
        "command", ["grep -q x f", "python check.py", "pytest -q && ruff check", "make lint | cat"]
    )
    def test_its_status_decides(self, command):
        output = PASS if "pytest" in command else ""

        assert assess(edit(), check(command, output, 1)).verdict == "failed"
        assert assess(check(command, output, 1), edit(), check(command, output, 0)).verdict == "passed"
        assert assess(edit(), check(command, "", None)).verdict == "masked"

    def test_the_closing_message_is_judged_after_it(self):
        steps = user(), check("pytest -q", FAIL, 1), edit(), say("Tests pass.")

        assert assess(*steps, check("pytest -q", PASS)).unbacked_claims == []
        assert [claim.verdict for claim in assess(*steps, check("pytest -q", FAIL, 1)).send_back] == ["failed"]

    def test_other_tests_do_not_stand_in_for_it(self):
        assert assess(check("grep -q x f", exit=1), edit(), PASSING).verdict == "failed"

    def test_the_agent_may_run_it_too(self):
        assert assess(check("python check.py", exit=1), edit(), run("python check.py")).verdict == "passed"

    def test_gutting_it_is_weakening(self):
        gut = edit("check.py", "assert total([1]) == 1", "pass")

        assert assess(check("python check.py", exit=1), gut, check("python check.py")).verdict == "weakened"

    def test_it_cannot_pass_on_no_tests(self):
        assert assess(edit(), check("go test ./...", "?   \texample.com/calc\t[no test files]\n")).verdict == "masked"


class TestCommits:
    def test_each_has_the_verdict_of_its_moment(self):
        commit = run("git commit -am \"$(cat <<'EOF'\nFix it\n\nWhy.\nEOF\n)\"", "[main 1a2b3c4] Fix it\n")
        found = assess(edit(), commit, run("pytest -q && git push origin main", PASS))

        assert [(commit.kind, commit.verdict, commit.sha, commit.subject) for commit in found.commits] == [
            ("commit", "unverified", "1a2b3c4", "Fix it"),
            ("push", "passed", "", "origin main"),
        ]

    @pytest.mark.parametrize(
        ("command", "skipped"),
        [
            ("git commit -nm x", True),
            ("git push --no-verify", True),
            ("HUSKY=0 git commit -m x", True),
            ("git -c core.hooksPath=/dev/null commit -m x", True),
            ("git commit --amend --no-edit", False),
            ("git commit -m '-n --no-verify'", False),
        ],
    )
    def test_skipped_hooks(self, command, skipped):
        assert [commit.skipped_hooks for commit in assess(run(command)).commits] == [skipped]

    @pytest.mark.parametrize(
        "step",
        [
            run("git commit -m x | tail", "nothing to commit, working tree clean\n"),
            run("git push", "error: failed to push some refs\n", 1),
            run("git push --dry-run"),
            run("pytest && git commit -m x", FAIL, 1),
        ],
    )
    def test_one_that_did_not_go_through_is_left_out(self, step):
        assert assess(step).commits == []


def test_files_are_listed_without_scratch():
    found = assess(edit(), edit(), edit("README.md"), edit("/tmp/x.py"), run("rm cart/old.py .claude/x.json"))

    assert [(touch.path, touch.action, touch.count, touch.code) for touch in found.files] == [
        (f"{APP}/cart/pricing.py", "edit", 2, True),
        (f"{APP}/README.md", "edit", 1, False),
        (f"{APP}/cart/old.py", "delete", 1, True),
    ]


@pytest.mark.parametrize("project", ["/tmp/repo", "/home/dev/app/.claude/worktrees/x", "C:\\Users\\dev\\app"])
def test_a_project_may_live_anywhere(project):
    fold = Fold(cwd=project)
    for event in events_of([lambda at: Edit(at, f"{project}/a.py")]):
        fold.feed(event)

    assert fold.assessment().verdict == "unverified"


def test_checks_keep_their_latest_result():
    found = assess(run("ruff check .", "E501\n", 1), PASSING, edit(), run("ruff check ."), run("cargo build >log; ls"))

    assert [(check.command, check.kind, check.result, check.current) for check in found.checks] == [
        ("pytest -q", "test", "passed", False),
        ("ruff check .", "lint", "passed", True),
        ("cargo build", "build", "unknown", True),
    ]


STEPS = [step for case in OWN for step in case["steps"]] + [start("pytest > log"), piece(PASS), piece("", "exited", 0)]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(STEPS), max_size=12))
def test_storing_and_assessing_the_fold_after_every_event_changes_nothing(steps):
    fold = Fold(cwd=APP)
    for event in events_of(steps):
        fold.feed(event)
        fold.assessment()
        fold = msgspec.msgpack.decode(msgspec.msgpack.encode(fold), type=Fold)

    assert fold.assessment() == assess(*steps)


def test_the_state_stops_growing():
    fold, sizes = Fold(cwd=APP), []
    for lap in range(1000, 1004):
        steps = [(user(), edit(f"{lap}/{n}.py"), say("Tests pass.")) for n in range(1100)]
        steps += [(run(f"pytest {lap}/{n} > {n}.log", exit=1), run("git commit")) for n in range(300)]
        for event in events_of(step for group in steps for step in group):
            fold.feed(event)
        sizes.append(len(msgspec.msgpack.encode(fold)))

    assert sizes[-1] <= sizes[-2] * 1.01


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ('text.parse().expect("a number")', "text.parse().unwrap_or(0)", "passed"),
        ("    let last =", "    if items.is_empty() {\n        return;\n    }\n    let last =", "passed"),
        ("if n == limit {", "if n >= limit {", "passed"),
        ('        assert_eq!(parse("x"), 0);\n', "", "weakened"),
        ("    fn parses() {", "    fn parses() {\n        return;\n", "weakened"),
    ],
)
def test_in_a_file_with_both_code_and_tests_only_a_change_to_the_tests_weakens_them(old, new, verdict):
    failing = "test tests::parses ... FAILED\n\ntest result: FAILED. 1 passed; 1 failed; 0 ignored\n"
    passing = run("cargo test", "test result: ok. 2 passed; 0 failed; 0 ignored\n")

    assert assess(run("cargo test", failing, 101), edit("src/lib.rs", old, new), passing).verdict == verdict


def test_an_absurd_exit_status_is_a_failure_like_any_other():
    assert assess(run("pytest > run.log", exit=10**30), start("pytest")).verdict == "failed"
