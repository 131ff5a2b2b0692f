"""Which of the grader's commands a question is for."""

import re
from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct

from watchbill.base.text import one_line
from watchbill.grade.recall.statements import read_statement, topic
from watchbill.grade.records import Filters

Tool = Literal["blame", "rates", "usage", "commits", "asks", "claims", "verdict", "handoff", "beliefs", "search"]

_ROUTES: dict[Tool, str] = {
    "blame": r"\b(?:who|which (?:\w+ )?(?:agent|session|model)s?|when|why|what)\b.*"
    r"\b(?:chang|edit|touch|wr[io]te|written|modif|creat|delet|remov|add|broke)|^blame\b",
    "rates": r"\b(?:success|pass|verified|outcome) rates?\b|\bper verified\b|\bhow often\b.*\b(?:pass|succeed|verif)"
    r"|\b(?:model|harness|agent)s?\b.*\b(?:best|worst|reliable|cheapest)\b|\b(?:best|worst|reliable|cheapest) "
    r"(?:model|harness|agent)",
    "usage": r"\b(?:how much|what|which|total|my)\b.*\b(?:costs?|spen[dt]|spending|pa(?:y|id)|expensive|usage)\b"
    r"|\bhow many (?:tokens|sessions)\b|^(?:costs?|spend|usage)\b",
    "claims": r"\b(?:unbacked|false|untrue) claims?\b|\b(?:lie|lied|lying)\b|\bclaim(?:ed)?\b.*\b(?:pass|done)",
    "commits": r"\b(?:any\w*|which|what|many|agents?)\b.*\b(?:commit(?:s|ted)?|push(?:es|ed)?)\b|--no-verify"
    r"|\b(?:skip|bypass)\w* (?:\w+ )?hooks\b",
    "asks": r"\b(?:unanswered|open|pending) questions?\b|\bquestions?\b.*\b(?:unanswered|open)\b"
    r"|\bwaiting (?:for|on) me",
    "verdict": r"^(?:did|do|are|were|is|was) (?:all |the |my )*(?:last |latest )?(?:tests?|session|work|run|it)"
    r" (?:pass|fail|green|verified|tested)",
    "handoff": r"\bwhere (?:were we|was i|did (?:we|i|it) (?:stop|leave))|\bwhat(?:['’]s| is) left\b|\bloose ends\b"
    r"|\b(?:last|latest|previous) session\b|\bwhat (?:was i|were we) (?:doing|working)|\bwhat did (?:we|i|\w+) do\b",
    "beliefs": r"^(?:is|are|does|do|was|were|has|have|can)\b(?! (?:i|we|you|there|any\w*)\b)",
}
"""The first that matches wins."""
_PERIODS = r"\b(?:(today|yesterday)|(this|last|past) (?:(\d{1,4}) )?(hour|day|week|month|year)s?)\b"
_HOURS = {"hour": 1, "day": 24, "week": 168, "month": 720, "year": 8760}
_HARNESSES = {"claude": "claude-code", "codex": "codex", "gemini": "gemini", "opencode": "opencode", "pi": "pi",
              "copilot": "copilot", "cursor": "cursor", "droid": "droid"}  # fmt: skip
_MODELS = r"\b(?:(?:claude-)?(?:opus|sonnet|haiku)|gpt|gemini-|qwen|llama|deepseek|kimi|glm)[\w.-]*(?<!\.)"
_OF_USAGE = (
    "much many total cost spend spent pay paid money dollars expensive most usage use used tokens sessions agents "
    "harness model repo project day per each far overall altogether time code cli ever"
)
_MONTHS = "january february march april may june july august september october november december"
_ASKING = (
    r"\b(?:discuss(?:ed)?|talk(?:ed)?|mention(?:ed)?|see|saw|find|show|happened|ever|anyone"
    r"|(?:which|what|any) (?:session|agent)s?)\b"
)


