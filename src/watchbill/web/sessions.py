"""Graded sessions. These read the index as it stands, on a worker thread."""

from collections.abc import Callable
from io import BytesIO
from typing import Annotated, Any, Literal, get_args

from fastapi import Depends, Form, Request, Response

from watchbill import grade
from watchbill.base.errors import ConflictError, NotFoundError
from watchbill.base.text import storable
from watchbill.web.charts import Period
from watchbill.web.filters import place_key
from watchbill.web.rendering import HEADERS, page
from watchbill.web.routing import Offset, pages

router = pages()

_PAGE_LENGTH = 50
_ENDINGS = {"atif": "atif.json", "json": "json", "csv": "csv", "markdown": "md"}

Format = Literal["atif", "json", "csv", "markdown"]


def _filters(
    harness: str = "", repo: str = "", model: str = "", days: Period | Literal[""] = "", unbacked: bool = False
) -> grade.Filters:
    return grade.Filters(harness=harness, repo=repo, model=model, since=days.since if days else None, unbacked=unbacked)


Chosen = Annotated[grade.Filters, Depends(_filters)]


@router.get("/sessions")
def sessions(
    request: Request, chosen: Chosen, q: str = "", verdict: grade.Verdict | Literal[""] = "", offset: Offset = 0
) -> Response:
    chosen["title"] = storable(q.strip())
    counts = grade.verdict_counts(**chosen)
    chosen["verdict"] = verdict or None
    return page(
        request,
        "sessions/list.html",
        sessions=grade.sessions(limit=_PAGE_LENGTH, offset=offset, **chosen),
        counts=counts,
        total=counts[verdict] if verdict else sum(counts.values()),
        offset=offset,
        page_length=_PAGE_LENGTH,
        facets=grade.facets(),
        meanings=grade.MEANINGS,
    )


@router.get("/search")
def search(request: Request, chosen: Chosen, q: str, verdict: grade.Verdict | Literal[""] = "") -> Response:
    """A part of the list, loaded after it, since the first search builds the text index."""
    chosen["verdict"] = verdict or None
    return page(request, "sessions/hits.html", hits=grade.search(q, limit=20, **chosen))


@router.get("/sessions/{name:path}")
def session(
    request: Request,
    name: str,
    tab: Literal["timeline", "score", "handoff", "export"] = "timeline",
    at: str = "",
    offset: Offset = 0,
    format: Format = "atif",
) -> Response:
    shown = grade.show(name)
    tabs: dict[str, Callable[[], dict[str, Any]]] = {
        "timeline": lambda: {"stretch": _stretch(shown, at, offset)},
        "score": dict,
        "handoff": lambda: {"handoff": grade.handoff(shown.name)},
        "export": lambda: {"format": format, "formats": get_args(Format)},
    }
    return page(request, f"sessions/{tab}.html", session=shown, tab=tab, meanings=grade.MEANINGS, **tabs[tab]())


def _stretch(shown: grade.SessionDetail, at: str, offset: int) -> "grade.Stretch | None":
    line = at.rpartition("-")[2]

    def is_cited(place: "grade.Place") -> bool:
        return str(place.line) == line and place_key(place) == at  # The line alone rules out nearly all, and cheaply.

    try:
        return grade.steps(shown.name, start=offset, cited=is_cited if at else None)
    except NotFoundError:
        return None


@router.get("/exports/{name:path}")
def preview(request: Request, name: str, format: Format) -> Response:
    return page(request, "sessions/preview.html", name=name, preview=grade.preview_export(name, format=format))


@router.post("/exports/{name:path}")
def export(name: str, format: Format, digest: Annotated[str, Form()]) -> Response:
    def is_what_was_shown(preview: grade.Preview) -> bool:
        if preview.digest != digest:
            raise ConflictError("The session has changed since this preview.", "Reload the page, and approve again.")
        return True

    grade.export(name, format=format, out=(file := BytesIO()), approve=is_what_was_shown)
    stem = "".join(letter if letter.isascii() and letter.isalnum() else "-" for letter in name)[:100]
    headers = HEADERS | {"Content-Disposition": f'attachment; filename="{stem}.{_ENDINGS[format]}"'}
    return Response(file.getvalue(), headers=headers, media_type="application/octet-stream")
