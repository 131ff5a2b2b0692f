"""What the grader's commands share: the filters, and the scan before reading."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import date, datetime, time, timedelta
from functools import cache
from typing import TypeVar, get_args

import click

from watchbill.base.errors import UsageError
from watchbill.base.text import did_you_mean
from watchbill.cli.output import progress_bar
from watchbill.grade.evidence.records import Verdict
from watchbill.grade.records import ScanResult

F = TypeVar("F", bound=Callable[..., None])

_DAYS_AGO = {"today": 0, "yesterday": 1}


def refresh(paths: Iterable[str] = ()) -> ScanResult:
    """Bring the index up to date."""
    from watchbill.grade import scan

    with reading_progress("Grading") as progress:
        return scan(paths, progress=progress)


@contextmanager
def reading_progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """The bar appears only once there is something to wait for."""
    with ExitStack() as stack:
        bar = cache(lambda: stack.enter_context(progress_bar()))

        def advance(done: int, total: int) -> None:
            if done < total:
                bar()(label, done, total)

        yield advance


def _moment(context: click.Context, option: click.Parameter, text: str | None) -> datetime | None:
    """Days are the user's own, and `--until` a day takes that day in."""
    if text is None:
        return None
    try:
        return _parse_moment(text.strip().lower(), whole_day=option.name == "until").astimezone()
    except (ValueError, OverflowError):
        advice = "Give a day (2026-03-31, today), a time (2026-03-31T14:00) or an age (12h, 7d, 4w)."
        raise UsageError(f"--{option.name}: {text!r} is not a date.", advice) from None


def _parse_moment(text: str, *, whole_day: bool) -> datetime:
    now = datetime.now().astimezone()
    if age := re.fullmatch(r"(\d+) ?([hdw])", text):
        return now - timedelta(hours=int(age[1]) * {"h": 1, "d": 24, "w": 168}[age[2]])
    if text in _DAYS_AGO:
        day = now.date() - timedelta(_DAYS_AGO[text])
    elif ":" in text:
        return datetime.fromisoformat(text.upper())
    else:
        day = date.fromisoformat(text)
    return datetime.combine(day + timedelta(whole_day), time())


def _harness(context: click.Context, option: click.Parameter, key: str | None) -> str | None:
    from watchbill.grade import searched_folders

    if key is None or key.lower() in (known := list(searched_folders())):
        return key and key.lower()
    raise UsageError(
        f"There is no harness {key!r}. {did_you_mean(key, known)}".strip(), f"Choose from: {', '.join(known)}."
    )


_FILTERS = (
    click.option("--since", callback=_moment, metavar="WHEN", help="From this day, time or age (2026-03-01, 7d)."),
    click.option("--until", callback=_moment, metavar="WHEN", help="Up to and including this day, or up to this time."),
    click.option("--repo", metavar="REPO", help="Only this repo: its folder or its name."),
    click.option("--harness", callback=_harness, metavar="KEY", help="Only this harness (claude-code, codex, ...)."),
    click.option("--model", metavar="NAME", help="Only models with this in their name."),
    click.option("--verdict", type=click.Choice(get_args(Verdict), case_sensitive=False), help="Only this verdict."),
)


def filter_options(command: F) -> F:
    """Add the options that make up `Filters`."""
    for option in reversed(_FILTERS):
        command = option(command)
    return command
