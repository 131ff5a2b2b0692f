"""What a hook does at each moment of a session.

The hook before an edit and the one after each tool must be quick, so the others import what they need when called.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

from watchbill import grade
from watchbill.base.errors import UsageError, WatchbillError
from watchbill.base.text import one_line
from watchbill.coord import LeaseConflictError
from watchbill.loop.hooks.harnesses import HARNESSES, Moment
from watchbill.loop.hooks.protocol import Answer, Event, read_event, workspace_of, written
from watchbill.loop.hooks.state import Choices, Session, State
from watchbill.loop.leasing import Leasing
from watchbill.loop.seat import Seat

LEASE_SECONDS = 300
"""Only a hook renews a lease, so it has to outlast a long think or test run."""

_CONTEXT_BYTES = 3000
_CARRIED_TOKENS = 900
_MOST_CHARACTERS = 8000
"""Claude Code cuts a hook's text at 10,000 characters, and Codex at about 2,500 tokens."""


def answer_hook(harness: str, data: bytes) -> bytes:
    """What to print for one event. An event that we do not use, or one from outside any repo, gets nothing."""
    if harness not in HARNESSES:
        raise UsageError(f"There are no hooks for {harness!r}.", f"Name one of: {', '.join(HARNESSES)}.")
    event = read_event(data)
    moment = HARNESSES[harness].events.get(event.hook_event_name)
    if not (moment and (workspace := workspace_of(event))):
        return b""
    hook, answer = _Hook(Seat(workspace, harness, event.session_id, harness, event.transcript), event), Answer()
    with hook.at_best():
        answer = _MOMENTS[moment](hook)
    return written(answer, HARNESSES[harness], event)


class _Hook:
    def __init__(self, seat: Seat, event: Event) -> None:
        self._seat = seat
        self._event = event
        self._state = State(seat.workspace)

    @cached_property
    def _session(self) -> Session:
        return self._state.session(self._seat)

    @property
    def _leasing(self) -> Leasing:
        intent = f"{self._session.goal or 'Editing'} (session {self._seat.session_id})"
        return Leasing(self._seat.leases, intent, LEASE_SECONDS)

    @contextmanager
    def at_best(self) -> Iterator[None]:
        """No fault of ours may hold the agent up, or cost it the rest of our answer. The last one is kept."""
        try:
            yield
        except Exception as error:
            why = error.one_line if isinstance(error, WatchbillError) else repr(error)
            with suppress(OSError):
                self._state.note_failure(f"{self._seat.harness} {self._event.hook_event_name}: {why}")

    def start(self) -> Answer:
        from watchbill.loop.briefing import briefing, carried_forward

        seat, view = self._seat, self._seat.view.snapshot()
        parts = [
            f"This repo is shared with other agents through watchbill. This session's name there is {seat.name}. "
            "Each file that it edits is leased to it until its turn ends, and its claims that tests pass are checked."
        ]
        with self.at_best():
            self._state.save_session(seat, self._session)
            self._state.drop_old()
        with self.at_best():
            view.sync()
        with self.at_best():
            parts.append(briefing(seat, _CONTEXT_BYTES, view))
        with self.at_best():
            room = (_MOST_CHARACTERS - sum(map(len, parts))) // 4
            parts.append(carried_forward(seat, limit=3, tokens=min(_CARRIED_TOKENS, room)) if room > 200 else "")
        return Answer(context="\n\n".join(filter(None, parts)))

    def prompt(self) -> Answer:
        from watchbill.base.redaction import redact

        if not self._session.gate.in_a_row:  # Some harnesses report a send-back as a prompt.
            self._session.goal = one_line(redact(self._event.typed[:2000]), 100)
            with self.at_best():
                self._state.save_session(self._seat, self._session)
        return self.after_tool()

    def before_tool(self) -> Answer:
        event, prefix = self._event, HARNESSES[self._seat.harness].mcp_prefix
        if event.tool_name.startswith(prefix):
            self._state.note_caller(self._seat, event.tool_name.removeprefix(prefix), event.tool_input or {})
        try:
            self._leasing.claim(grade.edited_paths(event.tool_name, event.tool_input, event.cwd or ""))
        except LeaseConflictError as error:
            return Answer(objection=f"watchbill: {error.one_line}")
        return Answer()

    def after_tool(self) -> Answer:
        from watchbill.loop import mail

        with self.at_best():
            self._leasing.renew()
        return Answer(context="" if self._event.agent_id else mail.collect(self._seat))

    def stop(self) -> Answer:
        from watchbill.loop.hooks.ending import Ending

        answer = Answer()
        with self.at_best():
            choices, ending = self._choices(), Ending(self._seat, self._event.last_words)
            answer = self._gated(ending.objection(self._session.gate), choices)
            if choices.handoffs:
                ending.hand_off(self._session.goal)
        if not answer.objection:
            self.end()
        return answer

    def end(self) -> Answer:
        self._seat.leases.release_mine()
        return Answer()

    def _gated(self, objection: str | None, choices: Choices) -> Answer:
        """The count is stored first: a send-back that was not counted could come for ever."""
        if not (goes_back := objection and choices.gate == "enforce"):
            self._session.gate.in_a_row = 0
        self._state.save_session(self._seat, self._session)
        if goes_back:
            return Answer(objection=f"watchbill: {objection}")
        return Answer(notice=f"watchbill would have sent this back: {objection}" if objection else "")

    def _choices(self) -> Choices:
        """Hooks that came with a checkout are no approval of handoffs. Hooks that the user wrote by hand are."""
        hooks_file = self._seat.workspace.root / HARNESSES[self._seat.harness].hooks_file
        return self._state.choices() or Choices(handoffs=not hooks_file.exists())


_MOMENTS: dict[Moment, Callable[[_Hook], Answer]] = {
    "start": _Hook.start,
    "prompt": _Hook.prompt,
    "before_tool": _Hook.before_tool,
    "after_tool": _Hook.after_tool,
    "stop": _Hook.stop,
    "end": _Hook.end,
}
