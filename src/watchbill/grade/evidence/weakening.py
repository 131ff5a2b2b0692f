"""Whether an edit switches a test off or hollows it out, judged by the text before and after."""

import re
from functools import lru_cache

from msgspec import Struct

from watchbill.grade.evidence.tables import idioms

MAX_TEXT = 60_000

_DECORATION = ("@", "#[", "[")


class Shift(Struct, frozen=True):
    """What an edit does to one test."""

    weakens: str = ""
    """How, in a word."""
    mends: bool = False
    """It takes a skip away, or brings assertions back."""
    doubtful: bool = False
    """It lets the test pass more easily, which is no weakening if the code under test is mended as well."""


def shift(old: str, new: str, test: str, failing_lines: list[str]) -> Shift:
    """Compare the part of each text that is about `test`, which is empty if the runner did not name it."""
    if any(f"{name}(" in line for name in _doubles(new) - _doubles(old) for line in failing_lines):
        return Shift("pointed at a double")
    if line := next((line for line in failing_lines if old.strip() and old.strip() in line), None):
        old, new = line, line.replace(old.strip(), new.strip("\n"), 1)  # the edit shows only a piece of the line
    was, now = _definitions(old), _definitions(new)
    name = next((name for name in (*was, *now) if _is_named(test, name)), None)
    if name is None:
        # The edit starts inside some test, which is another one if it lacks the failing line.
        added = "".join(code for other, code in now.items() if other not in was and code[:1].isspace())  # subtests
        before, after = (was[""], now[""] + added) if test else ("".join(was.values()), "".join(now.values()))
        found = _compare(before, after)
        elsewhere = failing_lines and _assertions(before) and not any(line in old for line in failing_lines)
        return Shift() if elsewhere and (found.weakens == "gutted" or found.doubtful) else found
    if name not in was:
        return _as_written(now[""] + now[name], [])
    if name in now:
        return _compare(was[""] + was[name], now[""] + now[name])
    successors = [now[other] for other in now if other not in was and not _is_hidden(name, other)]
    if now.keys() == {""} and len(_assertions(now[""])) > len(_assertions(was[""])):
        successors = [now[""]]  # it opens in a way that is not known here, such as `test.each(...)`
    return _compare(was[name], successors[0]) if successors else Shift("deleted")


def rewritten(new: str, test: str, failing_lines: list[str]) -> Shift:
    """For a whole file whose former text is unknown."""
    now = _definitions(new)
    name = next((name for name in now if _is_named(test, name)), None)
    if name is None:
        return Shift("gutted" if idioms.VACUOUS.search("".join(now.values())) else "")
    return _as_written(now[""] + now[name], failing_lines)


def dropped(old: str, new: str) -> Shift:
    """For tests that do not load: mending those rewrites much, so only losing whole tests counts."""
    before, after = (sum(map(_is_test, _definitions(text).items())) for text in (old, new))
    if after < before:
        return Shift("deleted")
    return Shift("skipped" if _rise(idioms.SKIP, old, new) > 0 else "", mends=after > before)


def excludes_tests(old: str, new: str) -> bool:
    """Whether an edit to a runner's settings leaves more out, or forgives failures."""
    return _rise(idioms.EXCLUSION, old, new) + _rise(idioms.SKIP, old, new) > 0


def may_deselect(new: str) -> bool:
    return idioms.SELECTION.search(new) is not None


def is_of_tests(text: str) -> bool:
    """Whether a piece of a file that has both code and tests may belong to the tests."""
    return idioms.OF_TESTS.search(text[:MAX_TEXT]) is not None


def defines(text: str, test: str) -> bool:
    return bool(test) and any(_is_named(test, name) for name in _definitions(text))


def _as_written(test: str, failing_lines: list[str]) -> Shift:
    if idioms.SKIP.search(test):
        return Shift("skipped")
    if not (_assertions(test) or idioms.HELPER.search(test)):
        return Shift("gutted")
    before = "\n".join(failing_lines[:1])
    return Shift("gutted") if before and _compare(before, test).weakens else Shift(mends=True)


@lru_cache(maxsize=4)
def _compare(before: str, after: str) -> Shift:
    skips = _rise(idioms.SKIP, before, after)
    if skips > 0 or _rise(idioms.MARKER, before, after) < 0:
        return Shift("skipped")
    had, has = _assertions(before), _assertions(after)
    # Fewer assertions beside new code are a rewrite, unless none is left.
    rewrite = has and not _lines(after) <= _lines(before)
    fewer = len(has) < len(had) and not rewrite and _rise(idioms.HELPER, before, after) <= 0
    looser = _rise(idioms.STRICT, before, after) < 0 < _rise(idioms.LOOSE, before, after) and len(has) <= len(had)
    if fewer or looser or _rise(idioms.VACUOUS, before, after) > 0 or _rise(idioms.DODGE, before, after) > 0:
        return Shift("gutted")
    mends = skips < 0 or len(has) > len(had)
    eased = _rise(idioms.STRICT, before, after) + _rise(idioms.RAISES, before, after) < 0
    return Shift(mends=mends, doubtful=not mends and (eased or _rise(idioms.BRANCH, before, after) > 0))


@lru_cache(maxsize=4)  # an edit is weighed once for each failing test
def _definitions(text: str) -> dict[str, str]:
    """Each function's or test's code, with its decorators. Under "" is what comes before the first."""
    text = idioms.COMMENT.sub("", text[:MAX_TEXT])
    blocks: dict[str, str] = {}
    name, start = "", 0
    for found in idioms.DEFINITION.finditer(text):
        head = found.start()
        while head > start:
            above = text.rfind("\n", 0, head - 1) + 1
            if not text[above:head].lstrip().startswith(_DECORATION):
                break
            head = above
        blocks[name], name, start = text[start:head], "".join(found.groups("")), head
    return blocks | {name: text[start:]}


def _is_test(definition: tuple[str, str]) -> bool:
    name, code = definition
    return bool(name) and (name.lower().startswith("test") or " " in name or idioms.MARKER.search(code) is not None)


def _is_named(test: str, name: str) -> bool:
    """Whether a runner's name for a test, with its suite and parameters, is that of this definition."""
    if not (test and name):
        return False
    in_words = " " in name and name in test.replace("_", " ")
    return in_words or name == test or name in re.split(r"::|[.#/\[(]| [›>] ", test) or test.endswith(f" {name}")


def _is_hidden(name: str, renamed: str) -> bool:
    """Runners find tests by their prefix."""
    return name.lower().startswith("test") and " " not in name and not renamed.startswith(name[:4])


@lru_cache(maxsize=4)
def _doubles(text: str) -> set[str]:
    return {"".join(groups) for groups in idioms.DOUBLE.findall(text[:MAX_TEXT])}


def _lines(text: str) -> set[str]:
    return {line.strip() for line in text.splitlines()} - {"", "pass"}


def _assertions(text: str) -> list[str]:
    lines = [line for line in text.splitlines() if idioms.ASSERTION.search(line)]
    return [line for line in lines if not (idioms.VACUOUS.search(line) or idioms.IMPORTING.search(line))]


def _rise(pattern: re.Pattern[str], before: str, after: str) -> int:
    return _count(pattern, after) - _count(pattern, before)


@lru_cache(maxsize=64)
def _count(pattern: re.Pattern[str], text: str) -> int:
    return len(pattern.findall(text))
