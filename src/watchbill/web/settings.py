"""Listing, adding and changing definitions, of every kind alike."""

from collections.abc import Mapping
from typing import Annotated, Any
from uuid import uuid4

from fastapi import Depends, Request, Response
from fastapi.responses import RedirectResponse

from watchbill.agents import Item, Limit, ProviderDefinition, Runtime
from watchbill.base.errors import NotFoundError
from watchbill.web import wording
from watchbill.web.filters import query
from watchbill.web.forms import Form
from watchbill.web.layouts import KINDS, Kind
from watchbill.web.rendering import page
from watchbill.web.routing import Running, Typed, done, pages

router = pages()


async def _kind(slug: str) -> Kind:
    if slug not in KINDS:
        raise NotFoundError(f"Settings has no page {slug!r}.")
    return KINDS[slug]


Chosen = Annotated[Any, Depends(_kind)]


@router.get("/settings")
async def first() -> Response:
    return RedirectResponse(f"/settings/{next(iter(KINDS))}", 303)


@router.get("/settings/channels")
async def channels(request: Request, runtime: Running) -> Response:
    listed = await runtime.channels.recent(500)
    return page(request, "settings/channels.html", kinds=KINDS, slug="channels", channels=listed)


@router.get("/settings/{slug}")
async def listing(request: Request, runtime: Running, slug: str, kind: Chosen) -> Response:
    return page(
        request,
        "settings/list.html",
        kinds=KINDS,
        slug=slug,
        items=_items(runtime, kind).values(),
        headers=[f"?{wording.label(name)}" for name in kind.columns],
        hide=runtime.catalogue.hide_secrets,
        errors=runtime.catalogue.errors(),
        budgets=await runtime.budgets.status() if kind.item is Limit else [],
    )


@router.get("/settings/{slug}/edit")
async def edit(request: Request, runtime: Running, slug: str, kind: Chosen, id: str = "") -> Response:
    """Without an id, a new one."""
    item = (_items(runtime, kind).get(id) or runtime.catalogue.get(kind.item, id)) if id else None
    return page(
        request,
        "settings/edit.html",
        kinds=KINDS,
        slug=slug,
        item=item,
        from_settings=bool(item and id not in runtime.catalogue.all(kind.item)),
        form=Form(kind.item, kind.layout).filled(item, runtime),
        hide=runtime.catalogue.hide_secrets,
    )


@router.post("/settings/{slug}/edit")
async def save(runtime: Running, slug: str, kind: Chosen, typed: Typed, id: str = "") -> Response:
    given = Form(kind.item, kind.layout).read(typed)
    if id:
        saved = await runtime.catalogue.update(kind.item, id, given)
    else:
        saved = await runtime.catalogue.create(kind.item, given if kind.is_named else {"id": str(uuid4())} | given)
    return done(f"/settings/{slug}/edit{query(id=saved.id)}")


@router.post("/settings/{slug}/delete")
async def delete(runtime: Running, slug: str, kind: Chosen, id: str) -> Response:
    await runtime.catalogue.delete(kind.item, id)
    return done(f"/settings/{slug}")


@router.post("/settings/providers/test")
async def try_provider(request: Request, runtime: Running, id: str) -> Response:
    return page(request, "settings/tested.html", test=await runtime.providers.test(id))


def _items(runtime: Runtime, kind: Kind) -> Mapping[str, Item]:
    named_in_settings = runtime.providers.enabled() if kind.item is ProviderDefinition else {}
    return {**named_in_settings, **runtime.catalogue.all(kind.item)}
