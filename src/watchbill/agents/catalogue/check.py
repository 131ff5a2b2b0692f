"""What a config folder holds, and what is wrong with it. This needs no database."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from watchbill.agents.catalogue.catalogue import Catalogue
from watchbill.agents.catalogue.integration import Integration
from watchbill.agents.catalogue.item import Item
from watchbill.agents.catalogue.kinds import KINDS
from watchbill.agents.catalogue.mcp_server import McpServer
from watchbill.agents.integrations.code import Code
from watchbill.agents.settings import Settings
from watchbill.agents.tools.built_in import BUILT_IN
from watchbill.agents.tools.python_tools import PythonTool
from watchbill.base.errors import WatchbillError
from watchbill.base.home import default_config
from watchbill.base.prices import price_list
from watchbill.base.settings import read_env_file
from watchbill.base.text import did_you_mean

_ALWAYS_COUNTED = ["bots", "carapaces", "skills", "workflows", "templates", "integrations"]


class CheckReport(Struct):
    loaded: dict[str, int]
    """The folder's own definitions by kind, without those that ship with watchbill."""
    errors: list[str]
    warnings: list[str]


def check_config(config: Path | None = None, extra_tools: Iterable[str] = ()) -> CheckReport:
    """`extra_tools` are the names of those that a turn's seams can add. They are read only if one may be meant."""
    try:
        settings = Settings.load(config)
    except WatchbillError as error:
        return CheckReport(dict.fromkeys(_ALWAYS_COUNTED, 0), [error.one_line], [])
    catalogue = Catalogue(settings)
    own = {kind.kind: [item for item in catalogue.all(kind).values() if item.source_type != "system"] for kind in KINDS}
    known = {kind.kind: list(catalogue.all(kind)) for kind in KINDS}
    known["tools"] += [name for names in BUILT_IN.values() for name in names]
    every = [item for items in own.values() for item in items]
    if any(kind == "tools" and name not in known["tools"] for item in every for kind, name in item.references()):
        known["tools"] += extra_tools
    missing = [warning for item in every for warning in _missing(item, known)]
    integrations = catalogue.all(Integration).values()
    others = [problem for integration in integrations for problem in Code().problems(integration)]
    others += _price_problems(settings)
    errors = [*catalogue.errors(), *(problem for problem in others if not isinstance(problem, str))]
    remarks = [*catalogue.remarks(), *(problem for problem in others if isinstance(problem, str))]
    return CheckReport(
        dict.fromkeys(_ALWAYS_COUNTED, 0) | {kind: len(items) for kind, items in own.items() if items},
        [error.one_line for error in errors],
        [*catalogue.warnings(), *missing, *remarks, *_unread_settings(settings, catalogue)],
    )


def _missing(item: Item, known: dict[str, list[str]]) -> Iterator[str]:
    for kind, name in dict.fromkeys(item.references()):
        if name not in (names := known.get(kind, [])):
            among, hint = kind.replace("mcp_", "MCP "), did_you_mean(name, names)
            yield f"{item.source_path}: {name!r} is not among the {among}, and is skipped. {hint}".strip()


def _price_problems(settings: Settings) -> Iterator[str | WatchbillError]:
    """There is one price list, which the grader shares."""
    if settings.config != default_config().resolve():
        if (path := settings.config / "prices.yaml").exists():
            yield f"{path}: this file has no effect here. Move it to {default_config()}."
        return
    try:
        price_list()
    except WatchbillError as error:
        yield error


def _unread_settings(settings: Settings, catalogue: Catalogue) -> Iterator[str]:
    path, known = settings.config / ".env", [name.upper() for name in settings.names()]
    known += [key for integration in catalogue.all(Integration).values() for key in integration.keys]
    readers = {item.source_path for kind in (PythonTool, McpServer) for item in catalogue.all(kind).values()}
    texts = b"\n".join(Path(file).read_bytes() for file in readers if file)
    for name in read_env_file(path):
        if name not in known and name.encode() not in texts:
            hint = did_you_mean(name, known, closeness=0.85) or "Only your own tools and mcp.yaml can use it."
            yield f"{path}: the setting {name} is not supported. {hint}"
