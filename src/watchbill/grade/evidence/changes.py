"""Which files a shell step changes."""

import re
from collections.abc import Callable, Iterator
from itertools import compress, count
from operator import ne

from msgspec import Struct
from msgspec.structs import replace

from watchbill.grade.events import Action
from watchbill.grade.evidence.paths import is_config, is_source, resolve
from watchbill.grade.evidence.shell.arguments import split
from watchbill.grade.evidence.shell.steps import Step
from watchbill.grade.evidence.tables import editors


class Change(Struct, frozen=True, gc=False):
    path: str
    """A file; or a folder, where the command does not say which of its files."""
    action: Action = "edit"
    old: str | None = None
    new: str | None = None
    restores: bool = False
    """It brings back an earlier version."""
    moved_to: str = ""
    rough: bool = False
    """`old` and `new` are read from a script, and only hint at the edit."""

    @property
    def excerpt(self) -> str:
        """The first line that differs, from each side."""
        old, new = (self.old or "")[:2000].split("\n"), (self.new or "")[:2000].split("\n")
        same = next(compress(count(), map(ne, old, new)), min(len(old), len(new)))
        sides = (("-", old[same : same + 1]), ("+", new[same : same + 1]))
        lines = [f"{sign} {line.strip()[:120]}" for sign, side in sides for line in side if line.strip()]
        return "\n".join(lines) or f"{self.action} {self.path}"


_COPIERS = frozenset(("cat", "echo", "printf", ":", "sed", "awk", "envsubst"))
_STRING = r"""(?:'''(.*?)'''|\"\"\"(.*?)\"\"\"|'((?:[^'\\\n]|\\.)*)'|"((?:[^"\\\n]|\\.)*)")"""


def changes_of(step: Step, cwd: str, project: str) -> list[Change]:
    found = list(_EDITORS[step.program](step)) if step.program in _EDITORS else []
    found = found or list(_by_its_words(step))
    if step.stdout and step.stdout != "/dev/null":
        found += _redirected(step)
    return [replace(change, path=resolve(change.path, cwd, project)) for change in found]


def _redirected(step: Step) -> list[Change]:
    """A program's output is a log or data, unless the file's name says source, or the agent spelled out its text."""
    if step.filters:
        return []  # the pipeline's last step has the redirect too
    if is_source(step.stdout) or (
        step.program in _COPIERS and not step.source and _is_spelled_out(step.stdout, _text(step))
    ):
        return [Change(step.stdout, "append" if step.appends else "write", None, _text(step))]
    return []


def _is_spelled_out(path: str, text: str | None) -> bool:
    """A bare name is most often a flag or a number kept for later, unless the text is a script."""
    return bool(editors.SETTINGS.search(f"/{path}")) or (text or "").startswith("#!")


def _text(step: Step | None) -> str | None:
    """What the step prints, if the command spells it out."""
    if step is None:
        return None
    if step.program in ("echo", "printf", ":"):
        return step.echoed
    return step.stdin if step.stdin is not None else _text(step.source) if step.program in ("cat", "tee") else None


def _files(step: Step, operands: list[str]) -> list[str]:
    return [word for word in operands if word and word != "{}"] or (["."] if step.fed else [])


def _tee(step: Step) -> Iterator[Change]:
    given, text = split(step.argv[1:]), _text(step)
    for path in given.operands:
        if _is_code(path) or (text is not None and _is_spelled_out(path, text)):
            yield Change(path, "append" if given.has_letter("a") else "write", None, text)


def _stream_edit(step: Step) -> Iterator[Change]:
    """`sed -i` and `perl -pi`."""
    words = [word for word in step.argv[1:] if word not in ("", ".bak")]
    scripted = [word for word in words if re.fullmatch(r"-(?:[0-9a-hj-zE]*|p?i?p?)e|--expression|-f", word)]
    given = split(words, " ".join(scripted))
    if not any(re.match(r"-[0-9a-zE]*i|--in-place", name) for name, _ in given.options):
        yield from _inline(step)
        return
    scripts = given.values(" ".join(scripted)) or given.operands[:1]
    old, new = _substitution("\n".join(scripts))
    for path in _files(step, given.operands if scripted else given.operands[1:]):
        yield Change(path, "edit", old, new, rough=True)


def _substitution(script: str) -> tuple[str | None, str | None]:
    """The text that a sed script takes out and puts in, roughly. Lines deleted by number have no known text."""
    script = script.replace("\\n", "\n").replace("\\t", "\t")
    if found := re.search(r"(?:^|[\d/$ ;])s([/|#@,])((?:\\.|(?!\1)[^\\])*)\1((?:\\.|(?!\1)[^\\])*)\1", script, re.S):
        old, new = found[2], re.sub(r"(?<!\\)&|\\1|\$1", lambda _: found[2], found[3])
    elif found := re.match(r"(?:/(.+?)/|\d+)(?:,.+?)?\s*(?:d$|([ia])\\?\s*(.+))", script, re.S):
        anchor, added = found[1] or "", found[3] or ""
        old, new = anchor, {"i": f"{added}\n{anchor}", "a": f"{anchor}\n{added}"}.get(found[2], "")
    else:
        return None, None
    return re.sub(r"\\(?=\W)|\^", "", old) or None, re.sub(r"\\(?=\W)|\^", "", new)


