"""What the index keeps of a subagent whose transcript is gone, so that its work still counts in a new grading."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from watchbill.grade.events import Command, Edit, Event, Place, Result
from watchbill.grade.evidence.records import Assessment, Check, Receipt, Touch


class Remains(Struct, gc=False):
    """Its last change to each file and its last run of each check. They stand in for its events."""

    id: str
    files: list[Touch]
    checks: list[Check]

    @classmethod
    def of(cls, agent_id: str, path: str, found: Assessment) -> "Remains":
        """A failure that the verdict rests on is kept even when the check ran again, as after a test was skipped."""
        failures = [Check(one.command, "test", "failed", one) for one in found.receipts if one.kind == "failure"]
        checks = [check for check in failures + found.checks if check.receipt.path == path]
        return cls(agent_id, [file for file in found.files if file.receipt.path == path], checks)

    def events(self) -> list[Event]:
        edits = [Edit(_place(file.receipt), file.path, file.action, None, file.receipt.excerpt) for file in self.files]
        return sorted([*edits, *self._runs()], key=lambda event: (event.at.time, event.at.line))

    def _runs(self) -> Iterator[Event]:
        """One command may have run several checks."""
        commands: dict[tuple[Place, str], list[Check]] = defaultdict(list)
        for check in self.checks:
            commands[_place(check.receipt), check.receipt.command].append(check)
        for (at, text), checks in commands.items():
            results, run_id = {check.result for check in checks}, f"{self.id}:{at.line}"
            output = "\n".join(dict.fromkeys(check.receipt.excerpt for check in checks))
            status = 1 if "failed" in results else None if "unknown" in results else 0
            yield Command(at, run_id, text)
            yield Result(at, run_id, output, "unknown" if status is None else "exited", status)


def _place(receipt: Receipt) -> Place:
    return Place(receipt.path, receipt.line, receipt.time)
