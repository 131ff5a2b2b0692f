"""What a heartbeat's run is told. It has a session of its own, so one with no news leaves the channel as it was."""

import re
from datetime import datetime
from difflib import SequenceMatcher
from itertools import pairwise
from uuid import UUID

from msgspec import Struct

from watchbill.agents.heartbeats.config import HeartbeatConfig, HeartbeatSettings
from watchbill.agents.messages import AssistantMessage, Entry, UserMessage
from watchbill.base.text import shorten

_NOTHING = "NOTHING_TO_REPORT"
_NO_NEWS = re.compile(r"\W*(nothing[ _](new[ _])?to[ _]report|heartbeat_ok)\W*", re.I)
_ALIKE = 0.8
_MESSAGES_SHOWN = 10


class Beat(Struct):
    """One run of a heartbeat."""

    id: UUID
    status: str
    run_at: datetime
    completed_at: datetime | None
    result: str | None
    error: str | None


def is_news(reply: str) -> bool:
    """Models wrap the agreed word in marks, or put their reasons before it."""
    if not any(map(str.isalnum, reply)):
        return bool(reply.strip())
    return not (_NO_NEWS.fullmatch(reply) or reply.rstrip(" \n.*`").endswith(_NOTHING))


def briefing(
    config: HeartbeatConfig, settings: HeartbeatSettings, channel: str, history: list[Beat], entries: list[Entry]
) -> str:
    if config.dispatch_mode == "optional":
        rule = "Your reply is not shown. Use post_heartbeat_to_channel if, and only if, there is something to report."
    else:
        rule = f"Your reply is posted there. If there is nothing new to report, reply only {_NOTHING}."
    lines = [f"This is an automatic heartbeat of the channel {channel!r}, and nobody is waiting. {rule}"]
    if history:
        lines.append(f"The last one was at {history[0].run_at:%Y-%m-%d %H:%M} UTC.")
    if said := [line for entry in entries if (line := _line(entry))]:
        lines += ["The channel's latest messages:", *said[-_MESSAGES_SHOWN:]]
    if reports := [beat.result for beat in history if beat.result and is_news(beat.result)]:
        most = config.previous_result_max_chars
        most = settings.heartbeat_previous_conclusion_chars if most is None else most
        lines.append(f"Your last report:\n{reports[0][: most or None]}")
        lines += [f"Before that: {report.splitlines()[0][:200]}" for report in reports[1:6]]
    if config.repetition_detection and _repeat_themselves(reports[:3]):
        lines.append("Your last three reports said much the same. Do not say it again unless it has changed.")
    return "\n".join(lines)


def _line(entry: Entry) -> str:
    message = entry.message
    if not isinstance(message, UserMessage | AssistantMessage) or not message.text:
        return ""
    who = "user" if isinstance(message, UserMessage) else "you"
    return f"[{entry.time:%Y-%m-%d %H:%M} UTC, {who}] {shorten(message.text, 400)}"


def _repeat_themselves(reports: list[str]) -> bool:
    ratios = [SequenceMatcher(None, one[:500], other[:500]).ratio() for one, other in pairwise(reports)]
    return len(ratios) == 2 and min(ratios) > _ALIKE
