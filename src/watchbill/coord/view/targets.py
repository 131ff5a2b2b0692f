"""Whether two lease targets (files, folders or globs) can name the same file, be it there or yet to be written.

`*`, `?` and `[a-z]` stay within a path segment, `**` spans any number of them, and `{a,b}` gives alternatives.
"""

import os
import re
import sys
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Any

from watchbill.coord.errors import InvalidError

LONGEST_TARGET = 1024
MOST_ALTERNATIVES = 64
MOST_STEPS = 200_000
"""Two globs that are so tangled as to need more are taken to overlap."""

_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_TOKEN = re.compile(r"\[!?.[^\]]*\]|\*+|.", re.DOTALL)
_ANY_RUN = "*"
_ANY_DEPTH = ("**",)

Segment = tuple[str, ...]
"""A name as tokens: `*`, or a pattern for one character."""


class Target:
    """A path that exists means itself, whatever its characters: `app/[id]/page.tsx` is no glob."""

    def __init__(self, root: Path, text: str) -> None:
        if len(text) > LONGEST_TARGET:
            raise InvalidError(f"The target is longer than {LONGEST_TARGET} characters.", "Claim its folder.")
        text = os.path.normpath(text)
        self._name = _folded(text)
        self._root, self._text = root, text
        self._globs = [] if os.path.lexists(root / text) else _alternatives(text)
        self._patterns = {_pattern(root, text, literal=True), *(_pattern(root, glob) for glob in self._globs)}

    def overlaps(self, other: "Target") -> bool:
        shorter, longer = sorted((f"{self._name}/", f"{other._name}/"), key=len)
        steps = iter(range(MOST_STEPS))

        def segments_meet(a: Segment, b: Segment) -> bool:
            return a == b or _meet(a, b, _ANY_RUN, _characters_meet, steps)

        return longer.startswith(shorter) or any(
            _meet(ours, theirs, _ANY_DEPTH, segments_meet, steps)
            for ours in self._patterns
            for theirs in other._patterns
        )

    def existing(self) -> list[Path]:
        """The files and folders that it names now."""
        from glob import glob

        options: dict[str, Any] = {"root_dir": self._root, "recursive": True, "include_hidden": True}
        names = [name for each in self._globs for name in glob(each.replace("[^", "[!"), **options)]
        return [self._root / name for name in (names if self._globs else [self._text])]


def _folded(text: str) -> str:
    """One spelling for names that the file system may not tell apart."""
    text = unicodedata.normalize("NFC", text)
    return text.lower() if sys.platform == "darwin" else text


def _alternatives(text: str) -> list[str]:
    done: list[str] = []
    pending = [text]
    while pending:
        glob = pending.pop()
        if braces := _BRACES.search(glob):
            pending += [glob[: braces.start()] + part + glob[braces.end() :] for part in braces[1].split(",")]
        elif os.path.normpath(glob).split("/")[0] in ("", ".."):
            raise InvalidError(f"{glob!r} is outside the root.", "Name a path inside it.")
        else:
            done.append(os.path.normpath(glob))
        if len(done) + len(pending) > MOST_ALTERNATIVES:
            raise InvalidError(f"The target has more than {MOST_ALTERNATIVES} alternatives.", "Claim its folder.")
    return done


def _pattern(root: Path, text: str, *, literal: bool = False) -> tuple[Segment, ...]:
    """A folder covers all beneath it. What does not exist yet is taken for a folder unless it has an extension."""
    segments = [_literal(name) if literal else _glob(name) for name in _folded(text).split("/")]
    if os.path.isdir(root / text) or not (os.path.lexists(root / text) or os.path.splitext(text)[1]):
        segments.append(_ANY_DEPTH)
    return tuple(segments)


def _literal(name: str) -> Segment:
    return tuple(f"[{character}]" if character in "*?[" else character for character in name)


def _glob(name: str) -> Segment:
    if name == "**":
        return _ANY_DEPTH
    return tuple(_ANY_RUN if token[0] == "*" else token for token in _TOKEN.findall(name.replace("[^", "[!")))


def _meet(
    a: Sequence[object], b: Sequence[object], wild: object, agree: Callable[..., bool], steps: Iterator[int]
) -> bool:
    """Whether some sequence fits both patterns, in which `wild` is any run of items: a walk of their product."""
    seen, pending = set(), [(0, 0)]
    for _ in steps:
        if not pending:
            return False
        if (state := pending.pop()) in seen:
            continue
        seen.add(state)
        i, j = state
        more_a, more_b = i < len(a), j < len(b)
        if not (more_a or more_b):
            return True
        if (more_a and a[i] == wild) or (more_b and b[j] == wild):
            pending += [(i + more_a, j), (i, j + more_b)]  # The wild item ends, or swallows the other's next.
        elif more_a and more_b and agree(a[i], b[j]):
            pending.append((i + 1, j + 1))
    return True


@lru_cache(maxsize=4096)
def _characters_meet(a: str, b: str) -> bool:
    if a == b or "?" in (a, b):
        return True
    if len(a) == len(b) == 1:
        return False
    # If two classes share a character, they share one at the edge of a range of theirs.
    edges = {chr(min(ord(character) + step, sys.maxunicode)) for character in a + b for step in (0, 1)} | {"\x01"}
    return any(fnmatchcase(edge, a) and fnmatchcase(edge, b) for edge in edges)
