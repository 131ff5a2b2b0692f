"""The modules of Spindrel that a config folder's files may import, and what stands in for each."""

import ast
from collections.abc import Iterator
from importlib import import_module
from types import ModuleType

_REGISTRY = ("tools.python_tools", ["register", "get_settings"])

PATHS: dict[str, tuple[str, list[str]]] = {
    "app.tools.registry": _REGISTRY,
    "integrations._register": _REGISTRY,
    "app.agent.dispatchers": ("integrations.dispatchers", ["register"]),
    "app.agent.hooks": (
        "integrations.hooks",
        ["HookContext", "IntegrationMeta", "register_hook", "register_integration"],
    ),
    "app.agent.context": (
        "tools.turn_variables",
        [
            "current_bot_id",
            "current_session_id",
            "current_channel_id",
            "current_client_id",
            "current_correlation_id",
            "current_dispatch_type",
            "current_dispatch_config",
        ],
    ),
}
"""Each path gives a module under `watchbill.agents`, and the names that are taken from it."""


def is_provided(name: str) -> bool:
    """Whether a dotted name is one of these modules, a package above one, or a name in one."""
    module, _, member = name.rpartition(".")
    return any(f"{path}.".startswith(f"{name}.") for path in PATHS) or (module in PATHS and member in PATHS[module][1])


def stand_in(name: str) -> ModuleType:
    module = ModuleType(name)
    if name in PATHS:
        ours, members = PATHS[name]
        vars(module).update({member: getattr(import_module(f"watchbill.agents.{ours}"), member) for member in members})
    for child in {path.removeprefix(f"{name}.").partition(".")[0] for path in PATHS if path.startswith(f"{name}.")}:
        setattr(module, child, stand_in(f"{name}.{child}"))
    return module


def lacking(name: str) -> str:
    return f"{name} is a part of Spindrel that watchbill does not have"


def further_imports(code: ast.AST) -> Iterator[tuple[int, str]]:
    """The line and name of each import that reaches further into Spindrel, those inside functions too."""
    statements = [code]
    for node in statements:
        statements += [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr)]
        if isinstance(node, ast.Import | ast.ImportFrom):
            within = f"{'.' * node.level}{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for name in (f"{within}{alias.name}".removesuffix(".*") for alias in node.names):
                if name.startswith("app.") and not is_provided(name):
                    yield node.lineno, name
