"""Which steps of a command are test runs, builds, linters or looks at CI."""

import re
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from watchbill.grade.evidence.paths import is_test, name_of, nature, resolve
from watchbill.grade.evidence.records import CheckKind
from watchbill.grade.evidence.scope import EVERY_EXTRA, Scope, address, read_scope
from watchbill.grade.evidence.shell.arguments import Arguments, split
from watchbill.grade.evidence.shell.steps import Step
from watchbill.grade.evidence.tables import tasks as task_names
from watchbill.grade.evidence.tables.tools import ANY_RUNNER, TOOLS, Tool
from watchbill.grade.patterns import lazy
from watchbill.grade.patterns import words as listed

Standing = Literal["runner", "named", "likely", "possible", "no"]
"""Why a step would be a test run: it is a test runner; it is a task named `test`; its name suggests
tests, and it counts if it reports anything; it is any other task, and counts if it shows a runner."""

MAX_WORD = 1000

_INTERPRETERS = listed("python node tsx ts-node ruby php perl bash sh zsh elixir")
_SCRIPT_OPTIONS = "-W -X -I -r --import --require --loader"
_INLINE_OPTIONS = "-c -e -n -p -pi -pe --eval"
_QUOTED_WORD = lazy(r'"([^"]*)"', r"'([^']*)'", r"(\S+)")
_SPECIAL = frozenset(" \t\n|&;()$*^")
_RUBY_FILE = replace(TOOLS["rails"][0], operands="goals", verb="")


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
        for tool in TOOLS.get(name, ()):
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
    named = [(name_of(script[0]).removesuffix(".js"), script[1:])] if script else []
    return [(step.program, step.argv[1:]), *named]


def _arguments(tool: Tool, words: list[str], step: Step) -> Arguments | None:
    """The arguments without the subcommand, or None if this is another use of the program."""
    if added := step.env.get("PYTEST_ADDOPTS"):
        words = _words(added) + words
    given = split([word[:MAX_WORD] for word in words], tool.takes_values)
    given.operands = [word for word in given.operands if not word.startswith("+")]  # `cargo +nightly`
    if tool.needs and not given.has(tool.needs):
        return None
    for verb in map(str.split, tool.verb.split("|")):
        if given.operands[: len(verb)] == verb:
            return Arguments(given.options, given.operands[len(verb) :])
    return None


def _of_tool(tool: Tool, given: Arguments, step: Step, cwd: str, project: str) -> Invocation | None:
    if given.has(f"--help -h --version {tool.idle}"):
        return None
    cwd = resolve(given.last(tool.folder), cwd, project)
    tasks = _take_tasks(tool, given)
    scope = read_scope(tool, given, cwd, project)
    if tool.kind == "task" and (forwarded := _forwarded(tool, tasks, step)):
        scope, tasks = read_scope(ANY_RUNNER, split(forwarded, ANY_RUNNER.takes_values), cwd, project), tasks[:1]
    if step.part:
        scope = replace(scope, parts=(*scope.parts, step.part))
    found = Invocation(_command(step), "no", None, scope, tool.family, given.has(tool.fixes), given.has(tool.forgives))
    if given.has(tool.builds) or scope.names == ("^$",) or (scope.names and given.has("-bench")):
        return replace(found, otherwise="build")
    if tool.kind == "task":
        found = _of_tasks(found, tasks)
        optional = found.standing == "named" and given.has("--if-present")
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
    if tool.tests_by_default and all("=" in word for word in given.operands):
        return [name for name in given.values(tool.parts) if task_names.BESIDE_TESTS.search(name)] or ["test"]
    return given.operands + given.values("--target")


def _forwarded(tool: Tool, tasks: list[str], step: Step) -> list[str]:
    """The options that a task gives its runner: `just test -k one`, `make test ARGS="-k one"`."""
    after = (
        step.argv[step.argv.index(tasks[0]) + 1 :]
        if tasks and tasks[0] in step.argv and "=" not in tasks[0]
        else step.argv[1:]
    )
    settings = [word.partition("=")[2] for word in after if "=" in word and task_names.OPTIONS.match(word)]
    words = _words(" ".join(settings)) or (after if tool.forwards and tasks else [])
    return words if any(word[:1] == "-" for word in words) else []


def _words(text: str) -> list[str]:
    return ["".join(word) for word in _QUOTED_WORD.findall(text[:MAX_WORD])]


def _of_tasks(found: Invocation, tasks: list[str]) -> Invocation:
    settings = [task for task in tasks if "=" in task and task_names.SELECTING.match(task)]
    tasks = [task for task in tasks if "=" not in task] or [""]
    kinds = (kind for kind, pattern in task_names.KINDS.items() if any(map(pattern.search, tasks)))
    fixes = found.fixes or any(map(task_names.EDITING.search, tasks))
    found = replace(found, standing="possible", otherwise=next(kinds, None), fixes=fixes)
    if all(map(task_names.TESTLESS.match, tasks)):
        return replace(found, standing="no")
    standings: dict[Standing, re.Pattern[str]] = {"named": task_names.TEST, "likely": task_names.TESTLIKE}
    for standing, pattern in standings.items():
        if named := next(filter(None, map(pattern.fullmatch, tasks)), None):
            labels = [label.strip(":") for label in named.groups() if label]
            return replace(found, standing=standing, scope=_narrowed(found.scope, labels + settings))
    return replace(found, scope=_narrowed(found.scope, ["all"] if "ci" in tasks else []))


def _narrowed(scope: Scope, labels: list[str]) -> Scope:
    """`test:unit` runs a part of what `test` runs, `test:e2e` something that it leaves out, `test:all` everything."""
    if {"all", "ci", "full"} & set(labels):
        return replace(scope, extras=(EVERY_EXTRA,))
    parts = tuple(label for label in labels if label not in task_names.WHOLE_VARIANTS)
    extras = tuple(extra for extra in task_names.EXTRAS if any(extra in part.lower() for part in parts))
    return replace(scope, parts=scope.parts + parts, extras=scope.extras + extras)


def _of_script(step: Step, cwd: str, project: str) -> Invocation | None:
    """A program of the project's own. Its options are read as those of the runner that it most likely wraps."""
    words = script_of(step)
    if step.program == "python" and "test.main(" in (step.stdin or " ".join(step.argv)):
        words = ["-"]
    if not words:
        return None
    tool = _RUBY_FILE if step.program == "ruby" else ANY_RUNNER
    given = _arguments(tool, words[1:], step)
    if given is None or given.has(f"--help -h {tool.idle}"):
        return None
    path = resolve(words[0], cwd, project)
    name = name_of(path)
    found = Invocation(_command(step), "no", None, read_scope(tool, given, cwd, project))
    if task_names.TEST_SCRIPT.fullmatch(name):
        return replace(found, standing="named")
    if nature(path, project) == "scratch":
        return replace(found, fixes=bool(task_names.EDITING.search(name.partition(".")[0])))
    if is_test(name):
        return replace(found, standing="likely", scope=replace(found.scope, targets=(address(path, cwd),)))
    dispatches = name.removesuffix(".sh") in task_names.DISPATCHERS
    return _of_tasks(found, [name.partition(".")[0], *(given.operands[:1] if dispatches else ())])


def _command(step: Step) -> str:
    return " ".join(word if _SPECIAL.isdisjoint(word) else f"'{word}'" for word in step.written)
