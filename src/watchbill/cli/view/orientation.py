"""Entering a repo and leaving it: the manifest, the reports and the handoff."""

from typing import TYPE_CHECKING, Any

import click

from watchbill.cli.dialect import SEED_SPACE, show, show_line, wants_json
from watchbill.cli.output import print_json, print_text
from watchbill.cli.view.group import changing, command, reading, view

if TYPE_CHECKING:
    from watchbill.coord import Report

_STATUSES = ("passed", "failed", "skipped", "unknown")
_workspace_id = click.option("--workspace-id", help="The workspace's name [default: the folder's].")


@command(view)
@_workspace_id
def init(workspace_id: str | None) -> None:
    """Make the view's folders, without scanning any file."""
    opened = changing()
    show(opened.init(workspace_id=workspace_id), f"The view is in {opened.workspace.own_view}.")


@command(view)
@_workspace_id
@click.option("--force", is_flag=True, help="Sync even the home folder.")
def sync(**options: Any) -> None:
    """Bring the manifest of files up to date."""
    manifest = changing().sync(**options)
    show(manifest, f"Synced {manifest.workspace_id}. Files: {len(manifest.files):,}.")


@command(view)
def brief() -> None:
    """Say what the repo is, what to read and how to check it."""
    about = reading().brief()
    success, manifest, workspace = about["success"], about["manifest"], about.get("workspace", {})
    lines = {
        "Level": f"{success['level']} {success['label']}. {success['summary']}",
        "Purpose": workspace.get("purpose"),
        "Focus": workspace.get("current_focus"),
        "Manifest": f"{manifest['freshness']}, {manifest['file_count']:,} files",
        "Read": ", ".join(read["path"] for read in manifest["recommended_reads"]),
        "Verify with": "; ".join(about["verification_commands"]),
        "Take care": "; ".join(about["known_risks"]),
        "Next": "; ".join(each.get("command") or f"{each['path']}: {each['reason']}" for each in about["next_actions"]),
    }
    show(about, "\n".join(f"{label}: {text}" for label, text in lines.items() if text), report=True)


@command(view)
@click.option("--budget", type=click.IntRange(0), default=8192, show_default=True, help="Bytes at most; 0 for all.")
def context(budget: int) -> None:
    """Say all that you should know now, most useful first."""
    if not wants_json(report=True):
        print_text(reading().context_text(budget=budget))
    else:
        (show_line if budget else print_json)(reading().context(budget=budget))


@command(view)
def preflight() -> None:
    """Check that it is safe to start work."""
    _show_report(reading().preflight())


@command(view)
@click.pass_context
def audit(ctx: click.Context) -> None:
    """Find broken records, whatever is out of date, and handoffs whose "passed" the evidence contradicts."""
    from watchbill import loop

    opened, graded = reading().snapshot(), loop.has_parts("grade") and not ctx.meta.get(SEED_SPACE)
    _show_report(opened.audit(loop.contradicted_handoffs(opened) if graded else ()))


@command(view)
@click.option("--mission", required=True, help="What you set out to do.")
@click.option("--summary", required=True, help="What came of it.")
@click.option("--decision", "decisions", multiple=True)
@click.option("--assumption", "assumptions", multiple=True)
@click.option("--open-thread", "open_threads", multiple=True, help="Something left to do. It becomes a task.")
@click.option("--changed-path", "changed_paths", multiple=True)
@click.option("--validation-status", "status", metavar=f"[{'|'.join(_STATUSES)}]", default="unknown")
@click.option("--validation-command", "commands", multiple=True)
@click.option("--validation-notes", "notes")
@click.pass_context
def log(ctx: click.Context, /, status: str, commands: tuple[str, ...], notes: str | None, **fields: Any) -> None:
    """Leave a handoff for the next agent."""
    if status not in _STATUSES and not ctx.meta.get(SEED_SPACE):
        raise click.UsageError(f"--validation-status is one of {', '.join(_STATUSES)}.")
    validation = {"status": status if status in _STATUSES else "unknown", "commands": commands, "notes": notes or None}
    packet = changing().log(**fields, validation=validation)
    show(packet, f"Left handoff {packet.id[:8]} (validation: {packet.validation.status}).")


def _show_report(report: "Report") -> None:
    show(report, report.text(), report=True)
    click.get_current_context().exit(0 if report.ok else 1)
