"""The agent runtime: bots, channels and turns, on PostgreSQL. `Runtime.open` is the way in."""

from typing import TYPE_CHECKING

from watchbill.base.lazy import lazy_exports

if TYPE_CHECKING:
    from watchbill.agents.attachments import Upload as Upload
    from watchbill.agents.backup.archive import Manifest as Manifest
    from watchbill.agents.backup.restoring import restore as restore
    from watchbill.agents.backup.writing import back_up as back_up
    from watchbill.agents.catalogue.bot import Bot as Bot
    from watchbill.agents.catalogue.bot import ModelParams as ModelParams
    from watchbill.agents.catalogue.carapace import Carapace as Carapace
    from watchbill.agents.catalogue.catalogue import Catalogue as Catalogue
    from watchbill.agents.catalogue.check import CheckReport as CheckReport
    from watchbill.agents.catalogue.check import check_config as check_config
    from watchbill.agents.catalogue.documents import Skill as Skill
    from watchbill.agents.catalogue.documents import Template as Template
    from watchbill.agents.catalogue.integration import Integration as Integration
    from watchbill.agents.catalogue.item import Item as Item
    from watchbill.agents.catalogue.item import Source as Source
    from watchbill.agents.catalogue.item import validated as validated
    from watchbill.agents.catalogue.limit import Limit as Limit
    from watchbill.agents.catalogue.mcp_server import McpServer as McpServer
    from watchbill.agents.catalogue.policy import ToolPolicy as ToolPolicy
    from watchbill.agents.catalogue.secret import Secret as Secret
    from watchbill.agents.catalogue.values import Names as Names
    from watchbill.agents.channel_config import ChannelConfig as ChannelConfig
    from watchbill.agents.channel_files import ChannelFiles as ChannelFiles
    from watchbill.agents.channels import Channel as Channel
    from watchbill.agents.client import Client as Client
    from watchbill.agents.client import announced as announced
    from watchbill.agents.diagnosis import diagnose_agents as diagnose_agents
    from watchbill.agents.heartbeats.config import HeartbeatConfig as HeartbeatConfig
    from watchbill.agents.jobs.worker import live_workers as live_workers
    from watchbill.agents.jobs.worker import working as working
    from watchbill.agents.messages import AssistantMessage as AssistantMessage
    from watchbill.agents.messages import Check as Check
    from watchbill.agents.messages import Command as Command
    from watchbill.agents.messages import Entry as Entry
    from watchbill.agents.messages import ToolCall as ToolCall
    from watchbill.agents.messages import ToolResult as ToolResult
    from watchbill.agents.messages import TurnEnd as TurnEnd
    from watchbill.agents.messages import UserMessage as UserMessage
    from watchbill.agents.providers.definition import FLEET as FLEET
    from watchbill.agents.providers.definition import ProviderDefinition as ProviderDefinition
    from watchbill.agents.providers.directory import asked_for as asked_for
    from watchbill.agents.providers.model import Model as Model
    from watchbill.agents.providers.model import ModelError as ModelError
    from watchbill.agents.providers.model import ToolSchema as ToolSchema
    from watchbill.agents.providers.services import OpenAICompatible as OpenAICompatible
    from watchbill.agents.routes.access import Access as Access
    from watchbill.agents.routes.app import create_app as create_app
    from watchbill.agents.runtime import Runtime as Runtime
    from watchbill.agents.seams import Seams as Seams
    from watchbill.agents.seams import SendBack as SendBack
    from watchbill.agents.settings import Settings as Settings
    from watchbill.agents.spending.budgets import BudgetError as BudgetError
    from watchbill.agents.spending.caps import BudgetStatus as BudgetStatus
    from watchbill.agents.spending.settings import BudgetSettings as BudgetSettings
    from watchbill.agents.tasks.task import Task as Task
    from watchbill.agents.tasks.task import TaskOrder as TaskOrder
    from watchbill.agents.tools.approvals import Approval as Approval
    from watchbill.agents.tools.process import capture as capture
    from watchbill.agents.tools.python_tools import PythonTool as PythonTool
    from watchbill.agents.tools.python_tools import get_settings as get_settings
    from watchbill.agents.tools.python_tools import register as register
    from watchbill.agents.tools.shell import run_command as run_command
    from watchbill.agents.tools.tool import Tool as Tool
    from watchbill.agents.tools.tool import ToolUse as ToolUse
    from watchbill.agents.tools.turn_variables import current_turn as current_turn
    from watchbill.agents.tools.workspace import Workspace as Workspace
    from watchbill.agents.traces.reports import TraceFilter as TraceFilter
    from watchbill.agents.turns.request import RunBudget as RunBudget
    from watchbill.agents.turns.request import TurnRequest as TurnRequest
    from watchbill.agents.turns.turn import Event as Event
    from watchbill.agents.turns.turn import Reply as Reply
    from watchbill.agents.turns.turn import Turn as Turn
    from watchbill.agents.workflows.definition import Workflow as Workflow
    from watchbill.agents.workflows.run import Run as Run
    from watchbill.agents.workflows.run import Trigger as Trigger
    from watchbill.agents.workflows.steps import gated_work as gated_work
