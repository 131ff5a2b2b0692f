"""What the rules say of one call."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from watchbill.agents.catalogue.policy import APPROVAL_SECONDS, PolicyDefaults, ToolPolicy
from watchbill.agents.tools.settings import ToolSettings
from watchbill.agents.tools.tool import Given, Tool

if TYPE_CHECKING:
    from watchbill.agents.runtime import Runtime

_DEFAULTS = "settings"


class Defaults(Struct):
    default_action: str
    enabled: bool


class Ruling(Struct):
    action: str
    rule_id: str | None = None
    reason: str = ""
    timeout: float = APPROVAL_SECONDS


def defaults(runtime: "Runtime") -> Defaults:
    given, stored = runtime.settings.section(ToolSettings), runtime.catalogue.all(PolicyDefaults).get(_DEFAULTS)
    action, enabled = (stored.default_action, stored.enabled) if stored else (None, None)
    return Defaults(
        action or given.tool_policy_default_action, given.tool_policy_enabled if enabled is None else enabled
    )


async def change_defaults(runtime: "Runtime", fields: Mapping[str, Any]) -> None:
    if _DEFAULTS in runtime.catalogue.all(PolicyDefaults):
        await runtime.catalogue.update(PolicyDefaults, _DEFAULTS, fields)
    else:
        await runtime.catalogue.create(PolicyDefaults, {**fields, "id": _DEFAULTS})


async def ruling(runtime: "Runtime", bot_id: str, tool: Tool | str, arguments: Given) -> Ruling:
    """A tool may have its own reason to ask. Only a rule that allows it by its very name lifts that."""
    names = (tool,) if isinstance(tool, str) else (tool.name, *tool.aliases)
    caution = "" if isinstance(tool, str) else await tool.caution(runtime, arguments)
    fallback = defaults(runtime)
    rules = runtime.catalogue.all(ToolPolicy).values() if fallback.enabled else ()
    fitting = (rule for rule in rules if rule.applies(bot_id, names, arguments))
    if rule := min(fitting, key=lambda rule: (rule.priority, rule.bot_id is None), default=None):
        found = Ruling(rule.action, rule.id, rule.reason or f"The rule {rule.id} applies.", rule.approval_timeout)
    else:
        action = fallback.default_action if fallback.enabled else "allow"
        found = Ruling(action, reason=f"No rule applies, and the default action is {action}.")
    if caution and found.action == "require_approval":
        found.reason = f"{found.reason} {caution}"
    elif caution and found.action == "allow" and not (rule and rule.tool_name in names):
        return Ruling("require_approval", reason=caution)
    return found
