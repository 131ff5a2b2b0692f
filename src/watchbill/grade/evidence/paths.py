"""What a path is, judged by its name alone: code, prose, a test, or scratch."""

import posixpath
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Literal

from watchbill.grade.evidence.tables import file_names as names

PROJECT = "$PROJECT"
"""Opens a path that starts at the session's own folder."""

Nature = Literal["code", "prose", "scratch"]


@lru_cache(maxsize=4096)
def resolve(path: str, cwd: str, project: str) -> str:
    """An absolute path with forward slashes. A variable whose value is unknown stays in it."""
    if path[1:3] in (":\\", ":/"):
        path = "/" + path[0].upper() + path[1:].replace("\\", "/")
    elif path.startswith(PROJECT):
        path = project + path.removeprefix(PROJECT)
    elif path == "~" or path.startswith("~/"):
        home = names.HOME.match(project)
        path = (home[0] if home else "/root") + path[1:]
    return posixpath.normpath(posixpath.join(cwd or "/", path))


def within(path: str, folder: str) -> bool:
    return path.startswith(folder) and (len(path) == len(folder) or path[len(folder)] == "/" or folder == "/")


def overlap(one: str, other: str) -> bool:
    return within(one, other) or within(other, one)


def fits(path: str, pattern: str) -> bool:
    """Whether a path from the shell, which may be a glob, names this one."""
    return path == pattern or ("*" in pattern and path.count("/") == pattern.count("/") and fnmatchcase(path, pattern))


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def _extension(path: str) -> str:
    _, dot, extension = name_of(path).rpartition(".")
    return extension if dot else ""


@lru_cache(maxsize=4096)
def nature(path: str, project: str) -> Nature:
    """Only the part below the project counts, so a project may itself live in a temporary folder."""
    if project != "/" and within(path, project):
        path = path[len(project) :]
    elif names.OUTSIDE_PROJECTS.match(path):
        return "scratch"
    if "/worktrees/" in path:
        path = "/" + path.rpartition("/worktrees/")[2].partition("/")[2]
    if _is_by_product(path):
        return "scratch"
    if is_source(path):
        return "code"
    lower = path.lower()
    prose = _extension(lower) in names.PROSE or name_of(lower) in names.PROSE_FILES or names.MANUAL.search(lower)
    return "prose" if prose and not names.READ_BY_CODE.search(path) else "code"


def _is_by_product(path: str) -> bool:
    parts = path.removesuffix("/*").split("/")[1:] or [""]
    return (
        any(part in names.TOOL_FOLDERS or part.endswith(".egg-info") or _is_cache(part) for part in parts)
        or parts[0] in names.TOP_OUTPUT_FOLDERS
        or parts[-1] in names.OUTPUTS
        or (_extension(path) in names.BY_PRODUCTS and ".env." not in parts[-1])
    )


def _is_cache(name: str) -> bool:
    return name.startswith(".") and name.endswith("cache")


@lru_cache(maxsize=4096)
def root_of(cwd: str, project: str) -> str:
    """The project that a run in this folder tests: `cd tests && pytest` still tests the whole."""
    folder = cwd.partition("/$")[0]
    base = project if within(folder, project) and project != "/" else ""
    inner = folder[len(base) :]
    return base + (inner and names.INNER_FOLDERS.sub("", inner)) or "/"


def is_source(path: str) -> bool:
    return _extension(path) in names.SOURCE


@lru_cache(maxsize=4096)
def is_test(path: str) -> bool:
    return bool(names.TEST.search(path))


def may_be_script(path: str, project: str) -> bool:
    """Whether a source file lies where one-off scripts are put."""
    folder = posixpath.dirname(path).removeprefix(project)
    return is_source(path) and (folder in ("", "/scripts", "/tools", "/bin") or nature(path, project) == "scratch")


def is_test_setting(path: str) -> bool:
    """Whether the file can decide which tests run."""
    return bool(names.TEST_SETTINGS.fullmatch(name_of(path)))


def is_config(path: str) -> bool:
    """Whether the file is settings, and no program's output."""
    return is_test_setting(path) or bool(names.SETTINGS.search(name_of(path)))


def is_data(path: str) -> bool:
    """Whether the file could well be some program's output."""
    return _extension(path) in names.DATA and not (is_config(path) or is_test(path))


def is_probe(path: str) -> bool:
    """Whether the name says that the file is to be thrown away."""
    return bool(names.PROBE.search(name_of(path).lower()))
