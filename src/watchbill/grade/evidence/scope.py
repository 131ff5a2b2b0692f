"""Which tests a run takes in, as its command line says."""

import posixpath
import re
from functools import lru_cache

from msgspec import Struct

from watchbill.grade.evidence.paths import fits, resolve, root_of, within
from watchbill.grade.evidence.shell.arguments import Arguments
from watchbill.grade.evidence.tables.tools import Tool
from watchbill.grade.patterns import lazy

Words = tuple[str, ...]

EVERY_EXTRA = "*"
_ONE_TEST = lazy(r"::|:\d+$|/[A-Z]\w*/test\w*$")
_GREPPED_OUT = lazy(r"""grep -\w*v\w* +['"]?([^\s'")]+)""")
_NEGATED = (
    r"\bnot\s+\(([^)]*)\)|\bnot\s+(\S+)|\^?\(\?!(?:\.\*)?(.+?)(?:\.\*)?\$?\)(?:\.\*)?\$?|(?:^|,|\w+)![~=]?([^,&|]+)"
)


class Scope(Struct, frozen=True, omit_defaults=True):
    cwd: str
    root: str
    targets: Words = ()
    """Addresses: see `address`."""
    patterns: Words = ()
    """Pieces of test files' paths."""
    names: Words = ()
    marks: Words = ()
    excludes: Words = ()
    parts: Words = ()
    extras: Words = ()
    failed_only: bool = False
    by_name: bool = False
    """It picks single tests, so its pass is partial."""

    @property
    def places(self) -> Words:
        return self.targets + tuple(address(pattern, self.cwd) for pattern in self.patterns)

    @property
    def whole(self) -> bool:
        narrowed = self.by_name or self.parts or self.marks or self.excludes
        return not narrowed and any(
            target.removeprefix(self.root) in ("", "/test", "/tests", "/spec") for target in self.targets
        )

    def reaches(self, place: str) -> bool:
        return any(_holds(target, place) for target in self.targets) or any(
            matches(pattern.removeprefix("./"), place) for pattern in self.patterns
        )


def _holds(target: str, place: str) -> bool:
    """The target may be a glob."""
    return within(place, target) or fits("/".join(place.split("/")[: target.count("/") + 1]), target)


@lru_cache(maxsize=4096)
def address(test: str, cwd: str) -> str:
    """One spelling for a folder, a file or a test, so that whatever holds a test is a prefix of it."""
    test = test.replace(".py::", "::").removesuffix(".py").replace("[", "/[")
    return posixpath.normpath(posixpath.join(cwd, re.sub(r"::|:(?=\d+$)", "/", test) if ":" in test else test))


def matches(pattern: str, text: str) -> bool:
    """Whether a name filter, as a substring, a glob or a regular expression, picks this text."""
    pattern, text = pattern[:300].lower(), text[:300].lower()
    if " and " in pattern:
        return all(matches(term, text) for term in pattern.split(" and "))
    if pattern in text:
        return True
    pattern = re.sub(r"(?<![.\])])\*+", ".*", pattern)
    if re.search(r"\)[*+{]", pattern) or len(re.findall(r"[*+?{]", pattern)) > 3:
        return False  # it could take exponential time
    try:
        return bool(re.search(re.sub(r"(?<!\\)\[(?![\w^]-?[\w-]*\])", r"\\[", pattern), text))
    except (re.error, OverflowError):
        return False


def read_scope(tool: Tool, given: Arguments, cwd: str, project: str) -> Scope:
    operands = [word for word in given.operands if not word.isdigit() and not word.startswith(("$", "+"))]
    paths, names, excludes = given.values(tool.paths), [], given.values(tool.excludes)
    excludes += [left_out for word in given.operands if "grep" in word for left_out in _GREPPED_OUT.findall(word)]
    inverted = given.has(tool.inverts)
    for expression in given.values(tool.names) + (operands if tool.operands == "names" else []):
        wanted, unwanted = _terms(expression)
        names += [] if inverted else wanted
        excludes += unwanted + (wanted if inverted else [])
    paths += [path for operand in operands if (path := _as_path(operand, tool))]
    if tool.operands == "packages" and not given.operands and tool.programs == "go":
        paths.append("*.go")
    patterns = paths if tool.operands == "patterns" else []
    targets = [] if patterns else [address(resolve(path, cwd, project), cwd) for path in paths or ["."]]
    elsewhere = targets and not within(targets[0], cwd) and not within(cwd, targets[0])
    home = targets[0].removesuffix("/*.go") if elsewhere else cwd
    failed_only = given.has(tool.failed_only)
    return Scope(
        cwd,
        root_of(home, project),
        tuple(targets),
        tuple(patterns),
        tuple(names),
        marks=tuple(value or name for name, value in given.named(tool.marks)),
        excludes=tuple(excludes),
        parts=tuple(value or name for name, value in given.named(tool.parts)),
        extras=_extras(tool, given),
        failed_only=failed_only,
        by_name=bool(names) or failed_only or any(map(_ONE_TEST.search, paths)),
    )


def _as_path(operand: str, tool: Tool) -> str:
    if tool.operands == "modules":
        return operand if "/" in operand or operand.endswith(".py") else operand.replace(".", "/")
    if tool.operands == "packages":
        return operand.removesuffix("...") or "." if operand.endswith(("...", ".go")) else f"{operand}/*.go"
    if tool.operands == "goals":
        return operand if "/" in operand and "=" not in operand else ""
    if tool.operands not in ("paths", "patterns"):
        return ""
    return (operand.partition("**")[0].rpartition("/")[0] if "**" in operand else operand) or "."


def _extras(tool: Tool, given: Arguments) -> Words:
    if given.has("--all-features --include-ignored"):
        return (EVERY_EXTRA,)
    return tuple(tag for name, value in given.named(tool.extras) for tag in (value or name).split(","))


def _terms(expression: str) -> tuple[list[str], list[str]]:
    """What a name filter asks for and what it rules out, in pytest's, Maven's, .NET's or a regex's syntax."""
    negated = ["".join(groups) for groups in re.findall(_NEGATED, expression)]
    rest = re.sub(r"^(?:\s|and\b)+|(?:\s|\band)+$", "", re.sub(_NEGATED, "", expression))

    def alternatives(text: str) -> list[str]:
        terms = re.split(r"\s+or\s+|,(?! )", re.sub(r"\b(?:FullyQualified|Display)?Name[~=]", "", text))
        return [term.strip("() ") if " or " in text else term.replace("#", ".") for term in terms if term]

    return alternatives(rest), [term for text in negated for term in alternatives(text)]
