"""The pages of graded sessions. They read the index as it stands, on a worker thread."""

from typing import Annotated, get_args

from fastapi import APIRouter, Query, Response

from watchbill import grade
from watchbill.web.rendering import page, problems_as_pages

router = APIRouter()

_PAGE_LENGTH = 50


@router.get("/sessions")
def sessions(verdict: grade.Verdict | None = None, offset: Annotated[int, Query(ge=0, lt=2**31)] = 0) -> Response:
    with problems_as_pages():
        found = grade.sessions(limit=_PAGE_LENGTH + 1, offset=offset, verdict=verdict)
    return page(
        "sessions.html",
        sessions=found[:_PAGE_LENGTH],
        verdicts=get_args(grade.Verdict),
        verdict=verdict,
        older=offset + _PAGE_LENGTH if len(found) > _PAGE_LENGTH else None,
    )


@router.get("/sessions/{session_id:path}")
def session(session_id: str) -> Response:
    with problems_as_pages():
        return page("session.html", session=grade.show(session_id))
