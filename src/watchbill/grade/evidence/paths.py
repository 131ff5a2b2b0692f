"""What a path is, judged by its name alone: code, prose, a test, or scratch."""

import posixpath
import re
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Literal

PROJECT = "$PROJECT"
"""Opens a path that starts at the session's own folder."""

Nature = Literal["code", "prose", "scratch"]

_TEMPORARY = r"(?:/private)?(?:/tmp|/var/tmp|/var/folders|/dev|/proc|/run)(?:/|$)|.*/AppData/Local/Temp/"
_HOME = r"(?:/[A-Z]:)?/(?:home|Users)/[^/]+|/root"
_NOT_THE_PROJECTS = (
    r"/(?:\.(?:git|seedrop|claude|codex|gemini|cursor|opencode|pi|factory|copilot|entire|idea|vscode|venv|tox|nox"
    r"|next|turbo|gradle|nyc_output|\w*cache)|node_modules|__pycache__|venv|htmlcov|[^/]+\.egg-info)(?:/|$)"
    r"|^/(?:tmp|temp|scratch|coverage|dist|target)(?:/|$)|/(?:build|dist|target|out|bin|obj|coverage)(?:/\*)?$"
    r"|\.(?:log|out|tmp|bak|backup|old|save|orig|rej|swp|pyc|o|pid|prof|lcov|patch|diff|tsbuildinfo|tgz|zip|(?<!\.env\.)test)$"
    r"|/(?:\.coverage|\.DS_Store|coverage\.\w+|junit\.xml)$"
)
_PROSE = (
    r"(?i)\.(?:md|mdx|mdc|markdown|rst|txt|adoc|org|png|jpe?g|gif|svg|pdf|ico)$|/docs?(?:/.*\.html)?$|/\.github/ISSUE_TEMPLATE/"
    r"|/(?:readme|licen[cs]e|changelog|changes|notice|authors|contributing|codeowners|todo|notes|copying"
    r"|\.gitignore|\.gitattributes|\.editorconfig|\.mailmap)$"
)
_NOT_PROSE = (
    r"/(?:requirements|constraints|CMakeLists)[^/]*\.txt$|/(?:requirements|tests?)/.*\.txt$|/(?:testdata|fixtures)/"
)
_SOURCE = (
    r"\.(?:py|pyi|[cm]?[jt]sx?|vue|svelte|go|rs|java|kts?|scala|groovy|cs|fs|rb|php|swift|exs?|erl|c|cc|cpp|cxx"
    r"|h|hpp|m|mm|zig|dart|lua|pl|sh|bash|sql|proto|s?css)$"
)
_TEST = (
    r"(?:^|/)(?:tests?|specs?|__tests__|e2e)(?:/|$)|(?:^|/)(?:test_[^/]*|tests?\.\w+|conftest\.py)$"
    r"|[._-](?:test|spec)s?\.\w+$|[a-z](?:Tests?|Spec|IT)\.\w+$"
)
_TEST_SETTINGS = (
    r"/(?:conftest\.py|pytest\.ini|tox\.ini|setup\.cfg|pyproject\.toml|package\.json|Makefile|CMakeLists\.txt"
    r"|Cargo\.toml|pom\.xml|build\.gradle[.\w]*|phpunit\.xml[.\w]*|\.rspec|\.mocharc[.\w]*"
    r"|main_test\.go|(?:test|spec)_helper\.\w+|\w+\.config\.\w+|[\w-]*tests?\.sh)$"
)
_CONFIG = r"\.(?:toml|ini|cfg|ya?ml)$|(?:config|settings|rc)[^/]*\.json$|(?:^|/)[A-Z]\w+file$"
_PROBE = r"(?i)(?:^|[/_.-])(?:z{2,}\w*|tmp|temp|scratch|probe|repro|debug)[_.-][^/]*$"
_INNER_FOLDERS = (
    r"(?:/(?:specs?|__tests__|src|scripts|e2e))+$|/(?:tests?|(?:cmake-|_)?build(?:-\w+)?|cmd|internal|pkg)(?:/.*)?$"
)


@lru_cache(maxsize=4096)
def resolve(path: str, cwd: str, project: str) -> str:
    """An absolute path with forward slashes. A variable whose value is unknown stays in it."""
    if re.match(r"[A-Za-z]:[\\/]", path):
        path = "/" + path[0].upper() + path[1:].replace("\\", "/")
    elif path.startswith(PROJECT):
        path = project + path.removeprefix(PROJECT)
    elif path == "~" or path.startswith("~/"):
        home = re.match(_HOME, project)
        path = (home[0] if home else "/root") + path[1:]
    return posixpath.normpath(posixpath.join(cwd or "/", path))


def within(path: str, folder: str) -> bool:
    return path.startswith(folder) and (len(path) == len(folder) or path[len(folder)] == "/" or folder == "/")


@lru_cache(maxsize=4096)
def nature(path: str, project: str) -> Nature:
    """Only the part below the project counts, so a project may itself live in a temporary folder."""
    if project != "/" and within(path, project):
        path = path[len(project) :]
    elif re.match(_TEMPORARY, path) or re.match(rf"(?:{_HOME})/\.(?!.*/worktrees/)", path):
        return "scratch"
    path = re.sub(r"^.*/worktrees/[^/]+", "", path)
    if re.search(_NOT_THE_PROJECTS, path):
        return "scratch"
    return "prose" if re.search(_PROSE, path) and not re.search(_NOT_PROSE, path) else "code"


@lru_cache(maxsize=4096)
def root_of(cwd: str, project: str) -> str:
    """The project that a run in this folder tests: `cd tests && pytest` still tests the whole."""
    folder = cwd.partition("/$")[0]
    base = project if within(folder, project) and project != "/" else ""
    inner = re.sub(_INNER_FOLDERS, "", folder[len(base) :])
    return base + inner or "/"


def overlap(one: str, other: str) -> bool:
    return within(one, other) or within(other, one)


def fits(path: str, pattern: str) -> bool:
    """Whether a path from the shell, which may be a glob, names this one."""
    return path == pattern or ("*" in pattern and path.count("/") == pattern.count("/") and fnmatchcase(path, pattern))


@lru_cache(maxsize=4096)
def is_source(path: str) -> bool:
    return bool(re.search(_SOURCE, path))


@lru_cache(maxsize=4096)
def is_test(path: str) -> bool:
    return bool(re.search(_TEST, path))


def may_be_script(path: str, project: str) -> bool:
    """Whether a source file lies where one-off scripts are put."""
    folder = posixpath.dirname(path).removeprefix(project)
    return is_source(path) and (folder in ("", "/scripts", "/tools", "/bin") or nature(path, project) == "scratch")


@lru_cache(maxsize=4096)
def is_test_setting(path: str) -> bool:
    """Whether the file can decide which tests run."""
    return bool(re.search(_TEST_SETTINGS, path))


def is_config(path: str) -> bool:
    """Whether the file is settings, and no program's output."""
    return is_test_setting(f"/{path}") or bool(re.search(_CONFIG, path))


def is_data(path: str) -> bool:
    """Whether the file could well be some program's output."""
    return bool(re.search(r"\.(?:n?d?jsonl?|xml|csv|tsv|html|db|sqlite3?|bin|dat|exe|gz)$", path)) and not (
        is_config(path) or is_test(path)
    )


def is_probe(path: str) -> bool:
    """Whether the name says that the file is to be thrown away."""
    return bool(re.search(_PROBE, path))
