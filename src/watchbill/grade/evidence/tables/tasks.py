"""What the name of a task or of a project's own script says about it."""

import re

from watchbill.grade.evidence.records import CheckKind
from watchbill.grade.patterns import lazy, words

# Their groups say which part of the tests is run.
TEST = lazy(r"(?:([\w:/.-]*)[:/])??(?:tests?|spec)(?::(.+))?")
TESTLIKE = lazy(r"(?i)tests?[-_]?(.+)", r"(.+?)[-_:]?tests?", r"(e2e|unit|integration)")
WHOLE_VARIANTS = words("run watch cov coverage verbose once race")
"""`test:cov` runs the same tests as `test`."""
EXTRAS = ("e2e", "integration", "acceptance", "smoke", "browser")
"""Kinds of test that a plain `test` leaves out."""
OPTIONS = lazy(r"\w*(?:ARGS|OPTS|FLAGS)=")
SELECTING = lazy(r"\w*(?:ARGS|TESTS?|FILTER|PKGS?|RUN|FILES?)=")

TEST_SCRIPT = lazy(r"(?:run[-_]?)?(?:all[-_])?tests?(?:\.(?:ba)?sh)?", r"test_\w+", r"\w+_tests?")
DISPATCHERS = words("setup.py run dev do x build make ci task tasks")
"""Scripts whose first operand is a task."""

KINDS: dict[CheckKind, re.Pattern[str]] = {
    "lint": lazy(r"lint|check|vet|clippy|types?\b|mypy|tsc|ruff"),
    "build": lazy(r"build|compile|^(?:package|install|assemble|verify|all|)$"),
}
BESIDE_TESTS = lazy("lint|type|mypy|ruff|flake8|format|style|docs|build|package|publish|release|pre-commit|check")
"""Environments of tox and nox that are for something else."""
TESTLESS = lazy(r"(?:lint|fmt|format|vet|type-?check|check-types|clean)\b")
EDITING = lazy(
    r"(?:^|lint.|check.)fix$",
    r"^(?:codemod|codegen|(?:patch|rename|refactor|bump|(?:re)?gen(?:erate)?)$)",
    r"^(?:fix|patch|rename|replace|refactor|rewrite|apply|bump|(?:re)?gen(?:erate)?|set|add|insert|inject|remove"
    r"|strip|update|upgrade|convert|sync|migrate)[-_:]"
    r"(?!.*(?:docs?|report|cov|readme|changelog|format|fmt|db|database|env|hooks))",
)
