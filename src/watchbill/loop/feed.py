"""The feed: the grader's attempts, joined to the fleet's measurements and summed, for a person to approve."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Unpack

from msgspec import Struct

from watchbill import fleet, grade
from watchbill.base.node_key import key_id
from watchbill.base.redaction import redact

_redacted = lru_cache(redact)
"""Thousands of attempts share a few names."""


class Feed(Struct):
    key_id: str
    path: str
    rows: "list[fleet.Outcomes]"
    set_apart: int
    """Attempts that changed nothing, failed only on older failures, or whose model's work cannot be traced."""
    measurements: int
    """Those of the fleet's own that were joined. They are kept in its corpus, since its traffic log is not."""
    written: bool = False


def feed_outcomes(approve: Callable[[Feed], bool], **filters: "Unpack[grade.Filters]") -> Feed:
    """Show this node's whole table to `approve`, and write it only if that agrees. It does not scan."""
    attempts = grade.attempts(**filters)
    counted = [one for one in attempts if one.standing in ("verified", "unverified") and one.tokens]
    measured = measurements_of(counted)
    local = _local_among({one.model for one in counted if one.unpriced_tokens and not measured[one.id]})
    counted = [one for one in counted if measured[one.id] or not (one.unpriced_tokens and one.model in local)]
    rows = fleet.added_up(outcome_of(one, measured[one.id]) for one in counted)
    joined = [one for of_run in measured.values() for one in of_run]
    node = key_id()
    table = Feed(node, str(fleet.outcomes_path(node)), rows, len(attempts) - len(counted), len(joined))
    if rows and approve(table):
        fleet.save_measurements(joined)
        fleet.save_outcomes(rows)
        table.written = True
    return table


def _local_among(models: set[str]) -> set[str]:
    """A chat, or another harness, gives the fleet no attempt's id. Such work must not pass for a provider's."""
    served = {one.subject for one in fleet.measurements_of_runs()} if models else set()
    return {model for model in models if fleet.subject_of(model) in served}


def measurements_of(attempts: "Iterable[grade.GradedAttempt]") -> "defaultdict[str, list[fleet.Measurement]]":
    """By attempt. Its id is the `run_id` that its calls gave the fleet."""
    found = defaultdict(list)
    for one in fleet.measurements_of_runs({attempt.id for attempt in attempts if attempt.id}):
        found[one.run_id or ""].append(one)
    return found


def outcome_of(attempt: "grade.GradedAttempt", measured: "Sequence[fleet.Measurement]") -> "fleet.Outcomes":
    """A local run costs its machine's time. It belongs to the runtime and system that did most of it."""
    subject = measured and fleet.subject_of(attempt.model)
    own = [one for one in measured if one.subject == subject]
    main = max(own, key=lambda one: one.wall_seconds or 0, default=None)
    costs = [cost for cost in (*(one.cost_usd for one in measured), attempt.cost_usd) if cost is not None]
    return fleet.Outcomes(
        model=_redacted(attempt.model),
        runtime=(main.runtime_id or "unknown") if main else "api",
        system=main.system_id if main else "remote",
        task_class=_redacted(attempt.task_class),
        n=1,
        verified=int(attempt.standing == "verified"),
        tokens=attempt.tokens,
        unpriced_tokens=0 if main else attempt.unpriced_tokens,
        cost_usd=sum(costs) if costs else None,
    )
