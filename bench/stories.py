"""Invented agent sessions, as steps. The mix of tools and the sizes follow public transcripts.

File contents and prose are cut from Python's own library. Paths, patterns and test names are drawn anew for each
step, so that a cache helps no more than it does on real sessions.
"""

import random
import re
import sysconfig
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple


class Step(NamedTuple):
    kind: str
    """prompt, say, read, grep, edit or run."""
    text: str
    """The words, the path, the pattern or the command."""
    output: str = ""
    """What the tool gave; for an edit, the whole file."""
    status: int = 0


STACKS = {
    "py": ("pytest", "uv run pytest -q", "ruff check .", "python -m mypy src"),
    "go": ("go test", "go test -race -count=1", "go vet ./...", "go build ./..."),
    "ts": ("npx jest", "npm test --", "npm run lint", "npx tsc --noEmit"),
}
LOOKS = (
    "sed -n '{n},{m}p' {file}",
    "sed -n '{n},{m}p' {file}",
    "nl -ba {file} | sed -n '{n},{m}p'",
    'rg -n "{word}|{other}" {folder}',
    'grep -rn "{word}" {folder} 2>/dev/null | head -{n}',
    "git status --short",
    "git diff -- {file}",
    "git log --oneline -{n} && git diff --stat",
    "cd {root} && ls -la {folder}",
    "find {folder} -name '*{word}*' | sort",
    "gh pr view {n} --json title,body",
    "python3 - <<'PY'\nimport json\nprint(json.load(open('{folder}/{word}.json'))['{other}'])\nPY",
)
CLOSINGS = ("All tests pass.", "The build passes.", "I have not run the tests.", "", "", "")


@cache
def library() -> tuple[str, list[str]]:
    """Some megabytes of real code, and the words in it."""
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"))
    code = "\n".join(file.read_text("utf-8") for file in files)
    return code, re.findall(r"(?<= )[a-z]{3,10}(?= )", code)


class Story:
    def __init__(self, rng: random.Random, root: str = "", steps: int = 9) -> None:
        """`steps` is the median number of tool calls in a turn."""
        self.rng, self.steps = rng, steps
        self.code, self.words = library()
        self.language = rng.choice(list(STACKS))
        self.root = root or f"/home/dev/work/{self.language}-{rng.randrange(12)}"
        self.files = [f"src/{self.word()}/{self.word()}_{self.word()}.{self.language}" for _ in range(25)]

    def word(self) -> str:
        return self.rng.choice(self.words)

    def size(self, median: float) -> int:
        return min(int(median * self.rng.lognormvariate(0, 1.1)) + 1, 40 * int(median))

    def source(self, median: int) -> str:
        start = self.rng.randrange(len(self.code) - 40 * median)
        return self.code[start : start + self.size(median)]

    def prose(self, median: int) -> str:
        sentences = []
        for _ in range(self.size(median) // 80 + 1):
            start = self.rng.randrange(len(self.words) - 14)
            sentences.append(" ".join(self.words[start : start + 14]).capitalize() + ".")
        return " ".join(sentences)

    def turn(self, shell_only: bool) -> Iterator[Step]:
        """`shell_only` agents read and search with commands, as Codex does."""
        yield Step("prompt", self.prose(250))
        for _ in range(self.size(self.steps)):
            if self.rng.random() < 0.33:
                yield Step("say", self.prose(130))
            kind = self.rng.choices(
                ("read", "grep", "look", "edit", "test", "check", "commit"), (24, 13, 27, 20, 9, 4, 3)
            )[0]
            yield getattr(self, "look" if shell_only and kind in ("read", "grep") else kind)()
        yield Step("say", f"{self.prose(500)} {self.rng.choice(CLOSINGS)}")

    def read(self) -> Step:
        return Step("read", f"{self.root}/{self.rng.choice(self.files)}", self.source(3500))

    def grep(self) -> Step:
        return Step("grep", self.word(), self.source(1300))

    def edit(self) -> Step:
        return Step("edit", f"{self.root}/{self.rng.choice(self.files)}", self.source(5500))

    def look(self) -> Step:
        file, n = self.rng.choice(self.files), self.rng.randrange(1, 400)
        fields = {"file": file, "folder": file.rpartition("/")[0], "word": self.word(), "other": self.word()}
        return Step("run", self.rng.choice(LOOKS).format(root=self.root, n=n, m=n + 80, **fields), self.source(1400))

    def check(self) -> Step:
        return Step("run", self.rng.choice(STACKS[self.language][2:]))

    def commit(self) -> Step:
        subject = self.prose(1)[:60]
        output = f"[main {self.rng.getrandbits(28):07x}] {subject}\n 2 files changed, {self.size(20)} insertions(+)\n"
        return Step("run", f'git add {self.rng.choice(self.files)} && git commit -m "{subject}"', output)

    def test(self) -> Step:
        folder = self.rng.choice(self.files).rpartition("/")[0]
        target = self.rng.choice(("", f" ./{folder}")) or (" ./..." if self.language == "go" else "")
        pipe = self.rng.choice(("", "", f" 2>&1 | tail -{self.rng.randrange(5, 60)}"))
        failed = self.rng.random() < 0.25
        output = self._test_output(folder, self.size(40), f"{self.word()}_{self.word()}" if failed else "")
        command = self.rng.choice(STACKS[self.language][:2]) + target + pipe
        return Step("run", command, output, int(failed and not pipe))

    def _test_output(self, folder: str, passed: int, failing: str) -> str:
        seconds, trace = f"{self.rng.uniform(0, 20):.2f}", self.source(500) + "\n" if failing else ""
        if self.language == "go":
            packages = "".join(
                f"ok  \tacme/{file.rpartition('/')[0]}\t{seconds}s\n" for file in self.files[: self.size(5)]
            )
            failure = f"--- FAIL: Test_{failing} (0.00s)\n{trace}FAIL\nFAIL\tacme/{folder}\t{seconds}s\n"
            return packages + failure * bool(failing)
        if self.language == "ts":
            head = f"FAIL {folder}/a.test.ts\n  ● {failing}\n\n{trace}" if failing else f"PASS {folder}/a.test.ts\n"
            counts = f"{'1 failed, ' * bool(failing)}{passed} passed, {passed + bool(failing)} total"
            return f"{head}\nTests:       {counts}\nTime:        {seconds} s\n"
        failure = f"{trace}FAILED {folder}/test_a.py::test_{failing} - assert 1 == 2\n" * bool(failing)
        summary = f"===== {'1 failed, ' * bool(failing)}{passed} passed in {seconds}s ====="
        return f"collected {passed} items\n\n{folder}/test_a.py {'.' * passed} [100%]\n{failure}\n{summary}\n"
