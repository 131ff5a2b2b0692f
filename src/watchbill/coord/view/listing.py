"""Which files a manifest covers: those that neither git nor the policy ignores."""

import os
import re
from collections.abc import Callable, Iterator, Set
from functools import cache
from pathlib import Path

ALWAYS_IGNORED = (".git", "node_modules", "dist", "coverage", ".seedrop", ".DS_Store")

Rules = Callable[[str], bool | None]
"""Whether a path is ignored, or `None` where no rule speaks of it. A folder's path ends with a slash."""


def list_files(root: Path, from_git: list[str], ignore: list[str], vetted: Set[str]) -> set[str]:
    """Paths from the root. `vetted` ones passed these same rules before, which spares matching them again."""

    @cache
    def policy_rules() -> Rules:
        entries = [entry.removeprefix(".") if entry.startswith("./") else entry for entry in ignore]
        literals = [re.sub(r"([\[\]\\#])", r"\\\1", entry) for entry in entries]
        return _rules([line for pair in zip(entries, literals, strict=True) for line in dict.fromkeys(pair)])

    def ignored(path: str) -> bool:
        return any(name in ALWAYS_IGNORED for name in path.split("/")) or bool(ignore and policy_rules()(path))

    paths = set(from_git)
    if not paths:
        return set(_walk(root, "", ignored, []))
    for path in paths - vetted:
        if ignored(path):
            paths.remove(path)
        elif os.path.lexists(f"{root}/{path}/.git") and not os.path.islink(f"{root}/{path}"):
            # Walked, since git would obey that repo's settings, which a sandboxed agent may have written.
            paths.update(_walk(root, f"{path.rstrip('/')}/", ignored, []))
    return paths


def _rules(lines: list[str]) -> Rules:
    from pathspec import GitIgnoreSpec

    def usable(line: str) -> bool:
        try:
            return bool(GitIgnoreSpec.from_lines([line], backend="simple"))
        except (ValueError, re.error):
            return False  # Git, too, takes a malformed pattern to match nothing.

    spec = GitIgnoreSpec.from_lines(list(filter(usable, lines)), backend="simple")
    return lambda path: spec.check_file(path).include


def _walk(root: Path, prefix: str, ignored: Callable[[str], bool], above: list[tuple[str, Rules]]) -> Iterator[str]:
    """Without git, `.gitignore` files still say what is not the project's. The deepest that speaks decides."""
    try:
        entries = list(os.scandir(root / prefix))
        if (gitignore := root / prefix / ".gitignore").is_file():
            above = [(prefix, _rules(gitignore.read_text("utf-8-sig", "replace").splitlines())), *above]
    except OSError:
        return
    for entry in entries:
        path = prefix + entry.name + ("/" if entry.is_dir(follow_symlinks=False) else "")
        verdicts = (rules(path.removeprefix(folder)) for folder, rules in above)
        if ignored(path) or next((verdict for verdict in verdicts if verdict is not None), False):
            continue
        if path.endswith("/"):
            yield from _walk(root, path, ignored, above)
        else:
            yield path
