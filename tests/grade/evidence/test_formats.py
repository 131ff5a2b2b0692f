"""Runners that `cases.jsonl` lacks. These outputs are written from memory of their formats, not recorded."""

import pytest

from tests.grade.evidence.sessions import assess, edit, run

REPORTS = {
    "dotnet test": (
        "Passed!  - Failed:     0, Passed:     2, Skipped:     0, Total:     2, Duration: 5 ms - App.dll (net8.0)",
        "Failed!  - Failed:     1, Passed:     1, Skipped:     0, Total:     2, Duration: 5 ms - App.dll (net8.0)",
    ),
    "swift test": (
        "\t Executed 2 tests, with 0 failures (0 unexpected) in 0.1 (0.1) seconds",
        "\t Executed 2 tests, with 1 failure (0 unexpected) in 0.1 (0.1) seconds",
    ),
    "./gradlew test": (
        "> Task :test\n\nBUILD SUCCESSFUL in 2s",
        "ClampTest > top() FAILED\n2 tests completed, 1 failed",
    ),
    "sbt test": ("[info] Tests: succeeded 2, failed 0, canceled 0", "[info] Tests: succeeded 1, failed 1, canceled 0"),
    "gotestsum": ("DONE 2 tests in 0.1s", "DONE 2 tests, 1 failure in 0.1s"),
    "vendor/bin/pest": ("  Tests:    2 passed (2 assertions)", "  Tests:    1 failed, 1 passed (2 assertions)"),
    "flutter test": ("00:01 +2: All tests passed!", "00:01 +1 -1: Some tests failed."),
    "./unit_tests": ("[  PASSED  ] 2 tests.", "[  PASSED  ] 1 test.\n[  FAILED  ] 1 test, listed below:"),
    "./calc_test": ("All tests passed (2 assertions in 2 test cases)", "test cases: 2 | 1 passed | 1 failed"),
    "npx turbo run test": (
        "web:test: Tests:       2 passed, 2 total",
        "web:test: Tests:       1 failed, 1 passed, 2 total",
    ),
    "pre-commit run -a": ("pytest..........Passed", "pytest..........Failed"),
}


@pytest.mark.parametrize("command", REPORTS)
def test_a_summary_tells_what_a_pipe_hides(command):
    verdicts = [assess(edit(), run(f"{command} | tail", f"{report}\n")).verdict for report in REPORTS[command]]

    assert verdicts == ["passed", "failed"]
