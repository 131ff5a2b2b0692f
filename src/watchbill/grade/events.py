"""The one event model that every harness's transcript is turned into.

Events come in the order in which they happened. A gigabyte of transcripts makes about a million
of them, so they are structs that the garbage collector does not track.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from watchbill.base.tokens import Tokens

Action = Literal["edit", "write", "append", "delete"]
Ending = Literal["exited", "running", "unknown", "interrupted", "refused"]
Count = Annotated[int, Meta(ge=0, le=10**13)]
"""A number of tokens. The bound keeps any sum of them within SQLite's integers."""
Cost = Annotated[float, Meta(ge=0, le=10**9)]


class Place(Struct, frozen=True, gc=False, array_like=True):
    """Where an event stands: what a receipt points at."""

    path: str
    line: int
    """Counted from 1. In a format without lines, the number of the message."""
    time: float = 0.0
    """Seconds since the epoch; 0 where the transcript has no times."""


class Prompt(Struct, gc=False, tag=True):
    """Opens a turn, and so closes the one before it."""

    at: Place
    text: str
    from_user: bool = True
    """False for what a program put in, such as a gate's send-back or a finished background task."""


class Reply(Struct, gc=False, tag=True):
    """Text of the assistant's. The last of a turn, with no tool call after it, closes that turn."""

    at: Place
    text: str


class Edit(Struct, gc=False, tag=True):
    """A file that an edit tool really changed. A refused or failed edit is a `ToolError`."""

    at: Place
    path: str
    """Absolute wherever the transcript tells the working folder."""
    action: Action = "edit"
    old: str | None = None
    """The text replaced; for a write or a delete, the whole former file. None if not recorded."""
    new: str | None = None


class Command(Struct, gc=False, tag=True):
    """The start of a shell command. Its `Result` may come much later, in pieces, or never."""

    at: Place
    id: str
    text: str
    cwd: str = ""
    """The folder that the shell started in; empty if unknown."""
    check: bool = False
    """The user named this command as the check, and we ran it. It is no call of the agent's."""


class Result(Struct, gc=False, tag=True):
    """Output of the `Command` with the same id, and what is known of its end.

    | `ending` | Meaning |
    | --- | --- |
    | `exited` | it finished with `exit_code` |
    | `running` | it goes on in the background; another `Result` may follow |
    | `unknown` | it finished, but the transcript shows no status |
    | `interrupted` | it started, then timed out or was stopped |
    | `refused` | it never ran |

    Each piece adds to the output before it. A piece can follow `exited`, when the agent is told of
    a background command's end first and reads its output afterwards.
    """

    at: Place
    id: str
    output: str
    ending: Ending = "exited"
    exit_code: int | None = None
    cut: bool = False
    """The harness kept only a part of the output, so a missing summary proves nothing."""


class LogRead(Struct, gc=False, tag=True):
    """What a read tool showed of a file that may hold a command's output, without line numbers."""

    at: Place
    path: str
    text: str


class ToolCall(Struct, gc=False, tag=True):
    """A call of any tool that is neither a shell nor an edit tool."""

    at: Place
    name: str
    target: str = ""
    """The path, pattern or address that it was aimed at, if it has one."""


class ToolError(Struct, gc=False, tag=True):
    """A tool other than the shell failed, or was refused."""

    at: Place
    name: str
    text: str


class Interruption(Struct, gc=False, tag=True):
    """The turn was cut short, by the user or by an error: it has no closing message."""

    at: Place


class Usage(Struct, gc=False, tag=True):
    """What one model call spent."""

    at: Place
    key: str
    """Names the call in any file that repeats it. Of equal keys, the largest count stands."""
    model: str
    tokens: Tokens
    provider: str | None = None
    cost_usd: Cost | None = None
    """What the harness recorded; used where our price table does not know the model."""
    hour_writes: Count = 0
    """How many of the cache writes are kept for an hour, which costs more."""
    summed: bool = False
    """The counts are of many calls together, so they say nothing of one prompt's length."""
    speed: str = ""
    """A level of service with prices of its own, such as `priority` or `fast`."""


class AttemptStart(Struct, gc=False, tag=True):
    """What follows belongs to this attempt. A session that has none is a single attempt."""

    at: Place
    id: str
    task_class: str = "general"


Event = Prompt | Reply | Edit | Command | Result | LogRead | ToolCall | ToolError | Interruption | Usage | AttemptStart
