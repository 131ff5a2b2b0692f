"""How each form's fields are grouped, and the kinds of definition that Settings lists."""

from dataclasses import dataclass
from typing import NamedTuple

from watchbill import agents


class Layout(NamedTuple):
    groups: dict[str, tuple[str, ...]]
    """Fields by title. The first group is open. Those that none names come last."""
    hidden: tuple[str, ...] = ()


def _layout(main: str, hidden: str = "", **groups: str) -> Layout:
    named = {"": main} | {title.replace("_", " "): names for title, names in groups.items()}
    return Layout({title: tuple(names.split()) for title, names in named.items()}, tuple(hidden.split()))


@dataclass(frozen=True)
class Kind:
    item: type[agents.Item]
    title: str
    noun: str
    about: str
    """It teaches the first step, too."""
    columns: tuple[str, ...]
    layout: Layout

    @property
    def is_named(self) -> bool:
        """Whether a person gives each its id."""
        return "id" not in self.layout.hidden


_HISTORY = (
    "history_mode context_pruning context_pruning_keep_turns context_compaction compaction_interval"
    " compaction_keep_turns compaction_model"
)

KINDS = {
    "providers": Kind(
        agents.ProviderDefinition,
        "Providers",
        "provider",
        "Where models are served. With none, a local model is downloaded and answers.",
        ("provider_type", "base_url", "default_model", "is_enabled"),
        _layout(
            "id provider_type base_url api_key default_model is_enabled",
            Models_and_limits="display_name models context_window rpm_limit tpm_limit",
            Amazon_Bedrock="aws_region aws_profile aws_access_key_id aws_secret_access_key",
        ),
    ),
    "bots": Kind(
        agents.Bot,
        "Bots",
        "bot",
        "A model, its instructions, and the tools that it may use.",
        ("model", "local_tools", "carapaces"),
        _layout(
            "id name model_provider_id model system_prompt local_tools carapaces",
            Equipment="skills mcp_servers pinned_tools client_tools delegate_bots memory_scheme tool_retrieval",
            Model_options="model_params fallback_models context_window audio_input",
            Workspace="workspace shared_workspace_id cross_workspace_access",
            History=_HISTORY,
        ),
    ),
    "carapaces": Kind(
        agents.Carapace,
        "Carapaces",
        "carapace",
        "Bundles of tools, skills and instructions that any bot or channel can take on.",
        ("description", "local_tools"),
        _layout("id name description system_prompt_fragment local_tools skills includes"),
    ),
    "skills": Kind(
        agents.Skill,
        "Skills",
        "skill",
        "Pages of know-how in Markdown, which a bot reads when it needs them.",
        ("description",),
        _layout("id name description content tags"),
    ),
    "templates": Kind(
        agents.Template,
        "Templates",
        "template",
        "Text for a model, such as how to lay out a channel's workspace.",
        ("description", "compatible_integrations"),
        _layout("name description content category compatible_integrations", hidden="id"),
    ),
    "workflows": Kind(
        agents.Workflow,
        "Workflows",
        "workflow",
        "Steps that run in order, with conditions and approval gates. Start one under Automation.",
        ("description",),
        _layout("id name description steps params", Step_defaults="defaults"),
    ),
    "mcp-servers": Kind(
        agents.McpServer,
        "MCP servers",
        "MCP server",
        "Other programs' tools. Add one, then name it in a bot's equipment.",
        ("url", "command", "is_enabled"),
        _layout("id display_name url api_key command args is_enabled"),
    ),
    "policies": Kind(
        agents.ToolPolicy,
        "Tool policies",
        "policy",
        "Rules that allow a tool call, deny it, or have you approve it.",
        ("tool_name", "action", "bot_id", "enabled"),
        _layout("id tool_name action bot_id reason enabled"),
    ),
    "secrets": Kind(
        agents.Secret,
        "Secrets",
        "secret",
        "Encrypted values that a task's commands get as environment variables, and that no model ever sees.",
        ("description",),
        _layout("name value description", hidden="id"),
    ),
    "budgets": Kind(
        agents.Limit,
        "Budgets",
        "budget",
        "Caps on what a bot, a model or everything may spend. Unattended work always has one.",
        ("scope_type", "scope_value", "period", "limit_usd", "limit_tokens"),
        _layout("id period scope_type scope_value limit_usd limit_tokens enabled"),
    ),
}

CHANNEL = _layout(
    "model_provider_id_override model_override channel_prompt channel_workspace_enabled",
    hidden="activated_integrations workspace_schema_template_id integration dispatch_config",
    Equipment=(
        "carapaces_extra carapaces_disabled skills_extra skills_disabled skills_override local_tools_disabled"
        " local_tools_override pinned_tools_override mcp_servers_disabled mcp_servers_override"
    ),
    History=_HISTORY,
)
TASK = _layout(
    "prompt bot_id title scheduled_at recurrence",
    hidden="task_type",
    Proof_and_budget="working_directory verify escalate class budget max_run_seconds",
    Model_and_equipment="model_override execution_config",
)
HEARTBEAT = _layout(
    "enabled prompt interval_minutes workflow_id",
    Quiet_hours="quiet_start quiet_end timezone",
    Model_and_budget="model_provider_id model fallback_models budget max_run_seconds",
)
