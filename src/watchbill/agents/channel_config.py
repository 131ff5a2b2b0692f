"""What a channel changes about the bot that answers in it."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from watchbill.agents.catalogue.bot import HistoryOptions
from watchbill.agents.catalogue.values import Fallbacks, Folded, Names, Skills

Verbosity = Annotated[Literal["compact", "standard", "detailed"], Folded]


class ChannelConfig(HistoryOptions, frozen=True):
    """An `_override` list keeps only those of the bot's own that it names. Without one, `_disabled` subtracts."""

    inert = frozenset({"private", "require_mention", "passive_memory", "index_segments"})

    category: str | None = None
    integration: str | None = None
    dispatch_config: dict[str, Any] | None = None

    model_override: str = ""
    model_provider_id_override: str = ""
    model_tier_overrides: dict[str, Any] = Field(default_factory=dict)
    fallback_models: Fallbacks = ()
    max_iterations: PositiveInt | None = None
    task_max_run_seconds: PositiveInt | None = None

    local_tools_override: Names | None = None
    local_tools_disabled: Names = ()
    mcp_servers_override: Names | None = None
    mcp_servers_disabled: Names = ()
    client_tools_override: Names | None = None
    client_tools_disabled: Names = ()
    pinned_tools_override: Names | None = None
    skills_override: Skills | None = None
    skills_extra: Skills = ()
    skills_disabled: Names = ()
    carapaces_extra: Names = ()
    carapaces_disabled: Names = ()
    activated_integrations: Names = ()

    channel_prompt: str = ""
    channel_prompt_workspace_file_path: str = ""
    channel_workspace_enabled: bool = False
    workspace_schema_template_id: str = ""
    workspace_schema_content: str = ""
    workspace_rag: bool = True

    section_index_count: NonNegativeInt | None = None
    section_index_verbosity: Verbosity | None = None
    memory_flush_enabled: bool | None = None
