"""The keys that matter in the records of a Codex transcript."""

from typing import Any

from msgspec import Raw, Struct

from watchbill.grade.adapters.decoding import NULL, Text
from watchbill.grade.events import Count


class Counter(Struct, gc=False):
    input_tokens: Count = 0
    cached_input_tokens: Count = 0
    cache_write_input_tokens: Count = 0
    output_tokens: Count = 0


class _Counters(Struct, gc=False):
    total_token_usage: Counter | None = None
    last_token_usage: Counter | None = None


class Change(Struct, gc=False):
    type: str = "update"
    content: str | None = None
    unified_diff: str = ""
    move_path: str | None = None


class _Settings(Struct, gc=False):
    service_tier: str | None = None


class Item(Struct, gc=False):
    """What newer versions write in place of the events that end a command or a patch."""

    type: str = ""
    id: str = ""
    status: Any = None
    command: Any = None
    cwd: str | None = None
    process_id: str | None = None
    exit_code: int | None = None
    aggregated_output: Raw = NULL
    changes: dict[str, Change] | None = None


class Payload(Struct, gc=False):
    type: str = ""
    call_id: str | None = None
    name: str | None = None
    arguments: Any = None
    input: Any = None
    action: Any = None
    output: Text = None
    message: Any = None
    last_agent_message: str | None = None
    role: str = ""
    content: Raw = NULL
    info: _Counters | None = None
    model: str | None = None
    model_provider: str | None = None
    cwd: str | None = None
    thread_settings: _Settings | None = None
    forked_from_id: str | None = None
    turn_id: str | None = None
    exit_code: int | None = None
    aggregated_output: Raw = NULL
    success: bool | None = None
    changes: dict[str, Change] | None = None
    item: Item | None = None
    history_base: Raw = NULL


class Record(Struct, gc=False):
    type: str = ""
    timestamp: Any = None
    payload: Payload | None = None
