"""The step that chooses which of the granted tools to offer. The others are listed, and can be called all the same."""

import re

from watchbill.agents.context.draft import Draft
from watchbill.agents.context.settings import ContextSettings, first_set
from watchbill.agents.providers.model import MOST_TOOLS
from watchbill.agents.retrieval.records import Document
from watchbill.agents.tools.tool import Tool
from watchbill.agents.turns.turn import Turn

_SHARE_OF_ROOM = 0.25

# Tools stand first in a prompt, so each one that is added spoils the whole cached prefix. A conversation that has done
# this a few times is cheaper with every tool offered.
_MOST_WIDENINGS = 3


async def tools(draft: Draft, turn: Turn) -> None:
    own, toolbox, settings = draft.equipment, turn.runtime.toolbox, turn.settings.section(ContextSettings)
    draft.tools = await toolbox.granted(turn, own)
    extra = {tool.name: tool for tool in turn.seams.extra_tools(turn)}
    always = [name for name, tool in draft.tools.items() if {name, tool.pack} & {*own.pinned_tools, *own.client_tools}]
    draft.tools |= extra
    optional = [tool for name, tool in draft.tools.items() if name not in always and name not in extra]
    few = len(optional) <= settings.tool_retrieval_top_k
    if (few or not turn.bot.tool_retrieval or draft.memo.widenings >= _MOST_WIDENINGS) and _fit(draft.tools, turn):
        draft.offer(draft.tools)
        return
    draft.tools["get_tool_info"] = toolbox.built_in["get_tool_info"]
    wanted = [*always, *extra, *draft.mentioned.get("tools", ()), "get_tool_info", *await _retrieved(turn, optional)]
    if not set(wanted) <= set(draft.memo.offered):
        draft.memo.widenings += 1
        draft.offer(wanted)
    if not _fit({tool.name: tool for tool in draft.offered}, turn):
        draft.memo.offered = list(dict.fromkeys(wanted))
        while len(draft.memo.offered) > 1 and not _fit({tool.name: tool for tool in draft.offered}, turn):
            draft.memo.offered.pop()
    # Listing them all, offered or not, keeps this text the same from turn to turn.
    lines = [
        "You have these tools too. If one is not on offer, get_tool_info gives its parameters:",
        *map(_line, optional),
    ]
    draft.system.add("the list of tools", "\n".join(lines))
    turn.emit("tool_index", unretrieved_count=len(draft.tools) - len(draft.offered))


def _fit(tools: dict[str, Tool], turn: Turn) -> bool:
    return len(tools) <= MOST_TOOLS and sum(tool.tokens for tool in tools.values()) <= turn.model.room * _SHARE_OF_ROOM


async def _retrieved(turn: Turn, tools: list[Tool]) -> list[str]:
    settings = turn.settings.section(ContextSettings)
    hits = await turn.runtime.retrieval.search(
        [Document.of_tool(tool.schema) for tool in tools],
        turn.text,
        top_k=settings.tool_retrieval_top_k,
        threshold=first_set(turn.bot.tool_similarity_threshold, settings.tool_retrieval_threshold),
        per_document=1,
    )
    turn.trace("tool_retrieval", selected=[hit.title for hit in hits], similarities=[hit.similarity for hit in hits])
    return [hit.title for hit in hits]


def _line(tool: Tool) -> str:
    required = tool.schema.parameters.get("required", ())
    names = [name if name in required else f"[{name}]" for name in tool.schema.parameters.get("properties", ())]
    gist = re.split(r"(?<=\.)\s|\n", tool.schema.description.strip(), maxsplit=1)[0][:80]
    return f"- {tool.name}({', '.join(names)}): {gist}"
