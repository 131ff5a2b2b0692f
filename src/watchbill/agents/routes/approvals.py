"""Approvals, the policies that ask for them, and clients' answers to tool requests."""

from datetime import datetime
from typing import Any, Literal
from uuid import UUID, uuid4

import msgspec
from fastapi import APIRouter, Response
from pydantic import Field

from watchbill.agents.catalogue.item import validated
from watchbill.agents.catalogue.policy import ToolPolicy
from watchbill.agents.routes.access import Admin, Admitted
from watchbill.agents.routes.wire import Body, Fields, Limit, reply, returns
from watchbill.agents.tools import policies
from watchbill.agents.tools.approvals import Approval, ApprovalStatus

router = APIRouter()


class ClientResult(Body):
    request_id: str
    result: str


class NewRule(Body):
    tool_name: str | None = None
    conditions: dict[str, Any] | None = None
    priority: int = 50
    scope: Literal["bot", "global"] = "bot"


class Decision(Body):
    approved: bool
    decided_by: str = Field("api", max_length=200)
    create_rule: NewRule | None = None


class Decided(msgspec.Struct):
    id: UUID
    status: ApprovalStatus
    decided_by: str | None
    decided_at: datetime | None
    rule_created: str | None


class TrialCall(Body):
    bot_id: str = "default"
    tool_name: str
    arguments: dict[str, Any] = Field(default_factory=dict)


@router.post("/chat/tool_result", tags=["chat"], responses=returns(dict[Literal["status"], str]))
async def answer_tool_request(body: ClientResult, runtime: Admitted) -> Response:
    runtime.toolbox.client_requests.answer(body.request_id, body.result)
    return reply({"status": "ok"})


@router.get("/api/v1/approvals", tags=["approvals"], responses=returns(list[Approval]))
async def list_approvals(
    runtime: Admin, status: Literal[ApprovalStatus, ""] = "", bot_id: str = "", limit: Limit = 100
) -> Response:
    return reply(await runtime.approvals.recent(status=status or None, bot_id=bot_id or None, limit=limit))


@router.get("/api/v1/approvals/{approval_id}", tags=["approvals"], responses=returns(Approval))
async def get_approval(approval_id: UUID, runtime: Admin) -> Response:
    return reply(await runtime.approvals.get(approval_id))


@router.post("/api/v1/approvals/{approval_id}/decide", tags=["approvals"], responses=returns(Decided))
async def decide(approval_id: UUID, body: Decision, runtime: Admin) -> Response:
    """With `create_rule`, approving also allows such calls from now on."""
    approval, rule = await runtime.approvals.get(approval_id), None
    if body.approved and (wanted := body.create_rule):
        rule = wanted.model_dump(exclude={"scope"}) | {
            "id": str(uuid4()),
            "action": "allow",
            "tool_name": wanted.tool_name or approval.tool_name,
            "bot_id": approval.bot_id if wanted.scope == "bot" else None,
        }
        validated(ToolPolicy, rule, "rule")  # A bad rule leaves the approval pending.
    approval = await runtime.approvals.decide(approval_id, approved=body.approved, decided_by=body.decided_by)
    created = (await runtime.catalogue.create(ToolPolicy, rule)).id if rule else None
    return reply(Decided(approval.id, approval.status, approval.decided_by, approval.decided_at, created))


@router.get("/api/v1/tool-policies/settings", tags=["tool_policies"], responses=returns(policies.Defaults))
async def get_policy_settings(runtime: Admin) -> Response:
    return reply(policies.defaults(runtime))


@router.put("/api/v1/tool-policies/settings", tags=["tool_policies"], responses=returns(policies.Defaults))
async def change_policy_settings(body: Fields, runtime: Admin) -> Response:
    """Sets `default_action` and `enabled`. A null gives one back to the server's settings."""
    await policies.change_defaults(runtime, body.given)
    return await get_policy_settings(runtime)


@router.post("/api/v1/tool-policies/test", tags=["tool_policies"], responses=returns(policies.Ruling))
async def try_policies(body: TrialCall, runtime: Admin) -> Response:
    """What would be done with this call. Nothing runs."""
    tool = runtime.toolbox.local(body.tool_name) or body.tool_name
    return reply(await policies.ruling(runtime, body.bot_id, tool, body.arguments))
