"""The only code that knows two parts: it joins the runtime to the view, the grader and the fleet."""

from typing import TYPE_CHECKING

from watchbill.base.lazy import lazy_exports

if TYPE_CHECKING:
    from watchbill.loop.run import RunResult as RunResult
    from watchbill.loop.run import run_task as run_task
    from watchbill.loop.up import serve_agents as serve_agents
else:
    __getattr__, __all__ = lazy_exports(
        __name__,
        {
            "run": ["RunResult", "run_task"],
            "up": ["serve_agents"],
        },
    )
