"""Filters as SQL."""

import os

from watchbill.grade.records import Filters
from watchbill.grade.repos import repo_key

_SHARED = {
    "harness": "harness = :harness",
    "verdict": "listed and verdict = :verdict",
    "title": "(instr(lower(title), lower(:title)) or instr(id, :title))",
    "unbacked": "listed and sessions.unbacked_claims",
    "repo": "(repo = :repo or substr('/' || repo, -length(:name)) = :name or cwd = :folder)",
}
SESSIONS = _SHARED | {
    "since": "ended_at >= :since",
    "until": "started_at < :until",
    "model": "exists (select 1 from spend m where m.session = pk and instr(lower(m.model), lower(:model)))",
}
"""A session is taken if any of it falls in the period, or any of its calls went to the model."""
SPEND = _SHARED | {
    "since": "spend.time >= :since",
    "until": "spend.time < :until",
    "model": "instr(lower(spend.model), lower(:model))",
}
"""For `spend` joined to `sessions`: only the calls that fall in the period, and went to the model."""


def where(filters: Filters, conditions: dict[str, str]) -> tuple[str, dict[str, object]]:
    """A condition, and its named parameters."""
    values: dict[str, object] = {name: value for name, value in filters.items() if value}
    clause = " and ".join(conditions[name] for name in values) or "true"
    for name, moment in ("since", filters.get("since")), ("until", filters.get("until")):
        if moment:
            values[name] = moment.timestamp()
    if repo := filters.get("repo"):
        folder = os.path.abspath(os.path.expanduser(repo))
        is_path = repo.startswith((".", "/")) or os.path.isdir(folder)
        values |= {"repo": repo_key(folder) if is_path else repo, "name": f"/{repo}", "folder": folder}
    return clause, values
