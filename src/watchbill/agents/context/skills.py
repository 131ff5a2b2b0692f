"""The steps that give the bot its skills: whole, in retrieved passages, or as an index to fetch from."""

from collections.abc import Mapping
from contextlib import suppress

from watchbill.agents.catalogue.documents import Skill
from watchbill.agents.catalogue.item import Source
from watchbill.agents.catalogue.values import SkillEntry
from watchbill.agents.context.draft import Draft
from watchbill.agents.context.settings import ContextSettings
from watchbill.agents.retrieval.records import Document
from watchbill.agents.turns.turn import Turn
from watchbill.base.errors import WatchbillError

_MODE_OF_FOLDER = {"rag": "rag", "on-demand": "on_demand", "on_demand": "on_demand"}


def known_skills(turn: Turn) -> Mapping[str, Skill]:
    catalogued = turn.runtime.catalogue.all(Skill)
    return {**catalogued, **turn.draft.workspace_skills} if turn.draft.workspace_skills else catalogued


async def workspace_skills(draft: Draft, turn: Turn) -> None:
    """A shared workspace's skills are known by their paths, and their folder gives their mode."""
    folders = turn.folders
    for folder in (folders.root / "common/skills", folders.own / "skills") if folders.is_shared else ():
        for path in folders.files(folder, "**/*.md"):
            name = path.relative_to(folders.root).as_posix()
            with suppress(WatchbillError):
                [draft.workspace_skills[name]] = Skill.read(Source(path, path.relative_to(folders.root), "", "file"))
                mode = _MODE_OF_FOLDER.get(path.relative_to(folder).parts[0], "pinned")
                draft.equipment.add_skills([SkillEntry.model_validate({"id": name, "mode": mode})])


async def skills(draft: Draft, turn: Turn) -> None:
    known = known_skills(turn)
    entries = [entry for entry in draft.equipment.skills.values() if entry.id in known]
    if pinned := [entry.id for entry in entries if entry.mode == "pinned"]:
        for name in pinned:
            draft.system.add(f"the skill {name}", known[name].text)
        turn.emit("skill_pinned_context", count=len(pinned), chars=sum(len(known[name].content) for name in pinned))
    if retrieved := [entry for entry in entries if entry.mode == "rag"]:
        await _retrieve(draft, turn, retrieved, known)
    if listed := [entry.id for entry in entries if entry.mode == "on_demand"]:
        lines = [f"- {name}: {known[name].title}. {known[name].description}".removesuffix(". ") for name in listed]
        draft.system.add("the list of skills", "\n".join(["Skills that get_skill fetches:", *lines]))
        turn.emit("skill_index", count=len(listed))
    if retrieved or listed:
        draft.equipment.grant("get_skill")


async def _retrieve(draft: Draft, turn: Turn, entries: list[SkillEntry], known: Mapping[str, Skill]) -> None:
    settings = turn.settings.section(ContextSettings)
    # Two workspaces may each have a skill at one path.
    names = {f"skill:{known[entry.id].source_path or entry.id}": entry.id for entry in entries}
    documents = [Document(key, known[name].title, known[name].content) for key, name in names.items()]
    thresholds = [entry.similarity_threshold for entry in entries if entry.similarity_threshold is not None]
    threshold = min(thresholds, default=settings.rag_similarity_threshold)
    hits = await turn.runtime.retrieval.search(documents, turn.text, top_k=settings.rag_top_k, threshold=threshold)
    if hits:
        passages = [f"From the skill {names[hit.key]}, which get_skill gives whole:\n{hit.text}" for hit in hits]
        draft.riders.add("the skills' passages", "\n\n".join(passages))
        turn.emit("skill_context", count=len(hits), chars=sum(len(hit.text) for hit in hits))
