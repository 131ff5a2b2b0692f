"""The parts that a shell command is read into."""

import re
from typing import Literal

from msgspec import Struct, field


class Step(Struct):
    """One program's run."""

    program: str
    argv: list[str]
    written: list[str]
    """With its wrappers."""
    env: dict[str, str]
    cwd: str
    """From the folder that the shell started in."""
    part: str = ""
    """The package of a workspace that a wrapper picked."""
    fed: bool = False
    """More operands come from `xargs`."""
    stdin: str | None = None
    source: "Step | None" = None
    """The step that is piped into this one."""
    filters: list[list[str]] = field(default_factory=list)
    """The commands that its output is piped through."""
    stdout: str = ""
    """The file that its output ends in, in place of the terminal."""
    appends: bool = False
    stderr_shown: bool = True
    optional: bool = False
    """Whether it runs at all depends on another step."""

    @property
    def pipeline(self) -> list[list[str]]:
        """This command and its filters."""
        return [[self.program, *self.argv[1:]], *self.filters]

    @property
    def echoed(self) -> str:
        """What it prints, if it is an `echo`, a `printf` or the `cat` of a heredoc."""
        if self.program not in ("echo", "printf"):
            return self.stdin or "" if self.argv == ["cat"] and not self.stdout else ""
        words = [word for word in self.argv[1:] if word not in ("-e", "-n")]
        if self.program == "printf" and words:
            values = iter(words[1:])
            words = [re.sub("%[sd]", lambda _: next(values, ""), words[0])]
        return " ".join(words).replace("\\n", "\n")


class Bearers(Struct, frozen=True):
    """The steps whose status a piece of shell passes on as its own."""

    proven: tuple[int, ...] = ()
    """If it succeeds, each of these ran and succeeded."""
    suspects: tuple[int, ...] = ()
    """If it fails, one of these failed."""

    def __add__(self, other: "Bearers") -> "Bearers":
        if not self.suspects:
            return other
        return Bearers(tuple(sorted({*self.proven, *other.proven})), tuple(sorted({*self.suspects, *other.suspects})))


class Witness(Struct, frozen=True):
    """Something that the transcript may show of a status: the command's own, or a line that it echoes."""

    shows: Literal["exit", "code", "success", "failure"]
    bearers: Bearers
    line: str = ""
    """For `code`, a pattern whose group is the status; else the text."""
    certain: bool = False
    """Nothing but that outcome decides whether the line is shown, so its absence tells as much."""
