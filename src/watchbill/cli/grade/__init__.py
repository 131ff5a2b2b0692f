"""`watchbill grade`. Its commands are in the modules named in `_MODULES`, each under its own name."""

from importlib import import_module
from typing import Unpack

import click
import msgspec

from watchbill.base.errors import UsageError
from watchbill.cli.grade.options import filter_options, refresh
from watchbill.cli.output import json_option, print_json, print_text
from watchbill.grade.records import Filters

_MODULES = {
    "scan": "core",
    "sessions": "core",
    "show": "core",
    "usage": "core",
    **dict.fromkeys(("rates", "handoff", "carry-forward", "commits", "blame"), "recall"),
    **dict.fromkeys(("search", "asks", "beliefs", "ask"), "recall"),
    "export": "exchange",
    "merge": "exchange",
}


class _Grade(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = import_module(f"{__name__}.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command


@click.group(cls=_Grade, invoke_without_command=True)
@filter_options
@json_option
@click.option("--web", is_flag=True, help="Serve the grading pages, with no database, and open them in a browser.")
@click.pass_context
def grade(context: click.Context, /, as_json: bool, web: bool, **filters: Unpack[Filters]) -> None:
    """See what your agents cost, and whether their claims were true.

    Reads the transcripts of Claude Code, Codex, Gemini CLI, OpenCode and others. It calls no model, and nothing
    leaves this machine.
    """
    from watchbill.grade import searched_folders, summary

    if context.invoked_subcommand:
        if web:
            raise UsageError(f"--web does not go with `{context.invoked_subcommand}`.")
        if as_json or any(filters.values()):
            raise UsageError(f"Options go after `{context.invoked_subcommand}`, not before it.")
        return
    if web and (as_json or any(filters.values())):
        raise UsageError("--web takes no other option.", "The pages have filters of their own.")
    scanned = refresh()
    if web:
        _serve_pages()
        return
    result = summary(**filters)
    if as_json:
        print_json(msgspec.structs.asdict(result) | {"skipped": scanned.skipped})
        return
    from watchbill.cli.grade import report

    if result.sessions or result.tokens.total:
        report.print_summary(result, scanned)
    elif any(filters.values()):
        print_text("No session matches these filters.")
    else:
        report.print_nothing_found(searched_folders(), scanned)


def _serve_pages() -> None:
    import sys
    import threading
    import webbrowser
    from contextlib import suppress

    from watchbill.base.http_server import run_async
    from watchbill.web import serve_grading

    def on_ready(link: str) -> None:
        print_text(f"The grading pages are up: {link}\nCtrl-C stops them.")
        if sys.stdout.isatty():  # Some browsers return only when they are closed.
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()

    with suppress(KeyboardInterrupt):
        run_async(serve_grading(on_ready))
