"""`watchbill hook HARNESS`. It runs before each edit, so it loads no click, and it always exits 0."""

import sys
from contextlib import suppress

from watchbill.base.errors import WatchbillError

SUMMARY = "Answer one hook event of a harness. `setup` has the harnesses call this."
_STDOUT, _STDERR = 1, 2
_LARGEST_EVENT_BYTES = 64 * 2**20
_HELP = f"""Usage: watchbill hook claude-code|codex|gemini|opencode < EVENT

  {SUMMARY}
  Whatever goes wrong, the exit status is 0, so that the agent goes on.
"""


def answer(arguments: list[str]) -> None:
    if {"-h", "--help"} & set(arguments):
        _say(_STDOUT, _HELP)
    elif len(arguments) != 1 or arguments[0].startswith("-"):
        _say(_STDERR, _HELP)
    else:
        try:
            _say(_STDOUT, _reply(arguments[0]))
        except KeyboardInterrupt:
            pass
        except Exception as error:
            _say(_STDERR, f"error: {error if isinstance(error, WatchbillError) else repr(error)}\n")


def _reply(harness: str) -> str:
    from watchbill.loop import answer_hook

    if len(event := sys.stdin.buffer.read(_LARGEST_EVENT_BYTES + 1)) > _LARGEST_EVENT_BYTES:
        raise WatchbillError(f"The event is larger than the limit of {_LARGEST_EVENT_BYTES:,} bytes.")
    return answer_hook(harness, event).decode()


def _say(descriptor: int, text: str) -> None:
    """Not through `sys.stdout`, whose failure to flush at the exit would set the status."""
    with suppress(OSError), open(descriptor, "w", encoding="utf-8", errors="replace", closefd=False) as stream:
        stream.write(text)
