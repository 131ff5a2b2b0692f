"""How every command prints: results on stdout, errors and progress on stderr."""

import errno
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, TypeVar

import click

from watchbill.base.errors import MachineError, UsageError, WatchbillError

T = TypeVar("T")

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON value.")


class Program(click.Group):
    """A top-level command, which ends on an expected failure with its cause and next step."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _reported(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _reported(ctx):
            return super().invoke(ctx)


@contextmanager
def _reported(ctx: click.Context) -> Iterator[None]:
    try:
        yield
    except click.exceptions.NoArgsIsHelpError:
        raise
    except click.UsageError as error:
        _fail(ctx, UsageError(error.format_message(), f"See `{(error.ctx or ctx).command_path} --help`."))
    except WatchbillError as error:
        _fail(ctx, error)
    except OSError as error:
        if error.errno == errno.EPIPE:
            raise
        _fail(ctx, MachineError.of(error))
    except MemoryError:
        _fail(ctx, MachineError("There is not enough memory.", "Free some, or raise this process's limit."))
    except KeyboardInterrupt:
        ctx.exit(130)


def _fail(ctx: click.Context, error: WatchbillError) -> NoReturn:
    """A cause may quote text that has line breaks of its own."""
    warn(f"error: {' '.join(map(str.strip, error.cause.splitlines()))}\n{error.next_step}".rstrip())
    ctx.exit(error.exit_status)


def print_json(value: object) -> None:
    """Print plain data, msgspec records or dataclasses."""
    import msgspec

    try:
        encoded = msgspec.json.encode(value, enc_hook=str)
    except UnicodeEncodeError:  # A file's name or an argument was not UTF-8.
        from watchbill.base.text import storable_json

        encoded = msgspec.json.encode(storable_json(msgspec.to_builtins(value, enc_hook=str)))
    click.echo(msgspec.json.format(encoded, indent=2), nl=False)  # Adding the newline would copy it all.
    click.echo()


def print_text(text: str, *, end: str = "\n") -> None:
    """Print text that may come from a user, a model or a transcript: a terminal shows it, and obeys none of it."""
    from watchbill.base.text import printable

    click.echo(printable(text) + end, nl=False)


def print_result(value: T, as_json: bool, as_text: Callable[[T], str]) -> None:
    if as_json:
        print_json(value)
    else:
        print_text(as_text(value))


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
