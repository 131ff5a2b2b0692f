"""The kinds of definition. A new kind is one class, and one line here."""

from watchbill.agents.catalogue.bot import Bot
from watchbill.agents.catalogue.carapace import Carapace
from watchbill.agents.catalogue.documents import Skill, Template
from watchbill.agents.catalogue.integration import Integration
from watchbill.agents.catalogue.item import Item
from watchbill.agents.catalogue.limit import Limit
from watchbill.agents.catalogue.mcp_server import McpServer
from watchbill.agents.catalogue.policy import PolicyDefaults, ToolPolicy
from watchbill.agents.catalogue.secret import Secret
from watchbill.agents.keys import ApiKey
from watchbill.agents.providers.definition import ProviderDefinition
from watchbill.agents.tools.python_tools import PythonTool
from watchbill.agents.workflows.definition import Workflow

KINDS: list[type[Item]] = [
    Bot,
    Carapace,
    Skill,
    Template,
    Workflow,
    Integration,
    PythonTool,
    McpServer,
    ToolPolicy,
    PolicyDefaults,
    Limit,
    Secret,
    ProviderDefinition,
    ApiKey,
]
