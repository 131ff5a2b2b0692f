"""The one way out for sessions: select, redact, preview, approve, and only then write."""

import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, Unpack, get_args

from msgspec import Struct

from watchbill.base.errors import NotFoundError, UsageError, WatchbillError
from watchbill.base.files import locked, replacing
from watchbill.grade.exchange.formats import Format, Renderer
from watchbill.grade.index.database import folder
from watchbill.grade.index.queries import sessions, show
from watchbill.grade.records import Filters, Session
from watchbill.grade.scanner.discovery import Discovery

_SAMPLE_BYTES = 1200


class Preview(Struct, kw_only=True):
    """What an export holds. The bytes that are written are the very ones that this describes."""

    format: Format
    sessions: list[str]
    redacted: bool
    redactions: dict[str, int]
    """By kind. Home folders, which become `~`, are not counted."""
    bytes: int
    transcripts_gone: list[str]
    """These sessions are left out of ATIF, and have no conversation in Markdown."""
    sample: str
    """How the export begins."""
    digest: str
    """Of all the bytes, so that an approval which comes later can be held to them."""
    draft: str
    """The folder in which all of it can be read before it is approved."""


class Exported(Struct):
    format: Format
    sessions: list[str]
    redacted: bool
    transcripts_gone: list[str]
    files: list[str]


def export(
    session_ids: str | Iterable[str] = (),
    *,
    format: Format,
    out: str | Path | BinaryIO,
    approve: Callable[[Preview], bool],
    unredacted: bool = False,
    **filters: Unpack[Filters],
) -> Exported:
    """Write the named sessions, or else all that pass the filters, if `approve` says yes to the preview.

    With `unredacted`, `approve` must ask a person. `out` is a file, a stream, or a folder to put files in.
    """
    if format not in get_args(Format):
        raise UsageError(f"There is no format {format!r}.", f"Choose one of: {', '.join(get_args(Format))}.")
    named = [session_ids] if isinstance(session_ids, str) else session_ids
    renderer = Renderer(_select(named, filters), redacted=not unredacted)
    several = format == "atif" and len(renderer.sessions) > 1
    target = _target(Path(out).expanduser(), several) if isinstance(out, str | Path) else out
    if several and not isinstance(target, Path):
        raise UsageError("ATIF has one file for each session.", "Name a folder with --out.")
    with _drafted(renderer, format) as (preview, drafts):
        if not approve(preview):
            raise WatchbillError("The export was not approved, and nothing was written.")
        if isinstance(target, Path):
            into_folder = several or target.is_dir() or str(out).endswith("/")
            files = [target / draft.name if into_folder else target for draft in drafts]
            for file, draft in zip(files, drafts, strict=True):
                with replacing(file, mode=0o600 if unredacted else 0o666) as stream:
                    _copy(draft, stream)
        else:
            files = []
            _copy(drafts[0], target)
    return Exported(format, preview.sessions, preview.redacted, preview.transcripts_gone, list(map(str, files)))


def preview_export(session_id: str, *, format: Format) -> Preview:
    """What a redacted export of one session would hold. Its draft is gone when this returns."""
    with _drafted(Renderer(_select([session_id], {}), redacted=True), format) as (preview, _):
        return preview


def _select(session_ids: Iterable[str], filters: Filters) -> list[Session]:
    named = {session.name: session.id for session in map(show, session_ids)}
    if len(named) == 1 and not filters.get("title"):  # One session is found without reading them all.
        (only,) = named.values()
        filters = filters | {"title": only}
    chosen = [session for session in sessions(**filters) if not named or session.name in named]
    if not chosen:
        raise NotFoundError("No session matches, so there is nothing to export.", "`grade sessions` lists them.")
    return chosen


def _target(out: Path, several: bool) -> Path:
    """Found out before the work and the question, not after."""
    existing = Discovery()
    if out.is_file():
        existing.search(str(out.resolve()))
    if any(source.harness != "atif" for source in existing.sources()):
        raise WatchbillError(f"{out} is a transcript.", "Name another file with --out.")
    if out.exists() and not (out.is_dir() or (out.is_file() and not several)):
        wanted = "a folder, since ATIF has one file for each session" if several else "a file or a folder"
        raise WatchbillError(f"{out} cannot take this export.", f"Name {wanted}.")
    return out


def _copy(draft: Path, stream: BinaryIO) -> None:
    with draft.open("rb") as file:
        shutil.copyfileobj(file, stream)


@contextmanager
def _draft_folder() -> Iterator[str]:
    """A draft may hold secrets. So when no other export is under way, those of exports that were killed are removed."""
    drafts, lock = folder() / "drafts", folder() / "drafts.lock"
    with suppress(BlockingIOError), locked(lock, wait=False):
        shutil.rmtree(drafts, ignore_errors=True)
    with locked(lock, shared=True):
        drafts.mkdir(exist_ok=True)
        with TemporaryDirectory(prefix="", dir=drafts) as draft:
            yield draft


@contextmanager
def _drafted(renderer: Renderer, format: Format) -> Iterator[tuple[Preview, list[Path]]]:
    redactions, digest = Counter[bytes](), sha256()
    with _draft_folder() as draft:
        for name, piece in renderer.render(format):
            redactions.update(re.findall(rb"\[REDACTED_([A-Z_]+)\]", piece))
            digest.update(piece)
            with Path(draft, name).open("ab") as file:
                file.write(piece)
        drafts = sorted(Path(draft).iterdir())
        if not drafts:
            raise NotFoundError(
                f"The transcript of session {renderer.gone[0]} is gone, or on another machine.",
                "Its verdict and receipts can still be exported with --format json or markdown.",
            )
        with drafts[0].open("rb") as first:
            sample = first.read(_SAMPLE_BYTES).decode(errors="ignore")
        preview = Preview(
            format=format,
            sessions=[one.id for one in renderer.sessions if format != "atif" or one.id not in renderer.gone],
            redacted=renderer.redacted,
            redactions={kind.decode().lower().replace("_", " "): count for kind, count in redactions.most_common()},
            bytes=sum(path.stat().st_size for path in drafts),
            transcripts_gone=renderer.gone,
            sample=sample,
            digest=digest.hexdigest(),
            draft=draft,
        )
        yield preview, drafts
