"""The step that acts on `@skill:`, `@tool:`, `@tool-pack:` and `@bot:` in the user's message, and on a bare `@name`."""

import re

from watchbill.agents.catalogue.bot import Bot
from watchbill.agents.catalogue.values import SkillEntry
from watchbill.agents.context.draft import Draft
from watchbill.agents.context.skills import known_skills
from watchbill.agents.turns.turn import Turn

_MENTION = re.compile(r"(?<![\w<@])@(?:(skill|tool-pack|tool|bot):)?([^\W\d](?:[\w./-]*\w)?)")
_MOST = 20


async def mentions(draft: Draft, turn: Turn) -> None:
    tags = list(dict.fromkeys(_MENTION.findall(turn.text)))[:_MOST]
    if not tags:
        return
    own, known, bots = draft.equipment, known_skills(turn), turn.runtime.catalogue.all(Bot)
    tools = await turn.runtime.toolbox.granted(turn, own)
    found: dict[str, list[str]] = {"skills": [], "tools": [], "bots": []}
    for kind, name in tags:
        if kind in ("", "skill") and (
            skill := _skill_meant(name, list(known if kind else own.skills.keys() & known.keys()))
        ):
            found["skills"].append(skill)
            if own.skills.get(skill, SkillEntry(id=skill)).mode != "pinned":
                draft.riders.add(f"the skill {skill}", known[skill].text)
        elif kind in ("", "tool") and name in tools:
            found["tools"].append(name)
        elif kind == "tool-pack":
            found["tools"] += [tool.name for tool in tools.values() if tool.pack == name]
        # A task's prompt may be a bot's own words, and a bot must not choose its own delegates.
        elif kind in ("", "bot") and name in bots and name != turn.bot.id and not turn.request.task_id:
            found["bots"].append(name)
            draft.riders.add(f"the note on {name}", f"You can hand work to the bot {name} with delegate_to_agent.")
    draft.mentioned = found
    if any(found.values()):
        turn.emit(
            "tagged_context", tags=[f"@{kind}{':' * bool(kind)}{name}" for kind, name in tags], knowledge=[], **found
        )


def _skill_meant(name: str, skills: list[str]) -> str | None:
    """The skill of this id, or the only one whose id ends in it."""
    endings = [skill for skill in skills if skill.endswith(f"/{name}")]
    return name if name in skills else endings[0] if len(endings) == 1 else None
