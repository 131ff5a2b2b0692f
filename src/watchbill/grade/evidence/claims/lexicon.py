"""The words that matter in a closing message, by class. A `_` joins the words of a phrase."""

import re

from watchbill.grade.patterns import lazy

CLASSES = {
    # Checks. A quoted command has the class of what it runs, and a test's name is a `test`.
    "test": "test tests subtest subtests doctest doctests suite suites spec specs test_suite test_suites test_case "
    "test_cases test_run test_runs test_result test_results test_file test_files test_status runner pytest unittest "
    "jest vitest mocha rspec minitest ctest phpunit junit exunit nextest tox nox bats playwright cypress go_test "
    "make_check",
    "build": "build builds compilation",
    "lint": "lint lints linter linters linting typecheck typechecks typechecking type-check type-checks type_check "
    "type_checks type_checking type_checker mypy pyright ruff eslint clippy rubocop vet tsc",
    "ci": "ci ci_check ci_checks ci_tests ci_build ci_run ci_job ci_jobs ci_pipeline github_actions pr_checks",
    # Subjects that may stand for any check.
    "all": "all both each every everything things everything_else all_of_them both_of_them whole_thing",
    "unit": "case cases example examples package packages check checks assertion assertions scenario scenarios rest "
    "others ones the_one what_remains file files",
    "run": "run runs running",
    "rerun": "rerun reruns re-run rerunning re-running retested re-tested retesting",
    "it": "it they them these those",
    "work": "fix fixes change changes patch implementation refactor refactoring solution code feature work behaviour "
    "behavior",
    # Good news. `flawless` is what "no failures" is rewritten to.
    "pass": "pass passes passing succeed succeeds succeeded gets_through got_through",
    "passed": "passed",
    "green": "green",
    "flawless": "",
    "good": "ok okay good clean cleanly fine success successful successfully happy healthy ✅ ✓ ✔ 🟢 checks_out "
    "go_through goes_through went_through holds_up",
    "works": "works working hold holds behaves correct",
    "compiles": "compiles",
    "verified": "verified tested validated",
    "confirmed": "confirmed checked double-checked",
    "confirms": "confirm confirms prove proves validate validates verify verifies",
    "verification": "verification validation",
    "fixed": "fixed resolved gone implemented",
    # Bad news.
    "fail": "fail fails failing red hang hangs still_hits crashes times_out time_out errors_out ❌",
    "failed": "failed errored crashed timed_out",
    "failure": "failure failures",
    "broken": "broken break broke breaks regressed",
    "trouble": "error errors issue issues problem problems regressions complaint complaints hitch",
    "exit": "exit exits exited return returns returned exit_code exit_status with_code status",
    # Denials, and moods in which nothing is asserted.
    "not": "not never cannot unable neither far_from yet_to",
    "zero": "no none nothing zero 0 no_longer not_a_single not_one",
    "without": "without",
    "can": "can ca could",
    "wish": "should ought would 'd will 'll wo might may must need needs want wants goal expect expects expecting "
    "hope hoping hopefully luck likely probably presumably assume assuming assumed believe think suspect guess "
    "confident sure ensure how whether let_me working_on try trying interrupted killed expected_output "
    "expected_result supposed",
    "if": "if once unless provided as_long_as as_soon_as",
    "when": "when whenever where",
    "part": "some most mostly half almost nearly few partly partially barely hardly",
    "only": "only",
    "except": "except apart_from other_than aside_from all_but",
    "told": "said claim claims claimed according mention mentions mentioned told per wrote",
    "says": "say says report reports reported states notes",
    "someone": "you user readme doc docs message comment description ticket agent subagent colleague he she who",
    "before": "before previously earlier originally initially prior until at_first at_the_start used_to "
    "when_i_started when_i_began on_main on_master",
    "hollow": "vacuously structurally syntactically for_the_wrong by_accident in_theory",
    "order": "please next todo plan step steps",
    "lasting": "pre-existing preexisting unrelated remaining known already",
    # Words that join a subject to its news.
    "be": "is are 's 're am be been remain remains stay stays stayed",
    "was": "was were had",
    "have": "has have 've do does did",
    "light": "look looks looking looked continue continues left collected done complete completes completed finish "
    "finishes finished end ends ended come comes came go goes went turn turns turned show shows showed print prints "
    "printed give gives gave get gets got result results back through out managed able",
    "ran": "ran reran re-ran executed when_i_ran when_i_reran",
    "now": "now again this_time any_more anymore any_longer",
    "still": "still",
    "adverb": "also too just any more else overall here there yet end_to_end end-to-end across_the_board as_expected "
    "as_intended as_well ready in_a_row times twice can_confirm happy_to_report made_sure before_and_after "
    "before_committing before_pushing",
    # The rest of the grammar.
    "self": "i we",
    "the": "the this my our its their your",
    "a": "a an",
    "number": "one two three four five six seven eight nine ten",
    "whole": "full whole entire",
    "new": "new added regression",
    "kind": "unit integration e2e last latest final existing other old relevant related affected targeted focused "
    "local single same",
    "in": "in on for under across from of at",
    "after": "after afterwards then second retry",
    "with": "with by via using against",
    "to": "to into over",
    "and": "and plus &",
    "likewise": "so_do so_does so_did so_is so_are as_do as_does as_did as_is as_are along_with as_well_as",
    "that": "that which",
    "because": "because",
    "since": "since",
    "edited": "changed edited modified",
    "covers": "cover covers covering assert asserts asserting checking verifying ensures guard guards adds",
    "manual": "manually by_hand browser curl reading inspecting inspection visually repl script empirically",
    "comma": ",",
    "colon": ": → |",
    "open": "(",
    "but": "but so although though however ; — –",
    "other": "test_helper test_helpers test_data test_code test_fixture test_fixtures clean_up happy_path pass_rate "
    "working_tree first_pass second_pass pass_through passes_through fail_fast fails_fast",
    # These are told by their shape.
    "total": "",
    "quoted": "",
    "command": "",
    "mark": "",
}
"""`other` also takes every word that is not listed."""

SETS = {
    "subject": "test build lint ci",
    "loose": "all unit run rerun it quoted",
    "firm": "pass passed green flawless",
    "modifier": "the all whole new kind number total",
    "link": "be was have light ran run rerun says exit confirmed now still adverb after number total all and with in "
    "to comma colon open mark",
}
"""Names for several classes, to be used inside brackets."""

TAGS = {name: chr(0xA1 + number) for number, name in enumerate(CLASSES)}
"""One character for each class, with no meaning in a regular expression."""


def rule(*alternatives: str) -> re.Pattern[str]:
    """A regular expression over a sentence's tags, written with the names of classes. Spaces mean nothing."""
    return lazy(*alternatives, spell=_spelled)


def _spelled(notation: str) -> str:
    return re.sub("[a-z]+", lambda name: tags(name[0]), notation).replace(" ", "")


def tags(names: str) -> str:
    return "".join(tags(SETS[name]) if name in SETS else TAGS[name] for name in names.split())
