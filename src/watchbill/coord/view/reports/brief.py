"""The brief: what a repo is, what to read, and how to check it."""

from typing import Any

import msgspec

from watchbill.coord.records import VERSION
from watchbill.coord.view import git
from watchbill.coord.view.records import Action
from watchbill.coord.view.reports.findings import SYNC
from watchbill.coord.view.reports.survey import Survey

IMPORTANT_PATHS = 20
_LANDMARKS = ("package.json", "pyproject.toml", "Cargo.toml", "README.md", "AGENTS.md", "CLAUDE.md")


def brief(survey: Survey) -> dict[str, Any]:
    git_status, manifest, view = git.status(survey.uncommitted), survey.manifest, survey.view
    about = workspace(survey)
    result: dict[str, Any] = msgspec.to_builtins(
        {
            "schema_version": VERSION,
            "view": {"present": survey.present, "root": str(view.root), "data_dir": str(view.workspace.own_view)},
            **({"workspace": about} if about else {}),
            "manifest": {
                "present": manifest is not None,
                **({"updated_at": manifest.updated_at} if manifest else {}),
                "file_count": len(manifest.files) if manifest else 0,
                "recommended_reads": manifest.recommended_reads if manifest else [],
                "important_paths": important_paths(survey),
                "freshness": survey.freshness,
                "freshness_source": "live",
            },
            "success": survey.success,
            "verification_commands": survey.commands,
            "known_risks": survey.policy.risks,
            "next_actions": next_actions(survey),
            "git_status": git_status,
        }
    )
    return result


def workspace(survey: Survey) -> dict[str, str] | None:
    said = {key: text for key in ("purpose", "current_focus") if (text := getattr(survey.policy, key))}
    name = survey.manifest.workspace_id if survey.manifest else survey.view.root.name
    return {"id": name, "root": ".", **said} if survey.manifest or said else None


def important_paths(survey: Survey) -> list[str]:
    if not (manifest := survey.manifest):
        return []
    paths = [read.path for read in manifest.recommended_reads] + [note.path for note in manifest.path_purposes or ()]
    listed = {file.path for file in manifest.files if file.path in _LANDMARKS}
    return list(dict.fromkeys(paths + [name for name in _LANDMARKS if name in listed]))[:IMPORTANT_PATHS]


def next_actions(survey: Survey) -> list[Action]:
    actions = [] if survey.freshness == "fresh" else [SYNC]
    if survey.policy_error or not survey.policy.purpose:
        why = survey.policy_error.cause if survey.policy_error else 'Say what the repo is for, under "purpose".'
        path = ".seedrop/view/policy.json"
        actions.append(Action(kind="write", path=path, risk="low", requires_human=False, reason=why))
    return actions
