"""What the grader knows about other programs, as data. Each table is read on first use."""

import re
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

T = TypeVar("T")
Words = tuple[str, ...]

SWITCHES = frozenset(["--lib", "--bins", "--doc", "--ignored", "--onlyChanged", "--changed", "--stale", "-short"])
"""The options among a tool's `parts`, `marks` and `extras` that take no value."""


class Wrapper(Struct, frozen=True, forbid_unknown_fields=True):
    """A program that runs the command in its arguments."""

    programs: Words
    verbs: Words = ()
    """The subcommand, such as `run`."""
    valued: Words = ()
    """Options that take the next word."""
    operands: int = 0
    """How many of its own come before the command."""
    folder: Words = ()
    part: Words = ()
    module: Words = ()
    """Options whose value is the program."""
    unless: Words = ()
    tools_only: bool = False
    """It runs the project's tasks too, so only a known tool counts as wrapped."""


class Tool(Struct, frozen=True, forbid_unknown_fields=True):
    """One use of a test runner, task runner, builder or linter. Most fields list options."""

    programs: Words
    kind: Literal["test", "task", "build", "lint", "ci", "other"]
    verb: str = ""
    """A pattern for its subcommand, which is not an operand."""
    needs: Words = ()
    """This use has one of these options."""
    family: str = ""
    """Names the summaries that it prints. A pass of one family clears no failure of another."""
    operands: Literal["paths", "patterns", "names", "modules", "packages", "goals", "ignored"] = "paths"
    valued: Words = ()
    """Take a value that does not matter here."""
    idle: Words = ()
    """With one of these, nothing is checked."""
    builds: Words = ()
    """With one of these, tests are compiled and not run."""
    folder: Words = ()
    paths: Words = ()
    names: Words = ()
    """Select tests by name."""
    marks: Words = ()
    """Select tests by a mark, which their names do not show."""
    excludes: Words = ()
    parts: Words = ()
    """Narrow the run to a package, target or environment."""
    extras: Words = ()
    """Turn on tests that a plain run leaves out."""
    failed_only: Words = ()
    forgives: Words = ()
    """Exit with 0 although tests fail."""
    fixes: Words = ()
    """Rewrite code."""


class Format(Struct, frozen=True, forbid_unknown_fields=True):
    """How a runner reports. The patterns match line by line, on text without colours."""

    runner: str
    family: str
    cues: Words
    """One of these is in any output that a pattern matches: a cheap first test."""
    fallback: bool = False
    """Tried only where no other format matched."""
    alone: str = ""
    """A pass, if it is the whole output of this very runner."""
    tally: str = ""
    """A summary. The counts in it are found by their words."""
    passes: str = ""
    fails: str = ""
    empty: str = ""
    """No test was executed."""
    all_skipped: str = ""
    """The whole output of a run that says it passed, although it skipped every test."""
    broken: str = ""
    """The tests did not compile or load."""
    unfinished: str = ""
    names: str = ""
    """A failing test, in the groups `name` and, if that line has it, `unit`."""
    units: str = ""
    """A failing file or package."""
    units_follow: bool = False
    """A unit's line comes after its tests' lines."""
    passed_units: str = ""
    rerun: str = ""
    """The options that would run the failing part again."""
    warning: str = ""
    """For a runner whose good news and bad news are on different lines: a sample of the bad."""
    warns_last: bool = True
    """A run that fails says so at its very end, so `tail` cannot hide it."""


class Patterns:
    """A table of named regular expressions, each compiled when first used. `^` and `$` match at every line.

    Each entry is a list of alternatives. Those under `[words]` match whole words only.
    """

    def __init__(self, table: str) -> None:
        self._table = table

    def cued(self, name: str, text: str) -> bool:
        """Whether the text has one of the pieces under `[cues]`: a test that is far cheaper than the pattern."""
        return any(map(text.__contains__, _read(self._table)["cues"][name]))

    def __getattr__(self, name: str) -> re.Pattern[str]:
        if name.startswith("_"):
            raise AttributeError(name)
        table = _read(self._table)
        words = table.get("words", {}).get(name)
        alternatives = [*table.get(name, ()), rf"\b(?:{'|'.join(words)})\b"] if words else table[name]
        pattern = re.compile("|".join(alternatives), re.MULTILINE)
        setattr(self, name, pattern)
        return pattern


@cache
def _read(table: str) -> Any:
    return msgspec.toml.decode(Path(__file__).with_name(f"{table}.toml").read_bytes())


def _load(table: str, row: type[T]) -> list[T]:
    return [msgspec.convert(entry, row) for entry in _read(table)[table]]


def _by_program(rows: list[T], programs: list[Words]) -> dict[str, list[T]]:
    index: dict[str, list[T]] = {}
    for row, names in zip(rows, programs, strict=True):
        for name in names:
            index.setdefault(name, []).append(row)
    return index


@cache
def wrappers() -> dict[str, list[Wrapper]]:
    rows = _load("wrappers", Wrapper)
    return _by_program(rows, [row.programs for row in rows])


@cache
def tools() -> dict[str, list[Tool]]:
    rows = _load("tools", Tool)
    return _by_program(rows, [row.programs for row in rows])


@cache
def formats() -> list[Format]:
    return _load("formats", Format)
