"""Claude on Amazon Bedrock, from the server's side: the Messages API, in the binary frames of AWS."""

import base64
import json
import struct
import zlib
from collections.abc import Iterator

from watchbill.testing import anthropic_wire
from watchbill.testing.anthropic_wire import too_long, whole
from watchbill.testing.rules import RefusalError
from watchbill.testing.script import Answer, Asked, Json

__all__ = ["error", "read", "stream", "too_long", "whole"]

_STRING = 7
_HEADERS = b"".join(
    struct.pack(f">B{len(name)}sBH", len(name), name, _STRING, len(value)) + value
    for name, value in {b":event-type": b"chunk", b":message-type": b"event"}.items()
)


def read(body: Json) -> Asked:
    if "anthropic_version" not in body:
        raise RefusalError("anthropic_version: Field required")
    return anthropic_wire.read(body)


def error(status: int, message: str) -> Json:
    return {"message": message}


def stream(asked: Asked, answer: Answer) -> Iterator[bytes]:
    for event in anthropic_wire.stream(asked, answer):
        payload = json.dumps({"bytes": base64.b64encode(event.partition("data: ")[2].encode()).decode()}).encode()
        yield _checked(
            _checked(struct.pack(">II", 16 + len(_HEADERS) + len(payload), len(_HEADERS))) + _HEADERS + payload
        )


def _checked(data: bytes) -> bytes:
    return data + struct.pack(">I", zlib.crc32(data))
