"""What an agent can ask of its repo. MCP clients and our own bots get these same tools.

A class is a tool: its docstring and fields describe it to the model, and `run` does it.
"""

from contextlib import suppress
from inspect import getdoc
from typing import Annotated, Any, ClassVar, Literal

import msgspec
from msgspec import Meta, Struct

from watchbill import grade
from watchbill.base.errors import MachineError, NotFoundError, UsageError, WatchbillError
from watchbill.base.redaction import redact
from watchbill.base.text import one_line, printable, shorten, storable_json
from watchbill.coord import Desk, Notification, Pointer, Task
from watchbill.loop import mail
from watchbill.loop.briefing import briefing, carried_forward
from watchbill.loop.handoff import leave_handoff, touched
from watchbill.loop.hooks.state import State
from watchbill.loop.seat import Seat

LONGEST_OUTPUT = 8000
_MOST_TASKS = 40

Text = Annotated[str, Meta(min_length=1, max_length=2000)]
Limit = Annotated[int, Meta(ge=1, le=20)]
Agent = Annotated[
    str,
    Meta(
        pattern=r"^[\w.-]{0,100}$", description="A bot's id, a session's name, or claude-code, codex, gemini, opencode."
    ),
]


class Operation(Struct, forbid_unknown_fields=True):
    name: ClassVar[str]
    read_only: ClassVar[bool] = False

    def run(self, seat: Seat) -> str:
        raise NotImplementedError

    @classmethod
    def description(cls) -> str:
        return one_line(getdoc(cls) or "")

    @classmethod
    def parameters(cls) -> dict[str, Any]:
        """A JSON schema with a type on each property, which some providers insist on."""
        schema = msgspec.json.schema(cls)["$defs"][cls.__name__]
        properties = {
            name: ({"type": "string"} if "enum" in about else {}) | {key: about[key] for key in about if about[key]}
            for name, about in schema["properties"].items()
        }
        return {"type": "object", "properties": properties, "required": schema["required"]}


class Context(Operation):
    """What to know before working in this repo: other agents' leases, your tasks and new messages, the last handoff,
    how to verify, and what has changed."""

    name = "context"

    def run(self, seat: Seat) -> str:
        return briefing(seat, budget=4000)


class Lease(Operation):
    """Keep other agents from editing files, folders or globs while you work on them, or release your leases. A claim
    that overlaps another agent's is refused, naming the holder."""

    name = "lease"

    action: Literal["claim", "release"]
    paths: Annotated[
        list[Text], Meta(max_length=50, description="From the repo's root. To release all, give none.")
    ] = []
    intent: Annotated[str, Meta(max_length=200, description="What you are about to do there.")] = ""
    minutes: Annotated[int, Meta(ge=1, le=240)] = 30

    def run(self, seat: Seat) -> str:
        leases, paths = seat.leases, [seat.workspace.root / path for path in self.paths]
        if self.action == "release":
            ended = (
                [one for path in paths for one in leases.release(path, mine=True)] if paths else leases.release_mine()
            )
            return f"Released: {', '.join(lease.target for lease in ended) or 'nothing'}."
        if not paths:
            raise UsageError("A claim needs `paths`.")
        mail.introduce(seat)
        taken = leases.claim_all(paths, redact(self.intent) or "Editing", ttl_ms=self.minutes * 60_000)
        held = f"{seat.name} holds {', '.join(lease.target for lease in taken)} until {taken[0].expires_at}."
        return "\n".join([held, *(warning for lease in taken for warning in lease.warnings)])


