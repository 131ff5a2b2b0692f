"""What a git command means for the evidence: a commit, a push, a move to other code, or a change."""

import re
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from watchbill.grade.evidence.changes import Change, changes_of, patched
from watchbill.grade.evidence.paths import resolve
from watchbill.grade.evidence.shell.arguments import Arguments, split
from watchbill.grade.evidence.shell.steps import Step

_VALUED = "-m --message -F -b -B -c -C -s --source --author"
_HOOKS_OFF = {"HUSKY": "0", "HUSKY_SKIP_HOOKS": "1", "LEFTHOOK": "0"}


class Shipment(Struct, frozen=True):
    kind: Literal["commit", "push"]
    skipped_hooks: bool
    subject: str


class Switch(Struct, frozen=True):
    """A switch of branch or a pull: a change, unless the work before it is committed and pushed."""

    folder: str


def read_git(step: Step, cwd: str, project: str) -> list[Change | Shipment | Switch]:
    before = split(step.argv[1:], "-C -c --git-dir --work-tree", options_first=True)
    verb, *words = before.operands or [""]
    cwd = resolve(before.last("-C"), cwd, project)
    clusters = (word for word in words if word[:1] == "-" and word[1:].isalpha() and word[-1] in "mbc")  # `-am`
    given = split(words, " ".join([_VALUED, *clusters]))
    if given.has("--dry-run --help -h") or (verb in ("clean", "push", "rm", "mv") and given.has_letter("n")):
        return []
    if verb in ("commit", "push"):
        return [_shipment(verb == "commit", step, before, given)]
    if verb in ("rm", "mv"):
        inner = replace(step, program=verb, argv=before.operands, stdout="")
        return [] if given.has("--cached") else [*changes_of(inner, cwd, project)]
    if verb == "apply":
        return [replace(change, path=resolve(change.path, cwd, project)) for change in patched(step)]
    if paths := _restored(verb, words, given):
        return [Change(resolve(path, cwd, project), restores=True) for path in paths]
    if _switches(verb, given):
        return [Switch(cwd)]
    return [Change(cwd)] if verb in ("merge", "rebase", "cherry-pick", "revert", "am") else []


def _shipment(commits: bool, step: Step, before: Arguments, given: Arguments) -> Shipment:
    skipped = (
        given.has("--no-verify")
        or (commits and given.has_letter("n"))
        or any(setting.lower().startswith("core.hookspath") for setting in before.values("-c"))
        or any(step.env.get(name) == value for name, value in _HOOKS_OFF.items())
        or "SKIP" in step.env
    )
    if not commits:
        return Shipment("push", skipped, " ".join(given.operands))
    message = next((value for name, value in given.options if name.endswith(("m", "--message"))), step.stdin or "")
    if message.startswith("$(cat <<"):
        message = message.partition("\n")[2]
    return Shipment("commit", skipped, message.strip().partition("\n")[0][:200])


def _restored(verb: str, words: list[str], given: Arguments) -> list[str]:
    """The paths that go back to an earlier version."""
    if verb == "restore":
        return [] if given.has("--staged -S") and not given.has("--worktree -W") else given.operands
    if verb in ("checkout", "stash") and "--" in words:
        return words[words.index("--") + 1 :]
    if verb == "checkout":
        return [word for word in given.operands if re.search(r"^\.$|\.[a-z]+$|/$", word)]
    if verb == "stash":
        return [] if given.operands[:1] in (["list"], ["show"], ["drop"], ["clear"], ["create"]) else ["."]
    cleans = verb == "clean" and not given.has_letter("X")
    return ["."] if cleans or (verb == "reset" and given.has("--hard --merge --keep")) else []


def _switches(verb: str, given: Arguments) -> bool:
    """A new branch at the present commit moves nothing; with a start point it does."""
    if verb in ("checkout", "switch"):
        return bool(given.operands)
    if verb in ("bisect", "submodule"):
        return given.operands[:1] not in ([], ["log"], ["status"])
    return verb == "pull" or (verb == "merge" and given.has("--ff-only"))
