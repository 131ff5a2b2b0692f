"""mini-swe-agent's own trajectories. Its one tool is a shell, so every edit is inside a command."""

import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

from watchbill.base.tokens import Tokens
from watchbill.grade.adapters.decoding import NULL, UNREADABLE, decode, member, text_of
from watchbill.grade.adapters.files import whole
from watchbill.grade.adapters.reader import Reader
from watchbill.grade.adapters.sources import Probe, Source, folder_from
from watchbill.grade.events import Command, Cost, Count, Ending, Event, Place, Usage

SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


class _Cached(Struct):
    cached_tokens: Count | None = None


class _Counts(Struct):
    """As LiteLLM gives them, for chat completions or the Responses API."""

    prompt_tokens: Count = 0
    completion_tokens: Count = 0
    prompt_tokens_details: _Cached | None = None
    cache_creation_input_tokens: Count | None = None
    input_tokens: Count = 0
    output_tokens: Count = 0
    input_tokens_details: _Cached | None = None


class _Response(Struct):
    usage: _Counts | None = None


class _Action(Struct):
    command: str = ""


class _Extra(Struct):
    timestamp: float | None = None
    actions: list[_Action] = []
    response: _Response | str | None = None
    cost: Cost | None = None
    returncode: int | None = None
    raw_output: str | None = None
    exception_info: str | None = None
    interrupt_type: str | None = None
    exit_status: str | None = None


class _Message(Struct):
    role: str = ""
    content: Raw = NULL
    usage: _Counts | None = None
    extra: _Extra = field(default_factory=_Extra)


class _Trajectory(Struct):
    messages: list[Raw] = []
    info: Any = None


_MESSAGE = Decoder(_Message)


class MiniSweAgent(Reader):
    harness = "mini-swe-agent"
    suffixes = (".json",)

    template: str = ""
    waiting: list[Command] = field(default_factory=list)

    @classmethod
    def folders(cls) -> list[Path]:
        config = folder_from(
            "XDG_CONFIG_HOME", "~/Library/Application Support" if sys.platform == "darwin" else "~/.config"
        )
        return [folder_from("MSWEA_GLOBAL_CONFIG_DIR", str(config / "mini-swe-agent"))]

    @classmethod
    def wants(cls, path: str) -> bool:
        return path.endswith(".traj.json")

    @classmethod
    def identify(cls, probe: Probe) -> list[Source] | None:
        """A run has no id, and the next run overwrites its file. So its first reply, with its time, names it."""
        if not str(probe.document.get("trajectory_format")).startswith("mini-swe-agent"):
            return None
        mark = zlib.crc32(repr(probe.document["messages"][:3]).encode())
        name = probe.document.get("instance_id") or probe.stem.removesuffix(".traj")
        return [Source(cls.harness, probe.path, f"{name}-{mark:08x}")]

    def read(self) -> Iterator[list[Event]]:
        trajectory = decode(Decoder(_Trajectory), whole(self.source.path))
        self.move_to(member(trajectory.info, "config", "environment", "cwd", kind=str))
        self.model = member(trajectory.info, "config", "model", "model_name", kind=str)
        self.template = member(trajectory.info, "config", "agent", "instance_template", kind=str)
        for number, data in enumerate(trajectory.messages, 1):
            try:
                message = decode(_MESSAGE, data)
                self._message(self.place(number, message.extra.timestamp), message)
            except UNREADABLE as error:
                self.skip(f"message {number}", error)
            yield self.take()

    def _message(self, at: Place, message: _Message) -> None:
        extra = message.extra
        self._count(at, message)
        if extra.returncode is not None:
            self._observation(at, message)
        elif message.role == "assistant" or extra.actions:
            self.reply(at, text_of(message.content))
            commands = [action.command for action in extra.actions if not action.command.strip().startswith(SUBMIT)]
            self.waiting = [Command(at, f"{at.line}/{n}", text, self.cwd) for n, text in enumerate(commands)]
        elif message.role == "user" and extra.interrupt_type != "FormatError":
            self.prompt(at, _task_in(text_of(message.content), self.template))
        elif message.role == "exit":
            for command in self.waiting:  # The submission was the last thing that it printed.
                self.ran(command, at, "", None, "unknown")
            if extra.exit_status != "Submitted":
                self.interrupt(at)

    def _observation(self, at: Place, message: _Message) -> None:
        if self.waiting:
            extra, command = message.extra, self.waiting.pop(0)
            output = text_of(message.content) if extra.raw_output is None else extra.raw_output
            ending: Ending = "refused" if "not executed" in (extra.exception_info or "") else "interrupted"
            self.ran(command, at, output, None if extra.exception_info else extra.returncode, ending)

    def _count(self, at: Place, message: _Message) -> None:
        response = message.extra.response
        if counts := message.usage or (response.usage if isinstance(response, _Response) else None):
            read = (counts.prompt_tokens_details or counts.input_tokens_details or _Cached()).cached_tokens or 0
            written = counts.cache_creation_input_tokens or 0
            fresh = max((counts.prompt_tokens or counts.input_tokens) - read - written, 0)
            tokens = Tokens(fresh, counts.completion_tokens or counts.output_tokens, read, written)
            key = f"{self.source.id}:{at.line}"
            self.events.append(Usage(at, key, self.model, tokens, cost_usd=message.extra.cost or None))


def _task_in(prompt: str, template: str) -> str:
    """The user's own words, without the harness's instructions around them."""
    before, _, after = template.partition("{{task}}")
    following = after.partition("{")[0][:40]
    task = prompt.removeprefix(before)
    return task.partition(following)[0] if following.strip() else task
