"""Which steps of a command are test runs, builds, linters or looks at CI."""

import re
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from watchbill.grade.evidence import tables
from watchbill.grade.evidence.paths import is_test, nature, resolve
from watchbill.grade.evidence.records import CheckKind
from watchbill.grade.evidence.scope import EVERY_EXTRA, Scope, address, read_scope
from watchbill.grade.evidence.shell.arguments import Arguments, split
from watchbill.grade.evidence.shell.steps import Step
from watchbill.grade.evidence.tables import Patterns, Tool

Standing = Literal["runner", "named", "likely", "possible", "no"]
"""Why a step would be a test run: it is a test runner; it is a task named `test`; its name suggests
tests, and it counts if it reports anything; it is any other task, and counts if it shows a runner."""

MAX_WORD = 1000

_EDITS = Patterns("editors")
_INTERPRETERS = frozenset(["python", "node", "tsx", "ts-node", "ruby", "php", "perl", "bash", "sh", "zsh", "elixir"])
_SCRIPT_OPTIONS = ("-W", "-X", "-I", "-r", "--import", "--require", "--loader")
_INLINE_OPTIONS = ("-c", "-e", "-n", "-p", "-pi", "-pe", "--eval")
_TEST_SCRIPT = r"(?:run[-_]?)?(?:all[-_])?tests?(?:\.(?:ba)?sh)?|test_\w+|\w+_tests?"
_TEST_TASK = r"(?:(?P<module>[\w:/.-]*)[:/])??(?:tests?|spec)(?::(?P<variant>.+))?"
_TESTLIKE_TASK = r"(?i)tests?[-_]?(?P<variant>.+)|(?P<variant_>.+?)[-_:]?tests?|(?P<variant__>e2e|unit|integration)"
_TASK_KINDS: dict[CheckKind, str] = {
    "lint": r"lint|check|vet|clippy|types?\b|mypy|tsc|ruff",
    "build": r"build|compile|^(?:package|install|assemble|verify|all|)$",
}
_TESTLESS_TASK = r"(?:lint|fmt|format|vet|type-?check|check-types|clean)\b"
_WHOLE_VARIANTS = frozenset(("run", "watch", "cov", "coverage", "verbose", "once", "race"))


class Invocation(Struct, frozen=True):
    """A step that is a check, or may turn out to be one."""

    command: str
    standing: Standing
    otherwise: CheckKind | None
    """What it is if it is no test run."""
    scope: Scope
    family: str = ""
    fixes: bool = False
    forgives: bool = False
    """Its status says nothing of its tests."""

    @property
    def expected_kind(self) -> CheckKind | None:
        """What it is by its name alone."""
        return "test" if self.standing in ("runner", "named", "likely") else self.otherwise


def recognise(step: Step, cwd: str, project: str) -> Invocation | None:
    for name, words in _readings(step):
        for tool in tables.tools().get(name, ()):
            if (given := _arguments(tool, words, step)) is not None:
                return _of_tool(tool, given, step, cwd, project)
    return _of_script(step, cwd, project)


def script_of(step: Step) -> list[str]:
    """The file that a step runs, with its arguments. Empty for a program from the PATH, or an inline script."""
    if step.program not in _INTERPRETERS:
        return step.argv if "/" in step.argv[0] else []
    given = split(step.argv[1:], _SCRIPT_OPTIONS, options_first=True)
    return [] if given.has(_INLINE_OPTIONS) or given.operands[:1] == ["-"] else given.operands


def _readings(step: Step) -> list[tuple[str, list[str]]]:
    """The program, then what an interpreter is given: `python manage.py test`, `node .bin/jest`."""
    script = script_of(step) if step.program in _INTERPRETERS else []
    named = [(script[0].rpartition("/")[2].removesuffix(".js"), script[1:])] if script else []
    return [(step.program, step.argv[1:]), *named]


def _arguments(tool: Tool, words: list[str], step: Step) -> Arguments | None:
    """The arguments without the subcommand, or None if this is another use of the program."""
    valued = tool.valued + tool.folder + tool.paths + tool.names + tool.excludes
    valued += tuple(option for option in tool.parts + tool.marks + tool.extras if option not in tables.SWITCHES)
    added = ["".join(word) for word in re.findall(r""""([^"]*)"|'([^']*)'|(\S+)""", step.env.get("PYTEST_ADDOPTS", ""))]
    given = split([word[:MAX_WORD] for word in added + words], valued)
    given.operands = [word for word in given.operands if not word.startswith("+")]  # `cargo +nightly`
    verb = re.match(rf"(?:{tool.verb})(?: |$|(?<!.))", " ".join(given.operands))
    if verb is None or (tool.needs and not given.has(tool.needs)):
        return None
    given.operands = given.operands[len(verb[0].split()) :]
    return given


