"""Stored API keys."""

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from watchbill.agents.keys import ApiKey, Moment, Scopes, create_key
from watchbill.agents.routes.access import Admin
from watchbill.agents.routes.wire import Body, reply

router = APIRouter(prefix="/api/v1/admin", tags=["api_keys"])


class NewKey(Body, extra="forbid"):
    name: str = Field(min_length=1, max_length=200)
    scopes: Scopes = ("chat",)
    expires_at: Moment | None = None


class KeyChange(Body, extra="forbid"):
    name: str | None = Field(None, min_length=1, max_length=200)
    scopes: Scopes | None = None
    expires_at: Moment | None = None
    is_active: bool | None = None


class ShownKey(NewKey):
    id: str
    is_active: bool
    created_at: Moment
    key_prefix: str


class MadeKey(BaseModel):
    key: ShownKey
    full_key: str


@router.get("/api-keys", response_model=list[ShownKey])
async def list_keys(runtime: Admin) -> Response:
    return reply([key.public() for key in runtime.catalogue.all(ApiKey).values()])


@router.post("/api-keys", status_code=201, response_model=MadeKey)
async def add_key(body: NewKey, runtime: Admin) -> Response:
    """`full_key` is shown only here."""
    record, key = await create_key(runtime.catalogue, body.model_dump())
    return reply({"key": record.public(), "full_key": key}, 201)


@router.get("/api-keys/{key_id}", response_model=ShownKey)
async def get_key(key_id: str, runtime: Admin) -> Response:
    return reply(runtime.catalogue.get(ApiKey, key_id).public())


@router.put("/api-keys/{key_id}", response_model=ShownKey)
async def change_key(key_id: str, body: KeyChange, runtime: Admin) -> Response:
    """A null `expires_at` takes the expiry away. Any other null changes nothing."""
    given = body.model_dump(exclude_none=True) | body.model_dump(include={"expires_at"}, exclude_unset=True)
    return reply((await runtime.catalogue.update(ApiKey, key_id, given)).public())


@router.delete("/api-keys/{key_id}", status_code=204)
async def delete_key(key_id: str, runtime: Admin) -> None:
    await runtime.catalogue.delete(ApiKey, key_id)
