"""How near each budget is to its cap. The limits themselves are definitions."""

from fastapi import APIRouter, Response

from watchbill.agents.routes.access import Admin
from watchbill.agents.routes.wire import reply, returns
from watchbill.agents.spending.caps import BudgetStatus

router = APIRouter(prefix="/api/v1", tags=["limits"])


@router.get("/admin/limits/status", responses=returns(list[BudgetStatus]))
async def budget_status(runtime: Admin) -> Response:
    return reply(await runtime.budgets.status())
