"""How the fleet's commands wait, and how they show figures."""

from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

import click

from watchbill import fleet as api

T = TypeVar("T")

context_option = click.option("--context", type=click.IntRange(1, 10**9), help="The context window, in tokens.")

ESTIMATE_KEY = "~ marks an estimate; other figures are measured."


def wait(work: Coroutine[Any, Any, T]) -> T:
    from watchbill.base.http_server import run_async

    return run_async(work)


def size(figure: "api.Figure | None") -> str | None:
    return _marked(figure, lambda value: api.size_text(int(value)))


def speed(figure: "api.Figure | None") -> str | None:
    return _marked(figure, lambda value: f"{value:.1f}" if value < 10 else f"{value:.0f}")


def _marked(figure: "api.Figure | None", text: Callable[[float], str]) -> str | None:
    return ("~" if figure.source == "estimated" else "") + text(figure.value) if figure else None
