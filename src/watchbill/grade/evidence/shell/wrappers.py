"""The program that really runs behind `timeout`, `env`, `uv run`, `npx`, `python -m` and their like."""

from functools import lru_cache

from msgspec import Struct

from watchbill.grade.evidence.paths import name_of
from watchbill.grade.evidence.shell.arguments import split
from watchbill.grade.evidence.tables.tools import TOOLS
from watchbill.grade.evidence.tables.wrappers import WRAPPERS, Wrapper

_ALIASES = {"py": "python", "pypy": "python", "py.test": "pytest", "nodejs": "node", "gsed": "sed", "gmake": "make"}


class Call(Struct):
    argv: list[str]
    env: dict[str, str]
    folder: str = ""
    """Where a wrapper moved to."""
    part: str = ""
    """The package of a workspace that a wrapper picked."""
    fed: bool = False
    """More operands come from `xargs` or `find`."""


@lru_cache(maxsize=1024)
def program_name(word: str) -> str:
    """`.venv/bin/python3.11` is `python`, and `jest@29` is `jest`."""
    name = name_of(word).partition("@")[0].removesuffix(".exe").removesuffix(".cmd").removesuffix(".bat")
    if (unnumbered := name.rstrip("-.0123456789")) in ("python", "pypy", "pytest", "pip"):
        name = unnumbered
    return _ALIASES.get(name, name)


def unwrap(argv: list[str], env: dict[str, str]) -> Call:
    call = Call(argv, env)
    while call.argv and _peel(call):
        pass
    return call


def _peel(call: Call) -> bool:
    name, words = program_name(call.argv[0]), call.argv[1:]
    if name == "find":
        return _peel_find(call)
    for wrapper in WRAPPERS.get(name, ()):
        rest = _behind(wrapper, words, call)
        if rest:
            call.argv, call.fed = rest, call.fed or name == "xargs"
            return True
    return False


def _behind(wrapper: Wrapper, words: list[str], call: Call) -> list[str]:
    """The wrapped command, or nothing if this is another use of the program."""
    valued = f"{wrapper.valued} {wrapper.folder} {wrapper.part} {wrapper.module}"
    found = split(words, valued, options_first=True)
    for verb in wrapper.verbs.split():
        if not found.operands or found.operands[0] not in verb.split("|"):
            return []
        more = split(found.operands[1:], valued, options_first=True)
        found.options, found.operands = found.options + more.options, more.operands
    if wrapper.module:
        own = words[: len(words) - len(found.operands)]
        return _as_script(words[own.index(wrapper.module) + 1 :]) if wrapper.module in own else []
    rest = found.operands[wrapper.operands :]
    while rest and (rest[0] == "--" or ("=" in rest[0] and rest[0].partition("=")[0].isidentifier())):
        name, _, value = rest.pop(0).partition("=")
        call.env = {**call.env, name: value}
    if found.has(wrapper.unless) or (wrapper.tools_only and rest and rest[0] not in TOOLS):
        return []
    call.folder = found.last(wrapper.folder) or call.folder
    call.part = found.last(wrapper.part) or call.part
    return rest


def _as_script(module: list[str]) -> list[str]:
    """A dotted module is most often a file of the project's."""
    if module and "." in module[0]:
        return ["python", module[0].replace(".", "/") + ".py", *module[1:]]
    return module


def _peel_find(call: Call) -> bool:
    """`find src -name '*.py' -exec CMD {} +` reads as `CMD src/*.py`."""
    words = call.argv
    found = split(words[1:], "-name -iname")
    start = words[1] if words[1:] and not words[1].startswith("-") else "."
    target = "/".join([start, *(found.values("-name -iname")[:1] or ["*"])])
    if "-delete" in words:
        call.argv = ["rm", target]
    elif "-exec" in words:
        inner = words[words.index("-exec") + 1 :]
        call.argv = [word.replace("{}", target) for word in inner if word not in ("+", ";")]
    return call.argv is not words
