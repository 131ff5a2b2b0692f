"""Templates, and the filters that keep other people's text as text."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from watchbill.base.errors import WatchbillError
from watchbill.base.redaction import redact
from watchbill.base.text import printable, storable

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

# Raw HTML is shown as text, and images are off, since fetching one would tell its host what the model put in the URL.
_markdown = MarkdownIt("js-default", {"breaks": True}).disable("image")


class ProblemError(Exception):
    """Shown as a page of its own."""

    def __init__(self, status: int, cause: str, next_step: str) -> None:
        self.status, self.cause, self.next_step = status, cause, next_step


@contextmanager
def problems_as_pages() -> Iterator[None]:
    try:
        yield
    except WatchbillError as error:
        raise ProblemError(error.http_status, error.cause, error.next_step) from error


def _when(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}" if moment else "–"


def _dollars(amount: float | None) -> str:
    return "–" if amount is None else f"${amount:,.{2 if amount >= 0.1 else 4}f}"


_templates = Environment(
    loader=PackageLoader("watchbill.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    auto_reload=False,
)
_templates.filters |= {
    "markdown": lambda text: Markup(_markdown.render(text)),
    "printable": printable,
    "redact": redact,
    "when": _when,
    "dollars": _dollars,
    "count": "{:,}".format,
}


def page(template: str, *, status: int = 200, **values: object) -> HTMLResponse:
    return HTMLResponse(storable(_templates.get_template(template).render(values)), status, _HEADERS)
