"""What `$NAME`, `$(...)` and `$?` in a word stand for, as far as the command's own text tells."""

import re

from watchbill.grade.evidence.paths import PROJECT
from watchbill.grade.evidence.shell.steps import Bearers, Witness
from watchbill.grade.evidence.shell.syntax import LITERAL_DOLLAR
from watchbill.grade.patterns import lazy

KNOWN_VALUES = {"HOME": "~", "PWD": ".", "TMPDIR": "/tmp", "CLAUDE_PROJECT_DIR": PROJECT}

_STATUS = "\ue001"
"""An exit status expands to the number of a `Bearers`, between two of these."""
_KNOWN_OUTPUTS = {"pwd": ".", "mktemp": "/tmp/mktemp", "git rev-parse --show-toplevel": PROJECT}
_EXPANSION = lazy(
    r"\$\{?(?:PIPESTATUS|pipestatus)(?:\[(?P<stage>[0-9@*])\])?\}?",
    r"\$\{?(?P<name>\w+|[?@])\}?",
    r"\$\((?P<run>[^()]*)\)",
)
_VARIABLE = lazy(r"\$\{?[\w@]+\}?")


class Expander:
    """Remembers whose status each `$?` was, so that it can be followed through variables to an `echo` or an `exit`."""

    def __init__(self) -> None:
        self.last = Bearers()
        """What `$?` is now."""
        self.stages: list[Bearers] = []
        """What `$PIPESTATUS` is now."""
        self._saved: dict[str, Bearers] = {}

    def expand(self, word: str, variables: dict[str, str]) -> str:
        """What is not known stays as it was written."""
        if "$" in word:
            word = _EXPANSION.sub(lambda found: self._value(found, variables), word)
        return word.replace(LITERAL_DOLLAR, "$")

    def status_in(self, word: str) -> Bearers | None:
        """Whose status an expanded word is, if it is nothing else."""
        return self._saved.get(word)

    def witnesses_in(self, echoed: str) -> list[Witness]:
        """One for each status in an echo such as `exit: $?`."""
        line = next((line for line in echoed.split("\n") if _STATUS in line), "")
        pieces, found = line.strip()[:300].split(_STATUS), []
        for shown in range(1, len(pieces), 2):
            parts = [
                re.sub(r"\\\$\S+", ".*", re.escape(piece)) if index % 2 == 0 else r"(\d+)" if index == shown else r"\d+"
                for index, piece in enumerate(pieces)
            ]
            pattern = ("" if pieces[0] else "^") + "".join(parts) + r"(?: \d+)*$"
            found.append(Witness("code", self._saved.get(f"{_STATUS}{pieces[shown]}{_STATUS}", Bearers()), pattern))
        return found

    def _value(self, found: re.Match[str], variables: dict[str, str]) -> str:
        if (run := found["run"]) is not None:
            return next((value for known, value in _KNOWN_OUTPUTS.items() if run.startswith(known)), found[0])
        if found["name"] not in (None, "?"):
            return variables.get(found["name"], found[0])
        stage = int(found["stage"]) if (found["stage"] or "").isdigit() else 0
        stage -= "pipestatus" in found[0] and stage > 0  # zsh counts from 1
        word = f"{_STATUS}{len(self._saved)}{_STATUS}"
        self._saved[word] = self.last if found["name"] else sum(self.stages[stage : stage + 1], Bearers())
        return word


def has_status(text: str) -> bool:
    return _STATUS in text


def fields(written: list[str], expanded: list[str]) -> list[str]:
    """A word that is one variable, as in `$RUNNER $FLAGS`, may stand for several."""
    return [
        part
        for word, value in zip(written, expanded, strict=True)
        for part in (value.split() if word[:1] == "$" and _VARIABLE.fullmatch(word) else [value])
    ]
