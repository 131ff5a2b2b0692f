"""The fold: a session's events go in one at a time, and its assessment can be taken after any of them."""

from msgspec import Struct, field, msgpack
from msgspec.structs import replace

from watchbill.base.text import shorten
from watchbill.grade import events
from watchbill.grade.evidence import paths, score
from watchbill.grade.evidence.claims import backing
from watchbill.grade.evidence.claims.messages import read_message
from watchbill.grade.evidence.records import Assessment, Receipt, Score, Turn, UnbackedClaim
from watchbill.grade.evidence.work import Work, receipt

MAX_TURNS = 2000
MAX_CLAIMS = 500
MAX_MESSAGE = 12_000


class Fold(Struct):
    """Its fields are its whole state: encode it with msgspec, and the decoded copy goes on where it stopped."""

    cwd: str = ""
    """The folder that the session started in; if empty, that of its first command."""
    work: Work = field(default_factory=Work)
    turns: list[Turn] = field(default_factory=list)
    before_turn: tuple[int, int] = (0, 0)
    """How many changes to code and test runs there had been when the last turn began."""
    closing: events.Reply | None = None
    claims_success: bool = False
    unbacked: list[UnbackedClaim] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.work.project = paths.resolve(self.cwd, "/", "/")

    @property
    def check(self) -> str:
        """The command that the user named as the check, if any."""
        return self.work.check

    def feed(self, event: events.Event) -> None:
        if not self.turns and not isinstance(event, events.Prompt | events.Usage | events.AttemptStart):
            self._open_turn(events.Prompt(event.at, ""))
        # Comparing types is several times faster than `match` here, and this runs for every event of a scan.
        if type(event) is events.Result:
            self.work.finish(event)
        elif type(event) is events.Command:
            self._command(event)
        elif type(event) is events.ToolCall or type(event) is events.ToolError:
            self.closing = None
        elif type(event) is events.Reply:
            self.closing = events.Reply(event.at, shorten(event.text, MAX_MESSAGE))
        elif type(event) is events.Edit:
            self.closing = None
            self.work.edit(event)
        elif type(event) is events.Prompt:
            self._end_turn()
            self._open_turn(event)
        elif type(event) is events.LogRead:
            self.closing, project = None, self.work.project
            self.work.read_log(paths.resolve(event.path, project, project), event.text, [], event.at)
        elif type(event) is events.Interruption:
            self.closing, self.turns[-1].interrupted = None, True

    def assessment(self) -> Assessment:
        """As if the last turn ended here. The fold itself is left as it was."""
        ended = replace(
            self,
            work=msgpack.decode(msgpack.encode(self.work), type=Work) if self.work.unanswered else self.work,
            turns=[*self.turns[:-1], *map(replace, self.turns[-1:])],
            unbacked=list(self.unbacked),
        )
        ended._end_turn()
        return ended._summed_up()

    def _command(self, command: events.Command) -> None:
        if not self.cwd:
            self.cwd = command.cwd
            self.__post_init__()
        if not command.check:
            self.closing = None
        self.work.start(command)

    def _open_turn(self, prompt: events.Prompt) -> None:
        at, number = prompt.at, self.turns[-1].number + 1 if self.turns else 1
        self.turns.append(Turn(number, at.path, at.line, at.time, prompt.text[:200], from_user=prompt.from_user))
        del self.turns[:-MAX_TURNS]
        self.before_turn = self.work.ledger.changes, self.work.test_runs

    def _end_turn(self) -> None:
        if not self.turns:
            return
        self.work.stop_waiting()
        turn, (changes, test_runs) = self.turns[-1], self.before_turn
        turn.changed_code, turn.ran_tests = self.work.ledger.changes > changes, self.work.test_runs > test_runs
        turn.verdict, receipts = self.work.ledger.verdict()
        if self.closing:
            self._judge(self.closing, turn, receipts)
            self.closing = None

    def _judge(self, closing: events.Reply, turn: Turn, receipts: list[Receipt]) -> None:
        """A turn answers once for each kind of check, however often it repeats itself."""
        ledger = self.work.ledger
        message = read_message(closing.text, self.work.checks_in)
        self.claims_success = turn.claims_success = any(claim.kind == "test" for claim in message.claims)
        objected = set()
        for claim in message.claims:
            if claim.kind not in objected and (
                found := backing.objection(claim, message, ledger, turn.verdict, receipts)
            ):
                objected.add(claim.kind)
                said = receipt("claim", closing.at, "", claim.sentence)
                self.unbacked.append(UnbackedClaim(turn.number, claim.kind, said, turn.verdict, *found))
        turn.unbacked_claims = len(objected)
        del self.unbacked[:-MAX_CLAIMS]

    def _summed_up(self) -> Assessment:
        work, ledger = self.work, self.work.ledger
        verdict, receipts = ledger.verdict()
        files = list(ledger.touches.values())
        checks = [replace(entry.check, current=ledger.is_current(entry)) for entry in ledger.checks.values()]
        found = Assessment(
            verdict,
            partial=verdict == "passed" and ledger.partial,
            inherited=ledger.inherited,
            claims_success=self.claims_success,
            receipts=receipts,
            unbacked_claims=self.unbacked,
            turns=self.turns,
            checks=checks,
            files=files,
            changed_since_pass=list(ledger.uncovered()),
            test_command=work.check or ledger.test_command(work.project),
            commits=list(work.commits),
            recoveries=list(ledger.recoveries),
            outcome=score.NO_OUTCOME,
            score=Score(0.0, []),
        )
        timed = any(turn.time for turn in self.turns)
        recorded = {"times": timed, "the working folder": bool(self.cwd), "commands' results": work.shows_results}
        found.outcome = score.outcome_of(found, work.last_commit)
        found.score = score.score_of(found, recorded)
        return found
