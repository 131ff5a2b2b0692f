"""`AGENTS.md` in the view: the newest handoff, for an agent that can only read files."""

from contextlib import suppress

from watchbill.base.files import write_atomic
from watchbill.coord.errors import BrokenRecordError
from watchbill.coord.records import report_skipped
from watchbill.coord.view.manifest import ManifestFile
from watchbill.coord.view.records import Packet
from watchbill.coord.workspace import make_folder

MOST_READS = 8


def write_digest(packet: Packet, manifest_file: ManifestFile) -> None:
    """The handoff has been left whether or not this copy can be written."""
    reads: list[str] = []
    with suppress(BrokenRecordError, OSError):
        if manifest := manifest_file.read():
            reads = [f"`{read.path}`: {read.reason}" for read in manifest.recommended_reads[:MOST_READS]]
    sections = {
        "Validation": [packet.validation.status, *packet.validation.commands],
        "Decisions": packet.decisions,
        "Assumptions": packet.assumptions,
        "Open threads": packet.open_threads,
        "Read first": reads,
    }
    lines = [f"# {packet.mission}", "", f"Left by {packet.agent} at {packet.created_at}.", "", packet.summary]
    for title, items in sections.items():
        lines += ["", f"## {title}", "", *(f"- {item}" for item in items)] if items else []
    path = manifest_file.path.with_name("AGENTS.md")
    try:
        make_folder(path.parent)
        write_atomic(path, "\n".join([*lines, ""]).encode())
    except OSError as error:
        report_skipped(f"{path}: {error.strerror}.")
