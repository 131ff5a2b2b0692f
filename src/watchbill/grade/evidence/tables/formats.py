"""How test runners report."""

from msgspec import Struct


class Format(Struct, frozen=True):
    """How a runner reports. The patterns match line by line, on text without colours."""

    runner: str
    family: str
    cues: str
    """Pieces of text, with `|` between them. One is in any output that a pattern matches: a cheap first test."""
    fallback: bool = False
    """Tried only where no other format shows a runner."""
    alone: str = ""
    """A pass, if it is the whole output of this very runner."""
    tally: str = ""
    """A summary. The counts in it are found by their words."""
    passes: str = ""
    fails: str = ""
    empty: str = ""
    """No test was executed."""
    all_skipped: str = ""
    """The whole output of a run that says it passed, although it skipped every test."""
    broken: str = ""
    """The tests did not compile or load."""
    unfinished: str = ""
    names: str = ""
    """A failing test, in the groups `name` and, if that line has it, `unit`."""
    units: str = ""
    """A failing file or package."""
    units_follow: bool = False
    """A unit's line comes after its tests' lines."""
    passed_units: str = ""
    rerun: str = ""
    """The options that would run the failing part again."""
    warning: str = ""
    """For a runner whose good news and bad news are on different lines: a sample of the bad."""
    warns_last: bool = True
    """A run that fails says so at its very end, so `tail` cannot hide it."""


SUMMARY_WORDS = frozenset(
    b"pass passed passes passing fail failed failing failure failures ok succeeded success successful skipped "
    b"done".split()
)
"""Any output in which a runner counts or names its tests has one of these."""

