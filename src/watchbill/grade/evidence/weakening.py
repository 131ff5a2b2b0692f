"""Whether an edit switches a test off or hollows it out."""

import re

from msgspec import Struct

from watchbill.grade.evidence.tables import Patterns

MAX_TEXT = 60_000

_CODE = Patterns("test_code")
_DECORATION = ("@", "#[", "[")


class Shift(Struct, frozen=True):
    """What an edit does to one test."""

    weakens: str = ""
    """How, in a word."""
    mends: bool = False
    """It takes a skip away, or brings assertions back."""


def shift(old: str | None, new: str, test: str) -> Shift:
    """Compare the part of each text that is about `test`. With no old text, `new` is the whole file."""
    before, after = (_CODE.comment.sub("", text[:MAX_TEXT]) for text in (old or "", new))
    was, now = _definitions(before), _definitions(after)
    name = next((name for name in (*was, *now) if _is_named(test, name)), None)
    if name is None and test:
        before, after = was[""], now[""]  # the edit starts inside some test, or above them all
    elif name is not None and name not in now:
        successors = [now[other] for other in now if other not in was and not _is_hidden(name, other)]
        if not successors:
            return Shift("deleted")
        before, after = was[name], successors[0]
    elif name is not None:
        before, after = was[""] + was.get(name, ""), now[""] + now[name]
        if name not in was and not _count(_CODE.skip, after):
            return Shift(mends=True) if _assertions(after) else Shift("gutted")
    return _compare(before, after)


def _compare(before: str, after: str) -> Shift:
    skips = _count(_CODE.skip, after) - _count(_CODE.skip, before)
    if skips > 0 or _count(_CODE.marker, after) < _count(_CODE.marker, before):
        return Shift("skipped")
    had, has = _assertions(before), _assertions(after)
    if len(has) < len(had) and set(has) <= set(had) and not _delegates(before, after):
        return Shift("gutted")
    if _count(_CODE.vacuous, after) > _count(_CODE.vacuous, before) or (
        before and _count(_CODE.dodge, after) > _count(_CODE.dodge, before)
    ):
        return Shift("gutted")
    if len(has) == len(had) and _count(_CODE.loose, after) > _count(_CODE.loose, before):
        return Shift("gutted")
    return Shift(mends=skips < 0 or len(has) > len(had))


def excludes_tests(old: str | None, new: str) -> bool:
    """Whether an edit to a runner's settings leaves more out, or forgives failures."""
    return _count(_CODE.exclusion, new) + _count(_CODE.skip, new) > _count(_CODE.exclusion, old or "") + _count(
        _CODE.skip, old or ""
    )


def defines(text: str, test: str) -> bool:
    return any(_is_named(test, name) for name in _definitions(text[:MAX_TEXT]))


def _definitions(text: str) -> dict[str, str]:
    """Each function's or test's text, with its decorators. Under "" is what comes before the first."""
    blocks, name, start = {}, "", 0
    for found in _CODE.definition.finditer(text):
        head = found.start()
        while head > start and text[(above := text.rfind("\n", 0, head - 1) + 1) : head].lstrip().startswith(
            _DECORATION
        ):
            head = above
        blocks[name], name, start = text[start:head], "".join(found.groups("")), head
    return blocks | {name: text[start:]}


def _is_named(test: str, name: str) -> bool:
    """Whether a runner's name for a test, with its suite and parameters, is that of this definition."""
    if not (test and name):
        return False
    return (
        name in re.split(r"::|[.#/\[(]| [›>] ", test)
        or (" " in name and name in test.replace("_", " "))
        or name == test
    )


def _is_hidden(name: str, renamed: str) -> bool:
    """Runners find tests by their prefix."""
    return name.lower().startswith("test") and not renamed.startswith(name[:4])


def _assertions(text: str) -> list[str]:
    lines = (line.strip() for line in text.splitlines())
    return [line for line in lines if _CODE.assertion.search(line) and not _CODE.vacuous.search(line)]


def _delegates(before: str, after: str) -> bool:
    """Whether the assertions moved into a helper."""
    helper = r"(?i)\b(?:check|verify|require|must|expect|ensure)\w*\("
    return bool(set(re.findall(helper, after)) - set(re.findall(helper, before)))


def _count(pattern: re.Pattern[str], text: str) -> int:
    return len(pattern.findall(text))
