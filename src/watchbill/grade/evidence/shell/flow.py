"""The steps of a shell command, where each one's output goes, and what would show its exit status."""

import posixpath
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from watchbill.grade.evidence.paths import PROJECT
from watchbill.grade.evidence.shell.steps import Bearers, Step, Witness
from watchbill.grade.evidence.shell.syntax import LITERAL_DOLLAR, Token, Unit, parse
from watchbill.grade.evidence.shell.wrappers import program_name, unwrap

STATUS = "\ue001"
"""Brackets the number of a `Bearers` in `Flow._statuses`, where a word expands to an exit status."""

MAX_STEPS = 2000
"""A command with more, like one nested too deeply, raises `RecursionError`."""

_MAX_VALUE = 4096
_SHELLS = frozenset(("bash", "sh", "zsh", "dash", "ksh"))
_EXPANSION = (
    r"\$\{?(?:PIPESTATUS|pipestatus)(?:\[(?P<stage>[\d@*])\])?\}?|\$\{?(?P<name>\w+|[?@])\}?|\$\((?P<run>[^()]*)\)"
)
_VARIABLE = r"\$\{?[\w@]+\}?"
_KNOWN_VALUES = {"HOME": "~", "PWD": ".", "TMPDIR": "/tmp", "CLAUDE_PROJECT_DIR": PROJECT}
_KNOWN_OUTPUTS = {"pwd": ".", "mktemp": "/tmp/mktemp", "git rev-parse --show-toplevel": PROJECT}


class _Shell(Struct):
    """What a subshell copies."""

    cwd: str = "."
    previous: str = "."
    errexit: bool = False
    pipefail: bool = False
    variables: dict[str, str] = field(default_factory=lambda: dict(_KNOWN_VALUES))