FORMATS = [
    # Python
    Format(
        "pytest",
        "python",
        " passed| failed| error| skipped| deselected| xfailed|no tests ran|FAILED|ERROR|conftest|%]|collected ",
        tally=r"(?:=+ )?(?:\d+ (?:subtests )?(?:passed|failed|errors?|skipped|deselected|x(?:fail|pass)ed"
        r"|warnings?|reruns?),? )+in [\d.]+ ?s.*",
        fails=r"(?:\S+\.py )?[.sxX]*[FE][.sxXFE]* +\[ *\d+%\]$|=+ (?:FAILURES|ERRORS) =+$",
        empty=r"collected \d+ items?\n\n\S+\.py \.*\Z|(?:=+ )?no tests ran in.*|ERROR:"
        r" (?:file or directory not found|not found|usage):.*",
        broken=r"ImportError while loading conftest.*|!+ Interrupted: \d+ errors? during collection.*"
        r"|ERROR \S+\.py(?: - .*)?$",
        unfinished=r"!+ (?:KeyboardInterrupt|stopping after|_pytest\.outcomes\.Exit|xdist).*",
        names=r"(?:\[gw\d+\] \[ *\d+%\] )?(?:FAILED|ERROR) (?P<unit>[^\s:]+)::"
        r"(?P<name>[^\s\[]+(?:\[.*?\](?= - | ?$))?).*"
        r"|(?P<unit_>[^\s:]+)::(?P<name_>\S+) (?:FAILED|ERROR)\b.*",
        units=r"ERROR (\S+\.py)(?: - .*)?$",
    ),
    Format(
        "unittest",
        "python",
        "Ran |OK|FAILED (|FAIL: |NO TESTS RAN",
        tally=r"Ran \d+ tests? in [\d.]+s\n+(?:OK|FAILED|NO TESTS RAN).*",
        alone=r"OK(?: \(.*\))?",
        fails=r"FAILED \((?:failures|errors|unexpected successes)=.*",
        broken="ImportError: Failed to import test module.*",
        names=r"(?:FAIL|ERROR): (?P<name>\w+) \((?!unittest\.loader)(?P<unit>[\w.]+?)(?:\.(?P=name))?\).*",
    ),
    # JavaScript
    Format(
        "Jest",
        "js",
        'Tests:|Test Suites:|FAIL |No tests found|"numFailedTests"',
        tally=r"Tests: +(?:\d+ \w+, )*\d+ total",
        passes=r'\{(?="num)(?=.{0,200}"numFailedTestSuites":0,)(?=.{0,300}"numFailedTests":0,)'
        r'.{0,300}"numPassedTests":[1-9]\d*',
        fails=r'Test Suites: +\d+ failed.*|\{(?="num).{0,300}"numFailedTest(?:Suite)?s":[1-9]\d*',
        empty="No tests found.*",
        broken=" +● Test suite failed to run",
        names=" +● (?!Test suite failed|Console|Validation|Deprecation)(?P<name>.+)",
        units=r" ?FAIL +(?:\S+ )??(\S+\.[cm]?[jt]sx?)(?: \(.*)?$",
        passed_units=r" ?PASS +(?:\S+ )??(\S+\.[cm]?[jt]sx?)",
    ),
    Format(
        "Vitest",
        "js",
        "Tests  |Test Files| FAIL |No test files",
        tally=r" *Tests  +\d+ \w+.*\(\d+\)",
        fails=r" *Test Files +\d+ failed.*| *Errors  +\d+ errors?$",
        empty="No test files found.*",
        broken=r" *FAIL +\S+ \[ .*",
        names=r" *FAIL +(?:\|\S+\| +)?(?P<unit>\S+) > (?P<name>.+)",
        units=r" *FAIL +(\S+) \[ .*",
        passed_units=r" *✓ +(?:\|\S+\| +)?(\S+\.[cm]?[jt]sx?) +\(\d+ tests?\)",
    ),
    Format(
        "Mocha",
        "js",
        ' passing| failing|"passes": ',
        tally=r" *\d+ passing \(\d+\w+\)(?:\n *\d+ (?:pending|failing))*| *\d+ failing$",
        names=r"  \d+\) (?:.+\n {5,}+){1,8}?(?P<name>\S.*):$",
        passes=r' +"passes": [1-9]\d*,\n.*\n +"failures": 0,',
        fails=r' +"passes": \d+,\n.*\n +"failures": [1-9]\d*,',
        warning="  1 failing",
    ),
    Format(
        "node --test",
        "js",
        "# pass|# fail|ℹ pass|ℹ fail|not ok |✖ ",
        tally=r"(?:[#ℹ] (?:pass|fail|cancelled|skipped|todo) +\d+\n?)+",
        names=r" *not ok \d+ (?:- )?(?P<name>[^#\n]+)$| *✖ (?P<name_>.+) \([\d.]+ms\)$",
        warning="# fail 1",
    ),
    Format(
        "Bun",
        "js",
        " pass\n| fail\n|(fail)",
        tally=r"(?: *\d+ (?:pass|skip|todo|fail|errors?)\n){2,}",
        names=r"\(fail\) (?P<name>.+?)(?: \[[\d.]+m?s\])?$",
    ),
    Format(
        "Deno",
        "js",
        " passed ",
        tally=r"(?:ok|FAILED) \| \d+ passed.*",
        names=r"(?P<name>\S.{0,200}?) => (?P<unit>\S+?):\d+:\d+$",
    ),
    Format("Jasmine", "js", " spec", tally=r"\d+ specs?, \d+ failures?.*", names=r"\d+\) (?P<name>.+)\n  Message:"),
    Format(
        "AVA",
        "js",
        " passed| failed|✘ | uncaught ",
        tally=r"(?: +\d+ tests? (?:passed|failed|skipped)\n)+",
        broken=r" +\d+ uncaught exceptions?$",
        names=r" +✘ \[fail\]: (?P<name>.+)",
    ),
    Format(
        "Karma",
        "js",
        "Executed ",
        passes=r".{0,200}Executed [1-9]\d* of \d+.* SUCCESS.*",
        fails=r".{0,200}Executed \d+ of \d+ \(\d+ FAILED\).*",
    ),
    Format(
        "Playwright and Cypress",
        "browser",
        " passed| failed|No tests found",
        tally=r"  \d+ passed \([\d.]+m?s?\)$|  \d+ (?:failed|skipped)$",
        passes=" +✔ +All specs passed!.*",
        fails=r" +✖ +\d+ of \d+ failed.*",
        empty="Error: No tests found.*",
        names=r"  \d+\) (?:\[.+?\] › )?(?P<unit>[^\s:]+):\d+:\d+ › (?P<name>.+?)[ ─]*$",
        warning="  1 failed",
        warns_last=False,
    ),
    # Go
    Format(
        "go test",
        "go",
        'ok  |ok \t|ok\t|FAIL|.test]|signal: |no test|"Action"|DONE |matched no packages',
        tally=r"DONE (?:\d+ runs, )?\d+ tests?.* in [\d.]+s",
        passes=r"ok\s+\S+\s+(?:[\d.]+s|\(cached\))(?!.*no tests to run).*"
        r'|\{.*"Action":"pass","Package":"[^"]+","Test".*',
        fails=r'FAIL$|\{.*"Action":"fail".*|panic: test timed out.*',
        empty=r"(?:ok|\?)\s+\S+\s.*\[no test(?:s to run| files)\]|no packages to test|.*matched no packages",
        all_skipped=r"(?==== RUN)(?:=== RUN.*\n| +.*\n|--- SKIP.*\n|PASS\n|(?:ok|\?)\s.*\n)++\Z",
        broken=r"FAIL\s+\S+ \[(?:build|setup) failed\]|# \S+ \[\S+\.test\]",
        unfinished=r"=== RUN .*\n?\Z|signal: (?:interrupt|killed|terminated)",
        names=r" *--- FAIL: (?P<name>\S+).*",
        units=r"FAIL(?:\t| {2,})(\S+)\s+(?:[\d.]+s|\[\w+ failed\])",
        units_follow=True,
        passed_units=r"ok\s+(\S+)\s+(?:[\d.]+s|\(cached\))(?!.*no tests to run)",
        warning="FAIL\texample.com/pkg\t0.01s",
    ),
    # Rust
    Format(
        "cargo test",
        "rust",
        "test result:|FAILED|error: test failed|could not compile|error[E|error: doctest failed",
        tally=r"test result: (?:ok|FAILED)\..*",
        fails=r"error: (?:doc)?test failed, to rerun.*|error: \d+ targets? failed.*",
        broken=r"error: could not compile.*|error\[E\d+\].*",
        unfinished=r"running \d+ tests?\n(?:test (?!result).*\n?)*\Z",
        names=r"test (?P<name>\S+)(?: - should panic)? \.\.\. FAILED"
        r"| {4}(?P<name_>[\w:]+)(?=\n(?: {4}.*\n){0,30}\ntest result: FAILED)",
        rerun="error: .*to rerun pass `([^`]+)`",
        warning="test result: FAILED. 1 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out",
    ),
    Format(
        "cargo nextest",
        "rust",
        "Summary [",
        tally=r" *Summary \[.*\] +\d+(?:/\d+)? tests? run:.*",
        names=r" *FAIL \[.*?\] .* (?P<name>\S+)$",
    ),
    # JVM
    Format(
        "Maven Surefire",
        "jvm",
        "Tests run:|[ERROR]|No tests|Tests are skipped",
        tally=r"(?:\[\w+\] )?Tests run: \d+, +Failures: \d+(?:, \w+: \d+)*$",
        fails=r".*Tests run:.*<<< (?:FAILURE|ERROR)!.*|\[ERROR\].*There (?:are|were) test failures.*",
        empty=r"\[INFO\] (?:No tests to run|Tests are skipped).*|\[ERROR\].*No tests (?:were executed|matching).*",
        broken=r"\[ERROR\] (?:COMPILATION ERROR|Failed to execute goal.*Compilation failure).*",
        names=r"\[ERROR\] {3}(?P<name>\w+\.\w+)[: ].*",
        warning="[ERROR] Tests run: 2, Failures: 1, Errors: 0, Skipped: 0",
    ),
    Format(
        "Gradle",
        "jvm",
        "> Task :|tests completed|test completed|No tests found for|FAILED",
        tally=r"\d+ tests? completed, \d+ failed.*",
        passes=r"> Task \S*:test(?: UP-TO-DATE| FROM-CACHE)?\n(?:.*\n){0,200}?BUILD SUCCESSFUL",
        fails="> There were failing tests.*",
        empty=r"> Task \S*:test (?:NO-SOURCE|SKIPPED)|.*No tests found for given includes.*",
        broken=r"> Task \S*:compile\w* FAILED",
        names=r"(?P<name>[\w.]+ > .+?)(?:\(\))? FAILED$",
    ),
    Format(
        "sbt and JUnit",
        "jvm",
        "Tests: succeeded|Passed: Total|Failed: Total",
        tally=r"\[\w+\] (?:Tests: succeeded|(?:Passed|Failed): Total) \d+.*",
    ),
    # .NET
    Format(
        "dotnet test",
        "dotnet",
        "Passed!|Failed|Test summary:|Test Run |No test |error CS",
        tally="(?:Passed|Failed|Skipped)! +- Failed:.*|Test summary: total:.*",
        passes=r"Test Run Successful\.",
        fails=r"Test Run (?:Failed|Aborted)\.",
        empty="No test (?:matches the given|is available).*",
        broken=r".*: error CS\d+:.*",
        names=r" +Failed (?P<name>[\w.]+)(?:\(.*\))? \[.*",
        warning="Failed!  - Failed:     1, Passed:     1, Skipped:     0, Total:     2",
        warns_last=False,
    ),
    # Ruby
    Format(
        "RSpec",
        "ruby",
        " example|rspec ./",
        tally=r"\d+ examples?, \d+ failures?.*",
        broken="An error occurred while loading.*",
        names=r"rspec (?P<unit>[^\s:]+:\d+) # (?P<name>.+)",
    ),
    Format(
        "Minitest and test-unit",
        "ruby",
        " assertions, ",
        tally=r"\d+ (?:runs|tests), \d+ assertions, \d+ failures.*",
        names=r".*(?:Failure|Error):\n(?P<name>[\w:]+#\w+).*",
    ),
    # PHP
    Format(
        "PHPUnit",
        "php",
        "OK (|Tests: |No tests executed|FAILURES!|ERRORS!",
        tally=r"OK \(\d+ tests?,.*|Tests: \d+, Assertions:.*",
        fails="(?:FAILURES|ERRORS)!$",
        empty="No tests executed!",
        names=r"\d+\) (?P<name>[\w\\]+::\w+).*| ✘ (?P<name_>.+)",
    ),
    Format("Pest", "php", "Tests:  ", tally=r" +Tests:  +\d+ \w+.*"),
    # Swift and Dart
    Format(
        "XCTest and Swift Testing",
        "swift",
        "Executed |Test run with|** TEST|Test Case ",
        tally=r"[ \t]*Executed \d+ tests?, with.*?failures?(?!.*\n(?:.*\n){0,3}[ \t]*Executed)",
        passes=r".{0,3}Test run with [1-9]\d* tests?.* passed.*|\*\* TEST SUCCEEDED \*\*",
        fails=r".{0,3}Test run with \d+ tests?.* failed.*|\*\* TEST FAILED \*\*",
        names=r"Test Case '(?:-\[)?(?P<name>[\w. ]+)\]?' failed.*",
        warning="Executed 2 tests, with 1 failure (0 unexpected)",
        warns_last=False,
    ),
    Format(
        "dart test",
        "dart",
        "All tests passed!|Some tests failed",
        passes=r"\d\d:\d\d \+\d+.*: All tests passed!",
        fails=r"\d\d:\d\d \+\d+.*: Some tests failed\.",
    ),
    # Elixir
    Format(
        "ExUnit",
        "elixir",
        " failure|Compilation error|no tests to run",
        tally=r"(?:\d+ (?:doctests?|propert(?:y|ies)|tests?), )+\d+ failures?.*",
        empty="There are no tests to run",
        broken="== Compilation error.*",
        names=r" +\d+\) test (?P<name>.+) \([\w.]+\)\n +(?P<unit>\S+:\d+)",
    ),
    # C and C++
    Format(
        "CTest",
        "c",
        "% tests passed|No tests were found|***|The following tests FAILED|Errors while running CTest",
        tally=r"\d+% tests passed(?:, \d+ tests? failed)? out of \d+",
        fails="The following tests FAILED:|Errors while running CTest",
        empty="No (?:tests were|test configuration file) found.*",
        names=r"[ \t]*\d+ - (?P<name>\S+) \((?:Failed|Timeout|SEGFAULT|Subprocess aborted|Not Run)\).*",
    ),
    Format(
        "Meson",
        "c",
        "Fail: ",
        tally=r"Ok: +\d+ *\n(?:(?:Expected Fail|Fail|Unexpected Pass|Skipped|Timeout): +\d+ *\n)+",
        fails=r"(?:Fail|Unexpected Pass|Timeout): +[1-9]\d* *$",
        names=r" *\d+/\d+ (?:\S+:)?(?P<name>\S+) +(?:FAIL|TIMEOUT|ERROR) .*",
    ),
    Format(
        "GoogleTest, Catch2, doctest and Automake",
        "c",
        "[  PASSED  ]|[  FAILED  ]|All tests passed (|test cases:|# FAIL:",
        tally=r"(?:\[doctest\] )?test cases: +\d+ \|.*",
        passes=r"\[  PASSED  \] [1-9]\d* tests?.*|All tests passed \(\d+ assertions?.*"
        r"|# PASS: +[1-9]\d*$",
        fails=r"\[  FAILED  \] \d+ tests?.*|# (?:FAIL|ERROR): +[1-9]\d* *$",
        empty=r"\[  PASSED  \] 0 tests.*",
        names=r"\[  FAILED  \] (?P<name>[A-Za-z_][\w/]*\.[\w/]+).*",
        warning="[  FAILED  ] 1 test, listed below:",
    ),
    # Any language
    Format(
        "prove",
        "tap",
        "Files=",
        tally=r"Files=\d+, Tests=\d+(?=.*\nResult: PASS)|\S+ +\(Wstat: .* Tests: \d+ Failed: [1-9]\d*\)",
        fails="Result: FAIL$",
        names="# +Failed test '(?P<name>.+)'",
    ),
    Format(
        "TAP",
        "tap",
        "1..|ok 1|Result: ",
        fallback=True,
        passes=r"Result: PASS$|ok \d+ (?!.*# (?i:skip)).*",
        fails="Result: FAIL$",
        empty=r"1\.\.0.*|Result: NOTESTS",
        names=r"not ok \d+ (?:- )?(?P<name>[^#\n]+)$",
        warning="not ok 1",
        warns_last=False,
    ),
    Format(
        "a project's own harness, pre-commit, and compilers",
        "",
        "assed|ailed|rror|FAIL|Exception|ERROR|E   |✕",
        fallback=True,
        tally=r"(?i:\W{0,9}(?:(?:tests?|test results?|results?|summary|total): +)?"
        r"(?:\d+ (?:tests?|checks?)(?: run)?[,:] )?"
        r"(?:\d+ (?:tests? |checks? )?(?:passed[,;] \d+ (?:tests? )?failed"
        r"|failed[,;] \d+ (?:tests? )?passed)|passed: \d+[,;]? +failed: \d+).*)",
        passes=r"(?i:(?:pytest|jest|vitest|(?:go|cargo|npm|unit|run)[- ]tests?|tests?)\.{5,}Passed)$",
        fails=r"FAIL(?:ED)?: .*|AssertionError\b.*|E {3,}\S.*| +✕ .+|[1-9]\d* failed$|\S.{0,200} \.\.\. (?:FAI"
        r"L|ERROR)$",
        units=r"(?i:(?:pytest|jest|vitest|(?:go|cargo|npm|unit|run)[- ]tests?|tests?)()\.{5,}Failed)$",
        broken=r"\S+:\d+:\d+: (?:fatal )?error:.*|\S+ ?(?::|-) ?error TS\d+.*|PHP (?:Fatal|Parse) error:.*"
        r"|.{0,200}?\b(?:Syntax|Indentation|Import|ModuleNotFound|Load|Compile)Error\b."
        r"*|.{0,200}ERR_MODULE_NOT_FOUND.*",
    ),
]
