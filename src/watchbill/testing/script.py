"""What a script says, and what it is told."""

import hashlib
import json
import math
import re
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

_MEDIA = re.compile(r"[A-Za-z0-9+/]{1000,}")


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str


@dataclass(frozen=True)
class Answer:
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    thinking: str = ""
    seconds: float = 0
    """How long to wait before the first byte."""
    status: int = 200
    """Any other makes `text` an error's message."""
    retry_after: float | None = None
    out_of_tokens: bool = False
    broken: bool = False
    """Drop the connection half way through the stream."""
    stalls: bool = False
    """Fall silent half way through the stream, and keep the connection."""


def call(name: str, raw: str | None = None, /, **arguments: object) -> Answer:
    """An answer that calls one tool. `raw` is sent in place of the arguments' JSON."""
    return Answer(calls=[Call(name, json.dumps(arguments) if raw is None else raw)])


@dataclass(frozen=True)
class Said:
    """One message of a request, in any protocol. A tool's result has the role `tool`."""

    role: str
    text: str
    call_ids: list[str] = field(default_factory=list)
    """The calls that an assistant makes, or the one that a result answers."""
    media: list[str] = field(default_factory=list)
    """`image` or `audio`, for each that it holds."""

    @classmethod
    def of(cls, role: str, content: str | list[Json] | None, call_ids: list[str] | None = None) -> "Said":
        parts = content if isinstance(content, list) else []
        media = [kind for part in parts for kind in ("image", "audio") if kind in part["type"]]
        return cls(role, text_of(content), call_ids or [], media)


@dataclass(frozen=True)
class Asked:
    body: Json
    system: str
    messages: list[Said]
    tools: list[str]
    path: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    """By their names in lower case."""

    @property
    def tokens(self) -> int:
        """Four bytes of the request count as a token. The bytes of images and audio do not count."""
        keys = ("instructions", "input", "tools") if "input" in self.body else ("system", "messages", "tools")
        keys = ("systemInstruction", "contents", "tools") if "contents" in self.body else keys
        text = json.dumps([self.body.get(key) for key in keys], ensure_ascii=False)
        return len((_MEDIA.sub("", text) if any(said.media for said in self.messages) else text).encode()) // 4


def signature(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def pieces(text: str) -> list[str]:
    """The text as a stream carries it: about a token at a time, unless it is very long."""
    size = max(5, len(text) // 1000)
    return [text[start : start + size] for start in range(0, len(text), size)]


def output_tokens(answer: Answer) -> int:
    return sum(
        math.ceil(len(text) / 5) for text in [answer.text, answer.thinking, *(call.arguments for call in answer.calls)]
    )


def text_of(content: str | list[Json] | None) -> str:
    """The protocols give content as a string or as a list of parts."""
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content or () if "text" in part)
