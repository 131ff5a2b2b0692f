"""Takes a session's edits and commands into its ledger, and keeps its commits."""

from msgspec import Struct, field
from msgspec.structs import replace

from watchbill.base.text import shorten
from watchbill.grade.events import Command, Edit, Place, Result
from watchbill.grade.evidence import paths
from watchbill.grade.evidence.changes import Change, written_by
from watchbill.grade.evidence.checks import Invocation
from watchbill.grade.evidence.commands import Findings, Shell
from watchbill.grade.evidence.git import Shipment
from watchbill.grade.evidence.ledger import Ledger, trim
from watchbill.grade.evidence.plan import Execution, hides_status, only_looks, plan_of
from watchbill.grade.evidence.records import CheckKind, CheckResult, Commit, Receipt, ReceiptKind
from watchbill.grade.evidence.results import Run
from watchbill.grade.evidence.tables import messages

MAX_COMMITS = 500
MAX_UNANSWERED = 32
MAX_WATCHED = 8
MAX_SCRIPTS = 4
MAX_SCRIPT = 6000

_TEST_RECEIPTS: dict[CheckResult, ReceiptKind] = {"passed": "pass", "failed": "failure", "unknown": "masked"}


class Work(Struct):
    project: str = "/"
    """The folder that the session started in."""
    ledger: Ledger = field(default_factory=Ledger)
    tick: int = 0
    test_runs: int = 0
    unanswered: dict[str, Shell] = field(default_factory=dict)
    watched: dict[str, Shell] = field(default_factory=dict)
    """Commands that still run, or whose output went to a log."""
    scripts: dict[str, str] = field(default_factory=dict)
    """The text of the last scripts that the session wrote, which may be run to edit the code."""
    check: str = ""
    """The command that the user named as the check."""
    commits: list[Commit] = field(default_factory=list)
    committed: int = -1
    """How many changes to code the last commit holds; likewise `pushed`."""
    pushed: int = -1
    shows_results: bool = True

    def edit(self, edit: Edit) -> None:
        if edit.old is None or edit.old != edit.new:
            self.tick += 1
            change = Change(paths.resolve(edit.path, self.project, self.project), edit.action, edit.old, edit.new)
            self._change(change, edit.at, f"{edit.action} {edit.path}", self.tick)

    def start(self, command: Command) -> None:
        self.check = command.text if command.check else self.check
        is_check = bool(self.check) and command.text == self.check
        if not is_check and only_looks(command.text) and not (self.watched and self._names_a_log(command.text)):
            return
        shell = Shell(command, self.project, self.tick + 1, is_check)
        plan = shell.plan
        self.tick += len(plan.flow.steps) + 1
        for other in self.watched.values():
            for overwritten in other.logs.keys() & plan.outputs:
                del other.logs[overwritten]
        if plan.effects or is_check or (plan.reads and self.watched):
            self.unanswered[command.id] = shell
            self.stop_waiting(MAX_UNANSWERED)

    def finish(self, result: Result) -> None:
        shell = self.unanswered.pop(result.id, None) or self.watched.pop(result.id, None)
        if shell and result.ending != "refused":
            self.shows_results = True
            self._take(shell, result)

    def stop_waiting(self, keep: int = 0) -> None:
        """A command with no result is taken to have started, and nothing more."""
        while len(self.unanswered) > keep:
            shell = self.unanswered.pop(next(iter(self.unanswered)))
            self._take(shell, Result(shell.command.at, shell.command.id, "", "running"))
            self.shows_results = False

    def read_log(self, path: str, text: str, filters: list[list[str]], at: Place) -> None:
        for shell in reversed(self.watched.values()):
            if path == shell.spool:
                return self._apply(shell, shell.take(Result(at, shell.command.id, text, "running")), at, text)
            if path in shell.logs:
                return self._apply(shell, shell.read_log(path, text, filters), at, text)
        return None

    def checks_in(self, command: str) -> list[tuple[CheckKind, Invocation]]:
        """The checks of a command that a message quotes. Each is what it turned out to be, if it ran."""
        effects = [] if only_looks(command) else plan_of(command, self.project, self.project).effects
        checks = (effect for _, effect in effects if isinstance(effect, Invocation))
        return [(kind, check) for check in checks if (kind := self.ledger.kind_of(check)) and kind != "ci"]

    @property
    def last_commit(self) -> list[Receipt]:
        """The commit that holds the last change, if there is one."""
        commits = [commit.receipt for commit in self.commits if commit.kind == "commit"]
        return commits[-1:] if self.committed == self.ledger.changes else []

    def _names_a_log(self, text: str) -> bool:
        logs = (log for shell in self.watched.values() for log in (*shell.logs, shell.spool) if log)
        return any(log.rpartition("/")[2] in text for log in logs)

    def _take(self, shell: Shell, result: Result) -> None:
        plan = shell.plan
        if self.watched and not plan.logs:  # else the output is also that of the checks in this command
            for path, reader in plan.reads.items():
                self.read_log(path, result.output, reader.pipeline, result.at)
        self._apply(shell, shell.take(result), result.at, result.output)
        if shell.logs or (shell.output and (plan.effects or shell.is_check)):
            self.watched[result.id] = shell
            trim(self.watched, MAX_WATCHED)

    def _apply(self, shell: Shell, findings: Findings, at: Place, output: str) -> None:
        text = shell.command.text
        for number, finding in findings:
            tick = shell.tick + number
            if isinstance(finding, Run):
                if self._rests_on_a_false_status(finding, number, shell):
                    finding.result = "unknown"
                kind = _TEST_RECEIPTS[finding.result] if finding.kind == "test" else finding.kind
                self.ledger.record(finding, receipt(kind, at, text, finding.excerpt), tick)
                self.test_runs += finding.kind == "test"
            elif isinstance(finding, Change):
                self._change(finding, shell.command.at, text, tick)
            elif isinstance(finding, Execution):
                for change in self._changes_by(finding):
                    self._change(change, shell.command.at, text, tick)
            elif isinstance(finding, Shipment):
                self._ship(finding, receipt(finding.kind, at, text, output[:200]), output)
            elif self._leaves_work_behind():
                self._change(Change(finding.folder), shell.command.at, text, tick)

    def _rests_on_a_false_status(self, run: Run, number: int, shell: Shell) -> bool:
        """Whether all that shows a pass is the status of a script of the session's own, which hides its tests'."""
        if not self.scripts or run.result != "passed" or run.report.passes or shell.is_check:
            return False
        executed = (one for at, one in shell.plan.effects if at == number and isinstance(one, Execution))
        return any(
            one.script.endswith(".sh") and hides_status(self.scripts.get(one.script, ""), one.cwd, self.project)
            for one in executed
        )

    def _changes_by(self, execution: Execution) -> list[Change]:
        script, cwd = self.scripts.get(execution.script, ""), execution.cwd
        if execution.script.endswith(".sh"):
            return [effect for _, effect in plan_of(script, cwd, self.project).effects if isinstance(effect, Change)]
        return [
            replace(change, path=paths.resolve(change.path, cwd, self.project)) for change in written_by(script, [])
        ]

    def _leaves_work_behind(self) -> bool:
        """Whether a switch of branch or a pull would move away from work or a pass that is not pushed yet."""
        return self.pushed != self.ledger.changes and bool(self.ledger.changes or self.ledger.passes)

    def _change(self, change: Change, at: Place, command: str, tick: int) -> None:
        nature = paths.nature(change.path, self.project)
        if change.new and change.action == "write" and paths.may_be_script(change.path, self.project):
            self.scripts[change.path] = shorten(change.new, MAX_SCRIPT)
            trim(self.scripts, MAX_SCRIPTS)
        if nature != "scratch":
            self.ledger.change(change, nature == "code", receipt("change", at, command, change.excerpt), tick)

    def _ship(self, shipment: Shipment, shown: Receipt, output: str) -> None:
        sha = ""
        if shipment.kind == "commit":
            self.committed, sha = self.ledger.changes, "".join(messages.COMMIT_ID.findall(output)[:1])
        else:
            self.pushed = self.committed if self.ledger.changes else 0
        verdict, _ = self.ledger.verdict()
        self.commits.append(Commit(shipment.kind, verdict, shipment.skipped_hooks, sha, shipment.subject, shown))
        del self.commits[:-MAX_COMMITS]


def receipt(kind: ReceiptKind, at: Place, command: str, excerpt: str) -> Receipt:
    return Receipt(kind, at.path, at.line, _cut(command, 400), _cut(excerpt, 600), at.time)


def _cut(text: str, limit: int) -> str:
    return text.strip() if len(text) <= limit else text[:limit] + "…"
