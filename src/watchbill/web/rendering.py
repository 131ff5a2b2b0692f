"""Templates, and the headers that every page is sent with."""

import threading
from functools import cache, partial
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from watchbill import coord, grade, loop
from watchbill.base.text import storable
from watchbill.web import filters, markup

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def _here(request: Request, /, **changes: object) -> str:
    """This page's address with some of its query changed. Paging starts again, unless that is what changes."""
    return filters.query(**{**request.query_params, "offset": None, **changes})


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("watchbill.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= filters.FILTERS | {"markdown": markup.markdown}
    environment.globals["query"] = filters.query
    return environment


@cache
def warm_up() -> None:
    """Once someone looks at a page, make the others ready, so that no first visit waits and no start does."""

    def load() -> None:
        markup.markdown("```python\npass\n```")
        _ = grade.steps, grade.handoff, grade.rates, loop.known_repos, coord.WorkspaceView, coord.Desk  # Lazy exports.
        for name in templates().list_templates():
            templates().get_template(name)

    threading.Thread(target=load, daemon=True).start()


def render(request: Request, template: str, **values: Any) -> str:
    return storable(templates().get_template(template).render(values, request=request, here=partial(_here, request)))


def page(request: Request, template: str, *, status: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(render(request, template, **values), status, HEADERS)
