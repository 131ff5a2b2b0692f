"""The only code that knows two parts: it joins the runtime to the view, the grader and the fleet."""

from typing import TYPE_CHECKING

from watchbill.base.lazy import lazy_exports

if TYPE_CHECKING:
    from watchbill.loop.audit import contradicted_handoffs as contradicted_handoffs
    from watchbill.loop.bot_tools import TOOL_NAMES as TOOL_NAMES
    from watchbill.loop.chat_verdicts import turn_verdicts as turn_verdicts
    from watchbill.loop.doctor import Checkup as Checkup
    from watchbill.loop.doctor import examine as examine
    from watchbill.loop.feed import Feed as Feed
    from watchbill.loop.feed import feed_outcomes as feed_outcomes
    from watchbill.loop.fleet_helper import FleetHelper as FleetHelper
    from watchbill.loop.grading import grading_in_background as grading_in_background
    from watchbill.loop.hooks.callers import Callers as Callers
    from watchbill.loop.hooks.harnesses import HARNESSES as HARNESSES
    from watchbill.loop.hooks.installation import HooksReport as HooksReport
    from watchbill.loop.hooks.installation import Installation as Installation
    from watchbill.loop.hooks.installation import Replay as Replay
    from watchbill.loop.hooks.moments import answer_hook as answer_hook
    from watchbill.loop.hooks.state import Choices as Choices
    from watchbill.loop.hooks.state import GateMode as GateMode
    from watchbill.loop.hooks.wiring import Change as Change
    from watchbill.loop.operations import OPERATIONS as OPERATIONS
    from watchbill.loop.operations import perform as perform
    from watchbill.loop.parts import has_parts as has_parts
    from watchbill.loop.repos import KnownRepo as KnownRepo
    from watchbill.loop.repos import known_repo as known_repo
    from watchbill.loop.repos import known_repos as known_repos
    from watchbill.loop.repos import remember_repo as remember_repo
    from watchbill.loop.run import RunResult as RunResult
    from watchbill.loop.run import run_task as run_task
    from watchbill.loop.trials.report import TrialResult as TrialResult
    from watchbill.loop.trials.running import run_trial as run_trial
    from watchbill.loop.up import serve_agents as serve_agents
    from watchbill.loop.up import work as work
else:
    __getattr__, __all__ = lazy_exports(
        __name__,
        {
            "audit": ["contradicted_handoffs"],
            "bot_tools": ["TOOL_NAMES"],
            "hooks.callers": ["Callers"],
            "hooks.harnesses": ["HARNESSES"],
            "hooks.installation": ["HooksReport", "Installation", "Replay"],
            "hooks.moments": ["answer_hook"],
            "hooks.state": ["Choices", "GateMode"],
            "hooks.wiring": ["Change"],
            "operations": ["OPERATIONS", "perform"],
            "run": ["RunResult", "run_task"],
            "up": ["serve_agents", "work"],
            "repos": ["KnownRepo", "known_repo", "known_repos", "remember_repo"],
            "chat_verdicts": ["turn_verdicts"],
            "grading": ["grading_in_background"],
            "doctor": ["Checkup", "examine"],
            "feed": ["Feed", "feed_outcomes"],
            "fleet_helper": ["FleetHelper"],
            "trials.report": ["TrialResult"],
            "trials.running": ["run_trial"],
            "parts": ["has_parts"],
        },
    )
