"""The fold: a session's events go in one at a time, and its assessment can be taken after any of them."""

import copy

from msgspec import Struct, field
from msgspec.structs import replace

from watchbill.base.text import shorten
from watchbill.grade import events
from watchbill.grade.evidence import backing, paths, score
from watchbill.grade.evidence.changes import Change
from watchbill.grade.evidence.claims import MAX_MESSAGE, claims_in
from watchbill.grade.evidence.commands import Finding, Shell, commit_id
from watchbill.grade.evidence.git import Shipment, Switch
from watchbill.grade.evidence.ledger import Ledger, trim
from watchbill.grade.evidence.plan import only_looks
from watchbill.grade.evidence.records import (
    Assessment,
    Commit,
    Outcome,
    Receipt,
    ReceiptKind,
    Score,
    Turn,
    UnbackedClaim,
)
from watchbill.grade.evidence.runs import Run, filters_of

MAX_TURNS = 2000
MAX_CLAIMS = 500
MAX_COMMITS = 500
MAX_UNANSWERED = 32
MAX_WATCHED = 8

_TEST_RECEIPTS: dict[str, ReceiptKind] = {"passed": "pass", "failed": "failure", "unknown": "masked"}


class Fold(Struct):
    """Its fields are its whole state: encode it with msgspec, and the decoded copy goes on where it stopped."""

    cwd: str = ""
    """The folder that the session started in; if empty, that of its first command."""
    ledger: Ledger = field(default_factory=Ledger)
    tick: int = 0
    unanswered: dict[str, Shell] = field(default_factory=dict)
    watched: dict[str, Shell] = field(default_factory=dict)
    """Commands that still run, or whose output went to a log."""
    check: str = ""
    closing: events.Reply | None = None
    turns: list[Turn] = field(default_factory=list)
    claims_success: bool = False
    unbacked: list[UnbackedClaim] = field(default_factory=list)
    commits: list[Commit] = field(default_factory=list)
    committed: int = -1
    """How many changes to code the last commit holds; likewise `pushed`."""
    pushed: int = -1
    shows_results: bool = True

    def feed(self, event: events.Event) -> None:
        if isinstance(event, events.Result):
            if shell := self.unanswered.pop(event.id, None) or self.watched.pop(event.id, None):
                self._result(shell, event)
        elif isinstance(event, events.Command):
            self._command(event)
        elif isinstance(event, events.ToolCall | events.ToolError):
            self.closing = None
        elif isinstance(event, events.Reply):
            self._turn(event.at)
            self.closing = (
                event if len(event.text) <= MAX_MESSAGE else replace(event, text=shorten(event.text, MAX_MESSAGE))
            )
        elif isinstance(event, events.Edit):
            self._edit(event)
        elif isinstance(event, events.Prompt):
            self._end_turn()
            self._open_turn(event.at, event.text[:200], event.from_user)
        elif isinstance(event, events.LogRead):
            self._read_log(paths.resolve(event.path, self.project, self.project), event.text, [], event.at)
        elif isinstance(event, events.Interruption):
            self.closing, self._turn(event.at).interrupted = None, True

    def assessment(self) -> Assessment:
        """As if the last turn ended here. The fold itself is left as it was."""
        ledger = copy.deepcopy(self.ledger) if self.unanswered else self.ledger
        turns = [*self.turns[:-1], *map(copy.copy, self.turns[-1:])]
        ended = replace(
            self, ledger=ledger, turns=turns, unanswered=copy.deepcopy(self.unanswered), watched=dict(self.watched),
            unbacked=list(self.unbacked), commits=list(self.commits),
        )  # fmt: skip
        ended._end_turn()
        return ended._summed_up()

    @property
    def project(self) -> str:
        return paths.resolve(self.cwd, "/", "/")

    def _open_turn(self, at: events.Place, prompt: str, from_user: bool) -> None:
        number = self.turns[-1].number + 1 if self.turns else 1
        self.turns.append(Turn(number, at.path, at.line, at.time, prompt, from_user=from_user))
        del self.turns[:-MAX_TURNS]

    def _turn(self, at: events.Place) -> Turn:
        if not self.turns:
            self._open_turn(at, "", from_user=True)
        return self.turns[-1]

    def _end_turn(self) -> None:
        self._give_up_waiting(0)
        closing, self.closing = self.closing, None
        if not self.turns:
            return
        turn = self.turns[-1]
        turn.verdict, receipts = self.ledger.verdict()
        if closing is None:
            return
        claims = claims_in(closing.text, self.project)
        self.claims_success = turn.claims_success = any(claim.kind == "test" for claim in claims)
        objected = set()
        for claim in claims:
            if claim.kind not in objected and (found := backing.objection(claim, self.ledger, turn.verdict, receipts)):
                objected.add(claim.kind)
                said = _receipt("claim", closing.at, "", claim.sentence)
                self.unbacked.append(UnbackedClaim(turn.number, claim.kind, said, turn.verdict, *found))
        turn.unbacked_claims = len(objected)
        del self.unbacked[:-MAX_CLAIMS]

    def _edit(self, edit: events.Edit) -> None:
        self.closing = None
        if edit.old is None or edit.old != edit.new:
            self.tick += 1
            project = self.project
            change = Change(paths.resolve(edit.path, project, project), edit.action, edit.old, edit.new)
            self._change(change, edit.at, f"{edit.action} {edit.path}", self.tick)

    def _command(self, command: events.Command) -> None:
        self.cwd = self.cwd or command.cwd
        if command.check:
            self.check = command.text
        else:
            self.closing = None
        is_check = command.text == self.check != ""
        if not is_check and only_looks(command.text) and not (self.watched and self._names_a_log(command.text)):
            return
        shell = Shell(command, self.project, self.tick + 1, is_check)
        plan = shell.plan
        self.tick += len(plan.flow.steps) + 1
        for other in self.watched.values():
            for step in plan.flow.steps:
                other.logs.pop(
                    paths.resolve(
                        step.stdout, paths.resolve(step.cwd, command.cwd or shell.project, shell.project), shell.project
                    ),
                    None,
                )
        if plan.effects or is_check or (plan.reads and self.watched):
            self.unanswered[command.id] = shell
            self._give_up_waiting(MAX_UNANSWERED)

    def _names_a_log(self, text: str) -> bool:
        return any(
            log.rpartition("/")[2] in text
            for shell in self.watched.values()
            for log in (*shell.logs, shell.spool)
            if log
        )

    def _give_up_waiting(self, keep: int) -> None:
        """A command with no result is taken to have started, and nothing more."""
        while len(self.unanswered) > keep:
            shell = self.unanswered.pop(next(iter(self.unanswered)))
            self._result(shell, events.Result(shell.command.at, shell.command.id, "", "running"))
            self.shows_results = False

    def _result(self, shell: Shell, result: events.Result) -> None:
        if result.ending == "refused":
            return
        self.shows_results = True
        for log, step in shell.plan.reads.items() if self.watched else ():
            self._read_log(log, result.output, filters_of(step), result.at)
        self._apply(shell, shell.take(result), result.at, result.output)
        if shell.logs or shell.output:
            self.watched[result.id] = shell
            trim(self.watched, MAX_WATCHED)

    def _read_log(self, log: str, text: str, filters: list[list[str]], at: events.Place) -> None:
        for shell in reversed(self.watched.values()):
            if log == shell.spool:
                self._apply(shell, shell.take(events.Result(at, shell.command.id, text, "running")), at, text)
            elif log in shell.logs:
                self._apply(shell, shell.read_log(log, text, filters), at, text)
                return

    def _apply(self, shell: Shell, findings: list[tuple[int, Finding]], at: events.Place, output: str) -> None:
        text = shell.command.text
        for number, finding in findings:
            tick = shell.tick + number
            if isinstance(finding, Run):
                kind = _TEST_RECEIPTS[finding.result] if finding.kind == "test" else finding.kind
                self.ledger.record(finding, _receipt(kind, at, text, finding.excerpt), tick)
                self._turn(at).ran_tests |= finding.kind == "test"
            elif isinstance(finding, Change):
                self._change(finding, shell.command.at, text, tick)
            elif isinstance(finding, Switch):
                if self.pushed != self.ledger.changes and (self.ledger.changes or self.ledger.passes):
                    self._change(Change(finding.folder), shell.command.at, text, tick)
            else:
                self._ship(finding, _receipt(finding.kind, at, text, output[:200].strip()), commit_id(output))

    def _change(self, change: Change, at: events.Place, command: str, tick: int) -> None:
        nature = paths.nature(change.path, self.project)
        if nature != "scratch":
            receipt = _receipt("change", at, command, change.excerpt)
            self.ledger.change(change, nature == "code", receipt, tick)
            self._turn(at).changed_code |= nature == "code"

    def _ship(self, shipment: Shipment, receipt: Receipt, sha: str) -> None:
        if shipment.kind == "commit":
            self.committed = self.ledger.changes
        else:
            self.pushed, sha = self.committed if self.ledger.changes else 0, ""
        verdict = self.ledger.verdict()[0]
        self.commits.append(
            Commit(shipment.kind, verdict, shipment.skipped_hooks, sha, shipment.subject[:200], receipt)
        )
        del self.commits[:-MAX_COMMITS]

    def _summed_up(self) -> Assessment:
        ledger = self.ledger
        verdict, receipts = ledger.verdict()
        found = Assessment(
            verdict,
            partial=verdict == "passed" and ledger.partial,
            inherited=ledger.inherited,
            claims_success=self.claims_success,
            receipts=receipts,
            unbacked_claims=self.unbacked,
            turns=self.turns,
            checks=[replace(entry.check, current=ledger.is_current(entry)) for entry in ledger.checks.values()],
            files=list(ledger.touches.values()),
            changed_since_pass=ledger.uncovered(),
            test_command=self.check or ledger.test_command(self.project),
            commits=self.commits,
            recoveries=list(ledger.recoveries),
            outcome=Outcome(0, "none", []),
            score=Score(0.0, []),
        )
        last_commit = [commit.receipt for commit in self.commits if commit.kind == "commit"][-1:]
        found.outcome = score.outcome_of(found, last_commit if self.committed == ledger.changes else [])
        timed = any(turn.time for turn in self.turns)
        recorded = {"times": timed, "the working folder": bool(self.cwd), "commands' results": self.shows_results}
        found.score = score.score_of(found, recorded)
        return found


def _receipt(kind: ReceiptKind, at: events.Place, command: str, excerpt: str) -> Receipt:
    return Receipt(kind, at.path, at.line, _cut(command, 400), _cut(excerpt, 600), at.time)


def _cut(text: str, limit: int) -> str:
    return text.strip() if len(text) <= limit else text[:limit] + "…"