class Flow:
    def __init__(self, command: str) -> None:
        self.steps: list[Step] = []
        self.witnesses: list[Witness] = []
        self._statuses: dict[str, Bearers] = {}
        self._functions: dict[str, list[Token]] = {}
        self._shell = _Shell()
        self._last = self._background = Bearers()
        self._stages: list[Bearers] = []
        self.witnesses.insert(0, Witness("exit", self._sequence(parse(command), outermost=True)))

    def _sequence(self, tokens: list[Token], *, outermost: bool = False) -> Bearers:
        fatal = last = Bearers()
        for chain, end in _cut(tokens, (";", "&")):
            # `set -e` spares all of an && list but its last command.
            last = self._chain(chain, outermost and end != "&")
            if end == "&":
                self._background, last = last, Bearers()
            elif self._shell.errexit and "||" not in chain:
                fatal += Bearers(() if "&&" in chain else last.proven, last.suspects)
            elif self._gives_up(chain[-1]) and "||" in chain:
                fatal += last
            self._last = last
        return fatal + last

    def _chain(self, tokens: list[Token], certain: bool) -> Bearers:
        so_far, operator = Bearers(), "&&"
        for pipeline, following in _cut(tokens, ("&&", "||")):
            start = len(self.steps)
            bearers = self._pipeline(pipeline)
            self._announce("success" if operator == "&&" else "failure", so_far, start, certain and len(pipeline) == 1)
            if operator == "&&":
                so_far += bearers
            elif not self._gives_up(pipeline[-1]):
                so_far = Bearers((), bearers.suspects)
            self._last, operator = so_far, following
        return so_far

    def _gives_up(self, token: Token) -> bool:
        """Whether this is `exit 1`, `false` or a block that ends so: a failure before it is passed on."""
        if isinstance(token, str):
            return False
        if token.shape == "group":
            return any(self._gives_up(inner) for inner in token.body)
        return token.words[:1] in (["exit"], ["false"]) and token.words[1:] != ["0"]

    def _announce(
        self, shows: Literal["success", "failure"], bearers: Bearers, start: int, certain: bool = False
    ) -> None:
        """Note a line that is echoed only on that outcome."""
        step = self.steps[start] if start < len(self.steps) else None
        if step and bearers.suspects and not step.stdout and (line := step.echoed.strip()) and STATUS not in line:
            self.witnesses.append(Witness(shows, bearers, line, certain and "$" not in line))

    def _pipeline(self, tokens: list[Token]) -> Bearers:
        stages: list[Bearers] = []
        first = len(self.steps)
        for unit in tokens:
            if isinstance(unit, Unit):
                start = len(self.steps)
                stages.append(self._unit(unit))
                if first < start < len(self.steps):
                    self._connect(self.steps[first:start], self.steps[-1])
        self._stages = stages
        if tokens[0] == "!" or not stages:
            return Bearers()
        return sum(stages, Bearers()) if self._shell.pipefail else stages[-1]

    @staticmethod
    def _connect(upstream: list[Step], step: Step) -> None:
        step.source = upstream[-1]
        for earlier in upstream:
            if not earlier.stdout:
                earlier.filters += step.pipeline
                earlier.stdout = step.stdout

    def _unit(self, unit: Unit) -> Bearers:
        start = len(self.steps)
        if unit.shape == "simple":
            bearers = self._simple(unit)
            start = start if unit.words[:1] and unit.words[0] in _SHELLS else max(start, len(self.steps) - 1)
        elif unit.shape == "function":
            self._functions[unit.words[0]], bearers = unit.body, Bearers()
        elif unit.shape == "subshell":
            bearers = self._subshell(unit.body)
        elif unit.shape == "if":
            bearers = self._if(unit.body)
        else:
            self._shell.variables.update(self._assignments(unit))
            bearers = self._sequence(unit.body)
            if unit.shape == "loop" and not any(self._gives_up(token) for token in unit.body):
                bearers = Bearers((), bearers.suspects)  # only the last round's status is passed on
        for step in self.steps[start:] if unit.redirects else ():
            self._redirect(unit, step)
        return bearers

    def _subshell(self, tokens: list[Token], **options: bool) -> Bearers:
        outer = self._shell
        self._shell = replace(outer, variables=dict(outer.variables), **options)
        bearers = self._sequence(tokens)
        self._shell = outer
        return bearers

    def _if(self, tokens: list[Token]) -> Bearers:
        (test, _), *branches = list(_cut(tokens, ("then", "else"))) or [([], "")]
        errexit = self._shell.errexit
        self._shell.errexit, negated = False, test[:1] == ["!"]
        condition = self._sequence(test[negated:])
        self._shell.errexit = errexit
        if status := re.fullmatch(rf"test {STATUS}(\d+){STATUS} (-eq|==?|-ne|!=) 0", self._latest()):
            condition, negated = self._saved(status[1]), negated != (status[2] in ("-ne", "!="))
        passed_on = Bearers()
        for number, (branch, _) in enumerate(branches):
            start, on_success = len(self.steps), negated == bool(number)
            passed_on += Bearers((), self._sequence(branch).suspects)
            if len(branches) <= 2:
                self._announce("success" if on_success else "failure", condition, start)
        return passed_on

    def _latest(self) -> str:
        return " ".join(self.steps[-1].argv) if self.steps else ""

    def _redirect(self, unit: Unit, step: Step) -> None:
        for redirect in unit.redirects:
            target = self._expand(redirect.target)
            if ">" not in redirect.operator or target in ("2", "/dev/stderr", "/dev/stdout"):
                continue
            if redirect.descriptor == "2":
                step.stderr_shown = target == "1" and not step.stdout
            elif not step.stdout:
                step.stdout, step.appends = target, ">>" in redirect.operator
                step.stderr_shown &= not redirect.operator.startswith("&")

    def _assignments(self, unit: Unit) -> dict[str, str]:
        return {name: self._expand(value)[:_MAX_VALUE] for name, value in unit.assignments.items()}

    def _simple(self, unit: Unit) -> Bearers:
        env, words = self._assignments(unit), [self._expand(word) for word in unit.words]
        inner = self._subshell(unit.body) if unit.body else Bearers()
        if len(self.steps) > MAX_STEPS:
            raise RecursionError
        if not words:
            self._shell.variables.update(env)
            if not unit.redirects:
                return inner
        call = unwrap(_fields(unit.words, words) or [":"], env)
        program, arguments = program_name(call.argv[0]) if call.argv else ":", call.argv[1:]
        if (bearers := self._builtin(program, arguments, unit)) is not None:
            return bearers
        cwd = _join(self._shell.cwd, call.folder) if call.folder else self._shell.cwd
        step = Step(program, call.argv or [":"], words, call.env, cwd, call.part, call.fed, unit.stdin)
        self.steps.append(step)
        if STATUS in (line := step.echoed):
            self._show_codes(line)
        return Bearers((len(self.steps) - 1,), (len(self.steps) - 1,))

    def _builtin(self, program: str, arguments: list[str], unit: Unit) -> Bearers | None:
        """Follow what moves the shell or runs more shell; None for any other program."""
        shell, joined = self._shell, " ".join(arguments)
        if program in ("cd", "pushd", "popd"):
            target = next((word for word in arguments if word == "-" or word[:1] != "-"), "~")
            back = program == "popd" or target == "-"
            shell.cwd, shell.previous = shell.previous if back else _join(shell.cwd, target), shell.cwd
        elif program == "set":
            for sign, letters, name in re.findall(r"([-+])(\w+)(?: (\w+))?", joined):
                shell.errexit = sign == "-" if "e" in letters or name == "errexit" else shell.errexit
                shell.pipefail = sign == "-" if name == "pipefail" else shell.pipefail
            return Bearers()
        elif program == "exit":
            saved = re.fullmatch(rf"{STATUS}(\d+){STATUS}", joined)
            return self._saved(saved[1]) if saved else Bearers() if arguments else self._last
        elif program == "wait" and arguments:
            return self._background
        elif program in self._functions:
            shell.variables.update({"@": joined, **{str(place): word for place, word in enumerate(arguments, 1)}})
            body = self._functions.pop(program)  # so that recursion ends
            bearers, self._functions[program] = self._sequence(body), body
            return bearers
        elif program == "eval":
            return self._sequence(parse(joined))
        elif program in _SHELLS and (script := _script(arguments, unit.stdin)):
            errexit = any(re.fullmatch(r"-[a-z]*e[a-z]*", word) for word in arguments)
            return self._subshell(parse(script), errexit=errexit, pipefail="pipefail" in arguments)
        return None

    def _show_codes(self, line: str) -> None:
        """Note an echo such as `exit: $?`."""
        line = next(part for part in line.split("\n") if STATUS in part).strip()
        pieces = line.split(STATUS)
        for shown in range(1, len(pieces), 2):
            parts = [
                re.sub(r"\\\$\S+", ".*", re.escape(piece)) if index % 2 == 0 else r"(\d+)" if index == shown else r"\d+"
                for index, piece in enumerate(pieces)
            ]
            pattern = ("" if pieces[0] else "^") + "".join(parts) + r"(?: \d+)*$"
            self.witnesses.append(Witness("code", self._saved(pieces[shown]), pattern))

    def _saved(self, number: str) -> Bearers:
        return self._statuses.get(number, Bearers())

    def _expand(self, word: str) -> str:
        if "$" in word:
            word = re.sub(_EXPANSION, self._value, word)
        return word.replace(LITERAL_DOLLAR, "$")

    def _value(self, found: re.Match[str]) -> str:
        if (run := found["run"]) is not None:
            return next((value for known, value in _KNOWN_OUTPUTS.items() if run.startswith(known)), found[0])
        if found["name"] not in (None, "?"):
            return self._shell.variables.get(found["name"], found[0])
        stage = int(found["stage"]) if (found["stage"] or "").isdigit() else 0
        stage -= "pipestatus" in found[0] and stage > 0  # zsh counts from 1
        number = str(len(self._statuses))
        self._statuses[number] = self._last if found["name"] else sum(self._stages[stage : stage + 1], Bearers())
        return f"{STATUS}{number}{STATUS}"


def _cut(tokens: list[Token], separators: tuple[str, ...]) -> Iterator[tuple[list[Token], str]]:
    """Each run of tokens, with the separator that ends it."""
    run: list[Token] = []
    for token in [*tokens, separators[0]]:
        if not (isinstance(token, str) and token in separators):
            run.append(token)
        elif run:
            yield run, token
            run = []


def _fields(written: list[str], expanded: list[str]) -> list[str]:
    """A word that is one variable, as in `$RUNNER $FLAGS`, may stand for several."""
    pairs = zip(written, expanded, strict=True)
    return [
        part
        for word, value in pairs
        for part in (value.split() if word[:1] == "$" and re.fullmatch(_VARIABLE, word) else [value])
    ]


def _script(arguments: list[str], stdin: str | None) -> str | None:
    """The shell code that `bash` is given with `-c`, or on its input."""
    for option, following in pairwise(arguments):
        if re.fullmatch(r"-[a-z]*c[a-z]*", option):
            return following
    return stdin if all(word.startswith("-") or word == "pipefail" for word in arguments) else None


def _join(folder: str, path: str) -> str:
    return path if path.startswith(("~", "$")) else posixpath.join(folder, path)
