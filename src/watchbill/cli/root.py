"""The `watchbill` command. Each subcommand's module is imported only when it is called."""

from importlib import import_module

import click

from watchbill import __version__
from watchbill.cli import hook
from watchbill.cli.output import Program

COMMANDS = {
    "run": "Have an agent do a task in this repo, and prove it.",
    "grade": "See what your agents cost, and whether their claims were true.",
    "trial": "Compare models on your own tasks, by cost per verified outcome.",
    "feed": "Give the fleet each model's verified rate and cost, for `model: auto`.",
    "setup": "Wire this repo into Claude Code, Codex, Gemini CLI and OpenCode.",
    "up": "Start the agent server and its pages.",
    "chat": "Talk to a bot of the running server.",
    "task": "Have a bot do something now, later or on a schedule.",
    "workflow": "Run workflows, and approve their steps.",
    "worker": "Run unattended work beside the server, on any machine.",
    "approvals": "List the tool calls that wait for approval, and decide them.",
    "check": "Check a config folder, with no database.",
    "list": "List the running server's bots, channels, skills and the like.",
    "prompt": "Show the prompt that a message would get, step by step.",
    "secret": "Store secrets for bots' tools.",
    "budget": "Show how near each budget is to its cap, and set limits.",
    "backup": "Write the database and the files to one archive.",
    "restore": "Restore a backup into an empty home.",
    "view": "Orient in a repo, take leases and leave handoffs.",
    "space": "Exchange messages between agents.",
    "mcp": "Serve the repo's leases, tasks, messages and history to an MCP client.",
    "fleet": "Pull and serve open-weight models.",
    "doctor": "Check every part and the hooks, and say how to mend each fault.",
}
"""Each name is a module of this package that holds a click command of the same name."""


class _Root(Program):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"watchbill.cli.{cmd_name}"), cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([*COMMANDS.items(), ("hook", hook.SUMMARY)])


@click.group(cls=_Root, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="%(prog)s %(version)s")
def root() -> None:
    """Run, coordinate and grade AI agents on your own machines."""
