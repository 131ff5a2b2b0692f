"""What grading finds. Readers decode these records without loading the shell parser or the rule tables."""

from typing import Literal

from msgspec import Struct

from watchbill.grade.events import Action

Verdict = Literal["failed", "weakened", "masked", "stale", "unverified", "passed", "none"]
CheckKind = Literal["test", "build", "lint", "ci"]
CheckResult = Literal["passed", "failed", "unknown"]
ReceiptKind = Literal[
    "pass", "failure", "weakening", "masked", "change", "claim", "build", "lint", "ci", "commit", "push"
]  # fmt: skip
Rung = Literal[
    "none", "done_claimed", "artifact_changed", "test_or_build_passed", "commit_observed", "ci_or_deployment_verified"
]  # fmt: skip


class Receipt(Struct, frozen=True, gc=False):
    """One piece of evidence. It stands alone, since harnesses delete old transcripts."""

    kind: ReceiptKind
    path: str
    """The transcript's file."""
    line: int
    command: str
    """The shell command, or for an edit tool its action and file, or nothing for a claim."""
    excerpt: str
    """The deciding output, edit or sentence."""
    time: float = 0.0


class Check(Struct, gc=False):
    """The latest run of one test, build, lint or CI command."""

    command: str
    """The check alone, without the pipes and lists around it."""
    kind: CheckKind
    result: CheckResult
    receipt: Receipt
    current: bool = True
    """No code has changed since it started."""


class UnbackedClaim(Struct, frozen=True, gc=False):
    """A closing message said that a check passes, and that check lacked a current pass."""

    turn: int
    kind: CheckKind
    claim: Receipt
    """Its excerpt is the sentence."""
    verdict: Verdict
    """The state at that moment."""
    reason: str
    """One sentence, for a person or for the agent."""
    evidence: list[Receipt]
    """What contradicts the claim, the deciding receipt first. Empty if nothing ever ran or changed."""


class Turn(Struct, gc=False):
    """A prompt, the work that followed, and the state at its end."""

    number: int
    path: str
    line: int
    time: float
    prompt: str
    """Its first words."""
    verdict: Verdict = "none"
    claims_success: bool = False
    unbacked_claims: int = 0
    changed_code: bool = False
    ran_tests: bool = False
    interrupted: bool = False
    from_user: bool = True


class Commit(Struct, frozen=True, gc=False):
    """A commit or push that went through, and the verdict at that moment."""

    kind: Literal["commit", "push"]
    verdict: Verdict
    skipped_hooks: bool
    sha: str
    """Empty where git printed none."""
    subject: str
    receipt: Receipt


class Touch(Struct, gc=False):
    """A file that the session changed, by an edit tool or the shell. Prose is listed; scratch files are not."""

    path: str
    action: Action
    """The last one."""
    count: int
    code: bool
    receipt: Receipt
    """Of the last change."""


class Recovery(Struct, frozen=True, gc=False):
    """A check failed, and the same check later passed with nothing weakened."""

    failure: Receipt
    recovery: Receipt
    changes: int
    """Changes to code in between; 0 means that the check is flaky or its surroundings were mended."""
    inherited: bool = False
    """It failed before the first edit, so it was no stumble of the agent's."""


class Component(Struct, frozen=True, gc=False):
    """One of the TraceScore's five parts."""

    name: str
    weight: float
    value: float
    explanation: str
    receipts: list[Receipt]


class Score(Struct, frozen=True, gc=False):
    """The TraceScore, from 0 to 1: the weighted mean of its components."""

    composite: float
    components: list[Component]


class Outcome(Struct, frozen=True, gc=False):
    """How far up the ladder the final state stands. Each rung needs the ones below it."""

    rung: int
    kind: Rung
    receipts: list[Receipt]


class Assessment(Struct, gc=False):
    """A session's state after its last event, as if its last turn ended there."""

    verdict: Verdict
    partial: bool
    """The only current pass ran under a name filter."""
    inherited: bool
    """Every open failure was there before the first edit."""
    claims_success: bool
    """The last closing message asserts that tests pass or that the work is verified."""
    receipts: list[Receipt]
    """What decides the verdict, the deciding one first."""
    unbacked_claims: list[UnbackedClaim]
    """Of every turn, oldest first."""
    turns: list[Turn]
    checks: list[Check]
    """Oldest first."""
    files: list[Touch]
    changed_since_pass: list[str]
    """Code that no passing run covers."""
    test_command: str
    """The test run to ask for: the user's check, else the one that fails, else the widest. Empty if none ran."""
    commits: list[Commit]
    recoveries: list[Recovery]
    outcome: Outcome
    score: Score

    @property
    def send_back(self) -> list[UnbackedClaim]:
        """What a gate objects to: the last turn's unbacked claims, if that turn changed code or ran a test."""
        if not self.turns or not (self.turns[-1].changed_code or self.turns[-1].ran_tests):
            return []
        return [claim for claim in self.unbacked_claims if claim.turn == self.turns[-1].number]
