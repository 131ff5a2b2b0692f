"""A model's text on its way out. Marked spans are sorted out of it and secrets hidden, wherever the stream is cut."""

import re
from collections.abc import Sequence
from functools import lru_cache

from watchbill.agents.catalogue.hider import HIDDEN
from watchbill.agents.providers.model import Emit
from watchbill.base.text import storable

_SPANS = {"<think>": "</think>", "[silent]": "[/silent]", "[transcript]": "[/transcript]"}


class _Words:
    """Strings that a stream must not be cut within."""

    def __init__(self, words: tuple[str, ...]) -> None:
        self.pattern = re.compile("|".join(map(re.escape, sorted(words, key=len, reverse=True))) or "(?!)")
        self._beginnings = {word[:end] for word in words for end in range(1, len(word))}
        self.initials = frozenset(word[0] for word in words)
        """Most pieces of a stream hold none of these, and need no closer look."""
        self._longest = max(map(len, words), default=0)

    def split(self, text: str) -> tuple[str, str]:
        """What is settled, and the end that may be the beginning of a word."""
        for cut in range(max(0, len(text) - self._longest), len(text)):
            if text[cut:] in self._beginnings:
                within = (found.start() for found in self.pattern.finditer(text) if found.start() < cut < found.end())
                settled = next(within, cut)
                return text[:settled], text[settled:]
        return text, ""


_words = lru_cache(maxsize=8)(_Words)


class _Outlet:
    """One kind of delta."""

    def __init__(self, event: str, emit: Emit, secrets: _Words) -> None:
        self._event, self._emit, self._secrets = event, emit, secrets
        self._held = ""
        self.pieces: list[str] = []

    def write(self, text: str) -> None:
        settled, self._held = self._secrets.split(self._held + text)
        self._send(settled)

    def close(self) -> str:
        self._send(self._held)
        self._held = ""
        return "".join(self.pieces).strip()

    def _send(self, text: str) -> None:
        if text := text if self.pieces else text.lstrip():
            self.pieces.append(self._secrets.pattern.sub(HIDDEN, text))
            self._emit(self._event, delta=self.pieces[-1])


class Speech:
    """One answer. Within code, a span's tag is only text."""

    def __init__(self, emit: Emit, secrets: Sequence[str], *, listening: bool = False) -> None:
        """With `listening`, the model was asked to write down the audio that it was given."""
        self._emit = emit
        self._secrets = _words(tuple(secrets))
        self._answer = _Outlet("text_delta", emit, self._secrets)
        self._thinking = _Outlet("thinking", emit, self._secrets)
        self._spans = {tag: end for tag, end in _SPANS.items() if listening or tag != "[transcript]"}
        self._marks = _words((*self._spans, *self._spans.values(), "```", "`", "\n"))
        self._held = self._span = self._code = ""
        self._within: list[str] = []
        self.text = self.heard = ""
        """Each is whole once it is closed."""

    def say(self, piece: str) -> None:
        if self._held or not self._marks.initials.isdisjoint(piece):
            settled, self._held = self._marks.split(self._held + storable(piece))
            self._sort(settled)
        else:
            self._write(storable(piece))

    def think(self, piece: str) -> None:
        self._thinking.write(storable(piece))

    def close(self) -> None:
        self._sort(self._held)
        # Reasoning may be cut off. Any other tag that is never closed was not meant as one.
        if self._span and (self._span != "<think>" or self._answer.pieces):
            self._answer.write(self._span + "".join(self._within))
        thinking, self.text = self._thinking.close(), self._answer.close()
        if thinking:
            self._emit("thinking_content", text=thinking)

    def _sort(self, text: str) -> None:
        start = 0
        for found in self._marks.pattern.finditer(text):
            mark = found[0]
            if mark == self._spans.get(self._span) or (mark in self._spans and not self._span and not self._code):
                self._write(text[start : found.start()])
                self._toggle(mark)
                start = found.end()
            elif not self._span and mark in ("```", "`", "\n"):
                self._code = _code_after(self._code, mark)
        self._write(text[start:])

    def _toggle(self, tag: str) -> None:
        if self._span == "[transcript]":
            self.heard = self._secrets.pattern.sub(HIDDEN, "".join(self._within).strip())
        self._span, self._within = "" if self._span else tag, []

    def _write(self, text: str) -> None:
        if not self._span:
            self._answer.write(text)
            return
        self._within.append(text)
        if self._span == "<think>":
            self._thinking.write(text)


def _code_after(opened_by: str, mark: str) -> str:
    """The backticks that the text is within, after this mark. Inline code ends with its line."""
    if mark == opened_by or (opened_by, mark) == ("`", "\n"):
        return ""
    return opened_by or mark.strip()
