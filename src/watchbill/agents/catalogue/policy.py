"""Rules that allow a tool call, deny it, or have a person approve it."""

import json
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from watchbill.agents.catalogue.item import Item, Source, Typed
from watchbill.agents.catalogue.values import Folded
from watchbill.base.errors import WatchbillError

Action = Annotated[Literal["allow", "deny", "require_approval"], Folded]

APPROVAL_SECONDS = 300
_FIRST = -(2**31)


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class ArgumentTest(Typed, frozen=True, str_strip_whitespace=False, extra="forbid"):
    """A value that is not text is tested as its JSON."""

    pattern: re.Pattern[str] | None = None
    prefix: str = ""
    among: tuple[Any, ...] | None = Field(None, alias="in")

    def passes(self, value: object) -> bool:
        text = _as_text(value)
        return (
            text.startswith(self.prefix)
            and (self.pattern is None or bool(self.pattern.search(text)))
            and (self.among is None or text in map(_as_text, self.among))
        )


class Conditions(Typed, frozen=True, extra="forbid"):
    arguments: dict[str, ArgumentTest] = Field(default_factory=dict)


class ToolPolicy(Item, frozen=True, extra="forbid"):
    """A misspelt key is an error here, since ignoring it would make the rule wider than was meant."""

    kind = "tool_policies"
    noun = "tool policy"
    route = "/tool-policies"
    patterns = ("tool_policies",)

    tool_name: str = Field(min_length=1)
    action: Action
    bot_id: str | None = None
    conditions: Conditions = Conditions()
    priority: int = 100
    approval_timeout: float = Field(APPROVAL_SECONDS, gt=0, le=365 * 24 * 3600)
    reason: str = ""
    enabled: bool = True

    @classmethod
    def read(cls, source: Source) -> Iterator[Self]:
        """A broken file may have held any rule, so until it is mended no call runs."""
        try:
            file = source.yaml()
            rules = file.data or []
            if not isinstance(rules, list) or not all(isinstance(rule, dict) for rule in rules):
                raise WatchbillError(f"{file.where()}: this is a list of rules.", "Begin each with '- tool_name:'.")
            for index, rule in enumerate(rules):
                yield cls.from_file(source, file, rule, (index,), id=f"rule-{index + 1}")
        except Exception as error:
            reason = error.cause if isinstance(error, WatchbillError) else f"{source.path} cannot be read."
            stop = {"id": "broken-file", "tool_name": "*", "action": "deny", "priority": _FIRST, "reason": reason}
            yield cls.model_validate(stop | {"source_type": source.source_type, "source_path": str(source.path)})
            raise

    def applies(self, bot_id: str, names: tuple[str, ...], arguments: Mapping[str, Any]) -> bool:
        tests = self.conditions.arguments.items()
        return (
            self.enabled
            and self.bot_id in (None, bot_id)
            and any(fnmatchcase(name, self.tool_name) for name in names)
            and all(name in arguments and test.passes(arguments[name]) for name, test in tests)
        )

    def references(self) -> Iterator[tuple[str, str]]:
        if self.bot_id:
            yield "bots", self.bot_id


class PolicyDefaults(Item, frozen=True):
    """What was set through the API, in place of the settings. There is at most one."""

    kind = "tool_policy_defaults"
    noun = "setting"

    default_action: Action | None = None
    enabled: bool | None = None