def _inline(step: Step) -> Iterator[Change]:
    """A script given on the command line or as a heredoc."""
    given = split(step.argv[1:], "-c -e -r --eval")
    script = "\n".join(given.values("-c -e -r --eval")) or step.stdin or ""
    yield from written_by(script, given.operands)


def written_by(script: str, arguments: list[str]) -> Iterator[Change]:
    """The source files that a script names, if it writes at all; its folder, if it names no file."""
    if not (writes := editors.WRITES.findall(script)):
        return
    named = ["".join(groups) for groups in editors.WRITTEN_LITERAL.findall(script)]
    if len(named) < len(writes):  # some write goes through a variable
        named = [path for path in editors.FILE_LITERAL.findall(script) + arguments if re.search(r"\w\.\w+$", path)]
    swap = re.search(rf"\.replace\(\s*{_STRING}\s*,\s*{_STRING}", script[:4000], re.S)
    old, new = ("".join(swap.groups("")[at : at + 4]).replace("\\n", "\n") if swap else None for at in (0, 4))
    for path in dict.fromkeys(named or ["."] * ("tempfile" not in script)):
        if path == "." or _is_code(path) or path.endswith(".md"):
            yield Change(path, "edit", old, new, rough=True)


def _remove(step: Step) -> Iterator[Change]:
    for path in _files(step, split(step.argv[1:], "-s").operands):
        # A bare name that is no folder is most often a binary that was just built.
        bare = not ("." in path.rpartition("/")[2] or "/" in path.removeprefix("./") or is_config(path))
        if not bare or split(step.argv[1:]).has_letter("r"):
            yield Change(path, "delete")


def _copy(step: Step) -> Iterator[Change]:
    *sources, target = split(step.argv[1:], "-m").operands or [""]
    for source in sources:
        name = source.rpartition("/")[2]
        into_folder = "." in name and "." not in target.rpartition("/")[2].strip(".")
        copy = f"{target}/{name}" if into_folder else target
        if step.program == "mv":
            yield Change(source, "delete", moved_to=copy)
        yield Change(copy, "edit" if "." not in name else "write")


def patched(step: Step) -> Iterator[Change]:
    """What a unified diff, or Codex's `apply_patch`, changes."""
    given = split(step.argv[1:], "-i -d -p")
    if given.has("--dry-run --check --stat --cached"):
        return
    text = _text(step) or _text(step.source) or "\n".join(given.operands)
    _, *sections = re.split(r"(?m)^(?:\+\+\+ (?:b/)?|\*\*\* (?=(?:Add|Update|Delete) File: ))(.+)\n", text)
    for head, body in zip(sections[::2], sections[1::2], strict=True):
        lines = [line for line in body.splitlines() if not line.startswith("---")]
        old, new = ("\n".join(line[1:] for line in lines if line[:1] in (" ", sign)) for sign in "-+")
        path = head.rpartition("File: ")[2].partition("\t")[0]
        yield (
            Change(".")
            if path == "/dev/null"
            else Change(path, "delete" if "Delete File" in head else "edit", old, new)
        )
    if not sections:
        yield Change(".")


def _download(step: Step) -> Iterator[Change]:
    outputs = "-o -O --output" if step.program == "wget" else "-o --output"
    yield from (Change(path, "write") for path in split(step.argv[1:], outputs).values(outputs) if is_source(path))


def _unpack(step: Step) -> Iterator[Change]:
    given = split(step.argv[1:], "-C --directory -d")
    if editors.UNPACKS.match(_line(step)):
        yield Change(given.last("-C --directory -d") or ".")


def _by_its_words(step: Step) -> Iterator[Change]:
    """Any program changes code if its arguments say so. A false alarm costs less than a false pass."""
    if step.program in editors.HARMLESS:
        return
    line, own = _line(step), editors.REWRITES.get(step.program)
    if (own and own.match(line, len(step.program) + 1)) or editors.GENERATES.match(line):
        yield Change(".")
    elif editors.IN_PLACE.match(line):
        yield from (Change(word.removeprefix("of=")) for word in step.argv[1:] if _is_code(word))


def _is_code(path: str) -> bool:
    return is_source(path) or is_config(path)


def _line(step: Step) -> str:
    return " ".join([step.program, *step.argv[1:]])[:500]


def told_of(output: str) -> list[str]:
    """The source files that a script says it has written."""
    return [path for path in editors.WROTE.findall(output[-2000:]) if is_source(path)]


_EDITORS: dict[str, Callable[[Step], Iterator[Change]]] = {
    name: editor
    for names, editor in {
        "tee sponge": _tee,
        "sed perl ruby": _stream_edit,
        "python node php": _inline,
        "rm unlink truncate trash": _remove,
        "cp mv rsync install ln": _copy,
        "patch apply_patch": patched,
        "curl wget": _download,
        "tar unzip": _unpack,
    }.items()
    for name in names.split()
}
