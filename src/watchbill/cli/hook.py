"""`watchbill hook HARNESS`. It runs before each edit, so it loads no click, and it always exits 0."""

import os
import sys
from contextlib import suppress

from watchbill.base.errors import WatchbillError

SUMMARY = "Answer one hook event of a harness. `setup` has the harnesses call this."
_LARGEST_EVENT_BYTES = 64 * 2**20
_HELP = f"""Usage: watchbill hook claude-code|codex|gemini|opencode < EVENT

  {SUMMARY}
  Whatever goes wrong, the exit status is 0, so that the agent goes on."""


def answer(arguments: list[str]) -> None:
    if len(arguments) != 1 or arguments[0].startswith("-"):
        print(_HELP, file=sys.stdout if {"-h", "--help"} & set(arguments) else sys.stderr)
        return
    try:
        from watchbill.loop import answer_hook

        if len(event := sys.stdin.buffer.read(_LARGEST_EVENT_BYTES + 1)) > _LARGEST_EVENT_BYTES:
            raise WatchbillError(f"The event is larger than the limit of {_LARGEST_EVENT_BYTES:,} bytes.")
        reply = answer_hook(arguments[0], event)
        with open(sys.stdout.fileno(), "wb", closefd=False) as output:  # A failure at the exit would set the status.
            output.write(reply)
    except KeyboardInterrupt:
        pass
    except Exception as error:
        why = error if isinstance(error, WatchbillError) else repr(error)
        with suppress(OSError):
            os.write(2, f"error: {why}\n".encode(errors="replace"))
