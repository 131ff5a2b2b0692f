"""The text of a session that is worth finding again."""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from watchbill.base.text import strip_escapes
from watchbill.grade import events

Kind = Literal["prompt", "reply", "command", "output", "edit", "error"]

_MESSAGE_LIMIT = 40_000
_LIMIT = 1500
_FAILURE_LIMIT = 6000
_EDIT_VERBS = {"edit": "edited", "append": "edited", "write": "wrote", "delete": "deleted"}


class Passage(Struct, frozen=True, gc=False):
    kind: Kind
    at: events.Place
    text: str
    closing: bool = False
    """A reply that ends its turn."""


def passages_of(timeline: Iterable[events.Event]) -> Iterator[Passage]:
    """Messages whole. Of commands, output and edits, which are most of a transcript, the start and the end."""
    reply: events.Reply | None = None
    for event in timeline:
        if reply and _moves_on(event):
            yield Passage("reply", reply.at, _ends(reply.text, _MESSAGE_LIMIT), isinstance(event, events.Prompt))
            reply = None
        if isinstance(event, events.Reply):
            reply = event
        elif (passage := _passage(event)) and passage.text.strip():
            yield passage
    if reply:
        yield Passage("reply", reply.at, _ends(reply.text, _MESSAGE_LIMIT), closing=True)


def _moves_on(event: events.Event) -> bool:
    if isinstance(event, events.Command):
        return not event.check
    return not isinstance(event, events.Usage | events.Result | events.AttemptStart)


def _passage(event: events.Event) -> Passage | None:
    match event:
        case events.Result():
            limit = _FAILURE_LIMIT if event.exit_code else _LIMIT
            return Passage("output", event.at, strip_escapes(_ends(event.output, limit)))
        case events.Command():
            return Passage("command", event.at, _ends(event.text, _LIMIT))
        case events.Edit():
            text = f"{_EDIT_VERBS[event.action]} {event.path}\n{_ends(_added(event), _FAILURE_LIMIT)}"
            return Passage("edit", event.at, text)
        case events.Prompt(from_user=True):
            return Passage("prompt", event.at, _ends(event.text, _MESSAGE_LIMIT))
        case events.LogRead():
            return Passage("output", event.at, strip_escapes(_ends(event.text, _LIMIT)))
        case events.ToolError():
            return Passage("error", event.at, _ends(event.text, _LIMIT))
    return None


def _added(edit: events.Edit) -> str:
    old = set((edit.old or "").splitlines())
    return "\n".join([line for line in (edit.new or "").splitlines() if line not in old])


def _ends(text: str, limit: int) -> str:
    """Cut between lines, or else between words: half a secret would match no pattern of the redaction."""
    if len(text) <= limit:
        return text
    head, tail = text[: limit // 3], text[-2 * limit // 3 :]
    head = head.rpartition("\n" if "\n" in head else " ")[0]
    tail = tail.partition("\n" if "\n" in tail.rstrip() else " ")[2]
    return f"{head}\n…\n{tail}"
