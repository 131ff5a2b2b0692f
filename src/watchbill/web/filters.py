"""Figures, times and addresses as the pages write them."""

import json
import os
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, urlencode
from zlib import crc32

from markupsafe import Markup, escape

from watchbill.base.redaction import redact
from watchbill.base.text import printable, shorten, storable

_NOTHING = "–"
_SPANS = ((86_400, "d"), (3600, "h"), (60, "min"))
_RECENT_SECONDS = 7 * 86_400

Moment = datetime | str | float | None


def _local(moment: Moment) -> datetime | None:
    if isinstance(moment, str):
        moment = datetime.fromisoformat(moment)
    elif isinstance(moment, float | int):
        moment = datetime.fromtimestamp(moment, UTC) if moment else None
    return moment and moment.astimezone()


def _when(moment: Moment) -> Markup:
    """As a distance from now within a week of it, and otherwise as a date."""
    if not (local := _local(moment)):
        return Markup(_NOTHING)
    age = (datetime.now(UTC) - local).total_seconds()
    span = next((f"{abs(age) // size:.0f} {unit}" for size, unit in _SPANS if abs(age) >= size), "")
    near = (f"{span} ago" if span else "just now") if age >= 0 else f"in {span or 'a moment'}"
    text = near if abs(age) < _RECENT_SECONDS else f"{local.day} {local:%b %Y}"
    return Markup('<time datetime="{}" title="{}">{}</time>').format(local.isoformat(), f"{local:%Y-%m-%d %H:%M}", text)


def _took(start: datetime | None, end: datetime | None) -> str:
    if not (start and end):
        return _NOTHING
    seconds = (end - start).total_seconds()
    spans = (f"{seconds / size:.1f} {unit}" for size, unit in (*_SPANS, (1, "s")) if seconds >= size)
    return next(spans, f"{seconds * 1000:.0f} ms")


def dollars(amount: float | None, unpriced_tokens: int = 0) -> str:
    """A plus says that some tokens have no price, so the true figure is higher."""
    if amount is None:
        return _NOTHING
    return f"${amount:,.{4 if 0 < amount < 0.01 else 2}f}" + "+" * bool(unpriced_tokens)


def _short(count: int) -> str:
    units = (10**9, "B"), (10**6, "M"), (10**3, "k")
    return next((f"{count / size:.1f}{unit}" for size, unit in units if count >= size), str(count))


def _size(count: float | None) -> str:
    if count is None:
        return _NOTHING
    units = (10**9, "GB"), (10**6, "MB"), (10**3, "kB")
    return next((f"{count / size:.1f} {unit}" for size, unit in units if count >= size), f"{count:.0f} B")


def percent(share: float | None) -> str:
    return _NOTHING if share is None else f"{share:.0%}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _segment(name: object) -> str:
    return quote(storable(str(name)), safe=":@")


def query(**values: object) -> str:
    """Without those that are empty."""
    return "?" + urlencode({name: value for name, value in values.items() if value}, errors="replace")


def place_key(place: Any) -> str:
    """Names a line of a transcript in an address, which must not show the file's real path."""
    return f"{crc32(place.path.encode(errors='replace')):x}-{place.line}"


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _redact(text: str) -> str:
    """The user's own home is `~` too, wherever it lies."""
    home = os.path.expanduser("~").rstrip("/")
    return redact(re.sub(rf"(?<![\w./-]){re.escape(home)}(?![\w.-])", "~", text) if home else text)


def _with_code(text: str) -> Markup:
    """Of Markdown only the backticks, for text whose stars and underscores are a path's."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _visible(text: str) -> str:
    """With what `printable` would drop written as an escape."""
    if printable(text) == text:
        return text
    return "".join(printable(letter) or letter.encode("unicode_escape").decode() for letter in text)


FILTERS: dict[str, Callable[..., object]] = {
    "when": _when,
    "took": _took,
    "dollars": dollars,
    "count": "{:,}".format,
    "counted": _counted,
    "short": _short,
    "size": _size,
    "percent": percent,
    "words": lambda name: name.replace("_", " "),
    "as_text": _as_text,
    "printable": printable,
    "unstarred": lambda text: text.replace("**", ""),
    "with_code": _with_code,
    "visible": _visible,
    "basename": os.path.basename,
    "by_place": lambda items, field="": {place_key(getattr(item, field, item)): item for item in items},
    "twice": lambda items: [(item, item) for item in items],
    "shorten": shorten,
    "redact": _redact,
    "segment": _segment,
    "place_key": place_key,
    "session_url": lambda name: f"/sessions/{_segment(name)}",
}
