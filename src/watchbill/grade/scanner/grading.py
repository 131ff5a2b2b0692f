"""Grading one session. This is all that a worker process does."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import msgspec

from watchbill.base.redaction import redact_json
from watchbill.grade.adapters.reader import Reader
from watchbill.grade.events import Usage
from watchbill.grade.evidence.fold import Fold
from watchbill.grade.index.rows import Graded, commit_rows, touch_rows
from watchbill.grade.index.spend import key_hashes, spend_of
from watchbill.grade.prose import clip, is_request
from watchbill.grade.records import Skipped
from watchbill.grade.repos import repo_key
from watchbill.grade.scanner.checkpoints import Checkpoint
from watchbill.grade.scanner.families import Family
from watchbill.grade.scanner.stream import OutOfOrderError, last_events, merged_events, open_readers
from watchbill.grade.scanner.tally import Tally

_ADDRESSES = frozenset({"path", "changed_since_pass", "kind", "verdict", "action", "result", "name", "sha"})
"""The fields of an assessment that hold no text from the transcript, or a path that must still open."""


def read_family(family: Family, *, live: bool) -> tuple[Tally, list[Reader]]:
    """Fold all of a session's events. One that is `live` goes on from its checkpoint, and leaves a new one."""
    checkpoint = Checkpoint(family) if live else None
    tally, agents = (checkpoint and _resume(checkpoint)) or _read_anew(family)
    if checkpoint and agents[0].first_cwd:  # A fold that began without the folder must not go on.
        checkpoint.save(tally, agents)
    tally.add(last_events(agents))
    return tally, agents


def _resume(checkpoint: Checkpoint) -> tuple[Tally, list[Reader]] | None:
    if saved := checkpoint.load():
        tally, agents = saved
        with suppress(OutOfOrderError):
            tally.add(merged_events(agents, after=max(reader.latest for reader in agents)))
            return saved
    return None


def _read_anew(family: Family) -> tuple[Tally, list[Reader]]:
    agents = open_readers(family.sources)
    events = merged_events(agents, family.remains)
    first = next(events, None)  # By now the folder is known.
    tally = Tally(Fold(cwd=agents[0].first_cwd))
    tally.add(chain([first] if first else [], events))
    return tally, agents


def grade_family(family: Family, live: bool) -> Graded | Skipped:
    """Whatever goes wrong with one session, the scan goes on to the next."""
    try:
        return graded(family, *read_family(family, live=live))
    except OSError as error:
        return Skipped(family.sources[0].path, str(error.strerror))
    except Exception as error:
        return Skipped(family.sources[0].path, f"could not be graded: {type(error).__name__}: {error}")


def graded(family: Family, tally: Tally, agents: list[Reader]) -> Graded:
    for copy in open_readers(family.copies):
        with suppress(OSError, ValueError):
            tally.add(_usage_in(copy))
    main, assessment = agents[0], tally.fold.assessment()
    stored = redact_json(msgspec.to_builtins(assessment), keep=_ADDRESSES)
    models: Counter[str] = Counter()
    for call in tally.calls.get(main.source.path, {}).values():
        models[call.model] += call.tokens.total
    row = {
        "harness": family.harness,
        "id": family.id,
        "listed": not family.orphaned and bool(main.started or main.first_cwd or assessment.turns or models),
        "path": main.source.path,
        "model": max(models, key=models.__getitem__, default=main.model) or None,
        "cwd": main.first_cwd or None,
        "repo": repo_key(main.first_cwd),
        "title": _title([turn["prompt"] for turn in stored["turns"] if turn["prompt"] and turn["from_user"]]),
        "started_at": main.started or None,
        "ended_at": max(reader.latest for reader in agents) or None,
        "verdict": assessment.verdict,
        "partial": assessment.partial,
        "inherited": assessment.inherited,
        "claims_success": assessment.claims_success,
        "unbacked_claims": len(assessment.unbacked_claims),
        "score": assessment.score.composite,
        "tokens_partial": any(reader.tokens_partial for reader in agents),
        "subagents": len({source.id for source in family.sources if source.parent}) + len(family.remains),
    }
    return Graded(
        family=family,
        row=row,
        skipped=[Skipped(reader.source.path, problem) for reader in agents for problem in reader.problems()],
        assessment=msgspec.json.encode(stored),
        notes=msgspec.json.encode(tally.notes.notes()),
        calls=msgspec.msgpack.encode(tally.calls),
        keys=key_hashes(tally.calls),
        spend=spend_of(tally.calls),
        attempts=tally.all_attempts(assessment),
        touches=touch_rows(assessment),
        commits=commit_rows(assessment),
    )


def _usage_in(copy: Reader) -> Iterator[Usage]:
    """Partial counts at its end are provisional: the better copy has them too, or the full ones under other keys."""
    yield from (event for batch in copy.read() for event in batch if isinstance(event, Usage))
    last = copy.finish()
    yield from (event for event in last if isinstance(event, Usage) and not copy.tokens_partial)


def _title(prompts: list[str]) -> str:
    return clip(next(filter(is_request, prompts), "".join(prompts[:1])), 200)
