"""The steps that deal with older turns: pruning their tool results, and the index of those that are archived."""

from watchbill.agents.context.draft import Draft, pruned
from watchbill.agents.context.settings import ContextSettings, first_set
from watchbill.agents.turns.turn import Turn

_BATCH = 10


async def pruning(draft: Draft, turn: Turn) -> None:
    """Pruning rewrites the prefix, so it takes a batch of turns at a time."""
    settings, config, bot = turn.settings.section(ContextSettings), turn.channel.config, turn.bot
    if not first_set(config.context_pruning, bot.context_pruning, settings.context_pruning_enabled):
        return
    keep = first_set(
        config.context_pruning_keep_turns, bot.context_pruning_keep_turns, settings.context_pruning_keep_turns
    )
    old = max(0, len(draft.past) - keep)
    count = saved = 0
    for past in draft.past[: old - old % _BATCH]:
        for index, message in enumerate(past.messages):
            past.messages[index] = pruned(message, settings.context_pruning_min_length)
            if past.messages[index] is not message:
                count, saved = count + 1, saved + len(getattr(message, "output", ""))
    if count:
        turn.emit("context_pruning", pruned_count=count, chars_saved=saved, turns_pruned=old - old % _BATCH)


async def sections(draft: Draft, turn: Turn) -> None:
    if draft.watermark == 1:
        return
    settings, config = turn.settings.section(ContextSettings), turn.channel.config
    if draft.memo.section_index is None:
        count = first_set(config.section_index_count, settings.section_index_count)
        verbosity = config.section_index_verbosity or settings.section_index_verbosity
        newest = await turn.runtime.sections.newest(turn.channel.id, count)
        draft.memo.section_index = "\n".join(section.line(verbosity) for section in newest)
    opening = (
        "Earlier turns of this conversation are left out. read_conversation_history finds what was said, with "
        "'search:WORDS', and opens a section by its number."
    )
    draft.system.add("the index of earlier turns", f"{opening}\n{draft.memo.section_index}".strip())
    draft.equipment.grant("read_conversation_history")
    turn.emit(
        "section_index_context", count=len(draft.memo.section_index.splitlines()), chars=len(draft.memo.section_index)
    )
