"""The settings of context assembly."""

from typing import Any

from pydantic import NonNegativeInt, PositiveInt, field_validator

from watchbill.agents.catalogue.values import Names, Share
from watchbill.agents.channel_config import Verbosity
from watchbill.agents.settings import Section


class ContextSettings(Section, frozen=True):
    global_base_prompt: str = ""
    memory_scheme_prompt: str = (
        "Your memory is files in {memory_rel}/, which you keep with the file tool. MEMORY.md is for lasting facts and "
        "preferences: keep it short and current. Append what happens to logs/YYYY-MM-DD.md, and put longer notes in "
        "reference/. Use search_memory before saying that you do not remember."
    )
    memory_scheme_flush_prompt: str = (
        "This part of a conversation is about to be archived. Save what will still matter to your memory files."
    )
    channel_workspace_prompt: str = (
        "This channel keeps its working notes in {workspace_path}. The .md files at its top are shown to you: keep "
        "them current with the file tool, and move finished ones to archive/, which search_channel_archive searches. "
        "{data_listing}"
    )

    context_pruning_enabled: bool = True
    context_pruning_keep_turns: NonNegativeInt = 3
    context_pruning_min_length: PositiveInt = 200

    rag_top_k: PositiveInt = 5
    rag_similarity_threshold: Share = 0.3
    tool_retrieval_top_k: PositiveInt = 10
    tool_retrieval_threshold: Share = 0.1
    fs_index_top_k: PositiveInt = 8
    fs_index_similarity_threshold: Share = 0.3

    tool_result_summarize_enabled: bool = True
    tool_result_summarize_threshold: PositiveInt | None = None
    tool_result_summarize_model: str = ""
    tool_result_summarize_max_tokens: PositiveInt = 600
    tool_result_summarize_exclude_tools: Names = ()

    compaction_interval: PositiveInt = 30
    compaction_keep_turns: NonNegativeInt = 10
    compaction_model: str = ""
    memory_flush_enabled: bool = False
    memory_flush_model: str = ""
    section_index_count: NonNegativeInt = 10
    section_index_verbosity: Verbosity = "standard"

    @field_validator("tool_result_summarize_exclude_tools", mode="before")
    @classmethod
    def _json_list_too(cls, value: Any) -> Any:
        return value.strip("[]").replace('"', "") if isinstance(value, str) else value


def first_set(*choices: Any) -> Any:
    """The first that is not None: the channel's, the bot's, the setting."""
    return next(choice for choice in choices if choice is not None)
