"""What a shell command would mean for the evidence, read once from its text."""

from functools import lru_cache

from msgspec import Struct

from watchbill.grade.evidence.changes import Change, changes_of
from watchbill.grade.evidence.checks import Invocation, recognise, script_of
from watchbill.grade.evidence.git import Shipment, Switch, read_git
from watchbill.grade.evidence.paths import nature, resolve
from watchbill.grade.evidence.scope import Scope
from watchbill.grade.evidence.shell.flow import Flow
from watchbill.grade.evidence.shell.steps import Step
from watchbill.grade.evidence.shell.trees import UnreadableError
from watchbill.grade.patterns import lazy, words

_READERS = words("cat tail head grep egrep rg sed awk less more bat nl tac")


class Execution(Struct, frozen=True):
    """A script is run. If the session wrote it, its text tells what it changes."""

    script: str
    cwd: str


Effect = Invocation | Change | Shipment | Switch | Execution

# Most commands only look around. This tells them without the parser: each of their pieces starts with a
# program that changes nothing, and outside quotes there is no redirect to a file, substitution or subshell.
_LOOKS_AROUND = lazy(
    r"""(?xs)(?:\s*+(?:
        (?:cd|ls|cat|head|tail|grep|rg|nl|wc|echo|printf|pwd|uniq|cut|tr|which|ps|jq|diff|stat|file|tree|sleep
          |sort(?!\ -o)|true|mkdir|chmod|date|gofmt\ -w(?![^|;&]*\ -r)|go\ (?:version|list|doc|env)
          |sed\ -n(?!\ -i)|find(?![^|;&]*\ -(?:exec|delete))|gh\ (?:api|issue|pr\ (?!check)\w+)
          |git\ (?:--no-pager\ )?(?:add|status|diff|log|show|branch|rev-parse|ls-files|grep|blame|remote|fetch)
        )(?![\w.-])
        (?:[^'"\\$`()<>|;&\n2]++|2>&1|2>/dev/null|2|'[^']*+'|"(?:[^"\\$`]++|\\.|\$(?!\())*+"|\\.|\$(?!\())*+
        |\#[^\n]*+
    )(?:[|;&\n]++|\Z))++\s*+"""
)


class Plan(Struct, frozen=True):
    flow: Flow
    effects: list[tuple[int, Effect]]
    """Each with the number of its step."""
    reads: dict[str, Step]
    """By file, the step that prints it."""
    logs: dict[int, list[str]]
    """By step, the files that a check's output goes to."""
    outputs: set[str]
    """Every file that some output goes to."""


def hides_status(script: str, cwd: str, project: str) -> bool:
    """Whether a shell script runs tests, and can succeed although they fail."""
    plan = plan_of(script, cwd, project)
    tests = {at for at, check in plan.effects if isinstance(check, Invocation) and check.expected_kind == "test"}
    return not tests.issubset(plan.flow.witnesses[0].bearers.proven)


def only_looks(command: str) -> bool:
    return _LOOKS_AROUND.fullmatch(command) is not None


@lru_cache(maxsize=256)
def plan_of(command: str, start: str, project: str) -> Plan:
    try:
        flow = Flow(command)
    except (UnreadableError, RecursionError):
        return Plan(Flow(""), [(0, Change(start))], {}, {}, set())  # it may have done anything
    plan = Plan(flow, [], {}, {}, set())
    for number, step in enumerate(flow.steps):
        cwd = resolve(step.cwd, start, project)
        tees = [word for argv in step.filters if argv[0] == "tee" for word in argv[1:] if word[:1] != "-"]
        outputs = [resolve(file, cwd, project) for file in (step.stdout, *tees) if file not in ("", "/dev/null")]
        plan.outputs.update(outputs)
        if step.program in _READERS and not step.stdout:
            plan.reads.update({resolve(word, cwd, project): step for word in step.argv[1:] if _is_file(word)})
        for effect in _effects(step, cwd, project):
            if isinstance(effect, Change | Execution) or nature(_folder(effect, cwd), project) != "scratch":
                plan.effects.append((number, effect))
                if isinstance(effect, Invocation):
                    plan.logs[number] = outputs
    return plan


def _is_file(word: str) -> bool:
    return word[:1] != "-" and not word.isdigit() and " " not in word


def _effects(step: Step, cwd: str, project: str) -> list[Effect]:
    effects: list[Effect] = [*changes_of(step, cwd, project)]
    if script := script_of(step):
        effects.append(Execution(resolve(script[0], cwd, project), cwd))
    if step.program == "git":
        effects += read_git(step, cwd, project)
        if effects and isinstance(effects[-1], Shipment):  # its hooks may run the tests
            hook = Invocation(f"git {effects[-1].kind}", "possible", None, Scope(cwd, cwd, (cwd,)))
            effects.insert(-1, hook)
    elif step.argv[:3] == ["gh", "pr", "checkout"]:
        effects.append(Switch(cwd))
    elif invocation := recognise(step, cwd, project):
        if invocation.fixes:
            effects.append(Change(invocation.scope.cwd, rough=True))
        if invocation.standing != "no" or invocation.otherwise:
            effects.append(invocation)
    return effects


def _folder(effect: Effect, cwd: str) -> str:
    return effect.scope.root if isinstance(effect, Invocation) else cwd
