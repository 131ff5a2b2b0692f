"""Traces, tool calls and usage."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Depends, Response

from watchbill.agents.routes.access import Admin
from watchbill.agents.routes.wire import Limit, reply
from watchbill.agents.traces.reports import Trace, TracedCall, TracedTurn, TraceFilter, UsageSummary

router = APIRouter(prefix="/api/v1", tags=["traces"])

Among = Annotated[TraceFilter, Depends()]


@router.get("/admin/traces", response_model=list[TracedTurn])
async def list_traces(runtime: Admin, among: Among, limit: Limit = 100) -> Response:
    """Turns, newest first."""
    return reply(await runtime.reports.turns(among, limit))


@router.get("/admin/traces/{correlation_id}", response_model=Trace)
async def get_trace(correlation_id: UUID, runtime: Admin) -> Response:
    return reply(await runtime.reports.trace(correlation_id))


@router.get("/admin/usage/summary", response_model=UsageSummary)
async def usage_summary(runtime: Admin, among: Among) -> Response:
    return reply(await runtime.reports.usage(among))


@router.get("/tool-calls", response_model=list[TracedCall])
async def list_tool_calls(runtime: Admin, among: Among, tool_name: str | None = None, limit: Limit = 100) -> Response:
    """Newest first."""
    return reply(await runtime.reports.tool_calls(among, tool_name, limit))