else:
    __getattr__, __all__ = lazy_exports(
        __name__,
        {
            "backup.archive": ["Manifest"],
            "backup.restoring": ["restore"],
            "backup.writing": ["back_up"],
            "catalogue.bot": ["Bot", "ModelParams"],
            "catalogue.carapace": ["Carapace"],
            "catalogue.catalogue": ["Catalogue"],
            "catalogue.check": ["CheckReport", "check_config"],
            "catalogue.documents": ["Skill", "Template"],
            "catalogue.integration": ["Integration"],
            "channels": ["Channel"],
            "client": ["Client", "announced"],
            "messages": [
                "ToolCall",
                "AssistantMessage",
                "Check",
                "Command",
                "Entry",
                "ToolResult",
                "TurnEnd",
                "UserMessage",
            ],
            "providers.definition": ["FLEET", "ProviderDefinition"],
            "providers.model": ["Model", "ModelError", "ToolSchema"],
            "providers.services": ["OpenAICompatible"],
            "routes.access": ["Access"],
            "routes.app": ["create_app"],
            "runtime": ["Runtime"],
            "seams": ["Seams", "SendBack"],
            "settings": ["Settings"],
            "spending.budgets": ["BudgetError"],
            "spending.caps": ["BudgetStatus"],
            "tools.process": ["capture"],
            "tools.python_tools": ["get_settings", "register", "PythonTool"],
            "tools.shell": ["run_command"],
            "tools.tool": ["Tool", "ToolUse"],
            "tools.turn_variables": ["current_turn"],
            "tools.workspace": ["Workspace"],
            "traces.reports": ["TraceFilter"],
            "turns.request": ["RunBudget", "TurnRequest"],
            "turns.turn": ["Event", "Reply", "Turn"],
            "jobs.worker": ["live_workers", "working"],
            "tasks.task": ["Task", "TaskOrder"],
            "workflows.definition": ["Workflow"],
            "workflows.run": ["Run", "Trigger"],
            "attachments": ["Upload"],
            "channel_config": ["ChannelConfig"],
            "channel_files": ["ChannelFiles"],
            "catalogue.item": ["Source", "Item", "validated"],
            "catalogue.limit": ["Limit"],
            "catalogue.secret": ["Secret"],
            "catalogue.mcp_server": ["McpServer"],
            "catalogue.policy": ["ToolPolicy"],
            "tools.approvals": ["Approval"],
            "heartbeats.config": ["HeartbeatConfig"],
            "workflows.steps": ["gated_work"],
            "providers.directory": ["asked_for"],
            "catalogue.values": ["Names"],
            "spending.settings": ["BudgetSettings"],
            "diagnosis": ["diagnose_agents"],
        },
    )
