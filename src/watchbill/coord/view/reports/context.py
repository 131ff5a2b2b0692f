"""`context`, as text or as JSON. Either keeps to its budget of bytes, and says what it left out.

When the whole does not fit, long items are first cut short, so that no one of them takes the others' room.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from typing import Any

import msgspec

from watchbill.base.text import printable, storable_json
from watchbill.coord.records import VERSION, cut
from watchbill.coord.view.reports.budget import fit, fits
from watchbill.coord.view.reports.sections import Section, json_sections, sections
from watchbill.coord.view.reports.survey import Survey

SHORTEST_LINE = 80
CUTS = ((400, 12), (160, 3), (100, 1))
"""Ever harder limits on a record's texts and lists."""


def context_text(survey: Survey, budget: int, *, mail: bool) -> str:
    def clipped(item: str) -> str:
        return "\n".join(cut(line, max(SHORTEST_LINE, budget // 10)) for line in item.split("\n"))

    def render(shown: list[Section], counts: list[int]) -> str:
        return _text(title, shown, counts, budget)

    level = "{level} ({label})".format_map(survey.success)
    title = printable(f"Repo {survey.view.root.name}, as {survey.view.agent}. View: {level}")
    whole = [
        _reachable(section, map(printable, map(section.line, section.items)), lambda item: len(clipped(item)), budget)
        for section in sections(survey, mail=mail)
        if section.line and section.items
    ]
    lengths = [len(section.items) for section in whole]
    if fits(len((text := render(whole, lengths)).encode()), budget):
        return text
    short = [section._replace(items=list(map(clipped, section.items))) for section in whole]
    text = fit(lengths, partial(render, short), lambda text: len(text.encode()), budget)
    return text.encode()[: budget - 1].decode(errors="ignore")


def context_data(survey: Survey, budget: int) -> dict[str, Any]:
    def clipped(item: Any) -> Any:
        return _within(item, budget // 4)

    def render(counts: list[int]) -> dict[str, Any]:
        cut_short = sum(
            short[at].items[n] != whole[at].items[n] for at, count in enumerate(counts) for n in range(count)
        )
        return _document(short, counts, budget, cut_short)

    whole = [
        _reachable(section, map(_plain, section.items), lambda item: _size(clipped(item)), budget)
        for section in json_sections(survey)
    ]
    lengths = [len(section.items) for section in whole]
    if fits(_size(document := _document(whole, lengths, budget, 0)), budget):
        return document
    short = [section._replace(items=list(map(clipped, section.items))) for section in whole]
    return fit(lengths, render, _size, budget)


def _reachable(section: Section, items: Iterator[Any], least_size: Callable[[Any], int], budget: int) -> Section:
    """The section with these items, up to the first that overfills the budget. The others are never made."""
    made, size = [], 0
    for item in items:
        made.append(item)
        if budget and (size := size + least_size(item) + 1) > budget:
            break
    return section._replace(items=made, beyond=len(section.items) - len(made))


def _plain(item: object) -> Any:
    return storable_json(msgspec.to_builtins(item))


def _text(title: str, shown: list[Section], counts: list[int], budget: int) -> str:
    lines = [title]
    for section, count in zip(shown, counts, strict=True):
        if count == section.length == 1:
            lines.append(f"{section.name.capitalize()}: {section.items[0]}")
        elif count:
            lines += [f"{section.name.capitalize()}:", *(f"- {line}" for line in section.items[:count])]
    if left_out := _left_out(shown, counts, budget):
        lines.append(f"Left out: {', '.join(f'{name} ({count})' for name, count in left_out.items())}")
    return "\n".join(lines)


def _document(shown: list[Section], counts: list[int], budget: int, cut_short: int) -> dict[str, Any]:
    document: dict[str, Any] = {"schema_version": VERSION, "active_signals": [], "active_runs": [], "next_actions": []}
    reached = max((index for index, count in enumerate(counts) if count), default=-1)
    for index, (section, count) in enumerate(zip(shown, counts, strict=True)):
        key = str(section.key)
        if count or (key.endswith("[]") and not section.items and index <= reached):
            _place(document, key, section.items[:count])
    if budget:
        left_out = _left_out(shown, counts, budget) | ({"details of records": cut_short} if cut_short else {})
        document["budget"] = report = {"limit_bytes": budget, "bytes": 0, "exceeded": False, "left_out": left_out}
        while (size := _size(document)) != report["bytes"]:  # The count is part of what it counts.
            report |= {"bytes": size, "exceeded": report["exceeded"] or size > budget}
    return document


def _place(document: dict[str, Any], key: str, items: list[Any]) -> None:
    *parents, name = key.split(".")
    for parent in parents:
        document = document.setdefault(parent, {})
    if name.endswith("[]"):
        document.setdefault(name.removesuffix("[]"), []).extend(items)
    else:
        document[name] = document[name] | items[0] if name in document else copy(items[0])


def _left_out(shown: list[Section], counts: list[int], budget: int) -> dict[str, int]:
    """How many items of each section are missing. The note itself gets about a fifth of the budget."""
    missing: Counter[str] = Counter()
    room = budget // 5
    for section, count in zip(shown, counts, strict=True):
        if count < section.length:
            room -= 0 if section.name in missing else len(f"{section.name} (10), ")
            missing[section.name if room >= 0 or section.name in missing else "more"] += section.length - count
    return dict(missing)


def _within(item: Any, size: int) -> Any:
    for characters, entries in CUTS:
        if _size(item) > size:
            item = _shortened(item, characters, entries)
    return item


def _shortened(value: Any, characters: int, entries: int) -> Any:
    if isinstance(value, dict):
        return {key: _shortened(item, characters, entries) for key, item in value.items()}
    if isinstance(value, list):
        return [_shortened(item, characters, entries) for item in value[:entries]]
    return cut(value, characters) if isinstance(value, str) else value


def _size(value: object) -> int:
    return len(msgspec.json.encode(value))