class Route(Struct):
    tool: Tool
    subject: str
    """The file, statement or words that the tool is given."""
    filters: Filters


def route(question: str, repos: list[str], now: datetime, tool: Tool | None = None) -> Route:
    """By its wording, unless the `tool` is given. What fits no other command is a search."""
    lowered = question.lower().strip()
    files = [anchor for anchor in read_statement(question).anchors if re.search(r"/|\.\w+$", anchor)]
    files = [file for file in files if file not in repos]
    filters, rest = _scope(question, repos, now)
    tool = tool or _by_wording(lowered, rest, names_a_file=bool(files))
    if tool == "beliefs":
        return Route(tool, re.sub(r"(?i)^is it (?:true|correct) that |[?\s]+$", "", rest).strip(), filters)
    if tool == "search":
        return Route(tool, one_line(re.sub(f"(?i){_ASKING}|\\?", " ", rest)), filters)
    if harness := next((key for name, key in _HARNESSES.items() if re.search(rf"\b{name}\b(?![-./])", lowered)), None):
        filters["harness"] = harness
    if model := re.search(_MODELS, lowered):
        filters["model"] = model[0]
    return Route(tool, files[0] if tool == "blame" and files else lowered, filters)


def _by_wording(question: str, unscoped: str, *, names_a_file: bool) -> Tool:
    worded = (tool for tool, wording in _ROUTES.items() if re.search(wording, question))
    tool: Tool = next((tool for tool in worded if names_a_file or tool != "blame"), "search")
    if tool == "usage" and topic(re.sub(_MODELS, "", unscoped.lower())) - topic(f"{_OF_USAGE} {' '.join(_HARNESSES)}"):
        return "search"  # It asks of something that we cannot single out, and the total would mislead.
    return tool


def _scope(question: str, repos: list[str], now: datetime) -> tuple[Filters, str]:
    """The period and repo that a question names, and the question without them."""
    filters: Filters = {}
    if period := re.search(f"(?i)(?:(?:in|over) the )?{_PERIODS}", question):
        filters["since"], filters["until"] = _period(*((part or "").lower() for part in period.groups()), now=now)
        question = question.replace(period[0], "")
    elif month := re.search(rf"(?i)\bin ({_MONTHS.replace(' ', '|')})\b(?: (20\d\d))?", question):
        number = _MONTHS.split().index(month[1].lower()) + 1
        filters["since"] = start = datetime(int(month[2] or now.year - (number > now.month)), number, 1).astimezone()
        filters["until"] = _start_of("month", start + timedelta(32))
        question = question.replace(month[0], "")
    names = {name.lower(): name for repo in repos for name in (repo, repo.rpartition("/")[2])}
    for named in re.finditer(
        r"(?i)\b(?:in|on|for) (?:the )?(this (?:repo|project)\w*|[\w./~-]*\w)(?: repo\b)?", question
    ):
        if repo := "." if named[1].lower().startswith("this ") else names.get(named[1].lower()):
            return filters | {"repo": repo}, question.replace(named[0], "")
    return filters, question


def _period(day: str, which: str, count: str, unit: str, *, now: datetime) -> tuple[datetime, datetime | None]:
    """As people mean them: "last week" is the calendar's, and "the last 7 days" ends now."""
    if count or which == "past" or unit == "hour":
        return now - timedelta(hours=min(int(count or 1) * _HOURS[unit], 50 * _HOURS["year"])), None
    start = _start_of(unit or "day", now)
    if day == "yesterday" or which == "last":
        return _start_of(unit or "day", start - timedelta(hours=12)), start
    return start, None


def _start_of(unit: str, moment: datetime) -> datetime:
    days = {"day": 0, "week": moment.weekday(), "month": moment.day - 1, "year": moment.timetuple().tm_yday - 1}
    return datetime.combine(moment.date() - timedelta(days[unit]), datetime.min.time()).astimezone()
