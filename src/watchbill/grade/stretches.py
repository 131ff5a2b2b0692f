"""A session as a person reads it: a stretch of its events, each command with its result, all of it redacted."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from msgspec import Struct

from watchbill.base.redaction import redact
from watchbill.base.text import shorten
from watchbill.grade import events
from watchbill.grade.events import Ending, Event, Place
from watchbill.grade.evidence.checks import Invocation
from watchbill.grade.evidence.plan import only_looks, plan_of
from watchbill.grade.evidence.records import CheckKind
from watchbill.grade.scanner.direct import timeline

StepKind = Literal["prompt", "reply", "edit", "command", "tool", "error", "interruption"]

_STRETCH = 80
_LOOK_AHEAD = 40
"""Steps that are read past a stretch, for the results of its last commands."""
_USUAL_CHARS = 1200
_CITED_CHARS = 40_000


class Step(Struct):
    kind: StepKind
    places: list[Place]
    """Where it starts, then where each piece of a command's result stands. The paths are real."""
    title: str = ""
    """The command, or the action and its file, or the tool and its target."""
    text: str = ""
    """What was said, printed or written."""
    old: str = ""
    """What an edit replaced."""
    ending: Ending | None = None
    exit_code: int | None = None
    check: CheckKind | None = None
    """The kind of check that a command looks to be, from its text alone."""
    cited: bool = False
    shortened: bool = False


class Stretch(Struct):
    steps: list[Step]
    earlier: int | None
    """The `start` of the stretch before this one, if there is one."""
    later: int | None


def steps(session_id: str, *, start: int = 0, cited: Callable[[Place], bool] | None = None) -> Stretch:
    """The stretch that begins at `start`, or the one with the first step that is `cited`, which is given at length.

    The transcript is read only as far as that. Raises `NotFoundError` if it is gone.
    """
    read: list[Step] = []
    for number, step in _numbered(timeline(session_id), read):
        if cited and cited(step.places[-1]):
            step.cited, start, cited = True, number - number % _STRETCH, None
        if not cited and len(read) > start + _STRETCH + _LOOK_AHEAD:
            break
    end = start + _STRETCH
    return Stretch(
        [_finished(step) for step in read[start:end]],
        earlier=max(start - _STRETCH, 0) if start else None,
        later=end if len(read) > end else None,
    )


def _numbered(happened: Iterable[Event], read: list[Step]) -> Iterator[tuple[int, Step]]:
    """Adds steps to `read`. Gives each when it begins, and again when a result has added to it."""
    commands: dict[str, int] = {}
    for event in happened:
        if isinstance(event, events.Result) and event.id in commands:
            command = read[commands[event.id]]
            command.places.append(event.at)
            command.text, command.ending, command.exit_code = command.text + event.output, event.ending, event.exit_code
            yield commands[event.id], command
        elif step := _step(event):
            if isinstance(event, events.Command):
                commands[event.id] = len(read)
            read.append(step)
            yield len(read) - 1, step


def _step(event: Event) -> Step | None:
    match event:
        case events.Prompt():
            return Step("prompt", [event.at], text=event.text)
        case events.Reply():
            return Step("reply", [event.at], text=event.text)
        case events.Edit():
            return Step("edit", [event.at], f"{event.action} {event.path}", event.new or "", event.old or "")
        case events.Command():
            return Step("command", [event.at], event.text, check="test" if event.check else None)
        case events.LogRead():
            return Step("tool", [event.at], f"read {event.path}", event.text)
        case events.ToolCall():
            return Step("tool", [event.at], f"{event.name} {event.target}")
        case events.ToolError():
            return Step("error", [event.at], event.name, event.text)
        case events.Interruption():
            return Step("interruption", [event.at])
    return None


def _finished(step: Step) -> Step:
    if step.kind == "command" and not step.check and not only_looks(step.title):
        effects = (effect for _, effect in plan_of(step.title, "/", "/").effects)
        step.check = next((one.expected_kind for one in effects if isinstance(one, Invocation)), None)
    limit = _CITED_CHARS if step.cited else _USUAL_CHARS * (3 if step.kind in ("prompt", "reply") else 1)
    texts = step.title, step.text, step.old
    step.shortened = max(map(len, texts)) > limit
    step.title, step.text, step.old = (_cut(text, limit) for text in texts)
    return step


def _cut(text: str, limit: int) -> str:
    """Only the ends are redacted, each with a margin that is then dropped, since a cut may halve a secret."""
    head, tail, margin = limit // 3, limit - limit // 3, 300
    if len(text) <= limit + 2 * margin:
        return shorten(redact(text), limit)
    ends = redact(text[: head + margin])[:-margin], redact(text[-tail - margin :])[margin:]
    return f"\n[{len(text) - limit:,} characters left out]\n".join(ends)
