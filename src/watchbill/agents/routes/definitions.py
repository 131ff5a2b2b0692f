"""List, create, read, change and delete, for every kind of definition that has a route."""

from typing import Any, Literal
from uuid import uuid4

from fastapi import APIRouter, Response
from pydantic import BaseModel

from watchbill.agents.catalogue.bot import Bot
from watchbill.agents.catalogue.carapace import Carapace, resolve
from watchbill.agents.catalogue.integration import Integration
from watchbill.agents.catalogue.item import Item
from watchbill.agents.catalogue.kinds import KINDS
from watchbill.agents.catalogue.values import SkillEntry
from watchbill.agents.providers.directory import ProviderTest
from watchbill.agents.routes.access import Admin
from watchbill.agents.routes.wire import Fields, reply, returns

router = APIRouter(prefix="/api/v1")


class Resolved(BaseModel):
    resolved_ids: list[str]
    local_tools: list[str]
    pinned_tools: list[str]
    mcp_tools: list[str]
    skills: list[SkillEntry]
    system_prompt_fragments: list[str]


@router.get("/admin/carapaces/{item_id:path}/resolve", tags=["carapaces"])
async def resolve_carapace(item_id: str, runtime: Admin) -> Resolved:
    """All that a carapace brings, with what it includes."""
    chain = resolve([runtime.catalogue.get(Carapace, item_id).id], runtime.catalogue.all(Carapace))
    skills = {entry.id: entry for carapace in reversed(chain) for entry in reversed(carapace.skills)}
    return Resolved(
        resolved_ids=[carapace.id for carapace in chain],
        skills=[entry for _, entry in sorted(skills.items())],
        system_prompt_fragments=[c.system_prompt_fragment for c in chain if c.system_prompt_fragment],
        **{
            key: list(dict.fromkeys(name for carapace in chain for name in getattr(carapace, key)))
            for key in ("local_tools", "pinned_tools", "mcp_tools")
        },
    )


@router.get("/admin/integrations", tags=["integrations"], responses=returns(list[dict[str, Any]]))
async def list_integrations(runtime: Admin) -> Response:
    return reply([integration.public() for integration in runtime.catalogue.all(Integration).values()])


@router.post("/admin/providers/{provider_id:path}/test", response_model=ProviderTest, tags=["providers"])
async def test_provider(provider_id: str, runtime: Admin, model: str = "") -> Response:
    """List its models, and ask one of them for a word. The providers that the settings name can be tested too."""
    return reply(await runtime.providers.test(provider_id, model))


@router.post("/admin/file-sync", tags=["files"], responses=returns(dict[Literal["errors", "warnings"], list[str]]))
async def sync_files(runtime: Admin) -> Response:
    """Read the config folder now. Changes are otherwise seen within a second."""
    runtime.catalogue.refresh(force=True)
    return reply({"errors": list(map(str, runtime.catalogue.errors())), "warnings": runtime.catalogue.warnings()})


def _add_routes(kind: type[Item], path: str, *, documented: bool = True) -> None:
    async def list_all(runtime: Admin) -> Response:
        items = [item.public() for item in runtime.catalogue.all(kind).values()]
        return reply({"bots": items, "total": len(items)} if kind is Bot else items)

    async def create(body: Fields, runtime: Admin) -> Response:
        return reply((await runtime.catalogue.create(kind, {"id": str(uuid4())} | body.given)).public(), 201)

    async def read(item_id: str, runtime: Admin) -> Response:
        return reply(runtime.catalogue.get(kind, item_id).public())

    async def change(item_id: str, body: Fields, runtime: Admin) -> Response:
        return reply((await runtime.catalogue.update(kind, item_id, body.given)).public())

    async def delete(item_id: str, runtime: Admin) -> Response:
        await runtime.catalogue.delete(kind, item_id)
        return Response(status_code=204)

    one = f"{path.rstrip('/')}/{{item_id:path}}"
    for endpoint, method, route, status in [
        (list_all, "GET", path, 200),
        (create, "POST", path, 201),
        (read, "GET", one, 200),
        (change, "PUT", one, 200),
        (delete, "DELETE", one, 204),
    ]:
        router.add_api_route(
            route,
            endpoint,  # type: ignore[arg-type]
            methods=[method],
            status_code=status,
            name=f"{endpoint.__name__} {kind.kind}",
            tags=[kind.kind],
            include_in_schema=documented,
            responses={status: {"model": kind}} if endpoint in (create, read, change) else None,
        )


for _kind in KINDS:
    if _kind.route:
        _add_routes(_kind, _kind.route)
        if _kind.route.endswith("/"):
            _add_routes(_kind, _kind.route.rstrip("/"), documented=False)
_add_routes(Carapace, "/carapaces", documented=False)
