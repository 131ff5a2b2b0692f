"""The steps that give the model its instructions, the time and the user's message."""

import re
from datetime import UTC, datetime

from watchbill.agents.catalogue.documents import Template
from watchbill.agents.context.draft import Draft
from watchbill.agents.context.settings import ContextSettings
from watchbill.agents.turns.turn import Turn

_BASE_PROMPT = Template.id_of("prompts/base")
_FIELD = re.compile(r"\{(\{[^{}]*\})\}|\{(\w+)\}")


def filled(text: str, **fields: str) -> str:
    """Fill in `{name}` fields. Unknown ones become empty, `{{text}}` is `{text}`, and any other braces stay."""
    return _FIELD.sub(lambda match: match[1] or fields.get(match[2], ""), text).strip()


async def bot_prompt(draft: Draft, turn: Turn) -> None:
    draft.system.add("the global prompt", turn.settings.section(ContextSettings).global_base_prompt)
    if turn.bot.base_prompt:
        folders, template = turn.folders, turn.runtime.catalogue.all(Template).get(_BASE_PROMPT)
        shared = folders.read(folders.root / "common/prompts/base.md") if folders.is_shared else ""
        base = shared or (template.content if template else "")
        draft.system.add("the base prompt", filled(base, bot_name=turn.bot.name or turn.bot.id))
    draft.system.add("the bot's prompt", turn.bot.system_prompt)


async def current_time(draft: Draft, turn: Turn) -> None:
    now = datetime.now(UTC)
    local = now.astimezone(turn.settings.timezone)
    in_utc = f" ({now:%H:%M} UTC)" if local.tzname() != "UTC" else ""
    draft.riders.add("the time", f"Current time: {local:%Y-%m-%d %H:%M %Z}{in_utc}")


async def channel_prompt(draft: Draft, turn: Turn) -> None:
    config, folders = turn.channel.config, turn.folders
    name = config.channel_prompt_workspace_file_path.removeprefix("/workspace/")
    draft.system.add("the channel's prompt", (name and folders.read(folders.root / name)) or config.channel_prompt)
    draft.riders.add("the preamble", turn.request.preamble)
    draft.riders.add("the extra context", await turn.seams.extra_context(turn))


async def user_message(draft: Draft, turn: Turn) -> None:
    draft.user_message = turn.request.as_message()
    draft.user_message.context = f"<context>\n{draft.riders}\n</context>"
