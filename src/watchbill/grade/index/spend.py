"""From a session's model calls to what it spent."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from itertools import chain
from zlib import crc32

from watchbill.base.prices import price_list
from watchbill.grade.index.rows import Call, Calls, SpendRow

SLOT_SECONDS = 900


def distinct(calls: Calls) -> dict[str, Call]:
    """Each call once, at its largest count."""
    first, *others = [calls[path] for path in sorted(calls)] or [{}]
    merged = first.copy()
    for more in others:
        for key, call in more.items():
            if key not in merged or call.tokens.total > merged[key].tokens.total:
                merged[key] = call
    return merged


def key_hashes(calls: Mapping[str, Iterable[str]]) -> set[int]:
    """Equal hashes only cause the keys to be compared."""
    return set(map(crc32, map(str.encode, chain.from_iterable(calls.values()))))


def spend_of(calls: Calls, counted_elsewhere: Container[str] = ()) -> list[SpendRow]:
    """Every call is priced alone, since its rate depends on its date and on the length of its prompt."""
    rate_of = price_list().rate
    sums: dict[tuple[int, str, str], list[int]] = defaultdict(lambda: [0, 0, 0, 0, 0])
    costs: dict[tuple[int, str, str], float] = defaultdict(float)
    for key, call in distinct(calls).items():
        if key in counted_elsewhere:
            continue
        tokens, slot = call.tokens, (int(call.time // SLOT_SECONDS) * SLOT_SECONDS, call.model, call.attempt)
        counts = sums[slot]
        counts[0] += tokens.input
        counts[1] += tokens.output
        counts[2] += tokens.cache_read
        counts[3] += tokens.cache_write
        prompt = 0 if call.summed else tokens.total - tokens.output
        rate = rate_of(call.model, call.provider, prompt, call.time, call.speed)
        cost = rate.cost(tokens, call.hour_writes) if rate else call.recorded_cost
        if cost is None:
            counts[4] += tokens.total
        else:
            costs[slot] += cost
    return [
        (*slot, fresh, output, read, written, costs.get(slot), unpriced)
        for slot, (fresh, output, read, written, unpriced) in sums.items()
    ]
