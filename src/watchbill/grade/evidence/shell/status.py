"""How each step of a command ended, as far as its exit status and its echoes show."""

import re

from msgspec import Struct

from watchbill.grade.evidence.shell.flow import Flow
from watchbill.grade.evidence.shell.steps import Step, Witness

# These say so when they fail, so without a complaint of theirs the blame lies elsewhere.
_OUTSPOKEN = {
    "cd", "pushd", "popd", "echo", "printf", "export", "source", ".", ":", "true", "sleep", "mkdir", "touch", "chmod",
    "cp", "mv", "rm", "ln", "cat", "sed", "tee", "head", "tail", "sort", "wc", "pwd", "ls", "date", "unset", "clear",
    "perl", "tr", "cut",
}  # fmt: skip


class Blame(Struct):
    """A failure that was shown for several steps at once."""

    code: int
    suspects: list[int]
    """One of these failed."""
    chain: tuple[int, ...]
    """Of these, none runs after one has failed."""


class Statuses(Struct):
    codes: dict[int, int]
    """By step, the statuses that are known."""
    blames: list[Blame]

    def acquit(self, reached: int) -> None:
        """The command got as far as this step, so the suspects before it succeeded."""
        for blame in self.blames:
            if blame.suspects and blame.suspects[-1] >= reached:
                self.codes.update({number: 0 for number in blame.chain if number < reached})
                blame.suspects = [number for number in blame.suspects if number >= reached]


def statuses(flow: Flow, exit_code: int | None, output: str) -> Statuses:
    found = Statuses({}, [])
    codes = _codes(flow, exit_code, output)
    for witness, code in codes:
        if code == 0:
            found.codes.update(dict.fromkeys(witness.bearers.proven, 0))
    for witness, code in codes:
        if code:
            suspects = [number for number in witness.bearers.suspects if number not in found.codes]
            suspects = [number for number in suspects if _may_have_failed(flow.steps[number], output)]
            if len(suspects) == 1:
                found.codes[suspects[0]] = code
            found.blames.append(Blame(code, suspects, witness.bearers.proven))
    return found


def _codes(flow: Flow, exit_code: int | None, output: str) -> list[tuple[Witness, int | None]]:
    """What each witness shows. Those with the same wording take its occurrences in turn."""
    witnesses = flow.witnesses
    codes = [(witnesses[0], exit_code)]
    for line in dict.fromkeys(witness.line for witness in witnesses[1:]):
        same = [witness for witness in witnesses[1:] if witness.line == line]
        if same[0].shows == "code":
            shown = [int(code[:9]) for code in re.findall(line, output, re.M)]
            if len(same) == 1 and shown:
                shown = [max(shown) if line[0] != "^" else shown[-1]]  # a loop echoes once a round
            codes += zip(same, shown[-len(same) :], strict=True) if len(shown) >= len(same) else []
        elif sum(step.echoed.strip() == line for step in flow.steps) == 1:
            codes.append((same[0], _announced(same[0], exit_code, output)))
    return codes


def _announced(witness: Witness, exit_code: int | None, output: str) -> int | None:
    """An echo that is missing proves nothing, unless it tells of failure and the command ran to its end."""
    if f"\n{witness.line}\n" in f"\n{output}\n":
        return int(witness.shows == "failure")
    return 0 if witness.shows == "failure" and exit_code == 0 and witness.certain else None


def _may_have_failed(step: Step, output: str) -> bool:
    if step.program == "git" and step.argv[1:2] in (["add"], ["status"], ["stash"]):
        return "fatal: " in output
    return step.program not in _OUTSPOKEN or f"{step.program}:" in output