class Tasks(Operation):
    """The repo's shared tasks. To hand work to another agent, create a task with `to`: it is notified, and you are when
    it is done or declined. Start a task before you work on it, so that nobody else does."""

    name = "task"

    action: Literal["list", "show", "create", "assign", "start", "done", "decline"]
    id: Annotated[str, Meta(description="For all but list and create. Its first 8 characters will do.")] = ""
    title: Annotated[str, Meta(description="For create; at most 120 characters.")] = ""
    text: Annotated[str, Meta(description="For create, the details; for assign, done or decline, a note.")] = ""
    to: Agent = ""

    def run(self, seat: Seat) -> str:
        mail.introduce(seat)
        if self.action == "list":
            unfinished = [task for task in seat.view.tasks.all() if not task.finished]
            unfinished.sort(key=lambda task: task.owner not in (seat.role, seat.name))
            return _lines(list(map(mail.task_line, unfinished[:_MOST_TASKS])), "No task is unfinished.")
        for field in {"create": ["title"], "assign": ["id", "to"]}.get(self.action, ["id"]):
            if not getattr(self, field).strip():
                raise UsageError(f"To {self.action} a task, give `{field}`.")
        task, concerned = self._act(seat)
        return "\n".join([mail.task_text(task), *_notify(seat, concerned, task)])

    def _act(self, seat: Seat) -> tuple[Task, str | None]:
        """The task as it then stands, and who should hear of it."""
        tasks, text = seat.role_view.tasks, redact(self.text) or None
        if self.action == "create":
            task = tasks.create(redact(self.title), description=text)
            return (tasks.assign(task.id, self.to), self.to) if self.to else (task, None)
        task = tasks.get(self.id)
        tasks = seat.view.tasks if task.owner == seat.name else tasks
        if self.action == "assign":
            return tasks.assign(task.id, self.to, note=text), self.to
        if self.action == "done":
            if text:
                tasks.update(task.id, assigned_note=text)
            return tasks.done(task.id), task.assigned_by
        if self.action == "decline":
            return tasks.decline(task.id, reason=text), task.assigned_by
        return tasks.start(task.id) if self.action == "start" else task, None


class Messages(Operation):
    """Send a message to the other agents, or read the latest. With `to`, it reaches that agent between its steps."""

    name = "message"

    action: Literal["send", "read"]
    text: Annotated[str, Meta(max_length=4000)] = ""
    to: Agent = ""
    space: Text = "general"
    limit: Limit = 10

    def run(self, seat: Seat) -> str:
        mail.introduce(seat)
        desk = Desk(mail.store_of(seat), seat.name)
        desk.join(self.space)
        if self.action == "read":
            messages = desk.messages(self.space, limit=self.limit)["messages"]
            lines = [one_line(f"{one.created_at[:16]}Z {one.author_passport_id}: {one.content}") for one in messages]
            return _lines([*lines, *filter(None, [mail.collect(seat)])], f"There are no messages in {self.space}.")
        if not self.text.strip():
            raise UsageError("To send a message, give `text`.")
        mention = f"@{self.to} " if self.to else ""
        unknown = desk.post(self.space, content=mention + redact(self.text))["mention_delivery"]["unknown"]
        return f"Posted in {self.space}." + (f" No agent here is called {', '.join(unknown)}." if unknown else "")


class Handoff(Operation):
    """Leave or update this session's handoff for the next agent. Whether the tests pass is taken from your transcript,
    not from what you write."""

    name = "handoff"

    goal: Text
    summary: Text
    decisions: Annotated[list[Text], Meta(max_length=20)] = []
    open_threads: Annotated[list[Text], Meta(max_length=20, description="What is left. Each becomes a task.")] = []

    def run(self, seat: Seat) -> str:
        if (choices := State(seat.workspace).choices()) and not choices.handoffs:
            raise WatchbillError("The user has turned handoffs off in this repo.", "Say it in your closing message.")
        view, assessment = seat.view.snapshot(), None
        if seat.harness:
            with suppress(NotFoundError):
                assessment = grade.follow(seat.harness, seat.session_id, seat.transcript).assessment
        changed = touched(view, (file.path for file in assessment.files)) if assessment else []
        more = {"decisions": self.decisions, "open_threads": self.open_threads}
        packet = leave_handoff(view, seat.session_id, self.goal, self.summary, assessment, changed, **more)
        return f"Left handoff {packet.id[:8]}. Validation: {packet.validation.status}. {packet.validation.notes}"


