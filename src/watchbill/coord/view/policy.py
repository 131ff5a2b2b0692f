"""`policy.json`: what people say about their repo. People type it, so an error names its line."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from watchbill.base.text import did_you_mean, load_json
from watchbill.coord.errors import BrokenRecordError
from watchbill.coord.records import (
    Record,
    RelativePath,
    Text,
    Versioned,
    read_records,
    read_typed,
    reason,
    remedy,
    report_skipped,
)
from watchbill.coord.view.records import Confidence, Level

_NPM_SCRIPTS = {"test": "npm test", "typecheck": "npm run typecheck", "lint": "npm run lint"}
_PROJECT_FILES = {"Cargo.toml": "cargo test", "pyproject.toml": "python -m pytest"}
_JSON_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|[{}\[\]:,]|[^\s{}\[\]:,"]+')

Keys = tuple[str | int, ...]
_FIRST_KEY: dict[str, Keys] = {"{": ("",), "[": (0,)}


class Annotation(Record):
    purpose: Text
    owner: Text | None = None
    confidence: Confidence | None = None
    recommended_read_reason: Text | None = None
    recommended_read_priority: Annotated[float, Meta(ge=1, multiple_of=1)] | None = None  # In JSON, 2.0 is 2.


class Policy(Versioned, forbid_unknown_fields=False):
    purpose: Text | None = None
    current_focus: Text | None = None
    ignore: list[Text] = msgspec.field(default_factory=list)
    sensitive_paths: list[RelativePath] = msgspec.field(default_factory=list)
    path_purposes: dict[RelativePath, Annotation] = msgspec.field(default_factory=dict)
    freshness_ttl_hours: Annotated[float, Meta(gt=0)] | None = None
    required_success_level: Level | None = None
    danger_zones: list[Text] = msgspec.field(default_factory=list)
    preferred_verification_commands: list[Text] = msgspec.field(default_factory=list)
    edit_policy: Text | None = None
    test_policy: Text | None = None
    handoff_policy: Text | None = None
    claim_policy: Text | None = None
    commit_policy: Text | None = None

    @property
    def risks(self) -> list[str]:
        return self.danger_zones + self.sensitive_paths


class _Package(msgspec.Struct):
    scripts: dict[str, Any] = msgspec.field(default_factory=dict)


def read_policy(path: Path) -> Policy:
    """A file that is absent is an empty policy."""
    text = read_typed(path) if path.exists() else "{}"
    try:
        data = load_json(text)
    except ValueError as error:
        next_step = "Mend that line. JSON has double quotes, no comments, and no comma before a closing bracket."
        line = getattr(error, "lineno", 1)
        raise BrokenRecordError(path, f"broken JSON: {reason(error)}", line=line, next_step=next_step) from error
    lines = _lines(path, text)
    if isinstance(data, dict):
        data = {_plain_key(key): _plain_value(_plain_key(key), value) for key, value in data.items()}
        for key in data.keys() - set(Policy.__struct_fields__):  # Other keys are allowed, so a typo is no error.
            if hint := did_you_mean(key, list(Policy.__struct_fields__)):
                report_skipped(f"{path}:{lines.get((key,), 1)}: {key!r} means nothing here. {hint}")
    try:
        return msgspec.convert(data, Policy)
    except msgspec.ValidationError as error:
        next_step = remedy(error, "Mend that line.")
        keys, why = next(_faults(data), ((), reason(error)))
        raise BrokenRecordError(path, why, line=lines.get(keys, 1), next_step=next_step) from error


def _plain_key(key: str) -> str:
    return key.strip().lower()


_TIDY_KEY: dict[int, Callable[[str], str]] = {1: _plain_key, 2: str.strip}
"""By depth: a setting's name, then a path."""


def _plain_value(key: str, value: Any) -> Any:
    if isinstance(value, list):
        return [item.strip() if isinstance(item, str) else item for item in value]
    if isinstance(value, dict):
        return {path.strip(): note for path, note in value.items()}
    return value.strip().upper() if key == "required_success_level" and isinstance(value, str) else value


def _faults(data: Any) -> Iterator[tuple[Keys, str]]:
    """Check the policy a piece at a time, as msgspec does not say which key of a map was at fault."""
    for key, value in data.items() if isinstance(data, dict) else ():
        by_path = key == "path_purposes" and isinstance(value, dict)
        pieces = {(key, name): {name: item} for name, item in value.items()} if by_path else {(key,): value}
        for keys, piece in pieces.items():
            try:
                msgspec.convert({key: piece}, Policy)
            except msgspec.ValidationError as error:
                why = reason(error).replace("[...]", f"[{keys[-1]!r}]")
                inner = re.search(r"unknown field `(.*?)`|\]\.(\w+)`$|\[(\d+)\]`$", why)
                yield (*keys, inner[1] or inner[2] or int(inner[3])) if inner else keys, why


def _lines(path: Path, text: str) -> dict[Keys, int]:
    """The line of each value in valid JSON, by the keys that lead to it. A repeated key would lose what was typed."""
    lines: dict[Keys, int] = {}
    keys: list[str | int] = []
    line, position, previous = 1, 0, ""
    for match in _JSON_TOKEN.finditer(text):
        token, line, position = match[0], line + text.count("\n", position, match.start()), match.start()
        if token in ("}", "]"):
            keys.pop()
        elif token == "," and isinstance(keys[-1], int):
            keys[-1] += 1
        elif token not in (",", ":") and previous in ("{", ",") and isinstance(keys[-1], str):
            keys[-1] = _TIDY_KEY.get(len(keys), str)(json.loads(token))
            if tuple(keys) in lines:
                raise BrokenRecordError(path, f"{token} is given twice", line=line, next_step="Keep one of them.")
            lines[tuple(keys)] = line
        elif token not in (",", ":"):
            lines.setdefault(tuple(keys), line)
            keys += _FIRST_KEY.get(token, ())
        previous = token
    return lines


def try_policy(path: Path) -> tuple[Policy, BrokenRecordError | None]:
    """For reports, which go on without the policy and say why."""
    try:
        return read_policy(path), None
    except BrokenRecordError as error:
        return Policy(), error


def verification_commands(root: Path, policy: Policy) -> list[str]:
    """The policy's commands, then those that the project's files suggest."""
    packages, _ = read_records([root / "package.json"], _Package)
    commands = list(policy.preferred_verification_commands)
    for package in packages.values():
        commands += [command for script, command in _NPM_SCRIPTS.items() if script in package.scripts]
    commands += [command for name, command in _PROJECT_FILES.items() if (root / name).is_file()]
    return list(dict.fromkeys(commands))
