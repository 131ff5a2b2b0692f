"""The steps of a shell command, where each one's output goes, and what would show its exit status."""

import posixpath
import re
from collections.abc import Iterator
from itertools import count, pairwise
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from watchbill.grade.evidence.shell.expansion import KNOWN_VALUES, Expander, fields, has_status
from watchbill.grade.evidence.shell.steps import Bearers, Step, Witness
from watchbill.grade.evidence.shell.syntax import Token, Unit, parse
from watchbill.grade.evidence.shell.trees import MAX_PARSED, UnreadableError
from watchbill.grade.evidence.shell.wrappers import program_name, unwrap

MAX_STEPS = 2000
_MAX_STAGES = 50
_MAX_ROUNDS = 8
_MAX_VALUE = 4096
_SHELLS = frozenset(("bash", "sh", "zsh", "dash", "ksh"))
_WANTS_FAILURE = {"-eq": False, "=": False, "==": False, "-ne": True, "!=": True}


class _Shell(Struct):
    """What a subshell copies."""

    cwd: str = "."
    previous: str = "."
    errexit: bool = False
    pipefail: bool = False
    variables: dict[str, str] = field(default_factory=lambda: dict(KNOWN_VALUES))


class Flow:
    def __init__(self, command: str) -> None:
        self.steps: list[Step] = []
        self.witnesses: list[Witness] = []
        self._words = Expander()
        self._functions: dict[str, list[Token]] = {}
        self._shell = _Shell()
        self._background = Bearers()
        self._trapped = False
        self._units = count(1)
        self._allowance = 4 * MAX_PARSED
        bearers = self._sequence(self._parse(command), outermost=True)
        self.witnesses.insert(0, Witness("exit", Bearers() if self._trapped else bearers))

    def _parse(self, script: str) -> list[Token]:
        """The scripts given to `bash -c` and `eval` share one allowance of the parser's time."""
        self._allowance -= min(len(script), MAX_PARSED)
        if self._allowance < 0:
            raise UnreadableError
        return parse(script)

    def _sequence(self, tokens: list[Token], *, outermost: bool = False) -> Bearers:
        fatal = last = Bearers()
        for chain, end in _cut(tokens, (";", "&")):
            start, last = len(self.steps), self._chain(chain, outermost and end != "&")
            if end == "&":
                self._background, last = last, Bearers()
                self._mark(start, optional=False)  # its silence tells nothing
            elif self._shell.errexit and "||" not in chain:
                # `set -e` spares all of an && list but its last command.
                fatal += Bearers(() if "&&" in chain else last.proven, last.suspects)
            elif self._gives_up(chain[-1]) and "||" in chain:
                fatal += last
            self._words.last = last
            if isinstance(first := chain[0], Unit) and first.words[:1] == ["exit"]:
                break
        return fatal + last

    def _mark(self, start: int, *, optional: bool) -> None:
        for step in self.steps[start:]:
            step.optional = optional

    def _chain(self, tokens: list[Token], certain: bool) -> Bearers:
        so_far, operator = Bearers(), "&&"
        for place, (pipeline, following) in enumerate(_cut(tokens, ("&&", "||"))):
            start = len(self.steps)
            bearers = self._pipeline(pipeline)
            if place:
                self._mark(start, optional=True)
            self._announce("success" if operator == "&&" else "failure", so_far, start, certain and len(pipeline) == 1)
            if operator == "&&":
                so_far += bearers
            elif not self._gives_up(pipeline[-1]):
                so_far = Bearers((), bearers.suspects)
            self._words.last, operator = so_far, following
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
        if step and bearers.suspects and not step.stdout and (line := step.echoed.strip()) and not has_status(line):
            self.witnesses.append(Witness(shows, bearers, line, certain and "$" not in line))

    def _pipeline(self, tokens: list[Token]) -> Bearers:
        stages: list[Bearers] = []
        first = len(self.steps)
        if len(tokens) > 2 * _MAX_STAGES:
            raise UnreadableError
        for unit in tokens:
            if isinstance(unit, Unit):
                start = len(self.steps)
                stages.append(self._unit(unit))
                if first < start < len(self.steps):
                    self._connect(self.steps[first:start], self.steps[-1])
        self._words.stages = stages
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
        if next(self._units) > MAX_STEPS:
            raise UnreadableError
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
            bearers = self._loop(unit) if unit.shape == "loop" else self._sequence(unit.body)
        for step in self.steps[start:] if unit.redirects else ():
            self._redirect(unit, step)
        return bearers

    def _loop(self, unit: Unit) -> Bearers:
        """Each of the first few values of a `for` gets its round. Only the last round's status is passed on."""
        variable, *values = unit.words or [""]
        bearers = Bearers()
        for value in [self._expand(value) for value in values[:_MAX_ROUNDS] if "$(" not in value] or [f"${variable}"]:
            self._shell.variables[variable] = value[:_MAX_VALUE]
            bearers += self._sequence(unit.body)
        return bearers if any(map(self._gives_up, unit.body)) else Bearers((), bearers.suspects)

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
        if compared := self._compared():
            condition, negated = compared[0], negated != compared[1]
        passed_on = Bearers()
        for number, (branch, _) in enumerate(branches):
            start, on_success = len(self.steps), negated == bool(number)
            passed_on += Bearers((), self._sequence(branch).suspects)
            self._mark(start, optional=True)
            if len(branches) <= 2:
                self._announce("success" if on_success else "failure", condition, start)
        return passed_on

    def _compared(self) -> tuple[Bearers, bool] | None:
        """If the latest step compares a status with 0: whose it is, and whether it wants a failure."""
        match self.steps[-1].argv if self.steps else None:
            case ["test", word, operator, "0"] if operator in _WANTS_FAILURE and (whose := self._words.status_in(word)):
                return whose, _WANTS_FAILURE[operator]
        return None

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

    def _simple(self, unit: Unit) -> Bearers:
        env = {name: self._expand(value)[:_MAX_VALUE] for name, value in unit.assignments.items()}
        words = [self._expand(word) for word in unit.words]
        inner = self._subshell(unit.body) if unit.body else Bearers()
        if not words:
            self._shell.variables.update(env)
            if not unit.redirects:
                return inner
        call = unwrap(fields(unit.words, words) or [":"], env)
        program, arguments = program_name(call.argv[0]) if call.argv else ":", call.argv[1:]
        if (bearers := self._builtin(program, arguments, unit)) is not None:
            return bearers
        cwd = _join(self._shell.cwd, call.folder) if call.folder else self._shell.cwd
        step = Step(program, call.argv or [":"], words, call.env, cwd, call.part, call.fed, unit.stdin)
        self.steps.append(step)
        if has_status(line := step.echoed):
            self.witnesses += self._words.witnesses_in(line)
        if (compared := self._compared()) and not compared[1]:
            return compared[0]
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
            return (self._words.status_in(joined) or Bearers()) if arguments else self._words.last
        elif program == "trap":
            self._trapped |= "exit 0" in joined
        elif program == "wait" and arguments:
            return self._background
        elif program in self._functions:
            shell.variables.update({"@": joined, **{str(place): word for place, word in enumerate(arguments, 1)}})
            body = self._functions.pop(program)  # so that recursion ends
            bearers, self._functions[program] = self._sequence(body), body
            return bearers
        elif program == "eval":
            return self._sequence(self._parse(joined))
        elif program in _SHELLS and (script := _script(arguments, unit.stdin)):
            errexit = any(re.fullmatch(r"-[a-z]*e[a-z]*", word) for word in arguments)
            return self._subshell(self._parse(script), errexit=errexit, pipefail="pipefail" in arguments)
        return None

    def _expand(self, word: str) -> str:
        return self._words.expand(word, self._shell.variables)


def _cut(tokens: list[Token], separators: tuple[str, ...]) -> Iterator[tuple[list[Token], str]]:
    """Each run of tokens, with the separator that ends it."""
    run: list[Token] = []
    for token in [*tokens, separators[0]]:
        if not (isinstance(token, str) and token in separators):
            run.append(token)
        elif run:
            yield run, token
            run = []


def _script(arguments: list[str], stdin: str | None) -> str | None:
    """The shell code that `bash` is given with `-c`, or on its input."""
    if "-n" in arguments:
        return None
    for option, following in pairwise(arguments):
        if re.fullmatch(r"-[a-z]*c[a-z]*", option):
            return following
    return stdin if all(word.startswith("-") or word == "pipefail" for word in arguments) else None


def _join(folder: str, path: str) -> str:
    return path if path.startswith(("~", "$")) else posixpath.join(folder, path)