class CarryForward(Operation):
    """What the last sessions in this repo, of any harness, set out to do, changed, proved and left open. With
    `session`, more about that one."""

    name = "carry_forward"
    read_only = True

    session: str = ""
    limit: Annotated[int, Meta(ge=1, le=10)] = 3

    def run(self, seat: Seat) -> str:
        grade.scan()
        if self.session:
            return grade.handoff(self.session, budget=2500).text
        return carried_forward(seat, limit=self.limit, tokens=2500) or "This repo has no earlier session."


class Search(Operation):
    """Search what was said, run and written in this repo's past agent sessions."""

    name = "search"
    read_only = True

    query: Annotated[Text, Meta(description='Words, and "quoted phrases".')]
    limit: Limit = 8

    def run(self, seat: Seat) -> str:
        grade.scan()
        hits = grade.search(self.query, limit=self.limit, repo=str(seat.workspace.root))
        return _lines([one_line(f"{_cite(hit.origin)} {hit.kind}: {hit.excerpt}") for hit in hits], "Nothing matches.")


class Blame(Operation):
    """Which agent sessions changed a file or folder, what they had been asked, and whether their tests passed."""

    name = "blame"
    read_only = True

    path: Annotated[Text, Meta(description="From the repo's root.")]
    limit: Limit = 8

    def run(self, seat: Seat) -> str:
        grade.scan()
        root = seat.workspace.root
        lines = [
            one_line(
                f"{_cite(one.origin)} {one.action} {one.file.removeprefix(f'{root}/')} ({one.verdict}): {one.prompt}"
            )
            for one in grade.blame(root / self.path, limit=self.limit, repo=str(root))
        ]
        return _lines(lines, "No session is known to have changed it.")


class Rates(Operation):
    """How often work ended with its tests shown to pass, and what one such outcome cost."""

    name = "rates"
    read_only = True

    by: Literal["model", "harness", "task_class"] = "model"
    all_repos: bool = False

    def run(self, seat: Seat) -> str:
        grade.scan()
        rates = grade.rates(self.by, repo=None if self.all_repos else str(seat.workspace.root))
        return _lines([_rate(row) for row in rates.rows if row.n], "No attempt has been graded yet.")


OPERATIONS = {
    kind.name: kind for kind in (Context, Lease, Tasks, Messages, Handoff, CarryForward, Search, Blame, Rates)
}


def perform(name: str, seat: Seat, arguments: dict[str, Any]) -> str:
    """Check the arguments, run, and give bounded, redacted text. Models send null for what they mean to omit."""
    given = {key: value for key, value in storable_json(arguments).items() if value is not None}
    try:
        return _bounded(msgspec.convert(given, OPERATIONS[name], strict=False).run(seat))
    except msgspec.ValidationError as error:
        raise UsageError(_bounded(f"The arguments of {name} are wrong: {error}.")) from None
    except (WatchbillError, OSError) as error:
        raise WatchbillError(_bounded(str(MachineError.of(error) if isinstance(error, OSError) else error))) from error


def _bounded(text: str) -> str:
    return shorten(printable(redact(text)), LONGEST_OUTPUT)


def _notify(seat: Seat, name: str | None, task: Task) -> list[str]:
    if not name:
        return []
    try:
        Notification(mail.store_of(seat), seat.name).send(name, Pointer("task", task.id))
    except NotFoundError as error:
        return [f"Nobody was notified, though the task will be in {name}'s context. {error.one_line}"]
    return [f"{name} is notified."]


def _rate(row: grade.Rate) -> str:
    cost = "unknown cost" if row.cost_per_verified_usd is None else f"${row.cost_per_verified_usd:.2f} each"
    return f"{row.key}: {row.verified} of {row.n} verified, at {cost}" + (" (too few to rely on)" if row.thin else "")


def _cite(origin: grade.Origin) -> str:
    day = f", {origin.time:%Y-%m-%d}" if origin.time else ""
    return f"[{origin.harness} {origin.session_id} L{origin.line}{day}]"


def _lines(lines: list[str], otherwise: str) -> str:
    return "\n".join(lines) or otherwise
