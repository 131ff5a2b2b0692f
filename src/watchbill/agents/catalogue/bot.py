"""Bots."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from watchbill.agents.catalogue.item import Item, Typed
from watchbill.agents.catalogue.values import Fallbacks, Folded, Names, Share, Skills

FOLDER_NAME = r"^\w[\w.-]*$"


class ModelParams(Typed, frozen=True):
    temperature: float | None = None
    max_tokens: PositiveInt | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    reasoning_effort: str | None = None


class Indexing(Typed, frozen=True):
    inert = frozenset({"include_bots", "embedding_model", "segments", "cooldown_seconds", "watch"})

    enabled: bool = True
    patterns: Names = ("**/*.py", "**/*.md", "**/*.yaml")
    similarity_threshold: Share | None = None
    top_k: PositiveInt | None = None


class WorkspaceOptions(Typed, frozen=True):
    inert = frozenset({"type", "docker", "host"})

    enabled: bool = False
    """Retrieve from the workspace's files on every turn."""
    indexing: Indexing = Indexing()
    timeout: PositiveFloat = 120
    max_output_bytes: PositiveInt | None = None
    network: bool = False
    env_passthrough: Names = ()


class ToolResultOptions(Typed, frozen=True):
    enabled: bool | None = None
    threshold: PositiveInt | None = None
    model: str | None = None
    max_tokens: PositiveInt | None = None
    exclude_tools: Names = ()


class HistoryOptions(Typed, frozen=True):
    """Set by the channel, or else the bot, or else the settings."""

    history_mode: str | None = None
    context_pruning: bool | None = None
    context_pruning_keep_turns: NonNegativeInt | None = None
    context_compaction: bool | None = None
    compaction_interval: PositiveInt | None = None
    compaction_keep_turns: NonNegativeInt | None = None
    compaction_model: str | None = None


class Bot(Item, HistoryOptions, frozen=True):
    kind = "bots"
    noun = "bot"
    route = "/admin/bots"
    patterns = ("bots/*",)
    inert = frozenset(
        {
            "persona",
            "memory",
            "knowledge",
            "host_exec",
            "filesystem_indexes",
            "filesystem_access",
            "docker_sandbox_profiles",
            "workspace_only",
            "memory_max_inject_chars",
            "knowledge_max_inject_chars",
            "memory_knowledge_compaction_prompt",
            "compaction_prompt_template_id",
        }
    )

    id: str = Field(pattern=FOLDER_NAME, max_length=100)
    name: str = ""
    display_name: str | None = None
    avatar_url: str | None = None
    integration_config: dict[str, object] = Field(default_factory=dict)

    model: str = ""
    model_provider_id: str = ""
    model_params: ModelParams = ModelParams()
    fallback_models: Fallbacks = ()
    context_window: int | None = Field(default=None, ge=1024)
    audio_input: Annotated[Literal["transcribe", "native"], Folded] = "transcribe"

    system_prompt: str = "You are a helpful assistant."
    base_prompt: bool = True
    skills: Skills = ()
    carapaces: Names = ()
    memory_scheme: Annotated[Literal["workspace_files"], Folded] | None = None

    local_tools: Names = ()
    client_tools: Names = ()
    mcp_servers: Names = ()
    pinned_tools: Names = ()
    tool_retrieval: bool = True
    tool_similarity_threshold: Share | None = None
    tool_result_config: ToolResultOptions = ToolResultOptions()
    delegate_bots: Names = ()

    workspace: WorkspaceOptions = WorkspaceOptions()
    shared_workspace_id: str | None = Field(default=None, pattern=FOLDER_NAME)
    cross_workspace_access: bool = False

    def references(self) -> Iterable[tuple[str, str]]:
        yield from (("skills", skill.id) for skill in self.skills)
        yield from (("carapaces", name) for name in self.carapaces)
        yield from (("tools", name) for name in (*self.local_tools, *self.client_tools))
        yield from (("mcp_servers", name) for name in self.mcp_servers)
        yield from (("bots", name) for name in self.delegate_bots if name != "*")
