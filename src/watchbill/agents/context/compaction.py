"""Compaction: after a turn, older turns move from the prompt into sections. Whole turns move, and none is deleted."""

import re
from contextlib import suppress
from uuid import uuid4

import msgspec

from watchbill.agents.context.draft import PastTurn, past_turns
from watchbill.agents.context.settings import ContextSettings, first_set
from watchbill.agents.messages import Entry, TurnEnd
from watchbill.agents.providers.calling import ask_aside
from watchbill.agents.providers.model import estimate_tokens
from watchbill.agents.sections import Summary, lines_of
from watchbill.agents.turns.request import TurnRequest
from watchbill.agents.turns.turn import Turn
from watchbill.base.errors import WatchbillError
from watchbill.base.text import shorten, storable_json

_FULL = 0.85
_SHARE_KEPT = 0.25
_INSTRUCTIONS = (
    "Summarise this part of a conversation, so that it can be found again. Keep names, numbers and decisions. Answer "
    'only with JSON: {"title": "a few words", "summary": "at most three sentences", "tags": ["up to five"]}'
)


def is_due(turn: Turn) -> bool:
    """Turns that had to be left out to fit the window are archived even where compaction is off."""
    settings, config, bot = turn.settings.section(ContextSettings), turn.channel.config, turn.bot
    if turn.draft.watermark > turn.window.archived + 1:
        return True
    interval = first_set(config.compaction_interval, bot.compaction_interval, settings.compaction_interval)
    full = len(turn.draft.past) + 1 >= interval or turn.draft.tokens > turn.model.room * _FULL
    return full and _is_on(turn)


def _is_on(turn: Turn) -> bool:
    return bool(first_set(turn.channel.config.context_compaction, turn.bot.context_compaction, True))


async def compact(turn: Turn) -> Summary | None:
    """Archive all but the newest turns of this turn's session. None if there are no others."""
    window = await turn.runtime.channels.window(turn.session_id, from_archive=True)
    ended = max((entry.seq for entry in window.entries if isinstance(entry.message, TurnEnd)), default=0)
    entries = [entry for entry in window.entries if entry.seq <= ended]
    kept_from = _first_kept(turn, past_turns(entries), ended + 1) if _is_on(turn) else 0
    leaving = [entry for entry in entries if entry.seq < max(kept_from, window.watermark)]
    if not leaving:
        return None
    text = shorten("\n".join(lines_of(leaving).values()), turn.model.room * 2)
    summary = await _summarise(turn, text, leaving)
    if not await turn.runtime.sections.add(turn.log.session, leaving, summary):
        return None
    await _flush_memory(turn, text)
    return summary


def _first_kept(turn: Turn, turns: list[PastTurn], end: int) -> int:
    settings, config, bot = turn.settings.section(ContextSettings), turn.channel.config, turn.bot
    keep = first_set(config.compaction_keep_turns, bot.compaction_keep_turns, settings.compaction_keep_turns)
    interval = first_set(config.compaction_interval, bot.compaction_interval, settings.compaction_interval)
    room = turn.model.room * _SHARE_KEPT
    for count, past in enumerate(reversed(turns)):
        room -= sum(map(estimate_tokens, past.messages))
        if count >= (keep if keep < interval else interval // 2) or (count and room < 0):
            break
        end = past.first_seq
    return end


async def _summarise(turn: Turn, text: str, entries: list[Entry]) -> Summary:
    """A section is searched by its own words, so a poor summary loses nothing."""
    settings = turn.settings.section(ContextSettings)
    model = turn.channel.config.compaction_model or turn.bot.compaction_model or settings.compaction_model
    with suppress(WatchbillError, msgspec.MsgspecError):
        answer = await ask_aside(turn, "compaction", _INSTRUCTIONS, text, model=model, max_tokens=400)
        found = re.search(r"\{.*\}", answer, re.S)
        summary = msgspec.json.decode(found[0] if found else "", type=Summary)
        return Summary(
            *storable_json([summary.title[:100], summary.summary[:500], [tag[:30] for tag in summary.tags[:5]]])
        )
    first_line = next(iter(lines_of(entries).values()))
    return Summary(first_line.removeprefix("[USER]: ")[:80], tags=["auto-truncated"])


async def _flush_memory(turn: Turn, text: str) -> None:
    settings = turn.settings.section(ContextSettings)
    enabled = first_set(turn.channel.config.memory_flush_enabled, settings.memory_flush_enabled)
    if enabled and turn.bot.memory_scheme and not (turn.channel.client_id or "").startswith("memory:"):
        prompt = f"{settings.memory_scheme_flush_prompt}\n\n{shorten(text, turn.model.room)}"
        request = TurnRequest(prompt, turn.bot.id, settings.memory_flush_model, unattended=True)
        await turn.runtime.send(request, client_id=f"memory:{turn.bot.id}", session_id=uuid4())
