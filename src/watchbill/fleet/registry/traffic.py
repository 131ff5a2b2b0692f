"""The log of real requests: counts and times by run id, and never a prompt or a reply.

It is JSON lines in two files. When the newer is full it replaces the older, which bounds the whole.
"""

import logging
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from itertools import chain
from typing import Literal

import msgspec

from watchbill.base.errors import LaterReleaseError
from watchbill.base.files import locked
from watchbill.fleet.registry.corpus import Measurement, fullest, read_measurements
from watchbill.fleet.settings import fleet_folder

log = logging.getLogger(__name__)

FILE_BYTES = 32 * 2**20
_RECENT_BYTES = 2**18


class _Head(msgspec.Struct, gc=False):
    version: int
    run_id: str = ""


class Served(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """One request. The node that was asked logs it, and so does the one that answered, if that is another."""

    version: Literal[1]
    time: float
    run_id: str
    key_id: str
    system_id: str
    model_id: str
    runtime_id: str
    quantisation: str | None = None
    status: Literal["ok", "failed", "cancelled"]
    seconds: float
    cost_usd: float
    tokens_in: int | None = None
    tokens_out: int | None = None
    tokens_per_second: float | None = None
    prompt_tokens_per_second: float | None = None


class TrafficLog:
    def __init__(self, file_bytes: int = FILE_BYTES) -> None:
        self._newer = fleet_folder() / "traffic.jsonl"
        self._older = self._newer.with_suffix(".1.jsonl")
        self._lock = self._newer.with_suffix(".lock")
        self._file_bytes = file_bytes

    def append(self, served: Served) -> None:
        """A full disk costs the record, not the answer. Each line starts afresh, so a torn one spoils no other."""
        try:
            with locked(self._lock), self._newer.open("ab") as file:
                file.write(b"\n" + msgspec.json.encode(served))
                if file.tell() >= self._file_bytes:
                    self._newer.replace(self._older)
        except OSError as error:
            log.warning("The traffic log cannot be written: %s", error)

    def read(self, run_ids: Collection[str] | None = None) -> Iterator[Served]:
        """The newer is opened first. If it becomes the older just then, it is still read once."""
        with ExitStack() as opened:
            files = {}
            for path in (self._newer, self._older):
                with suppress(FileNotFoundError):
                    file = opened.enter_context(path.open("rb"))
                    files[os.fstat(file.fileno()).st_ino] = file
            yield from self._decoded(chain(*reversed(files.values())), run_ids)

    def recent(self) -> Iterator[Served]:
        with suppress(FileNotFoundError), self._newer.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _RECENT_BYTES))
            yield from self._decoded(file, None)

    def _decoded(self, lines: Iterable[bytes], run_ids: Collection[str] | None) -> Iterator[Served]:
        read_head, read_whole = msgspec.json.Decoder(_Head).decode, msgspec.json.Decoder(Served).decode
        for line in lines:
            try:
                if run_ids is None or (head := read_head(line)).run_id in run_ids or head.version > 1:
                    yield read_whole(line)
            except ValueError:
                with suppress(ValueError):  # It is torn.
                    if read_head(line).version > 1:
                        raise LaterReleaseError(self._newer) from None


def measurements_of_runs(run_ids: Collection[str] | None = None) -> list[Measurement]:
    """Of these runs or of all, from the log and the corpus. The tokens and costs of a run's measurements add up."""
    wanted = None if run_ids is None else set(run_ids)
    groups: dict[tuple[str, ...], list[Served]] = defaultdict(list)
    for one in TrafficLog().read(wanted):
        groups[one.run_id, one.key_id, one.model_id, one.runtime_id].append(one)
    saved = (one for one in read_measurements() if one.run_id and (wanted is None or one.run_id in wanted))
    return fullest([*map(sum_up, groups.values()), *saved])


def sum_up(requests: list[Served]) -> Measurement:
    """The requests of one run to one model on one node. Those that failed or were cancelled cost their time too."""
    last, seconds = requests[-1], sum(one.seconds for one in requests)
    answered = [one for one in requests if one.status == "ok"]
    generated = [(one.tokens_out, one.tokens_per_second) for one in answered]
    read = [(one.tokens_in, one.prompt_tokens_per_second) for one in answered]
    is_embedding = bool(answered) and all(one.tokens_out is None and one.tokens_in for one in answered)
    return Measurement(
        schema=1,
        system_id=last.system_id,
        model_id=last.model_id,
        metric="prompt_tokens_per_second" if is_embedding else "tokens_per_second",
        value=_rate(read if is_embedding else generated) if answered else seconds,
        contention="unknown",
        measured_on=datetime.fromtimestamp(int(last.time), UTC),
        runtime_id=last.runtime_id,
        quantisation=last.quantisation,
        wall_seconds=seconds,
        run_id=last.run_id,
        tokens_in=_total(one.tokens_in for one in requests),
        tokens_out=_total(one.tokens_out for one in requests),
        key_id=last.key_id,
        cost_usd=sum(one.cost_usd for one in requests),
        knobs={"requests": len(requests)},
        status="ok" if answered else "failed",
    )


def _rate(pieces: list[tuple[int | None, float | None]]) -> float:
    """Tokens over the time that they took, or 0 where the runtime told too little."""
    known = [(tokens, tokens / rate) for tokens, rate in pieces if tokens and rate]
    return sum(tokens for tokens, _ in known) / sum(seconds for _, seconds in known) if known else 0


def _total(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None