def _of_tool(tool: Tool, given: Arguments, step: Step, cwd: str, project: str) -> Invocation | None:
    if given.has(("--help", "-h", "--version", *tool.idle)):
        return None
    cwd = resolve("".join(given.values(tool.folder)[-1:]), cwd, project)
    tasks = _take_tasks(tool, given)
    scope = read_scope(tool, given, cwd, project)
    if step.part:
        scope = replace(scope, parts=(*scope.parts, step.part))
    found = Invocation(_command(step), "no", None, scope, tool.family, given.has(tool.fixes), given.has(tool.forgives))
    if given.has(tool.builds) or scope.names == ("^$",):
        return replace(found, otherwise="build")
    if tool.kind == "task":
        found = _of_tasks(found, tasks)
        optional = found.standing == "named" and given.has(("--if-present",))
        return replace(found, standing="likely") if optional else found
    if tool.kind == "test":
        return replace(found, standing="runner")
    return found if tool.kind == "other" else replace(found, otherwise=tool.kind)


def _take_tasks(tool: Tool, given: Arguments) -> list[str]:
    if tool.kind != "task":
        return []
    if tool.operands == "patterns":
        tasks, given.operands = given.operands[:1], given.operands[1:]
        given.operands = [word for word in given.operands if word != "run"]  # Vitest's own subcommand
        return ["test"] if tasks == ["t"] else tasks
    return given.operands + given.values(("--target",))


def _of_tasks(found: Invocation, tasks: list[str]) -> Invocation:
    settings = [task for task in tasks if re.match(r"\w*(?:ARGS|TESTS?|FILTER|PKGS?|RUN|FILES?)=", task)]
    tasks = [task for task in tasks if "=" not in task] or [""]
    kinds = (kind for kind, pattern in _TASK_KINDS.items() if any(re.search(pattern, task) for task in tasks))
    fixes = found.fixes or any(_EDITS.task.search(task) for task in tasks)
    found = replace(found, standing="possible", otherwise=next(kinds, None), fixes=fixes)
    if all(re.match(_TESTLESS_TASK, task) for task in tasks):
        return replace(found, standing="no")
    standings: dict[Standing, str] = {"named": _TEST_TASK, "likely": _TESTLIKE_TASK}
    for standing, pattern in standings.items():
        if named := next(filter(None, (re.fullmatch(pattern, task) for task in tasks)), None):
            labels = [label.strip(":") for label in named.groups() if label]
            return replace(found, standing=standing, scope=_narrowed(found.scope, labels + settings))
    return replace(found, scope=_narrowed(found.scope, ["all"] if "ci" in tasks else []))


def _narrowed(scope: Scope, labels: list[str]) -> Scope:
    """`test:unit` runs a part of what `test` runs, `test:e2e` something that it leaves out, `test:all` everything."""
    if {"all", "ci", "full"} & set(labels):
        return replace(scope, extras=(EVERY_EXTRA,))
    parts = tuple(label for label in labels if label not in _WHOLE_VARIANTS)
    extras = tuple(re.findall(r"e2e|integration|acceptance|smoke|browser", " ".join(parts).lower()))
    return replace(scope, parts=scope.parts + parts, extras=scope.extras + extras)


def _of_script(step: Step, cwd: str, project: str) -> Invocation | None:
    """A program of the project's own. Its options are read as those of the runner that it most likely wraps."""
    words = script_of(step)
    if step.program == "python" and re.search(r"(?:pytest|unittest)\.main\(", step.stdin or " ".join(step.argv)):
        words = ["-"]
    if not words:
        return None
    tool = replace(tables.tools()["rails" if step.program == "ruby" else "pytest"][0], operands="goals", verb="")
    given = _arguments(tool, words[1:], step)
    if given is None or given.has(("--help", "-h", *tool.idle)):
        return None
    path = resolve(words[0], cwd, project)
    name = path.rpartition("/")[2]
    found = Invocation(_command(step), "no", None, read_scope(tool, given, cwd, project))
    if re.fullmatch(_TEST_SCRIPT, name):
        return replace(found, standing="named")
    if nature(path, project) == "scratch":
        return replace(found, fixes=bool(_EDITS.task.search(name.partition(".")[0])))
    if is_test(name):
        return replace(found, standing="likely", scope=replace(found.scope, targets=(address(path, cwd),)))
    dispatches = re.fullmatch(r"setup\.py|(?:run|dev|do|x|build|make|ci|tasks?)(?:\.sh)?", name)
    return _of_tasks(found, [name.partition(".")[0], *(given.operands[:1] if dispatches else ())])


def _command(step: Step) -> str:
    return " ".join(f"'{word}'" if re.search(r"[\s|&;()$*^]", word) else word for word in step.written)
