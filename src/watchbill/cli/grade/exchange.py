"""`grade export` and `grade merge`."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import click

from watchbill import grade
from watchbill.base.errors import UsageError, WatchbillError
from watchbill.cli.grade.options import filter_options, refresh
from watchbill.cli.output import json_option, print_json, print_text, warn
from watchbill.grade.records import Filters

if TYPE_CHECKING:
    from watchbill.grade import Preview
    from watchbill.grade.exchange.formats import Format

_FORMATS: dict[str, "Format"] = {".csv": "csv", ".md": "markdown"}
_NAMED_IN_PREVIEW = 5


@click.command()
@click.argument("session_ids", nargs=-1, metavar="[ID]...")
@click.option("--all", "everything", is_flag=True, help="Every session.")
@click.option(
    "--format", type=click.Choice(["atif", "json", "csv", "markdown"]), help="By default as --out ends, or else json."
)
@click.option("--out", metavar="PATH", help="A file, or a folder for several in ATIF. By default, standard output.")
@click.option("--yes", is_flag=True, help="Approve a redacted export without being asked.")
@click.option("--unredacted", is_flag=True, help="Keep secrets and paths. A person must approve it, at a terminal.")
@filter_options
@json_option
def export(
    session_ids: tuple[str, ...],
    everything: bool,
    format: "Format | None",
    out: str | None,
    yes: bool,
    unredacted: bool,
    as_json: bool,
    **filters: Unpack[Filters],
) -> None:
    """Export sessions, redacted, once you approve a preview.

    Select them by ID, with filters, or with --all.
    """
    out = None if out == "-" else out
    if not (session_ids or everything or any(filters.values())):
        raise UsageError("No session is selected.", "Give an ID, a filter such as --since 7d, or --all.")
    if as_json and not out:
        raise UsageError("--json prints what was written, so it needs --out.", "For the sessions, use --format json.")
    if unredacted and (yes or not sys.stdin.isatty()):
        raise WatchbillError("An unredacted export needs a person's approval.", "Run it at a terminal, without --yes.")
    refresh()
    result = grade.export(
        session_ids,
        format=format or _FORMATS.get(Path(out or "").suffix.lower(), "json"),
        out=out or sys.stdout.buffer,
        approve=(lambda preview: True) if yes else partial(_approved, out),
        unredacted=unredacted,
        **filters,
    )
    if as_json:
        print_json(result)
        return
    if result.transcripts_gone:
        warn(f"These sessions' transcripts are gone, or on another machine: {_some(result.transcripts_gone)}.")
    if out:
        print_text(f"Sessions exported to {out}: {len(result.sessions):,}.")


def _approved(out: str | None, preview: "Preview") -> bool:
    taken = ", ".join(f"{kind} ({count:,})" for kind, count in preview.redactions.items())
    facts = {
        "Sessions": f"{len(preview.sessions):,}: {_some(preview.sessions)}",
        "Format": f"{preview.format}, {preview.bytes:,} bytes",
        "Redacted": f"home folders, {taken}".rstrip(", ") if preview.redacted else "NO: it may hold secrets",
        "No transcript": _some(preview.transcripts_gone),
        "To": f"{out} (which is replaced)" if out and Path(out).is_file() else out or "standard output",
        "Read it all in": preview.draft,
    }
    warn(f"{preview.sample}…\n\n" + "\n".join(f"{name + ':':<16}{value}" for name, value in facts.items() if value))
    click.echo("Export it? [y/N] ", err=True, nl=False)
    answer = sys.stdin.readline()
    if not answer:
        warn("")
        raise WatchbillError("Nobody approved the export, and nothing was written.", "In a script, add --yes.")
    return answer.strip().lower() in ("y", "yes")


def _some(session_ids: list[str]) -> str:
    more = len(session_ids) - _NAMED_IN_PREVIEW
    return ", ".join(session_ids[:_NAMED_IN_PREVIEW]) + (f" and {more:,} more" if more > 0 else "")


@click.command()
@click.argument("file")
@json_option
def merge(file: str, as_json: bool) -> None:
    """Take in another machine's JSON export.

    Merging the same FILE twice changes nothing.
    """
    refresh()
    result = grade.merge(file)
    if as_json:
        print_json(result)
    else:
        counts = f"{result.added:,} added, {result.updated:,} updated, {result.unchanged:,} unchanged"
        print_text(f"Sessions from {result.key_id[:22]}: {counts}.")
