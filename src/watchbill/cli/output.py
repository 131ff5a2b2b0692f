"""How every command prints: results on stdout, errors and progress on stderr."""

import errno
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from watchbill.base.errors import WatchbillError

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON value.")


class Program(click.Group):
    """A top-level command, which ends on an expected failure with its cause and next step."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except WatchbillError as error:
            warn(f"error: {error}")
            ctx.exit(error.exit_status)
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise
            warn(f"error: {error.filename}: {error.strerror}." if error.filename else f"error: {error}")
            ctx.exit(1)
        except KeyboardInterrupt:
            ctx.exit(130)


def print_json(value: object) -> None:
    """Print plain data, msgspec records or dataclasses."""
    import msgspec

    click.echo(msgspec.json.format(msgspec.json.encode(value, enc_hook=str), indent=2))


def print_text(text: str, *, end: str = "\n") -> None:
    """Print text that may come from a user, a model or a transcript: a terminal shows it, and obeys none of it."""
    from watchbill.base.text import printable

    click.echo(printable(text) + end, nl=False)


def warn(text: str) -> None:
    from watchbill.base.text import printable

    click.echo(printable(text), err=True)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Give a function of (label, bytes done, bytes in all) that draws a passing bar, on a terminal only."""
    if not sys.stderr.isatty():
        yield lambda label, done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", visible=False)
        yield lambda label, done, total: bar.update(task, description=label, completed=done, total=total, visible=True)
