"""Each known repo's view and spaces."""

from collections.abc import Callable
from getpass import getuser
from typing import Annotated, Any, Literal

from fastapi import Depends, Form, Request, Response

from watchbill import coord, loop
from watchbill.web.rendering import page
from watchbill.web.routing import Typed, done, pages

router = pages()

_MESSAGES = 100
_HANDOFFS = 30


def _repo(key: str) -> Any:
    return loop.known_repo(key)


Found = Annotated[Any, Depends(_repo)]


@router.get("/coordination")
def repos(request: Request) -> Response:
    return page(request, "coordination/repos.html", repos=loop.known_repos())


@router.post("/coordination")
def add_repo(folder: Annotated[str, Form()]) -> Response:
    return done(f"/coordination/{loop.remember_repo(folder).key}")


@router.get("/coordination/{key}")
def repo(
    request: Request, found: Found, tab: Literal["work", "spaces", "handoffs", "audit"] = "work", space: str = ""
) -> Response:
    view: coord.WorkspaceView = found.view
    tabs: dict[str, Callable[[], dict[str, Any]]] = {
        "work": lambda: {"tasks": view.tasks.all()},
        "spaces": lambda: _spaces(found.store, space),
        "handoffs": lambda: {"packets": view.packets.all()[: -_HANDOFFS - 1 : -1]},
        "audit": dict,
    }
    return page(request, f"coordination/{tab}.html", repo=found, tab=tab, **tabs[tab]())


def _spaces(store: "coord.SpaceStore", space_id: str) -> dict[str, Any]:
    spaces = sorted(store.list_space_metas(), key=lambda meta: meta.ended)
    shown = store.read_space_meta(space_id) if space_id else next(iter(spaces), None)
    messages = store.latest_messages(shown.id, _MESSAGES) if shown else []
    return {"spaces": spaces, "space": shown, "messages": messages, "person": getuser()}


@router.get("/coordination/{key}/report")
def report(request: Request, found: Found) -> Response:
    """Loaded after its page, since it compares every file with the manifest."""
    view = found.view.snapshot()
    brief = view.brief()  # First, since it runs `git status` beside the comparison, which the audit then reuses.
    audit = view.audit(loop.contradicted_handoffs(view, scan=False))
    return page(request, "coordination/report.html", repo=found, brief=brief, report=audit)


@router.get("/coordination/{key}/contradictions")
def contradictions(request: Request, found: Found) -> Response:
    issues = loop.contradicted_handoffs(found.view, scan=False)
    return page(request, "coordination/contradictions.html", issues=issues)


@router.post("/coordination/{key}/messages")
def post(found: Found, typed: Typed) -> Response:
    """The person joins the space, or makes it, under a passport of their name."""
    desk = coord.Desk.of(found.store, coord.ensure_passport(typed.get("name", "").strip() or getuser()))
    space = desk.call("join", space=typed.get("space", ""))["space"]
    desk.call("post", space=space.id, content=typed.get("content", ""), role="human")
    return done(f"/coordination/{found.key}?tab=spaces&space={space.id}")


@router.post("/coordination/{key}/sync")
def sync(found: Found) -> Response:
    found.view.sync()
    return done()
