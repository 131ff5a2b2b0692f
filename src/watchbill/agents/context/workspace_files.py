"""The steps that show the bot its files: its memory, the channel's notes, and passages that match the message."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from watchbill.agents.catalogue.documents import Template
from watchbill.agents.context.draft import Draft
from watchbill.agents.context.instructions import filled
from watchbill.agents.context.settings import ContextSettings, first_set
from watchbill.agents.retrieval.places import channel_folder, workspace_folder
from watchbill.agents.turns.turn import Turn

_MOST_CHARS = 50_000
_MOST_NAMES = 100


def _texts(turn: Turn, paths: list[Path]) -> dict[str, str]:
    """Those that are not blank, up to a limit for all of them together."""
    texts, room = {}, _MOST_CHARS
    for path in paths:
        if text := turn.folders.read(path):
            cut = "\n[The rest is too long to show here. The file tool reads it.]" * (len(text) > room)
            texts[turn.folders.as_named(path)] = (text[:room] + cut).strip()
            room = max(0, room - len(text))
    return texts


def _listing(turn: Turn, folder: Path) -> dict[str, str]:
    names = [path.name for path in turn.folders.files(folder, "[!.]*")][:_MOST_NAMES]
    return {f"{turn.folders.as_named(folder)}/ (the names of its files)": "\n".join(names)} if names else {}


def _at_home(turn: Turn) -> bool:
    """False in a repo, where the file tool cannot reach the bot's own folders."""
    return turn.workspace.root == turn.folders.root


async def memory(draft: Draft, turn: Turn) -> None:
    if not turn.bot.memory_scheme:
        return
    folder, today = turn.folders.memory, datetime.now(UTC).astimezone(turn.settings.timezone).date()
    if _at_home(turn):
        prompt = turn.settings.section(ContextSettings).memory_scheme_prompt
        draft.system.add("the memory's instructions", filled(prompt, memory_rel="memory"))
        draft.equipment.grant("file")
    draft.equipment.grant("search_memory", "get_memory_file")
    paths = {
        "memory_scheme_bootstrap": folder / "MEMORY.md",
        "memory_scheme_today_log": folder / f"logs/{today}.md",
        "memory_scheme_yesterday_log": folder / f"logs/{today - timedelta(days=1)}.md",
    }
    texts = _texts(turn, list(paths.values()))
    draft.show_files("memory", texts | _listing(turn, folder / "reference"))
    for event, path in paths.items():
        if text := texts.get(turn.folders.as_named(path)):
            turn.emit(event, chars=len(text))


async def channel_files(draft: Draft, turn: Turn) -> None:
    config = turn.channel.config
    if not (config.channel_workspace_enabled and _at_home(turn)):
        return
    folder = turn.folders.channel(turn.channel.id)
    template = turn.runtime.catalogue.all(Template).get(config.workspace_schema_template_id)
    draft.system.add(
        "the workspace's schema", config.workspace_schema_content or (template.content if template else "")
    )
    instructions = filled(
        turn.settings.section(ContextSettings).channel_workspace_prompt,
        workspace_path=turn.folders.as_named(folder),
        channel_id=str(turn.channel.id),
        data_listing="Files in data/ are only named.",
    )
    draft.system.add("the workspace's instructions", instructions)
    texts = _texts(turn, turn.folders.files(folder, "[!.]*.[mM][dD]"))
    draft.show_files("channel", texts | _listing(turn, folder / "data"))
    draft.equipment.grant("file", "search_channel_workspace", "search_channel_archive", "list_workspace_channels")
    turn.runtime.retrieval.refresh(channel_folder(turn.folders, turn.channel.id))
    turn.emit("channel_workspace_context", count=len(texts), chars=sum(map(len, texts.values())))


async def workspace_retrieval(draft: Draft, turn: Turn) -> None:
    options, settings = turn.bot.workspace, turn.settings.section(ContextSettings)
    if not (options.enabled and options.indexing.enabled and turn.channel.config.workspace_rag):
        return
    folders, top_k = turn.folders, first_set(options.indexing.top_k, settings.fs_index_top_k)
    hits = await turn.runtime.retrieval.search_folder(
        workspace_folder(turn.bot, folders),
        turn.text,
        top_k=top_k,
        threshold=first_set(options.indexing.similarity_threshold, settings.fs_index_similarity_threshold),
    )
    named = [(folders.as_named(folders.own / hit.key), hit.text) for hit in hits]
    if passages := [f"From {name}:\n{text}" for name, text in named if name not in draft.files]:
        draft.riders.add("the workspace's passages", "\n\n".join(passages))
        turn.emit("fs_context", count=len(passages))
