"""What forms call a field and say of it, and the names that they offer for it. Fields are known by name alone."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from watchbill import agents, loop
from watchbill.agents import Runtime

if TYPE_CHECKING:
    from watchbill.web.forms import Control

_SPELLINGS = {word.lower(): word for word in ("API", "AWS", "ID", "MCP", "RAG", "RPM", "TPM", "URL", "USD")}
_LABELS = {
    "is_enabled": "Enabled",
    "local_tools": "Tools",
    "mcp_tools": "MCP servers",
    "model_provider_id": "Provider",
    "model_provider_id_override": "Provider override",
    "bot_id": "Bot",
    "workflow_id": "Workflow",
    "scheduled_at": "When",
    "recurrence": "Repeat",
    "verify": "Check",
    "scope_type": "Applies to",
    "scope_value": "Bot or model",
    "env": "Environment",
}
_UNSAID_PARENTS = ("model_params", "execution_config")

CONTROLS: dict[str, "Control"] = {
    **dict.fromkeys(("system_prompt", "system_prompt_fragment", "content", "prompt", "channel_prompt"), "long"),
    **dict.fromkeys(("workspace_schema_content", "execution_config.system_preamble"), "long"),
    "steps": "yaml",
}
"""Where the type does not tell."""

HINTS = {
    "id": "How files, commands and other definitions name it.",
    "provider_type": "For a server of your own, or any other maker's, choose openai compatible.",
    "base_url": "Such as http://localhost:8080/v1. The makers' own need none.",
    "models": "A bot that names one of these, and no provider, is answered here.",
    "default_model": "Blank takes the first that the provider lists.",
    "model": "Blank takes the provider's default.",
    "model_provider_id": "Blank chooses by the model's name. fleet is this machine.",
    "carapaces": "Bundles of tools, skills and instructions.",
    "pinned_tools": "Always offered. The others are offered when a message seems to need them.",
    "url": "For a server over HTTP. Leave it blank if you give a command.",
    "command": "For a server that watchbill starts.",
    "headers": 'As JSON, such as {"X-Team": "core"}.',
    "env": 'As JSON, such as {"TOKEN": "..."}.',
    "tool_name": "A name, or a pattern such as exec_*.",
    "conditions.arguments": "As YAML, such as  command: {prefix: git push}",
    "priority": "The lowest number that matches decides.",
    "scope_value": "Blank when it applies to all.",
    "scheduled_at": "Blank is now. Or +30m, or 2027-03-01T09:00.",
    "recurrence": "An interval such as +1d, or a cron line such as 0 9 * * 1-5.",
    "verify": "A command that must pass, such as pytest.",
    "working_directory": "A whole path. Blank is the bot's own folder.",
    "params": "As YAML, such as  topic: {type: string, required: true}",
    "steps": "As YAML: a list of {id, prompt}. Add requires_approval: true for a gate.",
    "local_tools_override": "Keeps only these of the bot's own. [] keeps none.",
    "channel_workspace_enabled": "Its Markdown files go into every prompt.",
}


def _ids(kind: type["agents.Item"]) -> Callable[[Runtime], Iterable[str]]:
    return lambda runtime: runtime.catalogue.all(kind)


def _tools(runtime: Runtime) -> Iterable[str]:
    return [*sorted(runtime.toolbox.built_in), *runtime.catalogue.all(agents.PythonTool), *loop.TOOL_NAMES]


def _providers(runtime: Runtime) -> Iterable[str]:
    return [*runtime.providers.enabled(), agents.FLEET]


_OFFERED = {
    name: source
    for names, source in {
        "local_tools local_tools_disabled tool_name tools": _tools,
        "model_provider_id model_provider_id_override": _providers,
        "bot_id delegate_bots scope_value": _ids(agents.Bot),
        "carapaces carapaces_extra includes": _ids(agents.Carapace),
        "skills skills_extra": _ids(agents.Skill),
        "mcp_servers mcp_tools": _ids(agents.McpServer),
        "secrets allowed_secrets": _ids(agents.Secret),
        "workflow_id": _ids(agents.Workflow),
    }.items()
    for name in names.split()
}


def suggestions(name: str, runtime: Runtime) -> list[str]:
    source = _OFFERED.get(name.rpartition(".")[2])
    return list(dict.fromkeys(source(runtime))) if source else []


def label(name: str) -> str:
    parts = [_LABELS.get(part, part) for part in name.split(".") if part not in _UNSAID_PARENTS]
    text = " ".join(_SPELLINGS.get(word, word) for word in "_".join(parts).split("_"))
    return text[0].upper() + text[1:]
