"""Hiding known secrets in text, in the forms that programs commonly print them.

This guards against accidents. A bot that is given a secret and means to show it can always invent another encoding.
"""

import base64
import json
import logging
import re
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import quote, quote_plus

SHORTEST_SECRET = 6
HIDDEN = "[REDACTED]"

_SHORTEST_LINE = 16
_LONGEST_PIECE = 128


class Hider:
    def __init__(self, secrets: Iterable[str]) -> None:
        pieces = {piece for secret in secrets for form in _forms(secret) for piece in _pieces(form)}
        self.forms = sorted((one for one in pieces if len(_squeezed(one)) >= SHORTEST_SECRET), key=len, reverse=True)
        self._squeezed = set(map(_squeezed, self.forms))

    def hide(self, text: str) -> str:
        """White space within a form does not save it, since `base64`, `od` and terminals wrap what they print."""
        squeezed = _squeezed(text) if self.forms else ""
        patterns = [r"\s*".join(map(re.escape, form)) for form in self._squeezed if form in squeezed]
        kept, done = list[str](), 0
        # All are found before any is replaced: forms overlap, and one must not break up another.
        for start, end in sorted(match.span() for pattern in patterns for match in re.finditer(pattern, text)):
            if start > done or not kept:
                kept += [text[done:start], HIDDEN]
            done = max(done, end)
        return "".join([*kept, text[done:]])


def _pieces(form: str) -> Iterator[str]:
    """A long form is known by its parts, which also finds it where output was cut short."""
    count = len(form) // _LONGEST_PIECE + 1
    return (form[len(form) * part // count : len(form) * (part + 1) // count] for part in range(count))


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _forms(secret: str) -> Iterator[str]:
    data = secret.encode(errors="replace")
    yield from (secret, secret[::-1], json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1])
    yield from (quote(data), quote(data, safe=""), quote_plus(data), data.hex(), data.hex().upper())
    yield from (line for line in secret.splitlines() if len(line.strip()) >= _SHORTEST_LINE)
    for offset in range(3):
        # Base64 of a longer text: only the characters that depend on nothing but the secret are known.
        known = slice((offset * 8 + 5) // 6, (offset + len(data)) * 8 // 6)
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            yield encode(bytes(offset) + data)[known].decode()


@contextmanager
def hidden_in_logs(hide: Callable[[str], str]) -> Iterator[None]:
    """For every logger and handler, since users' tools and libraries have their own."""
    make = logging.getLogRecordFactory()

    def make_hidden(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make(*args, **kwargs)
        with suppress(TypeError, ValueError):  # A message that cannot be formatted is the handler's to report.
            if (hidden := hide(message := record.getMessage())) != message:
                record.msg, record.args = hidden, ()
        if record.exc_info:
            record.exc_text = hide("".join(traceback.format_exception(*record.exc_info)).rstrip())
        return record

    logging.setLogRecordFactory(make_hidden)
    try:
        yield
    finally:
        logging.setLogRecordFactory(make)
